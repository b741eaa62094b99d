"""Write the tables and the picture of docs/auto.md from the recorded scores.

python benchmarks/peer_pages.py
"""

import polars as pl
from pages import DOCS, fill_tables, markdown
from records import HERE, LARGE_SETS, SMALL_SETS

from mtreg.report.drawing import ACCENT, MUTED, drawing

RESULTS = HERE / "results"
SCORES = pl.read_csv(RESULTS / "peers.csv")
PEER_ERRORS = pl.read_csv(RESULTS / "peer_errors.csv")
PEERS = set(PEER_ERRORS["method"])
BEST_PEERS = {row["dataset"]: row for row in PEER_ERRORS.sort("pooled", descending=True).to_dicts()}


def totals(scores: pl.DataFrame) -> list[dict]:
    """Mean error and total CPU time of each method that ran on all the small sets."""
    small = scores.filter(pl.col("dataset").is_in(SMALL_SETS))
    sums = small.group_by("method").agg(pl.mean("pooled"), pl.sum("cpu_seconds"), pl.len())
    return sums.filter(len=len(SMALL_SETS)).sort("pooled").to_dicts()


def set_table() -> str:
    errors = dict(SCORES.filter(method="auto").select("dataset", "pooled").rows())

    def row(name: str, ours: float, best: float, peer: str) -> list[str]:
        return [name, f"{ours:.3f}", f"{best:.3f}", peer, f"{ours / best:.2f}×"]

    def set_row(name: str) -> list[str]:
        return row(name, errors[name], BEST_PEERS[name]["pooled"], BEST_PEERS[name]["method"])

    ours = sum(errors[name] for name in SMALL_SETS) / len(SMALL_SETS)
    best = sum(BEST_PEERS[name]["pooled"] for name in SMALL_SETS) / len(SMALL_SETS)
    rows = [*map(set_row, SMALL_SETS), row("**mean of these 14**", ours, best, "")]
    rows += map(set_row, sorted(LARGE_SETS))
    return markdown(["set", "`auto`", "best peer", "", "ratio"], rows)


def method_table() -> str:
    rows = [
        [
            row["method"] if row["method"] in PEERS else f"`{row['method']}`",
            f"{row['pooled']:.3f}",
            f"{row['cpu_seconds']:.0f}" if row["cpu_seconds"] else "not timed",
        ]
        for row in totals(SCORES)
    ]
    return markdown(["method", "mean error", "CPU seconds"], rows)


def draw() -> None:
    hindsight = sum(BEST_PEERS[name]["pooled"] for name in SMALL_SETS) / len(SMALL_SETS)
    with drawing(DOCS / "images" / "peers.png", size=(7, 4.2)) as figure:
        axes = figure.subplots()
        axes.axhline(hindsight, color=MUTED, linestyle=":", label="best peer on each set")
        for row in totals(SCORES.drop_nulls()):
            place = row["cpu_seconds"], row["pooled"]
            color = MUTED if row["method"] in PEERS else ACCENT
            axes.plot(*place, "o", color=color)
            axes.annotate(row["method"], place, (6, -3), textcoords="offset points", color=color)
        axes.set(xscale="log", xlabel="CPU seconds in all", ylabel="mean pooled aRRMSE")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.set_title("The 14 small sets: lower left is better, and mtreg is blue")
        axes.margins(x=0.12, y=0.08)
        axes.legend(loc="lower left", frameon=False)


if __name__ == "__main__":
    tables = {"sets": set_table(), "methods": method_table()}
    fill_tables(DOCS / "auto.md", tables)
    draw()
