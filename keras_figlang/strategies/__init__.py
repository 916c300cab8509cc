"""Recipes that wrap recipes."""
