"""Faults that `suggest` once had, on generated tables that stand in for the real ones."""

import numpy as np
import polars as pl
import pytest
from command_line import refusal

import mtreg


@pytest.mark.parametrize(("aim", "best"), [("maximize", 8), ("minimize", 1)])
def test_candidates_of_an_untried_level_are_ranked_and_warned_of(model, aim, best):
    table = {"cement": [3, 8, 1, 6], "ash": 5, "water": 6, "kiln": "Z", "days": 7}
    with pytest.warns(mtreg.DataWarning, match="A new category"):
        rows = mtreg.suggest(model, candidates=table, n=2, **{aim: "strength"})
    assert rows["cement"][0] == best
    assert rows["kiln"].to_list() == ["Z", "Z"]


def test_recipes_have_as_few_ingredients_as_the_training_rows_and_no_traces():
    rng = np.random.default_rng(0)
    is_used = rng.random((60, 6)).argsort(axis=1) < 2
    X = pl.DataFrame(is_used * rng.uniform(4, 9, is_used.shape), list("abcdef"), orient="row")
    model = mtreg.make_model("br").fit(X, {"foam": rng.normal(X.sum_horizontal(), 0.1)})
    amounts = mtreg.suggest(model, maximize="foam", random_state=0)[X.columns].to_numpy()
    assert ((amounts > 0).sum(axis=1) == 2).all()
    assert amounts[amounts > 0].min() >= 4


def test_a_file_of_candidates_that_lacks_a_column_is_named(model, mixes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mtreg.save(model, "mixes.mtr")
    mixes[0].drop("ash").write_csv("offer.csv")
    message = refusal("suggest mixes.mtr --maximize strength --from offer.csv")
    assert "'offer.csv': The table lacks column 'ash'" in message
