"""Explanations beside shap's, exports in onnxruntime, and the speed and soundness of `mtreg serve`.

    python benchmarks/handing_over.py [PART ...]

The parts are shapley, export, overhead, drag, clients and fuzz; by default all of them. The part
`picture` draws docs/images/what-if.png. They need the dependency groups `test` and `references`,
and Chromium. Each server is started here, on a free loopback port.
"""

import http.client
import io
import json
import shutil
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlencode

import numpy as np
import polars as pl
import psutil

import mtreg
from mtreg.storage.model_file import load_fitted

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
from serving import Server, serving  # noqa: E402

# From the move of a slider to the first frame after the curves have changed.
TIME_A_DRAG = """async () => {
  const slider = document.querySelector("input[type=range]");
  const band = document.querySelector(".input:last-of-type .band");
  const times = [];
  for (let step = 1; step <= 100; step++) {
    const redrawn = new Promise((done) => {
      new MutationObserver(done).observe(band, {attributes: true});
    });
    const start = performance.now();
    slider.value = +slider.min + (slider.max - slider.min) * step / 100;
    slider.dispatchEvent(new Event("input"));
    await redrawn;
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    times.push(performance.now() - start);
  }
  return times;
}"""


def shapley(_: Path) -> None:
    import shap

    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 10))
    Y = np.c_[X[:, :3].prod(axis=1) + X[:, 3], X.max(axis=1), np.sin(X.sum(axis=1))]
    slump = [part.to_numpy() for part in mtreg.read_xy("dataset:slump")]
    cases = {
        "slump, auto": (mtreg.make_model("auto", random_state=0), *slump),
        "200 × 10, auto": (mtreg.make_model("auto", random_state=0), X[:200], Y[:200]),
        "1,500 × 10, a fully grown tree": (mtreg.make_model("pct", significance=1), X, Y),
    }
    for name, (model, X, Y) in cases.items():
        rows = X[:4]
        model.fit(X, Y)
        started = time.process_time()
        ours = mtreg.attribute(model, rows)
        seconds = (time.process_time() - started) / len(rows)
        masker = shap.maskers.Independent(X, max_samples=len(X))
        theirs = shap.explainers.Exact(model.predict, masker)(rows, silent=True)
        print(
            f"{name}: {'exact' if ours.is_exact else 'sampled'}, CPU s a row {seconds:.2f}, "
            f"off by {(abs(ours.values - theirs.values) / Y.std(axis=0)).max():.1e} sd, "
            f"sum off by {abs(ours.predictions - model.predict(rows)).max():.0e}"
        )
    frame = pl.DataFrame(X[:20]).to_pandas()
    model = mtreg.make_model("br").fit(frame, Y[:20])
    values = shap.Explainer(model.predict, frame)(frame[:1], silent=True).values
    print(
        f"shap.Explainer: off by {abs(values - mtreg.attribute(model, frame[:1]).values).max():.0e}"
    )

    X = rng.normal(size=(200, 8)) @ rng.normal(size=(8, 700)) + rng.normal(size=(200, 700))
    model = mtreg.make_model("auto", random_state=0).fit(X, np.tanh(X[:, :3] / 3))
    started = time.process_time()
    mtreg.attribute(model, X[:1])
    print(f"200 × 700, auto: CPU s a row {time.process_time() - started:.2f}")


def export(_: Path) -> None:
    """Errors are in standard deviations of the predictions."""
    from exported import run, untidy_rows
    from stored_models import FOLDER, table, with_spectrum

    rows = untidy_rows().with_columns(pl.col("load").replace(0, -200))

    def error(fitted: Any) -> float:
        expected = fitted.predict(fitted.encoding.read(rows))
        differences = abs(run(mtreg.to_onnx(fitted, exact=True), rows) - expected)
        return (differences / (expected.std(axis=0) + 1e-6)).max()

    older = [error(load_fitted(path)) for path in FOLDER.glob("v1/*.mtr")]
    print(f"{len(older)} files of version 0.1: off by {max(older):.0e}")
    for method, n_rows in [*((name, 60) for name in mtreg.model_names()), ("auto", 5000)]:
        X, Y = table(n_rows)
        X = with_spectrum(X)
        model = mtreg.make_model(
            method,
            categories=["lot"],
            spectrum=X.columns[-6:],
            transforms={"rest": "log"},
            total=(["ph", "rest"], 10),
            bounds={"gain": (-6, 66)},
            random_state=0,
        ).fit(X, Y.with_columns(rest=10 - Y["ph"]))
        print(f"{method}, {n_rows} rows: off by {error(model.fitted_.with_missing(['-200'])):.0e}")


def overhead(path: Path, n_trials: int = 1000) -> None:
    """Both are timed in turns, so that they meet the same load."""
    model, row = mtreg.load(path), slump_rows()[0]
    with serving(path) as server:
        connection, process = connect(server), psutil.Process(server.process.pid)
        calls = [lambda: model.predict(row), lambda: post(connection, {"rows": [row]})]
        calls[1]()
        server_before = sum(process.cpu_times()[:2])
        seconds = np.array([[timed(call) for call in calls] for _ in range(n_trials)])
        in_server = sum(process.cpu_times()[:2]) - server_before
    wall = 1000 * np.median(seconds[:, :, 0], axis=0)
    cpu = 1000 * (seconds[:, :, 1].sum(axis=0) + np.array([0, in_server])) / n_trials
    print(f"One row, median wall ms: {wall[0]:.2f} in Python, {wall[1]:.2f} over HTTP")
    print(f"One row, mean CPU ms: {cpu[0]:.2f} in Python, {cpu[1]:.2f} in the client and server")


def timed(call: Callable[[], Any]) -> tuple[float, float]:
    """Wall and CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    call()
    return time.perf_counter() - wall, time.process_time() - cpu


def drag(path: Path) -> None:
    with showing(path, {"min.SLUMP_cm": 15, "min.Compressive_Strength_Mpa": 35}) as page:
        median, slow, slowest = np.percentile(page.evaluate(TIME_A_DRAG), [50, 95, 100])
    print(f"A drag's redraw: median {median:.0f} ms, 95% within {slow:.0f}, at most {slowest:.0f}")


def clients(path: Path, n_clients: int = 16, seconds: float = 60) -> None:
    options = {"coverage": 0.9, "spec": {"SLUMP_cm": [15, None]}, "flag": True}
    # Every fifth row is unusual, so that warnings could stray into other answers.
    rows = [row | {"Water": 400} if k % 5 == 0 else row for k, row in enumerate(slump_rows())]
    bodies = [{"rows": [row], **options} for row in rows]
    with serving(path) as server:
        expected = [post(connect(server), body) for body in bodies]
        end = time.monotonic() + seconds

        def client(seed: int) -> list[bool]:
            connection, rng, agreements = connect(server), np.random.default_rng(seed), []
            while time.monotonic() < end:
                choice = rng.integers(len(bodies))
                agreements.append(post(connection, bodies[choice]) == expected[choice])
            return agreements

        with ThreadPoolExecutor(n_clients) as pool:
            running, megabytes = pool.map(client, range(n_clients)), []
            for _ in range(6):
                time.sleep(seconds / 6)
                megabytes.append(
                    f"{psutil.Process(server.process.pid).memory_info().rss / 2**20:.1f}"
                )
            agreements = np.concatenate(list(running))
    print(
        f"{n_clients} clients: {len(agreements):,} answers, {(~agreements).sum()} differ or failed"
    )
    print("The server's MB at each sixth of the time:", *megabytes)


def fuzz(_: Path) -> None:
    """On a model with a category, whose searches are quick."""
    with TemporaryDirectory() as folder:
        path = fit("dataset:demo", Path(folder), "-m", "br")
        with serving(path) as server:
            command = [Path(sys.executable).with_name("schemathesis"), "run"]
            options = ["--checks", "not_a_server_error,response_schema_conformance", "--seed", "0"]
            options += ["--max-examples", "100"]
            subprocess.run(
                [*command, f"{server.url}openapi.json", *options], cwd=folder, check=True
            )


def picture(path: Path) -> None:
    from PIL import Image

    setting = {"min.SLUMP_cm": 15, "min.Compressive_Strength_Mpa": 35}
    setting |= {"x.Cemment": 285, "x.Water": 195, "x.Fine_Aggr": 745}
    with showing(path, setting) as page:
        height = page.locator("#why").bounding_box()["y"] - 12
        taken = page.screenshot(clip={"x": 0, "y": 0, "width": 1280, "height": height})
    few_colours = Image.open(io.BytesIO(taken)).convert("RGB").quantize(dither=Image.Dither.NONE)
    few_colours.save(ROOT / "docs" / "images" / "what-if.png", optimize=True)


@contextmanager
def showing(path: Path, setting: dict[str, float]) -> Any:
    from playwright.sync_api import sync_playwright

    with serving(path) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 900}, device_scale_factor=1.5)
        page.goto(f"{server.url}#{urlencode(setting)}")
        page.wait_for_selector("#why figure")
        yield page


def slump_rows() -> list[dict[str, float]]:
    return mtreg.read_xy("dataset:slump")[0].to_dicts()


def connect(server: Server) -> http.client.HTTPConnection:
    return http.client.HTTPConnection("127.0.0.1", server.port)


def post(connection: http.client.HTTPConnection, body: dict[str, Any]) -> Any:
    connection.request("POST", "/predict", json.dumps(body), {"Content-Type": "application/json"})
    response = connection.getresponse()
    assert response.status == 200, response.read()
    return json.load(response)


def fit(table: str, folder: Path, *options: str) -> Path:
    path = folder / f"{table.removeprefix('dataset:')}.mtr"
    command = [sys.executable, "-m", "mtreg", "fit", table, "-o", path, *options]
    subprocess.run(command, check=True, capture_output=True)
    return path


if __name__ == "__main__":
    warnings.simplefilter("ignore", mtreg.DataWarning)
    every = (shapley, export, overhead, drag, clients, fuzz, picture)
    parts = {part.__name__: part for part in every}
    with TemporaryDirectory() as scratch:
        slump = fit("dataset:slump", Path(scratch))
        for name in sys.argv[1:] or list(parts)[:-1]:
            parts[name](slump)
