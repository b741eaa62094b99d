"""Multi-target regression: predict several numbers at once from one table."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from mtreg import metrics as metrics
    from mtreg import models as models
    from mtreg.base.errors import DataWarning as DataWarning
    from mtreg.base.errors import InputError as InputError
    from mtreg.benchmarking.comparison import compare as compare
    from mtreg.benchmarking.ranking import rank as rank
    from mtreg.benchmarking.run import benchmark as benchmark
    from mtreg.benchmarking.tables import BenchmarkTable as BenchmarkTable
    from mtreg.core.mulan_folds import MulanKFold as MulanKFold
    from mtreg.evaluation.held_out import evaluate as evaluate
    from mtreg.evaluation.permutation import importance as importance
    from mtreg.io.reading import read_table as read_table
    from mtreg.io.reading import read_xy as read_xy
    from mtreg.persistence.model_file import load as load
    from mtreg.persistence.model_file import load_evaluation as load_evaluation
    from mtreg.persistence.model_file import save as save
    from mtreg.report.page import write_report as write_report
    from mtreg.report.rank_diagram import write_rank_diagram as write_rank_diagram
    from mtreg.table_model.catalog import make_model as make_model
    from mtreg.table_model.catalog import model_names as model_names
    from mtreg.table_model.joint_intervals import JointIntervals as JointIntervals
    from mtreg.table_model.known_targets import KnownTargets as KnownTargets
    from mtreg.table_model.regressor import TableRegressor as TableRegressor

# Names load on first use, so that `mtreg --help` does not wait for scikit-learn.
_HOMES = {
    "BenchmarkTable": "benchmarking.tables",
    "DataWarning": "base.errors",
    "InputError": "base.errors",
    "JointIntervals": "table_model.joint_intervals",
    "KnownTargets": "table_model.known_targets",
    "MulanKFold": "core.mulan_folds",
    "TableRegressor": "table_model.regressor",
    "benchmark": "benchmarking.run",
    "compare": "benchmarking.comparison",
    "evaluate": "evaluation.held_out",
    "importance": "evaluation.permutation",
    "load": "persistence.model_file",
    "load_evaluation": "persistence.model_file",
    "make_model": "table_model.catalog",
    "model_names": "table_model.catalog",
    "rank": "benchmarking.ranking",
    "read_table": "io.reading",
    "read_xy": "io.reading",
    "save": "persistence.model_file",
    "write_rank_diagram": "report.rank_diagram",
    "write_report": "report.page",
}
_SUBMODULES = ("metrics", "models")

__all__ = [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"mtreg.{name}")
    if name in _HOMES:
        return getattr(import_module(f"mtreg.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'mtreg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
