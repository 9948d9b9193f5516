"""Extend DomainBed's modules once they have loaded. Its files are never changed."""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from hgr_autoregister import CheckoutFinder, domainbed_directory

SOURCES = {
    "domainbed.algorithms": "hgr_domainbed._algorithms",
    "domainbed.command_launchers": "hgr_domainbed._launcher",
    "domainbed.datasets": "hgr_domainbed._datasets",
    "domainbed.hparams_registry": "hgr_domainbed._hparams",
}
NO_CHECKOUT = (
    "DomainBed was not found. Run: git clone https://github.com/facebookresearch/DomainBed {folder} "
    "(or set DOMAINBED_DIR to the folder of a checkout, the one that holds domainbed/)."
)
NO_EXTRA = "DomainBed needs {package}. In the clone of hgr-plugins, run: pip install '.[domainbed]'"


def attach(host: ModuleType) -> None:
    """Add our part to one of the host's modules."""
    source = import_module(SOURCES[host.__name__])
    # If the source is still importing this very host module, it attaches itself when it has finished.
    if hasattr(source, "attach"):
        source.attach(host)


def register() -> None:
    """Add the algorithms, the data set and the launcher to DomainBed, where the start-up hook is off."""
    if CheckoutFinder not in sys.meta_path:
        sys.meta_path.insert(0, CheckoutFinder)
    if not (find_spec("domainbed") and find_spec("domainbed.algorithms")):
        raise ImportError(NO_CHECKOUT.format(folder=domainbed_directory()))
    for name in SOURCES:
        try:
            attach(import_module(name))
        except ModuleNotFoundError as error:
            raise ImportError(NO_EXTRA.format(package=error.name)) from error
