"""Predictors: fitted models as plain arrays. Nothing here imports scikit-learn."""
