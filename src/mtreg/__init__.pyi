# The public names. Each is imported on first use.

from . import metrics as metrics
from . import models as models
from .base.errors import DataWarning as DataWarning
from .base.errors import InputError as InputError
from .benchmarking.comparison import Comparison as Comparison
from .benchmarking.comparison import compare as compare
from .benchmarking.ranking import Ranking as Ranking
from .benchmarking.ranking import rank as rank
from .benchmarking.run import Benchmark as Benchmark
from .benchmarking.run import benchmark as benchmark
from .benchmarking.tables import BenchmarkTable as BenchmarkTable
from .core.mulan_folds import MulanKFold as MulanKFold
from .core.results import Evaluation as Evaluation
from .core.results import Importance as Importance
from .core.results import Scores as Scores
from .design.suggestions import suggest as suggest
from .evaluation.held_out import evaluate as evaluate
from .evaluation.permutation import importance as importance
from .export.onnx_model import to_onnx as to_onnx
from .inspection.attribution import Attribution as Attribution
from .inspection.attribution import attribute as attribute
from .inspection.local_effects import effects as effects
from .io.reading import read_table as read_table
from .io.reading import read_xy as read_xy
from .persistence.model_file import load as load
from .persistence.model_file import load_evaluation as load_evaluation
from .persistence.model_file import save as save
from .report.page import write_report as write_report
from .report.rank_diagram import write_rank_diagram as write_rank_diagram
from .table_model.catalog import make_model as make_model
from .table_model.catalog import model_names as model_names
from .table_model.joint_intervals import JointIntervals as JointIntervals
from .table_model.known_targets import KnownTargets as KnownTargets
from .table_model.prediction import Prediction as Prediction
from .table_model.regressor import TableRegressor as TableRegressor

__version__: str
