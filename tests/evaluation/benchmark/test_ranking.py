import json
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scikit_posthocs
from scipy import stats

import mtreg
from mtreg import DataWarning, InputError
from mtreg.evaluation.benchmark import friedman

PUBLISHED = Path(__file__).parents[3] / "benchmarks" / "results" / "published.csv"
SMALL = {"A": [0.1, 0.2, 0.5], "B": [0.3, 0.1, 0.6], "C": [0.4, 0.5, 0.7]}
SMALL_RANKS = {"A": 4 / 3, "B": 5 / 3, "C": 3}


def random_scores(seed, n=None, k=None):
    rng = np.random.default_rng(seed)
    n, k = n or rng.integers(6, 30), k or rng.integers(3, 9)
    return rng.normal(size=(n, k)) + 0.5 * np.arange(k)


def test_published_table():
    ranking = mtreg.rank(PUBLISHED)
    assert ranking.chi2 == pytest.approx(35.8987, abs=5e-5)
    assert ranking.f == pytest.approx(5.1795, abs=5e-5)
    assert next(iter(ranking.ranks.items())) == ("SVRCC", pytest.approx(2.857, abs=5e-4))


@pytest.mark.parametrize(
    ("n", "k", "alpha", "figure", "expected"),
    [
        (18, 5, 0.05, "cd_bonferroni_dunn", 1.316),
        (18, 5, 0.05, "cd_nemenyi", 1.438),
        (18, 5, 0.05, "f_critical", 2.507),
        (12, 3, 0.05, "cd_nemenyi", 0.957),
        (12, 3, 0.10, "cd_nemenyi", 0.838),
    ],
)
def test_critical_values(n, k, alpha, figure, expected):
    ranking = mtreg.rank(random_scores(0, n, k), alpha=alpha)
    assert getattr(ranking, figure) == pytest.approx(expected, abs=5e-4)
    assert f"{expected:.3f}" in repr(ranking)


@pytest.mark.parametrize("seed", range(12))
def test_agrees_with_scipy_and_scikit_posthocs(seed):
    scores = random_scores(seed)
    ranking = mtreg.rank(scores)
    assert ranking.chi2 == pytest.approx(stats.friedmanchisquare(*scores.T).statistic)
    assert (ranking.p_iman_davenport < 0.05) == (ranking.f > ranking.f_critical)
    p_values = scikit_posthocs.posthoc_nemenyi_friedman(scores).to_numpy()
    expected = {
        frozenset(f"method {column + 1}" for column in pair)
        for pair in np.argwhere(p_values < 0.05)
        if ranking.significant
    }
    assert set(map(frozenset, ranking.differences)) == expected


@pytest.mark.parametrize(("wins", "losses", "ties"), [(7, 1, 0), (6, 1, 3), (20, 10, 0), (3, 3, 1)])
def test_two_methods_get_the_sign_test(wins, losses, ties):
    scores = {"a": [0.0] * wins + [2.0] * losses + [1.0] * ties}
    ranking = mtreg.rank(scores | {"b": [1.0] * (wins + losses + ties)})
    assert ranking.p == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)
    assert (ranking.p_method, ranking.significant) == ("exact", False)


@pytest.mark.parametrize("seed", range(3))
def test_p_is_the_share_of_all_rearrangements_that_differ_as_much(seed, monkeypatch):
    ranks = stats.rankdata(random_scores(seed, 4, 3).round(), axis=1)  # with ties
    squares = np.sum(np.sum(list(product(*map(permutations, ranks))), axis=1) ** 2, axis=1)
    expected = np.mean(squares >= np.sum(ranks.sum(axis=0) ** 2))
    assert mtreg.rank(ranks).p == pytest.approx(expected)
    monkeypatch.setattr(friedman, "_null_distribution", friedman._drawn)
    assert mtreg.rank(ranks).p == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("n", "k"), [(3, 3), (7, 2), (8, 2), (5, 4), (4, 8)])
def test_equal_methods_are_rarely_told_apart(n, k):
    tables = stats.rankdata(np.random.default_rng(0).random((2000, n, k)), axis=2)
    assert np.mean([friedman.permutation_p(ranks)[0] < 0.05 for ranks in tables]) < 0.06


def test_a_large_table_takes_the_f_distribution():
    ranking = mtreg.rank(np.random.default_rng(0).random((200, 4)))
    assert ranking.p_method == "F distribution"
    assert ranking.p == pytest.approx(stats.chi2.sf(ranking.chi2, 3), abs=0.005)


@pytest.mark.parametrize("seed", range(8))
def test_two_methods_share_a_bar_unless_they_differ(seed):
    ranking = mtreg.rank(random_scores(seed))
    names = list(ranking.ranks)
    for place, better in enumerate(names):
        for worse in names[place + 1 :]:
            joined = any({better, worse} <= set(group) for group in ranking.groups)
            assert joined != ((better, worse) in ranking.differences)


def test_direction_ties_and_complete_agreement():
    scores = {"A": [1.0] * 6, "B": [2.0] * 6, "C": [3.0] * 6}
    ranking = mtreg.rank(scores)
    assert ranking.ranks == {"A": 1, "B": 2, "C": 3}
    assert ranking.p == pytest.approx(6**-5)  # five more sets repeat the first one's order
    assert json.loads(json.dumps(ranking.to_dict(), allow_nan=False))["f"] is None
    assert mtreg.rank(scores, higher_is_better=True).ranks == {"C": 1, "B": 2, "A": 3}
    level = mtreg.rank(np.ones((6, 3)))
    assert (set(level.ranks.values()), level.p) == ({2}, 1)
    assert "do not show that the methods differ" in level.verdict


def test_a_control_is_compared_by_the_narrower_gap():
    # Mean ranks 1, 2.07 and 2.93; Bonferroni-Dunn's gap is 0.847 and Nemenyi's 0.886.
    scores = np.array([[1.0, 2, 3]] * 13 + [[1, 3, 2]])
    assert ("method 2", "method 3") not in mtreg.rank(scores).differences
    ranking = mtreg.rank(scores, control="method 2")
    assert ranking.differences == [("method 1", "method 2"), ("method 2", "method 3")]
    assert "better than 'method 3'; it is significantly worse than 'method 1'" in ranking.verdict


@pytest.mark.parametrize(
    "scores",
    [
        SMALL,
        {name: dict(zip("xyz", values, strict=True)) for name, values in SMALL.items()},
        pl.DataFrame({"problem": list("xyz")} | SMALL),
        pl.DataFrame({"problem": [7, 8, 9]} | SMALL),
        pl.DataFrame({"dataset": [0.1, 0.2, 0.3]} | SMALL),
        pd.DataFrame({"problem": list("xyz")} | SMALL),
        pd.DataFrame(SMALL, index=list("xyz")),
    ],
)
def test_every_form_in_memory(scores):
    assert mtreg.rank(scores).ranks == pytest.approx(SMALL_RANKS)


@pytest.mark.parametrize(
    "content",
    [
        b",A,B,C\n1,0.1,0.3,0.4\n2,0.2,0.1,0.5\n3,0.5,0.6,0.7\n",
        "Satz;A;B;C\r\nü;0,1;0,3;0,4\r\ny;0,2;0,1;0,5\r\nz;0,5;0,6;0,7\r\n;;;\r\n".encode("cp1252"),
        "set\tA\tB\tC\nx\t10%\t30%\t40%\ny\t20%\t10%\t50%\nz\t50%\t60%\t70%\n".encode("utf-16"),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "s.csv").write_bytes(content)
    assert mtreg.rank(tmp_path / "s.csv").ranks == pytest.approx(SMALL_RANKS)


def test_an_empty_cell_is_refused_by_name_or_its_row_left_out(tmp_path):
    (tmp_path / "s.csv").write_text("dataset,A,B\nx,0.1,0.2\ny,0.3,\nz,0.1,0.4\n")
    with pytest.raises(InputError, match=r"'B' has no score on 'y'.*--complete-only"):
        mtreg.rank(tmp_path / "s.csv")
    ranking = mtreg.rank(tmp_path / "s.csv", complete_only=True)
    assert (ranking.n_datasets, ranking.left_out) == (2, ["y"])


def test_a_file_without_names_does_not_lose_its_first_method(tmp_path):
    pl.DataFrame(SMALL).write_csv(tmp_path / "s.csv")
    with pytest.raises(InputError, match="names in the first column"):
        mtreg.rank(tmp_path / "s.csv")


def test_rows_that_are_no_data_sets_of_their_own():
    with pytest.warns(DataWarning, match="'Avg.' is a summary"):
        assert mtreg.rank({"set": ["x", "y", "Avg."]} | SMALL).n_datasets == 2
    with pytest.warns(DataWarning, match="'x' has several rows"):
        mtreg.rank({"set": ["x", "x", "y"]} | SMALL)


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (SMALL, {"control": "a"}, "Did you mean 'A'"),
        (SMALL, {"alpha": 5}, "between 0 and 1"),
        ({"A": [0.1], "B": [0.2]}, {}, "at least 2"),
        ({"A": [0.1, 0.2]}, {}, "at least 2"),
        ({"A": [0.1, 0.2], "B": [0.2]}, {}, "different numbers"),
        ({"A": [0.1, 0.2], "B": ["0.2", "0.3 ± 0.1"]}, {}, "'B'"),
        ([0.1, 0.2], {}, "must be a table"),
    ],
)
def test_faults(scores, options, message):
    with pytest.raises(InputError, match=message):
        mtreg.rank(scores, **options)
