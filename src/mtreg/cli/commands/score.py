from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from mtreg.base.errors import InputError
from mtreg.base.text import counted, number, printable, ratio
from mtreg.cli import options
from mtreg.cli.options import argument, option
from mtreg.cli.session import findings_so_far, warn, warnings_so_far
from mtreg.cli.terminal import show, show_json, show_paragraph, show_scores, show_table

if TYPE_CHECKING:
    from mtreg.evaluation.drift import Figures, ServiceCheck

_MOST_TARGETS_ACROSS = 4


def score(
    truth: Annotated[str, argument("TRUTH", "A table with the measured targets.")],
    predictions: Annotated[
        str | None, argument("[PREDICTIONS]", "A table of predictions for the same rows.")
    ] = None,
    *,
    model_path: Annotated[
        str | None, option("--model MODEL", "Predict with this model, and check it for drift.")
    ] = None,
    coverage: Annotated[
        float | None,
        option(
            "--coverage P",
            "Check joint prediction intervals of this coverage; by default the fit's, or 0.9.",
        ),
    ] = None,
    delay: Annotated[
        str | None,
        option(
            "--replay DELAY",
            "Update the model with each result, this long after its time: 30, 2h.",
            "A process log",
        ),
    ] = None,
    lab: options.Lab = None,
    report: options.Report = None,
    columns: options.Scored,
    reading: options.Reading,
    output: options.Output,
) -> None:
    """Score predictions, or check a model in service, against measured values.

    Columns are matched by name and rows by position. An empty cell in TRUTH does not count. On
    rows that a model was fitted to, its errors look smaller than they are.

    \b
    Example:
      mtreg score measured.csv predictions.csv
      mtreg score measured.csv --model plant.mtr --time date
      mtreg score log.csv --model sensor.mtr --replay 2h
    """
    from mtreg.cli.outputs import check_outputs
    from mtreg.cli.scoring import score_model, score_table

    options.check_coverage(coverage)
    for source in filter(None, (truth, predictions, model_path, lab)):
        check_outputs(source, report=report)
    if model_path is not None and predictions is None:
        check = score_model(truth, model_path, columns, reading, coverage, lab=lab, delay=delay)
    elif predictions is None or model_path is not None:
        raise InputError("Give either a table of predictions or --model MODEL, after the truth.")
    elif coverage is not None:
        raise InputError(
            "--coverage checks a model's prediction intervals. Give --model MODEL, or leave it out."
        )
    elif delay is not None or lab is not None:
        flag = "--lab" if delay is None else "--replay"
        raise InputError(f"{flag} is for a model in service. Give --model MODEL, or leave it out.")
    else:
        check = score_table(truth, predictions, columns, reading)

    warn(*check.warnings())
    if report is not None:
        from mtreg.report.service import write_service_report

        label = Path(model_path or str(predictions)).name
        write_service_report(
            check, report, title=Path(truth).name, model_name=label, findings=findings_so_far()
        )
    if output.as_json:
        show_json(check.to_dict() | {"report": report, "warnings": warnings_so_far()})
        return
    _show_check(check)
    if check.by_period:
        _show_periods(check.by_period)
    if report is not None:
        show(f"\nWrote the report to {report}")


def _show_check(check: "ServiceCheck") -> None:
    scores, inside, unusual, drifted = check.overall
    show(f"Errors on {counted(scores.n_rows, 'row')}:")
    show_scores(scores)
    if (replayed := check.replayed) is not None:
        without = ", ".join(
            f"{printable(name)} {number(rmse)}"
            for name, rmse in zip(scores.targets, replayed.without_updates.rmse, strict=True)
        )
        show()
        show_paragraph(
            f"Each result was given to update {replayed.delay} after its time. "
            f"Without updates, the RMSE is: {without}."
        )
    if drifted is not None and scores.as_field is not None:
        show(f"\nDrift since fitting: in {len(drifted):,} of {len(scores.targets):,} targets.")
    elif check.reference is not None and drifted is not None:
        show("\nBeside the held-out errors at fitting:")
        rows = [
            [target, number(now), number(then), "yes" if target in drifted else "no"]
            for target, now, then in zip(
                scores.targets, scores.rmse, check.reference.rmse, strict=True
            )
        ]
        show_table(["target", "RMSE now", "at fitting", "drift"], rows, left=(0, 3))
    if inside is not None or unusual is not None:
        show()
    if inside is not None:
        percent = 100 * (check.coverage or 0)
        show(f"Rows inside their {percent:g}% joint prediction interval: {inside:.1%}")
    if unusual is not None:
        show(f"Unusual rows: {unusual:.1%} (about 1% of ordinary rows are)")


def _show_periods(by_period: dict[str, "Figures"]) -> None:
    rows = [[period, *(cell for _, cell in _cells(each))] for period, each in by_period.items()]
    headings = [heading for heading, _ in _cells(next(iter(by_period.values())))]
    show("\nBy period:")
    show_table(["period", *headings], rows)


def _cells(figures: "Figures") -> list[tuple[str, str]]:
    """Return a period's figures as text, each with its column heading."""
    scores, inside, unusual, drifted = figures
    cells = [("rows", f"{scores.n_rows:,}"), ("RRMSE", ratio(scores.overall["rrmse"]))]
    if len(scores.targets) <= _MOST_TARGETS_ACROSS:
        for target, rmse, bias in zip(scores.targets, scores.rmse, scores.bias, strict=True):
            cells += [(f"{target} RMSE", number(rmse, 3)), ("bias", number(bias, 2))]
    shares = {"coverage": inside, "unusual": unusual}
    cells += [(heading, f"{share:.0%}") for heading, share in shares.items() if share is not None]
    if drifted is not None:
        cells.append(("drift", f"{len(drifted)} of {len(scores.targets)}" if drifted else "no"))
    return cells
