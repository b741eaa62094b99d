"""From a table's cells to the numeric inputs that a method takes."""
