"""Keras graphs, and their weights in files."""
