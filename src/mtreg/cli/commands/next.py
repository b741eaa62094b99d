from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from mtreg.base.errors import InputError
from mtreg.cli import options
from mtreg.cli.options import argument, option
from mtreg.cli.planning import PlanSeed, question_of, show_answer

if TYPE_CHECKING:
    from mtreg.io.loaded import ReadOptions

_DEFAULTS = {"n": 8, "explore": True}


def next_runs(
    plan_path: Annotated[str, argument("PLAN.toml", "What can be varied, and what is wanted.")],
    runs: Annotated[
        list[str] | None, argument("[RUNS]...", "The runs so far, in one table or several.")
    ] = None,
    *,
    count: Annotated[int | None, option("-n N", "How many runs; 8 by default.", min=1)] = None,
    path: Annotated[
        str | None,
        option("-o --output FILE", "A run sheet (.xlsx), or a .csv, .tsv or .parquet file."),
    ] = None,
    report: options.Report = None,
    reading: options.Reading,
    seed: PlanSeed = None,
    output: options.Output,
) -> None:
    """Choose the next runs of a campaign, from its plan and the runs so far.

    The first runs fill the space, and later ones are those that a model expects to gain most. A
    run whose targets are empty is under way, and the word "failed" marks one that gave no result.
    The tables of runs are only read.

    \b
    Example:
      mtreg next plan.toml -o round1.xlsx
      mtreg next plan.toml round1.xlsx -o round2.xlsx --report campaign.html
    """
    from mtreg.base.findings import warn_of
    from mtreg.cli.outputs import check_outputs, files_of
    from mtreg.design.campaign import next_round
    from mtreg.design.campaign_setup import Campaign
    from mtreg.design.plan import Plan
    from mtreg.io.writing import check_table_output, write_table

    plan, sources = Plan.read(plan_path), runs or []
    inputs = [*plan.files, *files_of(sources)]
    if len({file.resolve() for file in files_of(sources)}) < len(sources):
        raise InputError("A table of runs is named twice. Give each once.")
    if path is not None:
        check_table_output(path, inputs=inputs)
    for file in inputs:
        check_outputs(str(file), report=report)
    question = question_of(_DEFAULTS | plan.arguments, n=count, random_state=seed)
    campaign = Campaign.read(sources, question, reading.options())
    if path is not None:
        _refuse_to_lose_results(path, campaign.targets, reading.options())
    found = next_round(campaign)
    warn_of(found.findings)

    if report is not None:
        from mtreg.report.campaign import write_campaign_report

        write_campaign_report(campaign, found, plan.text, report, Path(plan_path).name)
    if path is not None and Path(path).suffix.lower() == ".xlsx":
        from mtreg.report.run_sheet import write_run_sheet

        write_run_sheet(found, plan.text, path)
    elif path is not None or not output.as_json:
        write_table([found.rows], path)
    show_answer(found, path, output, report=report)


def _refuse_to_lose_results(path: str, targets: list[str], reading: "ReadOptions") -> None:
    """Refuse to replace a run sheet that holds results, as repeating an old command would."""
    from mtreg.design.sheets import Sheet

    filled = []
    with suppress(InputError):  # a file that is no table holds no results
        if Path(path).is_file() and (sheet := Sheet.read(path, reading)):
            present = [sheet.find(name) for name in targets if sheet.has(name)]
            filled = [name for name in present if sheet.table[name].is_not_null().any()]
    if filled:
        raise InputError(
            f"{path!r} holds results for {filled[0]!r}, which would be lost. Choose another name, "
            "and give that file as the runs."
        )
