"""What is known about each runner before its race, and its encoding as tensors."""
