"""Tables from NumPy's archives."""

import numpy as np
import pytest

import mtreg

X, Y = np.arange(6.0).reshape(3, 2), np.arange(12.0).reshape(3, 4)


@pytest.mark.parametrize(
    "arrays",
    [
        {"X": X, "Y": Y},
        {"x": X.astype(">f8"), "y": np.asfortranarray(Y, dtype=np.float16)},
        {"Y": Y.reshape(3, 2, 2), "mesh": np.ones(7), "X": X.astype(int)},
    ],
)
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_the_arrays_are_the_inputs_and_the_targets(tmp_path, arrays, save):
    save(tmp_path / "runs.npz", **arrays)
    inputs, targets = mtreg.read_xy(tmp_path / "runs.npz")
    assert (inputs.columns, targets.columns) == (["x0", "x1"], ["y0", "y1", "y2", "y3"])
    np.testing.assert_array_equal(inputs, X)
    np.testing.assert_array_equal(targets, Y)


def test_rows_to_predict_need_no_targets(tmp_path):
    np.savez(tmp_path / "new.npz", X=[1.5, np.nan, -200])
    assert mtreg.read_table(tmp_path / "new.npz", na=-200)["x0"].to_list() == [1.5, None, None]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"params": X, "snapshots": Y}, "holds the arrays 'params', 'snapshots'"),
        ({"X": X, "Y": Y.T}, "X has 3 rows, but Y has 4"),
        ({"X": X.astype(object)}, "Python objects"),
        ({"X": X, "Y": Y + 1j}, "complex128"),
        ({"X": 1.0}, r"shape \(\)"),
        ({"X": X[:0]}, "no rows|no data"),
    ],
)
def test_other_archives_are_refused_with_the_cause(tmp_path, arrays, message):
    np.savez(tmp_path / "runs.npz", **arrays)
    with pytest.raises(mtreg.InputError, match=message):
        mtreg.read_table(tmp_path / "runs.npz")
