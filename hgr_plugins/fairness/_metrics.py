"""How far a set of predictions is from each criterion."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hgr_plugins.core._correlation import ConfidenceInterval, maximal_correlation
from hgr_plugins.core._criteria import (
    check_criterion,
    count_table,
    gap,
    gap_uncertainty,
    group_rates,
    table_hgr,
)
from hgr_plugins.core._inputs import (
    Codes,
    Floats,
    Kinds,
    as_column,
    as_columns,
    check_lengths,
    check_level,
    check_weights,
    continuous_columns,
    joint_codes,
)
from hgr_plugins.fairness._sample import (
    DEFAULT_BINS,
    FairnessWarning,
    looks_like_quantity,
    read_groups,
    refuse_identifiers,
    refuse_quantity,
)

_MAX_ENTRIES = 10**7


class _Rows(NamedTuple):
    """A metric's arguments, checked, without the rows of zero weight."""

    y_true: pd.Series
    y_pred: pd.Series
    attributes: pd.DataFrame
    weights: Floats

    @classmethod
    def read(
        cls, y_true: Any, y_pred: Any, sensitive_features: Any, sample_weight: ArrayLike | None
    ) -> "_Rows":
        true, predicted = as_column(y_true, "y_true"), as_column(y_pred, "y_pred")
        attributes = as_columns(sensitive_features, "sensitive_features")
        check_lengths(y_true=true, y_pred=predicted, sensitive_features=attributes)
        weights = check_weights(sample_weight, len(true))
        kept = weights > 0
        return cls(true[kept], predicted[kept], attributes[kept], weights[kept])

    def groups(self, kinds: Kinds, n_bins: int = DEFAULT_BINS) -> Codes:
        """Number the groups, for a metric that needs classes in ``y_true`` and ``y_pred``."""
        refuse_quantity(self.y_true, "y_true")
        refuse_quantity(self.y_pred, "y_pred")
        groups = read_groups(self.attributes, kinds, n_bins, self.weights)[0]
        if not groups.any():
            warnings.warn("sensitive_features has only one group, so nothing differs.", FairnessWarning, 4)
        return groups

    def tables(self, criterion: str, kinds: Kinds, n_bins: int = DEFAULT_BINS) -> tuple[Floats, Floats]:
        """Return the tables of the weights and of their squares."""
        groups = self.groups(kinds, n_bins)
        codes = joint_codes(self.y_pred), joint_codes(self.y_true), groups
        shape = tuple(int(one.max()) + 1 for one in codes)
        if np.prod(shape) * shape[-1] > _MAX_ENTRIES:
            raise ValueError(
                f"y_pred, y_true and sensitive_features take {shape} values, but decisions × classes × "
                f"groups² must not exceed {_MAX_ENTRIES}."
            )
        table = count_table(codes, shape, self.weights)
        if not group_rates(table, check_criterion(criterion))[1].all():
            name = "y_true" if criterion == "separation" else "y_pred"
            message = f"Some group has no row with some value of {name}, so it is not compared at that value."
            warnings.warn(message, FairnessWarning, stacklevel=3)
        return table, count_table(codes, shape, self.weights**2)

    def is_positive(self, pos_label: Any) -> tuple[np.ndarray, np.ndarray]:
        true, predicted = (one.astype(object).to_numpy() == pos_label for one in (self.y_true, self.y_pred))
        if not true.any() and not predicted.any():
            labels = self.y_true.unique().tolist()
            raise ValueError(f"pos_label={pos_label!r} is not among the labels, which are {labels}.")
        return true, predicted


def fairness_gap(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    criterion: str = "independence",
    sample_weight: ArrayLike | None = None,
    sensitive_type: Kinds = None,
    n_bins: int = DEFAULT_BINS,
) -> float:
    """Return the largest difference between two groups in the criterion's rates: what ``max_gap`` bounds.

    The rates are P(decision | group) for ``"independence"``, P(decision | class, group) for
    ``"separation"``, and P(class | decision, group) for ``"sufficiency"``. There may be any number of classes
    and groups. The keywords mean what they do in ``FairClassifier``.
    """
    rows = _Rows.read(y_true, y_pred, sensitive_features, sample_weight)
    return float(gap(rows.tables(criterion, sensitive_type, n_bins)[0], criterion))


def fairness_gap_interval(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    criterion: str = "independence",
    sample_weight: ArrayLike | None = None,
    sensitive_type: Kinds = None,
    n_bins: int = DEFAULT_BINS,
    confidence_level: float = 0.95,
) -> ConfidenceInterval:
    """Return an interval ``(low, high)`` for the population's ``fairness_gap``, from held-out rows."""
    rows = _Rows.read(y_true, y_pred, sensitive_features, sample_weight)
    tables = rows.tables(criterion, sensitive_type, n_bins)
    low, high, _ = gap_uncertainty(*tables, criterion, check_level(confidence_level))
    return ConfidenceInterval(float(low), float(high))


def fairness_hgr(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    criterion: str = "independence",
    sample_weight: ArrayLike | None = None,
    sensitive_type: Kinds = None,
) -> float:
    """Return HGR(Ŷ, D), HGR(Ŷ, D | Y) or HGR(Y, D | Ŷ), which is zero exactly when the criterion holds.

    A conditional form is the largest correlation at any one value of the condition. For classes and groups
    the value is that of their table. If ``y_pred`` holds scores, or anything else is continuous, it is the
    held-out estimate of ``maximal_correlation``, which takes no weights.
    """
    rows = _Rows.read(y_true, y_pred, sensitive_features, sample_weight)
    continuous = continuous_columns(rows.attributes, sensitive_type, "sensitive_type")
    if not (any(continuous) or looks_like_quantity(rows.y_true) or looks_like_quantity(rows.y_pred)):
        return table_hgr(rows.tables(criterion, sensitive_type)[0], criterion)
    refuse_identifiers(rows.attributes, sensitive_type)
    if np.ptp(rows.weights) > 0:
        raise ValueError("sample_weight needs discrete y_true, y_pred and sensitive_features.")
    outcome, given = {
        "independence": (rows.y_pred, None),
        "separation": (rows.y_pred, rows.y_true),
        "sufficiency": (rows.y_true, rows.y_pred),
    }[check_criterion(criterion)]
    return maximal_correlation(outcome, rows.attributes, given=given, y_type=sensitive_type).statistic


def discrimination(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    pos_label: Any = 1,
    sample_weight: ArrayLike | None = None,
    sensitive_type: Kinds = None,
) -> float:
    """Return the thesis's J (5.2): the largest ``|P(Ŷ = 1 | d) / P(Ŷ = 1 | d′) − 1|`` over pairs of groups.

    It is infinite when one group is never selected and another is, and zero when none is.
    """
    rows = _Rows.read(y_true, y_pred, sensitive_features, sample_weight)
    groups = rows.groups(sensitive_type)
    rates = np.bincount(groups, rows.weights * rows.is_positive(pos_label)[1]) / np.bincount(
        groups, rows.weights
    )
    if not rates.all():
        return np.inf if rates.any() else 0.0
    return float(rates.max() / rates.min() - 1)


def equal_opportunity_difference(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    privileged: Any = 1,
    pos_label: Any = 1,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the thesis's DEO (5.1): the true positive rate of the privileged group minus that of the rest.

    ``privileged`` is a value of the single attribute. AIF360's metric of this name has the opposite sign.
    """
    rows = _Rows.read(y_true, y_pred, as_column(sensitive_features, "sensitive_features"), sample_weight)
    rows.groups(None)
    true, predicted = rows.is_positive(pos_label)
    inside = rows.attributes.iloc[:, 0].astype(object).to_numpy() == privileged
    rates = []
    for name, members in (("in", inside & true), ("outside", ~inside & true)):
        if not members.any():
            raise ValueError(
                f"y_true has no row of pos_label={pos_label!r} {name} the group privileged={privileged!r} of "
                "sensitive_features, so its true positive rate is undefined."
            )
        rates.append(np.average(predicted[members], weights=rows.weights[members]))
    return float(rates[0] - rates[1])
