"""Whole jobs, which the commands and the Python interface share."""
