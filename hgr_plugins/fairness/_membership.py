"""Which group each training row is in: known, unknown, or known only as probabilities."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hgr_plugins._input.columns import as_columns, check_lengths
from hgr_plugins._input.sample import Sample
from hgr_plugins._utils import Codes, Floats, warn
from hgr_plugins.exceptions import MissingAttributeWarning

_ROUNDING = 0.011  # by which probabilities that were published to two places may miss a sum of one
# Rules of thumb. The first affects only the frontier's ``hgr``, and the others when a fit warns or refuses.
# Halved or doubled, those two changed nothing on Adult.
_FINE_BINS = 20
_NOT_BY_CHANCE = 4  # standard errors
_LEAST_EXPLAINED = 1e-3  # the share of a group indicator's variance that the probabilities must explain


class Membership(NamedTuple):
    groups: Codes  # zero where unknown, and one draw where there are probabilities
    table: pd.DataFrame  # the attributes' values or ranges for each group number
    fine_groups: Codes  # the groups again, with continuous attributes cut finely
    shares: Floats | None  # how much each row counts in each group, unless that is wholly in its own
    unmixing: Floats | None = None  # turns the user's probabilities into those shares


def read_membership(sample: Sample, n_bins: int, probabilities: Any = None) -> Membership:
    """Number the groups in order of first appearance. Warn when they give nothing to constrain."""
    if probabilities is not None:
        return _from_probabilities(sample, probabilities)
    groups, fine_groups = np.zeros((2, len(sample.weights)), np.intp)
    groups[sample.known], table = sample.groups(n_bins)
    if sample.attribute and (continuous := sample.attribute.continuous_columns()):
        fine_bins = max(n_bins, round(_FINE_BINS ** (1 / len(continuous))))
        weights = sample.weights[sample.known]
        fine_groups[sample.known] = sample.attribute.groups(fine_bins, weights, np.inf).codes
    else:
        fine_groups = groups
    if len(table) == 1:
        sample.warn_unconstrained()
    shares = None if sample.known.all() else np.eye(len(table))[groups] * sample.known[:, None]
    return Membership(groups, table, fine_groups, shares)


def _from_probabilities(sample: Sample, probabilities: Any) -> Membership:
    """Check ``group_probabilities``, and turn them into the share with which a row counts in each group."""
    name = "group_probabilities"
    if sample.attribute:
        raise ValueError(f"Give sensitive_features or {name}, not both. A known group has probability 1.")
    frame = as_columns(probabilities, name)
    check_lengths(X=sample.kept, group_probabilities=frame)
    if frame.shape[1] < 2 or any(dtype.kind not in "biuf" for dtype in frame.dtypes):
        raise ValueError(f"{name} must have a column of numbers for each of at least two groups.")
    shares = frame.to_numpy(float)
    if (bad := (shares < 0).any(axis=1) | (np.abs(shares.sum(axis=1) - 1) > _ROUNDING)).any():
        raise ValueError(
            f"Each row of {name} must sum to one, with no negative entry; {bad.sum()} do not. The first, at "
            f"position {bad.argmax()}, is {shares[bad.argmax()].round(4).tolist()}."
        )
    shares = (shares / shares.sum(axis=1, keepdims=True))[sample.kept]
    if not (present := shares.any(axis=0)).all():
        raise ValueError(f"{name} is zero in every row for the group(s) {frame.columns[~present].tolist()}.")
    order = np.lexsort([-shares.sum(axis=0), (shares == 1).argmax(axis=0)])  # whatever the columns' order
    shares = shares[:, order]
    # Rates weighted by the probabilities are mixtures of the groups' true rates, so they understate a gap.
    # Regressing the decisions on the probabilities undoes that, and amounts to other shares for each row.
    mixing = (sample.weights * shares.T) @ shares / (sample.weights @ shares)[:, None]
    if np.abs(np.linalg.eigvals(mixing)).min() < _LEAST_EXPLAINED:
        raise ValueError(
            f"{name} are nearly the same in every row for some groups, so they cannot show a gap between "
            "them. Merge those groups, or pass sensitive_features where it is known."
        )
    unmixing = np.linalg.inv(mixing)
    # A draw has the same posterior as the probabilities, and any classifier can learn it.
    draws = np.random.default_rng(0).random((len(shares), 1))
    groups = (draws >= shares.cumsum(axis=1)[:, :-1]).sum(axis=1)
    table = pd.DataFrame({"group": frame.columns[order]})
    return Membership(groups, table, groups, shares @ unmixing, unmixing)


def check_missing_at_random(values: Floats, known: np.ndarray) -> bool:
    """Tell whether the rows of known group are like the rest in the mean of each column, and else warn."""
    if min(known.sum(), (~known).sum()) < 2:
        return True
    difference = np.abs(values[known].mean(axis=0) - values[~known].mean(axis=0))
    error = values.std(axis=0) * np.sqrt(1 / known.sum() + 1 / (~known).sum())
    alike = not (difference > _NOT_BY_CHANCE * error + 1e-12).any()
    if not alike:
        warn(
            f"sensitive_features is not missing at random: the {(~known).sum()} rows without it differ from "
            "the rest in what the model expects of them. The bound is counted on people whose group is "
            "known, and may not hold for the others.",
            MissingAttributeWarning,
        )
    return alike
