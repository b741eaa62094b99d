import hashlib
import socket
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import mtreg
from mtreg import InputError
from mtreg.io import datasets

ARFF = b"@relation r\n" + b"".join(b"@attribute %c real\n" % c for c in b"abcde") + b"@data\n"
ARFF += b"1,2,3,4,5\n" * 20_000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        bodies = {"/whole": ARFF, "/cut": ARFF[:100_000], "/corrupt": ARFF.replace(b"5", b"6")}
        if self.path not in bodies:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(ARFF)))
        self.end_headers()
        self.wfile.write(bodies[self.path])

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("MTREG_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(datasets, "cache_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def slump_at(monkeypatch, cache):
    def move(url):
        entry = replace(
            datasets.DATASETS["slump"], url=url, sha256=hashlib.sha256(ARFF).hexdigest()
        )
        monkeypatch.setitem(datasets.DATASETS, "slump", entry)

    return move


def test_downloads_once_and_quietly(server, slump_at, cache, capfd):
    slump_at(f"{server.url}/whole")
    assert not datasets.is_available("slump")
    X, Y = mtreg.read_xy("dataset:slump")
    assert (X.columns, Y.columns) == (["a", "b"], ["c", "d", "e"])
    assert datasets.dataset_path("slump") == cache / "slump.arff"
    assert datasets.is_available("slump")
    assert server.requests == ["/whole"]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("path", "cause"), [("/cut", "cut off"), ("/corrupt", "checksum"), ("/gone", "answered 404")]
)
def test_a_failed_download_leaves_nothing(server, slump_at, cache, path, cause):
    slump_at(server.url + path)
    with pytest.raises(InputError, match=cause):
        datasets.dataset_path("slump")
    assert list(cache.iterdir()) == []


def test_without_a_connection_the_message_says_where_to_put_the_file(slump_at, cache):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/slump.arff"
        slump_at(url)
        with pytest.raises(InputError, match="no connection") as refusal:
            datasets.dataset_path("slump")
        for part in (url, str(cache / "slump.arff"), "MTREG_DATA"):
            assert part in str(refusal.value)
        (cache / "slump.arff").write_bytes(ARFF)
        assert datasets.dataset_path("slump") == cache / "slump.arff"


def test_a_damaged_copy_in_the_cache_is_replaced(server, slump_at, cache):
    slump_at(f"{server.url}/whole")
    cache.mkdir()
    (cache / "slump.arff").write_bytes(ARFF[:500])
    assert datasets.dataset_path("slump").read_bytes() == ARFF


def test_the_users_own_copy_comes_first_and_is_not_checked(server, slump_at, tmp_path, monkeypatch):
    slump_at(f"{server.url}/whole")
    monkeypatch.setenv("MTREG_DATA", str(tmp_path))
    (tmp_path / "slump.arff").write_text("mine")
    assert datasets.dataset_path("dataset:Slump") == tmp_path / "slump.arff"
    assert server.requests == []


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'slump'"):
        datasets.find_dataset("slmup")


def test_the_standard_folds():
    folds = {name: entry.n_folds for name, entry in datasets.STANDARD_SETS.items()}
    assert len(folds) == 18
    others = {name: count for name, count in folds.items() if count != 10}
    assert others == {"rf1": 5, "rf2": 5, "scm1d": 2, "scm20d": 2}


@pytest.mark.parametrize("name", sorted(datasets.DATASETS.keys() - {"rf2", "scm1d"}))
def test_the_listing_matches_the_files(standard_sets, name):
    entry = datasets.DATASETS[name]
    if not datasets.is_available(name):
        pytest.skip(f"there is no {name}.arff in $MTREG_DATA")
    X, Y = mtreg.read_xy(f"dataset:{name}")
    assert (*X.shape, Y.width) == (entry.n_rows, entry.n_inputs, entry.n_targets)
    if name != "demo":
        assert hashlib.sha256(datasets.dataset_path(name).read_bytes()).hexdigest() == entry.sha256
