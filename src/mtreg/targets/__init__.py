"""The kinds of target, their scales, and the constraints that they keep to."""
