"""The start-up hook and ``register()``, in new processes."""

import pytest

import hgr_cli

pytestmark = pytest.mark.end_to_end

REGISTERED = """
from domainbed import algorithms, command_launchers, datasets, hparams_registry
import hgr_domainbed
assert algorithms.get_algorithm_class("HGRSufficiency") is hgr_domainbed.HGRSufficiency
print(
    algorithms.ALGORITHMS.count("MISufficiency"), int(datasets.ColoredMNIST4 is hgr_domainbed.ColoredMNIST4),
    int("submitit" in command_launchers.REGISTRY),
    int("mi_lambda" in hparams_registry.default_hparams("MISufficiency", "PACS")),
)
"""


@pytest.mark.parametrize(
    "first",
    [
        "from hgr_domainbed import HGRSufficiency",
        pytest.param("import hgr_domainbed._algorithms, hgr_domainbed._datasets", marks=pytest.mark.slow),
    ],
)
def test_any_order_of_import(python, first):
    done = python(first + REGISTERED)
    assert done.stdout.split() == ["1"] * 4
    assert "could not register" not in done.stderr


def test_switch_and_explicit_registration(python):
    code = """
import importlib.util, hgr_domainbed
print(importlib.util.find_spec("domainbed"))
hgr_domainbed.register()
hgr_domainbed.register()
"""
    assert python(code + REGISTERED, HGR_PLUGINS_AUTOREGISTER="0").stdout.split() == ["None"] + ["1"] * 4


@pytest.mark.slow
def test_the_hosts_own_algorithms_train_as_without_us(python):
    from hgr_autoregister import domainbed_directory

    code = """
import sys, numpy, torch
sys.path.append(sys.argv[1])
torch.manual_seed(0), numpy.random.seed(0)
from domainbed import algorithms, datasets, hparams_registry
print("HGRSufficiency" in algorithms.ALGORITHMS)
hparams = hparams_registry.random_hparams("Mixup", "Debug28", 3)
data = datasets.Debug28("", [], hparams)
model = algorithms.Mixup(data.input_shape, 2, 3, hparams)
print(hparams, [model.update([env[:2] for env in data]) for _ in range(2)])
"""
    on, off = (
        python(code, domainbed_directory(), HGR_PLUGINS_AUTOREGISTER=switch).stdout.splitlines()
        for switch in "10"
    )
    assert (on[0], off[0]) == ("True", "False")
    assert on[1] == off[1]


def test_a_users_own_copy_comes_first(python, tmp_path):
    (tmp_path / "domainbed").mkdir()
    code = "import sys; sys.path.insert(0, sys.argv[1]); import domainbed; print(domainbed.__file__)"
    assert str(tmp_path) not in python(code, tmp_path).stdout  # a bare folder is no package
    (tmp_path / "domainbed/__init__.py").touch()
    assert str(tmp_path) in python(code, tmp_path).stdout


def test_doctor(python, tmp_path, capsys):
    code = "import hgr_cli; exit(hgr_cli.main(['doctor']))"
    assert hgr_cli.main(["doctor"]) == 0
    assert (
        "domainbed.algorithms: HGRSufficiency, HGRSeparation, MISufficiency, EIIL, MCW"
        in capsys.readouterr().out
    )
    lost = python("import sys; sys.modules['timm'] = None;" + code, DOMAINBED_DIR=str(tmp_path)).stdout
    assert all(part in lost for part in ("git clone", str(tmp_path), "Not installed: timm", ".[domainbed]"))
