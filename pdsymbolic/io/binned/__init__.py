"""Published tables of counts by bracket, wide or long."""
