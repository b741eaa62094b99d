"""Learners: functions from a problem to a predictor and its held-out predictions."""
