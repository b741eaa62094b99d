"""ST: a separate model for each target."""

from typing import Any

from mtreg.base.storable import storable
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.named import DEFAULT_LEARNER, base_models
from mtreg.methods.wrapping import WrapperRegressor


@storable("st")
class SingleTargetRegressor(WrapperRegressor):
    """ST: one model per target, fitted on the rows where that target was measured.

    Parameters
    ----------
    estimator : str or regressor
        "kernel-ridge", "ridge", "bagged-trees", "random-forest", "extra-trees", or any
        scikit-learn regressor, which sees the inputs as given and a standardised target.
    cv : None, int or splitter
        The hold-outs on which a named learner tunes itself. None is its cheapest.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.make_model("st", estimator="ridge").fit(X, Y)
    >>> round(model.score(X, Y), 1)
    0.8
    """

    def __init__(
        self,
        *,
        estimator: Any = DEFAULT_LEARNER,
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, problem: Problem) -> Fit:
        return base_models(self.estimator, problem).alone(held_out=problem.needs_held_out)
