from xml.etree import ElementTree

import numpy as np
import pytest

import mtreg

NAMES = ["<script>alert(1)</script>", "$a_b$", "抗压强度"]


def texts_of(ranking, path):
    mtreg.write_rank_diagram(ranking, path)
    return ["".join(text.itertext()) for text in ElementTree.parse(path).iterfind(".//{*}text")]


@pytest.mark.parametrize(("alpha", "gap"), [(0.05, "0.957"), (0.10, "0.838")])
def test_diagram_and_text_agree_and_names_stay_text(tmp_path, alpha, gap):
    scores = dict(zip(NAMES, np.arange(36.0).reshape(3, 12), strict=True))
    ranking = mtreg.rank(scores, alpha=alpha)
    texts = texts_of(ranking, tmp_path / "ranks.svg")
    assert f"Critical difference {gap} (Nemenyi, α = {alpha:g})" in texts
    assert gap in ranking.verdict
    assert {f"{NAMES[0]}  1.00", f"{NAMES[1]}  2.00", f"3.00  {NAMES[2]}"} <= set(texts)


def test_a_control_gets_its_own_test(tmp_path):
    ranking = mtreg.rank(np.random.default_rng(0).random((18, 5)), control="method 2")
    texts = texts_of(ranking, tmp_path / "ranks.svg")
    assert "Critical difference 1.316 (Bonferroni-Dunn, α = 0.05)" in texts


def test_png_and_refusals(tmp_path):
    ranking = mtreg.rank({"a": [1.0, 2.0], "b": [2.0, 1.0]})
    mtreg.write_rank_diagram(ranking, tmp_path / "ranks.png")
    assert (tmp_path / "ranks.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(mtreg.InputError, match="kind of picture"):
        mtreg.write_rank_diagram(ranking, tmp_path / "ranks.doc")
    with pytest.raises(mtreg.InputError, match="result of mtreg"):
        mtreg.write_rank_diagram(ranking.ranks, tmp_path / "ranks.png")
