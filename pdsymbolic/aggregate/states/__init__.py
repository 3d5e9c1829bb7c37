"""Per-group states that take records batch by batch, merge, and finish as a column."""
