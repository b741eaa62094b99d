"""Model files of each format version, and what they must go on predicting.

    python tests/stored_models.py

writes the files of the current version that are missing. A released file is never written
again, since it stands for the files that users hold; `--replace` is for unreleased versions.
"""

import argparse
import json
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from quiet import ignoring_warnings

import mtreg
from mtreg.evaluation.single_pass import fit_and_evaluate
from mtreg.storage.archive import VERSION

FOLDER = Path(__file__).parent / "storage" / "files"
SMALL = {"n_chains": 2, "n_combinations": 3, "n_estimators": 3, "n_trees": 3, "n_centers": 6}
SMALL |= {"effort": 0.1}


def table(n_rows, seed=0):
    """Every kind of column, and missing values. Whole numbers keep it the same for ever."""
    row = np.arange(n_rows) + 1000 * seed
    heat, load, noise = ((row * prime) % 101 / 101 for prime in (37, 59, 83))
    X = pl.DataFrame(
        {
            "heat": np.where(row % 11 == 0, np.nan, heat),
            "load": load,
            "night": row % 2 == 0,
            "furnace": np.array(["east", "west", "NA"])[row % 3],
            "lot": [f"lot {number % 31}" for number in row],
            "day": [date(2024, 1, 1) + timedelta(days=int(number) % 29) for number in row],
        }
    )
    noise = (noise**2 * 1000 % 1 - 0.5) * heat
    ph = np.sin(6 * heat) + load + 0.3 * noise
    gain = 40 * (load > 0.5) + 10 * (row % 3) + 10 * noise
    return X, pl.DataFrame({"ph": ph, "gain": np.where(row % 7 == 0, np.nan, gain)})


def with_spectrum(X):
    curves = {
        f"nm_{at}": X["load"] * (at % 3) + X["night"].cast(pl.Int64) * at + at**2 for at in range(6)
    }
    return X.with_columns(**curves)


def untidy():
    """An entry error, a detection limit, a transform, a total and a spectrum."""
    X, Y = table(40)
    X = with_spectrum(X).with_columns(X["load"].clone().scatter(3, 90.0))
    Y = Y.with_columns(gain=10 - Y["ph"].fill_nan(0))
    Y = Y.with_columns(Y["ph"].cast(pl.String).scatter(1, "<2"))
    options = {"transforms": {"gain": "log"}, "total": (["ph", "gain"], 10)}
    model = small_model("auto", members="linear", spectrum=X.columns[-6:], **options)
    with ignoring_warnings():
        return model.fit(X, Y), None


def sensor():
    """A history, and a correction from lab results."""
    X, Y = table(200)
    Y = Y.with_columns(ph=X["load"].shift(3))
    times = np.arange(200)
    with ignoring_warnings():
        model = small_model("br", history=True).fit(X[:150], Y[:150], time=times[:150])
        return model.update(X[150:], Y[150:] + 0.2, time=times[150:]), None


def dependent(*, in_lots):
    """Rows that come in lots or in a series, with one far value, and with a graded target."""
    X, Y = table(96)
    lot = np.arange(96) // 12
    if in_lots:
        X = X.select("heat", "load", nm_1=np.sin(7.0 * lot) + 2, nm_2=np.cos(5.0 * lot) + 2)
    else:
        X = X.select("heat", "load", nm_1=np.sin(np.arange(96) / 9), nm_2=np.cos(np.arange(96) / 7))
    offsets = 9 * np.sin(lot**2) if in_lots else 9 * np.sin(np.arange(96) / 14)
    gain = pl.Series(np.digitize(X["load"], [0.3, 0.7]) + 1)
    Y = Y.with_columns(ph=Y["ph"] + offsets + 77 * in_lots * (np.arange(96) == 5), gain=gain)
    options = {"members": "linear+kernel", "levels": {"gain": [1, 2, 3]}}
    with ignoring_warnings():
        return mtreg.make_model("auto", random_state=0, **options).fit(X, Y), None


def field():
    X, Y = table(30)
    curves = {f"p{at}": X["load"] ** 2 * np.sin(at / 9) + at for at in range(600)}
    Y = Y.with_columns(ph=X["load"], gain=40 * X["load"] ** 2, **curves)
    with ignoring_warnings():
        return fit_and_evaluate(
            mtreg.make_model("auto", effort=0.1, random_state=0), X["load", "night"], Y, cv=2
        )


def small_model(name, **params):
    known = mtreg.make_model(name).regressor.get_params()
    small = {key: value for key, value in SMALL.items() if key in known}
    return mtreg.make_model(name, categories=["lot"], random_state=0, **small | params)


def recipes():
    """For each file name, a function that returns a fitted model and its evaluation or None."""

    def fitted(model, n_rows=40):
        return lambda: (model.fit(*table(n_rows)), None)

    br = small_model("br")
    return {name: fitted(small_model(name)) for name in mtreg.model_names()} | {
        # Boosting needs over 1,200 rows, on which the other members would make a large file.
        "auto-boosting": fitted(small_model("auto", members="boosting+linear"), 1250),
        "st-trees": fitted(small_model("st", estimator="bagged-trees"), 16),
        "st-own": fitted(small_model("st", estimator=mtreg.models.LinearRegressor())),
        "bounds": fitted(small_model("br", bounds={"gain": (-6, 66)}, cv=mtreg.MulanKFold(3))),
        "intervals-cv": fitted(mtreg.JointIntervals(br, method="cv+", cv=2, random_state=0)),
        "intervals-split": fitted(mtreg.JointIntervals(br, method="split", random_state=0), 2000),
        "known-targets": fitted(mtreg.KnownTargets(br, cv=3, random_state=0)),
        "untidy": untidy,
        "sensor": sensor,
        "lots": partial(dependent, in_lots=True),
        "series": partial(dependent, in_lots=False),
        "field": field,
        "command-line": lambda: fit_and_evaluate(br, *table(40), cv=2, coverage=0.8),
    }


def outputs(model):
    """Every number that the model gives for a few new rows, one of which has an empty input."""
    with ignoring_warnings():
        return _outputs(model)


def _outputs(model):
    X, Y = table(5, seed=1)
    X = with_spectrum(X)
    fitted = model.fitted_
    results = {"predict": model.predict_table(X).to_numpy()}
    if fitted.has_errors:
        prediction = fitted.distribution(fitted.encoding.read(X))
        results["std"], results["unusual"] = prediction.std, prediction.unusual
        results["p_pass"] = prediction.probability({"ph": (0.5, None), "gain": (None, 45)})
    if fitted.has_errors or fitted.calibration is not None:
        results["interval"] = np.array(model.predict_interval(X, coverage=0.8))
    if fitted.has_errors or fitted.correlation is not None:
        results["known"] = model.predict(X, known=Y.select("ph"))
    return {name: values.tolist() for name, values in results.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true", help="write existing files again")
    replace = parser.parse_args().replace
    folder = FOLDER / f"v{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, recipe in recipes().items():
        path = folder / f"{name}.mtr"
        if replace or not path.exists():
            model, evaluation = recipe()
            mtreg.save(model, path, evaluation=evaluation)
            path.with_suffix(".json").write_text(json.dumps(outputs(model)) + "\n")
            print(f"{path.name}: {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
