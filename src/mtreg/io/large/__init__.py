"""Fitting on more rows than memory holds: a sample settles the model, and the rest is summed."""
