"""The named recipes, and recipes read from files."""
