"""What every layer uses: the errors, the stated limits, and the tags of storable classes."""
