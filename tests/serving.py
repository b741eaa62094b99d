"""A real `mtreg serve` on a free loopback port, for the tests and the benchmarks."""

import json
import subprocess
import sys
from contextlib import contextmanager
from itertools import takewhile
from typing import NamedTuple


class Server(NamedTuple):
    url: str
    port: int
    process: subprocess.Popen


@contextmanager
def serving(model, *options):
    command = [sys.executable, "-m", "mtreg", "serve", str(model), "--port", "0", "--json"]
    with subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True) as process:
        try:
            lines = takewhile(lambda line: line != "}\n", process.stdout)
            started = json.loads("".join(lines) + "}")
            yield Server(started["url"], started["port"], process)
        finally:
            process.terminate()
