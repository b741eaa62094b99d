from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_line import run
from serving import serving

import mtreg

GRADES = ["thin", "creamy", "thick"]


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
def works():
    """A table that is hard to lay out: long and similar names, large numbers, many categories.

    It also has clock times, zoned times, a pass/fail target and a graded one.
    """
    rng = np.random.default_rng(1)
    dose = "Concentration_of_the_additive_in_the_feed_at_stage_"
    doses = rng.uniform(0, 5, (3, 160)).round(2) * (rng.random((3, 160)) < 0.7)
    site, minutes = rng.integers(8, size=160), rng.integers(6 * 60, 20 * 60, 160)
    start = datetime(2024, 1, 1, tzinfo=UTC)
    return pl.DataFrame(
        {
            **{f"{dose}{stage + 1}": values for stage, values in enumerate(doses)},
            "site": [f"Northern production site number {number + 1}" for number in site],
            "shift": [time(*divmod(int(minute), 60)) for minute in minutes],
            "logged": [start + timedelta(hours=int(hour)) for hour in rng.permutation(160)],
            "Turnover_of_the_whole_plant_in_euros": (
                450_000 + 30_000 * doses[0] + 9_000 * site + rng.normal(0, 20_000, 160)
            ).round(),
            "load": (minutes / 60 + doses[1] + rng.normal(0, 0.3, 160)).round(2),
            "stable": doses[1] + rng.normal(0, 1, 160) < 2,
            "body": np.take(GRADES, np.digitize(doses[2] + rng.normal(0, 0.7, 160), [1, 3])),
        }
    )


@pytest.fixture(scope="session")
def works_server(folder, works):
    model = mtreg.make_model("br", levels={"body": GRADES}).fit(works[:, :6], works[:, 6:])
    mtreg.save(model, folder / "works.mtr")
    with serving(folder / "works.mtr") as started:
        yield started


@pytest.fixture(scope="session")
def older_server():
    with serving(Path(__file__).parents[1] / "release1" / "plant.mtr") as started:
        yield started
