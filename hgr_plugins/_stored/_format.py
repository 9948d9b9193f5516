"""Stamp each pickle with the format version, and upgrade the older ones as they are loaded."""

import copy
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

FORMAT_VERSION = 3
_STAMP = "_format_version"

Upgrade = Callable[[Any], None]
_UPGRADES: list[tuple[int, tuple[str, ...], Upgrade]] = []


class Stored:
    """A class whose pickles open in later releases. It goes before ``BaseEstimator`` and ``nn.Module``."""

    def __getstate__(self) -> dict[str, Any]:
        state = getattr(super(), "__getstate__", self.__dict__.copy)()
        return {**(state or {}), _STAMP: FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        # Versions 1 and 2 have no stamp, so an upgrade from version 1 must leave a file of version 2 alone.
        version = state.pop(_STAMP, 1)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format version {version}, and this release reads "
                f"up to version {FORMAT_VERSION}. Upgrade hgr-plugins."
            )
        getattr(super(), "__setstate__", self.__dict__.update)(state)
        if version < FORMAT_VERSION:
            _upgrade(self, version)


def upgrades(*class_names: str, version: int) -> Callable[[Upgrade], Upgrade]:
    """Register a function that changes a loaded object, in place, from this version to the next.

    It also runs for subclasses. The upgrades of one version run in the order in which they are written.
    """

    def register(function: Upgrade) -> Upgrade:
        _UPGRADES.append((version, class_names, function))
        return function

    return register


def new_attributes(*class_names: str, version: int, **attributes: Any) -> None:
    """Register the commonest upgrade: files of this version or older lack these attributes."""
    upgrades(*class_names, version=version)(lambda model: add(model, **copy.deepcopy(attributes)))


def add(model: Any, **attributes: Any) -> None:
    """Give a loaded object those of the attributes that it lacks."""
    vars(model).update(attributes | vars(model))


def rename(attributes: dict[str, Any], **new_names: str) -> None:
    """Rename keys in place, as in ``rename(vars(model), old_name="new_name")``."""
    attributes.update({new: attributes.pop(old) for old, new in new_names.items() if old in attributes})


def upgrade_checkpoint(module: Any, state: dict[str, Any], prefix: str) -> None:
    """Change a ``state_dict`` in place. It holds only tensors, so its keys tell its version."""
    import_module(f"{__package__}._checkpoints").upgrade(module, state, prefix)


def _upgrade(model: Any, stored_version: int) -> None:
    # The upgrades import the estimators, which import this module. A model without torch must not load it.
    for name in ["_estimators", "_networks"] if "torch" in sys.modules else ["_estimators"]:
        import_module(f"{__package__}.{name}")
    own_names = {kind.__name__ for kind in type(model).__mro__ if kind.__module__.startswith("hgr_")}
    for version, class_names, function in sorted(_UPGRADES, key=lambda one: one[0]):
        if version >= stored_version and own_names.intersection(class_names):
            function(model)
