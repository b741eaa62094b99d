"""Figures for files: no pyplot, no settings left behind, and users' text drawn as it is."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib import font_manager, style
from matplotlib.figure import Figure
from matplotlib.text import Text

from mtreg.base.atomic import check_writable, replacing
from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding, warn_of
from mtreg.base.text import printable

INK = "#1c2430"
MUTED = "#5b6675"
ACCENT = "#1f66b3"
CONTRAST = "#b8501a"

# Without its date, the same figure is the same file.
_METADATA: dict[str, dict[str, Any]] = {
    ".png": {},
    ".svg": {"Date": None},
    ".pdf": {"CreationDate": None},
}
# What Linux, Windows and macOS install for the scripts that matplotlib's own font lacks.
_FALLBACK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "WenQuanYi Zen Hei",
    "Microsoft YaHei",
    "Yu Gothic",
    "Malgun Gothic",
    "Hiragino Sans GB",
    "Apple SD Gothic Neo",
    "Arial Unicode MS",
)


def check_figure_path(path: str | os.PathLike[str]) -> None:
    """Refuse a path that cannot take a figure."""
    if Path(path).suffix.lower() not in _METADATA:
        raise InputError(
            f"Cannot tell the kind of picture from {str(path)!r}. "
            f"End its name with one of {quoted(_METADATA)}."
        )
    check_writable(path)


@contextmanager
def drawing(path: str | os.PathLike[str], *, size: tuple[float, float]) -> Iterator[Figure]:
    """Yield a figure of `size` inches, and save it to `path` if the block succeeds.

    The saved picture grows to hold text that reaches beyond the figure. Control characters are
    spelled out, except in tick labels, which matplotlib sets as it draws: use `printable` there.
    """
    check_figure_path(path)
    suffix = Path(path).suffix.lower()
    with style.context(["default", _settings()]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=size)
        yield figure
        texts = figure.findobj(Text)
        for text in texts:
            text.set_text("\n".join(map(printable, text.get_text().split("\n"))))
        with replacing(path) as scratch:
            figure.savefig(scratch, format=suffix[1:], metadata=_METADATA[suffix])
    if suffix != ".svg":  # there the viewer's fonts draw the text
        _warn_of_missing_glyphs("".join(text.get_text() for text in texts))


def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)]


def _settings() -> dict[str, Any]:
    return {
        "text.parse_math": False,
        "text.color": INK,
        "font.family": [*_fonts(), "sans-serif"],
        "svg.fonttype": "none",
        "svg.hashsalt": "mtreg",
        "savefig.bbox": "tight",
        "savefig.dpi": 160,
        "axes.edgecolor": MUTED,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }


def _warn_of_missing_glyphs(text: str) -> None:
    missing = set(map(ord, text)) - {ord("\n")}
    for name in _fonts():
        if missing:
            missing -= font_manager.get_font(font_manager.findfont(name)).get_charmap().keys()
    if missing:
        characters = quoted(map(chr, sorted(missing)))
        message = f"No installed font has {characters}, so the picture shows boxes."
        remedy = "Save it as .svg, which leaves the fonts to the viewer."
        warn_of([Finding("missing characters", message, remedy)])
