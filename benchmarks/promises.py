"""The figures of docs/fca.md and docs/auto.md that are not a score on the standard folds.

python benchmarks/promises.py [gaps] [noise] [files] [targets] [kinds]
"""

import resource
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from kinds import KINDS, training_and_test
from peer_recipes import peer
from records import SMALL_SETS
from threadpoolctl import threadpool_limits

import mtreg
from mtreg.metrics import rrmse


def gaps() -> None:
    """With 40% of the training targets blanked: one model, over one per target's measured rows."""
    for method in ("fca", "auto"):
        for dataset in ("jura", "enb", "wq"):
            X, Y = (frame.to_numpy() for frame in mtreg.read_xy(f"dataset:{dataset}"))
            blanked = np.where(np.random.default_rng(0).random(Y.shape) < 0.4, np.nan, Y)
            model = mtreg.make_model(method, random_state=0)
            joint, alone, means = np.empty((3, *Y.shape))
            for train, test in mtreg.MulanKFold(10 if method == "fca" else 3).split(X):
                means[test] = np.nanmean(blanked[train], axis=0)
                joint[test] = model.fit(X[train], blanked[train]).predict(X[test])
                for target, y in enumerate(blanked.T):
                    rows = train[~np.isnan(y[train])]
                    alone[test, target] = model.fit(X[rows], y[rows]).predict(X[test])
            ratio = rrmse(Y, joint, train_mean=means) / rrmse(Y, alone, train_mean=means)
            print(f"{method} with gaps on {dataset}: {ratio:.3f}×", flush=True)


def noise() -> None:
    errors = []
    for seed in range(10):
        X, Y = np.split(np.random.default_rng(seed).standard_normal((5300, 13)), [10], axis=1)
        model = mtreg.make_model("auto", random_state=seed).fit(X[:300], Y[:300])
        errors.append(rrmse(Y[300:], model.predict(X[300:]), train_mean=Y[:300].mean(axis=0)))
    print(f"auto on pure noise: {np.mean(errors):.3f}")


def files() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.mtr"
        for dataset in SMALL_SETS:
            X, Y = mtreg.read_xy(f"dataset:{dataset}")
            model = mtreg.make_model("auto", random_state=0).fit(X, Y)
            mtreg.save(model, path)
            change = np.abs(mtreg.load(path).predict(X) - model.predict(X)).max()
            print(f"{dataset}: {path.stat().st_size / 1e6:.1f} MB, reloaded within {change:g}")


def targets() -> None:
    """Run alone, as the peak is that of the whole process."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 20))
    Y = np.tanh(X[:, :3]) @ rng.standard_normal((3, 400)) + 0.1 * rng.standard_normal((200, 400))
    for method in ("fca", "auto"):
        mtreg.make_model(method, random_state=0).fit(X, Y)
        usage = resource.getrusage(resource.RUSAGE_SELF)
        print(
            f"400 targets, after {method}: {usage.ru_maxrss / 1e3:.0f} MB, {usage.ru_utime:.0f} s"
        )


def kinds() -> None:
    """On one draw of each synthetic kind, which the design has not seen."""
    for kind in KINDS:
        X, Y, X_test, Y_test = training_and_test(kind, seed=100, n_test=4000)
        names = ("ridge", "pls", "kernel-ridge", "extratrees", "lightgbm")
        models = {name: peer(name) for name in names} | {"auto": mtreg.make_model(random_state=0)}
        errors = {
            name: rrmse(Y_test, model.fit(X, Y).predict(X_test), train_mean=Y.mean(axis=0))
            for name, model in models.items()
        }
        best = min(names, key=errors.get)
        figures = f"{errors['auto']:.4f} | {errors[best]:.4f} {best}"
        print(
            f"| {kind} | {len(X):,} | {figures} | {errors['auto'] / errors[best]:.2f} |", flush=True
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", mtreg.DataWarning)
    parts = {part.__name__: part for part in (targets, gaps, noise, files, kinds)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
