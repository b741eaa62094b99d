"""The models of file format 1, rebuilt as current ones when such a file is opened."""

from dataclasses import replace
from types import SimpleNamespace as Record
from typing import Any

import numpy as np

from mtreg.base.storable import storable
from mtreg.features.encoding import Encoding
from mtreg.methods.learners.lowering import lower
from mtreg.model.calibration import Calibration, CalibrationFold
from mtreg.model.estimator import TableModel
from mtreg.model.fitted import FittedModel, fitted_model
from mtreg.model.joint_intervals import JointIntervals
from mtreg.model.known_targets import KnownTargets
from mtreg.model.regressor import TableRegressor
from mtreg.storage.annotations import built
from mtreg.targets.targets import Targets
from mtreg.uncertainty.extent import Extent
from mtreg.uncertainty.scale import NoiseProfile

# These parts make sense only together, so they wait as records for the model that holds them.
for _part in ("calibration", "member", "spread", "shape", "clues"):
    storable(f"interval-{_part}")(Record)


@storable("encoding")
def _encoding(extent: Extent, **fields: Any) -> tuple[Encoding, Extent]:
    return built(Encoding, **fields), extent


@storable("table")
@storable("calibrated-table")
def _table(**state: Any) -> TableRegressor:
    if "regressor_" not in state:  # the unfitted parameter of a meta-estimator
        return TableRegressor(**state)
    encoding, extent = state["encoding_"]
    predictor = lower(state["regressor_"])
    fitted = built(FittedModel, encoding, predictor, _targets(state), domain=extent)
    return _estimator(TableRegressor, fitted, state)


@storable("joint-intervals")
def _joint_intervals(**state: Any) -> JointIntervals:
    return _meta_estimator(JointIntervals, state)


@storable("known-targets")
def _known_targets(**state: Any) -> KnownTargets:
    return _meta_estimator(KnownTargets, state)


def _meta_estimator(cls: type, state: dict[str, Any]) -> Any:
    if "estimator_" not in state:
        return cls(**state)
    return _estimator(cls, _wrapped(state["estimator_"], state), state)


def _estimator(cls: type, fitted: FittedModel, state: dict[str, Any]) -> Any:
    if "coupling_" in state:
        fitted = replace(fitted, correlation=state["coupling_"])
    if (old := state.get("calibration_")) is not None:
        folds = [_fold(member, fitted, state) for member in old.members]
        unit = "groups" if old.is_grouped else "rows"
        calibration = built(Calibration, old.method, folds, unit, state.get("coverage_"))
        fitted = replace(fitted, calibration=calibration)
    model = cls(**{name: value for name, value in state.items() if not name.endswith("_")})
    kept = state.keys() & {"regressor_", "estimator_", "method_"}
    vars(model).update({name: state[name] for name in sorted(kept)}, fitted_=fitted)
    return model


def _targets(state: dict[str, Any]) -> Targets:
    names, is_named = state["target_names_"], state["has_target_names_"]
    means = state.get("target_means_")
    return built(Targets, names, is_named, state["y_ndim_"] == 1, means, state["bounds_"])


def _wrapped(model: Any, state: dict[str, Any]) -> FittedModel:
    if isinstance(model, TableModel):
        return model.fitted_
    return replace(fitted_model(model), targets=_targets(state))


def _fold(member: Any, whole: FittedModel, state: dict[str, Any]) -> CalibrationFold:
    model = None if member.model is None else _wrapped(member.model, state).point_model()
    encoding, profile = (model or whole).encoding, None
    if member.spread.shape is not None:
        fields = dict(vars(member.spread.shape))
        numeric = fields.pop("clues").numeric
        profile = built(NoiseProfile, **fields)
        if isinstance(state.get("estimator_"), JointIntervals | KnownTargets):
            # Inside another meta-estimator, the profile saw only the numeric columns, with 0 for
            # missing values.
            places = range(state["n_features_in_"])
            kinds = ["number" if at in numeric else "text" for at in places]
            encoding = Encoding(replace(encoding.schema, kinds=kinds), np.zeros(len(numeric)), [])
    scale = member.spread.scale
    return built(CalibrationFold, model, scale, profile, encoding, member.scores, member.units)
