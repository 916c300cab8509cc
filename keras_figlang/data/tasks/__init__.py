"""The built-in tasks, and the one that a user's rows describe."""
