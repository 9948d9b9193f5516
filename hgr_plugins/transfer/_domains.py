"""MCW for a new domain, from running sums over the class × domain cells of the training domains."""

from typing import Any

import numpy as np

from hgr_plugins._utils import Codes, Floats
from hgr_plugins.transfer._nearest_mean import domain_rule
from hgr_plugins.transfer._statistics import Summary
from hgr_plugins.transfer._weighting import standardiser

# With fewer, scaling a row to length one loses too much. A rule of thumb; 32 to 128 did alike.
_FEWEST_FEATURES = 64
_TINY = 1e-30  # avoids a division by zero, or its logarithm


def looks_like_counts(x: Any) -> bool:
    """Tell whether features are many and never negative, as word counts and a network's activations are."""
    return x.shape[1] >= _FEWEST_FEATURES and bool(x.min() >= 0)


def unit_roots(x: Any) -> Any:
    """Take signed square roots, and scale each row to length one. ``x`` is an array or a tensor.

    Domains often differ in the overall size of such features, and a few large ones dominate the distances.
    """
    shares = x / abs(x).sum(1, keepdims=True).clip(min=_TINY)
    return shares / abs(shares).clip(min=_TINY) ** 0.5


def cell_numbers(y: Any, domains: Any, n_domains: int) -> Any:
    """Number the class × domain cells as ``Summary.pooled`` expects them."""
    return y * n_domains + domains


def domain_head(cells: Summary, n_domains: int, distinct: Codes | None = None) -> Floats:
    """Return the weights of each class's logit as a row, with the intercept last.

    Where rows were drawn repeatedly, ``distinct`` counts the different ones in each cell.
    """
    if distinct is not None:
        freedom = (distinct - 1).clip(min=0)  # copies of a cell's only row show no scatter
        drawn = cells.counts @ (freedom / distinct.clip(min=1))
        cells = Summary(distinct, cells.means, cells.spread * freedom.sum() / (drawn or 1), square=True)
    summary = cells.pooled(n_domains)
    rule = domain_rule(summary, standardiser(summary.variances()[1], summary.counts.sum()))
    weights = rule.sharpness * rule.weights
    intercept = rule.sharpness * rule.bias - rule.centre @ weights + rule.log_prior.clip(min=np.log(_TINY))
    return np.column_stack([weights.T, intercept])
