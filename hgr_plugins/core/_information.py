"""Nearest-neighbour estimates of mutual information."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.special import digamma

from hgr_plugins.core._inputs import (
    Floats,
    Kinds,
    as_columns,
    as_numbers,
    check_count,
    check_lengths,
    continuous_columns,
    joint_codes,
)

_APART = 1e6  # the distance between two categories; standardised quantities are always nearer


def mutual_information(
    x: Any,
    y: Any,
    *,
    given: Any = None,
    n_neighbors: int = 5,
    x_type: Kinds = None,
    y_type: Kinds = None,
    given_type: Kinds = None,
) -> float:
    """Estimate I(x; y), or I(x; y | given), in nats.

    This is the estimator of Kraskov, Stögbauer and Grassberger, and with ``given`` that of Frenzel and Pompe.
    Neighbours must share their categories, and tied rows are counted as they are, so that discrete and mixed
    variables need no added noise. A negative estimate is returned as zero. Like all such estimators it reads
    too low in many dimensions.

    Parameters
    ----------
    x, y, given, x_type, y_type, given_type
        As in ``maximal_correlation``.
    n_neighbors : int, default=5
        More neighbours give less variance and more bias.
    """
    stated = {"x": (x, x_type), "y": (y, y_type)} | ({} if given is None else {"given": (given, given_type)})
    frames = {name: as_columns(values, name) for name, (values, _) in stated.items()}
    check_lengths(**frames)
    if (n_rows := len(frames["x"])) <= check_count(n_neighbors, "n_neighbors", 1):
        raise ValueError(f"n_neighbors={n_neighbors} needs more rows than that; x and y have {n_rows}.")
    a, b, *c = (_coordinates(frame, stated[name][1], name) for name, frame in frames.items())

    joint = np.hstack([a, b, *c])
    # Query each distinct row once: discrete data would otherwise take quadratic time.
    distinct, first, repeats = np.unique(joint, axis=0, return_index=True, return_counts=True)
    distances = KDTree(joint).query(distinct, n_neighbors + 1, p=np.inf)[0]
    radii = np.nextafter(np.where(distances < _APART / 2, distances, 0).max(axis=1), 0)

    def log_count(*parts: Floats) -> Floats:
        points = np.hstack(parts)
        queries, position = np.unique(np.column_stack([points[first], radii]), axis=0, return_inverse=True)
        counts = KDTree(points).query_ball_point(
            queries[:, :-1], queries[:, -1], p=np.inf, return_length=True
        )
        return digamma(counts)[position.ravel()]

    terms = log_count(joint) + (log_count(*c) if c else digamma(n_rows)) - log_count(a, *c) - log_count(b, *c)
    return max(float(np.average(terms, weights=repeats)), 0.0)


def _coordinates(frame: pd.DataFrame, kinds: Kinds, name: str) -> Floats:
    columns = []
    for position, continuous in enumerate(continuous_columns(frame, kinds, f"{name}_type")):
        if continuous:
            values = as_numbers(frame.iloc[:, position])
            columns.append((values - values.mean()) / (values.std() or 1))
        else:
            columns.append(joint_codes(frame.iloc[:, position]) * _APART)
    return np.column_stack(columns)
