"""The ``hgr`` command, and its leaderboard and its reader from Python."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hgr_cli._main import main

if TYPE_CHECKING:
    from hgr_cli._leaderboard._leaderboard import leaderboard
    from hgr_cli._leaderboard._own import Algorithm
    from hgr_cli._reader._table import read_table

__all__ = ["Algorithm", "leaderboard", "main", "read_table"]

_MODULES = {"Algorithm": "_leaderboard._own", "leaderboard": "_leaderboard", "read_table": "_reader"}
# These are for the benchmarks in examples/, and are not public.
_ALGORITHMS = ["Setup", "exponentiated_gradient", "hgr", "oxonfair_thresholds", "unconstrained"]
_MODULES |= dict.fromkeys(_ALGORITHMS, "_leaderboard._algorithms") | {"load_task": "_leaderboard._tasks"}


def __getattr__(name: str) -> Any:
    """Load AIF360 on first use, so that ``hgr --help`` is quick."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
