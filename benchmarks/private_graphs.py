"""How far the default ONNX graph of `auto` is from its model, on the 14 small standard sets.

    python benchmarks/private_graphs.py

Each model is fitted to four rows in five. The fifth rows check the distance that `export` states.
"""

import sys
import time
import warnings

import numpy as np

import mtreg
from mtreg.io.datasets import STANDARD_SETS
from mtreg.storage.onnx.onnx_model import export

sys.path.append("tests")
from exported import run

_MOST_ROWS = 2000


def measure(name: str) -> str:
    X, Y = mtreg.read_xy(f"dataset:{name}")
    is_new = np.arange(len(X)) % 5 == 0
    model = mtreg.make_model("auto", random_state=0).fit(X.filter(~is_new), Y.filter(~is_new))
    fitted, new = model.fitted_, X.filter(is_new)
    started = time.process_time()
    try:
        graph, stated = export(fitted, exact=False)
    except mtreg.InputError as error:
        return f"| {name} | refused: {error} | | |"
    seconds = time.process_time() - started
    differences = run(graph, new) - model.predict(new)
    found = np.sqrt(np.mean(differences**2, axis=0)) / fitted.errors.rmse
    return f"| {name} | {max(stated.values()):.3f} | {found.max():.3f} | {seconds:.1f} |"


if __name__ == "__main__":
    warnings.simplefilter("ignore", mtreg.DataWarning)
    print("| Set | Stated distance | On new rows | CPU seconds |\n|---|--:|--:|--:|")
    small = [name for name, dataset in STANDARD_SETS.items() if dataset.n_rows < _MOST_ROWS]
    for name in sys.argv[1:] or small:
        print(measure(name), flush=True)
