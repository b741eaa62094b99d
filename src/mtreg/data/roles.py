"""Turning the columns that a user names in a file into the dataset that a model is fitted to."""

from dataclasses import replace

import polars as pl

from mtreg.data.dataset import Dataset
from mtreg.data.pasted_predictions import refuse_predicted_targets
from mtreg.io.large.other_rows import SampledTable
from mtreg.io.loaded import LoadedTable, Roles
from mtreg.io.times import times_of


def dataset_of_file(table: LoadedTable, roles: Roles) -> Dataset:
    """Return the typed dataset of a file's columns in these roles."""
    Y = table.measurements(roles.targets, graded=roles.levels)
    table.check(roles.inputs)
    dataset = Dataset.of(
        table.frame[roles.inputs],
        Y,
        sample_weight=roles.weight and table.weights(roles.weight),
        groups=roles.group and table.frame[roles.group].to_numpy(),
        time=times_of(table, roles.time),
        levels=roles.levels,
    )
    # The whole frame is checked, since the columns of a suggestion need not be inputs.
    refuse_predicted_targets(table.frame, dataset.Y, dataset.targets)
    return replace(dataset, time_columns=roles.time).typed(
        roles.categories or None, roles.numbers or None
    )


def dataset_of_sample(drawn: SampledTable, roles: Roles) -> Dataset:
    """Return the typed dataset of a large file's sample, with access to its other rows."""
    sample = drawn.sample
    assert sample.origins is not None
    Y = pl.DataFrame(sample.Y, schema=roles.targets, orient="row")
    Y = Y.with_columns(pl.col(drawn.pass_fail).fill_nan(None).cast(pl.Boolean))
    dataset = Dataset.of(sample.X, Y, sample.weights, sample.groups, sample.time)
    dataset = replace(
        dataset, ids=sample.origins[:, 0], time_columns=roles.time, other_rows=drawn.other_rows
    )
    return dataset.typed(roles.categories or None, roles.numbers or None)
