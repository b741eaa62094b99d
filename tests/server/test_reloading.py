import json
from urllib.request import Request, urlopen

import polars as pl
from numpy.testing import assert_allclose
from processes import process
from serving import serving

import mtreg


def test_it_takes_rows_with_times_and_follows_its_file(tmp_path):
    t, X, Y = process(500)
    log, path = pl.DataFrame(X).with_columns(t=t), tmp_path / "sensor.mtr"
    model = mtreg.make_model("br", history=True).fit(log[:400], Y[:400], time="t")
    mtreg.save(model, path)
    body = json.dumps({"rows": log[450:460].to_dicts()}).encode()

    with serving(path) as server:

        def predicted():
            request = Request(server.url + "predict", body, {"Content-Type": "application/json"})
            with urlopen(request) as response:
                return pl.DataFrame(json.load(response)["rows"]).to_numpy()

        written = path.read_bytes()
        assert_allclose(predicted(), model.predict(log[450:460]))
        assert path.read_bytes() == written

        mtreg.save(model.update(log[400:450], Y[400:450] + 3), path)
        assert_allclose(predicted(), model.predict(log[450:460]))
        path.write_bytes(b"half a file")
        assert_allclose(predicted(), model.predict(log[450:460]))
