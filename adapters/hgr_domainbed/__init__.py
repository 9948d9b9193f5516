"""Algorithms, data sets and launchers for a checkout of DomainBed (Gulrajani and Lopez-Paz, 2021)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hgr_domainbed._contract import why_incompatible
from hgr_domainbed._registration import attach, clone_advice, find_checkout, install_advice, register

if TYPE_CHECKING:
    from hgr_domainbed._algorithms import EIIL, MCW, HGRSeparation, HGRSufficiency, MISufficiency
    from hgr_domainbed._datasets import ColoredMNIST4
    from hgr_domainbed._own_data import DomainFolders, Embeddings
    from hgr_domainbed._sources import load_featurizer

__all__ = [
    "ColoredMNIST4",
    "DomainFolders",
    "EIIL",
    "Embeddings",
    "HGRSeparation",
    "HGRSufficiency",
    "MCW",
    "MISufficiency",
    "load_featurizer",
    "register",
]


def __getattr__(name: str) -> Any:
    """Load a class on first use: the hook imports this package for parts of the host that need none."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    register()
    homes = ("_algorithms", "_datasets", "_own_data", "_sources")
    modules = (import_module(f"{__name__}.{home}") for home in homes)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
