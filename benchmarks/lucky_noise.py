"""Whether the top suggestion on a small, noisy table has the chance that it is said to have.

    python benchmarks/lucky_noise.py

Each table has five inputs and noise of size 1. The spec is met by half of all rows.
"""

import warnings

import numpy as np
from pages import DOCS, fill_tables, markdown
from scipy.special import ndtr

import mtreg

SIGNALS = {"none": 0, "faint": 0.5, "as large as the noise": 1, "clear": 3}
N_SEEDS = 20


def stated_and_true(method: str, size: float, seed: int) -> tuple[float, float]:
    def signal(X: np.ndarray) -> np.ndarray:
        return size * (2.5 * (X[:, 0] - 0.5) + np.sin(2 * np.pi * X[:, 1]))

    rng = np.random.default_rng(seed)
    X = rng.random((int(rng.integers(20, 41)), 5))
    model = mtreg.make_model(method, random_state=0).fit(X, signal(X) + rng.normal(size=len(X)))
    best = mtreg.suggest(model, spec={"y0": (0, None)}, n=1, random_state=0)
    return best["p_pass"][0], ndtr(signal(best[:, :5].to_numpy()))[0]


if __name__ == "__main__":
    warnings.simplefilter("ignore", mtreg.DataWarning)
    lines = []
    for name, size in SIGNALS.items():
        lines.append([name])
        for method in ("auto", "gp"):
            chances = np.mean([stated_and_true(method, size, s) for s in range(N_SEEDS)], axis=0)
            lines[-1] += [f"{chance:.2f}" for chance in chances]
        print(*lines[-1], flush=True)
    heading = ["Signal", "`auto` states", "It is", "`gp` states", "It is"]
    fill_tables(DOCS / "distribution.md", {"lucky": markdown(heading, lines)})
