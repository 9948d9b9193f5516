"""How far a set of predictions is from each criterion."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hgr_plugins._utils.codes import count_table, joint_codes
from hgr_plugins._utils.columns import as_column
from hgr_plugins._utils.kinds import guess_kind, is_quantity
from hgr_plugins._utils.labels import refuse_quantity
from hgr_plugins._utils.sample import Sample, read_sample
from hgr_plugins._utils.settings import check_level
from hgr_plugins._utils.types import Codes, Floats, Kinds
from hgr_plugins._utils.variable import DEFAULT_BINS
from hgr_plugins._utils.warn import expecting, warn
from hgr_plugins.core import ConfidenceInterval, maximal_correlation
from hgr_plugins.fairness._criteria import Criterion, read_criterion
from hgr_plugins.fairness._rates import gap, gap_uncertainty, group_rates, table_hgr

_MAX_ENTRIES = 10**7


def _read_predictions(
    y_true: Any, y_pred: Any, sensitive_features: Any, sample_weight: ArrayLike | None, kinds: Kinds
) -> Sample:
    arguments = {"y_true": y_true, "y_pred": y_pred, "sensitive_features": sensitive_features}
    return read_sample(arguments | {"sample_weight": sample_weight}, kinds)


def _compared_groups(sample: Sample, n_bins: int = DEFAULT_BINS) -> Codes:
    """Number the groups, for a metric that needs classes in ``y_true`` and ``y_pred``."""
    refuse_quantity(sample.y, "y_true")
    refuse_quantity(sample.y_pred, "y_pred")
    groups = sample.groups(n_bins).codes
    if not groups.any():
        warn("sensitive_features has only one group, so nothing differs.")
    return groups


def _tables(sample: Sample, criterion: Criterion, n_bins: int = DEFAULT_BINS) -> tuple[Floats, Floats]:
    """Return the tables of the weights and of their squares."""
    groups = _compared_groups(sample, n_bins)
    codes = joint_codes(sample.y_pred), joint_codes(sample.y), groups
    shape = tuple(int(one.max()) + 1 for one in codes)
    if np.prod(shape) * shape[-1] > _MAX_ENTRIES:
        raise ValueError(
            f"y_pred, y_true and sensitive_features take {shape} values, but decisions × classes × "
            f"groups² must not exceed {_MAX_ENTRIES}."
        )
    table = count_table(codes, shape, sample.weights)
    if not (sizes := group_rates(table, criterion)[1]).all():
        name, values = criterion.roles(("y_pred", sample.y_pred), ("y_true", sample.y))[1] or (
            "y_true",
            sample.y,
        )
        stratum, _, group = np.argwhere(sizes == 0)[0]
        warn(
            f"Some group has no row with some value of {name}, so it is not compared at that value. The "
            f"first is {sample.groups(n_bins).quoted(group)}, at {values.unique().tolist()[stratum]!r}."
        )
    return table, count_table(codes, shape, sample.weights**2)


def _positives(sample: Sample, pos_label: Any) -> tuple[np.ndarray, np.ndarray]:
    true, predicted = (one.astype(object).to_numpy() == pos_label for one in (sample.y, sample.y_pred))
    if not true.any() and not predicted.any():
        labels = sample.y.unique().tolist()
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

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_rows,)
    sensitive_features : array-like of shape (n_rows,) or (n_rows, n_attributes)

    References
    ----------
    - Barocas, Hardt and Narayanan (2019). Fairness and Machine Learning.

    Examples
    --------
    >>> from hgr_plugins.fairness import fairness_gap
    >>> y_true, y_pred = [1, 1, 0, 0, 1, 1, 0, 0], [1, 1, 1, 0, 1, 0, 0, 0]
    >>> group = list("aaaabbbb")
    >>> fairness_gap(y_true, y_pred, sensitive_features=group)  # 3 of 4 selected, against 1 of 4
    0.5
    """
    sample = _read_predictions(y_true, y_pred, sensitive_features, sample_weight, sensitive_type)
    asked = read_criterion(criterion)
    return float(gap(_tables(sample, asked, n_bins)[0], asked))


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
    """Return an interval ``(low, high)`` for the population's ``fairness_gap``, from held-out rows.

    Each difference between two groups' rates gets a normal interval, widened by Bonferroni's rule so that all
    hold at once. The ends are the largest of their ends.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_rows,)
    sensitive_features : array-like of shape (n_rows,) or (n_rows, n_attributes)

    References
    ----------
    - Agresti and Caffo (2000). Simple and Effective Confidence Intervals for Proportions and Differences of
      Proportions Result from Adding Two Successes and Two Failures.

    Examples
    --------
    >>> from hgr_plugins.fairness import fairness_gap_interval
    >>> y_pred, group = [1, 1, 1, 0, 1, 0, 0, 0] * 100, list("aaaabbbb") * 100
    >>> low, high = fairness_gap_interval(y_pred, y_pred, sensitive_features=group)
    >>> round(low, 2), round(high, 2)
    (0.44, 0.56)
    """
    sample = _read_predictions(y_true, y_pred, sensitive_features, sample_weight, sensitive_type)
    asked = read_criterion(criterion)
    low, high, _ = gap_uncertainty(*_tables(sample, asked, n_bins), asked, check_level(confidence_level))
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

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_rows,)
    sensitive_features : array-like of shape (n_rows,) or (n_rows, n_attributes)

    References
    ----------
    - Rényi (1959). On Measures of Dependence.
    - Mary, Calauzènes and El Karoui (2019). Fairness-Aware Learning for Continuous Attributes and Treatments.

    Examples
    --------
    >>> from hgr_plugins.fairness import fairness_hgr
    >>> y_true, y_pred = [1, 1, 0, 0, 1, 1, 0, 0], [1, 1, 1, 0, 1, 0, 0, 0]
    >>> group = list("aaaabbbb")
    >>> round(fairness_hgr(y_true, y_pred, sensitive_features=group), 3)  # for two values each, Pearson's
    0.5
    """
    sample = _read_predictions(y_true, y_pred, sensitive_features, sample_weight, sensitive_type)
    asked, attribute = read_criterion(criterion), sample.attribute
    assert attribute
    labels = {"y_pred": sample.y_pred, "y_true": sample.y}
    kinds = [guess_kind(values, name, None, label=True) for name, values in labels.items()]
    if "continuous" not in (*kinds, *attribute.kinds):
        return table_hgr(_tables(sample, asked)[0], asked)
    if np.ptp(sample.weights) > 0:
        raise ValueError("sample_weight needs discrete y_true, y_pred and sensitive_features.")
    # Scores are no classes, but they may still take so few values that each is best taken by itself.
    kinds = [
        kind if is_quantity(one) else "categorical" for kind, one in zip(kinds, labels.values(), strict=True)
    ]
    (outcome, given), (x_type, given_type) = asked.roles(*labels.values()), asked.roles(*kinds)
    return maximal_correlation(
        outcome, attribute.frame, given=given, x_type=x_type, y_type=attribute.kinds, given_type=given_type
    ).statistic


def discrimination(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    pos_label: Any = 1,
    sample_weight: ArrayLike | None = None,
    sensitive_type: Kinds = None,
) -> float:
    """Return J, the largest ``|P(Ŷ = 1 | d) / P(Ŷ = 1 | d′) − 1|`` over pairs of groups.

    It is infinite when one group is never selected and another is, and zero when none is.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_rows,)
    sensitive_features : array-like of shape (n_rows,) or (n_rows, n_attributes)

    References
    ----------
    - Calmon et al. (2017). Optimized Pre-Processing for Discrimination Prevention.
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, equation 5.2.

    Examples
    --------
    >>> from hgr_plugins.fairness import discrimination
    >>> y_true, y_pred = [1, 1, 0, 0, 1, 1, 0, 0], [1, 1, 1, 0, 1, 0, 0, 0]
    >>> group = list("aaaabbbb")
    >>> discrimination(y_true, y_pred, sensitive_features=group)  # one rate is three times the other
    2.0
    """
    sample = _read_predictions(y_true, y_pred, sensitive_features, sample_weight, sensitive_type)
    groups = _compared_groups(sample)
    rates = np.bincount(groups, sample.weights * _positives(sample, pos_label)[1]) / np.bincount(
        groups, sample.weights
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
    """Return the true positive rate of the privileged group minus that of the rest.

    It is positive when the privileged group is favoured. **AIF360's metric of this name has the opposite
    sign.**

    Parameters
    ----------
    y_true, y_pred, sensitive_features : array-like of shape (n_rows,)
    privileged : a value of the attribute, default=1

    References
    ----------
    - Hardt, Price and Srebro (2016). Equality of Opportunity in Supervised Learning.
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, equation 5.1.

    Examples
    --------
    >>> from hgr_plugins.fairness import equal_opportunity_difference
    >>> y_true, y_pred = [1, 1, 0, 0, 1, 1, 0, 0], [1, 1, 1, 0, 1, 0, 0, 0]
    >>> group = list("aaaabbbb")
    >>> equal_opportunity_difference(y_true, y_pred, sensitive_features=group, privileged="a")  # 2/2 - 1/2
    0.5
    """
    with expecting("taken as a quantity"):  # it is only compared with one value
        sample = _read_predictions(y_true, y_pred, sensitive_features, sample_weight, None)
    assert sample.attribute
    attribute = as_column(sample.attribute.frame, "sensitive_features")
    _compared_groups(sample)
    true, predicted = _positives(sample, pos_label)
    inside = attribute.astype(object).to_numpy() == privileged
    rates = []
    for name, members in (("in", inside & true), ("outside", ~inside & true)):
        if not members.any():
            raise ValueError(
                f"y_true has no row of pos_label={pos_label!r} {name} the group privileged={privileged!r} of "
                "sensitive_features, so its true positive rate is undefined."
            )
        rates.append(np.average(predicted[members], weights=sample.weights[members]))
    return float(rates[0] - rates[1])
