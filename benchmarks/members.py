"""What each member of `auto` adds and costs on the 14 small sets.

    python benchmarks/members.py

Each member is fitted once per fold, and the blend is weighted again without each in turn.
Scores go to results/members.csv; sets that are there already are skipped.
"""

import time
from collections import defaultdict
from unittest.mock import patch

import numpy as np
from records import HERE, SMALL_SETS, add, recorded
from threadpoolctl import threadpool_limits

import mtreg
from mtreg.core.problem import Fit, Problem
from mtreg.models.auto.budget import Budget
from mtreg.models.auto.members import MEMBERS, BlendMember

RECORD = HERE / "results" / "members.csv"
VARIANTS = {"all": list(MEMBERS)} | {
    left_out: [name for name in MEMBERS if name != left_out] for left_out in MEMBERS
}


def fitted_once(name: str, seconds: dict[str, float]) -> BlendMember:
    """The member, made to repeat its first fit and to note how long that took."""
    member, fits = MEMBERS[name], []

    def fit(problem: Problem, budget: Budget) -> Fit | None:
        if not fits:
            start = time.process_time()
            fits.append(member.fit(problem, budget))
            seconds[name] += time.process_time() - start
        return fits[0]

    return member._replace(fit=fit)


def ablate(dataset: str) -> None:
    X, Y = mtreg.read_xy(f"dataset:{dataset}")
    predictions = {variant: np.empty(Y.shape) for variant in VARIANTS}
    means = np.empty(Y.shape)
    seconds: dict[str, float] = defaultdict(float)
    for train, test in mtreg.MulanKFold(10).split(X):
        means[test] = Y[train].to_numpy().mean(axis=0)
        with patch.dict(MEMBERS, {name: fitted_once(name, seconds) for name in MEMBERS}):
            for variant, members in VARIANTS.items():
                model = mtreg.make_model("auto", members=members, random_state=0)
                predictions[variant][test] = model.fit(X[train], Y[train]).predict(X[test])
    for variant, members in VARIANTS.items():
        pooled = mtreg.metrics.rrmse(Y, predictions[variant], train_mean=means)
        add(RECORD, dataset, variant, pooled=pooled, cpu_seconds=sum(map(seconds.get, members)))


if __name__ == "__main__":
    done = {cell["dataset"] for cell in recorded(RECORD)}
    with threadpool_limits(1):
        for dataset in SMALL_SETS:
            if dataset not in done:
                ablate(dataset)
