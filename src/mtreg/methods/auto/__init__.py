"""`auto`: a blend of a few unlike members, weighted per target on held-out predictions."""
