"""The start-up hook, in new processes."""

import subprocess
import sys
import sysconfig
import zipfile
from email import message_from_bytes
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

pytestmark = pytest.mark.end_to_end

ROOT = Path(__file__).parents[2]
BOTH_APIS = """
from aif360.algorithms.inprocessing import HGRIndependence, HGRSeparation, HGRSufficiency
import hgr_aif360
assert HGRSeparation is hgr_aif360.HGRSeparation
from aif360.sklearn.inprocessing import *
import hgr_aif360.sklearn
print(HGRSeparation is hgr_aif360.sklearn.HGRSeparation)
"""


@pytest.mark.parametrize("first", ["", "import hgr_aif360", "import hgr_aif360.sklearn"])
def test_our_classes_are_in_the_host_in_any_order_of_import(python, first):
    assert python(first + BOTH_APIS).stdout.strip() == "True"


def test_switch_and_explicit_registration(python):
    code = """
import aif360.algorithms.inprocessing as host, hgr_aif360
print(hasattr(host, "HGRIndependence"))
hgr_aif360.register()
hgr_aif360.register()
"""
    assert python(code + BOTH_APIS, HGR_PLUGINS_AUTOREGISTER="0").stdout.split() == ["False", "True"]


def test_nothing_heavy_is_loaded_early(python):
    code = """
import sys
print("hgr_autoregister" in sys.modules, {"numpy", "hgr_plugins", "hgr_aif360"} & set(sys.modules))
import hgr_plugins
print({"aif360", "torch", "matplotlib"} & set(sys.modules))
"""
    assert python(code).stdout.split() == ["True", "set()", "set()"]


def test_the_host_survives_a_broken_plugin(python):
    done = python("import sys; sys.modules['hgr_plugins'] = None; import aif360.algorithms.inprocessing")
    assert "hgr-plugins could not register" in done.stderr


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    return zipfile.ZipFile(next(WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])))


def test_the_wheel_has_the_hook_and_adult(wheel):
    tops = {name.split("/")[0] for name in wheel.namelist() if ".dist-info" not in name}
    assert tops == {
        "hgr_plugins",
        "hgr_aif360",
        "hgr_domainbed",
        "hgr_pytorch_ood",
        "hgr_cli",
        "hgr_autoregister.py",
        "hgr_autoregister.pth",
        "hgr_autoregister.start",
    }
    assert "hgr_plugins/datasets/adult/adult.data.gz" in wheel.namelist()


@pytest.mark.parametrize("files", [None, ["hgr_autoregister.pth"]], ids=["no host", "no hook module"])
def test_python_starts_silently_whatever_is_missing(wheel, tmp_path, files):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    paths = sysconfig.get_paths(vars={"base": tmp_path, "platbase": tmp_path})
    wheel.extractall(paths["purelib"], files)
    code = "import sys; print('hgr_autoregister' in sys.modules)"
    done = subprocess.run(
        [Path(paths["scripts"], "python"), "-I", "-c", code], capture_output=True, text=True
    )
    assert (done.stdout.strip(), done.stderr) == (str(files is None), "")


@pytest.mark.parametrize("switch, added", [("1", "2"), ("0", "0")])
def test_the_start_file_alone_switches_the_hook_on(wheel, python, switch, added):
    """Python 3.15 calls each line of it, and then ignores the imports in the .pth file (PEP 829)."""
    code = """
import pkgutil, sys
sys.meta_path[:] = before = [one for one in sys.meta_path if one.__module__ != "hgr_autoregister"]
del sys.modules["hgr_autoregister"]
pkgutil.resolve_name(sys.argv[1])()
print(len(sys.meta_path) - len(before))
"""
    (line,) = wheel.read("hgr_autoregister.start").decode().split()
    assert ":" in line and python(code, line, HGR_PLUGINS_AUTOREGISTER=switch).stdout.strip() == added


def test_the_wheel_refuses_a_joblib_without_unordered_results(wheel):
    name = next(name for name in wheel.namelist() if name.endswith("METADATA"))
    required = [Requirement(line) for line in message_from_bytes(wheel.read(name)).get_all("Requires-Dist")]
    joblib = next(one.specifier for one in required if one.name == "joblib")
    assert "1.3.2" not in joblib and "1.4.0" in joblib
