"""The Club's notation, read in one place for pages and files alike."""
