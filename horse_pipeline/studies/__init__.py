"""Grids of training runs that answer a question, and their reports."""
