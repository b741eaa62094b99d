"""Running the examples of a page of the manual, as `test_docs.py` describes."""

import doctest
import math
import re
import warnings
from pathlib import Path

from command_line import attempt

from mtreg import DataWarning

BLOCK = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"(-?\d+(?:\.\d+)?)")
COMMAND = re.compile(r"^\$ mtreg (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def run_python(code, namespace, place):
    if ">>>" not in code:
        exec(compile(code, place, "exec"), namespace)
        return
    test = doctest.DocTestParser().get_doctest(code, namespace, place, place, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(test, clear_globs=False).failed
    namespace.update(test.globs)


def run_console(block, checks_output):
    for line, shown in COMMAND.findall(block.replace("\\\n", "")):
        outcome = attempt(re.sub(r"\s+# .*", "", line))
        assert outcome.status == (2 if shown.startswith("Error:") else 0), (line, outcome.err)
        if checks_output:
            check_output(shown, outcome.err + outcome.out)


def check_output(shown, printed):
    """Require each line that the page shows, but for "...", with figures that agree within 3%."""
    lines = printed.splitlines()
    for line in filter(None, map(str.strip, shown.splitlines())):
        if line != "...":
            assert any(agree(line, other) for other in lines), f"{line}\nis not in\n{printed}"


def agree(shown, printed):
    """A line that ends in "..." has to agree only up to there."""
    ours, theirs = (NUMBER.split(" ".join(line.split())) for line in (shown, printed))
    if ours[-1].endswith("..."):
        start = ours.pop().removesuffix("...")
        if len(theirs) <= len(ours) or not theirs[len(ours)].startswith(start.rstrip()):
            return False
        theirs = theirs[: len(ours)]
    if len(ours) != len(theirs) or ours[::2] != theirs[::2]:
        return False
    return all(map(are_close, ours[1::2], theirs[1::2]))


def are_close(shown, printed):
    """Another machine may also change the last digit of a figure that has decimals."""
    last_digit = 10.0 ** -len(shown.partition(".")[2]) if "." in shown else 0
    return math.isclose(float(shown), float(printed), rel_tol=0.03, abs_tol=2 * last_digit)


def run_examples(text, name, request, checks_output=False):
    """Run the page's examples from top to bottom, in the current folder."""
    blocks = [
        block for block in BLOCK.findall(text) if re.match("python|console|csv |toml ", block[0])
    ]
    if any(re.search(r"dataset:(?!demo\b)[a-z]", code) for _, code in blocks):
        request.getfixturevalue("standard_sets")  # or skip, rather than download
    namespace = {"__name__": "example"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # real data has its flaws
        for number, (language, code) in enumerate(blocks, start=1):
            if language == "python":
                run_python(code, namespace, f"{name}, example {number}")
            elif language == "console":
                run_console(code, checks_output)
            else:
                Path(language.split('"')[1]).write_text(code, encoding="utf-8")
