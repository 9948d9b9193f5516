"""The one rule for rows that are not independent: copies, and several rows of one subject.

A subject's rows stay in one fold, and count once as evidence. So do the copies of a row, which also share
the weight of one row in every figure.
"""

from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from hgr_plugins._input.columns import as_columns, is_fractional
from hgr_plugins._input.identifiers import identifies_people, people_column
from hgr_plugins._input.one_hot import find_one_hot
from hgr_plugins._input.spellings import merge_spellings
from hgr_plugins._utils import Codes, Floats, first_rows, joint_codes

# Rules of thumb, unless a comment gives a measurement. Halved or doubled, _SHELL and _EMPTY decided whether
# noisy copies of faces were found, and the others moved the share of independent rows by 12 points at most. A
# row is isolated if it is unlikely to equal another by chance. A measurement is a column of fractions.
_FEWEST_ROWS = 20  # with fewer distinct rows, equal ones may just be people who share a few categories
_FEWEST_MEASURED = 5  # the same, for a table with measurements
_FEWEST_COPIED = 10  # isolated rows that must repeat before a table is taken to hold copies
_MOST_BLOCKS = 32  # of columns, each of which costs a pass over the rows
_SAMPLED_ROWS = 20_000  # enough for any share that is estimated here
_FEWEST_COLUMNS = 6  # that a table without measurements needs to tell its rows apart
_ISOLATED = 0.02  # the highest chance of an equal row, going by its neighbours, for an isolated row
# Copies of isolated rows, for each of those rows. Chance gives at most 0.02 on Adult, on COMPAS
# and on ACSIncome. Fewer copies than this move no figure by as much as its error.
_COPIED = 0.05
_PROBES, _NEIGHBOURS = 64, 60  # rows whose neighbours are examined for near-copies, and how many of those
_RADII = (0.45, 0.3, 0.2, 0.1, 0.05)  # tried for near-copies, as shares of the distance to the last neighbour
_SHELL, _EMPTY = 1.5, 0.1  # out to 1.5 radii, evenly spread rows would add 50% or more; 10% counts as empty
_EMBEDDING_WIDTH = 32  # columns of measurements, from which a table may be an embedding
_SPARSE_WIDTH = 16  # random combinations, which stand in for the columns of a wide sparse matrix


class Repeats(NamedTuple):
    """For each row: its subject's number, and the position of the row that it copies, or else its own."""

    subjects: Codes
    originals: Codes

    @property
    def is_original(self) -> np.ndarray:
        return self.originals == np.arange(len(self.originals))

    @property
    def index_among_originals(self) -> Codes:
        """The index of each row, or of the row that it copies, among the originals."""
        return (np.cumsum(self.is_original) - 1)[self.originals]

    @property
    def counts(self) -> Codes:
        """How many times each row occurs."""
        return np.bincount(self.originals)[self.originals]

    @property
    def first_of_subjects(self) -> Codes:
        return first_rows(self.subjects)

    @property
    def independent(self) -> bool:
        """Whether every row is a subject of its own."""
        return bool(self.subjects.max() + 1 == len(self.subjects))


def read_subjects(subjects: Any) -> Codes | None:
    """Number the user's subjects. Several columns together name one subject."""
    if subjects is None:
        return None
    frame = merge_spellings(as_columns(subjects, "subjects"))[0]
    codes = joint_codes(*(column for _, column in frame.items()))
    if codes.max() < min(len(codes) - 1, 1):
        raise ValueError("subjects has one value, so no rows can be held out. It must say whose each row is.")
    return codes


def group_codes(attribute: pd.DataFrame) -> Codes:
    """Number the attributes' values as they are, with −1 where one is missing."""
    return np.where(attribute.isna().any(axis=1), -1, joint_codes(*(one for _, one in attribute.items())))


def find_repeats(
    X: Any, y: pd.Series | None = None, attribute: pd.DataFrame | None = None, subjects: Codes | None = None
) -> Repeats:
    """Find the copies among the rows. Without ``subjects``, also find near-copies, which share a subject."""
    if sparse.issparse(X):
        mixing = np.random.default_rng(0).normal(size=(X.shape[1], _SPARSE_WIDTH))
        X = pd.DataFrame(X @ mixing if X.shape[1] > 100 * _SPARSE_WIDTH else X.toarray())
    outcomes = [] if y is None else [y]
    outcomes += [] if attribute is None else [column for _, column in attribute.items()]
    classes = np.zeros(len(X), np.intp) if y is None or is_fractional(y) else joint_codes(y)
    originals = _originals(X, outcomes, classes, subjects)
    if subjects is None:
        kept, places = np.unique(originals, return_inverse=True)
        distinct = X if len(kept) == len(X) else X.iloc[kept]
        subjects = _near_copies(distinct, None if attribute is None else group_codes(attribute)[kept])[places]
    return Repeats(joint_codes(subjects), originals)


def find_subjects(X: pd.DataFrame, attribute: pd.DataFrame, y: pd.Series | None = None) -> Repeats:
    """As ``find_repeats``, but first look for a column that names people."""
    return find_repeats(X, y, attribute, people_column(X, group_codes(attribute), None))


def folds_by_subject(n_folds: int, strata: Any, subjects: Codes | None) -> list[tuple[Codes, Codes]]:
    """Return training and held-out rows that keep each subject whole, or nothing where no subject repeats."""
    if subjects is None or len(first := first_rows(subjects)) == len(subjects):
        return []
    if len(first) < n_folds:
        raise ValueError(f"subjects has {len(first)} values, too few for {n_folds} folds.")
    # Give each stratum's subjects to the folds in turn.
    places = np.argsort(np.argsort(joint_codes(strata)[first], kind="stable"))
    folds = places[np.unique(subjects, return_inverse=True)[1]] % n_folds
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(n_folds)]


def squared_weights(weights: Floats, subjects: Codes | None, cells: Codes) -> Floats:
    """Return each row's part of the sum of squared weights. A subject's rows in one cell count as one."""
    if subjects is None:
        return weights**2
    together = joint_codes(subjects, cells)
    return weights * np.bincount(together, weights)[together]


def row_hashes(X: pd.DataFrame) -> np.ndarray:
    """Return a number for each row, which is the same for equal rows."""
    return pd.util.hash_pandas_object(X, index=False).to_numpy()


def _originals(X: pd.DataFrame, outcomes: list[pd.Series], classes: Codes, subjects: Codes | None) -> Codes:
    """Return the position of the row that each row copies.

    In a table of a few categories, different people have equal rows. Such a row also has neighbours that
    differ from it in one column. So a table holds copies if rows repeat that have no neighbours.
    """
    rows, positions = joint_codes(row_hashes(X), *outcomes), np.arange(len(X))
    if subjects is not None and rows.max() + 1 < len(rows):
        rows = joint_codes(rows, subjects)
    _, first, counts = np.unique(rows, return_index=True, return_counts=True)
    if len(first) == len(rows) or len(first) < _FEWEST_MEASURED:
        return positions
    distinct = X.iloc[first], [one.iloc[first] for one in outcomes]
    # A sample of the distinct rows clears a large table in a fraction of the time.
    for step in sorted({1 + len(first) // _SAMPLED_ROWS, 1}, reverse=True):
        chances, n_measured = _chances_of_an_equal_row(*distinct, slice(None, None, step))
        isolated = chances < _ISOLATED
        copies = counts[::step][isolated] - 1
        enough = len(first) >= _FEWEST_ROWS and step * np.count_nonzero(copies) >= _FEWEST_COPIED
        many_copies = enough and min(copies.mean(), isolated.mean()) >= _COPIED
        if not (many_copies or (n_measured > 1 and copies.any())):
            return positions
    # Among rows with neighbours, take each person to occur as often as the isolated ones of the class do.
    times = pd.Series(counts).where(isolated).groupby(classes[first]).transform("mean").fillna(1).to_numpy()
    n_people = np.where(isolated, 1, np.maximum(np.round(counts / times), 1)).astype(np.intp)
    people = joint_codes(rows, pd.Series(rows).groupby(rows).cumcount().to_numpy() % n_people[rows])
    return first_rows(people)[people]


def _chances_of_an_equal_row(X: pd.DataFrame, outcomes: list[pd.Series], asked: slice) -> tuple[Floats, int]:
    """Estimate, for each ``asked`` row of distinct ones, the chance that another person has the same row.

    A neighbour differs in one block of columns, and adds the chance that two rows agree in that block.
    Also count the columns of measurements, two of which never agree by chance.
    """
    families = [one.positions for one in find_one_hot(X)]
    single = sorted(set(range(X.shape[1])).difference(*families))
    parts = np.array_split(single, min(len(single), _MOST_BLOCKS)) if single else []
    blocks = [X.iloc[:, part] for part in (*families, *parts)] + [one.to_frame() for one in outcomes]
    some = slice(None, None, 1 + len(X) // _SAMPLED_ROWS)
    sizes = [np.bincount(joint_codes(row_hashes(block.iloc[some]))) for block in blocks]
    measured = [
        2 * (len(one) - 1) > one.sum() and is_fractional(block.iloc[:, 0]) and not _is_grid(block.iloc[:, 0])
        for block, one in zip(blocks, sizes, strict=True)
    ]
    if not any(measured) and sum(len(one) > 1 for one in sizes) < _FEWEST_COLUMNS:
        return np.ones(len(X))[asked], 0

    def hashes() -> Iterator[np.ndarray]:  # kept, they would take as much memory as the table
        return (row_hashes(block) * np.uint64(2 * place + 1) for place, block in enumerate(blocks))

    # Two rows have the same total without one block's hash if they agree in all the other blocks.
    total, chances = reduce(np.add, hashes()), np.zeros(len(X))[asked]
    for own, one in zip(hashes(), sizes, strict=True):
        places, others = pd.factorize((total - own)[asked])
        alike = np.bincount(1 + pd.Index(others).get_indexer(total - own))[1 + places]
        chances += (alike - 1) * (one @ (one - 1)) / one.sum() ** 2
    return chances, sum(measured)


def _is_grid(column: pd.Series) -> bool:
    """Tell whether fractions are steps on a scale, most of which occur."""
    steps = np.diff(np.unique(column.dropna()))
    return bool(len(steps) and np.median(steps) < 2 * steps.min())


def _near_copies(X: pd.DataFrame, groups: Codes | None) -> Codes:
    """Number the clusters of rows that are much nearer to each other than to the rest, and in one group."""
    no_clusters = np.arange(len(X))
    some = X.iloc[:: 1 + len(X) // 200]
    measured = [is_fractional(column) and 4 * column.nunique() > len(some) for _, column in some.items()]
    if sum(measured) < 2 or len(X) < 2 * _FEWEST_ROWS:
        return no_clusters
    x = X.loc[:, measured].to_numpy(np.float64, copy=True, na_value=np.nan)
    np.nan_to_num(np.subtract(x, np.nanmean(x, axis=0), out=x), copy=False)
    # An embedding's columns share one unit. A table's may not, so they are also tried standardised.
    clusters = _tight_clusters(x) if x.shape[1] >= _EMBEDDING_WIDTH else None
    if clusters is None:
        clusters = _tight_clusters(np.divide(x, np.sqrt(np.einsum("ij,ij->j", x, x)), out=x))
    if clusters is None or (groups is not None and groups.any() and not identifies_people(clusters, groups)):
        return no_clusters
    return clusters


def _tight_clusters(x: Floats) -> Codes | None:
    """Number the clusters, if many rows have close neighbours and then an empty shell around them."""
    search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(x) // 2), algorithm="brute").fit(x)
    distances = search.kneighbors(x[np.random.default_rng(0).permutation(len(x))[:_PROBES]])[0][:, 1:]
    for radius in np.median(distances[:, -1]) * np.array(_RADII):
        inside, beside = distances < radius, (distances >= radius) & (distances < _SHELL * radius)
        if inside[:, 0].mean() > _EMPTY and beside.sum() < _EMPTY * inside.sum() and not inside[:, -1].any():
            graph = NearestNeighbors(radius=radius).fit(x).radius_neighbors_graph()
            return connected_components(graph, directed=False)[1].astype(np.intp)
    return None
