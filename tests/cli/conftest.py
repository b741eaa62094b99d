import shutil

import numpy as np
import polars as pl
import pytest
from command_line import run


@pytest.fixture(scope="session")
def plant():
    """`ph` follows `a` and `yield` follows `b`; their noise is almost the same."""
    rng = np.random.default_rng(0)
    a, b, noise, own = rng.normal(size=(4, 120))
    return pl.DataFrame(
        {
            "a": a.round(4),
            "b": b.round(4),
            "line": rng.choice(["north", "south"], 120),
            "ph": (7 + a + 0.3 * noise).round(4),
            "yield": (50 + 10 * b + 3 * noise + 0.3 * own).round(4),
        }
    )


@pytest.fixture(scope="session")
def prepared(tmp_path_factory, plant):
    folder = tmp_path_factory.mktemp("plant")
    plant.write_csv(folder / "plant.csv")
    fit = "fit -t ph -t yield -m br --coverage 0.9"
    run(fit, folder / "plant.csv", "-o", folder / "plant.mtr")
    return folder


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, prepared):
    """Each test runs in a folder of its own, with plant.csv and plant.mtr."""
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path
