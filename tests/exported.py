"""Running an exported graph in onnxruntime, for the tests and the benchmarks."""

from datetime import timedelta

import numpy as np
import onnx
import onnxruntime
import polars as pl
from stored_models import table, with_spectrum

EMPTY_DATE = np.iinfo(np.int64).min


def session_of(proto):
    onnx.checker.check_model(proto, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def run(proto, X):
    """Feed a frame as docs/export.md says."""
    session, feeds = session_of(proto), {}
    for wanted in session.get_inputs():
        column = X[wanted.name]
        if wanted.type == "tensor(string)":
            column = column.cast(pl.String).fill_null("")
        elif wanted.type == "tensor(int64)":
            column = column.dt.epoch("s").fill_null(EMPTY_DATE)
        elif column.dtype == pl.Duration:
            column = column.dt.total_microseconds() / 1e6
        else:
            column = column.cast(pl.Float64)
        feeds[wanted.name] = column.to_numpy().reshape(-1, 1)
    return session.run(["predictions"], feeds)[0]


def untidy_rows():
    """Training rows and others, with new levels, other spellings, old dates and gaps all over."""
    X = with_spectrum(pl.concat([table(20)[0], table(40, seed=1)[0]]))
    row = pl.int_range(pl.len())
    X = X.with_columns(
        furnace=pl.when(row % 5 == 1).then(pl.lit("north")).otherwise("furnace"),
        lot=pl.when(row % 5 == 2).then(pl.col("lot").str.to_uppercase()).otherwise("lot"),
        day=pl.when(row % 5 == 3).then(pl.col("day") - timedelta(days=21_000)).otherwise("day"),
    )
    return X.select(pl.when(row % 13 != at).then(pl.nth(at)) for at in range(X.width))
