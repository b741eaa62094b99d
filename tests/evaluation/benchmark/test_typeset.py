from html import escape

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from mtreg.evaluation.benchmark.score_table import ScoreTable
from mtreg.evaluation.benchmark.typeset import as_latex, as_markdown

TABLE = ScoreTable(["x", "y", "z"], ["a", "b"], np.array([[0.5, 0.25], [0.1, 0.1], [1, np.nan]]))


def test_markdown():
    assert as_markdown(TABLE).splitlines() == [
        "| dataset | a | b |",
        "| :-- | --: | --: |",
        "| x | 0.5000 | **0.2500** |",
        "| y | **0.1000** | **0.1000** |",
        "| z | **1.0000** | n/a |",
        "| mean (2 complete sets) | 0.3000 | **0.1750** |",
        "| mean rank (2 complete sets) | 1.75 | **1.25** |",
    ]


@given(st.text(alphabet="a1 \\`*_[]()<>|&;#!$~:/.-抗", min_size=1).filter(lambda s: s == s.strip()))
@example("<script>alert(1)</script>")
@example("![a](b) `c` **d** ~~e~~ &amp; \\|")
def test_a_markdown_reader_shows_each_name_as_it_is(name):
    text = as_markdown(ScoreTable([name], [name], np.ones((1, 1))))
    page = MarkdownIt().enable(["table", "strikethrough"]).render(text)
    assert f">{escape(name)}</th>" in page
    assert f">{escape(name)}</td>" in page


def test_latex_and_names_that_it_would_act_on():
    table = ScoreTable(["[1] 5%\n$a_b$"], [r"\input{x}", "a&b--#~^<"], np.array([[0.5, 0.25]]))
    assert as_latex(table).splitlines() == [
        r"\begin{tabular}{lrr}",
        r"\hline",
        r"dataset & \textbackslash{}input\{x\} & "
        r"a\&b-{}-\#\textasciitilde{}\textasciicircum{}\textless{} \\",
        r"\hline",
        r"{[}1{]} 5\%\textbackslash{}n\$a\_b\$ & 0.5000 & \textbf{0.2500} \\",
        r"\hline",
        r"\end{tabular}",
    ]
