"""What every method that looks at counts shares: the noise model, and the traits of a cell."""
