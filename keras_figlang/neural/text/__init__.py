"""From raw strings to batches of token ids."""
