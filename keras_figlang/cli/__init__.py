"""The `figlang` command."""
