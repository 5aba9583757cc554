"""What a user's own columns add to `form` and to the market."""
