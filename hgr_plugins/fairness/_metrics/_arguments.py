"""Read a metric's arguments, and count its decisions."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hgr_plugins._input.labels import refuse_continuous_labels
from hgr_plugins._input.repeats import squared_weights
from hgr_plugins._input.sample import Sample, read_sample
from hgr_plugins._input.variable import DEFAULT_BINS, Grouping
from hgr_plugins._utils import Floats, Kinds, count_table, joint_codes, warn
from hgr_plugins.exceptions import EmptyGroupWarning, OneGroupWarning
from hgr_plugins.fairness._metrics._rates import group_rates
from hgr_plugins.fairness._policy._comparisons import Comparison, partitions
from hgr_plugins.fairness._policy._criteria import Criterion
from hgr_plugins.fairness._policy._policy import find_positive

_MAX_ENTRIES = 10**7  # decisions × classes × groups², to limit memory


def read_predictions(
    y_true: Any,
    y_pred: Any,
    sensitive_features: Any,
    sample_weight: ArrayLike | None,
    kinds: Kinds,
    optional: Collection[str] = (),
    subjects: Any = None,
) -> Sample:
    arguments = {"y_true": y_true, "y_pred": y_pred, "sensitive_features": sensitive_features}
    arguments |= {"sample_weight": sample_weight, "subjects": subjects}
    return read_sample(arguments, kinds, optional=optional)


def compared_groups(sample: Sample, n_bins: int = DEFAULT_BINS) -> Grouping:
    """Number the groups, for a metric that needs classes in ``y_true`` and ``y_pred``."""
    refuse_continuous_labels(sample.y, "y_true")
    refuse_continuous_labels(sample.y_pred, "y_pred")
    return metric_groups(sample, n_bins)


def metric_groups(sample: Sample, n_bins: int) -> Grouping:
    """Number the groups, and warn if there is only one."""
    groups = sample.groups(n_bins)
    if not groups.codes.any():
        warn("sensitive_features has only one group, so nothing differs.", OneGroupWarning)
    return groups


def counts_of(
    sample: Sample,
    criterion: Criterion,
    n_bins: int = DEFAULT_BINS,
    pos_label: Any = None,
    intersections: bool = True,
    min_group_size: float = 0,
    *,
    relative: bool = False,
) -> tuple[Comparison, Floats, Floats]:
    """Return what to compare, and the tables of the weights and of their squares."""
    groups, values = compared_groups(sample, n_bins)
    codes = joint_codes(sample.y_pred), joint_codes(sample.y), groups
    shape = tuple(int(one.max()) + 1 for one in codes)
    if np.prod(shape) * shape[-1] > _MAX_ENTRIES:
        raise ValueError(
            f"y_pred, y_true and sensitive_features take {shape} values, but decisions × classes × "
            f"groups² must not exceed {_MAX_ENTRIES}."
        )
    table = count_table(codes, shape, sample.weights)
    parts = partitions(values, np.bincount(groups), intersections, min_group_size)
    labels = sample.y_pred.unique().tolist(), sample.y.unique().tolist()
    positive = _favourable(sample, criterion, pos_label, relative)
    marks = [np.array([label == positive for label in axis]) for axis in labels]
    comparison = Comparison.of(criterion, parts, (marks[0], marks[1]), relative)
    name, strata = criterion.roles(("y_pred", labels[0]), ("y_true", labels[1]))[1] or ("y_true", labels[1])
    for part, view in zip(parts, comparison.views(table), strict=True):
        if not (sizes := group_rates(view, criterion)[1]).all():
            stratum, _, group = np.argwhere(sizes == 0)[0]
            warn(
                f"Some group has no row with some value of {name}, so it is not compared at that value. The "
                f"first is {part.grouping.describe_group(np.flatnonzero(part.bounded)[group])}, at "
                f"{positive if criterion.needs_positive else strata[stratum]!r}.",
                EmptyGroupWarning,
            )
    cells = joint_codes(groups, codes[1]) if criterion.is_within_classes else groups
    squares = count_table(codes, shape, squared_weights(sample.weights, sample.subjects, cells))
    return comparison, table, squares


def _favourable(sample: Sample, criterion: Criterion, pos_label: Any, relative: bool = False) -> Any:
    """Return the favourable label, where one is needed or given."""
    if not (relative or criterion.needs_positive) and pos_label is None:
        return None
    labels = list(dict.fromkeys(sample.y.unique().tolist() + sample.y_pred.unique().tolist()))
    needed_by = "The ratio" if relative else f"criterion={criterion.name!r}"
    return labels[find_positive(pos_label, labels, [needed_by])]
