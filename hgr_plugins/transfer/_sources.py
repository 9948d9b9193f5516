"""Read the sources' features: as the user gives them, or by running each source on batches of X."""

import copy
import sys
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array

from hgr_plugins._input.columns import as_array, check_lengths, is_tensor
from hgr_plugins._utils import check_count

BySource = dict[Hashable, Any]

_LARGEST = 1e16  # value of a feature; sums of squares must fit in single precision


def by_source(items: Any) -> BySource:
    """Name the items of a list by position. A dict has its names, and anything else is a single item."""
    if isinstance(items, Mapping) or type(items).__name__ == "ModuleDict":
        return dict(items.items())
    several = not callable(items) or type(items).__name__ == "ModuleList"
    return dict(enumerate(items if several and np.iterable(items) else [items]))


def checked_features(values: Any, name: Hashable) -> np.ndarray:
    """Return one source's features as a finite matrix."""
    values = as_array(values)
    try:
        x = check_array(values, dtype=[np.float64, np.float32], ensure_2d=False, allow_nd=True)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The features of source {name!r} are unusable: {str(error).splitlines()[0]}"
        ) from error
    if np.prod(x.shape[2:]) != 1:
        raise ValueError(
            f"Source {name!r} gives features of shape {x.shape}. Pool or flatten them to (rows, features)."
        )
    if max(x.max(), -x.min()) > _LARGEST:
        raise ValueError(f"The features of source {name!r} are too large: some pass {_LARGEST:g}.")
    return x.reshape(len(x), -1)


def is_by_source(X: Any) -> bool:
    """Tell whether X holds one matrix for each source."""
    listed = isinstance(X, list | tuple) and any(np.ndim(as_array(part)) > 1 for part in X)
    return listed or (isinstance(X, Mapping) and not issparse(X))


def check_parts(parts: BySource) -> BySource:
    """Check the features of each source, and that all have the same rows."""
    if not parts:
        raise ValueError("X holds no source's features.")
    parts = {name: checked_features(part, name) for name, part in parts.items()}
    check_lengths(**{f"source {name!r}": part for name, part in parts.items()})
    return parts


def split_columns(x: np.ndarray, source_sizes: Any) -> BySource:
    """Divide features that lie side by side among their sources."""
    sizes = by_source([x.shape[1]] if source_sizes is None else source_sizes)
    ends = np.cumsum([0, *(check_count(size, "Each of source_sizes", 1) for size in sizes.values())])
    if ends[-1] != x.shape[1]:
        raise ValueError(f"source_sizes adds up to {ends[-1]}, but X has {x.shape[1]} features.")
    return dict(zip(sizes, np.split(x, ends[1:-1], axis=1), strict=True))


def run_sources(
    sources: BySource, X: Any, batch_size: int, layer: str, in_order: bool
) -> tuple[BySource, Any]:
    """Return each source's features of X, and the labels that came with X, if any. X is read once."""
    if not sources:
        raise ValueError("sources is empty. Give a model, or None if X holds the features.")
    for name, source in sources.items():
        if not callable(source):
            raise TypeError(
                f"Source {name!r} is a {type(source).__name__}, and cannot be called. Give a torch module or "
                "a function, such as a model's transform. Features go in X."
            )
    X = X if is_tensor(X) else as_array(X)
    call, batches = _call_function, _slices(X, batch_size)
    if "torch" in sys.modules:  # or else neither the sources nor X can be torch's
        from hgr_plugins._torch.batches import loaded_batches
        from hgr_plugins._torch.calling import call_frozen

        call, batches = call_frozen, loaded_batches(X, batch_size, in_order) or batches
    outputs: BySource = {name: [] for name in sources}
    labels = []
    for batch, y in batches:
        labels.append(as_array(y))
        for name, source in sources.items():
            try:
                # A copy, because a source may work in place.
                output = call(source, batch.clone() if is_tensor(batch) else copy.copy(batch), layer)
            except (RuntimeError, TypeError, ValueError) as error:
                raise ValueError(f"Source {name!r} failed on a batch of X: {error}") from error
            outputs[name].append(checked_features(output, name).copy())
            if not isinstance(batch, Mapping):
                check_lengths(**{"the batch of X": batch, f"source {name!r}": outputs[name][-1]})
    if not labels:
        raise ValueError("X is empty.")
    parts = check_parts({name: np.concatenate(blocks) for name, blocks in outputs.items()})
    return parts, None if labels[0] is None else np.concatenate(labels)


def _call_function(source: Any, batch: Any, layer: str) -> Any:
    """Stand in for ``call_frozen`` where torch is not loaded."""
    return source(batch)


def _slices(X: Any, batch_size: int) -> Iterator[tuple[Any, Any]]:
    """Yield the batches of an array or a list, each with None for its labels."""
    if isinstance(X, str | Mapping) or not hasattr(X, "__getitem__"):
        raise TypeError(f"X must be an array, a list, a Dataset or a DataLoader; got a {type(X).__name__}.")
    for start in range(0, len(X), batch_size):
        yield getattr(X, "iloc", X)[start : start + batch_size], None
