"""Networks, their training and their tracking."""
