"""The papers' tables, from one command."""
