"""Programs that turn other kinds of checkpoint into Hugging Face's layout."""
