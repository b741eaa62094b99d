import tracemalloc
from collections import Counter
from dataclasses import replace
from itertools import islice, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from quiet import ignoring_warnings
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mtreg
from mtreg.data.replicates import is_replicated_design
from mtreg.methods.auto.budget import Budget
from mtreg.methods.auto.correction import correction
from mtreg.methods.auto.members import MEMBERS, BlendMember
from mtreg.methods.auto.race import race
from mtreg.methods.auto.weights import blend_weights, blended_held_out
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.network import NetworkTrainer
from mtreg.metrics import rrmse
from mtreg.models import AutoRegressor


def auto(**params):
    return AutoRegressor(random_state=0, **params)


def three_kinds(n_rows, seed):
    """A linear target, a smooth one, and one of steps."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, 6))
    steps = (np.linspace(-1, 1, 6) < X) @ np.array([1, -1, 1, -1, 1, -1])
    Y = np.column_stack([X.sum(axis=1), np.sin(2 * X[:, 0]) * X[:, 1], steps])
    return X, Y + 0.05 * rng.standard_normal(Y.shape)


X_NEW, Y_NEW = three_kinds(500, seed=1)


def test_each_target_goes_to_the_member_that_suits_it():
    model = auto().fit(*three_kinds(300, seed=0))
    leaders = [model.members_[member] for member in model.weights_.argmax(axis=0)]
    assert leaders[1:] == ["target-kernels", "boosting"]
    assert_allclose(model.weights_.sum(axis=0), 1)
    assert (rrmse(Y_NEW, model.predict(X_NEW), multioutput="raw_values") < [0.04, 0.15, 0.35]).all()
    assert "% boosting" in model.describe([], ["a", "b", "c"]).splitlines()[-1].split(",")[0]


def test_one_member_alone_is_that_member():
    X, Y = three_kinds(50, seed=0)
    expected = mtreg.make_model("br").fit(X, Y).predict(X_NEW)
    assert_allclose(auto(members="linear").fit(X, Y).predict(X_NEW), expected)


def test_noise_is_not_learned_and_specialists_stay_out():
    errors = []
    for seed in range(3):
        X, Y = np.split(np.random.default_rng(seed).standard_normal((1300, 13)), [10], axis=1)
        model = auto().fit(X[:300], Y[:300])
        errors.append(rrmse(Y[300:], model.predict(X[300:]), train_mean=Y[:300].mean(axis=0)))
        assert "target-kernels" not in model.members_
    assert 0.98 < np.mean(errors) < 1.03


@pytest.mark.parametrize("copies", ["exact", "same inputs", "grouped"])
def test_copies_of_rows_do_not_make_noise_look_learnable(copies):
    rng = np.random.default_rng(0)
    X, Y = np.tile(rng.standard_normal((80, 5)), (2, 1)), np.tile(rng.random((80, 2)), (2, 1))
    if copies != "exact":
        Y += rng.normal(0, 0.001, Y.shape)
    groups = None
    if copies == "grouped":
        X, groups = X + rng.normal(0, 0.001, X.shape), np.tile(np.arange(80), 2)
    predictions = auto().fit(X, Y, groups=groups).predict(X)
    assert rrmse(Y, predictions) > 0.4  # trusting the copies would memorise Y, and give 0


def test_one_glitch_does_not_spoil_its_neighbours():
    X, Y = three_kinds(800, seed=0)
    Y[0, 0] = 9999
    model = mtreg.make_model("auto", members="extra-trees+linear", random_state=0)
    with pytest.warns(mtreg.DataWarning, match="9999"):
        predictions = model.fit(X, Y[:, 0]).predict(X_NEW)
    assert rrmse(Y_NEW[:, 0], predictions) < 0.3


def test_time_order_favours_what_extrapolates():
    rng = np.random.default_rng(0)
    time = np.arange(200.0)[:, None]
    y = time[:, 0] + np.cumsum(rng.standard_normal(200))
    shares = []
    for cv in (None, TimeSeriesSplit(4)):
        model = auto(cv=cv, members="extra-trees+linear").fit(time, y)
        shares.append(model.weights_[model.members_.index("linear"), 0])
    assert shares[0] < 0.3 < 0.8 < shares[1]


def test_all_of_few_groups_are_held_out_of_a_long_table():
    rng = np.random.default_rng(0)

    def table(n_groups):
        groups = np.repeat(np.arange(n_groups), 65)
        X = rng.standard_normal((len(groups), 3))
        offsets = rng.standard_normal(n_groups)[groups]
        return X, X @ [2, 1, 0] + offsets + 0.3 * rng.standard_normal(len(X)), groups

    (X, y, groups), (X_new, y_new, _) = table(20), table(100)
    held_out = auto(effort=0.25).fit_and_hold_out(X, y, groups=groups)[:, 0]
    assert np.std(held_out - y) == pytest.approx(1.04, rel=0.25)  # so none is NaN
    model = mtreg.make_model("auto", effort=0.25, random_state=0).fit(X, y, groups=groups)
    with ignoring_warnings():
        lower, upper = model.predict_interval(X_new)
    assert 0.8 < np.mean((lower <= y_new) & (y_new <= upper)) < 0.99


def test_many_groups_need_only_one_hold_out():
    X, Y = three_kinds(1300, seed=0)
    held_out = auto(members="linear+boosting", effort=0.1).fit_and_hold_out(
        X, Y, groups=np.arange(1300) // 5
    )
    assert np.isnan(held_out).mean() == pytest.approx(0.8, abs=0.01)


def test_a_long_table_with_gaps_beats_a_forest():
    X, Y = three_kinds(1500, seed=0)
    forest = ExtraTreesRegressor(30, random_state=0).fit(X, Y)
    Y[np.random.default_rng(0).random(Y.shape) < 0.2] = np.nan
    model = auto(effort=0.25).fit(X, Y)
    assert rrmse(Y_NEW, model.predict(X_NEW)) < 0.7 * rrmse(Y_NEW, forest.predict(X_NEW))


def test_whitening_finds_faint_bands_in_spectra():
    rng = np.random.default_rng(0)
    bands = np.exp(-(((np.linspace(0, 1, 60) - rng.random((4, 1))) / 0.2) ** 2))
    amounts, baseline = rng.random((250, 4)), 30 * rng.standard_normal((250, 1))
    X = amounts @ bands + baseline + rng.normal(0, 1e-4, (250, 60))
    y = np.sin(4 * amounts[:, 0]) * amounts[:, 1]

    def error(member):
        return rrmse(y[150:], auto(members=member).fit(X[:150], y[:150]).predict(X[150:]))

    assert error("whitened-kernel") < 0.7 * min(error("kernel"), error("linear"))


def standardised(n_rows):
    X, Y = three_kinds(n_rows, seed=0)
    return Problem(X, Y / Y.std(axis=0), np.ones(n_rows), [], seed=0), Y_NEW / Y.std(axis=0)


@pytest.mark.parametrize(
    ("member", "n_rows"),
    [
        *(
            (member, 200)
            for member in MEMBERS
            if member not in ("network", "whitened-kernel", "weighted-linear")
        ),
        ("whitened-kernel", 140),
        ("kernel", 620),
        *((member, 2400) for member in ("kernel", "network", "boosting")),
    ],
)
def test_held_out_errors_are_those_of_new_rows(member, n_rows):
    problem, truth = standardised(n_rows)
    *_, fit = islice(MEMBERS[member].stages(problem, Budget.of(problem, effort=1)), 2)
    actual = np.sqrt(np.mean((truth - fit.predictor.predict(X_NEW)) ** 2))
    assert 0.85 < np.sqrt(problem.errors(fit.held_out).mean()) / actual < 1.3


def test_a_member_goes_on_only_while_the_blend_gains_from_it():
    problem, _ = standardised(3000)
    noise = np.random.default_rng(0).standard_normal(problem.Y.shape)
    asked = Counter()

    def member(name, *errors):
        def stages(problem, budget):
            for error in errors:
                asked[name] += 1
                yield Fit(error, problem.Y + error * noise)

        return BlendMember(stages)

    members = {
        "hopeless": member("hopeless", 0.9, 0.01),
        "early": member("early", 0.3, 0.299, 0.01),
        "late": member("late", 0.32, 0.2, 0.1, 0.11, 0.01),
    }
    results = race(problem, Budget.of(problem, effort=1), members, to_the_end=False)
    assert asked == {"hopeless": 1, "early": 2, "late": 4}
    assert (results["late"].fit.predictor, results["late"].n_stages) == (0.1, 3)


@pytest.mark.parametrize(("own_error", "n_stages"), [(0.03, 1), (0.3, 2)])
def test_the_race_ends_where_unlike_members_agree_on_the_noise(own_error, n_stages):
    problem, _ = standardised(3000)
    noise, *own = np.random.default_rng(0).standard_normal((3, *problem.Y.shape))
    asked = Counter()

    def member(number):
        def stages(problem, budget):
            for _ in range(3):
                asked[number] += 1
                yield Fit(None, problem.Y + 0.3 * noise + own_error * own[number])

        return BlendMember(stages)

    budget = replace(Budget.of(problem, effort=1), most_noise=np.ones(3))
    race(problem, budget, {"a": member(0), "b": member(1)}, to_the_end=False)
    assert asked == {0: n_stages, 1: n_stages}


def test_kernels_go_on_while_near_rows_prove_that_more_can_be_learned():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.standard_normal((700, 8)), 3, axis=0) + rng.normal(0, 0.01, (2100, 8))
    noise = rng.normal(0, 0.2, (2100, 1))
    Y = np.repeat(rng.standard_normal((700, 1)), 3, axis=0) + noise
    budget = Budget.of(Problem(X, Y, np.ones(2100), [], seed=0), effort=1)
    assert 0.18 < budget.most_noise[0] < 0.3
    model = auto().fit(X, Y)
    assert np.std(model.predict(X + rng.normal(0, 0.01, X.shape)) - (Y - noise)) < 0.3


def test_large_rows_count_for_less_where_their_noise_is_larger():
    rng = np.random.default_rng(0)
    sizes = np.exp(rng.normal(0, 1, (1150, 1)))
    X = sizes * rng.standard_normal((1150, 20))
    truth = X @ rng.standard_normal((20, 5))
    Y = truth + 2 * sizes * rng.standard_normal(truth.shape)
    weighted, plain = (
        rrmse(truth[150:], auto(members=name).fit(X[:150], Y[:150]).predict(X[150:]))
        for name in ("weighted-linear", "linear")
    )
    assert weighted < 0.7 * plain


def test_a_target_is_corrected_by_the_prediction_of_another():
    rng = np.random.default_rng(0)
    Y = np.tile(rng.standard_normal((600, 1)), 2)
    guesses = Y + rng.normal(0, [0.05, 0.6], Y.shape)
    gappy = np.where(rng.random((300, 2)) < 0.1, np.nan, Y[:300])
    corrector = correction(Problem(Y[:300], gappy, np.ones(300), [], seed=0), guesses[:300])
    errors = np.std(corrector.predict(guesses[300:]) - Y[300:], axis=0)
    assert (errors < [0.06, 0.2]).all()


def test_a_noiseless_simulator_with_collinear_inputs_beats_tuned_kernel_ridge():
    rng = np.random.default_rng(0)
    load, faults = rng.random((900, 1)), rng.random((900, 2))
    effects = faults @ rng.standard_normal((2, 10)) * (1 + 0.7 * np.sin(5 * load))
    X = load ** rng.uniform(0.5, 3, 10) * np.exp(1e-3 * effects)
    grid = {"kernelridge__gamma": [0.01, 0.1, 1], "kernelridge__alpha": [1e-11, 1e-8, 1e-5]}
    tuned = GridSearchCV(make_pipeline(StandardScaler(), KernelRidge(kernel="rbf")), grid, cv=3)
    ours, theirs = (
        np.median(np.abs(model.fit(X[:300], faults[:300]).predict(X[300:]) - faults[300:]))
        for model in (auto(), tuned)
    )
    assert ours < theirs


def test_the_network_learns_through_gaps_and_heeds_weights():
    problem, truth = standardised(3000)
    is_false = np.arange(3000) % 4 == 0
    Y = np.where(is_false[:, None], 3, problem.Y)
    Y[::2, 0] = Y[1::2, 1] = np.nan
    problem = Problem(problem.X, Y, np.where(is_false, 1e-4, 4 / 3), [], seed=0)
    predictions = NetworkTrainer(problem, np.arange(3000), width=32).train(500).predict(X_NEW)
    assert (rrmse(truth, predictions, multioutput="raw_values")[:2] < [0.06, 0.2]).all()


def test_a_long_table_gives_the_same_model_on_any_number_of_threads():
    X, Y = three_kinds(1300, seed=0)
    one, two = (auto(effort=0.25, n_jobs=n_jobs).fit(X, Y).predict(X_NEW) for n_jobs in (1, 2))
    assert_allclose(one, two, atol=1e-9)


@pytest.mark.parametrize("name", ["auto", "fca"])
@pytest.mark.parametrize(
    ("levels", "runs"),
    [([range(8)], 15), ([2 ** np.arange(8)], 15), ([range(30)], 3), ([range(5), range(4)], 4)],
)
def test_each_setting_of_a_replicated_design_is_learned(name, levels, runs):
    rng = np.random.default_rng(1)
    settings = np.array(list(product(*levels)), dtype=float)
    effects = rng.normal(0, 10, len(settings))
    y = np.repeat(effects, runs) + rng.normal(0, 0.3, runs * len(settings))
    model = mtreg.make_model(name, random_state=0).fit(np.repeat(settings, runs, axis=0), y)
    assert mtreg.metrics.r2(effects, model.predict(settings)) > 0.99


@pytest.mark.parametrize(("n_inputs", "jitter"), [(1, 0), (3, 0), (3, 0.01)])
def test_repeats_of_scattered_rows_are_not_a_design(n_inputs, jitter):
    rng = np.random.default_rng(0)
    X, Y = (np.repeat(rng.random((40, size)), 5, axis=0) for size in (n_inputs, 2))
    assert not is_replicated_design(X, Y + jitter * rng.standard_normal(Y.shape))


def test_no_row_has_a_say_in_the_weights_of_its_own_held_out_prediction():
    rng = np.random.default_rng(0)
    X, Y, *held_out = rng.standard_normal((5, 30, 2))
    fits = [Fit(None, predictions) for predictions in held_out]
    problem = Problem(X, Y, np.ones(30), [], seed=0)
    before = blended_held_out(problem, fits)
    Y[7] += 50
    after = blended_held_out(problem, fits)
    assert_allclose(after[7], before[7])
    assert np.abs(after - before).max() > 0.5


def test_weights_see_through_the_scatter_of_held_out_predictions():
    rng = np.random.default_rng(0)
    first, second, scatter = rng.standard_normal((3, 20_000, 1))
    problem = Problem(np.zeros((20_000, 1)), np.zeros((20_000, 1)), np.ones(20_000), [], seed=0)
    fits = [Fit(None, first + 0.7 * scatter, scatter=0.49), Fit(None, second)]
    assert_allclose(blend_weights(problem, fits), 0.5, atol=0.02)


@pytest.mark.parametrize(
    ("name", "params"), [("fca", {"width": 2, "rank_penalty": 0.5}), ("auto", {})]
)
def test_400_targets_fit_in_little_memory(name, params):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 20))
    Y = np.tanh(X[:, :3]) @ rng.standard_normal((3, 400)) + 0.1 * rng.standard_normal((200, 400))
    tracemalloc.start()
    try:
        model = mtreg.make_model(name, random_state=0, **params).fit(X[:120], Y[:120])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 300e6
    assert rrmse(Y[120:], model.predict(X[120:])) < 0.6


@pytest.mark.parametrize("params", [{"effort": 0}, {"members": "kernal"}, {"members": []}])
def test_a_bad_setting_is_named(params):
    with pytest.raises(mtreg.InputError, match=next(iter(params))):
        auto(**params).fit(X_NEW, Y_NEW)
