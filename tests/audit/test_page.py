"""The page in a real browser."""

import base64
import io
import re
import shutil
import subprocess
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hgr_plugins.audit import audit

pytestmark = pytest.mark.end_to_end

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
    return audit(
        table,
        attribute="<i>",
        title="</title><script>alert(4)</script>",
        min_ratio=0.8,
        given="skill",
        **roles,
    )


@pytest.fixture
def visit(browser, tmp_path):
    """Open a page on a phone that is offline, and record what it asks for and what goes wrong."""
    context = browser.new_context(viewport={"width": 360, "height": 700}, offline=True)

    def open_page(text, unfolded=True):
        (file := tmp_path / "report.html").write_text(text, encoding="utf-8")
        seen = SimpleNamespace(page=context.new_page(), requests=[], trouble=[], address=file.as_uri())
        seen.page.on("request", lambda request: seen.requests.append(request.url))
        for event in ("console", "pageerror"):
            seen.page.on(event, lambda one: seen.trouble.append(str(one)))
        seen.page.goto(seen.address)
        if unfolded:
            seen.page.eval_on_selector_all("details", "all => all.forEach(one => one.open = true)")
        return seen

    yield open_page
    context.close()


@pytest.mark.parametrize("which", ["report", "awkward"])
def test_it_stands_alone_and_fits_a_phone_and_paper(visit, request, which):
    seen = visit(request.getfixturevalue(which).html)
    page = seen.page
    assert [url for url in seen.requests if not url.startswith("data:")] == [seen.address]
    assert not seen.trouble
    assert page.locator("h2").first.inner_text() == "Summary"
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


def test_the_first_screen_gives_the_verdict_and_the_contents_lead_on(visit, report):
    page = visit(report.html, unfolded=False).page
    verdicts = [card.locator(".verdict").first for card in page.locator(".card").all()]
    assert [one.inner_text() for one in verdicts] == ["Beyond chance", "Could be chance"]
    assert verdicts[0].bounding_box()["y"] < 700 and page.locator(".card figure").count() == 2
    links = {one.inner_text(): one.get_attribute("href") for one in page.locator("nav a").all()}
    assert "By sex & race" in links
    assert all(page.locator(target).inner_text().startswith(text) for text, target in links.items())
    small = page.locator("tr.small").first
    assert not small.is_visible()
    page.emulate_media(media="print")
    assert small.is_visible()


def test_long_names_stay_apart_in_a_legend(loans):
    names = {
        sex: f"Employees of the regional office, {sex} grade, on a permanent contract"
        for sex in ("Male", "Female")
    }
    page = audit(loans[["sex", "score"]].replace(names), attribute="sex", score="score", threshold=0.5).html
    drawing = base64.b64decode(re.search('base64,([^"]+)', page)[1]).decode()
    assert "Male" in drawing and "Female" in drawing


def test_firefox_draws_the_summary(report, tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not on the PATH; on Debian, apt-get install firefox-esr")
    (file := tmp_path / "report.html").write_text(report.html, encoding="utf-8")
    # An offline profile keeps Firefox from calling its own services.
    settings = {
        "network.dns.disabled": "true",
        "network.proxy.type": 0,
        "network.connectivity-service.enabled": "false",
    }
    (tmp_path / "user.js").write_text("".join(f'user_pref("{k}", {v});\n' for k, v in settings.items()))
    shot = ["--window-size=500,800", "--screenshot", tmp_path / "page.png", file.as_uri()]
    subprocess.run(
        [program, "--headless", "--offline", "--profile", tmp_path, *shot], check=True, timeout=120
    )
    pixels = np.asarray(Image.open(tmp_path / "page.png").convert("RGB"))
    for colour in ((0x8F, 0xB4, 0xD9), (0xF5, 0xD9, 0xB8)):  # the bars, and the verdict
        assert (pixels == colour).all(axis=-1).sum() > 500


@pytest.mark.parametrize("named", [{}, {"subject": "email"}])
def test_the_page_shows_no_person(loans, named):
    table = loans[["sex", "skill", "approved", "repaid"]][:250].assign(
        email=[f"pat{row}@example.org" for row in range(250)]
    )
    table.loc[7, "sex"] = "Nonbinary"
    roles = {"attribute": "sex", "decision": "approved", "label": "repaid"} | named
    once, often = (audit(table.loc[table.index.repeat(times)], **roles) for times in (1, 12))
    assert "@example" not in often.html and "Nonbinary" not in often.html
    assert often.groups.iloc[2].drop(["attribute", "group", "rows", "status"]).isna().all()
    pd.testing.assert_frame_equal(often.groups.drop(columns="rows"), once.groups.drop(columns="rows"))


def test_no_saved_file_names_a_group_of_a_few_people(tmp_path):
    names = ["F", "M"] * 100 + ["Zoe's own answer", "rare", "rare"]
    table = pd.DataFrame({"sex": names, "hired": np.arange(203) % 3 == 0})
    files = audit(table, attribute="sex", decision="hired").save(tmp_path)
    assert not any("Zoe" in file.read_text() for file in files)
    assert pd.read_csv(files[0])["rows"].tolist() == [100, 100, 3]
