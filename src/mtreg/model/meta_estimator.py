"""The base of the meta-estimators, which run folds around any regressor."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from mtreg.base.params import check_n_jobs, draw_seed
from mtreg.data.dataset import Dataset
from mtreg.methods.learners.any_regressor import check_regressor
from mtreg.model.cross_fitting import adopt, typed_for
from mtreg.model.estimator import TableModel
from mtreg.model.fit import fit_uncertainty, with_domain
from mtreg.model.fitted import FittedModel
from mtreg.model.held_out import HeldOut, cells_of, sample_errors


class MetaEstimator(TableModel):
    """A wrapper around any regressor, which learns the uncertainty from its own folds."""

    estimator: Any
    random_state: Any
    n_jobs: int | None

    def fit_dataset(self, dataset: Dataset, *, points_only: bool = False) -> Self:
        """Fit the regressor, and learn from its errors on held-out rows."""
        check_regressor(self.estimator)
        check_n_jobs(self.n_jobs)
        self._forget_fit()
        self._fit(self.typed(dataset), np.random.default_rng(draw_seed(self.random_state)))
        return self

    def typed(self, dataset: Dataset) -> Dataset:
        return typed_for(self.estimator, dataset)

    @abstractmethod
    def _fit(self, dataset: Dataset, rng: np.random.Generator) -> None: ...

    def __sklearn_tags__(self) -> Tags:
        return self._tags_like(self.estimator)


def with_uncertainty(estimator: Any, dataset: Dataset, held_out: HeldOut) -> FittedModel:
    """Return any fitted regressor as a `FittedModel` whose errors are those of `held_out`."""
    model = adopt(estimator, dataset)
    if model.training is None:
        rows = dataset.counted_rows
        model = model.with_training(cells_of(model, dataset, rows), dataset.Y[rows])
    if model.domain is None:
        model = with_domain(model, dataset)
    sample = sample_errors(
        model, dataset, held_out, regressor=getattr(estimator, "regressor_", None)
    )
    return model if sample is None else fit_uncertainty(model, sample)
