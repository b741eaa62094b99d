"""The README and docs/ are run, and their links followed.

Each page runs from top to bottom in an empty folder: its ```python blocks in one namespace, and
the `$ mtreg` lines of its ```console blocks. A block marked ```csv title="NAME" is saved under
that name. Other blocks are only shown.
"""

import doctest
import re
import warnings
from pathlib import Path

import pytest
import typer
from command_line import attempt

from mtreg import DataWarning
from mtreg.cli.app import app

ROOT = Path(__file__).parents[1]
DOCS = sorted((ROOT / "docs").glob("*.md"))
RUN = [ROOT / "README.md", *DOCS]
LINKED = [*RUN, *(ROOT / "benchmarks").glob("*.md")]

BLOCK = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ mtreg (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
LINK = re.compile(r"\]\(([^)\s]+)\)")


def read(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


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


@pytest.mark.parametrize("page", RUN, ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch, request):
    blocks = [
        block for block in BLOCK.findall(read(page)) if re.match("python|console|csv ", block[0])
    ]
    if any(re.search(r"dataset:(?!demo\b)[a-z]", code) for _, code in blocks):
        request.getfixturevalue("standard_sets")  # or skip, rather than download
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # real data has its flaws
        for number, (language, code) in enumerate(blocks, start=1):
            if language == "python":
                run_python(code, namespace, f"{name_of(page)}, example {number}")
            elif language == "console":
                run_console(code)
            else:
                Path(language.split('"')[1]).write_text(code, encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def local_links(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", read(page)))
    return [link for link in LINK.findall(prose) if "://" not in link]


@pytest.mark.parametrize("page", LINKED, ids=name_of)
def test_links_lead_somewhere(page):
    for link in local_links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_and_the_manual_lead_to_every_page():
    linked = {link.partition("#")[0] for link in local_links(ROOT / "README.md")}
    assert {name_of(page) for page in DOCS} <= linked
    assert {page.name for page in DOCS} == set(re.findall(r"\S+\.md", read(ROOT / "mkdocs.yml")))


def test_every_command_and_option_is_documented():
    documented = set(re.findall(r"--[a-z-]+|mtreg \w+", read(ROOT / "docs" / "cli.md")))
    for name, command in typer.main.get_command(app).commands.items():
        flags = {flag for option in command.params for flag in option.opts if flag[:2] == "--"}
        assert {f"mtreg {name}", *flags} <= documented
