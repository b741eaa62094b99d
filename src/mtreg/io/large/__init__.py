"""Fitting on more rows than memory holds: a sample settles the model, and a pass reads the rest."""
