"""Mathematics on bare numpy buffers: ragged rows, knots, quantile bases and their products."""
