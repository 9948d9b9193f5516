"""The HGR maximal correlation of any two variables, scored on held-out rows."""

import warnings
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import norm
from sklearn.utils import check_random_state

from hgr_plugins._input.variable import Variable, read_variables
from hgr_plugins._utils import Codes, Floats, Kinds, check_level, joint_codes
from hgr_plugins.core._bases import Factor, detrend, first_order_size
from hgr_plugins.core._pairs import BasisPairs, TablePairs

# Halved or doubled, on 1,000 rows _MAX_FOLDS and _PIECES moved an interval's end by up to 0.12 and 0.18, and
# _WIDE by 0.02. Another seed moves it by up to 0.07.
_MIN_ROWS = 8  # for two folds of four
_MAX_FOLDS = 5  # the usual choice; more folds cost time
_MAX_WIDTH = 1000  # a size limit, in categories and continuous columns
_PIECES = 3  # scales the number of windows; with 2, the interval often misses a rise at the end of a range
_WIDE = 100  # categories, from which a sparse table replaces the bases; a rule of thumb
_NEGLIGIBLE = 1e-9  # a variance, where the functions have unit variance on the training folds


class ConfidenceInterval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class MaximalCorrelationResult:
    """What ``maximal_correlation`` returns. It unpacks as ``statistic, pvalue``.

    Attributes
    ----------
    statistic : float
        The correlation of the learned functions on held-out rows, in [0, 1].
    pvalue : float
        For the hypothesis that the variables are (conditionally) independent.
    standard_error : float
        The standard error of the statistic.
    x_scores, y_scores : ndarray of shape (n_rows,)
        ``f(x)`` and ``g(y)`` for each row, standardised, from functions fitted to all rows.

    Examples
    --------
    >>> import numpy as np
    >>> from hgr_plugins import maximal_correlation
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    >>> result = maximal_correlation(x, 0.6 * x + 0.8 * noise)  # the truth is 0.6
    >>> low, high = result.confidence_interval()
    >>> low < 0.6 < high, result.pvalue < 0.001, result.x_scores.shape
    (True, True, (2000,))
    """

    statistic: float
    pvalue: float
    standard_error: float = field(repr=False)
    x_scores: Floats = field(repr=False, compare=False)
    y_scores: Floats = field(repr=False, compare=False)
    _local: tuple[tuple[float, float], ...] = field(default=(), repr=False)  # (correlation, error) by window

    def confidence_interval(self, confidence_level: float = 0.95) -> ConfidenceInterval:
        """Return an interval for the correlation that the learned functions reach on new rows.

        That correlation is at most the true HGR, and approaches it as the sample grows. It does so slowly
        given a continuous variable, so the interval then reaches the highest limit in any short range of it.
        The interval starts at zero unless the test rejects independence.
        """
        tail = (1 - check_level(confidence_level)) / 2
        z = float(norm.isf(tail))
        low = max(self.statistic - z * self.standard_error, 0.0) if self.pvalue < tail else 0.0
        high = max(one + z * error for one, error in [(self.statistic, self.standard_error), *self._local])
        return ConfidenceInterval(low, min(high, 1.0))

    def __iter__(self) -> Any:
        return iter((self.statistic, self.pvalue))


def maximal_correlation(
    x: Any,
    y: Any,
    *,
    given: Any = None,
    random_state: int | np.random.RandomState | None = 0,
    x_type: Kinds = None,
    y_type: Kinds = None,
    given_type: Kinds = None,
    subjects: Any = None,
) -> MaximalCorrelationResult:
    """Estimate ``sup corr(f(x), g(y))`` over all functions, and test for independence.

    The functions are learned on four fifths of the rows and correlated on the rest, in turn, so independent
    variables score near zero. Copies of a row count once.

    Parameters
    ----------
    x, y : array-like of shape (n_rows,) or (n_rows, n_columns)
        Numbers, strings, booleans or categories, mixed freely. Missing counts as a value of its own.
    given : array-like, optional
        Variables to condition on. ``f`` and ``g`` may then depend on them and have mean zero at each of
        their values, so the target is the largest HGR at any one value.
    random_state : int, RandomState or None, default=0
        Decides the folds.
    x_type, y_type, given_type : {"categorical", "continuous"}, or a list or dict of them by column, optional
        Overrides the guess: more than 20 distinct numbers are continuous, unless the data shows them to be
        codes.
    subjects : array-like of shape (n_rows,), optional
        Whose row each is. A subject's rows stay in one fold, and count once as evidence.

    Returns
    -------
    MaximalCorrelationResult

    References
    ----------
    - Rényi (1959). On Measures of Dependence.
    - Breiman and Friedman (1985). Estimating Optimal Transformations for Multiple Regression and Correlation.

    Examples
    --------
    >>> import numpy as np
    >>> from hgr_plugins import maximal_correlation
    >>> x = np.random.default_rng(0).normal(size=1000)
    >>> print(f"Pearson {abs(np.corrcoef(x, np.cos(x))[0, 1]):.0f}")
    Pearson 0
    >>> print(f"HGR {maximal_correlation(x, np.cos(x)).statistic:.1f}")
    HGR 1.0
    """
    variables, repeats = read_variables((x, x_type), (y, y_type), (given, given_type), subjects)
    people, places = joint_codes(repeats.subjects[repeats.is_original]), repeats.index_among_originals
    if (n_people := people.max() + 1) < _MIN_ROWS:
        counted = "rows" if repeats.independent else "subjects or distinct rows"
        raise ValueError(
            f"x and y have {n_people} {counted}; scoring held-out rows takes at least {_MIN_ROWS}."
        )
    factors = {variable.name: _factors(variable) for variable in variables}
    if constant := [name for name in "xy" if not factors[name]]:
        warnings.warn(f"{constant[0]} is constant, so the maximal correlation is zero.", stacklevel=2)
        return MaximalCorrelationResult(0.0, 1.0, 0.0, np.zeros(len(places)), np.zeros(len(places)))

    random = check_random_state(random_state)
    parts = np.array_split(random.permutation(n_people), np.clip(n_people // 10, 2, _MAX_FOLDS))
    folds = [np.flatnonzero(np.isin(people, part, kind="table")) for part in parts]
    result = _score_folds(_choose_learner(factors, folds, random), folds, people)
    windows = (rows for factor in factors.get("given", []) if factor.continuous for rows in _windows(factor))
    scores = np.stack([result.x_scores, result.y_scores])
    local = tuple(_correlation(scores[:, rows], len(rows), people[rows]) for rows in windows)
    return replace(result, x_scores=scores[0, places], y_scores=scores[1, places], _local=local)


def _windows(factor: Factor) -> list[np.ndarray]:
    """Return the rows in half-overlapping ranges, which narrow at the usual rate for a smoother."""
    n_rows = len(factor.values)
    pieces = np.array_split(np.argsort(factor.values, kind="stable"), round(_PIECES * n_rows**0.2))
    return [np.concatenate(pair) for pair in pairwise(pieces)]


def _factors(variable: Variable) -> list[Factor]:
    """Return a variable's columns as factors, without the constant ones."""
    factors = [Factor.from_column(*column) for column in variable.complete_columns()]
    factors = [factor for factor in factors if factor.n_levels > 1]
    if len(factors) > 1 and not variable.continuous_columns():
        # With enough rows for each combination, one indicator for each captures every interaction.
        joint = Factor.from_codes(joint_codes(*(factor.values for factor in factors)))
        if joint.n_levels <= min(len(variable.frame) // 20, _WIDE):
            return [joint]
    return factors


def _choose_learner(
    factors: dict[str, list[Factor]], folds: list[np.ndarray], random: np.random.RandomState
) -> BasisPairs | TablePairs:
    """Set up the learning of f and g: by a sparse table for many categories, and otherwise by bases."""
    x, y, given = factors["x"], factors["y"], factors.get("given", [])
    if len(x) == len(y) == 1 and not given and max(first_order_size(x), first_order_size(y)) >= _WIDE:
        return TablePairs(x[0], y[0], folds)
    for name, own in factors.items():
        if (width := first_order_size(own)) > _MAX_WIDTH:
            raise ValueError(
                f"{name} has {width} categories and continuous columns in all. The limit is {_MAX_WIDTH}, "
                "except between two single columns with nothing given."
            )
    if first_order_size(given) + 2 > len(folds[-1]):
        raise ValueError(
            f"given has {first_order_size(given)} categories and continuous columns in all, too many for "
            f"folds of {len(folds[-1])} rows. Merge categories, or drop columns."
        )
    if given:
        x, y = detrend(x, given, random), detrend(y, given, random)
    return BasisPairs(x, y, given, folds)


def _score_folds(
    learner: BasisPairs | TablePairs, folds: list[np.ndarray], people: Codes
) -> MaximalCorrelationResult:
    """Score each fold with functions from all the others; test it with functions from the earlier ones.

    Scores of the first kind use the most data but depend on each other. Under independence those of the
    second kind are uncorrelated standard normals, so their weighted sum has a known distribution.
    """
    everything = range(len(folds))
    whole = learner.fit(everything)
    held_out, fitted = np.empty((2, 2, sum(map(len, folds))))
    evidence = np.zeros(len(folds))
    for fold, rows in enumerate(folds):
        pairs = [whole, learner.fit([other for other in everything if other != fold])]
        if 0 < fold < len(folds) - 1:
            pairs.append(learner.fit(range(fold)))
        f, g = learner.scores(pairs, fold)
        fitted[:, rows], held_out[:, rows] = (f[0], g[0]), (f[1], g[1])
        if fold:
            evidence[fold] = _z_score(f[-1], g[-1], learner.degrees_of_freedom(fold), people[rows])

    weights = np.sqrt(everything)  # later folds are tested with better functions
    pvalue = norm.sf(weights @ evidence / np.linalg.norm(weights)) if evidence.any() else 1.0
    freedom = sum(learner.degrees_of_freedom(fold) for fold in everything)
    correlation, error = _correlation(held_out, freedom, people)
    return MaximalCorrelationResult(correlation, float(pvalue), error, *_unit_variance(fitted))


def _correlation(scores: Floats, freedom: float, people: Codes) -> tuple[float, float]:
    """Return the correlation of two rows of centred scores, within [0, 1], and its standard error."""
    f, g = _unit_variance(scores)
    correlation = float(np.mean(f * g))
    influence = f * g - correlation * (f**2 + g**2) / 2
    # The second term stands in for the first where few rows make that unreliable.
    variance = max(influence.var(), (1 - min(correlation**2, 1)) ** 2)
    error = np.sqrt(variance / freedom * _design_effect(influence, people))
    return min(max(correlation, 0.0), 1.0), float(error)


def _unit_variance(scores: Floats) -> Floats:
    """Scale each row of centred scores to unit variance. A constant row becomes zero."""
    variance = np.mean(scores**2, axis=1, keepdims=True)
    return scores / np.sqrt(np.where(variance > _NEGLIGIBLE, variance, np.inf))


def _z_score(f: Floats, g: Floats, freedom: float, people: Codes) -> float:
    """Return the correlation of f and g in standard errors, which is standard normal under independence."""
    f, g = _unit_variance(np.stack([f, g]))
    # The products' own variance allows for a spread that changes with the conditioning variable. It is too
    # small when rare categories happen not to meet, hence the floor at its value under independence.
    return float(np.mean(f * g) * np.sqrt(freedom / max(np.var(f * g), 1) / _design_effect(f * g, people)))


def _design_effect(values: Floats, people: Codes) -> float:
    """Return the factor by which the likeness of each subject's rows inflates the variance of a mean."""
    centred = values - values.mean()
    return max(float(np.sum(np.bincount(people, centred) ** 2) / (centred @ centred or 1)), 1.0)
