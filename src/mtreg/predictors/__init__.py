"""Fitted arrays that predict. Nothing here imports scikit-learn."""
