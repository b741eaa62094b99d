"""The FCA-MTR estimator: its settings, and the order of its steps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mtreg.base.params import check_choice, check_int, check_real
from mtreg.base.storable import storable
from mtreg.base.threads import parallel_map
from mtreg.data.labels import InputLabel
from mtreg.methods.contract.out_of_core import OutOfCoreRegressor
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.fca.blockwise import SAMPLE_ROWS, BlockwiseLayer
from mtreg.methods.fca.centers import check_clusterer
from mtreg.methods.fca.hidden import BasisSettings
from mtreg.methods.fca.low_rank import fit_low_rank
from mtreg.methods.learners.basis import BLOCK_ROWS, BasisFit
from mtreg.methods.learners.metric import learned_metric
from mtreg.numerics.arrays import Floats
from mtreg.predictors.basis_network import BasisNetwork
from mtreg.predictors.primitives import KernelExpansion, Linear
from mtreg.predictors.scaling import Scaler

_EXTREME = 3  # standard deviations
_MOST_TERMS, _LEAST_WEIGHT = 5, 0.005  # these limit the terms of the sums that `describe` prints


@storable("fca")
class FCARegressor(OutOfCoreRegressor):
    """FCA-MTR: radial basis features built per target, joined by a low-rank layer.

    Each target j has a ridge model z_j on its own basis functions, whose centres come from
    clustering [X, y_j]. The prediction is z(x) S, where S minimises ‖Y − ZS‖² / 2n + λ‖S‖_*.
    A setting left at None is chosen from the training data.

    Parameters
    ----------
    n_centers : int or None
        Centres per target, at most the distinct rows.
    width : float or None
        σ, as a multiple of the mean distance between a target's centres.
    penalty : float or None
        The ridge penalty of the per-target models.
    rank_penalty : float or None
        λ. A greater one lowers the rank of S.
    low_rank : bool
        False stops before S, which is MTR-TSF.
    hidden : "loo" or "train"
        Whether S is learned from held-out or from in-sample outputs of the per-target models.
    clusterer : "kmeans", "random" or a scikit-learn clusterer
    target_weight : float
        The weight of the standardised y_j in clustering. 0 clusters the inputs alone.
    basis : "gaussian" or "matern"
        The Matérn-3/2 basis is whitened.
    linear : bool or None
        Whether the inputs themselves join a target's features if held-out rows prefer that.
        None is True, except for a Gaussian basis with a given width or above 4,096 rows.
    learn_metric : bool
        Whether to learn how much each input matters, by marginal likelihood.
    cv : None, int or splitter
        The hold-outs that choose settings. None is exact leave-one-out up to 4,096 rows, and
        one held-out part above.

    Attributes
    ----------
    centers_
        List of (centres, inputs) arrays, one per target, in the units of X.
    widths_
        (targets,) σ, in standard deviations of the inputs.
    metric_
        (inputs,) what each standardised input is multiplied by in a distance.
    S_
        (targets, targets), on standardised targets; column j makes target j.
    rank_
        The rank of S.
    rank_penalty_
        The λ that was used.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.make_model("fca", n_centers=20, random_state=0).fit(X, Y)
    >>> model.regressor_.S_.shape
    (3, 3)
    """

    _standardises_inputs = False
    predictor_: BasisNetwork | None

    def __init__(
        self,
        *,
        n_centers: int | None = None,
        width: float | None = None,
        penalty: float | None = None,
        rank_penalty: float | None = None,
        low_rank: bool = True,
        hidden: str = "loo",
        clusterer: Any = "kmeans",
        target_weight: float = 1.0,
        basis: str = "gaussian",
        linear: bool | None = None,
        learn_metric: bool = False,
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_centers = n_centers
        self.width = width
        self.penalty = penalty
        self.rank_penalty = rank_penalty
        self.low_rank = low_rank
        self.hidden = hidden
        self.clusterer = clusterer
        self.target_weight = target_weight
        self.basis = basis
        self.linear = linear
        self.learn_metric = learn_metric
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def centers_(self) -> list[Floats]:
        nothing = np.empty((0, self.n_features_in_))
        network = self.predictor_
        return [
            network.scaler.inverse_transform(basis.centers) if network and basis else nothing
            for basis in self._bases
        ]

    @property
    def widths_(self) -> Floats:
        return np.array([np.mean(b.metric**2) ** -0.5 if b else np.nan for b in self._bases])

    @property
    def metric_(self) -> Floats:
        network = self.predictor_
        metric = network.bases[0].metric if network else np.ones(self.n_features_in_)
        return metric / np.sqrt(np.mean(metric**2))

    @property
    def S_(self) -> Floats:
        varies = self.target_scaler_.varies
        S = np.zeros((len(varies), len(varies)))
        if self.predictor_:
            S[np.ix_(varies, varies)] = self.predictor_.S
        return S

    @property
    def rank_(self) -> int:
        return int(np.linalg.matrix_rank(self.S_))

    def describe(self, inputs: Sequence[InputLabel], targets: Sequence[str]) -> str:
        """Return text that gives each target's basis, and how the targets draw on each other."""
        lines = [
            f"Each target has its own radial basis model. A layer of rank {self.rank_}"
            " mixes them, in standard deviations:\n"
        ]
        for name, centers, width, weights in zip(
            targets, map(len, self.centers_), self.widths_, self.S_.T, strict=True
        ):
            if centers:
                lines.append(f"{name} = {_weighted_sum(weights, targets)}")
                lines.append(f"    its own model has {centers:,} centres of width {width:.3g}")
            else:
                lines.append(f"{name} is constant")
        return "\n".join(lines)

    @property
    def _bases(self) -> list[KernelExpansion | None]:
        """Each target's kernel expansion, or None for a constant target."""
        bases = iter(self.predictor_.bases if self.predictor_ else [])
        return [next(bases) if varies else None for varies in self.target_scaler_.varies]

    def _check_params(self) -> None:
        check_int("n_centers", self.n_centers, optional=True)
        check_real("width", self.width, optional=True)
        check_real("penalty", self.penalty, optional=True)
        check_real("rank_penalty", self.rank_penalty, zero=True, optional=True)
        check_choice("low_rank", self.low_rank, (True, False))
        check_choice("hidden", self.hidden, ("loo", "train"))
        check_clusterer(self.clusterer)
        check_real("target_weight", self.target_weight, zero=True)
        check_choice("basis", self.basis, ("gaussian", "matern"))
        check_choice("linear", self.linear, (None, True, False))
        check_choice("learn_metric", self.learn_metric, (True, False))

    def _fit(self, problem: Problem) -> Fit:
        if problem.n_rows > BLOCK_ROWS or self._other_rows is not None:
            return self._fit_blockwise(problem)
        scaler, standardised, recipe = self._settle(problem)
        targets = [standardised.targets([target]) for target in range(problem.n_targets)]
        return self._join(scaler, list(parallel_map(recipe.fit, targets)), standardised)

    def _fit_blockwise(self, problem: Problem) -> Fit:
        scaler, _, recipe = self._settle(problem.sample(SAMPLE_ROWS))
        layer = BlockwiseLayer(problem, scaler, recipe, self._other_rows, self.target_scaler_)
        fit = self._join(scaler, layer.fit(), layer.scored)
        return Fit.of_rows(fit.predictor, problem, layer.scored_rows, fit.held_out)

    def _settle(self, sample: Problem) -> tuple[Scaler, Problem, BasisSettings]:
        """Return the scaling of the inputs, the scaled sample, and the recipe with its metric."""
        scaler = Scaler.fit(sample.X, sample.weights)
        sample = sample.with_inputs(scaler.transform(sample.X))
        metric: Floats = np.ones(sample.n_inputs)
        if self.learn_metric:
            # The likelihood is Gaussian, and would bend the metric to isolate a few extreme values.
            metric = learned_metric(sample.with_targets(sample.Y.clip(-_EXTREME, _EXTREME))).scales
        recipe = BasisSettings(
            metric / np.sqrt(np.mean(metric**2)),
            self.basis,
            self.n_centers,
            self.width,
            self.penalty,
            self.clusterer,
            self.target_weight,
            self.linear,
        )
        return scaler, sample, recipe

    def _join(self, scaler: Scaler, fits: Sequence[BasisFit], held_out: Problem) -> Fit:
        S: Floats = np.eye(len(fits))
        self.rank_penalty_ = 0.0
        if self.low_rank:
            uses_held_out = self.hidden == "loo"
            Z = np.hstack(
                [fit.held_out if uses_held_out else fit.predict(held_out.X) for fit in fits]
            )
            solution, self.rank_penalty_ = fit_low_rank(held_out.with_inputs(Z), self.rank_penalty)
            S = solution.matrix
        bases = [
            KernelExpansion(b.kernel, b.centers, b.metric, coef[: len(b.centers)], np.zeros(1))
            for b, coef, *_ in fits
        ]
        intercept = np.concatenate([fit.intercept for fit in fits])
        linear = Linear(np.hstack([fit.linear_coef for fit in fits]), intercept)
        hidden = np.hstack([fit.held_out for fit in fits])
        return Fit(BasisNetwork(scaler, bases, linear, S), hidden @ S)


def _weighted_sum(weights: Floats, names: Sequence[str]) -> str:
    order = [at for at in np.argsort(-np.abs(weights)) if abs(weights[at]) >= _LEAST_WEIGHT]
    terms = [
        f"{'-' if weights[at] < 0 else '+'} {abs(weights[at]):.2f} model({names[at]})"
        for at in order[:_MOST_TERMS]
    ]
    if len(order) > _MOST_TERMS:
        terms.append(f"+ {len(order) - _MOST_TERMS} smaller terms")
    return " ".join(terms).removeprefix("+ ") or "its mean"
