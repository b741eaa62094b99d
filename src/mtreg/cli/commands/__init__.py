"""One file per command. Its docstring is its help, and `app` lists it."""
