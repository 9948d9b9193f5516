"""Upgrades of the pickles that need no torch. A model keeps its predictions and the defaults of its fit."""

import inspect
from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins._input.cleaning import TableCleaner
from hgr_plugins._stored._format import add, new_attributes, rename, upgrades
from hgr_plugins._stored._old_rules import OldFrontier, OldPolicy, OldScoreFrontier
from hgr_plugins.fairness._discrete import symbol_hashes
from hgr_plugins.fairness._policy._criteria import read_criterion
from hgr_plugins.fairness._policy._policy import ClassSummary

# An upgrade that only adds attributes is a line here. Any other is a function below.
new_attributes("TableEncoder", version=1, time_scales={})
new_attributes("_HGRTransformer", version=1, _labeller=None, _as_array=False, _reversed=False)
new_attributes("SavedWithoutRows", "_HGRTransformer", version=2, keep_rows=True)  # such files hold the rows
new_attributes("TableEncoder", version=2, one_hot=(), rare_shares=())
new_attributes("InputEncoder", version=2, cleaner=TableCleaner())
new_attributes("ConceptEraser", version=2, _cleaner=TableCleaner())
new_attributes("FrozenClasses", version=2, deciding=False)
new_attributes("Predictor", version=2, n_rows=None)
new_attributes("Posteriors", version=2, scaling=None)
new_attributes("ShortcutFreeClassifier", version=2, guess=True, priors="equal")
new_attributes("MCWClassifier", version=2, priors="observed", _unit_rooted=())


@upgrades("Frontier", version=1)
def _frontier_1(frontier: Any) -> None:
    if criterion := vars(frontier).pop("criterion", None):
        frontier.policy = OldPolicy(read_criterion(criterion), max_gap=0)


@upgrades("FairClassifier", version=1)
def _fair_classifier_1(model: Any) -> None:
    if bound := vars(model).pop("_chosen", None):
        model._policy = OldPolicy(read_criterion(model.criterion)).at(*bound)
        model._frontier = model._frontier and model._frontier.under(model._policy)
        model._frozen, model._blanks, model._group_encoder = None, {}, model._encoder
        model._group_names = model._frontier.sample.grouping.values() if model._frontier else [0]


@upgrades("BasePostProcessor", "DiscreteFairClassifier", "BaseNetwork", "_HGRTransformer", version=2)
def _new_settings_2(model: Any) -> None:
    """Give each setting that was added after the estimator was saved its default."""
    add(model, **{name: one.default for name, one in inspect.signature(type(model)).parameters.items()})


@upgrades("Policy", "Frontier", "ScoreFrontier", version=2)
def _old_rules_2(part: Any) -> None:
    (old_class,) = (one for one in (OldPolicy, OldFrontier, OldScoreFrontier) if issubclass(one, type(part)))
    object.__setattr__(part, "__class__", old_class)  # a policy is frozen


@upgrades("Frontier", version=2)
def _frontier_2(frontier: Any) -> None:
    rename(vars(frontier), cohort="sample")
    vars(frontier).pop("probe", None)


@upgrades("BaseFairEstimator", version=2)
def _fair_estimator_2(model: Any) -> None:
    rename(vars(model), _blanks="_hidden_columns")
    if hasattr(model, "groups_"):
        add(model, _cleaner=TableCleaner(), dropped_columns_={}, merged_spellings_={}, n_copies_=0)


@upgrades("FairClassifier", version=2)
def _fair_classifier_2(model: Any) -> None:
    if hasattr(model, "groups_"):
        labels, frontier = model.classes_[np.argsort(model._class_order)], model._frontier
        shares = frontier.sample.class_shares if frontier else np.full(len(labels), 1 / len(labels))
        model._classes = ClassSummary(labels, shares)
        model.costs = "equal" if model.costs is None else model.costs
        model.costs_, model._unconstrained = model._sorted_costs(), model._policy.gains(len(labels))


@upgrades("FairRegressor", version=2)
def _fair_regressor_2(model: Any) -> None:
    if hasattr(model, "groups_") and model._classes:
        model.pos_label = model._classes[1]


@upgrades("DiscreteFairClassifier", version=2)
def _discrete_fair_classifier_2(model: Any) -> None:
    if "_levels" in vars(model):
        levels = [np.array([*one, None], dtype=object) for one in vars(model).pop("_levels")]
        rows = {at: values[model._symbols.get_level_values(at)] for at, values in enumerate(levels)}
        model._symbols = pd.Index(symbol_hashes(pd.DataFrame(rows)))
        model._is_common = np.ones(len(model._symbols), bool)


@upgrades("Store", version=2)
def _mcw_store_2(store: Any) -> None:
    rename(vars(store), folded="summarised")
    add(store, n_domains=1, tail=0)  # version 2 took square roots of any features, and tail=0 keeps that
