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

# Each host module, and our module that extends it. The hook calls ``attach`` in the latter's package.
EXTENDED_BY = {
    "aif360.algorithms.inprocessing": "hgr_aif360",
    "aif360.sklearn.inprocessing": "hgr_aif360.sklearn",
    "domainbed.algorithms": "hgr_domainbed._algorithms",
    "domainbed.command_launchers": "hgr_domainbed._launcher",
    "domainbed.datasets": "hgr_domainbed._datasets",
    "domainbed.hparams_registry": "hgr_domainbed._hparams",
    "domainbed.lib.reporting": "hgr_domainbed._results",
}
# The oldest versions that pyproject.toml allows. Installing AIF360's main branch downgrades scikit-learn.
_OLDEST = {"aif360": ("aif360", "0.6.1"), "sklearn": ("scikit-learn", "1.7")}


def why_aif360_is_too_old() -> "str | None":
    """Return a message if AIF360 or scikit-learn is too old. The adapter could then not even be imported."""
    from packaging.version import Version

    for module, (package, oldest) in _OLDEST.items():
        version = getattr(__import__(module), "__version__", oldest)  # a checkout of AIF360 states none
        if Version(version).release < Version(oldest).release:
            return (
                f"AIF360 is left untouched, because {package} is {version} and we need {oldest}. "
                f"Run: pip install '{package}>={oldest}'"
            )
    return None


def host_modules(host: str) -> "list[str]":
    """Return the modules that we extend in "aif360" or in "domainbed"."""
    return [name for name in EXTENDED_BY if name.startswith(host)]


def domainbed_directory() -> str:
    """Return where DomainBed's checkout is looked for."""
    folder = os.environ.get("DOMAINBED_DIR") or "~/.cache/hgr-plugins/DomainBed"
    return os.path.abspath(os.path.expanduser(folder))  # noqa: PTH100, PTH111 (pathlib is slow to import)


def package_folder(spec: "ModuleSpec | None") -> "str | None":
    """Return the folder with a ``domainbed``'s code, or None for one of data or results, or a clone's root.

    Python takes any folder of that name for a package, and some forks do have no ``__init__.py``.
    """
    from pathlib import Path

    for folder in map(Path, spec and spec.submodule_search_locations or []):
        modules = (file for pattern in ("*.py", "*/*.py") for file in folder.glob(pattern))
        if any(file.parent != folder / "domainbed" for file in modules):
            return str(folder)
    return None


def _ask_later_finders(finder: object, *arguments: "Any") -> "ModuleSpec | None":
    """Return what the import system would find without this finder."""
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


class _HostFinder:
    """Finds a host as the other finders would, and attaches its adapter once it has loaded."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in EXTENDED_BY:
            return None
        spec = _ask_later_finders(self, name, path, target)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = _AttachingLoader(spec.loader)  # type: ignore[assignment]
        return spec


class _AttachingLoader:
    """Stands in for the host's own loader until the module has run."""

    def __init__(self, loader: "Any") -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self.loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        try:
            adapter = EXTENDED_BY[module.__name__].partition(".")[0]
            if adapter != "hgr_aif360" or not why_aif360_is_too_old():
                __import__(adapter, fromlist=["attach"]).attach(module)
        except Exception as error:  # the host must stay usable, whatever is wrong with us
            print(f"hgr-plugins could not register in {module.__name__}: {error!r}", file=sys.stderr)


_FINDERS: "list[Any]" = [_HostFinder(), CheckoutFinder]


def install() -> None:
    """Switch the hook on. Importing this module does so too, but a ``.start`` file must name a function."""
    if os.environ.get("HGR_PLUGINS_AUTOREGISTER") != "0":
        sys.meta_path[:0] = [finder for finder in _FINDERS if finder not in sys.meta_path]


install()
