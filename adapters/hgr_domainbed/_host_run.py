"""What the host's scripts know and do not pass on: their flags, and the folder of the run."""

import argparse
import sys
from pathlib import Path

from hgr_plugins.datasets import data_directory


def host_flags() -> argparse.Namespace:
    """Read the flags that we need from the command line, with the host's defaults and abbreviations."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=bool(run_folder()))
    parser.add_argument("--data_dir", type=Path, default=data_directory())
    parser.add_argument("--test_envs", nargs="+", default=["0"])
    parser.add_argument("--steps", type=int)
    parser.add_argument("--holdout_fraction", type=float, default=0.2)
    parser.add_argument("--uda_holdout_fraction", type=float, default=0)
    parser.add_argument("--task")
    return parser.parse_known_args()[0]


def run_folder() -> Path | None:
    """Return the folder to which the host's ``train`` copies what is printed, or None outside that script."""
    from domainbed.lib.misc import Tee

    return Path(sys.stdout.file.name).parent if isinstance(sys.stdout, Tee) else None
