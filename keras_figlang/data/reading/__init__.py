"""From a table's records to posts, their context and their labels."""
