"""The manual's code runs, and the README's prints what it shows."""

import re
from importlib.util import find_spec
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import hgr_plugins.datasets

ROOT = Path(__file__).parents[1]
OPTIONAL = {"torch", "pytorch_ood", "domainbed"}


def blocks(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def run(page):
    namespace = {}
    for code in blocks(page):
        try:
            exec(compile(code, page.name, "exec"), namespace)
        except ImportError as error:
            if error.name not in OPTIONAL and "pip install" not in str(error):
                raise
            pytest.skip(str(error))
    plt.close("all")


@pytest.mark.parametrize("page", [p.name for p in sorted(ROOT.glob("docs/*.md")) if blocks(p)])
def test_a_pages_code_runs(page, monkeypatch, tmp_path):
    X, y = hgr_plugins.datasets.load_adult()
    rows = slice(12_000 if page == "dependence.md" else 2000)
    monkeypatch.setattr(hgr_plugins.datasets, "load_adult", lambda: (X[rows].copy(), y[rows].copy()))
    if find_spec("torch"):  # the code must run, but its networks need not learn
        monkeypatch.setattr("hgr_plugins._torch.training._MIN_EPOCHS", 2)
        monkeypatch.setattr("hgr_plugins._torch.training._MIN_STEPS", 20)
    monkeypatch.chdir(tmp_path)
    Path("train_output").mkdir()
    Path("train_output/model.pkl").write_bytes((ROOT / "tests/stored/HGRSufficiency.pt").read_bytes())
    run(ROOT / "docs" / page)


def test_the_readme_shows_its_codes_output(capsys):
    run(ROOT / "README.md")
    printed, shown = (
        [float(number) for number in re.findall(r"\d\.\d+", text)]
        for text in (capsys.readouterr().out, blocks(ROOT / "README.md", "text")[0])
    )
    assert shown and printed == pytest.approx(shown, abs=0.01)
