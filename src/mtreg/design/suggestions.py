"""`suggest`: the question is read and checked here, and the answer made into a table."""

from collections.abc import Callable, Iterable, Mapping
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from mtreg.base import limits
from mtreg.base.errors import InputError, warn
from mtreg.base.params import check_choice, check_int, check_real, draw_seed
from mtreg.base.text import counted, number
from mtreg.design.best_guesses import BestGuesses
from mtreg.design.candidates import Candidates, is_empty, read_rows
from mtreg.design.experiments import Experiments
from mtreg.design.feasibility import check_feasible
from mtreg.design.goal import Goal
from mtreg.design.ranges import read_space
from mtreg.design.search import Search, SpaceSearch, TableSearch
from mtreg.design.space import Space
from mtreg.io.names import distinct_names
from mtreg.model.fitted import FittedModel, fitted_model
from mtreg.model.prediction import Prediction
from mtreg.numerics.arrays import Bools, Floats

COVERAGE = 0.9


def suggest(
    model: Any,
    *,
    spec: Mapping[str, Any] | None = None,
    maximize: str | Iterable[str] | None = None,
    minimize: str | Iterable[str] | None = None,
    vary: Mapping[str, Any] | None = None,
    where: str | Iterable[str] | None = None,
    candidates: Any = None,
    explore: bool = False,
    pending: Any = None,
    n: int = 5,
    confidence: float = 0.8,
    random_state: Any = None,
) -> pl.DataFrame:
    """Inputs that give the results you want, or the experiments to run next.

    Parameters
    ----------
    model
        Any fitted model of mtreg's.
    spec : dict of {target: (low, high)}
        Limits on the targets. None leaves a side open.
    maximize, minimize : list of str
        Targets, or linear sums of inputs such as "0.11*cement + 0.04*slag".
    vary : dict of {input: values}
        A tuple (low, high) or {"low": ..., "high": ...} is a range, a list holds choices, and
        anything else is a fixed value. Other inputs range over their training values. One whose
        training values are all whole stays whole, unless its range is given in floats.
    where : list of str
        Linear constraints, such as "a + b + c = 100". Odd names go in `backticks`.
    candidates : table
        Rows to choose from, instead of a space to search. `vary` and `where` filter them.
    explore : bool
        True gives the experiments that are expected to gain most, not the best guesses.
    pending : table
        Rows that are already under way.
    n : int
        How many rows to return.
    confidence : float
        Best guesses pursue the objectives among rows with at least this chance of passing.

    Returns
    -------
    polars.DataFrame
        Best first: the inputs; each target with `NAME_lower` and `NAME_upper`, a box that holds
        them all with a chance of 90%; each sum; `p_pass` if there is a spec; and `unusual`.

    Examples
    --------
    >>> import mtreg
    >>> heat = [100 + 5 * step for step in range(21)]
    >>> hardness = [0.2 * value + value % 3 / 10 for value in heat]
    >>> model = mtreg.make_model("gp").fit({"heat": heat}, {"hardness": hardness})
    >>> rows = mtreg.suggest(model, spec={"hardness": (30.9, None)}, minimize=["heat"], n=1)
    >>> 154 < rows["heat"][0] < 160
    True
    """
    fitted = fitted_model(model)
    training = fitted.require_training("suggestions")
    fitted.require_errors("suggestions")
    _check_options(fitted, n, confidence, explore)
    goal = Goal.read(fitted, spec, _texts(maximize, "maximize"), _texts(minimize, "minimize"))
    if not (explore or goal.objectives or len(goal.limited)):
        raise InputError(
            "Say what you want: a spec, something to maximize or minimize, or to explore."
        )
    space, is_stated = read_space(fitted, vary, _texts(where, "where"))
    under_way = _read_pending(fitted, pending)
    rng = np.random.default_rng(draw_seed(random_state))

    search: Search
    table = (
        None if candidates is None else Candidates.read(fitted, candidates, goal, space, is_stated)
    )
    if table is None:
        check_feasible(space)
        brood = _brood(training.cells, n if explore else 0)
        search = SpaceSearch(space, training.cells, training.contains, rng, brood)
    else:
        search = TableSearch(table.cells[~training.contains(table.cells)])

    roams = explore and (table is not None or _spans_the_data(fitted, space, is_stated))
    strangeness = _strangeness(None if roams else fitted, is_stated)
    cells = under_way[:0]
    if explore:
        cells = Experiments(fitted, goal, strangeness, rng).find(search, under_way, n)
    if len(cells) < n:  # best guesses also fill a batch in which nothing is left to gain
        caution = _caution(space, training.n_rows) if table is None else 0.0
        guesses = BestGuesses(fitted, goal, space, strangeness, confidence, caution)
        more = guesses.find(search, np.vstack([under_way, cells]), n - len(cells))
        cells = np.vstack([cells, more])
    if not len(cells):
        raise InputError(
            "Every row that is allowed is a training row or under way. Allow more rows, with "
            "wider ranges or other candidates."
        )

    prediction = fitted.distribution(cells)
    _warn_of_rows(cells, n, strangeness(cells))
    if not explore and len(goal.limited):
        _warn_of_chances(fitted, goal, prediction, confidence)
    rows = _as_table(fitted, goal, cells, prediction)
    return rows if table is None else table.with_own_columns(fitted, rows, cells)


def _check_options(model: FittedModel, n: int, confidence: float, explore: bool) -> None:
    check_int("n", n)
    check_real("confidence", confidence, zero=True, high=1)
    check_choice("explore", explore, [False, True])
    limits.check_search(n, limits.MAX_SUGGESTIONS, "rows to suggest")
    limits.check_search(len(model.encoding.columns), limits.MAX_SEARCH_INPUTS, "inputs")


def _texts(given: Any, parameter: str) -> list[str]:
    if given is None:
        return []
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if isinstance(given, Mapping) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"{parameter} takes a list of texts, not {given!r}.")
    return texts


def _read_pending(model: FittedModel, pending: Any) -> Floats:
    if pending is None or is_empty(pending):
        return np.empty((0, len(model.encoding.columns)))
    cells = read_rows(model, pending)
    limits.check_search(len(cells), limits.MAX_PENDING, "pending rows")
    return cells


def _brood(tried: Floats, n_runs: int) -> int:
    """The rows to score in each round. A larger model scores a row more slowly."""
    share = np.clip(5 / n_runs, 0.3, 0.6) if n_runs else 1
    return int(share * np.clip(40_000 / max(tried.shape), 80, 300))


def _caution(space: Space, n_rows: int) -> float:
    """The more inputs a search may turn for each training row, the more errors it can find."""
    return min(0.6 + 4 * int(np.count_nonzero(space.span)) / n_rows, 2.5)


def _spans_the_data(model: FittedModel, space: Space, is_stated: Bools) -> bool:
    """Whether `vary` states every range, and reaches the edge of the data: a plan of its own."""
    training = model.require_training("suggestions")
    is_range = (space.span > 0) & ~space.is_category & (np.array(model.encoding.kinds) != "flag")
    reaches = (space.low <= training.low) | (space.high >= training.high)
    return bool(is_stated[is_range].all() and reaches[is_range].any())


def _strangeness(model: FittedModel | None, is_stated: Bools) -> Callable[[Floats], Floats]:
    """How far a row is beyond the usual ones, other than where `vary` leaves the data."""

    def strangeness(cells: Floats) -> Floats:
        if model is None or model.domain is None:
            return np.zeros(len(cells))
        training = model.require_training("suggestions")
        cells = np.where(is_stated, np.clip(cells, training.low, training.high), cells)
        return np.maximum(model.domain.distance(model.encoding.expand(cells)) - 1, 0)

    return strangeness


def _warn_of_rows(cells: Floats, wanted: int, strangeness: Floats) -> None:
    if len(cells) < wanted:
        warn(
            f"Found only {counted(len(cells), 'new row')} of the {wanted} asked for: the others "
            "that are allowed are training rows or under way.",
            kind="few rows",
        )
    if strangeness.any():
        warn(
            f"Too few of the allowed rows are like the training rows, so {(strangeness > 0).sum()} "
            f"of the {len(cells)} suggested are unusual. Their predictions may be far off.",
            kind="unusual",
        )


def _warn_of_chances(
    model: FittedModel, goal: Goal, prediction: Prediction, confidence: float
) -> None:
    chances = prediction.probability(goal.spec)
    is_unlikely = chances < confidence
    if not is_unlikely.any():
        return
    row = int(is_unlikely.argmax())
    (low, high), mean, std = goal.limits, prediction.mean[row], prediction.std[row]
    target = int(goal.limited[goal.log_chances(mean, std, goal.limited).argmin()])
    name = model.targets.names[target]
    limit = f"{low[target]:g} to {high[target]:g}"
    if np.isinf(goal.limits[:, target]).any():
        limit = (
            f"at least {low[target]:g}" if np.isinf(high[target]) else f"at most {high[target]:g}"
        )
    found = "No row that was found is"
    if n_likely := int((~is_unlikely).sum()):
        found = f"Only {n_likely} of the {len(chances)} rows {'is' if n_likely == 1 else 'are'}"
    warn(
        f"{found} likely to meet the spec: the nearest miss has a chance of "
        f"{int(100 * chances[row])}%, not {confidence:.0%}. The limit that binds is {name!r}, "
        f"{limit}: there it is predicted as {number(mean[target])} ± {number(std[target])}. "
        "Loosen that limit, or explore.",
        kind="spec",
        columns=[name],
    )


def _as_table(
    model: FittedModel, goal: Goal, cells: Floats, prediction: Prediction
) -> pl.DataFrame:
    inputs = model.encoding.table(cells)
    is_whole = model.require_training("suggestions").is_whole & np.equal(
        model.encoding.kinds, "number"
    )
    is_whole &= ~(cells % 1 > 0).any(axis=0) & ~(np.abs(cells) > 2**53).any(axis=0)
    inputs = inputs.cast(dict.fromkeys(compress(inputs.columns, is_whole), pl.Int64))
    by_suffix = dict(
        zip(["", "_lower", "_upper"], [prediction.mean, *prediction.limits(COVERAGE)], strict=True)
    )
    columns: list[tuple[str, Any]] = [(column.name, column) for column in inputs]
    for target, name in enumerate(model.targets.names):
        columns += [(name + suffix, values[:, target]) for suffix, values in by_suffix.items()]
    for name, _, of in goal.objectives:
        if not isinstance(of, int) and name not in inputs.columns:
            columns.append((name, of.values(cells)))
    if goal.spec:
        columns.append(("p_pass", prediction.probability(goal.spec)))
    columns.append(("unusual", prediction.unusual))
    names, values = zip(*columns, strict=True)
    return pl.DataFrame(dict(zip(distinct_names(names), values, strict=True)))
