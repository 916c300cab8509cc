"""Running and exporting trained networks."""
