"""Sharper predictions for rows in which some targets are already measured."""

from typing import Any

import numpy as np

from mtreg.base.params import draw_seed
from mtreg.base.storable import storable
from mtreg.data.dataset import Dataset
from mtreg.model.cross_fitting import fit_clone, held_out_by_folds
from mtreg.model.meta_estimator import MetaEstimator, with_uncertainty


@storable("known-targets-shell")
class KnownTargets(MetaEstimator):
    """Any regressor, made sharper by whichever targets are already measured in a row.

    It learns how the model's held-out errors on the targets move together. At prediction, the
    error on a known target then tells part of the error on the others.

    Parameters
    ----------
    estimator : regressor
    cv : None, int or splitter
        The folds that give the held-out errors, as in `evaluate`.
    n_jobs : int, optional
        The folds fitted at once.

    Attributes
    ----------
    estimator_
        The regressor, fitted on all rows.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.KnownTargets(mtreg.make_model("br"), cv=3, random_state=0).fit(X, Y)
    >>> model.predict_table(X[:1], known={"proline": [900]})["proline"].item()
    900.0
    """

    def __init__(
        self, estimator: Any, *, cv: Any = None, random_state: Any = None, n_jobs: int | None = None
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, dataset: Dataset, rng: np.random.Generator) -> None:
        folds = dataset.plan(self.cv, draw_seed(rng)).folds
        estimator = fit_clone(self.estimator, dataset)
        held_out = held_out_by_folds(self.estimator, dataset, folds, self.n_jobs)
        self.fitted_ = with_uncertainty(estimator, dataset, held_out)
        self.estimator_ = estimator
