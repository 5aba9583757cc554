"""A table and a kind of page that the product does not have, for test_extension.py to add to a copy of it."""
