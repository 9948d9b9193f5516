"""The rules of the layout that import-linter cannot state."""

import ast
import doctest
import inspect
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
SOURCE = [*ROOT.glob("hgr_plugins/**/*.py"), *ROOT.glob("adapters/**/*.py")]
TREES = {path: ast.parse(path.read_bytes()) for path in [*SOURCE, *ROOT.glob("examples/**/*.py")]}
SHARED = ("hgr_plugins._input", "hgr_plugins._stored", "hgr_plugins._torch", "hgr_plugins._utils")
PUBLIC = [line[4:] for line in (ROOT / "docs/api.md").read_text().splitlines() if line.startswith("::: ")]


def package(parts):
    return ".".join(parts[: 2 if parts[0] == "hgr_plugins" else 1])


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_package_reaches_into_anothers_private_names():
    reaching = [
        f"{path.relative_to(ROOT)}: {name}"
        for path, tree in TREES.items()
        for name in imported(tree)
        if name.startswith("hgr_")
        and "._" in name
        and package(name.split(".")) not in SHARED
        and path.parent.name != "_stored"
        and package(name.split(".")) != package([p for p in path.relative_to(ROOT).parts if p != "adapters"])
    ]
    assert not reaching


def public_names():
    """Read the names without importing them, so that one whose host is missing skips alone."""
    for module in PUBLIC:
        tree = ast.parse(Path(find_spec(module).origin).read_bytes())
        listed = next(node.value for node in tree.body if ast.unparse(node).startswith("__all__ ="))
        yield from (f"{module}.{name}" for name in ast.literal_eval(listed))


@pytest.mark.parametrize("path", list(public_names()))
@pytest.mark.filterwarnings("error::hgr_plugins.FairnessWarning")
def test_a_public_name_has_an_example_that_runs(path, monkeypatch, tmp_path, data_folder):
    module, _, name = path.rpartition(".")
    if name in ("load_communities", "load_compas", "load_german"):
        data_folder(name.removeprefix("load_"))
    if name in ("load_acs_income", "load_hmda"):
        data_folder(f"{name.removeprefix('load_')}.csv.gz")
    monkeypatch.chdir(tmp_path)
    try:
        text = inspect.cleandoc(getattr(import_module(module), name).__doc__)
        example = doctest.DocTestParser().get_doctest(text, {}, name, module, 0)
        assert any(step.want for step in example.examples)
        doctest.DebugRunner(optionflags=doctest.ELLIPSIS).run(example)
    except doctest.DocTestFailure as failure:
        pytest.fail(f"{failure.example.source}gives\n{failure.got}and not\n{failure.example.want}")
    except (ImportError, doctest.UnexpectedException) as error:
        cause = getattr(error, "exc_info", (None, error))[1]
        if not any(advice in str(cause) for advice in ("pip install", "git clone", "'torch'")):
            raise cause from None
        pytest.skip(str(cause))
    finally:
        plt.close("all")
    assert "\nExamples\n--------\n" in text


def test_the_table_of_constants_has_todays_values():
    """After a change, run examples/benchmarks/constants.py with the constant's name."""
    pytest.importorskip("torch", reason="needs the torch extra")
    table = pd.read_csv(ROOT / "docs/results/constants.csv", dtype=str).query("constant != 'seed'")
    recorded, actual = dict(zip(table["constant"], table["value"], strict=True)), {}
    for constant in recorded:
        module, _, name = constant.rpartition(".")
        value = getattr(import_module(f"hgr_plugins.{module}"), name)
        actual[constant] = f"{len(value)} points" if isinstance(value, np.ndarray) else str(value)
    assert len(recorded) > 200 and actual == recorded
