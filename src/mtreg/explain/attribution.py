"""Why a row gets its prediction: Shapley values against the training rows that the model keeps."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mtreg.base.findings import warn_of
from mtreg.base.params import check_real, draw_seed
from mtreg.base.progress import track
from mtreg.base.text import json_number
from mtreg.evaluation.results import text_table
from mtreg.explain.shapley import Game, exact_values, sampled_values
from mtreg.model.diagnostics import diagnose
from mtreg.model.fitted import FittedModel, fitted_model
from mtreg.numerics.arrays import Floats, spaced_rows
from mtreg.predictors.primitives import Composition, Linear
from mtreg.predictors.scaling import Scaler

# The budget for one row, in predictions. It is smaller if they have many columns or outputs.
_PREDICTIONS = 2**16
_CELLS = 2**25
_EXACT_OUTPUTS = 2**21  # predictions × outputs, up to which exact values are worth their cost
_MOST_BUDGETS = 8  # the most budgets to spend on a model whose values one budget leaves imprecise
_FEWEST_BACKGROUND_ROWS = 4
# As a share of a target's spread, so that the largest error stays within 2%.
_STANDARD_ERROR = 0.005
_WATCHED_TARGETS = 300  # the targets of a field whose precision stands for that of all
_BANDS = 8


@dataclass(frozen=True, repr=False, eq=False)
class Attribution:
    """Each column's contribution to each prediction, in the targets' units.

    `base + values.sum(axis=1)` is what the model predicts.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> found = mtreg.attribute(mtreg.make_model("br").fit(X, Y), X[:1], effort=0.1)
    >>> list(found.to_dict(row=0))
    ['base', 'prediction', 'contributions']
    """

    base: Floats  # (targets,): the mean prediction for the background rows
    values: Floats  # (rows, columns, targets)
    columns: list[str]  # the table's own, before any encoding
    targets: list[str]
    is_exact: bool  # whether every set of columns was tried on every kept training row

    @property
    def predictions(self) -> Floats:
        """The predictions that the contributions add up to, as (rows, targets)."""
        return self.base + self.values.sum(axis=1)

    def to_dict(self, *, row: int = 0) -> dict[str, dict[str, Any]]:
        """Return one row, counted from 0, as `mtreg explain --row --json` prints it."""

        def named(names: list[str], values: Floats) -> dict[str, float | None]:
            return dict(zip(names, map(json_number, values), strict=True))

        by_target = zip(self.targets, self.values[row].T, strict=True)
        return {
            "base": named(self.targets, self.base),
            "prediction": named(self.targets, self.predictions[row]),
            "contributions": {target: named(self.columns, values) for target, values in by_target},
        }

    def __repr__(self) -> str:
        if len(self.values) == 1:
            heading, figures = "Contributions to the prediction", self.values[0]
        else:
            heading = f"Mean size of the contributions to {len(self.values):,} predictions"
            figures = np.abs(self.values).mean(axis=0)
        return f"{heading}\n{text_table(self.columns, self.targets, figures)}"


def attribute(model: Any, X: Any, *, effort: float = 1.0, random_state: Any = 0) -> Attribution:
    """Split the prediction for each row of X among the table's own columns, by Shapley values.

    They are exact where that takes at most 65,536 predictions a row, times `effort`. Beyond that
    they come from sampled orders of the columns, as many as bring each standard error down to
    0.5% of its target's standard deviation. They always add up to the prediction.

    Examples
    --------
    >>> import mtreg, numpy as np
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.make_model("br").fit(X, Y)
    >>> found = mtreg.attribute(model, X[:2])
    >>> found.values.shape
    (2, 11, 3)
    >>> np.allclose(found.base + found.values.sum(axis=1), model.predict(X[:2]))
    True
    """
    check_real("effort", effort, high=1000)
    seed = draw_seed(random_state)
    fitted = fitted_model(model)
    fitted.require_training("explanations")
    rows = fitted.rows(X)
    warn_of(diagnose(fitted, rows, with_spread=False).findings())
    return attribute_cells(fitted, rows.cells, effort=effort, seed=seed)


def attribute_cells(
    fitted: FittedModel, cells: Floats, *, effort: float = 1.0, seed: int = 0
) -> Attribution:
    """Explain rows that have already been read, as `attribute` does, but without any warning."""
    kept = fitted.require_training("explanations").cells
    game, expansion = _game_of(fitted, kept)
    n_columns, n_outputs = cells.shape[1], game.n_outputs
    budget = int(effort * min(_PREDICTIONS, _CELLS // (n_columns + n_outputs)))
    is_exact = len(kept) * 2**n_columns <= min(budget, effort * _EXACT_OUTPUTS / n_outputs)

    most_orders = max(budget // (2 * (n_columns + 1)), _FEWEST_BACKGROUND_ROWS)
    most_rounds = _MOST_BUDGETS * (most_orders // len(kept))
    if len(kept) > most_orders and not is_exact:
        # Further rounds could not make up for the background rows that are left out.
        game, most_rounds = _with_representative_rows(fitted, game, most_orders), 1
    watched = _watched(fitted, expansion) * math.sqrt(effort) / _STANDARD_ERROR

    values: Floats = np.zeros((*cells.shape, n_outputs))
    for row, own in enumerate(track(cells, "Rows explained", len(cells))):
        if is_exact:
            values[row] = exact_values(game, own)
        else:
            rng = np.random.default_rng(seed)
            values[row] = sampled_values(game, own, watched, most_rounds, rng)
    base = game.background_outputs.mean(axis=0)
    if expansion is not None:
        base, values = expansion.predict(base), values @ expansion.coef
    values = _adding_up(values, fitted.predict(cells) - base)
    return Attribution(base, values, fitted.encoding.columns, fitted.targets.names, is_exact)


def in_bands(found: Attribution, spectrum: list[str]) -> Attribution:
    """Sum a long spectrum's contributions over a few bands, since one channel adds very little."""
    if len(spectrum) < 2 * _BANDS:
        return found
    places = {name: [place] for place, name in enumerate(found.columns)}
    for band in np.array_split(np.array(spectrum, dtype=object), _BANDS):
        places[f"{band[0]} to {band[-1]}"] = [places.pop(channel)[0] for channel in band]
    sums = [found.values[:, own].sum(axis=1) for own in places.values()]
    return replace(found, values=np.stack(sums, axis=1), columns=list(places))


def _game_of(fitted: FittedModel, background: Floats) -> tuple[Game, Linear | None]:
    """Return the function to explain, and the linear map, if any, from its outputs to the targets.

    Shapley values pass through a linear map, so a field is explained in its few components.
    """
    predictor, targets = fitted.predictor, fitted.targets
    if isinstance(predictor, Composition) and targets.bounds is None and targets.total is None:
        *steps, last = predictor.steps
        if steps and isinstance(last, Linear) and len(last.coef) < len(targets.names):
            before = Composition(steps)
            return Game(lambda rows: before.predict(fitted.encoding.expand(rows)), background), last
    return Game(fitted.predict, background), None


def _watched(fitted: FittedModel, expansion: Linear | None) -> Floats:
    """Return the map from an error in the game's outputs to shares of the targets' spreads.

    It is a factor for each output, or a matrix with a row for each.
    """
    spreads = fitted.target_spreads()
    factors = np.divide(1, spreads, out=np.zeros(len(spreads)), where=spreads > 0)
    if expansion is None:
        return factors
    targets = spaced_rows(len(factors), _WATCHED_TARGETS)
    return expansion.coef[:, targets] * factors[targets]


def _with_representative_rows(fitted: FittedModel, game: Game, count: int) -> Game:
    """Keep `count` background rows, whose mean inputs and outputs are near those of all the rows.

    This is herding: each next row is the one that best cancels the error of the mean so far.
    """
    parts = (fitted.encoding.expand(game.background), game.background_outputs)
    ones = np.ones(len(game.background))
    points = np.hstack([Scaler.fit(p, ones).transform(p) / np.sqrt(p.shape[1]) for p in parts])
    costs = (points**2).sum(axis=1) / 2
    chosen = []
    for _ in range(count):
        chosen.append(costs.argmin())
        costs += points @ points[chosen[-1]]
        costs[chosen[-1]] = np.inf
    return Game(game.function, game.background[chosen])


def _adding_up(values: Floats, totals: Floats) -> Floats:
    """Return the contributions adjusted to add up to `totals`, which differ only by rounding."""
    sizes = np.abs(values)
    shares = sizes / np.maximum(sizes.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    return values + shares * (totals - values.sum(axis=1))[:, None]
