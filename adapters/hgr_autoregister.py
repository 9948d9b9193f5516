"""Add our algorithms to a host when the host is imported. ``HGR_PLUGINS_AUTOREGISTER=0`` turns this off.

``hgr_autoregister.pth``, or from Python 3.15 ``hgr_autoregister.start``, imports this module at every start
of Python. So it imports only what Python has loaded already: ``typing`` and ``importlib.abc`` alone would
each cost more than the whole hook.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# Each host module, and the package whose ``attach(host_module)`` extends it.
_ADAPTERS = {
    "aif360.algorithms.inprocessing": "hgr_aif360",
    "aif360.sklearn.inprocessing": "hgr_aif360",
    "domainbed.algorithms": "hgr_domainbed",
    "domainbed.command_launchers": "hgr_domainbed",
    "domainbed.datasets": "hgr_domainbed",
    "domainbed.hparams_registry": "hgr_domainbed",
    "domainbed.lib.reporting": "hgr_domainbed",
}
# The floors of pyproject.toml that AIF360 decides: its main branch installs an older scikit-learn.
_OLDEST = {"aif360": ("aif360", "0.6.1"), "sklearn": ("scikit-learn", "1.7")}


def too_old_for_aif360() -> "str | None":
    """Return why AIF360 cannot be served, or None. It is asked here because the adapter would not import."""
    from packaging.version import Version

    for module, (package, oldest) in _OLDEST.items():
        version = getattr(__import__(module), "__version__", oldest)  # a checkout of AIF360 states none
        if Version(version).release < Version(oldest).release:
            return (
                f"AIF360 is left untouched, because {package} is {version} and we need {oldest}. "
                f"Run: pip install '{package}>={oldest}'"
            )
    return None


def domainbed_directory() -> str:
    """Return where DomainBed's checkout is looked for."""
    folder = os.environ.get("DOMAINBED_DIR") or "~/.cache/hgr-plugins/DomainBed"
    return os.path.abspath(os.path.expanduser(folder))  # noqa: PTH100, PTH111 (pathlib is slow to import)


def package_folder(spec: "ModuleSpec | None") -> "str | None":
    """Return where a ``domainbed`` keeps its code. A folder of data or results has none, nor has a clone.

    Python takes any folder of that name for a package, and some forks do have no ``__init__.py``.
    """
    from pathlib import Path

    for folder in map(Path, spec and spec.submodule_search_locations or []):
        modules = (file for pattern in ("*.py", "*/*.py") for file in folder.glob(pattern))
        if any(file.parent != folder / "domainbed" for file in modules):
            return str(folder)
    return None


def _ask_later_finders(finder: object, *arguments: "Any") -> "ModuleSpec | None":
    for later in sys.meta_path[sys.meta_path.index(finder) + 1 :]:  # type: ignore[arg-type]
        if hasattr(later, "find_spec") and (spec := later.find_spec(*arguments)):
            return spec
    return None


class CheckoutFinder:
    """Finds DomainBed, which cannot be installed, in its checkout when it is nowhere else."""

    @classmethod
    def find_spec(
        cls, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name != "domainbed":
            return None
        from importlib.machinery import PathFinder

        spec = _ask_later_finders(cls, name, path, target)
        if spec and (spec.origin or package_folder(spec)):
            return spec
        return PathFinder.find_spec(name, [domainbed_directory()]) or spec


class _Finder:
    """Finds a host as the other finders would, and attaches its adapter once it has loaded."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in _ADAPTERS:
            return None
        spec = _ask_later_finders(self, name, path, target)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    """Stands in for the host's own loader until the module has run."""

    def __init__(self, loader: "Any") -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self.loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        try:
            adapter = _ADAPTERS[module.__name__]
            if adapter != "hgr_aif360" or not too_old_for_aif360():
                __import__(adapter, fromlist=["attach"]).attach(module)
        except Exception as error:  # the host must stay usable, whatever is wrong with us
            print(f"hgr-plugins could not register in {module.__name__}: {error!r}", file=sys.stderr)


_FINDERS: "list[Any]" = [_Finder(), CheckoutFinder]


def install() -> None:
    """Switch the hook on. Importing this module does so too, but a ``.start`` file must name a function."""
    if os.environ.get("HGR_PLUGINS_AUTOREGISTER") != "0":
        sys.meta_path[:0] = [finder for finder in _FINDERS if finder not in sys.meta_path]


install()
