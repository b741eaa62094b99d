"""The README and docs/ are run, and their links followed.

Each page runs from top to bottom in an empty folder: its ```python blocks in one namespace, and
the `$ mtreg` lines of its ```console blocks. A block marked ```csv title="NAME" is saved under
that name. Other blocks are only shown. The output that a page shows must be what is printed.
"""

import re
from pathlib import Path

import pytest
import typer
from examples import BLOCK, run_examples

from mtreg.cli.app import app

ROOT = Path(__file__).parents[1]
DOCS = sorted((ROOT / "docs").glob("*.md"))
RUN = [ROOT / "README.md", *DOCS]
LINKED = [*RUN, *(ROOT / "benchmarks").glob("*.md")]

LINK = re.compile(r"\]\(([^)\s]+)\)")


def read(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", RUN, ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    run_examples(read(page), name_of(page), request, checks_output=True)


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


def test_the_start_page_and_the_menu_lead_to_every_page():
    linked = {link.partition("#")[0] for link in local_links(ROOT / "docs" / "index.md")}
    assert {page.name for page in DOCS} <= {"index.md", *linked}
    assert {page.name for page in DOCS} == set(re.findall(r"\S+\.md", read(ROOT / "mkdocs.yml")))


def test_every_command_and_option_is_documented():
    documented = set(re.findall(r"--[a-z-]+|mtreg \w+", read(ROOT / "docs" / "cli.md")))
    for name, command in typer.main.get_command(app).commands.items():
        flags = {flag for option in command.params for flag in option.opts if flag[:2] == "--"}
        assert {f"mtreg {name}", *flags} <= documented
