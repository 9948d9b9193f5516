"""Read the features and the groups of AIF360's data sets as tables."""

from typing import Any

import pandas as pd
from aif360.datasets import RegressionDataset, StructuredDataset

Groups = list[dict[str, Any]]


def feature_table(dataset: StructuredDataset) -> pd.DataFrame:
    labelled = isinstance(dataset, StructuredDataset) and hasattr(dataset, "favorable_label")
    if not labelled and not isinstance(dataset, RegressionDataset):
        raise TypeError(
            f"dataset must be an AIF360 BinaryLabelDataset, MulticlassLabelDataset or RegressionDataset; got "
            f"{type(dataset).__name__}. For pandas tables, use hgr_aif360.sklearn."
        )
    names, width = list(map(str, dataset.feature_names)), dataset.features.shape[1]
    if len(names) != width:
        # Users replace the matrix and leave the names, which the host's own network never reads.
        names = [f"column {position}" for position in range(width)]
    return pd.DataFrame(dataset.features, columns=names)


def known_names(dataset: StructuredDataset) -> set[str]:
    """Return the names that a later data set may have among its features."""
    return {*feature_table(dataset), *map(str, dataset.feature_names), *dataset.protected_attribute_names}


def select_features(dataset: StructuredDataset, used: list[str], known: set[str]) -> pd.DataFrame:
    """Return the features that a fit ``used``. Refuse a data set that lacks some, or has unknown ones."""
    features = feature_table(dataset)
    missing = [name for name in used if name not in features.columns]
    extra = [name for name in features.columns if name not in known]
    if missing or extra:
        raise ValueError(
            f"dataset has other features than in fit: {missing} are missing and {extra} are new. "
            "training_set.align_datasets(dataset) aligns one-hot columns."
        )
    return features[used]


def group_columns(
    dataset: StructuredDataset, unprivileged: Groups | None, privileged: Groups | None, allow_missing: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a column for each listed group, which marks its rows, and the attributes that the groups name.

    With ``allow_missing``, a row whose attribute is missing has missing values in those columns.
    """
    attributes = pd.DataFrame(dataset.protected_attributes, columns=dataset.protected_attribute_names)
    if unprivileged is None and privileged is None:
        return attributes, attributes
    sides, named = [], []
    for argument, groups in (("unprivileged_groups", unprivileged), ("privileged_groups", privileged)):
        is_list = isinstance(groups, list | tuple)
        if not (is_list and groups and all(group and isinstance(group, dict) for group in groups)):
            raise ValueError(f"{argument} must be a list of dicts, such as [{{'sex': 0}}]; got {groups!r}.")
        sides.append(pd.DataFrame({str(group): _members(attributes, group, argument) for group in groups}))
        named += [name for group in groups for name in group]
    if shared := (sides[0].any(axis=1) & sides[1].any(axis=1)).sum():
        raise ValueError(
            f"unprivileged_groups and privileged_groups must not overlap, but share {shared} rows."
        )
    columns, attributes = pd.concat(sides, axis=1), attributes[list(dict.fromkeys(named))]
    for name, missing in attributes.isna().sum().items():
        if missing and not allow_missing:
            raise ValueError(f"The protected attribute {name!r} has {missing} missing value(s).")
    return columns.mask(attributes.isna().any(axis=1), axis=0), attributes


def _members(attributes: pd.DataFrame, group: dict[str, Any], argument: str) -> pd.Series:
    for name in group:
        if name not in attributes.columns:
            raise ValueError(
                f"{argument} names {name!r}, but the protected attributes are {list(attributes)}."
            )
    members = (attributes[list(group)] == list(group.values())).all(axis=1)
    # Data with a single group is allowed: the classifier warns, and fits unconstrained.
    if not members.any() and len(present := attributes[list(group)].drop_duplicates()) > 1:
        examples = present.head(6).to_dict("records")
        raise ValueError(f"{argument} lists {group}, which matches no row. The data set has {examples}.")
    return members
