"""Feature groups, by subject. Each is a function from `Past` to named expressions over the card."""
