"""What a file keeps of a scikit-learn model that lowers to primitives."""

import warnings
from typing import Any, NoReturn, Self

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.storable import storable
from mtreg.methods.contract.estimator import MultiTargetRegressor, PartialTargetRegressor
from mtreg.methods.contract.problem import Problem
from mtreg.methods.learners.lowering import lower
from mtreg.predictors.primitives import Foreign, Predictor
from mtreg.predictors.scaling import Scaler
from mtreg.storage.packing import described


@storable("stand-in")
class StandIn(MultiTargetRegressor):
    """A stand-in that predicts as a saved pipeline or `PLSRegression`, under any scikit-learn."""

    _standardises_inputs = False
    n_jobs = None

    def __init__(self, description: str) -> None:
        self.description = description

    @classmethod
    def of(cls, model: Any) -> Self | None:
        """Return a stand-in, or None unless the model is a fitted regressor that lowers."""
        is_fitted = hasattr(model, "predict") and hasattr(model, "n_features_in_")
        if not is_fitted or isinstance(model, PartialTargetRegressor):
            return None
        predictor: Predictor = lower(model)
        if isinstance(predictor, Foreign):
            return None
        with warnings.catch_warnings():
            # The trial row has no names, and may be unusual. No other warning is touched.
            warnings.filterwarnings("ignore", "X does not have valid feature names|1 of 1 rows lie")
            trial = model.predict(np.zeros((1, model.n_features_in_)))
        stand_in = cls(described(model))
        stand_in.predictor_, stand_in.y_ndim_ = predictor, trial.ndim
        stand_in.target_scaler_ = Scaler(np.zeros(trial.size), np.ones(trial.size))
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(model, name):
                setattr(stand_in, name, getattr(model, name))
        return stand_in

    def _learn(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            f"A model file keeps only what {self.description!r} needs to predict. "
            "To fit it again, make it anew."
        )

    def _fit(self, problem: Problem) -> NoReturn:
        self._learn()
