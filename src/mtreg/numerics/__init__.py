"""Numerical routines on plain arrays. Nothing here knows of estimators, tables or files."""
