"""`auto` and FCA-MTR beside other tools, on the standard folds and one thread.

    python benchmarks/peers.py
    python benchmarks/peers.py --methods auto xgboost --again

Scores go to results/peers.csv; cells that are there already are skipped. CatBoost, the random
forest, and the peers on the large sets are slow: name them to run them. results/peer_errors.csv has
their errors.
"""

import argparse

from peer_recipes import RECIPES, peer
from records import HERE, LARGE_SETS, SMALL_SETS, recorded, score
from threadpoolctl import threadpool_limits

import mtreg

RECORD = HERE / "results" / "peers.csv"
OURS = ["auto", "auto:effort=0.25", "fca-plus", "fca", "tsf", "br"]
QUICK_PEERS = [name for name in RECIPES if name not in ("catboost", "forest")]
CELLS = [
    *((name, method) for method in [*OURS, *QUICK_PEERS] for name in SMALL_SETS),
    *((name, "auto") for name in LARGE_SETS),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sets", nargs="+", choices=[*SMALL_SETS, *LARGE_SETS], metavar="NAME")
    parser.add_argument("--methods", nargs="+", choices=[*OURS, *RECIPES])
    parser.add_argument("--again", action="store_true", help="replace recorded cells too")
    options = parser.parse_args()
    cells = CELLS
    if options.sets or options.methods:
        sets, methods = options.sets or SMALL_SETS, options.methods or [*OURS, *QUICK_PEERS]
        cells = [(name, method) for method in methods for name in sets]
    done = {(cell["dataset"], cell["method"]) for cell in recorded(RECORD)}
    for dataset, method in cells:
        if options.again or (dataset, method) not in done:
            model = mtreg.TableRegressor(peer(method)) if method in RECIPES else method
            with threadpool_limits(1):
                score(RECORD, dataset, method, model)


if __name__ == "__main__":
    main()
