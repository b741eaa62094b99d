"""What the estimators that run folds around any regressor have in common."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from mtreg.base.params import check_n_jobs, draw_seed
from mtreg.data.dataset import Dataset
from mtreg.methods.learners.any_regressor import check_regressor
from mtreg.model.estimator import TableModel


class Shell(TableModel, ABC):
    estimator: Any
    random_state: Any
    n_jobs: int | None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the regressor, and learn from its errors on held-out rows."""
        check_regressor(self.estimator)
        check_n_jobs(self.n_jobs)
        self._forget_fit()
        rng = np.random.default_rng(draw_seed(self.random_state))
        self._fit(Dataset.of(X, y, sample_weight, groups), rng)
        return self

    @abstractmethod
    def _fit(self, dataset: Dataset, rng: np.random.Generator) -> None: ...

    def __sklearn_tags__(self) -> Tags:
        return self._tags_like(self.estimator)
