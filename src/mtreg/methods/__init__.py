"""The regression methods, one to a file. `mtreg.models` lists the public ones."""
