"""History and updates on four process logs, and the transfer of a calibration between instruments.

    python benchmarks/sensors.py [logs] [static] [transfer] [speed]

It writes the tables and the picture of docs/sensor.md, and the table of docs/spectra.md.
"""

import sys
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import real_tables as real
from pages import DOCS, fill_tables, markdown

import mtreg
from mtreg.evaluation.replay import replay
from mtreg.report.drawing import ACCENT, CONTRAST, INK, drawing

COVERAGE = 0.9
PAGE = DOCS / "sensor.md"


class Forecast(NamedTuple):
    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class Service(NamedTuple):
    """The rows after those of the fit, as three kinds of model predict them."""

    truth: np.ndarray
    results: np.ndarray  # the values that the lab reports, and NaN elsewhere
    training_mean: np.ndarray
    plain: Forecast
    with_history: Forecast
    with_updates: Forecast
    has_history: bool
    fit_ratio: float  # the time of the fit with history=True, over that of the fit without

    def error(self, forecast: Forecast) -> float:
        """Return the aRRMSE."""
        squares = np.nanmean((self.truth - forecast.mean) ** 2, axis=0)
        of_mean = np.nanmean((self.truth - self.training_mean) ** 2, axis=0)
        return np.sqrt(squares / of_mean).mean()

    def coverage(self, forecast: Forecast) -> float:
        is_missed = ((self.truth < forecast.lower) | (self.truth > forecast.upper)).any(axis=1)
        return 1 - is_missed[~np.isnan(self.truth).all(axis=1)].mean()


def in_service(X: np.ndarray, Y: np.ndarray, n_fitted: int, every: int, delay: int) -> Service:
    """Fit `auto` to the first rows. Later, every so many rows have a result, which comes late."""
    t, fitted, later = np.arange(len(X)), slice(n_fitted), slice(n_fitted, None)
    forecasts, seconds = [], []
    for history in (False, True):
        started = time.process_time()
        model = mtreg.make_model("auto", history=history, random_state=0)
        model.fit(X[fitted], Y[fitted], time=t[fitted])
        seconds.append(time.process_time() - started)
        prediction = model.predict_distribution(X[later], time=t[later])
        forecasts.append(Forecast(prediction.mean, *prediction.interval(COVERAGE)))

    results = np.full(Y[later].shape, np.nan)
    results[::every] = Y[later][::every]
    rows = model.fitted_.rows(X[later], t[later])
    forecasts.append(Forecast(*replay(model.fitted_, rows, results, delay, COVERAGE)[:3]))
    return Service(
        Y[later],
        results,
        np.nanmean(Y[fitted], axis=0),
        *forecasts,
        has_history=model.fitted_.history is not None,
        fit_ratio=seconds[1] / seconds[0],
    )


def publish(name: str, heading: list[str], lines: list[list[str]], page: Path = PAGE) -> None:
    table = markdown(heading, lines)
    print(table, flush=True)
    fill_tables(page, {name: table})


def logs() -> None:
    X, Y, _ = real.log("debutanizer")
    mtreg.make_model().fit(X[:60], Y[:60])  # so that the imports are not timed
    lines = []
    for name, log in real.LOGS.items():
        X, Y, _ = real.log(name)
        service = in_service(X, Y, log.n_fitted, log.every, log.delay)
        forecasts = service.plain, service.with_history, service.with_updates
        cells = [f"{service.error(each):.3f} ({service.coverage(each):.0%})" for each in forecasts]
        is_used = "yes" if service.has_history else "no"
        lines.append([name, *cells, is_used, f"{service.fit_ratio:.2f}×"])
        if name == "debutanizer":
            draw(service, log.n_fitted)
    models = ["`--time` alone", "With `--history`", "With both and updates"]
    publish("logs", ["Log", *models, "Lags were chosen", "Time to fit"], lines)


def draw(service: Service, first_row: int) -> None:
    rows = first_row + np.arange(len(service.truth))
    panels = [
        ("Fitted once, without history", service.plain, CONTRAST),
        ("With history, and updated by late lab results", service.with_updates, ACCENT),
    ]
    with drawing(DOCS / "images" / "sensor.png", size=(8, 5)) as figure:
        grid = figure.subplots(2, sharex=True, sharey=True, gridspec_kw={"hspace": 0.3})
        for axes, (title, forecast, colour) in zip(grid, panels, strict=True):
            mean, lower, upper = (part[:, 0] for part in forecast)
            axes.plot(rows, service.truth, color=INK, linewidth=0.8, label="true value")
            axes.plot(rows, mean, color=colour, linewidth=1.2, label="prediction")
            band = {"color": colour, "alpha": 0.2, "linewidth": 0}
            axes.fill_between(rows, lower, upper, label="90% interval", **band)
            axes.set_title(title, loc="left", fontsize=11)
            axes.set_ylabel("butane (scaled)")
            axes.margins(x=0)
        grid[1].plot(rows, service.results, "o", color=INK, markersize=2.2, label="lab sample")
        grid[1].set_xlabel("row of the log")
        grid[1].legend(frameon=False, ncols=4, loc="upper center", bbox_to_anchor=(0.5, -0.27))


def static(n_seeds: int = 5) -> None:
    """Measure what history and updates cost on a linear process without memory or drift."""
    ratios = []
    for seed in range(n_seeds):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1400, 3))
        Y = X @ [[4, 1], [-2, 3], [1, 2]] + rng.normal(size=(1400, 2))
        service = in_service(X, Y, n_fitted=400, every=5, delay=5)
        errors = [service.error(each) for each in (service.with_history, service.with_updates)]
        ratios.append(np.divide(errors, service.error(service.plain)))
    lines = [
        [name, f"{each.mean() - 1:+z.1%}", f"{each.max() - 1:+z.1%}"]
        for name, each in zip(["History", "History and updates"], np.transpose(ratios), strict=True)
    ]
    publish("static", ["Change in the error", "Mean", "Worst seed"], lines)


def transfer() -> None:
    """Calibrate on 60 samples, transfer with the first 10, and test on the last 20."""
    first, *others = map(real.corn, (1, 2, 3))
    lines = []
    for method in ("auto", "pls"):
        fitted = mtreg.make_model(method, random_state=0).fit(first.X[:60], first.Y[:60])
        at_home = fitted.predict(first.X) - first.Y
        for number, (X, Y, _) in enumerate(others, 2):
            errors = fitted.predict(X) - Y
            model = fitted.with_fitted(fitted.fitted_).update(X[:10], Y[:10])
            kinds = errors, errors - errors[:10].mean(axis=0), model.predict(X) - Y, at_home
            rmses = [np.sqrt((each[60:] ** 2).mean(axis=0)).mean() for each in kinds]
            lines.append([f"`{method}`, instrument {number}", *(f"{x:.3f}" for x in rmses)])
    heading = ["Mean RMSE", "Uncorrected", "Bias subtracted", "`update`", "On instrument 1"]
    publish("transfer", heading, lines, DOCS / "spectra.md")


def speed(n_updates: int = 10_000) -> None:
    """Time one update and one prediction of a row, over that of a model without history."""
    X, Y, _ = real.log("debutanizer")
    t = np.arange(1600 + n_updates)
    X, Y = (np.resize(each, (len(t), each.shape[1])) for each in (X, Y))
    lines = []
    for method in ("auto", "br"):
        plain = mtreg.make_model(method, random_state=0).fit(X[:1600], Y[:1600], time=t[:1600])
        model = mtreg.make_model(method, history=True, random_state=0)
        model.fit(X[:1600], Y[:1600], time=t[:1600])
        model.update(X[1600:-300], Y[1600:-300], time=t[1600:-300])
        seconds = np.zeros(3)
        for row in (slice(at, at + 1) for at in t[-300:]):
            marks = [time.process_time()]
            plain.predict(X[row])
            marks.append(time.process_time())
            model.predict(X[row], time=t[row])
            marks.append(time.process_time())
            model.update(X[row], Y[row], time=t[row])
            seconds += np.diff([*marks, time.process_time()])
        plain_row, *others = 1000 * seconds / 300
        cells = [f"{each:.2f} ms ({each / plain_row:.1f}×)" for each in others]
        lines.append([f"`{method}`", f"{plain_row:.2f} ms", *cells])
    publish("speed", ["One row", "Plain prediction", "Prediction with history", "Update"], lines)


if __name__ == "__main__":
    warnings.simplefilter("ignore", mtreg.DataWarning)
    parts = {"logs": logs, "static": static, "transfer": transfer, "speed": speed}
    for part in sys.argv[1:] or parts:
        parts[part]()
