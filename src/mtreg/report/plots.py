"""The geometry of the report's plots. Their text is left to the page, where it can wrap."""

import base64
import io
import math
from typing import NamedTuple

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator

from mtreg.numerics.arrays import Floats
from mtreg.report.drawing import ACCENT, CONTRAST

SIDE = 500  # the side of a plot, in its own whole-number coordinates

_STRETCHES = 24
_HEAT = LinearSegmentedColormap.from_list("heat", [CONTRAST, "white", ACCENT]).with_extremes(
    bad="#d5d9df"
)


class Axis(NamedTuple):
    """A range from one round number to another, cut into equal steps."""

    low: float
    high: float
    labels: list[str]

    @property
    def crowding(self) -> str:
        """How much room the labels need. Where room is lacking, the page shows only the ends."""
        characters = max(map(len, self.labels)) * len(self.labels)
        if characters <= 12:
            return "loose"
        return "tight" if characters <= 20 else "crowded"

    def place(self, values: Floats) -> list[int]:
        return np.rint((values - self.low) / (self.high - self.low) * SIDE).astype(int).tolist()


class Scatter(NamedTuple):
    x: Axis
    y: Axis
    points: str  # each is an SVG path
    grid: str
    ideal: str  # where the points of a perfect model would lie
    density: str  # "sparse", "medium" or "dense"
    trend: str = ""


def predicted_against_actual(actual: Floats, predicted: Floats) -> Scatter:
    both = axis_for(np.concatenate([actual, predicted]))
    return _scatter(both, actual, both, predicted, ideal=f"M0 {SIDE}L{SIDE} 0")


def shares_against_chances(chances: Floats, shares: Floats) -> Scatter:
    """Draw a reliability diagram, in which true chances lie on the diagonal."""
    percent = Axis(0, 1, ["0%", "50%", "100%"])
    plot = _scatter(percent, chances, percent, shares, ideal=f"M0 {SIDE}L{SIDE} 0")
    return plot._replace(trend=_line(percent.place(chances), percent.place(shares)))


def residuals_against_predicted(actual: Floats, predicted: Floats) -> Scatter:
    return _residuals_against(axis_for(predicted), predicted, actual - predicted)


def residuals_against_time(moments: Floats, residuals: Floats, *, has_dates: bool) -> Scatter:
    """Draw residuals in time, with a running median, which the largest errors do not bend."""
    x = _date_axis(moments) if has_dates else axis_for(moments)
    plot = _residuals_against(x, moments, residuals)
    stretches = np.array_split(np.argsort(moments), np.clip(len(moments) // 15, 1, _STRETCHES))
    across, up = (
        axis.place(np.array([np.median(values[rows]) for rows in stretches]))
        for axis, values in ((x, moments), (plot.y, residuals))
    )
    return plot._replace(trend=_line(across, up))


class Area(NamedTuple):
    y: Axis
    outline: str
    grid: str


def area(heights: Floats) -> Area:
    """Draw the area under evenly spaced heights, with a grid line at each quarter of the way."""
    y = axis_for(np.append(heights, [0, 1e-3]), most_steps=2)
    spots = zip(np.linspace(0, SIDE, len(heights)), y.place(heights), strict=True)
    outline = "".join(f"L{across:.1f} {SIDE - up}" for across, up in spots)
    return Area(y, f"M0 {SIDE}{outline}V{SIDE}", grid_lines(5, len(y.labels)))


def grid_lines(n_upright: int, n_level: int) -> str:
    upright = [f"M{at:.0f} 0V{SIDE}" for at in np.linspace(0, SIDE, n_upright)]
    level = [f"M0 {at:.0f}H{SIDE}" for at in np.linspace(0, SIDE, n_level)]
    return "".join(upright + level)


def axis_for(values: Floats, *, most_steps: int = 4) -> Axis:
    low, high = float(values.min()), float(values.max())
    if high - low <= 1e-13 * max(abs(low), abs(high)):
        margin = abs(high) / 10 or 1
        low, high = low - margin, high + margin
    # The locator takes very small numbers for zero, so it works on the range scaled to about 1.
    unit = 10.0 ** math.floor(math.log10(high - low))
    locator = MaxNLocator(most_steps, steps=[1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10])
    return _axis(np.asarray(locator.tick_values(low / unit, high / unit)) * unit)


def heat_colour(correlation: float) -> str:
    """Return a correlation's colour, as a tint that dark text stays readable on."""
    return to_hex(_HEAT(0.5 + 0.3 * correlation))


def heat_image(correlations: Floats, *, most_pixels: int = 400) -> str:
    """Encode a matrix as a data URL, with one pixel per cell. A large one is thinned evenly."""
    step = math.ceil(len(correlations) / most_pixels)
    picture = io.BytesIO()
    cells = correlations[::step, ::step]
    imsave(picture, cells, cmap=_HEAT, vmin=-1, vmax=1, format="png")
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()


def _residuals_against(x: Axis, xs: Floats, residuals: Floats) -> Scatter:
    upper = axis_for(np.append(np.abs(residuals), 0), most_steps=2)
    reach = max(upper.high, -upper.low)
    y = _axis(np.linspace(-reach, reach, 5))
    return _scatter(x, xs, y, residuals, ideal=f"M0 {SIDE // 2}H{SIDE}")


def _date_axis(seconds: Floats) -> Axis:
    """Make an axis of two equal steps of whole days, or of minutes if the span is short."""
    unit, length = ("D", 86_400) if np.ptp(seconds) > 3 * 86_400 else ("m", 60)
    first = math.floor(seconds.min() / length)
    ticks = first + max(math.ceil((seconds.max() / length - first) / 2), 1) * np.arange(3)
    labels = [str(tick).replace("T", " ") for tick in ticks.astype(f"datetime64[{unit}]")]
    return Axis(float(ticks[0] * length), float(ticks[-1] * length), labels)


def _axis(ticks: Floats) -> Axis:
    """Label the ticks with as few digits as show each one's true value."""
    step, largest = ticks[1] - ticks[0], np.abs(ticks).max()
    shown = np.where(np.abs(ticks) < step / 1000, 0.0, ticks)
    kind = ",.{}f" if 1e-3 <= largest < 1e6 else ".{}g"
    for digits in range(17):
        labels = [format(tick, kind.format(digits)) for tick in shown]
        read_back = np.array([float(label.replace(",", "")) for label in labels])
        if np.abs(read_back - shown).max() < step / 100:
            break
    return Axis(float(ticks[0]), float(ticks[-1]), [label.replace("-", "−") for label in labels])


def _scatter(x: Axis, xs: Floats, y: Axis, ys: Floats, *, ideal: str) -> Scatter:
    # A line of no length with round ends is a dot, in ten bytes.
    spots = sorted(set(zip(x.place(xs), y.place(ys), strict=True)))
    points = "".join(f"M{across} {SIDE - up}h0" for across, up in spots)
    if len(spots) <= 200:
        density = "sparse"
    elif len(spots) <= 800:
        density = "medium"
    else:
        density = "dense"
    return Scatter(x, y, points, grid_lines(len(x.labels), len(y.labels)), ideal, density)


def _line(across: list[int], up: list[int]) -> str:
    return "M" + "L".join(f"{x} {SIDE - y}" for x, y in zip(across, up, strict=True))
