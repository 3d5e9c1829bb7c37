"""A frame as the methods see it: cells, row weights, frozen extents, moments and coordinates."""
