"""The wrappers' kernel learner, SVRCC and MMR, against real refits and other solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.preprocessing import KernelCenterer, StandardScaler
from sklearn.svm import SVR

import mtreg
from mtreg.data.folds import Fold
from mtreg.methods import mmr
from mtreg.methods.contract.problem import Problem
from mtreg.methods.learners import kernel, settled_kernel, svr
from mtreg.methods.learners.settled_kernel import KernelModels
from mtreg.models import MultiLayerRegressor, SingleTargetRegressor, SVRChainRegressor
from mtreg.numerics.multilayer import Penalties, RotatedTargets
from mtreg.numerics.nuclear import solve_low_rank
from mtreg.numerics.ridge import RidgeEigenbasis


def smooth(n_rows, n_targets=3, noise=0.2):
    """Standardised inputs and targets, and 30 further rows of each."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows + 30, 3))
    Y = np.sin(X @ rng.normal(size=(3, 2)) / 2) @ rng.normal(size=(2, n_targets))
    Y = Y / Y.std(axis=0) + noise * rng.normal(size=Y.shape)
    X, Y = (StandardScaler().fit(values[:n_rows]).transform(values) for values in (X, Y))
    return X[:n_rows], Y[:n_rows], X[n_rows:], Y[n_rows:]


@pytest.fixture
def few_landmarks(monkeypatch):
    """Sends small tables down the paths for large ones."""
    for module in (settled_kernel, kernel):
        monkeypatch.setattr(module, "LANDMARKS", 25)
    for module in (settled_kernel, mmr):
        monkeypatch.setattr(module, "TUNING_ROWS", 100)


def refit(link, penalty, inputs, problem, train, test):
    """Penalised least squares on the link's kernel functions, as one dense system."""
    train = train[problem.measured[train, 0]]
    centers = np.c_[link.centers, link.added] * link.metric
    kernel = Matern(nu=1.5)
    design = np.c_[kernel(inputs * link.metric, centers), np.ones(len(inputs))]
    values, vectors = np.linalg.eigh(kernel(centers))
    root = np.c_[(vectors * np.sqrt(penalty * values.clip(0))).T, np.zeros(len(centers))]
    scale = np.sqrt(problem.weights[train])
    system = np.vstack([design[train] * scale[:, None], root])
    side = np.r_[problem.Y[train, 0] * scale, np.zeros(len(centers))]
    return design[test] @ np.linalg.lstsq(system, side, rcond=1e-7)[0]


@pytest.mark.parametrize("n_rows", [24, 130])
@pytest.mark.parametrize("splitter", [None, KFold(3), TimeSeriesSplit(3)])
@pytest.mark.usefixtures("few_landmarks")
def test_kernel_links_equal_real_refits(n_rows, splitter):
    X, Y, _, _ = smooth(n_rows, noise=0.5)
    X[1], Y[1, 1:] = X[0], Y[0, 1:]  # twins, in the added inputs too
    Y[5, 0] = np.nan
    folds = [Fold(*pair) for pair in splitter.split(X)] if splitter else []
    problem = Problem(X, Y[:, :1], np.linspace(0.5, 1.5, n_rows), folds, seed=0)
    models = KernelModels(problem)
    fit = models.extended(0, Y[:, 1:], held_out=True)

    inputs, rows = np.c_[X, Y[:, 1:]], np.arange(n_rows)
    arguments = (fit.predictor, models._settings[0].penalty, inputs, problem)
    assert_allclose(fit.predictor.predict(inputs)[:, 0], refit(*arguments, rows, rows), atol=1e-5)
    expected = np.full(n_rows, np.nan)
    for train, test in problem.with_inputs(inputs).splits(n_rows if n_rows < 25 else 5):
        expected[test] = refit(*arguments, train, test)
    measured = problem.measured[:, 0]
    assert_allclose(fit.held_out[measured, 0], expected[measured], atol=1e-5)


def test_kernel_ridge_tunes_each_target_on_its_own():
    X, Y, new, _ = smooth(60)
    Y[:, 1] = np.sin(3 * X[:, 0]) * np.sin(3 * X[:, 1])
    Y[:, 2] = X[:, 2]
    alone = np.column_stack([SingleTargetRegressor().fit(X, y).predict(new) for y in Y.T])
    assert_allclose(SingleTargetRegressor().fit(X, Y).predict(new), alone, atol=1e-5)


@pytest.mark.parametrize("name", ["st", "sst", "erc", "rlc", "tsf-stack", "mmr"])
@pytest.mark.usefixtures("few_landmarks")
def test_large_tables_are_learned_on_landmarks_through_gaps(name):
    X, Y, new, truth = smooth(600, noise=0.05)
    Y[::3, 0] = np.nan
    model = mtreg.make_model(name, random_state=0).fit(X, Y)
    assert mtreg.metrics.r2(truth, model.predict(new)) > 0.9


def test_svrcc_is_a_chain_of_svrs_on_true_values_in_order_of_correlation():
    X, Y, new, _ = smooth(60, n_targets=4)
    model = SVRChainRegressor(random_state=0).fit(X, Y)
    assert_array_equal(model.order_, np.argsort(-np.abs(np.corrcoef(Y.T)).sum(axis=0)))
    predicted = model.predict(new)
    for place, (C, epsilon, gamma) in enumerate(model.settings_):
        target, earlier = model.order_[place], model.order_[:place]
        link = SVR(C=C, epsilon=epsilon, gamma=gamma, tol=1e-6)
        link.fit(np.c_[X, Y[:, earlier]], Y[:, target])
        expected = link.predict(np.c_[new, predicted[:, earlier]])
        assert_allclose(predicted[:, target], expected, atol=0.05)


@pytest.mark.parametrize("search", ["grid", "walk"])
def test_svrcc_finds_a_setting_as_good_as_a_grid_search(search):
    X, Y, _, _ = smooth(60, n_targets=1)
    grid = {"C": [1, 10, 100], "epsilon": [0.01, 0.1, 0.2], "gamma": [1e-3, 0.1, 1]}

    def least_error(grid):
        searched = GridSearchCV(SVR(), grid, cv=KFold(3), scoring="neg_root_mean_squared_error")
        return -searched.fit(X, Y[:, 0]).best_score_

    setting = SVRChainRegressor(search=search, cv=KFold(3)).fit(X, Y).settings_[0]
    chosen = {name: [value] for name, value in zip(grid, setting, strict=True)}
    assert least_error(chosen) < 1.03 * least_error(grid)


def test_the_published_search_is_a_grid_search_on_all_rows(monkeypatch):
    monkeypatch.setattr(svr, "_TUNING_ROWS", 12)
    X, Y, _, _ = smooth(40, n_targets=1)
    grid = [{name: [value] for name, value in s._asdict().items()} for s in svr.PUBLISHED_GRID]
    searched = GridSearchCV(SVR(), grid, cv=KFold(2), scoring="neg_mean_squared_error")
    best = searched.fit(X, Y[:, 0]).best_params_
    (setting,) = SVRChainRegressor(search="published", cv=KFold(2)).fit(X, Y).settings_
    assert (len(grid), list(setting)) == (72, [best["C"], best["epsilon"], best["gamma"]])


def test_svrcc_refuses_a_table_whose_kernel_would_not_fit():
    X = np.arange(10_001.0)[:, None]
    with pytest.raises(mtreg.InputError, match=r"at most 10,000 rows.*erc or mmr"):
        SVRChainRegressor().fit(X, X)


def test_mmr_with_the_identity_for_s_is_kernel_ridge():
    X, Y, new, _ = smooth(50)
    model = MultiLayerRegressor(width=0.7, penalty=0.01, max_rounds=0).fit(X, Y)
    gamma = 1 / (2 * 0.7**2 * 2 * X.shape[1])
    centre = KernelCenterer().fit(rbf_kernel(X, gamma=gamma))
    ridge = KernelRidge(alpha=0.01 * 50, kernel="precomputed")
    ridge.fit(centre.transform(rbf_kernel(X, gamma=gamma)), Y)
    expected = ridge.predict(centre.transform(rbf_kernel(new, X, gamma=gamma)))
    assert_allclose(model.predict(new), expected, atol=1e-9)
    assert_array_equal(model.structure_, np.eye(3))


def test_mmr_stops_where_neither_exact_step_moves():
    X, Y, _, _ = smooth(30, n_targets=5, noise=0.5)
    K = KernelCenterer().fit_transform(rbf_kernel(X, gamma=0.2))
    spectrum = RidgeEigenbasis.of_kernel(K, np.ones(30))
    penalties = Penalties(kernel=1.0, rank=4.0, ridge=0.3)
    mixing = RotatedTargets.of(spectrum, Y).alternate(penalties, 5000, tolerance=1e-15)
    S = mixing.S

    # The A step as one dense system: SᵀS A K + λA = SᵀY.
    system = np.kron(S.T @ S, K) + penalties.kernel * np.eye(5 * 30)
    hidden = K @ np.linalg.solve(system, (S.T @ Y.T).ravel()).reshape(5, 30).T
    gram = hidden.T @ hidden + penalties.ridge * np.eye(5)
    exact = solve_low_rank(gram, hidden.T @ Y, penalties.rank / 2, tolerance=1e-10)
    assert_allclose(exact.matrix.T, S, atol=1e-5)
    assert 0 < exact.rank == np.linalg.matrix_rank(S) < 5

    coef, _ = spectrum.solve(Y @ mixing.directions, mixing.penalties)
    assert_allclose(K @ coef @ mixing.directions.T, hidden @ S.T, atol=1e-6)


@pytest.mark.parametrize("cv", [None, 3])
def test_mmr_beats_kernel_ridge_on_many_noisy_targets_of_low_rank(cv):
    X, Y, new, truth = smooth(80, n_targets=20, noise=0.7)

    def error(**params):
        model = MultiLayerRegressor(cv=cv, random_state=0, **params)
        return mtreg.metrics.mse(truth, model.fit(X, Y).predict(new))

    assert error() < 0.98 * error(max_rounds=0)


def test_mmr_tunes_itself_in_time_order():
    X, Y, new, truth = smooth(80)
    model = MultiLayerRegressor(cv=TimeSeriesSplit(3)).fit(X, Y)
    assert mtreg.metrics.r2(truth, model.predict(new)) > 0.8


def test_mmr_over_blocks_equals_mmr_at_once(monkeypatch):
    X, Y, new, _ = smooth(40)
    model = MultiLayerRegressor(width=0.5, penalty=0.01, max_rounds=0, random_state=0)
    at_once = model.fit(X, Y).predict(new)
    # A copy stands in for the sample, which leaves the centres as they were.
    monkeypatch.setattr(Problem, "sample", lambda problem, _: problem.with_inputs(problem.X))
    assert_allclose(model.fit(X, Y).predict(new), at_once, atol=1e-6)
