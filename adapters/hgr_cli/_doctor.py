"""Say which hosts were found, what is registered in each, and what to do about anything that is not."""

import os
import platform
import sys
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path

from hgr_cli._quiet import quiet_host
from hgr_plugins import datasets

_AIF360_MODULES = ("aif360.algorithms.inprocessing", "aif360.sklearn.inprocessing")


def doctor(data_dir: Path | None) -> int:
    """Print the findings. Return 1 if the main job cannot run as the README describes it."""
    print(f"hgr-plugins {metadata.version('hgr-plugins')} on Python {platform.python_version()}")
    switched_off = os.environ.get("HGR_PLUGINS_AUTOREGISTER") == "0"
    if switched_off:
        print("Start-up hook: off (HGR_PLUGINS_AUTOREGISTER=0); call hgr_aif360.register() instead")
    elif "hgr_autoregister" in sys.modules:
        print("Start-up hook: on")
    else:
        print("Start-up hook: not loaded; install the package with pip, and run Python without -S")

    print(f"\nscikit-learn {metadata.version('scikit-learn')}: needs no registration")
    healthy = _aif360(expect_registered=not switched_off)

    print(f"\nData in {datasets.data_directory(data_dir)}")
    for name in ("adult", "compas", "german"):
        try:
            print(f"  {name}: {len(getattr(datasets, f'load_{name}')(data_dir)[0]):,} rows")
        except (OSError, ValueError) as error:
            print(f"  {name}: {error}")
    return 0 if healthy else 1


def _aif360(expect_registered: bool) -> bool:
    if not find_spec("aif360"):
        print("AIF360: not found; pip install 'aif360[Reductions]'")
        return False
    print(f"AIF360 {metadata.version('aif360')}")
    healthy = True
    for name in _AIF360_MODULES:
        try:
            with quiet_host():
                module = import_module(name)
        except Exception as error:  # a diagnosis has to survive a broken host
            print(f"  {name}: cannot be imported: {error!r}")
            healthy = False
            continue
        ours = [
            key for key, value in vars(module).items() if getattr(value, "__module__", "").startswith("hgr_")
        ]
        print(f"  {name}: {', '.join(ours) or 'nothing registered'}")
        healthy &= bool(ours) or not expect_registered
    found = "found" if find_spec("tensorflow") else "not found; pip install tensorflow"
    print(f"  TensorFlow, for AdversarialDebiasing: {found}")
    return healthy
