"""The command line: the only code that prints.

`--help` must not wait for numpy, polars or scikit-learn. So a command imports the library inside
its function, and `app`, `options`, `session` and `terminal` import none of it.
"""

import atexit
import gc
import os
import sys
import threading
from collections.abc import Sequence


def main(args: Sequence[str] | None = None) -> None:
    """Run one command, and exit with its status."""
    if args is None:
        # Importing the libraries creates a million long-lived objects, which the garbage collector
        # need not search for cycles.
        gc.set_threshold(100_000, 20, 100)
        atexit.register(gc.freeze)  # a last collection of garbage would only delay the exit
    try:
        from mtreg.cli.app import app
        from mtreg.cli.session import ending_cleanly

        with ending_cleanly():
            # On Windows, Typer would replace a column pattern such as yield_* by file names.
            app(args, prog_name="mtreg", windows_expand_args=False)
    except KeyboardInterrupt:
        sys.exit(130)
    except SystemExit as end:
        # Python would wait for fits that still run in other threads, which can take minutes.
        is_waiting = sum(not thread.daemon for thread in threading.enumerate()) > 1
        if args is None and end.code in (130, 143) and is_waiting:
            os._exit(end.code)
        raise
