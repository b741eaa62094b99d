from dataclasses import replace
from typing import Annotated

from mtreg.cli import options
from mtreg.cli.terminal import show, show_json, show_scores


def compare(
    table: options.Table,
    *,
    methods: options.Methods = None,
    metric: options.Metric = "rrmse",
    repeats: options.Repeats = 1,
    latex: Annotated[
        str | None, options.option("--latex FILE.tex", "Write the scores as a LaTeX table.")
    ] = None,
    report: options.Report = None,
    columns: options.Columns,
    modelling: options.Modelling,
    folds: options.Folds,
    reading: options.Reading,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    output: options.Output,
) -> None:
    """Score several methods on one table, on the same folds.

    The baseline `mean` always takes part. Without -m, so do the default and a few diverse methods.

    \b
    Example:
      mtreg compare plant.xlsx -t ph -t yield -m fca -m morf -m sst:inputs=train
    """
    from mtreg.base.atomic import replacing
    from mtreg.cli.outputs import check_outputs
    from mtreg.cli.training import load_training
    from mtreg.evaluation.benchmark import comparison
    from mtreg.evaluation.benchmark.contestants import by_name, split_label

    check_outputs(table, report=report, latex=latex)
    training = load_training(table, columns, modelling, folds, reading)
    texts = by_name(list(map(split_label, methods or comparison.DEFAULT_MODELS)), "method", "fca")
    models = {label: training.model(text, random_state=seed) for label, text in texts.items()}
    result = comparison.compare_dataset(
        models,
        training.dataset,
        cv=folds.count,
        repeats=repeats,
        metric=metric,
        random_state=seed,
        n_jobs=jobs,
    )
    placed = {label: training.placed(each) for label, each in result.evaluations.items()}
    result = replace(result, evaluations=placed)
    if latex is not None:
        with replacing(latex) as scratch:
            scratch.write_text(result.to_latex(training.name), encoding="utf-8")
    if report is not None:
        from mtreg.report.page import write_report

        write_report(result, report, title=training.name)

    if output.as_json:
        answer = result.to_dict()
        for figures in answer["models"].values():
            figures.update(rows=training.dataset.n_rows, rows_scored=figures["rows"])
        show_json(answer | {"report": report, "latex": latex, "warnings": result.warnings})
    else:
        show(f"{result!r}\n\nThe best, {result.best}, per target:")
        show_scores(result[result.best].scores)
        if report is not None:
            show(f"\nWrote the report to {report}")
        if latex is not None:
            show(f"\nWrote the table to {latex}")
