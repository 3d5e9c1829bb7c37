"""What every layer runs on: compiled kernels, threads, memory limits and error wording."""
