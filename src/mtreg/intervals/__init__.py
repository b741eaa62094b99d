"""Conformal prediction intervals that hold all the targets of a row at once."""

from mtreg.intervals.estimator import JointIntervals

__all__ = ["JointIntervals"]
