"""report.html in Chromium, at the width of a desktop and of a phone."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

ROWS, DIM = 900, 32
MARKUP = "<script>window.injected=true</script>"
LONG_WORD = "donaudampfschifffahrts" * 5
WORDS = [MARKUP, LONG_WORD, *(f"word{number}" for number in range(2, ROWS))]
WIDTHS = {"desktop": 1200, "phone": 360}
CHARTED = ["classes", "inlp", "control", "weat", "tpr"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("there is no `chromium` on PATH")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=offline)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def report(unskew, tmp_path_factory):
    """The page of a job that fills every section that has a chart."""
    folder, rng = tmp_path_factory.mktemp("page"), np.random.default_rng(0)
    classes, tasks = np.arange(ROWS) % 2, rng.integers(4, size=ROWS)
    vectors = rng.normal(size=(ROWS, DIM)) + rng.normal(size=(2, DIM))[classes] + 0.3 * rng.normal(size=(4, DIM))[tasks]
    columns = {"token": WORDS, "label": np.array(["female", "male"])[classes], "job": [f"job{task}" for task in tasks]}
    pd.DataFrame({**columns, "embedding": list(vectors.astype(np.float32))}).to_parquet(folder / "words.parquet")
    sets = {"x": WORDS[0:12:2], "y": WORDS[1:12:2], "a": WORDS[12:24:2], "b": WORDS[13:24:2]}
    test = {name: {"name": name.upper(), "words": words} for name, words in sets.items()}
    (folder / "planted.json").write_text(json.dumps(test), encoding="utf-8")
    (folder / "asked.txt").write_text("\n".join([*WORDS[:8], "absent"]), encoding="utf-8")

    flags = ["--label-column", "label", "--task-column", "job", "--method", "mp", "--method", "inlp", "--rounds", 3]
    flags += ["--weat", folder / "planted.json", "--neighbours", folder / "asked.txt", "--random-control", 20]
    unskew("debias", folder / "words.parquet", "--out", folder / "out", *flags)
    return (folder / "out" / "report.html").as_uri()


@pytest.fixture(scope="module", params=WIDTHS)
def visit(request, browser, report):
    """The page with all its details open, and what it asked for and complained of."""
    page = browser.new_page(viewport={"width": WIDTHS[request.param], "height": 800}, offline=True)
    seen = SimpleNamespace(page=page, width=WIDTHS[request.param], requests=[], errors=[])
    page.on("request", lambda sent: seen.requests.append(sent.url))
    page.on("pageerror", lambda error: seen.errors.append(str(error)))
    # A request that the page's own policy blocks is never sent, and shows here instead.
    page.on("console", lambda message: seen.errors.append(message.text) if message.type == "error" else None)
    page.goto(report)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    yield seen
    page.close()


def test_it_asks_for_nothing_else(visit, report):
    assert [url for url in visit.requests if not url.startswith("data:")] == [report]


def test_the_console_has_no_error(visit):
    assert visit.errors == []


def test_it_does_not_scroll_sideways(visit):
    assert visit.page.evaluate("document.documentElement.scrollWidth") <= visit.width


def test_every_method_is_in_sight_in_the_table(visit):
    table = visit.page.locator("#methods .scroll").first
    assert table.evaluate("table => table.scrollWidth <= table.clientWidth")
    assert all(table.get_by_role("columnheader", name=name).is_visible() for name in ["original", "mp", "inlp"])


@pytest.mark.parametrize("section", CHARTED)
def test_each_chart_is_drawn_within_the_screen(visit, section):
    charts = visit.page.locator(f"#{section} svg").all()
    assert charts
    for chart in charts:
        assert chart.is_visible()
        box = chart.bounding_box()
        assert box["width"] > 200
        assert box["height"] > 80
        assert 0 <= box["x"] <= visit.width - box["width"]
        assert chart.locator("circle, polyline.line").count() > 0


@pytest.mark.parametrize("section", ["verdict", "methods", "neighbours", "missing", "provenance"])
def test_each_other_section_is_shown(visit, section):
    assert visit.page.locator(f"#{section}").is_visible()


def test_the_first_screen_fits_and_the_rest_is_folded_but_printed(browser, report):
    for width, height in [(1200, 700), (390, 844)]:
        page = browser.new_page(viewport={"width": width, "height": height}, offline=True)
        page.goto(report)
        box = page.locator("#verdict").bounding_box()
        assert box["y"] + box["height"] <= height
        assert page.locator("#verdict svg").count() == 1 and 3 <= page.locator("#findings tr").count() <= 5
        assert not page.locator("#methods table").first.is_visible()
        page.emulate_media(media="print")
        assert page.locator("#methods").bounding_box()["height"] > 300
        page.close()


def test_a_token_of_markup_stays_text(visit):
    assert MARKUP in visit.page.locator("#neighbours").inner_text()
    assert visit.page.locator("script").count() == 0
    assert visit.page.evaluate("window.injected") is None
