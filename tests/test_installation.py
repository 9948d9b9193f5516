"""The plain install, in a new environment away from the checkout. This needs a package index."""

import os
import re
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
USE = """
import importlib.util, pandas
from aif360.algorithms.inprocessing import HGRIndependence
from aif360.sklearn.inprocessing import HGRSeparation
from hgr_plugins.datasets import load_adult

X, y = (part[:3000] for part in load_adult())
assert HGRSeparation("sex", max_gap=0.1).fit(X, y).score(X, y) > 0.8
assert not importlib.util.find_spec("torch")
print(pandas.__version__[0])
"""


def test_a_wheel_holds_the_reports_templates(tmp_path):
    templates = {path.relative_to(ROOT).as_posix() for path in ROOT.glob("hgr_plugins/**/templates/*")}
    with ZipFile(
        next(WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"]))
    ) as wheel:
        assert templates and templates <= set(wheel.namelist())


@pytest.mark.slow
@pytest.mark.parametrize("source, major", [("wheel", 3), ("git", 2)])
def test_install_use_and_uninstall(tmp_path, source, major):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git repository")
    if major == 3 and sys.version_info < (3, 11):
        pytest.skip("pandas 3 needs Python 3.11")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(program, *arguments, check=True):
        command = [tmp_path / "venv/bin" / program, *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert (done.returncode == 0) == check, done.stderr
        return done

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    wheel = next(WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"]))
    run("pip", "install", wheel if source == "wheel" else f"git+{ROOT.as_uri()}", f"pandas=={major}.*")

    assert run("python", "-c", USE).stdout.strip() == str(major)
    examples = re.findall(
        r"```python\n(.*?)```\s+```text\n(\S+)", (ROOT / "README.md").read_text("utf-8"), re.S
    )
    assert len(examples) == 3
    for code, first_word in examples:
        assert run("python", "-c", code).stdout.startswith(first_word)
    run("hgr", "leaderboard", "--seeds", "1")
    rows = pd.read_csv(tmp_path / "hgr-results/adult-independence.csv", index_col="method")
    assert (rows.status == "ok").all() and rows.gap["HGRIndependence"] < 0.04
    pd.DataFrame({"sex": list("FFMM") * 9, "hired": [0, 1, 1, 1] * 9}).to_excel(tmp_path / "hiring.xlsx")
    assert "ratio of 0.50" in run("hgr", "audit", "hiring.xlsx", "--attribute=sex", "--decision=hired").stdout
    for module in ("neural", "generalization", "outliers"):
        assert "'.[torch]'" in run("python", "-c", f"import hgr_plugins.{module}", check=False).stderr

    run("pip", "uninstall", "--yes", "hgr-plugins")
    assert not list((tmp_path / "venv").rglob("hgr*"))
    assert run("python", "-c", "pass").stderr == ""
    run("python", "-c", "import aif360.algorithms.inprocessing")
