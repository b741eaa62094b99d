import numpy as np
import polars as pl
import pytest

import mtreg


@pytest.fixture(scope="session")
def mixes():
    """Strength is 2·cement + ash, and 5 more in kiln B; flow peaks at a water of 6."""
    rng = np.random.default_rng(0)
    cement, ash, water = rng.uniform(0, 10, (3, 60))
    kiln, days = rng.choice(["A", "B", "C"], 60), rng.integers(1, 29, 60)
    X = pl.DataFrame({"cement": cement, "ash": ash, "water": water, "kiln": kiln, "days": days})
    strength, flow = 2 * cement + ash + 5 * (kiln == "B"), 20 - (water - 6) ** 2 / 2 - cement
    Y = pl.DataFrame(rng.normal([strength, flow], 0.1).T, ["strength", "flow"], orient="row")
    return X, Y


@pytest.fixture(scope="session")
def model(mixes):
    return mtreg.make_model("gp", random_state=0).fit(*mixes)
