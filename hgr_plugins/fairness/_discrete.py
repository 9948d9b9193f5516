"""The thesis's fair classifier for features that take few values."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_number

from hgr_plugins._input.encoding import fewest_people
from hgr_plugins._input.repeats import row_hashes
from hgr_plugins._input.sample import read_fit
from hgr_plugins._input.variable import DEFAULT_BINS
from hgr_plugins._stored import SavedWithoutRows
from hgr_plugins._utils import Floats, Kinds, check_non_negative, count_table, first_rows, warn
from hgr_plugins.core import clip_to_probabilities
from hgr_plugins.exceptions import ConstantModelWarning, UnseenCategoryWarning, UnsuitableDataWarning
from hgr_plugins.fairness._base import BaseFairClassifier
from hgr_plugins.fairness._coded_sample import CodedSample
from hgr_plugins.fairness._metrics._constant_model import constant_errors, warn_if_no_better
from hgr_plugins.fairness._policy._criteria import read_criterion
from hgr_plugins.fairness._rules._eigen import Eigenproblem


@dataclass(eq=False, repr=False)
class DiscreteFairClassifier(SavedWithoutRows, BaseFairClassifier):
    """Features of a discrete X that carry most about the class and least about the group, in closed form.

    Each distinct row of X is one symbol, and a missing value is a value like any other. The features f(x)
    maximise I(f; Y) − λ × the criterion's information, which is I(f; D), I(f; D | Y) or I(Y; D | f). With
    each information taken as half a sum of squared correlations, that is an eigenproblem of the empirical
    table. If symbols seldom repeat, this only memorises: use ``FairClassifier``.

    Parameters
    ----------
    criterion : {"independence", "separation", "sufficiency"}, default="independence"
        What must be alike between the groups, as in ``FairClassifier``.
    strength : float, default=1.0
        The weight λ ≥ 0 of the penalty. Zero gives the empirical P(y | x), and 1 trades a nat about the group
        for a nat about the class. It is not on the scale of the networks' ``strength``.
    sensitive_type, n_bins, drop_prot_attr
        As in ``FairClassifier``.
    keep_rows : bool, default=False
        Whether a saved model's ``x_functions_`` lists the symbols that fewer than five rows have.

    Attributes
    ----------
    x_functions_ : DataFrame of shape (n_symbols, n_classes - 1)
        The features of each symbol: centred, uncorrelated and of unit variance. One whose penalty would
        outweigh its information is zero.
    dropped_columns_, merged_spellings_, groups_, classes_, n_features_in_, feature_names_in_
        As in ``FairClassifier``.

    References
    ----------
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, equations 4.4, 4.10
      and 4.15.

    Examples
    --------
    >>> import numpy as np
    >>> from hgr_plugins import DiscreteFairClassifier
    >>> X = [[test, town] for test in ("pass", "fail") for town in ("north", "south")] * 10
    >>> y, group = [1, 1, 1, 0] * 10, np.array([0, 1] * 18 + [1, 0] * 2)  # the town is a proxy
    >>> for strength in (0, 1000):
    ...     model = DiscreteFairClassifier(strength=strength).fit(X, y, sensitive_features=group)
    ...     scores = model.predict_proba(X)[:, 1]
    ...     print(f"{abs(scores[group == 1].mean() - scores[group == 0].mean()):.1f}")
    0.4
    0.1
    """

    _: KW_ONLY
    criterion: str = "independence"
    strength: float = 1.0
    sensitive_type: Kinds = None
    n_bins: int = DEFAULT_BINS
    drop_prot_attr: bool = True
    keep_rows: bool = False

    def fit(
        self, X: Any, y: Any, sensitive_features: Any = None, sample_weight: ArrayLike | None = None
    ) -> "DiscreteFairClassifier":
        """Count the table and solve the eigenproblem. The arguments are those of ``FairClassifier.fit``."""
        criterion, strength = read_criterion(self.criterion), check_non_negative(self.strength, "strength")
        sample = read_fit(X, y, sensitive_features, sample_weight, self.sensitive_type)
        (X, repeats), coded = self._clean(sample), CodedSample.of(sample, self.n_bins)
        self._describe(sample, coded)
        symbols, self._symbols = pd.factorize(symbol_hashes(X))
        self._symbols = pd.Index(self._symbols)
        n_people = np.bincount(symbols[repeats.first_of_subjects], minlength=len(self._symbols))
        self._is_common = n_people >= fewest_people(len(X))
        if len(self._symbols) > len(X) / 2 and np.ptp(coded.weights) == 0:
            warn(
                f"X has {len(self._symbols)} distinct rows among {len(X)}, so this model will mostly "
                "memorise them. Bin the columns, or use FairClassifier.",
                UnsuitableDataWarning,
            )

        shape = (len(self._symbols), coded.n_classes * coded.n_groups)
        counts = count_table((symbols, coded.cells), shape, coded.weights)
        # The extra last row is the prior, which index -1 finds for a symbol unseen in fit.
        counts = np.vstack([counts, counts.sum(axis=0)])
        posteriors = counts / counts.sum(axis=1, keepdims=True)
        features, rule = Eigenproblem(posteriors[symbols], coded, criterion).solve(strength)
        self._table = clip_to_probabilities(posteriors @ rule)
        index = pd.MultiIndex.from_frame(X.iloc[first_rows(symbols)])
        self.x_functions_ = pd.DataFrame(posteriors[:-1] @ features, index=index)
        decisions, setting = self._table.argmax(axis=1)[symbols], f"strength={strength:g}"
        if len(np.unique(decisions)) == 1:
            warn(f"At {setting} the rule is constant: it gives one class to every row.", ConstantModelWarning)
        elif coded.n_groups > 1:
            errors, constant = (decisions != coded.y).astype(float), constant_errors(coded.y, coded.weights)
            warn_if_no_better(errors, constant, coded.weights, setting, "Lower it, or add features.")
        return self

    def _without_rows(self) -> dict[str, Any]:
        if not hasattr(self, "x_functions_"):
            return {}
        common = self.x_functions_[self._is_common]
        index = pd.MultiIndex.from_frame(common.index.to_frame().astype(object))  # without the other values
        return {"x_functions_": common.set_axis(index), "_is_common": np.ones(len(common), bool)}

    def _probabilities(self, X: pd.DataFrame, as_given: Any) -> Floats:
        symbols = self._symbols.get_indexer(symbol_hashes(X))
        if unseen := (symbols < 0).sum():
            message = f"{unseen} row(s) of X were unseen in fit; they get the overall class frequencies."
            warn(message, UnseenCategoryWarning)
        return self._table[symbols]


def symbol_hashes(X: pd.DataFrame) -> np.ndarray:
    """Return a hash of each row. Dtypes and the form of a missing value do not matter."""
    columns = []
    for _, column in X.items():
        codes, values = pd.factorize(column)
        texts = np.array([*map(_as_text, values.tolist()), "missing"], dtype=object)
        columns.append(pd.util.hash_array(texts)[codes])
    return row_hashes(pd.DataFrame(np.transpose(columns)))


def _as_text(value: Any) -> str:
    """Write a value so that 1 and 1.0 are the same, and "1" is not."""
    if is_number(value):
        return f"number {int(value) if float(value).is_integer() else float(value)}"
    return f"text {value}"
