"""A run behind HTTP. `settings` and `server` import without the extra `serve`."""
