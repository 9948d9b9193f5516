"""The features of AIF360's data sets, as a table."""

import pandas as pd
from aif360.datasets import RegressionDataset, StructuredDataset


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
