import io
import json
import pickle
import runpy
import struct
import tracemalloc
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from stored_models import FOLDER, outputs

import mtreg
from mtreg import InputError
from mtreg.storage.archive import read_archive, write_archive

LINEAR, TREES = FOLDER / "v1" / "br.mtr", FOLDER / "v1" / "st-trees.mtr"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.mtr"


def refusal(path):
    with pytest.raises(InputError, match=r"model\.mtr") as caught:
        mtreg.load(path)
    return str(caught.value)


def members():
    with zipfile.ZipFile(LINEAR) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(path, changes, method=zipfile.ZIP_DEFLATED):
    """As a zip tool would: the checksums stay as they were."""
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in (members() | changes).items():
            if data is not None:
                archive.writestr(name, data)
    return path


def opened(source):
    with source.open("rb") as file:
        return read_archive(file)


def part(document, tag):
    return next(entry for entry in document["objects"] if entry["type"] == tag)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_a_file_that_was_only_zipped_again_opens(path):
    assert outputs(mtreg.load(repack(path, {}))) == outputs(mtreg.load(LINEAR))


def test_what_is_no_model_file(path):
    assert "There is no model file" in refusal(path)
    path.write_bytes(b"")
    assert "is empty" in refusal(path)
    for data in (b"a,b\n1,2\n", pickle.dumps(mtreg.load(LINEAR))):
        path.write_bytes(data)
        assert "is not an mtreg model file" in refusal(path)
    assert "is not an mtreg model file" in refusal(repack(path, {"model.json": None}))


@pytest.mark.parametrize("kept", [2, 100, 4000, -30, -1])
def test_truncated(kept, path):
    path.write_bytes(LINEAR.read_bytes()[:kept])
    assert "cut short" in refusal(path)


def test_altered(path):
    array = np.load(io.BytesIO(members()["0.npy"]))
    assert "altered" in refusal(repack(path, {"0.npy": npy(array + 1)}))
    renamed = members()["model.json"].replace(b'"east"', b'"West"')
    assert "altered" in refusal(repack(path, {"model.json": renamed}))
    assert "added to it or removed" in refusal(repack(path, {"0.npy": None}))
    assert "added to it or removed" in refusal(repack(path, {"../run.py": b""}))


def test_from_a_newer_version(path):
    document = json.loads(members()["model.json"]) | {"version": 99, "written_by": "7.1.0"}
    assert "Upgrade to mtreg 7.1.0 or later" in refusal(
        repack(path, {"model.json": json.dumps(document)})
    )


@pytest.mark.parametrize("tag", ["a-method-of-next-year", "pathlib.Path"])
def test_an_unknown_type_is_not_looked_up(tag, path):
    document, arrays = opened(LINEAR)
    part(document, "linear")["type"] = tag
    write_archive(path, document, arrays)
    assert "only a newer mtreg" in refusal(path)


def test_a_pickle_inside_is_not_run(path):
    marker = path.with_name("ran")

    class Touch:
        def __reduce__(self):
            return Path.touch, (marker,)

    assert "other than numbers" in refusal(repack(path, {"0.npy": npy(np.array([Touch()]))}))
    assert not marker.exists()


@pytest.mark.parametrize(
    ("source", "tag", "field", "change", "message"),
    [
        (LINEAR, "linear", "coef", np.ravel, "linear coefficients"),
        (LINEAR, "linear", "coef", lambda a: a[1:], "do not fit together"),
        (LINEAR, "linear", "coef", lambda a: a * np.nan, "predicts no numbers"),
        (LINEAR, "encoding", "fill", lambda a: a[1:], "the means of the inputs"),
        (TREES, "forest", "values", lambda a: np.hstack([a, a]), "another number of outputs"),
        (TREES, "forest", "children", lambda a: a + 10**6, "leads nowhere"),
        (TREES, "forest", "children", np.zeros_like, "a cycle"),
        (TREES, "forest", "children", lambda a: a / 1, "type of Forest.children"),
        (TREES, "forest", "inputs", lambda a: a + 10**6, "a split on no input"),
    ],
)
def test_impossible_arrays_under_valid_checksums(source, tag, field, change, message, path):
    document, arrays = opened(source)
    number = part(document, tag)["arguments"][field]["array"]
    arrays[number] = change(arrays[number])
    write_archive(path, document, arrays)
    assert message in refusal(path)


@pytest.mark.parametrize("columns", [[], [1], [0, 1], [2], [-1]], ids=str)
def test_a_part_that_gives_other_outputs_than_it_says(columns, path):
    document, arrays = opened(TREES)
    number = part(document, "side-by-side")["arguments"]["columns"][0]["array"]
    arrays[number] = np.array(columns, dtype=int)
    write_archive(path, document, arrays)
    assert "inconsistent" in refusal(path)


@pytest.mark.parametrize("shape", [(1,), (4,), (2, 1)], ids=str)
def test_target_means_of_another_shape(shape, path):
    document, arrays = opened(LINEAR)
    arrays[part(document, "table")["fitted"]["target_means_"]["array"]] = np.ones(shape)
    write_archive(path, document, arrays)
    assert "the means of the targets" in refusal(path)


def test_only_fitted_attributes_can_be_set(path):
    document, arrays = opened(LINEAR)
    part(document, "table")["fitted"]["predict"] = None
    write_archive(path, document, arrays)
    assert "not a fitted one" in refusal(path)


def test_parts_that_double_at_each_level(path):
    document, arrays = opened(LINEAR)
    objects = document["objects"]
    first = objects.index(part(document, "linear"))
    for level in range(60):
        below = {"object": len(objects) - 1 if level else first}
        arguments = {"parts": [below, below], "weights": {"array": len(arrays)}}
        objects.append({"type": "blend", "arguments": arguments})
    write_archive(path, document, [*arrays, np.ones((2, 2))])
    assert "multiply without end" in refusal(path)


def test_files_that_would_expand_are_refused_in_little_memory(path):
    honest = repack(path, {"0.npy": bytes(50_000_000)}).read_bytes()
    header = io.BytesIO()
    shape = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(header, shape)
    files = {
        "would expand to 50,": honest,
        "is damaged": honest.replace(struct.pack("<I", 50_000_000), struct.pack("<I", 500)),
        "size that it declares": repack(path, {"0.npy": header.getvalue()}).read_bytes(),
        "compressed in a way": repack(path, {}, zipfile.ZIP_BZIP2).read_bytes(),
        "do not fit": repack(path, {"model.json": "[" * 100_000}).read_bytes(),
    }
    mtreg.load(LINEAR)  # so that imports are not counted
    tracemalloc.start()
    for message, data in files.items():
        path.write_bytes(data)
        assert message in refusal(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000


def test_seeded_fuzzing(path):
    script = Path(__file__).parents[2] / "benchmarks" / "fuzz_model_files.py"
    run_case = runpy.run_path(str(script))["run_case"]
    outcomes = Counter(run_case(seed, path) for seed in range(200))
    assert outcomes["refused"] > 100
    assert outcomes["opened as another valid model"] > 0
