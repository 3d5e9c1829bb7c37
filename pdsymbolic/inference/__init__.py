"""Whether differences are more than chance: comparisons, outliers and tests of groups."""
