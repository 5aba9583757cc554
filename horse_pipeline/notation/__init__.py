"""The Club's notation, in English and Chinese, read in one place for pages and files alike.

Each reader takes one cell's text, in any letter case and spacing, and raises ValueError saying what it expected.
"""
