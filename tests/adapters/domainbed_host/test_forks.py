"""Forks of DomainBed: one that we cannot serve is left alone, and one that we can keeps what is its own."""

import shutil
from pathlib import Path

import pytest

import hgr_domainbed

pytestmark = pytest.mark.end_to_end

# The layout of SWAD's and MIRO's: no __init__.py, packages for modules, and no lists of names.
REWRITTEN = {
    "algorithms/__init__.py": "from .algorithms import *",
    "algorithms/algorithms.py": "class ERM: pass",
    "datasets/__init__.py": "from domainbed.datasets import datasets\nfrom domainbed.lib import misc",
    "datasets/datasets.py": "DATASETS = []",
    "hparams_registry.py": "def _hparams(algorithm, dataset, random_state): return {}",
    "lib/misc.py": "def seed_hash(): pass",
}
IMPORT = """
import sys
sys.path.insert(0, sys.argv[1])
from domainbed import algorithms, datasets, hparams_registry
print(algorithms.__file__, sorted(vars(algorithms)), sorted(vars(datasets)), vars(hparams_registry._hparams))
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def copy(tmp_path):
    """Return a function that changes a file in a copy of the host, which has no ``__init__.py``."""
    ignored = shutil.ignore_patterns("results", "test_sweep_data", "__init__.py*")
    shutil.copytree(hgr_domainbed.find_checkout() / "domainbed", tmp_path / "domainbed", ignore=ignored)

    def change(name, old, new):
        text = (file := tmp_path / "domainbed" / name).read_text()
        assert old in text
        file.write_text(text.replace(old, new))

    return change


@pytest.mark.parametrize("more", [{}, {"__init__.py": ""}], ids=["namespace", "package"])
@pytest.mark.parametrize("checkout", [True, False], ids=["beside our checkout", "alone"])
def test_a_rewritten_fork_runs_untouched_and_in_silence(python, tmp_path, more, checkout):
    write(tmp_path / "domainbed", REWRITTEN | more)
    variables = {} if checkout else {"DOMAINBED_DIR": str(tmp_path / "nowhere")}
    on, off = (python(IMPORT, tmp_path, HGR_PLUGINS_AUTOREGISTER=switch, **variables) for switch in "10")
    assert (on.stdout, on.stderr) == (off.stdout, "") and on.stdout.startswith(str(tmp_path))


def test_doctor_and_register_say_why_it_is_not_served(python, tmp_path):
    write(tmp_path / "domainbed", REWRITTEN)
    code = """
import os, sys, hgr_cli
sys.path.remove("")  # as in the hgr command
os.chdir(sys.argv[1])
assert hgr_cli.main(["doctor"]) == 1
import hgr_domainbed
try:
    hgr_domainbed.register()
except ImportError as error:
    print(error)
"""
    reason = f"The DomainBed in {tmp_path} is left untouched, because it lacks algorithms.py; "
    assert python(code, tmp_path).stdout.count(reason) == 2


@pytest.mark.parametrize(
    "files", [["data/MNIST/raw/a", "sweep/0/out.txt"], ["README.md", "domainbed/algorithms.py"]], ids=str
)
def test_a_folder_of_data_or_a_clone_of_that_name_is_no_fork(python, tmp_path, files):
    write(tmp_path / "domainbed", dict.fromkeys(files, ""))
    code = "import sys; sys.path.insert(0, sys.argv[1]); import domainbed; print(domainbed.__path__[0])"
    assert Path(python(code, tmp_path).stdout.strip()).parent == hgr_domainbed.find_checkout()


@pytest.mark.parametrize(
    "name, old, new, lacking",
    [
        ("hparams_registry.py", "dataset, random_seed):", "dataset, random_state):", "_hparams(algorithm, "),
        ("hparams_registry.py", "dataset, random_seed):", "dataset, random_seed, args):", "_hparams("),
        ("networks.py", "def Classifier", "def Head", "Classifier("),
        ("algorithms.py", "ALGORITHMS = [", "NAMES = [", "ALGORITHMS in algorithms.py"),
    ],
)
def test_one_changed_interface_keeps_us_out_of_every_module(copy, tmp_path, name, old, new, lacking):
    copy(name, old, new)
    assert f"it lacks {lacking}" in hgr_domainbed.why_incompatible(tmp_path)


def test_a_fork_that_we_serve_keeps_its_own_names_and_arguments(copy, python, tmp_path):
    copy("algorithms.py", "class Fish(", "class EIIL(ERM): pass\nclass Fish(")
    copy("datasets.py", "class Debug224(", "class Embeddings(Debug): pass\nclass Debug224(")
    copy("datasets.py", '"Debug28",', '"Debug28", "Planned",')
    copy("datasets.py", "self.num_classes = 2\n", "self.num_classes, self.root = 2, root or 'its own'\n")
    copy("hparams_registry.py", "dataset, random_seed):", "dataset, random_seed, extra=0):")
    copy("hparams_registry.py", "    hparams = {}", "    hparams = {'extra': (extra, extra)}")
    code = """
from domainbed.hparams_registry import _hparams
assert _hparams("EIIL", "Embeddings", 1, extra=3) == _hparams.__wrapped__("EIIL", "Embeddings", 1, 3)
assert "EIIL" not in algorithms.ALGORITHMS and "HGRSufficiency" in algorithms.ALGORITHMS
assert datasets.Debug28(None, [], {}).root == "its own"
assert algorithms.EIIL.__module__ == "domainbed.algorithms"
"""
    done = python(IMPORT + code, tmp_path)
    assert done.stdout.startswith(str(tmp_path)) and "hgr-plugins" not in done.stderr
