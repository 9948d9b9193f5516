"""Test for a shortcut, and describe it."""

from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from hgr_plugins._input.cleaning import TableCleaner
from hgr_plugins._input.encoding import as_table
from hgr_plugins._input.features import feature_values, indicators
from hgr_plugins._input.sample import read_fit
from hgr_plugins._stored import RowsNotKeptError
from hgr_plugins._utils import Codes, Floats, sorted_rows
from hgr_plugins.shortcuts._cue_search import CueSearch, SearchOutcome
from hgr_plugins.shortcuts._sample import FeatureSample

_BY_ROW = ("cues", "scores")


@dataclass(frozen=True, eq=False)
class ShortcutResult:
    """The result of ``find_shortcut``, which describes the attributes."""

    status: str
    statistic: float
    pvalue: float
    cues: Codes = field(repr=False)
    scores: Floats = field(repr=False)
    rates: pd.DataFrame = field(repr=False)
    coef: Floats = field(repr=False)
    intercept: Floats = field(repr=False)
    _columns: pd.Index = field(repr=False)

    def without_rows(self) -> "ShortcutResult":
        other = object.__new__(ShortcutResult)
        vars(other).update({name: value for name, value in vars(self).items() if name not in _BY_ROW})
        return other

    def __getattr__(self, name: str) -> NoReturn:
        raise RowsNotKeptError.needed_by(f"shortcut_.{name}") if name in _BY_ROW else AttributeError(name)

    def score_rows(self, X: Any) -> Floats:
        """Return ``X @ coef.T + intercept``: (rows, values), higher where a row shows that value."""
        frame = as_table(X)
        if frame.shape[1] != len(self._columns):
            raise ValueError(f"X has {frame.shape[1]} features, but the search saw {len(self._columns)}.")
        named = all(isinstance(label, str) for label in [*frame.columns, *self._columns])
        if named and not frame.columns.equals(self._columns):
            raise ValueError("The columns of X must have the names and the order that the search saw.")
        return feature_values(frame) @ self.coef.T + self.intercept


def describe_shortcut(
    search: CueSearch, outcome: SearchOutcome, domain_names: Any, cue_names: Any
) -> ShortcutResult:
    """Put an outcome in the user's rows, units and names. Without ``cue_names``, the values are numbered."""
    rows, cells = search.rows, search.cells
    cues, order = pd.factorize(outcome.cues[rows.positions])
    coef, intercept = (part[order] for part in search.reader(outcome.cues))
    scores = rows.x @ (coef * rows.scale).T + (intercept + coef @ rows.centre)
    labels = pd.DataFrame({"class": rows.classes[cells.y], "domain": np.asarray(domain_names)[cells.domains]})
    shares = (cells.profile(indicators(outcome.cues)) / cells.roots)[:, order]
    columns = None if cue_names is None else cue_names[order]
    rates = pd.DataFrame(shares, pd.MultiIndex.from_frame(labels), columns)
    rates = rates.rename_axis(columns="cue").iloc[sorted_rows(labels)]
    test = outcome.status, outcome.statistic, outcome.pvalue
    return ShortcutResult(*test, cues, scores[rows.positions], rates, coef, intercept, rows.columns)


def find_shortcut(
    X: Any, y: Any, *, domains: Any, subjects: Any = None, random_state: Any = 0
) -> ShortcutResult:
    """Test whether a cue agrees with the class more in some domains than in others, and infer it.

    Let m(y, d) be the mean of a class in a domain, in principal components that are whitened within those
    cells. Style and class shares leave m(y, d) = a(y) + s(d). A cue c adds Σ P(c | y, d) b(c), which has an
    interaction if its reliability differs. The test measures the interaction in the first 2, 4, ..., 128
    components, and takes the largest z-score; a wild bootstrap that repeats this choice gives the p-value.
    Below 0.05, EM fits x ~ N(a(y) + s(d) + b(c), Σ) to infer the cue and the number of its values.

    Real domains differ in style, and always have an interaction. There a cue must show within the cells, as
    counter-examples that lie apart from their class, in the same direction in every class and domain.

    A cue that is equally reliable in every domain cannot be found. Labels that are noisier in one domain look
    like a shortcut whose cue is the true class.

    Parameters
    ----------
    X : array-like of shape (rows, features)
        Finite numbers, such as a pretrained network's features. Copies and near-copies count once as
        evidence.
    y : array-like of shape (rows,)
        The classes.
    domains : array-like of shape (rows,) or (rows, columns)
        Each row's source. Several columns are crossed.
    subjects : array-like of shape (rows,), optional
        Whose row each is. A subject's rows count once as evidence.
    random_state : int, RandomState or None, default=0
        For the bootstrap and the starts of EM.

    Returns
    -------
    shortcut : object
        - ``status``: "found"; "none", where p ≥ 0.05; "unclear", where p < 0.05 but no cue could be inferred;
          "style", where the classes look different in each domain and no cue stands out; or "not
          searched". "unclear" and "not searched" come with a warning.
        - ``statistic``: the largest z-score. It is about 1 without an interaction.
        - ``pvalue``: at least 0.001. It is 1 for "style". Both are NaN for "not searched".
        - ``cues``, (rows,): each row's value, numbered from 0. Without a cue there is one value.
        - ``scores``, (rows, values): each value's log-likelihood from X alone, up to a constant in each row.
        - ``rates``: a frame of each value's share, by class and domain.
        - ``score_rows(X)``: the scores of new rows, ``X @ coef.T + intercept``, with ``coef`` of shape
          (values, features) and ``intercept`` of shape (values,).

    References
    ----------
    - Wu (1986). Jackknife, Bootstrap and Other Resampling Methods in Regression Analysis.

    Examples
    --------
    >>> import numpy as np
    >>> from hgr_plugins.shortcuts import find_shortcut
    >>> random, y, site = np.random.default_rng(0), np.arange(800) % 2, np.repeat(["a", "b"], 400)
    >>> cue = y ^ (random.random(800) < np.where(site == "a", 0.05, 0.25))
    >>> X = random.normal(size=(800, 5)) + np.outer(y, [2, 0, 0, 0, 0]) + np.outer(cue, [0, 6, 0, 0, 0])
    >>> found = find_shortcut(X, y, domains=site)
    >>> found.status, found.pvalue, found.rates.shape
    ('found', 0.001, (4, 2))
    """
    if domains is None:
        raise ValueError("domains is None, but the test compares domains.")
    sample = read_fit(X, y, domains, None, "categorical", subjects=subjects, attribute_name="domains")
    rows = FeatureSample.of(sample, TableCleaner())
    search = CueSearch(rows, rows.groups)
    outcome = search.across_domains(check_random_state(random_state))
    return describe_shortcut(search, outcome, rows.group_names, None)
