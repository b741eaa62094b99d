from pathlib import Path
from typing import Annotated

from mtreg.cli import options
from mtreg.cli.options import argument, option
from mtreg.cli.terminal import show, show_json


def rank(
    scores: Annotated[
        str,
        argument("SCORES", "A row per data set, its name first, and a column per method."),
    ],
    *,
    test: Annotated[
        str, option("--test NAME", "nemenyi, or wilcoxon for signed ranks with Holm's correction.")
    ] = "nemenyi",
    control: Annotated[
        str | None, option("--control NAME", "Compare the others with this method only.")
    ] = None,
    higher_is_better: Annotated[
        bool, option("--higher-is-better", "For scores such as R². By default they are errors.")
    ] = False,
    alpha: Annotated[float, option("--alpha P", "The significance level.")] = 0.05,
    complete_only: Annotated[
        bool, option("--complete-only", "Leave out the data sets that lack a score.")
    ] = False,
    plot: Annotated[
        str | None,
        option("--plot FILE", "Draw the critical-difference diagram: .svg, .png or .pdf."),
    ] = None,
    reading: options.Reading,
    output: options.Output,
) -> None:
    """Test which methods differ over several data sets.

    Mean ranks, the Friedman and Iman-Davenport tests, and the critical differences of Nemenyi
    and Bonferroni-Dunn, or Wilcoxon's test of each pair. SCORES may also be the folder of a
    benchmark, whose pooled scores are then ranked.

    \b
    Example:
      mtreg rank results/scores.csv --control fca --plot ranks.svg
    """
    from mtreg.evaluation.benchmark import ranking
    from mtreg.evaluation.benchmark.folder import last_call
    from mtreg.io.reading import load_table
    from mtreg.io.writing import check_output

    if plot is not None:
        check_output(plot, inputs=[scores])
    is_benchmark = Path(scores).is_dir() or last_call(scores)
    result = ranking.rank(
        scores if is_benchmark else load_table(scores, reading.options()),
        test=test,
        control=control,
        higher_is_better=higher_is_better,
        alpha=alpha,
        complete_only=complete_only,
    )
    if plot is not None:
        from mtreg.report.rank_diagram import write_rank_diagram

        write_rank_diagram(result, plot)
    if output.as_json:
        show_json(result.to_dict())
    else:
        show(repr(result) + ("" if plot is None else f"\n\nDrew the diagram in {plot}"))
