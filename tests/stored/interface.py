"""List the names by which a pickle finds this package's classes and functions."""

import inspect
import pkgutil
from importlib import import_module

PACKAGES = ["hgr_plugins", "hgr_aif360", "hgr_cli", "hgr_pytorch_ood", "hgr_domainbed"]
PUBLIC = [
    *PACKAGES,
    "hgr_aif360.sklearn",
    *(f"hgr_plugins.{name}" for name in ("core", "datasets", "fairness", "generalization")),
    *(f"hgr_plugins.{name}" for name in ("neural", "outliers", "shortcuts", "transfer")),
]


def paths():
    """Return where pickle finds each class, and each public function."""
    found = [
        getattr(import_module(module), name) for module in PUBLIC for name in import_module(module).__all__
    ]
    for package in map(import_module, PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith("__main__"):
                found += filter(inspect.isclass, vars(import_module(module.name)).values())
    return sorted({f"{one.__module__}:{one.__name__}" for one in found if one.__module__.startswith("hgr_")})
