"""Users' files: archives of history, and the cards, odds and results of race day."""
