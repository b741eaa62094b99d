# The public names. Each is imported on first use.

from . import metrics as metrics
from . import models as models
from .base.errors import DataWarning as DataWarning
from .base.errors import InputError as InputError
from .data.mulan_folds import MulanKFold as MulanKFold
from .design.campaign import next_runs as next_runs
from .design.suggestions import suggest as suggest
from .evaluation.benchmark.comparison import Comparison as Comparison
from .evaluation.benchmark.comparison import compare as compare
from .evaluation.benchmark.ranking import Ranking as Ranking
from .evaluation.benchmark.ranking import rank as rank
from .evaluation.benchmark.run import Benchmark as Benchmark
from .evaluation.benchmark.run import benchmark as benchmark
from .evaluation.benchmark.tables import BenchmarkTable as BenchmarkTable
from .evaluation.held_out import evaluate as evaluate
from .evaluation.permutation import importance as importance
from .evaluation.results import Evaluation as Evaluation
from .evaluation.results import Importance as Importance
from .evaluation.results import Scores as Scores
from .evaluation.single_pass import fit_and_evaluate as fit_and_evaluate
from .explain.attribution import Attribution as Attribution
from .explain.attribution import attribute as attribute
from .explain.local_effects import effects as effects
from .io.reading import read_table as read_table
from .io.reading import read_xy as read_xy
from .model.catalog import model_names as model_names
from .model.joint_intervals import JointIntervals as JointIntervals
from .model.known_targets import KnownTargets as KnownTargets
from .model.making import make_model as make_model
from .model.prediction import Prediction as Prediction
from .model.regressor import TableRegressor as TableRegressor
from .report.page import write_report as write_report
from .report.rank_diagram import write_rank_diagram as write_rank_diagram
from .storage.model_file import load as load
from .storage.model_file import load_evaluation as load_evaluation
from .storage.model_file import save as save
from .storage.onnx.onnx_model import to_onnx as to_onnx

__version__: str
