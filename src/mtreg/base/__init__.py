"""What every layer uses: the errors, the size limits, and the tags of storable classes."""
