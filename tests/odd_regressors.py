"""Regressors that fail, crash or wait on cue. Other processes import them from here."""

import os
import time
from pathlib import Path

from sklearn.linear_model import Ridge


class FailsOnNarrowTables(Ridge):
    def fit(self, X, y):
        if X.shape[1] < 4:
            raise ZeroDivisionError("too narrow")
        return super().fit(X, y)


class Crashes(Ridge):
    def fit(self, X, y):
        os._exit(1)


class WaitsAtGate(Ridge):
    """Leaves its process id in the folder `gate`, and waits there for a file called "open"."""

    def __init__(self, gate, alpha=1.0):
        super().__init__(alpha=alpha)
        self.gate = gate

    def fit(self, X, y):
        Path(self.gate, f"{os.getpid()}.pid").touch()
        wait_until(Path(self.gate, "open").exists)
        return super().fit(X, y)


def waiting_at(gate):
    return [int(path.stem) for path in Path(gate).glob("*.pid")]


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
