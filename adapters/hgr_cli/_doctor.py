"""Say which hosts were found, what is registered in each, and what to do about anything that is not."""

import os
import platform
import sys
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from hgr_cli._quiet import quiet_host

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
    healthy = _check_aif360(expect_registered=not switched_off)
    healthy &= _check_domainbed(expect_registered=not switched_off)
    healthy &= _check_data(data_dir)
    return 0 if healthy else 1


def _check_data(data_dir: Path | None) -> bool:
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


def _check_aif360(expect_registered: bool) -> bool:
    # Importing the start-up hook switches it on, so that must wait until its state has been reported.
    from hgr_autoregister import why_aif360_is_too_old

    if not find_spec("aif360"):
        print("AIF360: not found; pip install 'aif360[Reductions]'")
        return False
    print(f"AIF360 {getattr(import_module('aif360'), '__version__', 'from a checkout')}")
    print(f"  Its main branch pins scikit-learn below 1.6, but works with ours: {_AIF360_MAIN}")
    if problem := why_aif360_is_too_old():
        print(f"  {problem}")
        return False
    with quiet_host():
        healthy = _check_modules("aif360", expect_registered)
    found = "found" if find_spec("tensorflow") else "not found; pip install tensorflow"
    print(f"  TensorFlow, for AdversarialDebiasing: {found}")
    return healthy


def _check_domainbed(expect_registered: bool) -> bool:
    """Report on DomainBed. It is optional, so a missing checkout or package is no failure."""
    import hgr_domainbed as domainbed

    if Path("domainbed").is_dir():  # the host's scripts, run from here, would look here first
        sys.path.insert(0, str(Path.cwd()))
    checkout = domainbed.find_checkout()
    missing = [name for name in ("torch", "torchvision", "timm", "wilds") if not find_spec(name)]
    print(f"DomainBed in {checkout}" if checkout else domainbed.clone_advice())
    if checkout and (problem := domainbed.why_incompatible(checkout)):
        print(f"  {problem}")
        return False
    if missing:
        print(f"  {domainbed.install_advice(', '.join(missing))}")
    if missing or not checkout:
        return True
    healthy = _check_modules("domainbed", expect_registered)
    print(f"  CUDA devices: {import_module('torch').cuda.device_count()}")
    return healthy


def _check_modules(host: str, expect_registered: bool) -> bool:
    """Import each of a host's modules that we extend, and print what is registered in it."""
    from hgr_autoregister import host_modules

    healthy = True
    for name in host_modules(host):
        try:
            module = import_module(name)
        except Exception as error:  # a diagnosis has to survive a broken host
            print(f"  {name}: cannot be imported: {error!r}")
            healthy = False
            continue
        ours = _registered_in(module)
        print(f"  {name}: {', '.join(ours) or 'nothing registered'}")
        healthy &= bool(ours) or not expect_registered
    return healthy


def _registered_in(module: ModuleType) -> list[str]:
    if hasattr(getattr(module, "_hparams", None), "hgr_plugins"):
        return ["defaults and search spaces"]
    if hasattr(getattr(module, "load_records", None), "hgr_plugins"):
        return ["tables for our data sets"]
    names = getattr(module, "REGISTRY", vars(module))
    return [key for key, value in names.items() if getattr(value, "__module__", "").startswith("hgr_")]
