"""Tables, tensors and data sets as batches for a network."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn
from torch.utils.data import (
    DataLoader,
    Dataset,
    RandomSampler,
    Subset,
    SubsetRandomSampler,
    WeightedRandomSampler,
    default_collate,
)

from hgr_plugins._input.cleaning import TableCleaner
from hgr_plugins._input.columns import as_array
from hgr_plugins._input.encoding import TableEncoder, as_table
from hgr_plugins._input.repeats import Repeats
from hgr_plugins._input.sample import Sample, select_rows
from hgr_plugins._stored import Stored
from hgr_plugins._torch.tensors import as_matrix
from hgr_plugins._utils import Floats


def as_inputs(X: Any, own_module: bool) -> Any:
    """Return a table, or for the user's own module also a tensor of any shape or a data set."""
    if isinstance(X, list | tuple) and X and getattr(X[0], "ndim", 0) > 1:
        X = np.stack([as_array(image) for image in X])
    if isinstance(X, Dataset) or getattr(X, "ndim", 2) > 2:
        if not own_module:
            raise ValueError("X must be a table. Images and a torch Dataset need your own module.")
        if isinstance(X, Dataset):
            return X
    elif not isinstance(X, Tensor):
        return as_table(X)
    tensor = as_matrix(X, "X").detach().reshape(X.shape)
    return tensor if own_module else as_table(tensor.cpu().double().numpy())


@select_rows.register
def _select_items(values: Dataset, kept: np.ndarray) -> Dataset:
    return Subset(values, np.flatnonzero(kept).tolist())


class CleanInputs(NamedTuple):
    """X without the columns that no model may read, the cleaner that did that, and the rows that repeat."""

    X: Any
    cleaner: TableCleaner
    repeats: Repeats

    @classmethod
    def of(cls, sample: Sample, *, drop_attribute: bool = False) -> "CleanInputs":
        """Clean a table, which may be a tensor. Images stay as they are."""
        cleaner, is_matrix = TableCleaner(), isinstance(sample.X, Tensor) and sample.X.ndim == 2
        table = replace(sample, X=pd.DataFrame(as_array(sample.X))) if is_matrix else sample
        X, repeats = cleaner.fit_transform(table, drop_attribute=drop_attribute)
        return cls(sample.X if is_matrix else X, cleaner, repeats)


class InputEncoder(Stored):
    """Turns a table into numbers. A user's module may be trained, so it gets plain numbers unscaled."""

    def __init__(self, clean: CleanInputs, weights: Floats, own_module: bool) -> None:
        X, self.cleaner, subjects = clean.X, clean.cleaner, clean.repeats.subjects
        self.table = self.scaler = None
        if isinstance(X, pd.DataFrame):
            self.table = TableEncoder(X, native=False, impute=True, subjects=subjects)
            if not own_module or self.table.is_category.any() or X.isna().any(axis=None):
                numbers = np.asarray(self.table.transform(X))
                self.scaler = StandardScaler().set_output(transform="default")
                self.scaler.fit(numbers, sample_weight=weights)
                # Rescaling a rare category's indicator would make an outlier of every row that has it.
                self.scaler.scale_[np.isin(numbers, (0, 1)).all(axis=0)] = 1

    def __call__(self, X: Any) -> Any:
        if not isinstance(X, pd.DataFrame):
            if isinstance(X, Tensor) and self.cleaner.hidden_columns:
                X = X.clone()
                for position, value in self.cleaner.hidden_columns.items():
                    X[:, position] = value.item()
            return X
        X = self.cleaner.transform(X)
        if self.table is None:
            return as_matrix(X.to_numpy(copy=True), "X")
        numbers = np.ascontiguousarray(self.table.transform(X))
        return torch.tensor(numbers if self.scaler is None else self.scaler.transform(numbers))


def take(inputs: Any, rows: Tensor, module: nn.Module) -> Tensor:
    """Return some rows as a batch for a module."""
    if isinstance(inputs, Tensor):
        return as_batch_for(inputs[rows], module)
    batch = default_collate([inputs[i] for i in rows.tolist()])
    if not isinstance(batch, Tensor):
        raise ValueError("X is a Dataset, so each item must be one input tensor, without its label.")
    return as_batch_for(batch, module)


def as_batch_for(batch: Any, module: nn.Module) -> Tensor:
    """Return a tensor on a module's device and in its dtype.

    Whole numbers, such as tokens, stay whole, unless they are pixels that go straight to a convolution.
    """
    x = batch if isinstance(batch, Tensor) else torch.tensor(np.array(batch, order="C"))
    like = next((one for one in chain(module.parameters(), module.buffers()) if one.is_floating_point()), x)
    if not x.is_floating_point():
        first = next(layer for layer in module.modules() if not list(layer.children()))
        if x.ndim < 3 or not isinstance(first, nn.Conv1d | nn.Conv2d | nn.Conv3d):
            return x.to(like.device)
    return x.to(like)


def loaded_batches(X: Any, batch_size: int, in_order: bool) -> Iterator[Any] | None:
    """Return the batches of a Dataset or DataLoader, each with its labels or None. Other inputs give None."""
    if isinstance(X, Dataset):
        X = DataLoader(X, batch_size)
    if not isinstance(X, DataLoader):
        return None
    if X.drop_last:
        raise ValueError("X is a DataLoader with drop_last=True, which would lose rows.")
    shuffling = RandomSampler | SubsetRandomSampler | WeightedRandomSampler
    if in_order and isinstance(getattr(X.batch_sampler, "sampler", X.sampler), shuffling):
        raise ValueError(
            "X is a DataLoader that shuffles, so its rows cannot be matched with y or with predictions. "
            "Use shuffle=False, or fit on the loader's own labels."
        )
    return ((*batch, None)[:2] if isinstance(batch, list | tuple) else (batch, None) for batch in X)
