"""Extend DomainBed's modules once they have loaded. Its files are never changed."""

import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from hgr_autoregister import EXTENDED_BY, CheckoutFinder, domainbed_directory, host_modules, package_folder
from hgr_domainbed._contract import why_incompatible


def attach(host: ModuleType) -> None:
    """Add our part to one of the host's modules, unless the host is incompatible."""
    if not (checkout := find_checkout()) or why_incompatible(checkout):
        return
    ours = import_module(EXTENDED_BY[host.__name__])
    # If our module is still importing this host module, it attaches itself when it has finished.
    if hasattr(ours, "attach"):
        ours.attach(host)


def add_classes(host: ModuleType, listed: list[str], *classes: type) -> None:
    """Put classes where the host looks them up, and list them, unless it has its own of those names."""
    for one in classes:
        if vars(host).setdefault(one.__name__, one) is one and one.__name__ not in listed:
            listed.append(one.__name__)


def wrap_once(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replace a function of the host by ``wrapper``, which gets the original before the other arguments."""
    original = getattr(owner, name)
    if getattr(original, "hgr_plugins", False):
        return

    @wraps(original)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        return wrapper(original, *arguments, **keywords)

    wrapped.hgr_plugins = True  # type: ignore[attr-defined]
    setattr(owner, name, wrapped)


def is_ours(module: str, name: str) -> bool:
    """Tell whether the host's class of this name is ours, rather than a fork's own of the same name."""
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
    problem = why_incompatible(checkout) if checkout else clone_advice()
    if problem:
        raise ImportError(problem)
    for name in host_modules("domainbed"):
        try:
            attach(import_module(name))
        except ModuleNotFoundError as error:
            raise ImportError(install_advice(error.name)) from error


def find_checkout() -> Path | None:
    """Make DomainBed importable if it can be, and return the folder that it comes from."""
    if CheckoutFinder not in sys.meta_path:
        sys.meta_path.insert(0, CheckoutFinder)
    folder = package_folder(find_spec("domainbed"))
    return Path(folder).parent if folder else None


def clone_advice() -> str:
    return (
        f"DomainBed was not found. Run: git clone https://github.com/facebookresearch/DomainBed "
        f"{domainbed_directory()} (or set DOMAINBED_DIR to the folder that holds domainbed/)"
    )


def install_advice(packages: str | None) -> str:
    return f"Not installed: {packages}. In the clone of hgr-plugins, run: pip install '.[domainbed]'"
