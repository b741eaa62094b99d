"""Write the tables and pictures of docs/benchmarks.md from results/reproduction.csv.

    python benchmarks/reproduction_pages.py

A table stands between the lines <!-- NAME --> and <!-- end -->. The prose is left as it is.
"""

import re

import numpy as np
import polars as pl
from reproduction import (
    ABLATION,
    AS_PUBLISHED,
    HERE,
    LARGE_SETS,
    NARROW_SETS,
    PAPER,
    RECORD,
    RIVALS,
    SMALL_SETS,
    WITH_BAGGED_TREES,
)

import mtreg
from mtreg.evaluation.score_table import as_score_table
from mtreg.evaluation.typeset import as_markdown
from mtreg.report.drawing import ACCENT, CONTRAST, MUTED, drawing

PAGE = HERE.parent / "docs" / "benchmarks.md"
PICTURES = HERE.parent / "docs" / "images"
ALL_SETS = [*SMALL_SETS, *sorted(LARGE_SETS)]
FORMS = {"pooled": "pooled", "per_fold": "per fold"}


def measured(figure: str, sets: list[str], methods: list[str]) -> pl.DataFrame:
    """A row per set and a column per method, with null for a cell that was not run."""
    cells = {(row["dataset"], row["method"]): row[figure] for row in pl.read_csv(RECORD).to_dicts()}
    columns = {method: [cells.get((name, method), np.nan) for name in sets] for method in methods}
    return pl.DataFrame({"dataset": sets, **columns}).fill_nan(None)


def markdown(heading: list[str], rows: list[list[str]]) -> str:
    rule = [":--", *["--:"] * (len(heading) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [heading, rule, *rows])


def rank_table() -> str:
    rows = []
    for figure, form in FORMS.items():
        for sets in (SMALL_SETS, ALL_SETS):
            ranking = mtreg.rank(measured(figure, sets, RIVALS), control="fca", complete_only=True)
            apart = {method for pair in ranking.differences for method in pair} - {"fca"}
            ranks = [f"{ranking.ranks[name]:.2f}" + "†" * (name in apart) for name in RIVALS]
            tests = [f"{ranking.f:.2f}", f"{ranking.p:.2g}", f"{ranking.cd_bonferroni_dunn:.2f}"]
            rows.append([f"{form}, {ranking.n_datasets} sets", *ranks, *tests])
    return markdown(["mean rank", *RIVALS, "F", "p", "critical difference"], rows)


def cost_table() -> str:
    pooled = measured("pooled", SMALL_SETS, PAPER)
    rows = [["pooled aRRMSE, 14 small sets", *(f"{pooled[name].mean():.3f}" for name in PAPER)]]
    for label, sets in {
        "14 small sets": SMALL_SETS,
        **{n: [n] for n in sorted(LARGE_SETS)},
    }.items():
        seconds = measured("cpu_seconds", sets, PAPER)
        totals = ("n/a" if seconds[n].has_nulls() else f"{seconds[n].sum():.0f}" for n in PAPER)
        rows.append([f"CPU seconds, {label}", *totals])
    return markdown(["", *PAPER], rows)


def beside_published(columns: dict[str, str], sets: list[str]) -> str:
    """Per-fold aRRMSE, ours and then the published one."""
    published = pl.read_csv(RECORD.with_name("published.csv")).rows_by_key(
        "dataset", named=True, unique=True
    )
    ours = measured("per_fold", sets, list(columns.values()))
    figures = {}
    for column, method in columns.items():
        figures[f"`{method.partition(':')[0]}`"] = ours[method].to_numpy()
        figures[f"published {column}"] = np.array([published[name][column] for name in sets])
    values = np.column_stack(list(figures.values()))
    rows = dict(zip(sets, values, strict=True))
    is_steady = ~np.isin(sets, ["sf1", "sf2"])
    rows["mean" if is_steady.all() else "mean without sf1, sf2"] = values[is_steady].mean(axis=0)
    shown = [[name, *(f"{value:.3f}" for value in row)] for name, row in rows.items()]
    return markdown(["dataset", *figures], shown)


def draw_ablation() -> None:
    scores = measured("pooled", ALL_SETS, ABLATION).drop_nulls()
    steps = [
        ("br", "tsf", "Radial basis features: tsf against br"),
        ("tsf", "fca", "The low-rank layer: fca against tsf"),
    ]
    scores = scores.sort(pl.col("tsf") / pl.col("br"), descending=True)
    with drawing(PICTURES / "ablation.png", size=(8.5, 4.6)) as figure:
        for axes, (old, new, title) in zip(figure.subplots(1, 2, sharey=True), steps, strict=True):
            change = 100 * (scores[new] / scores[old] - 1).to_numpy()
            bars = axes.barh(
                scores["dataset"], change, color=np.where(change < 0, ACCENT, CONTRAST)
            )
            axes.bar_label(bars, fmt="%+.1f", padding=3, size=8)
            axes.axvline(0, color=MUTED, linewidth=0.8)
            axes.margins(x=0.18, y=0.02)
            axes.set_title(title, size=10)
            axes.set_xlabel("change in pooled aRRMSE, % (left is better)", size=9)


def main() -> None:
    PICTURES.mkdir(exist_ok=True)
    pooled = measured("pooled", ALL_SETS, RIVALS)
    ranking = mtreg.rank(pooled, control="fca", complete_only=True)
    mtreg.write_rank_diagram(ranking, PICTURES / "ranks.png")
    draw_ablation()
    tables = {
        "pooled": as_markdown(as_score_table(pooled)),
        "per-fold": as_markdown(as_score_table(measured("per_fold", ALL_SETS, RIVALS))),
        "ranks": rank_table(),
        "cost": cost_table(),
        "published": beside_published(AS_PUBLISHED, SMALL_SETS),
        "bagged-trees": beside_published(WITH_BAGGED_TREES, NARROW_SETS),
    }
    page = re.sub(
        r"<!-- ([\w-]+) -->\n.*?<!-- end -->",
        lambda block: f"<!-- {block[1]} -->\n\n{tables[block[1]]}\n<!-- end -->",
        PAGE.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )
    PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
