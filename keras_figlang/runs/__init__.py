"""What a recipe is, and the folders that training writes."""
