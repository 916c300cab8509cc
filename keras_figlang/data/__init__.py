"""Examples, tasks, files and scores. Knows nothing of models."""
