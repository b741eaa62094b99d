"""The what-if page in real Chromium against a real server, through each of its jobs."""

import re
from contextlib import contextmanager
from urllib.parse import urlencode

import numpy as np
import polars as pl
import pytest
from cut_off_text import FIND_CUT_OFF
from serving import serving
from sklearn.base import clone

import mtreg

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=20_000)

YIELD = "<b>yield</b>"
ROW = {
    "heat": 700,
    "steam": 70,
    "flow": 5,
    "line": "south",
    "day": "2024-03-01",
    "__proto__": "true",
}
ADDRESS = "#" + urlencode({f"x.{name}": value for name, value in ROW.items()})


@contextmanager
def visiting(browser, url, width=1400):
    """The page, which must not fail, open a dialog, break its policy or ask another server."""
    page, faults = browser.new_page(viewport={"width": width, "height": 900}), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
    page.on("request", lambda sent: url.split("#")[0] in sent.url or faults.append(sent.url))
    page.goto(url)
    yield page
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def opened(browser, server):
    with visiting(browser, server.url) as page:
        yield page


@pytest.fixture
def page(opened, model):
    """The same page for all the tests, put back to ROW through its address."""
    # The last test's changes may not be in the address yet, and going to the same one does nothing.
    opened.evaluate("to => { history.replaceState(null, '', '#'); location.hash = to }", ADDRESS)
    expect(labelled(opened, "Value of flow")).to_have_value("5")
    expect(opened.locator("#profiler")).not_to_contain_class("stale")
    shows(opened, "ph", predicted(model)[0])
    return opened


def predicted(model, known=None, **changes):
    return model.predict(ROW | changes, known=known)[0]


def group(page, name):
    return page.get_by_role("group", name=name, exact=True)


def labelled(page, label):
    return page.get_by_label(label, exact=True)


def enter(page, label, text):
    labelled(page, label).fill(text)
    labelled(page, label).press("Enter")


def shows(page, target, value, decimals=None):
    text = f"{value:.{decimals or (2 if target == 'ph' else 1)}f}".replace("-", "−")
    expect(group(page, target).locator("output")).to_have_text(text)


def suggest(page):
    page.get_by_role("button", name="Suggest", exact=True).click()
    expect(page.locator("#suggest")).not_to_contain_class("stale")
    return page.locator("#suggest tr").nth(1)


def upload(page, path):
    page.locator("#file").set_input_files(path)
    expect(page.locator("#file-name")).to_have_text(path.name)


def download(page):
    with page.expect_download() as started:
        page.get_by_role("link", name="Download CSV").click()
    return started.value


@contextmanager
def holding_answers(page, route):
    """Keep the requests to a route waiting until the block ends, and list them."""
    held = []
    page.route(f"**/page/{route}*", lambda request: held.append(request))
    yield held
    page.unroute(f"**/page/{route}*")


def curve(page, input_name, target):
    return page.get_by_role("img", name=f"{target} against {input_name}:")


def test_it_opens_with_the_important_inputs_first_and_the_models_intervals(page, model, plant):
    names = page.locator(".input h3").all_inner_texts()
    assert (set(names[:3]), set(names)) == ({"flow", "line", "heat"}, set(ROW))
    for coverage in (0.9, 0.5):
        page.get_by_label("Intervals").select_option(str(coverage))
        lower, upper = (side[0, 0] for side in model.predict_distribution(ROW).interval(coverage))
        expect(group(page, "ph").locator(".interval")).to_have_text(f"{lower:.2f} to {upper:.2f}")
    low, high = (
        predicted(model, flow=end)[1] for end in (plant["flow"].min(), plant["flow"].max())
    )
    chart = curve(page, "flow", YIELD)
    expect(chart).to_have_accessible_name(re.compile(f"from .?{abs(low):.1f} to {high:.1f}$"))
    assert chart.locator(".band").bounding_box()["height"] > 50


def test_a_drag_redraws_before_the_button_is_released(page, model):
    chart = curve(page, "heat", YIELD)
    before = chart.locator(".band").get_attribute("d")
    box = page.get_by_role("slider", name="flow").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.85 * box["width"], box["y"], steps=4)
    flow = float(labelled(page, "Value of flow").input_value())
    shows(page, YIELD, predicted(model, flow=flow)[1])
    page.mouse.up()
    assert flow > 8
    assert chart.locator(".band").get_attribute("d") != before

    curve(page, "line", "ph").click()  # its middle is the second of three levels
    shows(page, "ph", predicted(model, flow=flow, line="north")[0])


def test_every_kind_of_input_works_by_keyboard(page, model):
    labelled(page, "Value of heat").focus()
    for key in ("Tab", "Tab", "PageUp", "ArrowLeft"):
        page.keyboard.press(key)
    expect(labelled(page, "Value of heat")).to_have_value("709")
    page.get_by_role("slider", name="day").press("ArrowRight")
    expect(labelled(page, "Value of day")).to_have_value("2024-03-02")
    page.get_by_role("combobox", name="line").press("ArrowUp")
    enter(page, "Value of flow", "2,5")
    expected = predicted(model, heat=709, day="2024-03-02", line="north", flow=2.5)
    shows(page, "ph", expected[0])
    shows(page, YIELD, expected[1])


def test_limits_give_the_chance_of_passing(page, model):
    enter(page, "Min ph", "8.9")
    enter(page, f"Max {YIELD}", "27")
    found = model.predict_distribution(ROW)
    both, own = (
        found.probability(spec)[0]
        for spec in ({"ph": (8.9, None), YIELD: (None, 27)}, {"ph": (8.9, None)})
    )
    assert 0.1 < both < own < 0.9
    expect(page.locator("#p-pass")).to_have_text(f"{both:.0%}")
    expect(group(page, "ph")).to_contain_text(f"{own:.0%} within its limits")


def test_an_unusual_setting_is_marked_with_its_cause(page):
    expect(page.locator("#status")).to_contain_text("like the training rows")
    enter(page, "Value of steam", "78")  # in its range, but not with this heat
    expect(page.locator("#status")).to_contain_text(re.compile("^Unusual setting.*steam"))
    expect(group(page, "steam")).to_contain_class("blamed")


def test_a_measured_target_sharpens_the_other(page, model):
    enter(page, f"Measured {YIELD}", "29")
    found = model.predict_distribution(ROW, known={YIELD: 29})
    assert found.mean[0, 0] > predicted(model)[0] + 0.2
    lower, upper = (side[0, 0] for side in found.interval(0.9))
    expect(group(page, "ph").locator(".interval")).to_have_text(f"{lower:.2f} to {upper:.2f}")
    expect(page.locator("#why figure").first).to_contain_text("Measured targets")


def test_why_shows_the_shapley_values(page, model):
    found = mtreg.attribute(model, ROW)
    expect(page.locator("#why")).to_have_attribute("aria-busy", "false")
    lines = page.locator("#why figure").first.locator("tr")
    line = found.values[0, found.columns.index("line"), 0]
    expect(lines.nth(0)).to_have_text(f"Average{found.base[0]:.2f}")
    expect(lines.nth(1)).to_have_text(f"line south{line:+.2f}")


def test_suggestions_keep_locked_inputs_and_load_into_the_controls(page):
    enter(page, "Min ph", "9.2")
    enter(page, "Value of flow", "3.33")
    labelled(page, "Lock flow").check()
    labelled(page, "Direction of the goal").select_option("minimize")
    labelled(page, "Goal").fill("heat")
    page.locator("#where").fill("haet <= 790")
    page.get_by_role("button", name="Suggest").click()
    expect(page.locator("#suggest .warning")).to_contain_text("Did you mean 'heat'")

    page.locator("#where").fill("heat <= 790")
    first = suggest(page)
    labelled(page, "Load suggestion 1").click()
    expect(group(page, "ph").locator("output")).to_have_text(first.locator("b").first.inner_text())
    expect(labelled(page, "Value of flow")).to_have_value("3.33")
    assert 720 < float(labelled(page, "Value of heat").input_value()) < 770


def test_a_table_comes_back_with_predictions(page, model, plant, tmp_path):
    table = plant[:20].drop("ph").with_columns(note=pl.lit("=1+1"), batch=pl.lit("007"))
    table.write_csv(tmp_path / "new.csv", separator=";", decimal_comma=True)
    enter(page, "Min ph", "8")
    upload(page, tmp_path / "new.csv")
    saved = download(page)
    assert saved.suggested_filename == "new-predicted.csv"
    dialect = {"separator": ";", "decimal_comma": True}
    found = pl.read_csv(saved.path(), schema_overrides={"batch": pl.String}, **dialect)
    assert "." not in saved.path().read_text()
    np.testing.assert_allclose(found["ph", YIELD].to_numpy(), model.predict(table))
    assert {"ph_lower", "p_pass", "unusual", f"{YIELD}_measured"} <= set(found.columns)
    assert found["note", "batch"].row(0) == ("'=1+1", "007")
    labelled(page, "Load row 2").press("Enter")
    shows(page, "ph", found["ph"][1])
    expect(labelled(page, "Value of day")).to_have_value(str(table["day"][1]))
    expect(page.locator("#profiler")).to_be_focused()

    table.drop("flow").write_csv(tmp_path / "short.csv")
    page.locator("#file").set_input_files(tmp_path / "short.csv")
    expect(page.locator("#table .warning")).to_contain_text("lacks column 'flow'")


@pytest.mark.filterwarnings("ignore:.*empty cell")
def test_the_address_keeps_the_setting_and_a_phone_shows_it(page, browser, model):
    enter(page, "Value of steam", "")
    enter(page, "Max ph", "9")
    labelled(page, "Lock line").check()
    enter(page, f"Measured {YIELD}", "24")
    expect(page).to_have_url(re.compile("measured.*=24"))
    with visiting(browser, page.url, width=360) as phone:
        shows(phone, "ph", predicted(model, steam=None, known={YIELD: 24})[0])
        expect(labelled(phone, "Lock line")).to_be_checked()
        expect(phone.locator("#summary")).to_contain_text(page.locator("#p-pass").inner_text())
        expect(phone.locator("#why figure")).to_have_count(2)
        assert phone.evaluate("document.documentElement.scrollWidth") == 360


def test_names_and_values_stay_text(page):
    level = "<img src=x onerror=alert(1)>"
    page.get_by_role("combobox", name="line").select_option(level)
    expect(page.locator("#why")).to_contain_text(level)
    expect(page.locator("#why h3").last).to_have_text(YIELD)
    assert page.locator("img, h3 b").count() == 0


def test_faults_are_shown_in_words(page, server):
    status = page.locator("#status")
    enter(page, "Value of heat", "1,250")
    expect(status).to_contain_text("could be 1250 or 1.250")
    enter(page, "Value of heat", "700")
    enter(page, "Min ph", "9")
    enter(page, "Max ph", "8")
    expect(group(page, "ph").locator(".field-fault")).to_contain_text("Min is above Max")
    page.goto(f"{server.url}#x.haet=5&x.line=east&x.heat=650")
    expect(page.locator("#fault")).to_contain_text("“x.haet=5” and “x.line=east”")
    expect(labelled(page, "Value of heat")).to_have_value("650")
    with page.route("**/profile", lambda route: route.abort()):
        enter(page, "Value of heat", "660")
        expect(status).to_contain_text("The server does not answer")


def test_a_loaded_suggestion_has_its_listed_chance_and_interval(page):
    enter(page, "Min ph", "9")
    enter(page, f"Max {YIELD}", "27")
    enter(page, f"Measured {YIELD}", "20")  # of this setting, so not of a suggested one
    page.get_by_label("Intervals").select_option("0.5")
    cells = suggest(page).locator("td")
    expect(page.locator("#suggest tr").first).to_contain_text("50% interval")
    labelled(page, "Load suggestion 1").click()
    expect(labelled(page, f"Measured {YIELD}")).to_have_value("")
    expect(group(page, "ph").locator(".interval")).to_have_text(
        cells.locator(".note").first.inner_text()
    )
    expect(page.locator("#p-pass")).to_have_text(cells.first.inner_text())


def test_suggestions_go_out_of_date_with_what_they_rest_on(page):
    notice = page.locator("#suggest .notice")
    enter(page, "Min ph", "9")
    labelled(page, "Lock flow").check()
    suggest(page)
    enter(page, "Value of heat", "710")  # they do not rest on an input that is free
    expect(notice).to_be_hidden()
    enter(page, "Min ph", "9.5")
    expect(notice).to_contain_text("Out of date")
    enter(page, "Min ph", "9")
    expect(notice).to_be_hidden()
    enter(page, "Value of flow", "2")
    expect(notice).to_contain_text("Out of date")
    expect(page.locator("#suggest .result")).to_have_css("opacity", "0.3")
    labelled(page, "Load suggestion 1").click()
    expect(labelled(page, "Value of heat")).not_to_have_value("710")
    expect(labelled(page, "Value of flow")).to_have_value("2")


def test_a_download_follows_the_limits_and_the_level(page, model, plant, tmp_path):
    plant[:5].write_csv(tmp_path / "five.csv")
    enter(page, "Min ph", "5")
    upload(page, tmp_path / "five.csv")
    assert pl.read_csv(download(page).path())["p_pass"].min() > 0.9
    enter(page, "Min ph", "8")
    page.get_by_label("Intervals").select_option("0.5")
    found, expected = pl.read_csv(download(page).path()), model.predict_distribution(plant[:5])
    np.testing.assert_allclose(found["p_pass"], expected.probability({"ph": (8, None)}))
    np.testing.assert_allclose(found["ph_lower"], expected.interval(0.5)[0][:, 0])

    for text in ("45 MPa", "700,000"):
        enter(page, "Min ph", text)
        expect(group(page, "ph").locator(".field-fault")).to_contain_text(text)
        expect(page.locator("#p-pass")).to_have_text("–")
        expect(page.locator("#download")).to_be_hidden()
        expect(page.locator("#suggest .notice")).to_contain_text(text)
        expect(page).to_have_url(re.compile(re.escape(urlencode({"min.ph": text}))))


def test_the_file_that_was_chosen_last_is_predicted(page, plant, tmp_path):
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    plant[:2].write_csv(first)
    plant[:3].write_csv(second)
    with holding_answers(page, "table"):
        with page.expect_request("**/page/table*"):
            upload(page, first)
        upload(page, second)
        expect(page.locator("#table .result")).to_be_empty()
    expect(page.locator("#table .result")).to_contain_text("Predicted 3 rows")
    plant[:4].write_csv(second)
    upload(page, second)
    expect(page.locator("#table .result")).to_contain_text("Predicted 4 rows")


def test_a_download_that_is_uploaded_again_keeps_its_real_measurements(page, plant, tmp_path):
    plant[:4].drop("ph").write_csv(tmp_path / "lab.csv")
    upload(page, tmp_path / "lab.csv")
    download(page).save_as(tmp_path / "again.csv")
    page.locator("#use-known").check()
    expected = download(page).path().read_text()
    upload(page, tmp_path / "again.csv")
    assert download(page).path().read_text() == expected
    labelled(page, "Load row 1").click()
    expect(labelled(page, f"Measured {YIELD}")).to_have_value(str(plant[YIELD][0]))
    page.locator("#use-known").uncheck()


def test_a_link_shows_only_its_own_numbers_and_slow_answers_are_dimmed(browser, server, model):
    with visiting(browser, server.url, width=360) as page:
        page.goto("about:blank")
        asked = []
        page.on("request", lambda sent: sent.post_data and asked.append(sent.post_data_json["row"]))
        page.goto(server.url + ADDRESS)
        shows(page, "ph", predicted(model)[0])
        assert {row["heat"] for row in asked} == {700}
        with holding_answers(page, "profile"):
            enter(page, "Value of heat", "720")
            for figures in (".reading", "#inputs .charts", "#chance", "#summary span"):
                expect(page.locator(figures).first).to_have_css("opacity", "0.3")
        shows(page, "ph", predicted(model, heat=720)[0])
        expect(page.locator(".reading").first).to_have_css("opacity", "1")


def test_back_undoes_a_reset_and_a_reload_keeps_the_goals(page):
    labelled(page, "Goal").fill("heat")
    page.locator("#where").fill("flow <= 6")
    enter(page, "Min ph", "9")
    page.get_by_role("button", name="Reset").click()
    expect(labelled(page, "Goal")).to_have_value("")
    for step in (page.go_back, page.reload):
        step()
        expect(labelled(page, "Min ph")).to_have_value("9")
        expect(labelled(page, "Goal")).to_have_value("heat")
        expect(page.locator("#where")).to_have_value("flow <= 6")


@pytest.fixture(scope="module")
def works_page(browser, works_server):
    with visiting(browser, works_server.url) as page:
        yield page


def test_clock_times_and_zoned_times_are_typed_as_people_write_them(works_page, folder, works):
    page, model = works_page, mtreg.load(folder / "works.mtr")
    expect(labelled(page, "Value of shift")).to_have_value(re.compile(r"^\d\d:\d\d$"))
    expect(group(page, "logged").locator("h3")).to_have_text("logged (UTC)")
    with page.expect_request(lambda sent: "12:00" in (sent.post_data or "")) as sent:
        enter(page, "Value of shift", "14:30")
        enter(page, "Value of logged", "2024-01-03 14:00+02:00")
    row = sent.value.post_data_json["row"]
    assert (row["shift"], row["logged"]) == (52_200, "2024-01-03T12:00+00:00")
    shows(page, "load", model.predict(row)[0, 1], decimals=2)
    enter(page, "Value of logged", "2024-02-30")
    expect(group(page, "logged").locator(".field-fault")).to_contain_text("not a date")
    expect(group(page, "load").locator("output")).to_have_text("–")
    page.get_by_role("button", name="Reset").click()


def test_a_value_is_matched_with_at_most_so_many_ingredients(works_page, works):
    page, doses = works_page, works.columns[:3]
    labelled(page, "Direction of the goal").select_option("match")
    labelled(page, "Goal").fill("load")
    expect(page.locator(".goal .field-fault")).to_have_text("Type the value to match.")
    labelled(page, "Value to match").fill("16,5")
    labelled(page, "Most ingredients").fill("1")
    for name in doses:
        page.locator("#ingredients").get_by_label(name).check()
    suggest(page)
    labelled(page, "Load suggestion 1").click()
    expect(page.locator("#profiler")).not_to_contain_class("stale")
    assert float(group(page, "load").locator("output").inner_text()) == pytest.approx(16.5, abs=0.2)
    assert [labelled(page, f"Value of {name}").input_value() for name in doses].count("0") >= 2
    page.get_by_role("button", name="Reset").click()


def test_pass_fail_and_graded_targets_are_set_by_their_words(works_page, folder, works, tmp_path):
    page, model = works_page, mtreg.load(folder / "works.mtr")
    labelled(page, "Must be stable").select_option(index=1)
    with page.expect_request(lambda sent: '"body":[' in (sent.post_data or "")) as sent:
        labelled(page, "Min body").select_option("creamy")
    found = model.predict_distribution(sent.value.post_data_json["row"])
    both, stable, creamy = (
        found.probability(spec)[0]
        for spec in (
            {"stable": True, "body": ("creamy", None)},
            {"stable": True},
            {"body": "creamy"},
        )
    )
    assert 0.1 < both < stable < 0.99
    expect(page.locator("#p-pass")).to_have_text(f"{both:.0%}")
    expect(group(page, "stable").locator("output")).to_have_text(f"{found.mean[0, 2]:.0%}")
    expect(group(page, "body").locator(".grades")).to_contain_text(f"creamy {creamy:.0%}")

    listed = suggest(page).locator("td").first.inner_text()
    labelled(page, "Load suggestion 1").click()
    expect(page.locator("#p-pass")).to_have_text(listed)
    assert int(listed.strip(">%")) > 90

    works[:3].write_csv(tmp_path / "works.csv")
    page.locator("#use-known").check()
    upload(page, tmp_path / "works.csv")
    labelled(page, "Load row 1").click()
    expect(labelled(page, "Measured body")).to_have_value(works["body"][0])
    expect(group(page, "body").locator("output")).to_have_text(works["body"][0])
    page.get_by_role("button", name="Reset").click()


@pytest.mark.parametrize("width", [1280, 360])
def test_long_names_large_numbers_and_long_warnings_can_be_read(works_page, works, width):
    page = works_page
    page.set_viewport_size({"width": width, "height": 900})
    for name in works.columns[:3]:
        enter(page, f"Value of {name}", "30")
    expect(page.locator("#status")).to_contain_text(works.columns[2])
    expect(page.locator("#why")).not_to_contain_class("stale")
    assert page.evaluate(FIND_CUT_OFF, "td, th, figure, .target, .input, #status, body") == []
    labels = group(page, "site").locator(".levels bdi").all_inner_texts()
    assert [label[-8:] for label in labels] == [f"number {number}" for number in range(1, 9)]
    page.get_by_role("button", name="Reset").click()


def test_nothing_from_a_replaced_model_looks_current(works_page, folder, works):
    page, output = works_page, group(works_page, "load").locator("output")
    enter(page, "Min load", "12")
    suggest(page)
    expect(page.locator("#profiler")).not_to_contain_class("stale")
    before = float(output.inner_text())
    model = mtreg.load(folder / "works.mtr")
    later = works.with_columns(pl.col("load") + 100)
    mtreg.save(clone(model).fit(later[:, :6], later[:, 6:]), folder / "works.mtr")
    try:
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(page.locator("#suggest .notice")).to_contain_text("Out of date")
        expect(output).to_have_text(re.compile(rf"^{int(before) + 100}\."))
    finally:
        mtreg.save(model, folder / "works.mtr")


def test_700_inputs_and_100_targets_are_reached_by_name(browser, tmp_path):
    rng = np.random.default_rng(0)
    X = pl.DataFrame(rng.normal(size=(60, 700)), schema=[f"nm_{k}" for k in range(700)])
    Y = pl.DataFrame(X.to_numpy()[:, :100] * 10, schema=[f"t{k}" for k in range(100)])
    mtreg.save(mtreg.make_model("br", spectrum=X.columns[300:]).fit(X, Y), tmp_path / "wide.mtr")
    with serving(tmp_path / "wide.mtr") as server, visiting(browser, server.url) as page:
        expect(page.locator(".charts svg").first).to_be_visible()
        assert page.locator("*").count() < 4000
        expect(page.locator("#why")).to_contain_text(re.compile(r"nm_\d+0 to nm_\d+9"))
        page.get_by_role("button", name="Later targets").click()
        expect(page.locator("#target-pages")).to_contain_text("7 to 12 of 100")
        labelled(page, "Find a target").fill("t99")
        labelled(page, "Find an input").fill("NM_699")
        expect(curve(page, "nm_699", "t99")).to_be_visible()
        labelled(page, "Find an input").fill("nm_")
        page.get_by_role("button", name="Less important inputs").click()
        labelled(page, "Find an input").fill("nm_1")
        expect(page.locator(".input h3").first).to_have_text("nm_1")
        expect(curve(page, "nm_1", "t99")).to_be_in_viewport()


def test_an_older_file_predicts_and_says_what_it_lacks(browser, older_server):
    with visiting(browser, older_server.url) as page:
        expect(page.locator("#refit")).to_contain_text("Fit it again")
        output = page.locator(".target output").first
        expect(output).to_have_text(re.compile(r"\d"))
        before = output.inner_text()
        page.locator(".controls input:not([type])").first.fill("1000")
        expect(output).not_to_have_text(before)
        expect(page.locator("#suggest")).to_be_hidden()


@pytest.mark.parametrize("width", [1400, 390])
def test_a_field_is_one_curve_and_its_peak_can_be_limited(browser, tmp_path, width):
    X = np.random.default_rng(0).random((60, 2))
    Y = (1 + X[:, [0]]) * np.exp(-(((np.linspace(0, 1, 600) - X[:, [1]]) / 0.3) ** 2))
    mtreg.save(mtreg.make_model(effort=0.25, random_state=0).fit(X, Y), tmp_path / "field.mtr")
    with (
        serving(tmp_path / "field.mtr") as server,
        visiting(browser, server.url + "#x.x0=0.5&x.x1=0.5", width) as page,
    ):
        expect(page.locator("#field .band")).to_have_attribute("d", re.compile(r"(L\d+ \d+){999}"))
        expect(page.locator(".target")).to_have_count(3)
        expect(group(page, "max(*)").locator("output")).to_have_text(re.compile(r"1\.(49|50)"))
        expect(page.locator("#why figure")).to_have_count(3)
        enter(page, "Max max(*)", "1.2")
        expect(page.locator("#p-pass")).to_have_text("<1%")
        page.get_by_role("button", name="Suggest", exact=True).click()
        page.get_by_role("button", name=re.compile("^Load")).first.click()
        expect(page.locator("#p-pass")).to_have_text(re.compile(r"9\d%"))
