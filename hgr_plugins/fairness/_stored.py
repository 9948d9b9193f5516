"""Bring a stored fair estimator of an earlier format up to the present one.

It keeps its predictions, and the defaults that it was fitted under. It also keeps its rows if saved again.
"""

from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins._input.cleaning import TableCleaner
from hgr_plugins.fairness._discrete import symbol_hashes
from hgr_plugins.fairness._policy._criteria import read_criterion
from hgr_plugins.fairness._policy._policy import ClassSummary, Policy


def upgrade_classifier(model: Any) -> None:
    state = vars(model)
    if "_chosen" in state:  # format version 1
        model._policy = Policy(read_criterion(model.criterion)).at(*state.pop("_chosen"))
        model._frontier = model._frontier and model._frontier.under(model._policy)
        model._frozen, model._hidden_columns, model._group_encoder = None, {}, model._encoder
        model._group_names = model._frontier.sample.grouping.values() if model._frontier else [0]
    if _upgrade_shared(model):
        labels = model.classes_[np.argsort(model._class_order)]
        shares = (
            model._frontier.sample.class_shares if model._frontier else np.full(len(labels), 1 / len(labels))
        )
        model._classes = ClassSummary(labels, shares)
        model.costs = "equal" if model.costs is None else model.costs
        model.costs_, model._unconstrained = model._sorted_costs(), model._policy.gains(len(labels))


def upgrade_regressor(model: Any) -> None:
    if _upgrade_shared(model) and model._classes:
        model.pos_label = model._classes[1]


def upgrade_discrete(model: Any) -> None:
    if "_levels" in vars(model):
        levels = [np.array([*one, None], dtype=object) for one in vars(model).pop("_levels")]
        rows = {at: values[model._symbols.get_level_values(at)] for at, values in enumerate(levels)}
        model._symbols, model._is_common = (
            pd.Index(symbol_hashes(pd.DataFrame(rows))),
            np.ones(len(model._symbols), bool),
        )
        _upgrade_shared(model)


def _upgrade_shared(model: Any) -> bool:
    """Upgrade what all have, and tell whether the model was a fitted one of format 1 or 2."""
    if "groups_" not in vars(model) or "_cleaner" in vars(model):
        return False
    model._cleaner, model.dropped_columns_, model.merged_spellings_, model.n_copies_ = (
        TableCleaner(),
        {},
        {},
        0,
    )
    return True
