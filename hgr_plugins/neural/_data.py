"""The arguments of an estimator's ``fit``, as tensors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler
from torch import Tensor
from torch.utils.data import Dataset, Subset, default_collate

from hgr_plugins.core._inputs import (
    Floats,
    Kinds,
    as_columns,
    as_numbers,
    check_lengths,
    check_weights,
    continuous_columns,
    joint_codes,
    read_target,
)
from hgr_plugins.fairness._features import TableEncoder, as_table
from hgr_plugins.fairness._sample import read_groups, warn_unconstrained
from hgr_plugins.neural._variables import as_matrix, most_categories


def as_inputs(X: Any, own_module: bool) -> Any:
    """Return a table, or for the user's own module also a tensor of any shape or a data set."""
    if isinstance(X, Dataset) or getattr(X, "ndim", 2) > 2:
        if not own_module:
            raise ValueError("X must be a table. Images and a torch Dataset need your own module.")
        if isinstance(X, Dataset):
            return X
    elif not isinstance(X, Tensor):
        return as_table(X)
    tensor = as_matrix(X, "X").detach().reshape(X.shape)
    return tensor if own_module else as_table(tensor.cpu().double().numpy())


class InputEncoder:
    """Turns a table into numbers. A user's module may be trained, so it gets plain numbers unscaled."""

    def __init__(self, X: Any, weights: Floats, own_module: bool) -> None:
        self.table = self.scaler = None
        if isinstance(X, pd.DataFrame):
            self.table = TableEncoder(X, LinearRegression())  # which, like a network, reads numbers only
            if not own_module or self.table.is_category.any() or X.isna().any(axis=None):
                numbers = np.asarray(self.table.transform(X))
                self.scaler = StandardScaler().set_output(transform="default")
                self.scaler.fit(numbers, sample_weight=weights)
                # Rescaling a rare category's indicator would make an outlier of every row that has it.
                self.scaler.scale_[np.isin(numbers, (0, 1)).all(axis=0)] = 1

    def __call__(self, X: Any) -> Any:
        if not isinstance(X, pd.DataFrame):
            return X
        if self.table is None:
            return as_matrix(X.to_numpy(copy=True), "X")
        numbers = np.ascontiguousarray(self.table.transform(X))
        return torch.tensor(numbers if self.scaler is None else self.scaler.transform(numbers))


def take(inputs: Any, rows: Tensor, like: Tensor) -> Tensor:
    """Return a batch on the device of ``like``. Whole numbers, such as tokens, keep their dtype."""
    batch = (
        inputs[rows] if isinstance(inputs, Tensor) else default_collate([inputs[i] for i in rows.tolist()])
    )
    if not isinstance(batch, Tensor):
        raise ValueError("X is a Dataset, so each item must be one input tensor, without its label.")
    return batch.to(like) if batch.is_floating_point() else batch.to(like.device)


@dataclass
class Rows:
    """The rows of positive weight."""

    X: Any
    y: pd.Series | None
    weights: Floats
    d: Tensor | None  # None when there is nothing to penalise
    d_type: list[str]

    @classmethod
    def read(cls, X: Any, y: Any, sensitive_features: Any, sample_weight: Any, kinds: Kinds) -> "Rows":
        target = None if y is None else read_target(y)
        frame = None if sensitive_features is None else as_columns(sensitive_features, "sensitive_features")
        check_lengths(X=X, y=target, sensitive_features=frame)
        weights = check_weights(sample_weight, len(X))
        kept = weights > 0
        if not kept.all():
            X = Subset(X, np.flatnonzero(kept).tolist()) if isinstance(X, Dataset) else X[kept]
        d, d_type = (None, []) if frame is None else _attributes(frame[kept], kinds, weights[kept])
        return cls(X, None if target is None else target[kept], weights[kept], d, d_type)

    def warn_if_unconstrained(self) -> None:
        if self.d is None:
            warn_unconstrained(given=bool(self.d_type), stacklevel=4)


def _attributes(frame: pd.DataFrame, kinds: Kinds, weights: Floats) -> tuple[Tensor | None, list[str]]:
    """Return one column for the crossed categories, and one for each quantity."""
    read_groups(frame, kinds, 2, weights)  # refuses identifiers, and too many groups
    continuous = np.array(continuous_columns(frame, kinds, "sensitive_type", most_categories(len(frame))))
    columns = [as_numbers(column) for _, column in frame.loc[:, continuous].items()]
    d_type = ["continuous"] * len(columns)
    if not continuous.all():
        columns.append(
            joint_codes(*(column for _, column in frame.loc[:, ~continuous].items())).astype(float)
        )
        d_type.append("categorical")
    d = torch.tensor(np.column_stack(columns)).squeeze(1)
    return None if (d == d[0]).all() else d, d_type
