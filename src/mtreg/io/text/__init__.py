"""What the text of a single cell can mean: a number, a date, or a detection limit."""
