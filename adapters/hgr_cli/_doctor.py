"""Say which hosts were found, what is registered in each, and what to do about anything that is not."""

import os
import platform
import sys
from collections.abc import Mapping
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path

from hgr_cli._quiet import quiet_host

_AIF360_MODULES = ("aif360.algorithms.inprocessing", "aif360.sklearn.inprocessing")
_AIF360_MAIN = "pip install --force-reinstall --no-deps git+https://github.com/Trusted-AI/AIF360"


def doctor(data_dir: Path | None) -> int:
    """Print the findings. Return 1 if the main job cannot run as the README describes it."""
    print(f"hgr-plugins {metadata.version('hgr-plugins')} on Python {platform.python_version()}")
    switched_off = os.environ.get("HGR_PLUGINS_AUTOREGISTER") == "0"
    if switched_off:
        print("Start-up hook: off (HGR_PLUGINS_AUTOREGISTER=0); call each adapter's register() instead")
    elif "hgr_autoregister" in sys.modules:
        print("Start-up hook: on")
    else:
        print("Start-up hook: not loaded; install the package with pip, and run Python without -S")

    print(f"\nscikit-learn {metadata.version('scikit-learn')}: needs no registration")
    healthy = _aif360(expect_registered=not switched_off)
    healthy &= _domainbed(expect_registered=not switched_off)
    healthy &= _data(data_dir)
    return 0 if healthy else 1


def _data(data_dir: Path | None) -> bool:
    try:
        from hgr_plugins.datasets import BENCHMARKS, data_directory
    except ImportError as error:  # as with a scikit-learn that is too old
        print(f"\nhgr_plugins cannot be imported: {error!r}")
        return False
    print(f"\nData in {data_directory(data_dir)}")
    for name, load in BENCHMARKS.items():
        try:
            print(f"  {name}: {len(load(data_dir)[0]):,} rows")
        except (OSError, ValueError) as error:
            print(f"  {name}: {error}")
    mnist = data_directory(data_dir) / "MNIST" / "raw"
    state = "found" if any(mnist.glob("*-ubyte")) else f"not unpacked in {mnist}; DomainBed will download it"
    print(f"  MNIST: {state}")
    return True


def _aif360(expect_registered: bool) -> bool:
    # Both hosts' checks import the start-up hook, so they do that after its state has been reported.
    from hgr_autoregister import too_old_for_aif360

    if not find_spec("aif360"):
        print("AIF360: not found; pip install 'aif360[Reductions]'")
        return False
    print(f"AIF360 {getattr(import_module('aif360'), '__version__', 'from a checkout')}")
    print(f"  Its main branch pins scikit-learn below 1.6, but works with ours: {_AIF360_MAIN}")
    if obstacle := too_old_for_aif360():
        print(f"  {obstacle}")
        return False
    healthy = True
    for name in _AIF360_MODULES:
        try:
            with quiet_host():
                module = import_module(name)
        except Exception as error:  # a diagnosis has to survive a broken host
            print(f"  {name}: cannot be imported: {error!r}")
            healthy = False
            continue
        ours = _ours(vars(module))
        print(f"  {name}: {', '.join(ours) or 'nothing registered'}")
        healthy &= bool(ours) or not expect_registered
    found = "found" if find_spec("tensorflow") else "not found; pip install tensorflow"
    print(f"  TensorFlow, for AdversarialDebiasing: {found}")
    return healthy


def _domainbed(expect_registered: bool) -> bool:
    """DomainBed is optional, so only a checkout that has all it needs can count as unhealthy."""
    import hgr_domainbed as domainbed

    if Path("domainbed").is_dir():  # the host's scripts, run from here, would look here first
        sys.path.insert(0, str(Path.cwd()))
    checkout = domainbed.find_checkout()
    missing = [name for name in ("torch", "torchvision", "timm", "wilds") if not find_spec(name)]
    print(f"DomainBed in {checkout}" if checkout else domainbed.no_checkout())
    if checkout and (obstacle := domainbed.unserved(checkout)):
        print(f"  {obstacle}")
        return False
    if missing:
        print(f"  {domainbed.no_extra(', '.join(missing))}")
    if missing or not checkout:
        return True
    healthy = True
    for name in domainbed.SOURCES:
        try:
            module = import_module(name)
        except Exception as error:
            print(f"  {name}: cannot be imported: {error!r}")
            healthy = False
            continue
        ours = _ours(getattr(module, "REGISTRY", vars(module)))
        if hasattr(getattr(module, "_hparams", None), "hgr_plugins"):
            ours = ["defaults and search spaces"]
        if hasattr(getattr(module, "load_records", None), "hgr_plugins"):
            ours = ["tables for our data sets"]
        print(f"  {name}: {', '.join(ours) or 'nothing registered'}")
        healthy &= bool(ours) or not expect_registered
    print(f"  CUDA devices: {import_module('torch').cuda.device_count()}")
    return healthy


def _ours(names: Mapping[str, object]) -> list[str]:
    return [key for key, value in names.items() if getattr(value, "__module__", "").startswith("hgr_")]
