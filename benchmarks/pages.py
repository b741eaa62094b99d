"""Putting measured tables into the docs."""

import re
from collections.abc import Mapping
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def markdown(heading: list[str], rows: list[list[str]]) -> str:
    rule = [":--", *["--:"] * (len(heading) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [heading, rule, *rows])


def fill_tables(page: Path, tables: Mapping[str, str]) -> None:
    """Each table goes between the lines <!-- NAME --> and <!-- end -->. The rest stays."""

    def filled(block: re.Match[str]) -> str:
        name = block[1]
        return f"<!-- {name} -->\n\n{tables[name]}\n<!-- end -->" if name in tables else block[0]

    text = re.sub(
        r"<!-- ([\w -]+) -->\n.*?<!-- end -->",
        filled,
        page.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )
    page.write_text(text, encoding="utf-8")
