"""The fitted model of a table, its predictions, and the catalogue of methods."""
