"""The tables and the picture of docs/large-data.md and explaining.md, from results/speed.csv."""

from collections import defaultdict
from math import isnan, nan
from pathlib import Path

import polars as pl
from pages import DOCS, fill_tables, markdown
from speed_commands import EXPLAINED

from mtreg.report.drawing import ACCENT, CONTRAST, INK, MUTED, drawing

RECORD = Path(__file__).parent / "results" / "speed.csv"
MODELS = {"fca": ACCENT, "auto": CONTRAST, "auto:effort=0.25": MUTED, "lightgbm": INK}
PROBLEMS, ROWS = ["smooth", "steps"], [1_000, 10_000, 100_000, 1_000_000]
# The problem, then its rows, inputs and targets.
TABLES = [
    *((problem, n_rows, 50, 4) for problem in PROBLEMS for n_rows in ROWS),
    *(("smooth", 10_000, n_inputs, 4) for n_inputs in (10, 250)),
    *(("smooth", 10_000, 50, n_targets) for n_targets in (1, 16)),
    ("rf1",),
    ("scm20d",),
]

Results = dict[str, dict[str, float]]


def fit_name(model: str, table: tuple) -> str:
    return " ".join(map(str, ["fit", model, *table]))


def recorded() -> Results:
    """The figures by trial. What was not measured reads as NaN."""
    results: Results = defaultdict(lambda: defaultdict(lambda: nan))
    for trial, figure, value in pl.read_csv(RECORD).rows() if RECORD.exists() else []:
        results[trial][figure] = value
    return results


def cell(template: str, *values: float) -> str:
    return "not measured" if any(map(isnan, values)) else template.format(*values)


def ratio_table(results: Results) -> str:
    floor, growth, threads, row, start = (
        results[name] for name in ("floor", "growth", "threads", "one-row", "start-up")
    )
    ratios = [
        ("`fca` on 100,000 rows, over its floor", floor["fca_seconds"], floor["floor_seconds"]),
        ("The same fit on one thread, over two", threads["one_seconds"], threads["two_seconds"]),
        ("A million rows over 100,000, 700 centres", growth["seconds"], growth["tenth_seconds"]),
        (
            "`mtreg --help`, over `import sklearn.linear_model`",
            start["help_seconds"],
            start["sklearn_seconds"],
        ),
    ]
    for problem in PROBLEMS:
        fits = (results[fit_name(name, (problem, 100_000, 50, 4))] for name in ("auto", "lightgbm"))
        text = f"Predicting 100,000 rows of {problem}: `auto` over LightGBM"
        ratios.append((text, *(fit["predict_seconds"] for fit in fits)))
    rows = [[text, cell("{:.2f}×", a / b)] for text, a, b in ratios]
    for with_logs, text in [
        ("lightgbm", "`LGBMRegressor.predict`"),
        ("booster", "`Booster.predict`"),
    ]:
        ratio = cell("{:.2f}×", row["fca"] / row[with_logs])
        rows.append([f"One row through `fca`, over {text} per target", ratio])
    return markdown(["", "ratio of times"], rows)


def fit_table(results: Results) -> str:
    rows = []
    for table in TABLES:
        fits = [results[fit_name(model, table)] for model in MODELS]
        least = pl.Series([round(fit["error"], 3) for fit in fits]).min()  # which skips NaN
        rows.append([table[0] if len(table) == 1 else "{} {:,} × {} × {}".format(*table)])
        for fit in fits:
            error = "**{:.3f}**" if round(fit["error"], 3) == least else "{:.3f}"
            time = "{:.1f} s" if fit is fits[-1] else "{:.2f}×"
            seconds = fit["seconds"] / (1 if fit is fits[-1] else fits[-1]["seconds"])
            figures = fit["error"], seconds, fit["added_mb"]
            rows[-1].append(cell(f"{error}, {time}, {{:z,.0f}} MB", *figures))
    names = [f"`{name}`" for name in MODELS if name != "lightgbm"]
    return markdown(["rows × inputs × targets", *names, "LightGBM"], rows)


def file_table(results: Results) -> str:
    rows = []
    for command in ("predict", "fit"):
        for kind, text in [
            ("csv", "CSV, 2.1 million rows"),
            ("parquet", "Parquet, 5.2 million rows"),
        ]:
            trial = results[f"file {command} {kind}"]
            sizes = [cell("{:,.0f} MB", trial[figure]) for figure in ("file_mb", "peak_mb")]
            rows.append([f"`{command}`: {text}", *sizes])
    return markdown(["", "file", "peak memory"], rows)


def agreement_table(results: Results) -> str:
    errors = [
        cell("{:.4f}", results["out-of-memory"][way]) for way in ("memory", "streamed", "dask")
    ]
    return markdown(["", "in memory", "streamed", "Dask"], [["aRRMSE", *errors]])


def explanation_table(results: Results) -> str:
    rows = []
    for case, (text, _) in EXPLAINED.items():
        trial = results[f"explain {case}"]
        times = [cell("{:.2f} s", trial[figure]) for figure in ("fit_seconds", "seconds")]
        rows.append([text, *times, cell("{:.1%}", trial["error"])])
    heading = ["Model, rows × inputs × targets", "Fit", "Explaining one row", "Largest error"]
    return markdown(heading, rows)


def draw_fits(results: Results) -> None:
    with drawing(DOCS / "images" / "speed.png", size=(8, 5.5)) as figure:
        grid = figure.subplots(2, len(PROBLEMS), sharex=True, sharey="row")
        for problem, (time_axes, error_axes) in zip(PROBLEMS, grid.T, strict=True):
            for model, colour in MODELS.items():
                fits = [results[fit_name(model, (problem, n_rows, 50, 4))] for n_rows in ROWS]
                for axes, name in [(time_axes, "seconds"), (error_axes, "error")]:
                    axes.loglog(ROWS, [fit[name] for fit in fits], "o-", color=colour, label=model)
                    axes.yaxis.set_major_formatter("{x:g}")
            time_axes.set_title(problem)
            error_axes.set(xlabel="rows", yticks=[0.05, 0.1, 0.2, 0.4, 0.8])
            error_axes.xaxis.set_major_formatter("{x:,.0f}")
            error_axes.minorticks_off()
        grid[0, 0].set_ylabel("CPU seconds to fit")
        grid[1, 0].set_ylabel("held-out aRRMSE")
        grid[1, 0].legend(frameon=False, loc="upper right", ncols=2)


def write_page() -> None:
    results = recorded()
    tables = {
        "ratios": ratio_table(results),
        "fits": fit_table(results),
        "files": file_table(results),
        "agreement": agreement_table(results),
    }
    fill_tables(DOCS / "large-data.md", tables)
    fill_tables(DOCS / "explaining.md", {"explain": explanation_table(results)})
    draw_fits(results)
