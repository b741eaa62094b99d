import numpy as np
import polars as pl
import pytest
from command_line import run
from numpy.testing import assert_allclose

import mtreg

AMOUNTS = np.random.default_rng(0).dirichlet([3, 3, 3], 40)
GRID = np.arange(1100, 1700, 5)


def spectra(grid, pattern="nm_{:g}"):
    peaks = np.exp(-(((grid - np.array([[1220], [1400], [1510]])) / 60) ** 2))
    return pl.DataFrame(AMOUNTS @ peaks, schema=[pattern.format(each) for each in grid])


@pytest.mark.parametrize("pattern", ["nm_{:g}", "{:g}", "{:g} nm", "A{:g} cm-1"])
@pytest.mark.parametrize("grid", [GRID[::-1] + 2.5, np.arange(1090, 1710, 8), GRID[::2]])
def test_another_grid_gives_the_same_predictions(grid, pattern):
    heat = pl.Series("heat", np.arange(40.0) % 7)
    X, other = (spectra(each, pattern).with_columns(heat) for each in (GRID, grid))
    model = mtreg.make_model("pls", n_components=3).fit(X, AMOUNTS[:, 0] + heat / 10)
    assert_allclose(
        model.fitted_.predict_rows(model.fitted_.rows(other))[:, 0], model.predict(X), atol=2e-3
    )


@pytest.mark.parametrize("grid", [GRID[20:], np.delete(GRID, range(30, 50))])
def test_a_range_that_was_not_measured_is_refused(grid):
    model = mtreg.make_model("pls").fit(spectra(GRID), AMOUNTS[:, 0])
    with pytest.raises(mtreg.InputError, match=r"lacks .* channels"):
        model.predict(spectra(grid))


def test_numbered_columns_that_are_no_curve_are_never_interpolated():
    X = pl.DataFrame(np.random.default_rng(0).normal(size=(60, 40)))
    model = mtreg.make_model("br").fit(X, X["column_5"] + X["column_6"])
    with pytest.raises(mtreg.InputError, match="lacks column 'column_5'"):
        model.predict(X.drop("column_5"))


def test_the_command_line_interpolates_too(tmp_path):
    model = mtreg.make_model("pls", n_components=2).fit(spectra(GRID), AMOUNTS[:, 0])
    mtreg.save(model, tmp_path / "m.mtr")
    spectra(GRID + 1).with_columns(id=pl.lit("a")).write_csv(tmp_path / "new.csv")
    found = run("predict", tmp_path / "m.mtr", tmp_path / "new.csv").frame()
    assert_allclose(found["y0"], AMOUNTS[:, 0], atol=1e-3)
