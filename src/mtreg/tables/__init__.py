"""Files and frames: reading, typing, encoding and writing."""
