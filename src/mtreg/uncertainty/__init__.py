"""Models of a prediction's uncertainty, learned from held-out errors."""
