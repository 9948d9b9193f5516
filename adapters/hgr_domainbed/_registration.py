"""Extend DomainBed's modules once they have loaded. Its files are never changed."""

import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from hgr_autoregister import CheckoutFinder, domainbed_directory, package_folder
from hgr_domainbed._contract import unserved

SOURCES = {
    "domainbed.algorithms": "hgr_domainbed._algorithms",
    "domainbed.command_launchers": "hgr_domainbed._launcher",
    "domainbed.datasets": "hgr_domainbed._datasets",
    "domainbed.hparams_registry": "hgr_domainbed._hparams",
    "domainbed.lib.reporting": "hgr_domainbed._results",
}


def attach(host: ModuleType) -> None:
    """Add our part to one of the host's modules, unless the host is one that we cannot serve."""
    if not (checkout := find_checkout()) or unserved(checkout):
        return
    source = import_module(SOURCES[host.__name__])
    # If the source is still importing this very host module, it attaches itself when it has finished.
    if hasattr(source, "attach"):
        source.attach(host)


def add_classes(host: ModuleType, listed: list[str], *classes: type) -> None:
    """Put classes where the host looks them up, and list them, unless it has its own of those names."""
    for one in classes:
        if vars(host).setdefault(one.__name__, one) is one and one.__name__ not in listed:
            listed.append(one.__name__)


def means_ours(module: str, name: str) -> bool:
    """Return whether the name of one of our classes means that class, and not one that a fork has."""
    found = getattr(import_module(f"domainbed.{module}"), name, None)
    return found is None or any(one.__module__.startswith("hgr_") for one in getattr(found, "__mro__", ()))


def register() -> None:
    """Add the algorithms, the data sets and the launcher to DomainBed, where the start-up hook is off.

    Examples
    --------
    >>> import hgr_domainbed
    >>> hgr_domainbed.register()
    >>> from domainbed.algorithms import ALGORITHMS
    >>> "HGRSufficiency" in ALGORITHMS
    True
    """
    checkout = find_checkout()
    if obstacle := unserved(checkout) if checkout else no_checkout():
        raise ImportError(obstacle)
    for name in SOURCES:
        try:
            attach(import_module(name))
        except ModuleNotFoundError as error:
            raise ImportError(no_extra(error.name)) from error


def find_checkout() -> Path | None:
    """Make DomainBed importable if it can be, and return the folder that it comes from."""
    if CheckoutFinder not in sys.meta_path:
        sys.meta_path.insert(0, CheckoutFinder)
    folder = package_folder(find_spec("domainbed"))
    return Path(folder).parent if folder else None


def no_checkout() -> str:
    return (
        f"DomainBed was not found. Run: git clone https://github.com/facebookresearch/DomainBed "
        f"{domainbed_directory()} (or set DOMAINBED_DIR to the folder that holds domainbed/)"
    )


def no_extra(packages: str | None) -> str:
    return f"Not installed: {packages}. In the clone of hgr-plugins, run: pip install '.[domainbed]'"
