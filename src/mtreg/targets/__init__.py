"""The kinds of target, their scales, and their constraints."""
