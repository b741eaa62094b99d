"""How often `rank` tells equal methods apart at α = 0.05, from 2 to 10 methods and 3 to 30 sets.

python benchmarks/false_alarms.py
"""

from bisect import bisect_left

import numpy as np

import mtreg

TABLES = 100_000


def false_alarms(n_sets: int, n_methods: int) -> tuple[float, float]:
    """The share of random tables that are significant by `p`, and by the F distribution.

    Both fall as the rank sums spread, so bisection finds the first significant table.
    """
    rng = np.random.default_rng([1, n_sets, n_methods])
    tables = np.tile(np.arange(n_methods, dtype=np.int8), (TABLES, n_sets, 1))
    rng.permuted(tables, axis=2, out=tables)
    spreads = np.sum(tables.sum(axis=1, dtype=np.int64) ** 2, axis=1)
    _, examples, counts = np.unique(spreads, return_index=True, return_counts=True)

    def share(figure: str) -> float:
        def is_significant(example: int) -> bool:
            return getattr(mtreg.rank(tables[example].astype(float)), figure) < 0.05

        return counts[bisect_left(examples, True, key=is_significant) :].sum() / TABLES

    return share("p"), share("p_iman_davenport")


if __name__ == "__main__":
    sizes = [(n_sets, n_methods) for n_methods in range(2, 11) for n_sets in range(3, 31)]
    shares = np.array([false_alarms(*size) for size in sizes])
    for name, column in zip(["p", "p_iman_davenport"], shares.T, strict=True):
        n_sets, n_methods = sizes[column.argmax()]
        print(f"{name}: at most {column.max():.2%}, on {n_sets} sets and {n_methods} methods")
