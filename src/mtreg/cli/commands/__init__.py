"""The commands, one to a file. A command's docstring is its help, and `app` lists them."""
