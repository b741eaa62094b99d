"""The parts of file format 2 that have changed, rebuilt as current ones when a file is opened."""

from typing import Any

from mtreg.base.findings import Finding
from mtreg.base.storable import storable
from mtreg.evaluation.results import Evaluation
from mtreg.features.outliers import Outliers
from mtreg.model.fitted import FittedModel
from mtreg.storage.annotations import built


@storable("fitted-model")
def _fitted_model(learned_domain: Any, learned_errors: Any, **fields: Any) -> FittedModel:
    fields["outliers"] = fields.pop("wild_cells", [])
    return built(FittedModel, domain=learned_domain, errors=learned_errors, **fields)


@storable("wild-cells")
def _wild_cells(column: Any, target: Any, rows: Any, values: Any, is_mispredicted: Any) -> Outliers:
    """Rebuild format 2's outliers, which were dropped from the errors for distance alone."""
    return built(Outliers, column, target, "dropped", rows, values)


@storable("evaluation")
def _evaluation(warnings: list[str], **fields: Any) -> Evaluation:
    findings = [built(Finding, "warning", message) for message in warnings]
    return built(Evaluation, findings=findings, **fields)
