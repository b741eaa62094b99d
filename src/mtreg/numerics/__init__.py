"""Arrays in, arrays out. Nothing here knows of estimators, tables or files."""
