"""The methods, as scikit-learn estimators on numeric arrays. `make_model` adds table handling."""

from mtreg.methods.auto.regressor import AutoRegressor
from mtreg.methods.baselines import LinearRegressor, MeanRegressor
from mtreg.methods.erc import ChainEnsembleRegressor
from mtreg.methods.fca.features import TargetSpecificFeatures
from mtreg.methods.fca.regressor import FCARegressor
from mtreg.methods.fire import RuleEnsembleRegressor
from mtreg.methods.gp import GPRegressor
from mtreg.methods.mmr import MultiLayerRegressor
from mtreg.methods.morf import ForestRegressor
from mtreg.methods.pct import ClusteringTreeRegressor, OptionTreeRegressor
from mtreg.methods.pls import PLSRegressor
from mtreg.methods.rlc import RandomCombinationsRegressor
from mtreg.methods.sst import StackedRegressor
from mtreg.methods.st import SingleTargetRegressor
from mtreg.methods.svrcc import SVRChainRegressor
from mtreg.methods.tsf_stack import FeatureStackRegressor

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
