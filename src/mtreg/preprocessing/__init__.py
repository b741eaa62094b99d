"""From a table's own columns to numbers, and what the training rows were like."""
