"""How far a set of predictions is from each criterion."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hgr_plugins._input.columns import as_column, as_numbers
from hgr_plugins._input.kinds import guess_kind, is_continuous
from hgr_plugins._input.sample import Sample
from hgr_plugins._input.spellings import match_spelling
from hgr_plugins._input.variable import DEFAULT_BINS
from hgr_plugins._utils import Kinds, check_level
from hgr_plugins.core import ConfidenceInterval, maximal_correlation
from hgr_plugins.fairness._metrics._arguments import (
    compared_groups,
    counts_of,
    metric_groups,
    read_predictions,
)
from hgr_plugins.fairness._metrics._distributions import ComparedGroups, Distributions
from hgr_plugins.fairness._metrics._rates import table_hgr
from hgr_plugins.fairness._policy._comparisons import partitions
from hgr_plugins.fairness._policy._criteria import read_criterion
from hgr_plugins.fairness._policy._policy import find_positive


def _is_value(column: pd.Series, value: Any) -> np.ndarray:
    """Mark the rows that hold a value, whatever its spaces and letter case."""
    return column.astype(object).to_numpy() == match_spelling(value, column.unique().tolist())


def _positives(sample: Sample, pos_label: Any) -> tuple[np.ndarray, np.ndarray]:
    """Mark the rows whose true label, and those whose decision, is ``pos_label``."""
    true, predicted = (_is_value(one, pos_label) for one in (sample.y, sample.y_pred))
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
    pos_label: Any = None,
    intersections: bool = True,
    min_group_size: float = 0,
) -> float:
    """Return the largest difference between two groups in the criterion's rates: what ``max_gap`` bounds.

    The rates are P(decision | group) for ``"independence"``, P(decision | class, group) for
    ``"separation"``, P(class | decision, group) for ``"sufficiency"``, and the true positive rate for
    ``"equal_opportunity"``. There may be any number of classes and groups. The keywords mean what they do in
    ``FairClassifier``.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_rows,)
        The true labels and the decisions.
    sensitive_features : array-like of shape (n_rows,) or (n_rows, n_attributes)
        The protected attributes. Several are crossed.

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
    sample = read_predictions(y_true, y_pred, sensitive_features, sample_weight, sensitive_type)
    settings = read_criterion(criterion), n_bins, pos_label, intersections, min_group_size
    comparison, table, _ = counts_of(sample, *settings)
    return float(comparison.spread(table))


def fairness_ratio(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    criterion: str = "independence",
    sample_weight: ArrayLike | None = None,
    sensitive_type: Kinds = None,
    n_bins: int = DEFAULT_BINS,
    pos_label: Any = None,
    intersections: bool = True,
    min_group_size: float = 0,
) -> float:
    """Return the least ratio between two groups' rates of ``pos_label``: what ``min_ratio`` bounds.

    The rates and the arguments are those of ``fairness_gap``. Two rates of zero have the ratio 1.

    Examples
    --------
    >>> from hgr_plugins.fairness import fairness_ratio
    >>> y_true, y_pred = [1, 1, 0, 0, 1, 1, 0, 0], [1, 1, 0, 0, 1, 0, 0, 0]
    >>> fairness_ratio(y_true, y_pred, sensitive_features=list("aaaabbbb"))  # 1 of 4 selected, against 2 of 4
    0.5
    """
    sample = read_predictions(y_true, y_pred, sensitive_features, sample_weight, sensitive_type)
    settings = read_criterion(criterion), n_bins, pos_label, intersections, min_group_size
    comparison, table, _ = counts_of(sample, *settings, relative=True)
    return 1 - float(comparison.spread(table))


def fairness_distance(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    sample_weight: ArrayLike | None = None,
    sensitive_type: Kinds = None,
    n_bins: int = DEFAULT_BINS,
    intersections: bool = True,
    min_group_size: float = 0,
) -> float:
    """Return the largest Kolmogorov–Smirnov distance between two groups' scores: ``FairRegressor``'s gap.

    That is the largest difference in selection rate that any one threshold on ``y_pred`` gives. ``y_true``
    plays no part, and may be None. The arguments are otherwise those of ``fairness_gap``.

    Examples
    --------
    >>> from hgr_plugins.fairness import fairness_distance
    >>> scores = [1, 2, 3, 4, 3, 4, 5, 6]
    >>> fairness_distance(None, scores, sensitive_features=list("aaaabbbb"))  # above 2: half, against all
    0.5
    """
    sample = read_predictions(y_true, y_pred, sensitive_features, sample_weight, sensitive_type, ["y_true"])
    try:
        scores = as_numbers(sample.y_pred)
    except (TypeError, ValueError) as error:
        raise ValueError(f"y_pred must hold scores, which are numbers: {error}") from error
    codes, values = metric_groups(sample, n_bins)
    parts = partitions(values, np.bincount(codes), intersections, min_group_size)
    return Distributions(scores, ComparedGroups(np.eye(len(values))[codes], sample.weights, parts)).distance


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
    pos_label: Any = None,
    intersections: bool = True,
    min_group_size: float = 0,
    subjects: Any = None,
) -> ConfidenceInterval:
    """Return an interval ``(low, high)`` for the population's ``fairness_gap``, from held-out rows.

    Each difference between two groups' rates gets a normal interval, widened by Bonferroni's rule so that all
    hold at once. The ends are the largest of their ends. The rows of one of the ``subjects`` count once as
    evidence. The other arguments are those of ``fairness_gap``.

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
    sample = read_predictions(
        y_true, y_pred, sensitive_features, sample_weight, sensitive_type, subjects=subjects
    )
    settings = read_criterion(criterion), n_bins, pos_label, intersections, min_group_size
    comparison, table, squares = counts_of(sample, *settings)
    low, high, _ = comparison.uncertainty(table, squares, check_level(confidence_level))
    return ConfidenceInterval(float(low), float(high))


def fairness_hgr(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    criterion: str = "independence",
    sample_weight: ArrayLike | None = None,
    sensitive_type: Kinds = None,
    pos_label: Any = None,
    subjects: Any = None,
) -> float:
    """Return HGR(Ŷ, D), HGR(Ŷ, D | Y) or HGR(Y, D | Ŷ), which is zero exactly when the criterion holds.

    A conditional form is the largest correlation at any one value of the condition. For classes and groups
    the value is that of their table. If ``y_pred`` holds scores, or anything else is continuous, it is the
    held-out estimate of ``maximal_correlation``, which takes ``subjects`` but no weights. Equal opportunity
    takes only the rows whose class is ``pos_label``. The other arguments are those of ``fairness_gap``.

    References
    ----------
    - Mary, Calauzènes and El Karoui (2019). Fairness-Aware Learning for Continuous Attributes and Treatments.

    Examples
    --------
    >>> from hgr_plugins.fairness import fairness_hgr
    >>> y_true, y_pred = [1, 1, 0, 0, 1, 1, 0, 0], [1, 1, 1, 0, 1, 0, 0, 0]
    >>> group = list("aaaabbbb")
    >>> round(fairness_hgr(y_true, y_pred, sensitive_features=group), 3)  # for two values each, Pearson's
    0.5
    """
    sample = read_predictions(
        y_true, y_pred, sensitive_features, sample_weight, sensitive_type, subjects=subjects
    )
    asked, attribute = read_criterion(criterion), sample.attribute
    assert attribute
    labels = sample.y_pred, sample.y
    has_scores = any(is_continuous(one, label=True) for one in labels)
    if not has_scores and not attribute.continuous_columns():
        comparison, table, _ = counts_of(sample, asked, pos_label=pos_label)
        return table_hgr(comparison.views(table)[0], asked)
    if np.ptp(sample.weights) > 0:
        raise ValueError("sample_weight needs discrete y_true, y_pred and sensitive_features.")
    # Scores are no classes, but they may still take so few values that each is best taken by itself.
    kinds = [
        guess_kind(one, [attribute.frame], label=True, subjects=sample.subjects)
        if is_continuous(one)
        else "categorical"
        for one in labels
    ]
    (outcome, given), (x_type, given_type) = asked.roles(*labels), asked.roles(*kinds)
    groups, subjects = attribute.frame, sample.subjects
    if asked.needs_positive:
        classes = sample.y.unique().tolist()
        rows = sample.y == classes[find_positive(pos_label, classes, [f"criterion={asked.name!r}"])]
        outcome, groups, given, given_type = outcome[rows], groups[rows], None, None
        subjects = None if subjects is None else subjects[rows]
    result = maximal_correlation(
        outcome,
        groups,
        given=given,
        x_type=x_type,
        y_type=attribute.kinds,
        given_type=given_type,
        subjects=subjects,
    )
    return result.statistic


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

    It is infinite when one group is never selected and another is, and zero when none is. The arguments are
    those of ``fairness_gap``.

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
    sample = read_predictions(y_true, y_pred, sensitive_features, sample_weight, sensitive_type)
    groups = compared_groups(sample).codes
    selected = _positives(sample, pos_label)[1]
    rates = np.bincount(groups, sample.weights * selected) / np.bincount(groups, sample.weights)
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
    """Return the true positive rate of the rest minus that of the group whose attribute is ``privileged``.

    It is negative when that group is favoured, as in AIF360. The thesis has the opposite sign. The other
    arguments are those of ``fairness_gap``, with a single attribute.

    References
    ----------
    - Hardt, Price and Srebro (2016). Equality of Opportunity in Supervised Learning.
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, equation 5.1.

    Examples
    --------
    >>> from hgr_plugins.fairness import equal_opportunity_difference
    >>> y_true, y_pred = [1, 1, 0, 0, 1, 1, 0, 0], [1, 1, 1, 0, 1, 0, 0, 0]
    >>> group = list("aaaabbbb")
    >>> equal_opportunity_difference(y_true, y_pred, sensitive_features=group, privileged="a")  # 1/2 - 2/2
    -0.5
    """
    sample = read_predictions(y_true, y_pred, sensitive_features, sample_weight, None)
    assert sample.attribute
    attribute = as_column(sample.attribute.frame, "sensitive_features")
    compared_groups(sample)
    true, predicted = _positives(sample, pos_label)
    inside = _is_value(attribute, privileged)
    rates = []
    for name, members in (("in", inside & true), ("outside", ~inside & true)):
        if not members.any():
            raise ValueError(
                f"y_true has no row of pos_label={pos_label!r} {name} the group privileged={privileged!r} of "
                "sensitive_features, so its true positive rate is undefined."
            )
        rates.append(np.average(predicted[members], weights=sample.weights[members]))
    return float(rates[1] - rates[0])
