"""Where pickle finds the classes and functions that have moved since a release stored them.

A module that no longer exists gets a stand-in. One that still exists, or has become a package, must
set ``__getattr__ = former_names(__name__)`` itself.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

# A module as it was → the module that has its classes now. "module:Name" is for one class that went elsewhere
# or was renamed. All are within hgr_plugins.
_MOVES = {
    "_torch.targets:Classes": "_torch.target_types:ClassTarget",
    "_torch.targets:Quantity": "_torch.target_types:ContinuousTarget",
    "_utils.grouping": "_input.variable",
    "_utils.sample": "_input.sample",
    "_utils.scoring": "_input.labels",
    "_utils.tables": "_input.encoding",
    "_utils.variable": "_input.variable",
    "fairness._audit": "fairness",
    "fairness._cohort:Cohort": "fairness._coded_sample:CodedSample",
    "fairness._comparisons": "fairness._policy._comparisons",
    "fairness._criteria": "fairness._policy._criteria",
    "fairness._distributions": "fairness._metrics._distributions",
    "fairness._eigen": "fairness._rules._eigen",
    "fairness._features": "_input.encoding",
    "fairness._frontier": "fairness._rules._frontier",
    "fairness._frozen": "fairness._posteriors._frozen",
    "fairness._inferred": "fairness._environments._groups",
    "fairness._metrics": "fairness",
    "fairness._multipliers": "fairness._rules._multipliers",
    "fairness._packed": "_stored._packed_trees",
    "fairness._plots": "fairness",
    "fairness._policy": "fairness._policy._policy",
    "fairness._posteriors": "fairness._posteriors._models",
    "fairness._posteriors:Fitting": "fairness._posteriors._cross_fitting:Fitting",
    "fairness._posteriors:Posteriors": "fairness._posteriors._posteriors:Posteriors",
    "fairness._posteriors:_Ensemble": "fairness._posteriors._posteriors:_Ensemble",
    "fairness._sample": "exceptions",
    "fairness._sample:Sample": "fairness._coded_sample:CodedSample",
    "fairness._score_frontier": "fairness._rules._score_frontier",
    "fairness._scores": "fairness._posteriors._regression",
    "fairness._scores:QuantityModel": "fairness._posteriors._regression:RegressionModel",
    "fairness._selective": "fairness._selective._curves",
    "fairness._selective:SelectiveClassifier": "fairness:SelectiveClassifier",
    "fairness._selective_plots": "fairness",
    "fairness._thresholds": "fairness._rules._thresholds",
    "fairness._thresholds:Sweep": "fairness._rules._thresholds:ThresholdScan",
    "fairness._transport": "fairness._rules._transport",
    "generalization._base": "generalization._learner",
    "generalization._base:Rows": "generalization._learner:Batch",
    "generalization._cleaning": "generalization._offset._cleaning",
    "generalization._critic": "generalization._offset._critic",
    "generalization._offset._sources": "generalization._offset._augmentation",
    "generalization._offset._sources:Sources": "generalization._offset._augmentation:Originals",
    "generalization._offset._view:FlatView": "generalization._offset._extractors:FlatInputs",
    "generalization._offset._view:ImageView": "generalization._offset._extractors:RandomFilters",
    "generalization._sample:Sample": "generalization._offset._reservoir:Reservoir",
    "generalization._shortcut": "generalization._offset._shortcut",
    "generalization._view:FlatView": "generalization._offset._extractors:FlatInputs",
    "generalization._view:ImageView": "generalization._offset._extractors:RandomFilters",
    "neural._data": "_torch.batches",
    "neural._targets:Classes": "_torch.target_types:ClassTarget",
    "neural._targets:Quantity": "_torch.target_types:ContinuousTarget",
    "neural._training": "neural._group_dro",
    "shortcuts._rows:FeatureRows": "shortcuts._sample:FeatureSample",
    "shortcuts._search": "shortcuts._cue_search",
    "shortcuts._search:Verdict": "shortcuts._cue_search:SearchOutcome",
    "transfer._rule:Rule": "transfer._nearest_mean:MeanRule",
}


def former_names(module: str) -> Callable[[str], Any]:
    """Return a module's ``__getattr__``. It imports a new home only when asked, since that may need torch."""
    old = module.removeprefix("hgr_plugins.")

    def find(name: str) -> Any:
        home, _, new_name = _MOVES.get(f"{old}:{name}", _MOVES.get(old, "")).partition(":")
        # Python also asks for submodules and special attributes, whose names start with an underscore.
        if not home or (name.startswith("_") and not new_name):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(import_module(f"hgr_plugins.{home}"), new_name or name)

    return find


def _add_stand_ins() -> None:
    for old in {key.partition(":")[0] for key in _MOVES}:
        path = Path(__file__).parents[1].joinpath(*old.split("."))
        if not (path.with_suffix(".py").exists() or (path / "__init__.py").exists()):
            stand_in = sys.modules[f"hgr_plugins.{old}"] = ModuleType(f"hgr_plugins.{old}")
            vars(stand_in)["__getattr__"] = former_names(old)


_add_stand_ins()
