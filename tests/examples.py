"""Running the examples of a page of the manual, as `test_docs.py` describes."""

import doctest
import re
import warnings
from pathlib import Path

from command_line import attempt

from mtreg import DataWarning

BLOCK = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ mtreg (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def run_python(code, namespace, place):
    if ">>>" not in code:
        exec(compile(code, place, "exec"), namespace)
        return
    test = doctest.DocTestParser().get_doctest(code, namespace, place, place, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(test, clear_globs=False).failed
    namespace.update(test.globs)


def run_console(block):
    for line, shown in COMMAND.findall(block.replace("\\\n", "")):
        outcome = attempt(re.sub(r"\s+# .*", "", line))
        assert outcome.status == (2 if shown.startswith("Error:") else 0), (line, outcome.err)


def run_examples(text, name, request):
    """Run the page's examples from top to bottom, in the current folder."""
    blocks = [block for block in BLOCK.findall(text) if re.match("python|console|csv ", block[0])]
    if any(re.search(r"dataset:(?!demo\b)[a-z]", code) for _, code in blocks):
        request.getfixturevalue("standard_sets")  # or skip, rather than download
    namespace = {"__name__": "example"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # real data has its flaws
        for number, (language, code) in enumerate(blocks, start=1):
            if language == "python":
                run_python(code, namespace, f"{name}, example {number}")
            elif language == "console":
                run_console(code)
            else:
                Path(language.split('"')[1]).write_text(code, encoding="utf-8")
