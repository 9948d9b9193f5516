"""Put our classes into AIF360's own modules. It has no registry, so they become attributes."""

from importlib import import_module
from types import ModuleType

from hgr_aif360._host_reductions import extend
from hgr_plugins.fairness import CRITERIA

SOURCES = {
    "aif360.algorithms.inprocessing": "hgr_aif360",
    "aif360.sklearn.inprocessing": "hgr_aif360.sklearn",
}


def attach(host: ModuleType) -> None:
    """Add our classes to one of the host's modules, without replacing anything that it has."""
    source = import_module(SOURCES[host.__name__])
    for name in (
        *(criterion.aif360_algorithm for criterion in CRITERIA.values()),
        "HGRReduction",
        "FairRegressor",
    ):
        if hasattr(source, name) and not hasattr(host, name):
            setattr(host, name, getattr(source, name))
            if hasattr(host, "__all__"):
                host.__all__ = [*host.__all__, name]  # type: ignore[attr-defined]
    if source.__name__ == "hgr_aif360":
        for name in vars(host).keys() & {"ExponentiatedGradientReduction", "GridSearchReduction"}:
            extend(getattr(host, name))


def register() -> None:
    """Make our classes importable from AIF360's in-processing modules, where the start-up hook is off.

    Examples
    --------
    >>> import hgr_aif360
    >>> hgr_aif360.register()
    >>> from aif360.algorithms.inprocessing import HGRSeparation
    >>> HGRSeparation is hgr_aif360.HGRSeparation
    True
    """
    for name in SOURCES:
        attach(import_module(name))
