from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_line import run
from serving import serving

import mtreg


@pytest.fixture(scope="session")
def plant():
    """ph = heat / 100 + 2 in the south, yield = 5 flow; their noise is almost the same.

    `steam` follows `heat`. The other columns only have awkward names, values and kinds.
    """
    rng = np.random.default_rng(0)
    heat, flow = rng.integers(600, 801, 150), rng.uniform(0, 10, 150).round(2)
    line = rng.choice(["north", "south", "<img src=x onerror=alert(1)>"], 150)
    noise, own = rng.normal(size=(2, 150))
    return pl.DataFrame(
        {
            "__proto__": rng.random(150) < 0.5,
            "day": [date(2024, 1, 1) + timedelta(days=int(day)) for day in rng.permutation(150)],
            "steam": (heat / 10 + rng.normal(0, 0.5, 150)).round(1),
            "heat": heat,
            "line": line,
            "flow": flow,
            "ph": (heat / 100 + 2 * (line == "south") + 0.2 * noise).round(3),
            "<b>yield</b>": (5 * flow + 2 * noise + 0.1 * own).round(3),
        }
    )


@pytest.fixture(scope="session")
def folder(tmp_path_factory, plant):
    folder = tmp_path_factory.mktemp("served")
    plant.write_csv(folder / "plant.csv")
    fit = "fit --last 2 -m br --folds 5 --na -200"
    run(fit, folder / "plant.csv", "-o", folder / "plant.mtr")
    return folder


@pytest.fixture(scope="session")
def model(folder):
    return mtreg.load(folder / "plant.mtr")


@pytest.fixture(scope="session")
def server(folder):
    with serving(folder / "plant.mtr", "--allow-host", "Plant.example") as started:
        yield started


@pytest.fixture(scope="session")
def older_server():
    with serving(Path(__file__).parents[1] / "release1" / "plant.mtr") as started:
        yield started
