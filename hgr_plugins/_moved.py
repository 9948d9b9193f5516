"""Where pickles find the classes that have left the module which they were stored under.

A module that a stored class leaves must cease to exist, so that a stand-in can take its name.
"""

import sys
from importlib import import_module
from types import ModuleType

# Old module → old name → "new module" or "new module:new name", all within this package.
_MOVED = {
    "fairness._features": {"TableEncoder": "_utils.tables"},
    "fairness._sample": {"FairnessWarning": "exceptions", "Sample": "fairness._cohort:Cohort"},
    "generalization._base": {"Learner": "generalization._learner", "Rows": "generalization._learner:Batch"},
    "generalization._cleaning": {"Cleaning": "generalization._offset._cleaning"},
    "generalization._critic": {"Critic": "generalization._offset._critic"},
    "generalization._sample": {"Sample": "generalization._offset._reservoir:Reservoir"},
    "generalization._shortcut": {"Shortcut": "generalization._offset._shortcut"},
    "generalization._view": dict.fromkeys(["FlatView", "ImageView"], "generalization._offset._view"),
    "neural._data": {"InputEncoder": "_torch.batches"},
    "neural._targets": dict.fromkeys(["Classes", "Quantity"], "_torch.targets"),
    "neural._training": {"GroupDRO": "neural._group_dro"},
    "transfer._rule": {"Rule": "transfer._nearest_mean:MeanRule"},
}


class _StandIn(ModuleType):
    """It imports a new home only when asked for a name, so that torch is loaded only where it is needed."""

    def __getattr__(self, name: str) -> type:
        homes = _MOVED[self.__name__.removeprefix("hgr_plugins.")]
        if name not in homes:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        module, _, renamed = homes[name].partition(":")
        return getattr(import_module(f"hgr_plugins.{module}"), renamed or name)


sys.modules.update({f"hgr_plugins.{old}": _StandIn(f"hgr_plugins.{old}") for old in _MOVED})
