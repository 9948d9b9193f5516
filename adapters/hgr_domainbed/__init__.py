"""Our algorithms for DomainBed, with data sets and a launcher. They need its checkout."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hgr_domainbed._contract import unserved
from hgr_domainbed._registration import SOURCES, attach, find_checkout, no_checkout, no_extra, register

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

_HOMES = {
    "ColoredMNIST4": "_datasets",
    "DomainFolders": "_own_data",
    "EIIL": "_algorithms",
    "Embeddings": "_own_data",
    "HGRSeparation": "_algorithms",
    "HGRSufficiency": "_algorithms",
    "MCW": "_algorithms",
    "MISufficiency": "_algorithms",
    "load_featurizer": "_sources",
}


def __getattr__(name: str) -> Any:
    """Load a class on first use: the hook imports this package for parts of the host that need none."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    register()
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
