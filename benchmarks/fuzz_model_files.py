"""Damage the sample model files at random, open them, and use those that open.

    python benchmarks/fuzz_model_files.py --minutes 10

Half of the cases change raw bytes; those must be refused or predict as before. The others change
the JSON or an array and then renew the checksums, to reach the checks behind those. Any error
but an InputError is a failure, and so is a case that takes seconds.
"""

import argparse
import copy
import resource
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from mtreg import DataWarning, InputError
from mtreg.storage.archive import read_archive, write_archive
from mtreg.storage.model_file import ModelFile

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from stored_models import FOLDER, outputs

SLOW_CPU_SECONDS = 5
MEMORY_BYTES = 4 * 2**30  # of address space
ODD_VALUES = [
    *(None, True, 0, -1, 1, 3, 2**31, 10**13, 10**400, 0.5, -1e308, "", "mean", "\x1b[2J"),
    *([], [[]], [None], {}, {"float": "nan"}, {"float": "inf"}, {"tuple": []}, {"dict": []}),
    *({"names": []}, {"array": 0}, {"array": -1}, {"object": 0}, {"object": 10**6}),
]
ODD_CELLS = [0, -1, 1, 2, 100, -100, 2**31 - 1, -(2**31), 1e308, np.nan, np.inf]


def damage_bytes(data: bytes, random: Random) -> bytes:
    # The zip directory is at the end, and deserves more than its share.
    start = random.randrange(random.choice([0, len(data) * 9 // 10]), len(data))
    length = random.choice([1, 1, 2, 4, 64])
    filler = random.choice([b"", b"\0" * length, b"\xff" * length, random.randbytes(length)])
    return data[:start] + filler + random.choice([b"", *[data[start + length :]] * 9])


def damage_array(array: np.ndarray, random: Random) -> np.ndarray:
    array = np.atleast_1d(array)
    changed = array.copy()
    with np.errstate(all="ignore"):
        if array.size and random.random() < 0.5:
            cell = np.array(random.choice(ODD_CELLS)).astype(array.dtype)
            changed.flat[random.randrange(array.size)] = cell
            return changed
        retyped = array.astype(random.choice(["?", "i1", "u8", "i8", "f2", "f8"]))
    return random.choice(
        [
            *(array[1:], array[:1], array[:0], array[..., 1:], array[..., :1], array[::-1]),
            *(array.T, array.ravel(), array[None], np.concatenate([array, array])),
            *(retyped, np.zeros_like(array), np.array(1.0), np.empty((0, 2**40))),
        ]
    )


def places_in(node: Any) -> Iterator[tuple[Any, Any]]:
    """Each container of a JSON document with each of its keys; long lists only in part."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(min(len(node), 40)):
            yield node, key
            yield from places_in(node[key])


def damage_document(document: dict[str, Any], random: Random) -> None:
    places = list(places_in(document))
    (node, key), (other, other_key) = random.choice(places), random.choice(places)
    if random.random() < 0.2:
        del node[key]
    else:
        node[key] = copy.deepcopy(random.choice([other[other_key], random.choice(ODD_VALUES)]))


def use(contents: ModelFile) -> Any:
    """Do what the commands do with a file."""
    if (evaluation := contents.evaluation) is not None:
        repr(evaluation), evaluation.scores.to_dict(), evaluation.worst(3), evaluation.baseline
        repr(evaluation.importance)
    # A reference to another part can make it the model: a bare method, on encoded inputs.
    if not hasattr(contents.model, "predict_table"):
        return None
    return contents.model.describe(), outputs(contents.model)


@cache
def intact_outputs(source: Path) -> Any:
    return use(ModelFile.read(source))


def run_case(seed: int, scratch: Path) -> str:
    """How one damaged file fared. A failure raises."""
    random = Random(seed)
    source = random.choice(sorted(FOLDER.glob("*/*.mtr")))
    is_raw = seed % 2 == 0
    if is_raw:
        scratch.write_bytes(damage_bytes(source.read_bytes(), random))
    else:
        with source.open("rb") as file:
            document, arrays = read_archive(file)
        for _ in range(random.choice([1, 1, 1, 3])):
            if random.random() < 0.5:
                number = random.randrange(len(arrays))
                arrays[number] = damage_array(arrays[number], random)
            else:
                damage_document(document, random)
        write_archive(scratch, document, arrays)

    try:
        contents = ModelFile.read(scratch).checked()
    except InputError:
        return "refused"
    if is_raw:
        assert use(contents) == intact_outputs(source), "changed bytes changed a prediction"
        return "opened, and predicts as before"
    # With renewed checksums it may be another valid model, with other columns or huge numbers.
    with warnings.catch_warnings(action="ignore", category=DataWarning), np.errstate(all="ignore"):
        try:
            use(contents)
        except InputError:
            return "opened, and refuses the table"
    return "opened as another valid model"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="of CPU time")
    parser.add_argument("--seed", type=int, default=0, help="of the first case")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    tally: Counter[str] = Counter()
    end, slowest = time.process_time() + 60 * options.minutes, 0.0
    with tempfile.TemporaryDirectory() as folder:
        while time.process_time() < end:
            seed, start = options.seed + tally.total(), time.process_time()
            try:
                outcome = run_case(seed, Path(folder) / "case.mtr")
            except KeyboardInterrupt:
                break
            except Exception as error:
                outcome, where = "FAILED", traceback.extract_tb(error.__traceback__)[-1]
                print(f"seed {seed}: {where.filename}:{where.lineno} {error!r:.100}", flush=True)
            slowest = max(slowest, time.process_time() - start)
            tally[outcome] += 1
    print(f"{tally.total():,} cases in {time.process_time():.0f} CPU seconds: {dict(tally)}")
    print(f"The slowest took {slowest:.2f} CPU seconds.")
    sys.exit("FAILED" in tally or slowest > SLOW_CPU_SECONDS)


if __name__ == "__main__":
    main()
