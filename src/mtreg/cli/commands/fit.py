from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from mtreg.base.errors import InputError
from mtreg.base.findings import warn_of
from mtreg.base.text import abridged, counted, number, printable
from mtreg.cli import options
from mtreg.cli.options import option
from mtreg.cli.session import warnings_so_far
from mtreg.cli.terminal import show, show_json, show_paragraph, show_scores, show_table

if TYPE_CHECKING:
    from mtreg.evaluation.results import Evaluation
    from mtreg.model.fitted import FittedModel

_MOST_INPUTS_SHOWN = 60
_MOST_TARGETS_SHOWN = 20


def fit(
    table: options.Table,
    *,
    method: Annotated[
        str | None,
        option(
            "-m --method METHOD", "A name from `mtreg models` or MODULE:CLASS, then :KEY=VALUE,..."
        ),
    ] = None,
    model_path: Annotated[str | None, option("-o --output MODEL", "Save the model.")] = None,
    coverage: Annotated[
        float | None, option("--coverage P", "Prepare intervals of this coverage, such as 0.9.")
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
    """Fit a model, and show its errors on held-out rows.

    The saved model is fitted on all rows. --folds 0 skips the estimate of its errors.
    With auto and fca, CSV and Parquet files may be larger than memory.

    \b
    Example:
      mtreg fit plant.xlsx -t ph -t yield -o plant.mtr --coverage 0.9 --report plant.html
    """
    from mtreg.base.params import draw_seed
    from mtreg.cli.outputs import check_outputs
    from mtreg.cli.training import load_training, sample_training
    from mtreg.evaluation.results import METRICS
    from mtreg.evaluation.single_pass import fit_and_evaluate_dataset
    from mtreg.io.streaming import NeedsWholeTable, is_worth_streaming
    from mtreg.methods.contract.out_of_core import OutOfCoreRegressor
    from mtreg.model.catalog import DEFAULT_METHOD
    from mtreg.model.making import model_from_text
    from mtreg.model.time_steps import describe_history
    from mtreg.storage.model_file import save

    method = DEFAULT_METHOD if method is None else method
    regressor = model_from_text(method).regressor  # a mistyped name need not wait for the table
    options.check_coverage(coverage)
    if folds.count is not None and folds.count != 0 and folds.count < 2:
        raise InputError(f"--folds takes 2 or more, or 0 to skip the estimate, not {folds.count}.")
    if folds.count == 0 and (coverage is not None or report is not None):
        flag = "--report" if coverage is None else "--coverage"
        raise InputError(f"{flag} needs held-out predictions. Leave out --folds 0.")
    for source in filter(None, (table, modelling.lab)):
        check_outputs(source, model=model_path, report=report)

    needs_all_rows = modelling.levels or modelling.history or modelling.lab
    training = None
    if (
        isinstance(regressor, OutOfCoreRegressor)
        and not needs_all_rows
        and is_worth_streaming(table)
    ):
        with suppress(NeedsWholeTable):
            training = sample_training(table, columns, modelling, folds, reading, seed)
    if training is None:
        training = load_training(table, columns, modelling, folds, reading)
    model, evaluation = fit_and_evaluate_dataset(
        training.model(method, random_state=seed, n_jobs=jobs),
        training.dataset,
        cv=folds.count,
        coverage=coverage,
        with_importance=model_path is not None or report is not None,
        seed=draw_seed(seed),
        n_jobs=jobs,
    )
    warn_of(model.findings_ if evaluation is None else evaluation.findings)
    inputs = model.encoding_.columns
    if evaluation is not None:
        evaluation = replace(training.placed(evaluation), model=method, inputs=inputs)
    if report is not None and evaluation is not None:
        from mtreg.report.page import write_report

        write_report(evaluation, report, title=training.name, model=model)
    if model_path is not None:  # last, so that a failed run leaves an existing model file alone
        save(model, model_path, evaluation=evaluation)

    unknown = dict.fromkeys(METRICS)
    unscored = {"targets": dict.fromkeys(training.roles.targets, unknown), "overall": unknown}
    result = (unscored if evaluation is None else evaluation.scores.to_dict()) | {
        "rows": training.n_rows,
        "rows_fitted": training.n_measured_rows,
        "rows_scored": 0 if evaluation is None else evaluation.scores.n_rows,
        "baseline": "training",
        "method": method,
        "inputs": inputs,
        "history": describe_history(model.fitted_) if modelling.history else None,
        **_choices(model.fitted_),
        "dependence": _dependence(model.fitted_),
        "folds": evaluation and evaluation.scheme,
        "coverage": coverage,
        "guarantee": None if coverage is None else model.guarantee(),
        "model": model_path,
        "report": report,
        "warnings": warnings_so_far(),
    }
    if output.as_json:
        show_json(result)
    else:
        _show_fit(result, evaluation)


def _choices(fitted: "FittedModel") -> dict[str, Any]:
    """Return the transforms, total, spectrum and delays that were given or found in the table."""
    names, total = fitted.targets.names, fitted.targets.total
    transforms = zip(names, fitted.targets.transforms, strict=False)
    return {
        "transforms": {name: each.name for name, each in transforms if each.name != "none"},
        "total": total and {"targets": [names[part] for part in total.parts], "value": total.value},
        "spectrum": fitted.pretreatment
        and {"columns": fitted.spectrum, "pretreatment": str(fitted.pretreatment)},
        "delays": fitted.delays or None,
    }


def _dependence(fitted: "FittedModel") -> dict[str, Any] | None:
    """Return the errors for new lots or later rows, if the fit found the rows to be dependent."""
    found = fitted.dependence
    if found is None:
        return None
    rmse = dict(zip(fitted.targets.names, found.rmse.tolist(), strict=True))
    return {"kind": found.kind, "columns": found.columns, "rmse": rmse}


def _show_dependence(found: dict[str, Any]) -> None:
    if found["kind"] == "lots":
        show("\nThose are the errors within known lots. In a new lot, expect:")
    else:
        show("\nThose are the errors between training rows. In a later period, expect:")
    rows = [[name, number(rmse)] for name, rmse in found["rmse"].items()]
    show_table(["target", "rmse"], rows[:_MOST_TARGETS_SHOWN])


def _show_choices(result: dict[str, Any]) -> None:
    if spectrum := result["spectrum"]:
        first, *_, last = map(printable, spectrum["columns"])
        show(f"Spectrum: {first} to {last}, taken {spectrum['pretreatment']}")
    if result["history"]:
        show_paragraph(printable(result["history"]))
    if transforms := [f"{how}({printable(name)})" for name, how in result["transforms"].items()]:
        show_paragraph(f"Transforms: {', '.join(transforms)}")
    if total := result["total"]:
        parts = " + ".join(map(printable, abridged(total["targets"])))
        show(f"Total: {parts} = {total['value']:.12g}")


def _show_fit(result: dict[str, Any], evaluation: "Evaluation | None") -> None:
    inputs = [printable(name) for name in abridged(result["inputs"])]
    listed = ", ".join(inputs[:_MOST_INPUTS_SHOWN])
    if len(inputs) > _MOST_INPUTS_SHOWN:
        listed += f" and {len(inputs) - _MOST_INPUTS_SHOWN:,} more (--json lists all)"
    fitted = f"Fitted {result['method']} to {counted(result['rows_fitted'], 'row')}"
    n_unmeasured = result["rows"] - result["rows_fitted"]
    if n_unmeasured:
        show(f"{fitted}. No target is measured in the other {n_unmeasured:,}.")
    else:
        show(f"{fitted}.")
    show(f"Inputs: {listed}")
    _show_choices(result)
    if evaluation is None:
        show(f"Targets: {', '.join(map(printable, abridged(result['targets'])))}")
    else:
        show(f"\nHeld-out errors, from {evaluation.scheme}:")
        show_scores(evaluation.scores)
        if result["dependence"] is not None:
            _show_dependence(result["dependence"])
    show()
    if result["guarantee"] is not None:
        show_paragraph(result["guarantee"])
    if result["report"] is not None:
        show(f"Wrote the report to {result['report']}")
    if result["model"] is None:
        show("The model was not saved. Add -o FILE.mtr to keep it.")
    else:
        show(f"Saved the model to {result['model']}")
        way = "`mtreg serve` hides" if result["delays"] else "`mtreg export` writes a graph without"
        show(f"The file holds rows of this table. {way} them.")
