"""Write the tables and pictures of docs/benchmarks.md from results/reproduction.csv.

python benchmarks/reproduction_pages.py
"""

import numpy as np
import polars as pl
from pages import DOCS, fill_tables, markdown
from records import LARGE_SETS, SMALL_SETS, recorded
from reproduction import (
    ABLATION,
    AS_PUBLISHED,
    BAGGED_TREE_SETS,
    NARROW_SETS,
    OTHERS,
    PAPER,
    RECORD,
    REDUCED,
    RIVALS,
    WITH_BAGGED_TREES,
)
from reproduction_choices import RECORD as CHOICES
from reproduction_choices import VARIANTS
from reproduction_edm import MODELS
from reproduction_edm import RECORD as EDM

import mtreg
from mtreg.report.drawing import ACCENT, CONTRAST, MUTED, drawing

PICTURES = DOCS / "images"
PUBLISHED = RECORD.with_name("published.csv")
ALL_SETS = [*SMALL_SETS, *sorted(LARGE_SETS)]


def measured(figure: str, sets: list[str], methods: list[str]) -> pl.DataFrame:
    """A row per set and a column per method."""
    cells = {(row["dataset"], row["method"]): row[figure] for row in recorded(RECORD)}
    columns = {method: [cells[name, method] for name in sets] for method in methods}
    return pl.DataFrame({"dataset": sets, **columns})


def published(sets: list[str]) -> pl.DataFrame:
    return pl.DataFrame({"dataset": sets}).join(
        pl.read_csv(PUBLISHED), on="dataset", maintain_order="left"
    )


def rank_table(scores: dict[str, pl.DataFrame]) -> str:
    """A row for each table of scores. A dagger marks a significant gap to fca."""
    rows = []
    for form, table in scores.items():
        ranking = mtreg.rank(table, control="fca")
        methods = table.columns[1:]
        apart = {method for pair in ranking.differences for method in pair} - {"fca"}
        ranks = [f"{ranking.ranks[name]:.2f}" + "†" * (name in apart) for name in methods]
        tests = [f"{ranking.chi2:.1f}", f"{ranking.p:.2g}", f"{ranking.cd_bonferroni_dunn:.2f}"]
        rows.append([f"{form}, {ranking.n_datasets} sets", *ranks, *tests])
    return markdown(["mean rank", *methods, "χ²", "p", "critical difference"], rows)


def wins_table() -> str:
    """The pairs that the paper orders."""
    rows = []
    for first, second in [("tsf", "br"), *(("fca", other) for other in ["tsf", *RIVALS[1:]])]:
        scores = measured("pooled", ALL_SETS, [first, second])
        wins = f"{(scores[first] < scores[second]).sum()} of {len(scores)}"
        means = f"{scores[first].mean():.3f} against {scores[second].mean():.3f}"
        rows.append([f"`{first}` is ahead of `{second}`", wins, means])
    return markdown(["the paper says", "sets on which it is", "mean pooled aRRMSE"], rows)


def cost_table() -> str:
    groups = {"14 small sets": SMALL_SETS} | {name: [name] for name in sorted(LARGE_SETS)}
    rows = []
    for label, sets in groups.items():
        seconds = measured("cpu_seconds", sets, PAPER)
        rows.append([marked(label), *(f"{seconds[method].sum():.0f}" for method in PAPER)])
    return markdown(["CPU seconds", *PAPER], rows)


def others_table() -> str:
    """A row per method, the best first."""
    methods = [*PAPER, "morf", *OTHERS]
    errors, seconds = (measured(f, NARROW_SETS, methods) for f in ("pooled", "cpu_seconds"))
    rows = [
        [
            f"`{method}`",
            *(f"{error:.3f}" for error in errors[method]),
            f"{errors[method].mean():.3f}",
            f"{seconds[method].sum():.0f}",
        ]
        for method in sorted(methods, key=lambda method: errors[method].mean())
    ]
    return markdown(["method", *NARROW_SETS, "mean", "CPU s"], rows)


def beside_published(columns: dict[str, str], sets: list[str]) -> str:
    """Per-fold aRRMSE, ours and then the published one."""
    ours = measured("per_fold", sets, list(columns.values()))
    figures = {}
    for column, method in columns.items():
        figures[f"`{method.partition(':')[0]}`"] = ours[method].to_numpy()
        figures[f"published {column}"] = published(sets)[column].to_numpy()
    values = np.column_stack(list(figures.values()))
    rows = dict(zip(sets, values, strict=True))
    is_steady = ~np.isin(sets, ["sf1", "sf2"])
    rows["mean" if is_steady.all() else "mean without sf1, sf2"] = values[is_steady].mean(axis=0)
    shown = [[name, *(f"{value:.3f}" for value in row)] for name, row in rows.items()]
    return markdown(["dataset", *figures], shown)


def choices_table() -> str:
    scores = pl.read_csv(CHOICES).pivot("method", index="dataset", values="pooled")
    default = scores["`linear=False`"]
    rows = []
    for name in VARIANTS:
        change = scores[name] / default - 1
        extremes = [
            f"{scores['dataset'][at]} {change[at]:+.1%}"
            for at in (change.arg_min(), change.arg_max())
        ]
        beside = [""] * 3 if name == default.name else [f"{(change < 0).sum()}", *extremes]
        rows.append([name, f"{scores[name].mean():.4f}", *beside])
    return markdown(["`fca` with", "mean", "sets it helps", "at best", "at worst"], rows)


def edm_table() -> str:
    cells = {row["method"]: row["per_fold"] for row in recorded(EDM)}
    return markdown(["on edm", "per fold"], [[name, f"{cells[name]:.3f}"] for name in MODELS])


def errors_table(pooled: pl.DataFrame, per_fold: pl.DataFrame) -> str:
    """Both figures in each cell, with the least of a row in bold."""

    def cells(scores: pl.DataFrame) -> list[list[str]]:
        rows = [*scores[RIVALS].rows(), scores[RIVALS].mean().row(0)]
        return [[f"**{x:.3f}**" if x == min(row) else f"{x:.3f}" for x in row] for row in rows]

    names = [*map(marked, pooled["dataset"]), "mean"]
    rows = zip(names, cells(pooled), cells(per_fold), strict=True)
    shown = [[name, *map("{} ({})".format, first, second)] for name, first, second in rows]
    return markdown(["dataset", *RIVALS], shown)


def marked(dataset: str) -> str:
    return dataset + " ‡" * any(name == dataset for name, _ in REDUCED)


def draw_ablation() -> None:
    scores = measured("pooled", ALL_SETS, ABLATION)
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
    pooled, per_fold = (measured(figure, ALL_SETS, RIVALS) for figure in ("pooled", "per_fold"))
    theirs = published(SMALL_SETS).select("SST_cv", "ERC_cv", "SVRCC")
    against_published = measured("per_fold", SMALL_SETS, ["fca"]).hstack(theirs)
    ranking = mtreg.rank(pooled, control="fca")
    mtreg.write_rank_diagram(ranking, PICTURES / "ranks.png")
    draw_ablation()
    tables = {
        "errors": errors_table(pooled, per_fold),
        "ranks": rank_table({"pooled": pooled, "per fold": per_fold}),
        "wins": wins_table(),
        "cost": cost_table(),
        "published": beside_published(AS_PUBLISHED, SMALL_SETS),
        "bagged-trees": beside_published(WITH_BAGGED_TREES, BAGGED_TREE_SETS),
        "published-ranks": rank_table({"per fold": against_published}),
        "choices": choices_table(),
        "edm": edm_table(),
        "others": others_table(),
    }
    fill_tables(DOCS / "benchmarks.md", tables)


if __name__ == "__main__":
    main()
