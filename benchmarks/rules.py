"""What each rule that `auto` applies unasked earns, from switching it off.

    python benchmarks/rules.py [RULE ...]

Each figure is added to results/rules.csv as it is measured; delete its line to have it measured
again. The table in docs/auto.md is then rewritten.
"""

import sys
import time
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl
import real_tables as real
from pages import DOCS, fill_tables, markdown
from records import HERE, SMALL_SETS, add, recorded
from sklearn.model_selection import KFold

import mtreg
from mtreg.methods.auto import components, extrapolation, kernels, race, regressor, target_kernels
from mtreg.methods.auto.members import MEMBERS
from mtreg.model import catalog, preparation
from mtreg.predictors.primitives import Blend
from mtreg.targets import transform_choice

RECORD = HERE / "results" / "rules.csv"
ALL_RULES = "all rules"
_MOST_ROWS_FOR_FOLDS = 1500

TABLES: dict[str, Callable[[], real.Table]] = {
    **{name: partial(real.standard_set, name) for name in [*SMALL_SETS, "rf1", "scm20d"]},
    **{name: real.LAB_TABLES[name] for name in ["shampoo", "arylation", "p3ht", "corn 1"]},
    **{name: partial(real.log, name) for name in real.LOGS},
}
LONG_TABLES = ["rf1", "scm20d", "arylation", "sulfur recovery", "debutanizer", "air quality"]


def without_steps(*steps: Any) -> AbstractContextManager[Any]:
    recipe = preparation.AUTOMATIC
    shorter = recipe._replace(
        before=[step for step in recipe.before if step not in steps],
        after=[step for step in recipe.after if step not in steps],
    )
    return patch.dict(catalog.METHODS, auto=catalog.METHODS["auto"]._replace(recipe=shorter))


def without_member(name: str) -> AbstractContextManager[Any]:
    others = {other: member for other, member in MEMBERS.items() if other != name}
    return patch.dict(MEMBERS, others, clear=True)


def never_sure(*arguments: Any) -> transform_choice.Proposals:
    found = transform_choice.propose_transforms(*arguments)
    unsure = {at: each._replace(is_sure=False) for at, each in found.by_target.items()}
    return found._replace(by_target=unsure)


def plain_blend(problem: Any, fits: Any, weights: np.ndarray) -> Blend:
    return Blend([fit.predictor for fit in fits.values()], weights)


def without_local_members() -> AbstractContextManager[Any]:
    return patch.dict(MEMBERS, {name: m._replace(is_local=False) for name, m in MEMBERS.items()})


SWITCHES: dict[str, Callable[[], AbstractContextManager[Any]]] = {
    ALL_RULES: nullcontext,
    "transforms of targets": partial(without_steps, preparation.try_transforms),
    "logarithms of inputs": partial(patch.object, transform_choice, "_input_logs", lambda *_: None),
    "no second fit for a sure transform": partial(
        patch.object, preparation, "propose_transforms", never_sure
    ),
    "a floor at a pile of zeros": partial(without_steps, preparation.floor_at_zero),
    "easing predictions at the edges": partial(without_steps, preparation.ease_edges),
    "finding a spectrum": partial(without_steps, preparation.find_spectrum),
    "setting entry errors aside": partial(without_steps, preparation.set_aside_outliers),
    "correcting a target by the others": partial(
        patch.object, regressor, "correction", lambda *_: None
    ),
    "other weights beyond the data": partial(
        patch.object, extrapolation, "shifting_blend", plain_blend
    ),
    "merging duplicate rows": partial(
        patch.object, regressor.AutoRegressor, "_merges_repeated_rows", lambda _: False
    ),
    "weighted ridge": partial(without_member, "weighted-linear"),
    "restarting a kernel's metric": partial(patch.object, kernels, "_MISSED_OPTIMUM", np.inf),
    "skipping target kernels on noise": partial(
        patch.object, target_kernels, "_MOST_LEFT_OF_MOST", np.inf
    ),
    "skipping an idle whitening": partial(patch.object, components, "_LEAST_STRETCH", 0),
    "race: the estimate of noise": partial(patch.object, race, "_LEAD_LEFT_TO_GAIN", 1e9),
    "race: more hope for local members": without_local_members,
    "race: rising costs": partial(patch.object, race, "_COST_GROWTH", 1),
}


@cache
def table(name: str) -> real.Table:
    return TABLES[name]()


def measure(name: str) -> dict[str, float]:
    """Return the pooled aRRMSE and the CPU time: of later rows in a log, and else of folds."""
    X, Y, options = table(name)
    folds = list(KFold(4, shuffle=True, random_state=0).split(Y))
    folds = folds if len(Y) <= _MOST_ROWS_FOR_FOLDS else folds[:1]
    if name in real.LOGS:
        folds = [np.split(np.arange(len(Y)), [real.LOGS[name].n_fitted])]
    errors, of_mean, started = 0, 0, time.process_time()
    for train, test in folds:
        model = mtreg.make_model(random_state=0, **options)
        model.fit(X[train], Y[train], time=train if name in real.LOGS else None)
        errors += np.nansum((model.predict(X[test]) - Y[test]) ** 2, axis=0)
        of_mean += np.nansum((np.nanmean(Y[train], axis=0) - Y[test]) ** 2, axis=0)
    return {"error": np.sqrt(errors / of_mean).mean(), "seconds": time.process_time() - started}


def summary() -> str:
    """Tabulate, for each rule, the table on which switching it off costs most, and the mean."""
    results = pl.read_csv(RECORD)
    with_all = results.filter(method=ALL_RULES)
    changes = results.join(with_all, on="dataset").select(
        "dataset",
        "method",
        error=pl.col("error") / pl.col("error_right") - 1,
        time=pl.col("seconds") / pl.col("seconds_right") - 1,
    )
    lines = []
    for rule in list(SWITCHES)[1:]:
        own = changes.filter(method=rule)
        best, worst, slowest = own.sort("error")[-1], own.sort("error")[0], own.sort("time")[-1]
        lines.append(
            [
                rule,
                f"{own['error'].mean():+.1%}",
                f"{best['error'].item():+.1%} {best['dataset'].item()}",
                f"{worst['error'].item():+.1%} {worst['dataset'].item()}",
                f"{slowest['time'].item():+.0%} {slowest['dataset'].item()}",
            ]
        )
    return markdown(["Without", "Mean error", "Most error", "Least error", "Most time"], lines)


def main() -> None:
    warnings.simplefilter("ignore")
    measure("slump")  # so that no timing includes the imports
    for rule in sys.argv[1:] or SWITCHES:
        done = [row["dataset"] for row in recorded(RECORD) if row["method"] == rule]
        for name in LONG_TABLES if rule.startswith("race") else TABLES:
            if name not in done:
                with SWITCHES[rule]():
                    add(RECORD, name, rule, **measure(name))
    if not sys.argv[1:]:
        fill_tables(DOCS / "auto.md", {"rules": summary()})


if __name__ == "__main__":
    main()
