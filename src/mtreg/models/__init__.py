"""The methods, as scikit-learn estimators on numeric arrays. `make_model` adds table handling."""

from mtreg.models.auto.regressor import AutoRegressor
from mtreg.models.baselines import LinearRegressor, MeanRegressor
from mtreg.models.erc import ChainEnsembleRegressor
from mtreg.models.fca.features import TargetSpecificFeatures
from mtreg.models.fca.regressor import FCARegressor
from mtreg.models.fire import RuleEnsembleRegressor
from mtreg.models.gp import GPRegressor
from mtreg.models.mmr import MultiLayerRegressor
from mtreg.models.morf import ForestRegressor
from mtreg.models.pct import ClusteringTreeRegressor, OptionTreeRegressor
from mtreg.models.pls import PLSRegressor
from mtreg.models.rlc import RandomCombinationsRegressor
from mtreg.models.sst import StackedRegressor
from mtreg.models.st import SingleTargetRegressor
from mtreg.models.svrcc import SVRChainRegressor
from mtreg.models.tsf_stack import FeatureStackRegressor

__all__ = [
    "AutoRegressor",
    "ChainEnsembleRegressor",
    "ClusteringTreeRegressor",
    "FCARegressor",
    "FeatureStackRegressor",
    "ForestRegressor",
    "GPRegressor",
    "LinearRegressor",
    "MeanRegressor",
    "MultiLayerRegressor",
    "OptionTreeRegressor",
    "PLSRegressor",
    "RandomCombinationsRegressor",
    "RuleEnsembleRegressor",
    "SVRChainRegressor",
    "SingleTargetRegressor",
    "StackedRegressor",
    "TargetSpecificFeatures",
]
