"""Importing this module registers every storable class, even those that need scikit-learn."""

from typing import Any, NoReturn

from sklearn.base import BaseEstimator, RegressorMixin

from mtreg.base.errors import InputError
from mtreg.base.storable import storable
from mtreg.model import making  # noqa: F401
from mtreg.storage import stand_in  # noqa: F401
from mtreg.storage.migrations import version1  # noqa: F401


@storable("not-stored")
class NotStored(RegressorMixin, BaseEstimator):
    """A placeholder for a parameter that only fitting needs, such as a splitter in `cv`."""

    def __init__(self, description: str) -> None:
        self.description = description

    def fit(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            f"The parameter {self.description!r} was not kept in the model file. "
            "Give it again with set_params before fitting."
        )

    split = get_n_splits = fit_predict = predict = fit
