"""Running `mtreg` in this process, which spares each test the imports."""

import io
import json
import shlex
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import polars as pl

from mtreg.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        return json.loads(self.out, parse_constant=refuse)

    def frame(self):
        return pl.read_csv(io.StringIO(self.out))


def attempt(line, *more):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main([*shlex.split(line), *map(str, more)])
        except SystemExit as end:
            return Outcome(end.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("main returned without a status")


def run(line, *more):
    outcome = attempt(line, *more)
    assert outcome.status == 0, outcome.err
    return outcome


def refusal(line, *more):
    """The one message of a command that must be refused."""
    outcome = attempt(line, *more)
    errors = [text for text in outcome.err.splitlines() if text.startswith("Error: ")]
    assert (outcome.status, outcome.out, len(errors)) == (2, "", 1), outcome
    return errors[0]
