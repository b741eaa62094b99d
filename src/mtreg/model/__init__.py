"""The one model of a table, its predictions, and the methods by name."""
