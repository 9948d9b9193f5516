"""Infer a cue by EM: a row's mean is a class part, a domain part and a cue part, with one covariance."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import ClusterError, kmeans2, vq
from scipy.linalg import pinvh
from scipy.ndimage import uniform_filter1d
from scipy.special import softmax
from sklearn.cluster import kmeans_plusplus

from hgr_plugins._input.features import indicators
from hgr_plugins._utils import Codes, Floats, joint_codes
from hgr_plugins.shortcuts._cells import Cells
from hgr_plugins.shortcuts._pursuit import pursue

# Rules of thumb that shape the candidates for the cue. Halved or doubled, they moved accuracy by up to 1.3
# points.
_ITERATIONS = 10  # more of them drift from a faint cue to the strongest clusters
_VARIANCE_FLOOR = 1e-3  # keeps the covariance invertible where a cue is read without noise
_NEIGHBOURS = 15  # components over which the share of noise is averaged
_ROWS_PER_VALUE = 150  # needed to try a cue of more than two values


class CueFit(NamedTuple):
    posterior: Floats  # (rows, values), given the features, the class and the domain
    evidence: Floats  # (rows, values): the log-likelihoods, up to a constant in each row
    effects: Floats  # (values, components)
    separation: float  # the Mahalanobis distance from a row's value to the nearest other, at the median
    least_separation: float  # the same for the two closest values


def fit_cue(cells: Cells, z: Floats, start: Codes) -> CueFit:
    """Run EM on whitened features, from a first guess at each row's value."""
    residuals, posterior = z - cells.fitted(z), 0.9 * indicators(start) + 0.1 / (start.max() + 1)
    identity = np.eye(z.shape[1])
    for _ in range(_ITERATIONS):
        effects, scatter = cue_effects(cells, residuals, posterior)
        covariance = (1 + _VARIANCE_FLOOR) * identity - effects.T @ scatter @ effects / len(z)
        readers = np.linalg.solve(covariance, effects.T)
        products = effects @ readers
        expected = cells.fitted(posterior)
        evidence = residuals @ readers + expected @ products - np.diag(products) / 2
        counts = cells.roots * cells.profile(posterior) + 0.5
        joint = evidence + np.log(counts / counts.sum(axis=1, keepdims=True))[cells.codes]
        posterior = softmax(joint, axis=1)
    squares = np.add.outer(np.diag(products), np.diag(products)) - 2 * products
    np.fill_diagonal(squares, np.inf)
    distances = np.sqrt(np.maximum(squares.min(axis=1), 0))[posterior.argmax(axis=1)]
    return CueFit(posterior, evidence, effects, np.median(distances), distances.min())


def cue_effects(cells: Cells, residuals: Floats, posterior: Floats) -> tuple[np.ndarray, Floats]:
    """Regress whitened residuals on the cue. Return the effects, and the cue's scatter given the cell."""
    explained = cells.additive(cells.profile(posterior))
    scatter = np.diag(cells.weights @ posterior) - explained.T @ explained
    # The scatter is singular: the values' probabilities sum to one, and the cue may be the class itself.
    effects = pinvh(scatter, atol=1e-6, rtol=0) @ ((posterior.T * cells.weights) @ residuals)
    # Each component is shrunk by the share of noise among its neighbours, or EM would fit that noise.
    signal = ((scatter @ effects) * effects).sum(axis=0) / max(len(scatter) - 1, 1)
    return effects * (1 - 1 / np.maximum(uniform_filter1d(signal, _NEIGHBOURS), 1)), scatter


def cue_reader(cells: Cells, z: Floats, posterior: Floats) -> tuple[Floats, Floats]:
    """Return the linear discriminant of the cue's values, with class and domain counted as noise."""
    effects = cue_effects(cells, z - cells.fitted(z), posterior)[0]
    effects -= cells.weights @ posterior @ effects / len(z)
    readers = np.linalg.solve(floored_covariance(z - posterior @ effects, cells.weights), effects.T)
    return readers, -np.diag(effects @ readers) / 2


def floored_covariance(residuals: Floats, weights: Floats) -> Floats:
    return (residuals.T * weights) @ residuals / len(residuals) + _VARIANCE_FLOOR * np.eye(residuals.shape[1])


def nearest_class(cells: Cells, centred: Floats) -> Codes:
    """Start with one value for each class: a shortcut is much of what separates the classes' means."""
    classes = indicators(cells.y).T * cells.roots.T
    return joint_codes(vq(centred, classes @ cells.profile(centred) / (classes @ cells.roots))[0])


def cue_starts(cells: Cells, scores: Floats, random: np.random.RandomState) -> Iterator[Codes]:
    """Yield first guesses, with several numbers of values, from principal component ``scores``."""
    n_classes, centred = cells.y.max() + 1, within_domains(cells, scores)
    yield nearest_class(cells, centred)
    effect, interaction = (np.linalg.svd(part, False)[2] for part in cells.split(cells.profile(scores)))
    for n_values in (2, 3, 4, 6):
        if n_values > max(2, len(scores) / _ROWS_PER_VALUE):
            return
        spaces = [centred @ interaction[: min(n_values - 1, cells.freedom)].T]
        if n_values < n_classes:
            spaces.append(centred @ effect[: n_values - 1].T)
        elif n_values > n_classes:
            spaces = [centred[:, : n_values + n_classes], *(spaces if n_values <= cells.freedom + 1 else [])]
        yield from (_clusters(space, n_values, random) for space in spaces)


def counter_example_starts(cells: Cells, z: Floats, random: np.random.RandomState) -> Iterator[Codes]:
    """Yield first guesses that do not rest on the cells' means. ``z`` is white within the cells."""
    n_classes, z = cells.y.max() + 1, z - z.mean(axis=0)
    directions = pursue(z, z - cells.means(z), cells.y[cells.codes])
    yield _clusters(z @ directions[:, :1], 2, random)
    # With more values, each of the better directions divides them in its own way.
    scores = z @ np.linalg.svd(directions[:, : 1 + directions.shape[1] // 3], full_matrices=False)[0]
    yield from (_clusters(scores[:, : count - 1], count, random) for count in (3, 4) if count != n_classes)
    if n_classes > 2:
        yield nearest_class(cells, scores[:, : n_classes - 1])


def within_domains(cells: Cells, scores: Floats) -> Floats:
    """Take out the domains' effect, but not what their class shares bring."""
    profile = cells.profile(scores)
    design = cells.roots * np.hstack([indicators(cells.y), indicators(cells.domains)])
    effects = np.linalg.lstsq(design, profile, rcond=None)[0][cells.y.max() + 1 :]
    return scores - effects[cells.domains[cells.codes]]


def _clusters(points: Floats, n_values: int, random: np.random.RandomState) -> Codes:
    """Return rough k-means clusters as a start for EM. SciPy's has less overhead than scikit-learn's."""
    centres = kmeans_plusplus(points, n_values, random_state=random)[0]
    try:
        return joint_codes(kmeans2(points, centres, iter=10, minit="matrix", missing="raise")[1])
    except ClusterError:  # a cluster is empty, as when there are too few distinct points
        return joint_codes(vq(points, centres)[0])
