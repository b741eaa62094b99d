from dataclasses import replace

from mtreg.cli import options
from mtreg.cli.terminal import show, show_json, show_scores


def compare(
    table: options.Table,
    *,
    methods: options.Methods = None,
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

    The baseline `mean` always takes part. Without -m, so do the default and a few unlike methods.

    \b
    Example:
      mtreg compare plant.xlsx -t ph -t yield -m fca -m morf -m sst:inputs=train
    """
    from mtreg.cli.outputs import check_outputs
    from mtreg.cli.training import load_training
    from mtreg.evaluation.benchmark import comparison

    check_outputs(table, report=report)
    training = load_training(table, columns, modelling, folds, reading)
    models = {
        text: training.model(text, random_state=seed)
        for text in methods or comparison.DEFAULT_MODELS
    }
    result = comparison.compare_dataset(
        models, training.dataset, cv=folds.count, random_state=seed, n_jobs=jobs
    )
    placed = {label: training.placed(each) for label, each in result.evaluations.items()}
    result = replace(result, evaluations=placed)
    if report is not None:
        from mtreg.report.page import write_report

        write_report(result, report, title=training.name)

    if output.as_json:
        answer = result.to_dict()
        for figures in answer["models"].values():
            figures.update(rows=training.dataset.n_rows, rows_scored=figures["rows"])
        show_json(answer | {"report": report, "warnings": result.warnings})
    else:
        show(f"{result!r}\n\nThe best, {result.best}, per target:")
        show_scores(result[result.best].scores)
        if report is not None:
            show(f"\nWrote the report to {report}")
