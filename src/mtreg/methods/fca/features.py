"""FCA-MTR's target-specific features on their own, for any model to use."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from mtreg.base.errors import InputError
from mtreg.methods.fca.regressor import FCARegressor
from mtreg.numerics.arrays import Floats
from mtreg.numerics.kernels import kernel_matrix


class TargetSpecificFeatures(TransformerMixin, BaseEstimator):
    """The radial basis functions of every target, side by side.

    The parameters are those of `FCARegressor`. The centres have seen y, so fit this inside the
    training fold, as a `Pipeline` does.

    Attributes
    ----------
    centers_, widths_
        As in `FCARegressor`.
    feature_targets_
        For each output column, the target that it was built for.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> features = TargetSpecificFeatures(n_centers=10, random_state=0)
    >>> features.fit_transform(X.drop("cultivar"), Y).shape
    (178, 30)
    """

    def __init__(
        self,
        *,
        n_centers: int | None = None,
        width: float | None = None,
        clusterer: Any = "kmeans",
        target_weight: float = 1.0,
        basis: str = "gaussian",
        learn_metric: bool = False,
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_centers = n_centers
        self.width = width
        self.clusterer = clusterer
        self.target_weight = target_weight
        self.basis = basis
        self.learn_metric = learn_metric
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Place each target's centres and choose its width. A constant target gets none."""
        model = FCARegressor(low_rank=False, linear=False, **self.get_params(deep=False))
        model.fit(validate_data(self, X), y, sample_weight, groups)
        self.centers_, self.widths_ = model.centers_, model.widths_
        counts = [len(centers) for centers in self.centers_]
        self.feature_targets_ = np.repeat(np.arange(len(counts)), counts)
        self._network = model.predictor_
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        inputs = validate_data(self, X, reset=False)
        if self._network is None:
            return np.empty((len(inputs), 0))
        inputs = self._network.scaler.transform(inputs)
        return np.hstack(
            [
                kernel_matrix(basis.kernel, inputs * basis.metric, basis.centers * basis.metric)
                for basis in self._network.bases
            ]
        )

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the names of the output columns, such as "target0_center12"."""
        check_is_fitted(self)
        if input_features is not None and len(input_features) != self.n_features_in_:
            raise InputError(f"input_features should have length equal to {self.n_features_in_}.")
        names = [
            f"target{target}_center{center}"
            for target, centers in enumerate(self.centers_)
            for center in range(len(centers))
        ]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
