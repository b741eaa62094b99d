"""Reading and writing tables, the standard data sets, and tables too large for memory."""
