"""Turning a table's cells into the numeric inputs that a method takes."""
