"""Explanations of a fitted model: Shapley values and accumulated local effects."""
