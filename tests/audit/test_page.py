"""The page in a real browser."""

import base64
import io
import re
import shutil
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from hgr_plugins.audit import audit

GROUPS = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(2)>',
    "$x^$ _y",
    "Ж" * 70,
    "{{ 7 * 7 }}",
    "f",
]
COLUMN = "</code><script>alert(3)</script>"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the dev extra")
    if not (program := next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)):
        pytest.skip("Chromium is not on the PATH; on Debian, apt-get install chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="module")
def awkward(loans):
    """Every part of the page, with names that are markup."""
    groups = np.array(GROUPS)[(loans["proxy"].rank(method="first").to_numpy(int) - 1) // 150]
    table = loans.drop(columns=["sex", "race"]).rename(columns={"proxy": COLUMN}).assign(**{"<i>": groups})
    roles = {"label": "repaid", "decision": "approved", "score": "score", "positive": "yes"}
    return audit(table, attribute="<i>", title="</title><script>alert(4)</script>", min_ratio=0.8, **roles)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a page on a phone that is offline, and record what it asks for and what goes wrong."""
    context = browser.new_context(viewport={"width": 360, "height": 700}, offline=True)

    def open_page(text):
        (file := tmp_path / "report.html").write_text(text, encoding="utf-8")
        seen = SimpleNamespace(page=context.new_page(), requests=[], trouble=[], address=file.as_uri())
        seen.page.on("request", lambda request: seen.requests.append(request.url))
        for event in ("console", "pageerror"):
            seen.page.on(event, lambda one: seen.trouble.append(str(one)))
        seen.page.goto(seen.address)
        return seen

    yield open_page
    context.close()


@pytest.mark.parametrize("which", ["report", "awkward"])
def test_it_stands_alone_and_fits_a_phone_and_paper(visit, request, which):
    seen = visit(request.getfixturevalue(which).html)
    page = seen.page
    assert [url for url in seen.requests if not url.startswith("data:")] == [seen.address]
    assert not seen.trouble
    assert page.locator("h2").first.inner_text() == "Findings"
    widths = page.eval_on_selector_all("img", "all => all.map(one => one.naturalWidth)")
    assert len(widths) >= 4 and min(widths) > 300
    sizes = "all => all.map(one => parseFloat(getComputedStyle(one).fontSize))"
    assert min(page.eval_on_selector_all("body *", sizes)) >= 12
    overflow = "all => Math.max(...all.map(one => one.scrollWidth - one.clientWidth))"
    assert page.eval_on_selector_all("html, .scroll, pre", overflow) <= 1
    page.set_viewport_size({"width": 700, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    assert page.eval_on_selector_all("html", overflow) == 0


def test_a_picture_from_another_file_would_be_noticed(visit, report):
    assert visit(report.html.replace("<h1>", '<img src="other.png"><h1>')).trouble


def test_names_stay_text(visit, awkward):
    page = visit(awkward.html).page
    assert page.locator("script, i, [onerror]").count() == 0
    assert {*GROUPS, COLUMN} <= {text.strip() for text in page.locator("tbody th").all_inner_texts()}
    assert page.title() == "</title><script>alert(4)</script>" and COLUMN in page.locator("pre").inner_text()


def test_groups_differ_without_colour(visit, awkward):
    page = visit(awkward.html).page
    keys = page.locator(".shape").first.locator("figcaption svg").all()
    greys = [np.asarray(Image.open(io.BytesIO(key.screenshot())).convert("L"))[3:9, 3:15] for key in keys]
    looks = [np.array([grey.mean(), grey.std()]) for grey in greys]
    assert len(looks) == 6 and min(abs(a - b).max() for a, b in combinations(looks, 2)) > 25
    drawing = base64.b64decode(page.locator("img").first.get_attribute("src").partition(",")[2]).decode()
    markers = re.findall(r'<path id="m\w+" d="([^"]+)"[^>]*stroke: #(?!000000)', drawing)
    assert len(set(markers)) == len(GROUPS)


def test_a_notebook_shows_the_same_page(visit, awkward):
    seen = visit(f'<!doctype html><meta charset="utf-8">{awkward._repr_html_()}')
    frame = seen.page.frame_locator("iframe")
    assert frame.locator("h1").inner_text() == "</title><script>alert(4)</script>"
    assert frame.locator("img").count() == 4
