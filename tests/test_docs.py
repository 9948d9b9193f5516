"""The manual's code runs, and prints what its page shows."""

import html
import importlib.util
import json
import re
import shlex
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import hgr_cli
import hgr_plugins.datasets
from hgr_plugins import FairnessWarning

pytestmark = pytest.mark.end_to_end

ROOT = Path(__file__).parents[1]
OPTIONAL = {"lightgbm", "shap", "torch", "pytorch_ood", "domainbed"}
BLOCK = r"^(<!-- not run[^\n]*\n)?```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
NUMBER = r"-?\d+(?:\.\d+)?"
LESSONS = ["README.md", *(f"docs/{p.parent.name}/{p.name}" for p in sorted(ROOT.glob("docs/*/*.md")))]


def steps(page):
    """Return each block's language, code and shown output."""
    found = re.findall(BLOCK, (ROOT / page).read_text(encoding="utf-8"), re.S | re.M)
    return [block[1:] for block in found if not block[0]]


def run_python(code, namespace):
    try:
        exec(code, namespace)
    except ImportError as error:
        if error.name not in OPTIONAL and "pip install" not in str(error):
            raise
        pytest.skip(str(error))
    plt.close("all")


def run_shell(code, capsys):
    for line in code.replace("\\\n", "").splitlines():
        program, *words = shlex.split(line, comments=True)
        if program == "hgr":
            status, (printed, error) = hgr_cli.main(words), capsys.readouterr()
            if re.search("cannot be loaded|pip install", error):
                pytest.skip(error)
        else:
            pytest.importorskip("domainbed.algorithms", reason="needs DomainBed's checkout")
            command = shlex.quote(sys.executable) + line.removeprefix("python")
            done = subprocess.run(command, shell=True, capture_output=True, text=True)
            status, printed, error = done.returncode, done.stdout, done.stdout + done.stderr
        assert status == 0, error
        print(printed)


def agrees(shown, printed):
    """The words must be the same. Shares may differ a little between machines, and so may counts."""
    if re.sub(NUMBER, "0", shown).split() != re.sub(NUMBER, "0", printed).split():
        return False
    pairs = zip(*(map(float, re.findall(NUMBER, line)) for line in (shown, printed)), strict=True)
    return all(abs(a - b) <= (0.015 if abs(a) <= 1 else max(3, 0.05 * abs(a))) for a, b in pairs)


def continuation(page):
    """The recipe for one's own images goes on into a tutorial, which then prints other figures."""
    blocks = steps("docs/tutorials/two-sites.md")[1:] if page.endswith("own-images.md") else []
    return [(language, code, "...") for language, code, _ in blocks]


@pytest.mark.parametrize("page", [page for page in LESSONS if steps(page)])
def test_a_lesson_prints_what_it_shows(page, monkeypatch, tmp_path, capsys, recwarn):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, code, shown in steps(page) + continuation(page):
        run_python(code, namespace) if language == "python" else run_shell(code, capsys)
        printed = capsys.readouterr().out
        assert shown or language == "sh" or not printed, f"The page does not show:\n{printed}"
        lines = iter(printed.splitlines())
        for line in shown.splitlines():
            assert line == "..." or any(agrees(line, one) for one in lines), f"{line}\nis not in\n{printed}"
    if continuation(page):
        assert namespace["shown"].axes_[1].child_axes and re.search(r"HGRSufficiency +X +\d", printed)
    assert page != "README.md" or not [
        one.message for one in recwarn if issubclass(one.category, FairnessWarning)
    ]


@pytest.mark.parametrize(
    "page", [p.name for p in sorted(ROOT.glob("docs/*.md")) if "```python" in p.read_text()]
)
def test_a_reference_pages_code_runs(page, monkeypatch, tmp_path):
    X, y = hgr_plugins.datasets.load_adult()
    rows = slice(12_000 if page == "dependence.md" else 2000)
    monkeypatch.setattr(hgr_plugins.datasets, "load_adult", lambda: (X[rows].copy(), y[rows].copy()))
    if importlib.util.find_spec("torch"):  # the code must run, but its networks need not learn
        monkeypatch.setattr("hgr_plugins._torch.training._MIN_EPOCHS", 2)
        monkeypatch.setattr("hgr_plugins._torch.training._MIN_STEPS", 20)
    monkeypatch.chdir(tmp_path)
    Path("train_output").mkdir()
    Path("train_output/model.pkl").write_bytes((ROOT / "tests/stored/HGRSufficiency.pt").read_bytes())
    run_python("".join(code for language, code, _ in steps(f"docs/{page}") if language == "python"), {})


@pytest.mark.parametrize("name", ["lender", "two-sites"])
def test_a_tutorials_notebook_has_its_code_and_outputs(name):
    cells = json.loads(next(ROOT.glob(f"examples/notebooks/*-{name}.ipynb")).read_bytes())["cells"]
    ran = [cell for cell in cells if cell["cell_type"] == "code"][1:]
    for cell, (_, code, shown) in zip(ran, steps(f"docs/tutorials/{name}.md"), strict=True):
        assert "".join(cell["source"]).endswith(code.strip()) and (cell["outputs"] or not shown)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pytest.importorskip("material")
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-q", "-d", folder], cwd=ROOT, check=True)
    return folder


def test_the_api_page_has_descriptions_and_links(site):
    index = json.loads((site / "search/search_index.json").read_bytes())["docs"]
    found = {html.unescape(re.sub("<.*?>", "", entry["title"])): entry["text"] for entry in index}
    assert "The bound on the gap" in found["max_gap in hgr_plugins.fairness.FairClassifier"]
    assert "impact ratio" in found["--min-ratio in hgr audit (limits)"]
    for module in ("hgr_aif360", "hgr_aif360.sklearn", "hgr_domainbed"):
        assert found[f"{module}.HGRSufficiency"]
    api = [entry for entry in index if entry["location"].startswith("api/#")]
    assert not [entry["location"] for entry in api if not entry["text"]]

    page = (site / "api/index.html").read_text(encoding="utf-8")
    assert not re.findall(r"<h5.*>\s*<code>([A-Z][a-z]+)\b", page), "a sentence was read as a parameter"
    assert 'As in <a href="#hgr_plugins.fairness.FairClassifier">' in page and ":class:" not in page


def test_the_sites_search_finds_options_and_parameters(site, request):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("needs Chromium")
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    request.addfinalizer(server.shutdown)
    home, elsewhere = f"http://127.0.0.1:{server.server_port}/", []

    def refuse(route):
        elsewhere.append(route.request.url)
        route.abort()

    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.route(lambda url: not url.startswith(home), refuse)
        page.goto(home)
        for query, words in [("--min-ratio", "impact ratio"), ("max_gap", "The bound on the gap")]:
            page.get_by_role("textbox", name="Search").fill("")
            page.keyboard.type(query)
            first = page.locator(".md-search-result__item").first
            playwright.expect(first).to_contain_text(words, timeout=60_000)
    assert not elsewhere
