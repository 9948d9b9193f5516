"""Describe what a program can be written against, in a form that two releases can be compared in."""

import inspect
import pkgutil
from importlib import import_module

from hgr_cli._main import _parser

PACKAGES = ["hgr_plugins", "hgr_aif360", "hgr_cli", "hgr_pytorch_ood", "hgr_domainbed"]
PUBLIC = [
    *PACKAGES,
    "hgr_aif360.sklearn",
    *(f"hgr_plugins.{name}" for name in ("core", "datasets", "fairness", "generalization")),
    *(f"hgr_plugins.{name}" for name in ("neural", "outliers", "transfer")),
]


def parameters(function):
    """Return the name, kind and default of each parameter."""
    return [
        [one.name, one.kind.name, None if one.default is one.empty else repr(one.default)]
        for one in inspect.signature(function).parameters.values()
    ]


def names(module):
    """Return the parameters of a module's public names and their methods; None for another attribute."""
    module, found = import_module(module), {}
    for name in module.__all__:
        value = getattr(module, name)
        found[name] = None if inspect.isclass(value) and issubclass(value, Warning) else parameters(value)
        for base in reversed(getattr(value, "__mro__", ())):
            for key in vars(base) if base.__module__.startswith("hgr_") else ():
                if not key.startswith(("_", "set_")):
                    member = getattr(value, key)
                    ours = inspect.isroutine(member) and member.__module__.startswith("hgr_")
                    found[f"{name}.{key}"] = parameters(member) if ours else None
    return found


def flags():
    """Return the default, the number of values and the choices of each command's options."""
    commands = next(action for action in _parser()._actions if action.dest == "command").choices
    return {
        f"{command} {flag}": [str(action.default), action.nargs, list(action.choices or ())]
        for command, parser in commands.items()
        for action in parser._actions
        for flag in action.option_strings
    }


def hyperparameters():
    from domainbed import hparams_registry

    return {
        f"{name} {seed}": hparams_registry.random_hparams(name, "ColoredMNIST4", seed)
        if seed
        else hparams_registry.default_hparams(name, "ColoredMNIST4")
        for name in ("HGRSufficiency", "MISufficiency", "EIIL")
        for seed in (0, 1)
    }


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
