"""MCW as a scikit-learn classifier."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import gen_batches
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from hgr_plugins._input.columns import as_array, as_column
from hgr_plugins._input.labels import ScoresAnyLabels, read_classes
from hgr_plugins._input.sample import discrete_groups, read_fit
from hgr_plugins._stored import RowsNotKeptError, SavedWithoutRows
from hgr_plugins._utils import Codes, Floats, check_choice, check_count, has_equal_priors
from hgr_plugins.transfer._domains import cell_numbers, looks_like_counts, unit_roots
from hgr_plugins.transfer._nearest_mean import MeanRule, calibrated_rule
from hgr_plugins.transfer._sources import (
    BySource,
    by_source,
    check_parts,
    is_by_source,
    run_sources,
    split_columns,
)
from hgr_plugins.transfer._statistics import Store, Summary, take_roots
from hgr_plugins.transfer._weighting import ThesisRule, Weighting, source_scores, weigh

_CHOICES = {"method": ("whitened", "thesis"), "features": ("auto", "output", "penultimate")}
_BATCH_SCORES = 2_000_000  # rows × classes that are scored at a time, to limit memory


@dataclass(eq=False, repr=False)
class MCWClassifier(SavedWithoutRows, ScoresAnyLabels, ClassifierMixin, BaseEstimator):
    """Combine frozen source models from a few labelled rows, by maximal correlation weighting.

    A feature's squared maximal correlation with the label is the share of its variance that lies between the
    classes. Sources are weighted by these, and a row takes the class of the nearest weighted mean.

    Parameters
    ----------
    sources : model, list or dict of models, optional
        Torch modules or any callables that turn a batch of X into features. X is then an array, a list, a
        ``Dataset`` or a ``DataLoader``. Without sources X holds the features: side by side, or as a list or
        dict of one matrix for each source.
    source_sizes : list or dict of int, optional
        How many of the features that lie side by side belong to each source. The default is one source.
    max_sources, max_features : int, optional
        Keep only the best sources, and the most correlated of their features.
    method : {"whitened", "thesis"}, default="whitened"
        The second is the rule as the thesis writes it. It is less accurate, and not calibrated.
    priors : {"equal", "observed"}, optional
        How likely each class is before X is seen: all alike, or as in y. The default is "equal", since a few
        rows seldom show how common a class is. With ``domains`` it is "observed".
    features : {"auto", "output", "penultimate"}, default="auto"
        What to take from a torch module. "penultimate" is the input of its last linear layer. "auto" is that
        for a classifier of torchvision or timm, and the output of any other module.
    batch_size : int, default=64
        Rows that a source gets at once. A ``DataLoader`` keeps its own.
    keep_rows : bool, default=False
        Whether a saved model holds the features of some training rows, which ``partial_fit`` needs.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of the columns of ``predict_proba``.
    correlations_ : ndarray
        Each feature's maximal correlation with the label, source after source.
    support_ : ndarray of bool
        The features that are kept.
    ranking_ : DataFrame
        The sources, best first. ``score`` is the sum of a source's squared maximal correlations beyond
        chance, ``correlation_sum`` the thesis's measure, ``weight`` the source's share in the default method,
        and ``kept`` how many of its ``features`` are used.

    References
    ----------
    - Lee, Sattigeri and Wornell (2019). Learning New Tricks From Old Dogs: Multi-Source Transfer Learning
      From Pre-Trained Networks.

    Examples
    --------
    >>> import numpy as np
    >>> random, y = np.random.default_rng(0), np.arange(20) % 2
    >>> noise = random.normal(size=(2, 20, 8))
    >>> features = {"noise": noise[0], "good": noise[1] + 2 * y[:, None]}
    >>> from hgr_plugins import MCWClassifier
    >>> model = MCWClassifier().fit(features, y)
    >>> model.ranking_.index.tolist(), model.predict_proba(features).shape
    (['good', 'noise'], (20, 2))
    """

    sources: Any = None
    _: KW_ONLY
    source_sizes: Any = None
    max_sources: int | None = None
    max_features: int | None = None
    method: str = "whitened"
    priors: str | None = None
    features: str = "auto"
    batch_size: int = 64
    keep_rows: bool = False

    def fit(self, X: Any, y: Any = None, *, domains: Any = None) -> "MCWClassifier":
        """Fit on labelled rows. ``y`` may be left out where X is a ``Dataset`` or ``DataLoader`` of pairs.

        With each row's ``domains``, the rule is for a new domain: a class's domains count equally,
        and the directions in which a class's mean moves between the domains count less.
        """
        parts, labels, codes = self._read_fit(X, y, reset=True, domains=domains)
        if len(classes := unique_labels(labels)) < 2:
            raise ValueError(f"y has only one class, {classes.tolist()[0]!r}.")
        return self._update(parts, labels, codes, classes, None)

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None) -> "MCWClassifier":
        """Add rows, to the same effect as one fit on all of them. New classes may appear at any time.

        Any of ``classes`` that has no row yet gets a probability of zero.
        """
        store = getattr(self, "_store", None)
        if store is not None and store.n_domains > 1:
            raise ValueError("partial_fit cannot add to a model that has domains. Call fit on all the rows.")
        if store is not None and not len(store.y):
            raise RowsNotKeptError.needed_by("partial_fit")
        parts, labels, codes = self._read_fit(X, y, reset=store is None)
        known = [] if store is None else [self.classes_]
        if classes is not None:
            known.append(read_classes(as_column(classes, "classes")))
        return self._update(parts, labels, codes, unique_labels(labels, *known), store)

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's probability. Sources that are not kept are not run."""
        x = self._joined_features(X)
        result = np.empty((len(x), len(self.classes_)))
        for rows, probabilities in self._batched_probabilities(x):
            result[rows] = probabilities
        return result

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row."""
        batches = self._batched_probabilities(self._joined_features(X))
        best = [probabilities.argmax(axis=1) for _, probabilities in batches]
        return self.classes_[np.concatenate(best)]

    def _without_rows(self) -> dict[str, Any]:
        if not hasattr(self, "_store"):
            return {}
        empty = Store.empty(len(self.support_), self._store.n_domains)
        return {"_store": replace(empty, rooted=self._store.rooted)}

    def _joined_features(self, X: Any) -> Floats:
        """Return all sources' features side by side. Those of an unused source are zero."""
        check_is_fitted(self, "ranking_")
        unused = [name for name, columns in self._blocks.items() if not self.support_[columns].any()]
        parts = self._read(X, reset=False, in_order=True, unused=unused)[0]
        x = np.zeros((len(next(iter(parts.values()))), len(self.support_)))
        for name, part in parts.items():
            x[:, self._blocks[name]] = part
        return _with_unit_roots(x, self._unit_rooted)

    def _batched_probabilities(self, x: Floats) -> Iterator[tuple[slice, Floats]]:
        """Yield some rows at a time with their probabilities, since all of them may not fit in memory."""
        for rows in gen_batches(len(x), max(_BATCH_SCORES // len(self.classes_), 1)):
            yield rows, self._rule.probabilities(take_roots(x[rows], self._store.rooted))

    def _read_fit(
        self, X: Any, y: Any, reset: bool, domains: Any = None
    ) -> tuple[BySource, np.ndarray, Codes]:
        """Return the features by source, the classes, and the number of each row's domain."""
        for name, choices in _CHOICES.items():
            check_choice(getattr(self, name), name, choices)
        for name in ("max_sources", "max_features"):
            if getattr(self, name) is not None:
                check_count(getattr(self, name), name, 1)
        parts, loaded = self._read(X, reset, in_order=y is not None or domains is not None, unused=[])
        sample = read_fit(
            X,
            loaded if y is None else y,
            domains,
            None,
            "categorical",
            attribute_name="domains",
            read_X=lambda _: next(iter(parts.values())),
        )
        return parts, read_classes(sample.y), discrete_groups(sample).codes

    def _read(self, X: Any, reset: bool, in_order: bool, unused: list[Any]) -> tuple[BySource, Any]:
        """Return the features by source, and the labels that came with X."""
        labels = None
        if self.sources is not None:
            sources = {name: source for name, source in by_source(self.sources).items() if name not in unused}
            batch_size = check_count(self.batch_size, "batch_size", 1)
            parts, labels = run_sources(sources, X, batch_size, self.features, in_order)
        elif is_by_source(X):
            parts = check_parts(by_source(X))
        else:
            floats = [np.float64, np.float32]
            x = validate_data(self, as_array(X), reset=reset, dtype=floats, ensure_all_finite=False)
            parts = check_parts(split_columns(x, self.source_sizes if reset else self._source_widths()))
        sizes = {name: part.shape[1] for name, part in parts.items()}
        if not reset:
            expected = {k: size for k, size in self._source_widths().items() if k in sizes or k not in unused}
            if sizes != expected:
                raise ValueError(f"The features by source number {sizes}, but were {expected} in fit.")
            parts = {name: parts[name] for name in expected}
        elif self.source_sizes is not None and [*by_source(self.source_sizes).values()] != [*sizes.values()]:
            raise ValueError(f"source_sizes is {self.source_sizes}, but the sources give {sizes} features.")
        return parts, labels

    def _source_widths(self) -> BySource:
        return {name: columns.stop - columns.start for name, columns in self._blocks.items()}

    def _update(
        self, parts: BySource, y: np.ndarray, domains: Codes, classes: np.ndarray, store: Store | None
    ) -> "MCWClassifier":
        """Add these rows to the ``store``, weigh the sources again, and set the fitted attributes."""
        ends = np.cumsum([0, *(part.shape[1] for part in parts.values())])
        blocks = [slice(start, stop) for start, stop in pairwise(ends.tolist())]
        known = classes[:0] if store is None else self.classes_
        n_domains, thesis = domains.max() + 1, self.method == "thesis"
        equal_priors = n_domains == 1 if self.priors is None else has_equal_priors(self.priors)
        store = store or Store.empty(ends[-1], n_domains)
        store = store.renumbered(np.searchsorted(classes, known), len(classes) * n_domains)
        x = np.hstack([*parts.values()])
        rootable = [] if thesis else blocks  # the sources whose features may be replaced by square roots
        unit_rooted = tuple(block for block in rootable if n_domains > 1 and looks_like_counts(x[:, block]))
        store = store.extended(
            _with_unit_roots(x, unit_rooted),
            cell_numbers(np.searchsorted(classes, y), domains, n_domains),
            rootable if n_domains == 1 else [],
        )

        def weighting_of(summary: Summary) -> Weighting:
            return weigh(summary, blocks, self.max_sources, self.max_features, equal_priors)

        summary = store.summary()
        weighting = weighting_of(summary)
        self._rule: MeanRule | ThesisRule = (
            ThesisRule.of(summary, weighting.support, equal_priors)
            if thesis
            else calibrated_rule(
                store, summary, weighting.scale, lambda rest: weighting_of(rest).scale, equal_priors
            )
        )
        self._store: Store = store
        self._unit_rooted = unit_rooted  # the sources whose rows get ``unit_roots``, for a new domain
        self._blocks: BySource = dict(zip(parts, blocks, strict=True))
        self.classes_: np.ndarray = classes
        self.correlations_, self.support_ = weighting.correlations, weighting.support
        table = {
            "score": source_scores(summary, blocks),
            "correlation_sum": np.add.reduceat(self.correlations_, ends[:-1]),
            "weight": weighting.weights,
            "features": np.diff(ends),
            "kept": np.add.reduceat(self.support_, ends[:-1], dtype=int),
        }
        ranking = pd.DataFrame(table, pd.Index(list(parts), name="source", tupleize_cols=False))
        self.ranking_ = ranking.sort_values("score", ascending=False, kind="stable")
        return self


def _with_unit_roots(x: Floats, blocks: tuple[slice, ...]) -> Floats:
    """Apply ``unit_roots`` to each of these blocks of columns, in place."""
    for columns in blocks:
        x[:, columns] = unit_roots(x[:, columns])
    return x
