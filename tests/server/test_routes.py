"""A real server on loopback, asked as a program would."""

import http.client
import json
import signal
import socket
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import product
from pathlib import Path
from unittest.mock import Mock
from urllib.parse import urljoin

import numpy as np
import polars as pl
import pytest
from command_line import refusal, run
from hypothesis import given
from hypothesis import strategies as st
from serving import serving

import mtreg
from mtreg.base.limits import MAX_REQUEST_BYTES
from mtreg.io.json_rows import json_rows
from mtreg.model.fitted import fitted_model
from mtreg.server.bodies import PredictBody, read_body
from mtreg.server.guards import AllowedHosts
from mtreg.server.listening import Listener
from mtreg.server.served import ServedModel
from mtreg.server.typical_row import typical_row

YIELD = "<b>yield</b>"
ROW = {"heat": 700, "steam": 70, "flow": 5, "line": "south", "day": "2024-03-01", "__proto__": True}
RELEASE_1 = Path(__file__).parents[1] / "release1"


def ask(server, path, body=None, **headers):
    """The status, the answer and its headers."""
    if isinstance(body, dict):
        body = json.dumps(body)
    headers = {"Content-Type": "application/json"} | headers
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)
    try:
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        is_json = response.headers["Content-Type"] == "application/json"
        return response.status, json.load(response) if is_json else None, response.headers
    finally:
        connection.close()


def answer(server, path, body=None):
    status, found, _ = ask(server, path, body)
    assert status == 200, found
    return found


def fault(server, path, body, **headers):
    status, found, _ = ask(server, path, body, **headers)
    assert status == 422, found
    return found["detail"]


@pytest.fixture
def command(folder, tmp_path):
    """A command line for the same model, with ROW as its table."""

    def line(name, row=ROW):
        pl.DataFrame([row]).write_csv(tmp_path / "row.csv")
        return f"{name} {folder / 'plant.mtr'} {tmp_path / 'row.csv'}"

    return line


def test_the_model_is_described(server, plant, folder):
    assert answer(server, "/health") == {"status": "ok"}
    described = answer(server, "/model")
    inputs = {entry["name"]: entry for entry in described["inputs"]}
    assert set(list(inputs)[:3]) == {"flow", "line", "heat"}
    assert (inputs["heat"]["low"], inputs["heat"]["whole"]) == (plant["heat"].min(), True)
    assert inputs["line"]["levels"] == sorted(plant["line"].unique())
    assert inputs["day"]["low"] == "2024-01-01"
    rmse = mtreg.load_evaluation(folder / "plant.mtr").scores.rmse
    assert [target["rmse"] for target in described["targets"]] == list(rmse)


def test_the_schema_has_the_models_own_columns(server):
    schemas = answer(server, "/openapi.json")["components"]["schemas"]
    assert set(schemas["Row"]["required"]) == set(ROW)
    assert schemas["Row"]["properties"]["__proto__"]["type"] == ["boolean", "null"]
    assert schemas["PredictBody"]["properties"]["rows"]["items"]["$ref"].endswith("/Row")
    assert list(schemas["Spec"]["properties"]) == ["ph", YIELD]


def test_predictions_are_the_command_lines(server, command):
    row = ROW | {YIELD: 27.0, "steam": -200}
    options = {"coverage": 0.8, "spec": {"ph": [9.1, None]}, "std": True, "flag": True}
    found = answer(server, "/predict", {"rows": [row], "use_known": True, **options})
    flags = "--coverage 0.8 --spec ph=9.1: --std --flag --use-known --json"
    (printed,) = run(f"{command('predict', row)} {flags}").json()["predictions"]
    assert list(found["rows"][0]) == list(printed)
    assert found["rows"][0] == pytest.approx(printed)
    assert list(answer(server, "/predict", {"rows": [ROW]})["rows"][0]) == ["ph", YIELD]


def test_explanations_are_the_command_lines(server, command, folder):
    printed = run(f"{command('explain')} --row 1 --json").json()
    found = answer(server, "/explain", {"rows": [ROW]})
    assert found["base"] == pytest.approx(printed["base"])
    assert found["contributions"]["ph"] == pytest.approx(printed["contributions"]["ph"])
    printed = run("explain --effect day --json", folder / "plant.mtr").json()
    assert answer(server, "/explain", {"effect": ["day"]})["effects"] == printed["effects"]


def test_suggestions_are_pythons_and_can_be_sent_back(server, model):
    vary = {"flow": {"low": 2, "high": 6.5}, "line": ["north", "south"]}
    arguments = {"spec": {"ph": [8.5, None]}, "maximize": [YIELD], "vary": vary, "n": 2}
    rows = answer(server, "/suggest", arguments)["rows"]
    expected = mtreg.suggest(model, **arguments, random_state=0)
    assert [list(row) for row in rows] == [expected.columns] * 2
    assert [row["heat"] for row in rows] == expected["heat"].to_list()
    again = answer(server, "/predict", {"rows": rows})["rows"]
    assert [row["ph"] for row in again] == pytest.approx([row["ph"] for row in rows])


def test_each_request_gets_its_own_warnings(server):
    def warnings_of(number):
        row = ROW | {"line": f"new {number}"} if number % 2 else ROW
        return answer(server, "/predict", {"rows": [row] * 50})["warnings"]

    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(warnings_of, [*range(40), 1]))
    assert found[:40:2] == [[]] * 20
    assert all(f"'new {number}'" in found[number][0] for number in range(1, 40, 2))
    assert found[40] == found[1]


def test_a_fault_has_the_command_lines_message(server, command):
    lacking = {name: value for name, value in ROW.items() if name != "flow"}
    message = fault(server, "/predict", {"rows": [lacking]})
    assert f"Error: {message}" == refusal(command("predict", lacking))
    message = fault(server, "/predict", {"rows": [ROW], "spec": {"pj": [1, 2]}})
    assert f"Error: {message}" == refusal(f"{command('predict')} --spec pj=1:2")


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/predict", {}, "lacks 'rows'"),
        ("/predict", {"rows": [ROW], "coverge": 0.9}, "Did you mean 'coverage'"),
        ("/predict", {"rows": [ROW], "coverage": 90}, "between 0 and 1"),
        ("/predict", {"rows": [ROW | {"heat": "hot"}]}, "'hot'"),
        ("/predict", {"rows": [ROW | {"heat": [1]}]}, "'rows.0.heat'"),
        ("/predict", {"rows": [ROW | {"heat": 10**400}]}, "18 digits"),
        ("/predict", {"rows": [ROW | {"heat": float("inf")}]}, "infinity"),
        ("/predict", {"rows": [ROW | {"line": "\ud800"}]}, "'rows.0.line'"),
        ("/predict", {"rows": [ROW | {f"x{k}": 0} for k in range(1500)]}, "the limit"),
        ("/predict", {"rows": "plant.csv"}, "'rows"),
        ("/predict", {"rows": [ROW] + [{}] * 250_000}, "250,000 rows"),
        ("/predict", "{'rows': []}", "not valid JSON"),
        ("/predict", b'{"rows": "\xff"}', "UTF-8"),
        ("/predict", "[]", "one JSON object"),
        ("/suggest", {"maximize": ["ph"], "n": 21}, "the limit is 20"),
        ("/suggest", {"maximize": ["ph"] * 7}, "objectives"),
        ("/suggest", {"maximize": ["ph"], "candidates": "plant.csv"}, "'candidates"),
        ("/suggest", {"maximize": ["ph"], "model": "other.mtr"}, "no use for 'model'"),
        ("/explain", {"rows": [ROW, ROW]}, "explains one row"),
        ("/explain", {}, "Give either"),
        ("/explain", {"X": [ROW]}, "no use for 'X'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_in_the_request_is_named(server, path, body, cause):
    assert cause in fault(server, path, body)


ANY_JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", " ", "7", "1e999", "no", "2024-02-30", "\0é"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["ph"]), inner),
    max_leaves=3,
)


@given(st.sampled_from([*ROW, "ph"]), ANY_JSON, st.booleans())
def test_any_cell_is_predicted_or_refused(server, name, cell, use_known):
    body = {
        "rows": [ROW | {name: cell}, ROW],
        "coverage": 0.9,
        "flag": True,
        "use_known": use_known,
    }
    assert ask(server, "/predict", body)[0] in (200, 422)


def test_a_large_body_is_refused_before_it_is_sent(server):
    status, found, _ = ask(server, "/predict", b"", **{"Content-Length": str(2**40)})
    assert (status, "16 MB" in found["detail"]) == (413, True)
    chunks = iter([b" " * MAX_REQUEST_BYTES, b"{}"])
    assert ask(server, "/predict", chunks)[0] == 413


def test_only_the_servers_own_names_are_answered(server):
    for host in ("localhost", f"127.0.0.1:{server.port}", "[::1]:80", "plant.example:443"):
        assert ask(server, "/model", Host=host)[0] == 200
    for host in ("other.example", "localhost.other.example", "192.0.2.1", "localhost:1@x", ""):
        status, found, _ = ask(server, "/model", Host=host)
        assert (status, "--allow-host" in found["detail"]) == (400, True)


def test_beyond_loopback_it_still_checks_names():
    hosts = AllowedHosts.of("0.0.0.0", is_loopback=False)
    assert ("192.0.2.1:8000" in hosts, "other.example" in hosts) == (True, False)


def test_other_sites_get_nothing(server):
    def status_for(**headers):
        return ask(server, "/predict", {"rows": [ROW]}, **headers)[0]

    for origin in ("http://other.example", "http://127.0.0.1:1", "null"):
        assert status_for(Origin=origin) == 403
    assert status_for(**{"Sec-Fetch-Site": "cross-site"}) == 403
    assert status_for(Origin=f"http://127.0.0.1:{server.port}") == 200
    assert status_for(Origin="https://plant.example") == 200  # a proxy that rewrites Host
    headers = ask(server, "/", Origin="http://other.example")[2]
    assert not [name for name in headers if name.lower().startswith("access-control")]
    assert "default-src 'none'" in headers["Content-Security-Policy"]


def test_nothing_names_a_path_that_a_proxys_prefix_would_break(server):
    assert ask(server, "/predict/", {"rows": [ROW]})[0] == ask(server, "/model/")[0] == 200
    (base,) = answer(server, "/openapi.json")["servers"]
    proxied = "https://plant.example/models/a/"
    assert urljoin(f"{proxied}openapi.json", base["url"]) == proxied


def test_head_gives_the_headers_of_get(server):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        for path in ("/health", "/"):  # on one connection, which a stray body would derail
            connection.request("HEAD", path)
            response = connection.getresponse()
            assert (response.status, response.read()) == (200, b"")
            assert response.headers["Content-Length"] == ask(server, path)[2]["Content-Length"]


def test_ipv6_addresses_are_allowed_in_any_spelling():
    hosts = AllowedHosts.of("::1", is_loopback=True, others=["fd00::5", "[FD00:0::6]"])
    assert [f"[fd00::{last}]:8000" in hosts for last in (5, 6, 7)] == [True, True, False]
    with pytest.raises(mtreg.InputError, match="name or address"):
        AllowedHosts.of("::1", is_loopback=True, others=["https://plant.example"])


def test_every_ipv6_address_includes_the_ipv4_ones(model, monkeypatch):
    """The address that is printed, `localhost`, often leads to 127.0.0.1."""
    create_server = Mock(return_value=Mock(getsockname=lambda: ("::", 8000, 0, 0)))
    monkeypatch.setattr(socket, "create_server", create_server)
    listener = Listener(ServedModel("plant", fitted_model(model)), "::", 8000)
    assert "other machines can reach it" in str(*listener.findings)
    assert listener.url == "http://localhost:8000/"
    assert create_server.call_args.kwargs["dualstack_ipv6"]


def start_search(server):
    """Send a long search, and return its connection without waiting for the answer."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)
    body = {"maximize": ["ph", YIELD], "explore": True, "n": 20}
    connection.request("POST", "/suggest", json.dumps(body), {"Content-Type": "application/json"})
    return connection


def test_the_work_for_a_client_that_hangs_up_is_dropped(server):
    process = pytest.importorskip("psutil").Process(server.process.pid)

    def cpu_seconds_of(work):
        before = process.cpu_times().user
        work()
        answer(server, "/explain", {"effect": ["line"]})  # waits behind whatever is left
        return process.cpu_times().user - before

    def abandon_ten():
        connections = [start_search(server) for _ in range(10)]
        answer(server, "/health")
        for connection in connections:
            connection.close()

    with closing(start_search(server)) as connection:
        whole = cpu_seconds_of(lambda: connection.getresponse().read())
    assert cpu_seconds_of(abandon_ten) < whole


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process")
def test_ctrl_c_during_searches_is_quiet(folder, capfd):
    with serving(folder / "plant.mtr") as server, ExitStack() as connections:
        for _ in range(20):
            connections.enter_context(closing(start_search(server)))
        answer(server, "/health")
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(timeout=30) == 130
    assert capfd.readouterr().err.strip() in ("", "Interrupted.")


@pytest.mark.parametrize("row", [b"{},", b"[],", b"10,"])
def test_millions_of_empty_rows_are_refused_without_being_parsed(model, row):
    contents = b'{"rows": [' + row * (MAX_REQUEST_BYTES // 3 - 10) + b"{}]}"
    fitted = fitted_model(model)
    tracemalloc.start()
    try:
        with pytest.raises(mtreg.InputError, match=r"250,000 rows|2,000,000 values"):
            read_body(PredictBody, contents, "application/json", fitted)
        assert tracemalloc.get_traced_memory()[1] < 6 * len(contents)
    finally:
        tracemalloc.stop()


def test_brackets_inside_text_are_not_counted_as_rows(model):
    rows = [ROW | {"line": '\\"[{' * 10_000 + "\\"}] * 20
    contents = json.dumps({"rows": rows}).encode()
    assert read_body(PredictBody, contents, "application/json", fitted_model(model)).rows == rows


def test_a_guessed_recipe_is_answered_like_any_other_row(server, plant):
    def answers_about(row):
        goal = {"maximize": ["ph"], "n": 1}
        questions = [{"candidates": [row]}, {"vary": row}, {"candidates": [row], "explore": True}]
        found = [answer(server, "/suggest", goal | question) for question in questions]
        return [(len(each["rows"]), each["warnings"]) for each in found]

    recipe = json_rows(plant[:1, :6])[0]
    assert answers_about(recipe) == answers_about(recipe | {"flow": recipe["flow"] + 0.001})


@pytest.mark.parametrize(
    "X",
    [
        np.random.default_rng(0).normal(size=(40, 4)).round(2),
        100 * np.random.default_rng(0).dirichlet(np.ones(4), 40),
        np.array([*product([-1.0, 1.0], repeat=3), *[(0, 0, 0)] * 12]),
    ],
    ids=["scattered", "a mixture", "a design with centre points"],
)
def test_the_page_starts_at_an_ordinary_setting_that_was_never_run(X):
    model = mtreg.make_model("br").fit(X, np.random.default_rng(0).normal(X[:, :2]))
    row = typical_row(fitted_model(model))
    assert not np.isclose(X, row).all(axis=1).any()
    assert not model.predict_distribution(row[None]).unusual[0]


@pytest.mark.parametrize("total", [None, 100])
def test_the_page_starts_with_as_few_ingredients_as_a_recipe_has(total):
    """Each recipe has two of six surfactants, and one of three polymers."""
    rng = np.random.default_rng(0)
    choices = ([1, 1, 0, 0, 0, 0], [0.2, 0, 0])
    X = np.hstack([rng.permuted(np.tile(used, (200, 1)), axis=1) for used in choices])
    X *= rng.uniform(5, 10, X.shape)
    if total:
        X *= total / X.sum(axis=1, keepdims=True)
    row = typical_row(fitted_model(mtreg.make_model("br").fit(X, rng.normal(X[:, :2]))))
    assert (np.count_nonzero(row[:6]), np.count_nonzero(row[6:])) == (2, 1)
    assert row.sum() == pytest.approx(X.sum(axis=1).mean(), rel=0.02 if total else 0.1)


def test_earlier_predictions_are_never_taken_for_measurements(folder, plant, tmp_path):
    model, lab, output = folder / "plant.mtr", tmp_path / "lab.csv", tmp_path / "output.csv"
    plant[:20].write_csv(lab)
    run("predict", model, lab, "-o", output, *(f"--keep={name}" for name in plant.columns))
    # A lab's own limits and notes beside a target leave it a measurement.
    extras = {
        f"{name}_{end}": 0 for name in ("ph", YIELD) for end in ("lower", "upper", "measured")
    }
    plant[:20].with_columns(**extras).write_csv(tmp_path / "own.csv")
    first, *others = (
        run("score --json", table, "--model", model).json()["targets"]
        for table in (lab, output, tmp_path / "own.csv")
    )
    assert others == [first, first]


def test_a_clock_time_may_be_sent_as_it_is_written(works_server, works):
    row = json_rows(works[:1, :6])[0]
    rows = [row | {"shift": "14:30"}, row | {"shift": 14.5 * 3600}]
    first, second = answer(works_server, "/predict", {"rows": rows})["rows"]
    assert first == pytest.approx(second)


@pytest.mark.parametrize("path", ["/page/../app.py", "/page/..%2Fapp.py", "/page/x.js", "/docs"])
def test_only_the_pages_own_files_are_served(server, path):
    assert ask(server, path)[0] == 404


def test_an_older_file_predicts_and_says_to_fit_again_for_the_rest(older_server):
    table = pl.read_csv(RELEASE_1 / "new.csv")
    found = answer(older_server, "/predict", {"rows": table.to_dicts()})["rows"]
    printed = run("predict", RELEASE_1 / "plant.mtr", RELEASE_1 / "new.csv").frame()
    np.testing.assert_allclose(pl.DataFrame(found).to_numpy(), printed.to_numpy())
    assert "again" in fault(older_server, "/explain", {"rows": table[:1].to_dicts()})
    assert "again" in fault(older_server, "/suggest", {"maximize": printed.columns[:1]})


def test_a_port_in_use_is_named(server, folder):
    assert f"Port {server.port} is in use" in refusal(
        f"serve --port {server.port}", folder / "plant.mtr"
    )


def test_without_the_extra_it_says_how_to_install_it(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    assert 'pip install ".[serve]"' in refusal("serve", folder / "plant.mtr")
