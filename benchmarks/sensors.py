"""History and updates on four process logs, and the transfer of a calibration between instruments.

    python benchmarks/sensors.py [logs] [transfer] [speed]

It prints the figures of docs/sensor.md.
"""

import sys
import time
import warnings

import numpy as np
import real_tables as real

import mtreg
from mtreg.evaluation.replay import replay


def in_service(name: str, seed: int = 0) -> dict[str, float]:
    """Return the aRRMSE and the coverage on the rows after those of the fit."""
    log = real.LOGS[name]
    X, Y, _ = real.log(name)
    t, fitted, later = np.arange(len(X)), slice(log.n_fitted), slice(log.n_fitted, None)
    truth, figures = Y[later], {}
    of_mean = np.nanmean((truth - np.nanmean(Y[fitted], axis=0)) ** 2, axis=0)

    def add(key: str, mean: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> None:
        figures[key] = np.sqrt(np.nanmean((truth - mean) ** 2, axis=0) / of_mean).mean()
        is_missed = ((truth < lower) | (truth > upper)).any(axis=1)
        figures[f"{key} holds"] = 1 - is_missed[~np.isnan(truth).all(axis=1)].mean()

    for key, history in (("time", False), ("history", True)):
        started = time.process_time()
        model = mtreg.make_model("auto", history=history, random_state=seed)
        model.fit(X[fitted], Y[fitted], time=t[fitted])
        figures[f"{key} seconds"] = time.process_time() - started
        prediction = model.predict_distribution(X[later], time=t[later])
        add(key, prediction.mean, *prediction.interval(0.9))

    results = np.full(truth.shape, np.nan)
    results[:: log.every] = truth[:: log.every]
    rows = model.fitted_.rows(X[later], t[later])
    add("updates", *replay(model.fitted_, rows, results, log.delay, 0.9)[:3])
    return figures


def logs() -> None:
    for name in real.LOGS:
        figures = in_service(name)
        print(name, ", ".join(f"{key} {value:.3f}" for key, value in figures.items()), flush=True)


def transfer() -> None:
    """Calibrate on 60 samples, transfer with the first 10, and test on the last 20."""
    first, *others = map(real.corn, (1, 2, 3))
    for method in ("auto", "pls"):
        fitted = mtreg.make_model(method, random_state=0).fit(first.X[:60], first.Y[:60])
        for number, (X, Y, _) in enumerate(others, 2):
            errors = fitted.predict(X) - Y
            model = fitted.with_fitted(fitted.fitted_).update(X[:10], Y[:10])
            kinds = errors, errors - errors[:10].mean(axis=0), model.predict(X) - Y
            none, bias, update = (np.sqrt((each[60:] ** 2).mean(axis=0)).mean() for each in kinds)
            print(f"{method} instrument {number}: {none:.3f}, bias {bias:.3f}, update {update:.3f}")


def speed(n_updates: int = 10_000) -> None:
    """Time one update and one prediction of a row, over that of a model without history."""
    X, Y, _ = real.log("debutanizer")
    t = np.arange(1600 + n_updates)
    X, Y = (np.resize(each, (len(t), each.shape[1])) for each in (X, Y))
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
        plain_row, predicted, updated = 1000 * seconds / 300
        print(f"{method}: {plain_row:.2f} ms, predict {predicted:.2f} ms, update {updated:.2f} ms")


if __name__ == "__main__":
    warnings.simplefilter("ignore", mtreg.DataWarning)
    parts = {"logs": logs, "transfer": transfer, "speed": speed}
    for part in sys.argv[1:] or parts:
        parts[part]()
