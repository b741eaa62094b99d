"""The largest input that mtreg accepts. docs/limits.md gives the reasons."""

MAX_COLUMNS = 20_000
MAX_TARGETS = 2_000
MAX_CELL_CHARACTERS = 100_000
MAX_LINE_BYTES = 2**24
MAX_UNPACKED_BYTES = 2**30  # a workbook or a compressed table
MAX_EXPANDED_CELLS = 50_000_000  # rows × columns of a sheet or a sparse ARFF file
