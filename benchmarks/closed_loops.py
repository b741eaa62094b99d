"""Closed loops on known functions: `mtreg.suggest(explore=True)` beside random rows and BoTorch.

    python benchmarks/closed_loops.py [gp | auto | random ...]

Each loop is added to results/closed_loops.csv as it ends. botorch_loops.py adds the peer's, and
suggestions.py puts the table into the docs.
"""

import sys
import warnings
from functools import partial

import numpy as np
import polars as pl
from design_problems import (
    BATCH,
    PROBLEMS,
    ROUNDS,
    KnownFunction,
    closed_loop,
    record,
    single_round,
)

import mtreg


def names_of(problem: KnownFunction) -> tuple[list[str], list[str]]:
    inputs = [f"x{at}" for at in range(problem.n_inputs)]
    return inputs, [f"y{at}" for at in range(len(problem.reference))]


def fit(method: str, problem: KnownFunction, X: np.ndarray, Y: np.ndarray, seed: int) -> object:
    inputs, targets = names_of(problem)
    categories = inputs[problem.n_numbers :]
    model = mtreg.make_model(method, categories=categories, random_state=seed)
    return model.fit(pl.DataFrame(X, inputs, orient="row"), pl.DataFrame(Y, targets, orient="row"))


def mixture(problem: KnownFunction) -> list[str]:
    shares = names_of(problem)[0][: problem.n_shares]
    return [" + ".join(shares) + " = 1"] if shares else []


def propose(
    method: str, problem: KnownFunction, X: np.ndarray, Y: np.ndarray, seed: int
) -> np.ndarray:
    inputs, targets = names_of(problem)
    rows = mtreg.suggest(
        fit(method, problem, X, Y, seed),
        spec={name: (None, top) for name, top in zip(targets, problem.reference, strict=True)},
        minimize=targets,
        vary=dict.fromkeys(inputs[: problem.n_numbers], (0.0, 1.0)),
        where=mixture(problem),
        explore=True,
        n=BATCH,
        random_state=seed,
    )
    return rows[inputs].to_numpy().astype(float)


def propose_at_random(problem: KnownFunction, X: np.ndarray, _: object, seed: int) -> np.ndarray:
    """The next rows of the sequence that the loop began with."""
    return problem.sobol(len(X) + BATCH, seed // ROUNDS)[len(X) :]


if __name__ == "__main__":
    warnings.simplefilter("ignore", mtreg.DataWarning)
    for method in sys.argv[1:]:
        proposer = propose_at_random if method == "random" else partial(propose, method)
        record(closed_loop, method, proposer, list(PROBLEMS), n_seeds=10)
        if method == "gp":
            record(single_round, method, proposer, list(PROBLEMS)[:3], n_seeds=1)
