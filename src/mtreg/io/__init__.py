"""Files and frames to tables and back, the data sets, and tables too large to hold."""
