"""Models on counted words and characters."""
