"""From a learner and the user's settings to a model: choose the rows and the costs, search, and check."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hgr_plugins._utils import warn
from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins.core import ConfidenceInterval
from hgr_plugins.exceptions import FairnessWarning, UnreachableBoundError
from hgr_plugins.fairness._coded_sample import CodedSample, Training
from hgr_plugins.fairness._policy._costs import balanced_weights, costs_of_weights
from hgr_plugins.fairness._policy._policy import ClassSummary, Policy, as_disparity
from hgr_plugins.fairness._posteriors._folds import held_out_masks
from hgr_plugins.fairness._posteriors._inspection import states_tradeoff
from hgr_plugins.fairness._reduction._learner import PlainLearner
from hgr_plugins.fairness._reduction._search import GainSearch, Round, unconstrained_gains
from hgr_plugins.fairness._reduction._stability import strays_from_folds
from hgr_plugins.fairness._reduction._surrogate import Surrogate
from hgr_plugins.fairness._rules._diagnostics import warn_if_no_better_than_constant
from hgr_plugins.fairness._rules._measures import Counts, gap_interval, list_rates
from hgr_plugins.fairness._rules._search import COLLAPSED, minority_share
from hgr_plugins.fairness._rules._selection import Floor

ALTERNATIVE = "FairClassifier has no such limit."
# The weights of a large table are found on a sixth of its rows, within these limits. That measures a gap
# between two large groups to about .003, and a fit takes about twice as long as the learner's own.
_SEARCHED_SHARE, _FEWEST_SEARCHED, _MOST_SEARCHED = 1 / 6, 100_000, 300_000
# The gap is counted on models of half the rows, unless those differ too much from the final one. They do in a
# small table, by .08 for LightGBM on 1,000 rows of Adult, and where the effective sample size is a small
# share of the rows, by .03 on HMDA. More folds are then used.
_SMALL_TABLE, _UNEVEN_WEIGHTS, _MORE_FOLDS = 10_000, 0.25, 5
# Rules of thumb for the default costs, as shares of the way from equal costs to balanced ones. They matter
# only for a rare outcome. On HMDA, doubling _FINEST_MOVE cost 9 points of accuracy.
_MOST_BALANCED = 0.9  # wholly balanced costs would not prefer selecting few rows to selecting nearly all
_FINEST_MOVE = 0.06  # at which the bisection stops
_FALLBACKS = (1, 0.8, 0.6)  # the parts of the chosen move that are tried in turn


class Found(NamedTuple):
    """The final model, the gains that it was fitted to, and what it does on held-out rows."""

    model: Any
    gains: Floats
    costs: Floats
    learner: PlainLearner  # with all rows
    out_of_fold: Callable[..., np.ndarray]  # gives ``method(model, X)`` for each row of the search
    gap: float
    gap_interval: ConfidenceInterval
    rates: pd.DataFrame


def fit_within_bounds(learner: PlainLearner, training: Training, settings: Mapping[str, Any]) -> Found:
    sample, has_tradeoff = training.sample, states_tradeoff(learner.learner)
    classes = ClassSummary(sample.labels, sample.class_shares, training.with_oversampling(None))
    policy = Policy.read(settings, classes)
    policy.check(sample)
    if sample.n_groups == 1 and not (training.every_row or (has_tradeoff and policy.costs)):
        costs, no_gap = policy.cost_table(2), (0.0, ConfidenceInterval(0.0, 0.0), pd.DataFrame())
        gains = unconstrained_gains(costs, sample)
        return Found(learner.fit(gains), gains, costs, learner, partial(learner.out_of_fold, gains), *no_gap)

    rows = _searched_rows(training)
    n_folds = _MORE_FOLDS if rows.sum() < _SMALL_TABLE else 2
    searched = learner.subset(rows, policy.criterion.is_within_classes).in_folds(n_folds, training.random)
    surrogate = Surrogate.fit(training.X, sample, training.random)
    if has_tradeoff:  # a plain fit shows it, whether it comes from class weights or from a threshold
        decisions = searched.decide(unconstrained_gains(1 - np.eye(2), sample))
        own_weights = surrogate.class_weights(np.average(decisions, weights=searched.sample.weights))
        learner, searched = (one._replace(own_weights=own_weights) for one in (learner, searched))
        policy = Policy.read(settings, classes._replace(weights=training.with_oversampling(own_weights)))
    new_search = partial(GainSearch, surrogate, searched.sample, policy)
    for costs in _costs_to_try(policy, searched.sample, partial(new_search, searched.decide)):
        search = new_search(searched.decide, costs)
        best = search.run()
        is_uneven = searched.effective_share(best.gains) < _UNEVEN_WEIGHTS
        if n_folds < _MORE_FOLDS and is_uneven and search.is_acceptable(best.table):
            searched = searched.in_folds(n_folds := _MORE_FOLDS, training.random)
            search = new_search(searched.decide, costs)
            best = search.run(start=best.gains)
        if search.is_acceptable(best.table):
            break
    _check(search, best)

    model, out_of_fold = learner.fit(best.gains), partial(searched.out_of_fold, best.gains)
    if strays_from_folds(model, searched, search, best):
        model, search, best = _search_one_model(learner, search, best, costs, training.random)

    counts = Counts.of(best.decisions, search.sample)
    warn_if_no_better_than_constant(counts, policy, "Loosen that, or add features.")
    gap, *interval = gap_interval(counts, search.sample, policy)
    rates = list_rates(counts, search.sample, policy)
    return Found(model, best.gains, costs, learner, out_of_fold, gap, ConfidenceInterval(*interval), rates)


def _search_one_model(
    learner: PlainLearner, earlier: GainSearch, start: Round, costs: Floats, random: np.random.RandomState
) -> tuple[Any, GainSearch, Round]:
    """Search again on validation rows, and return the very model whose gap was counted there."""
    held = held_out_masks(learner.sample, 1, random)[0]
    validation = learner.subset(held, earlier.sample.by_class)

    def decide(gains: Floats) -> Codes:
        return validation.decisions_of(learner.fit(gains, ~held))

    search = GainSearch(earlier.surrogate, validation.sample, earlier.policy, decide, costs)
    best = search.run(start=start.gains)
    _check(search, best)
    warn(
        f"This estimator's gap changes much from one fit to the next, so estimator_ is fitted to "
        f"{np.sum(~held):,} rows, and its own gap is counted on the other {held.sum():,}.",
        FairnessWarning,
    )
    return learner.fit(best.gains, ~held), search, best


def _costs_to_try(
    policy: Policy, sample: CodedSample, new_search: Callable[[Floats], GainSearch]
) -> Iterator[Floats]:
    """Yield the costs that are wanted, and then those to fall back on if the learner fails with them.

    By default they move towards balanced ones until the surrogate's rule is useful, as ``Floor`` defines it.
    """
    costs = policy.cost_table(2)
    class_weights = balanced_weights(sample.class_shares, np.bincount(sample.y))
    recall_weights = class_weights * sample.class_shares / (class_weights @ sample.class_shares)

    def moved(share: float) -> Floats:
        return costs ** (1 - share) * costs_of_weights(class_weights / class_weights.min()) ** share

    def gain_over_constant(share: float) -> Floats:
        """Return the surrogate's balanced accuracy within the bounds, less that of a constant rule."""
        outcomes = new_search(moved(share)).expected_table()
        return recall_weights @ (outcomes.diagonal() / outcomes.sum(axis=0)) - recall_weights.max()

    if policy.objective == "useful":
        floor = Floor.of(sample.weights * class_weights[sample.y]).below(gain_over_constant(1))
        low, high = 0.0, 0.0 if gain_over_constant(0) >= floor else _MOST_BALANCED
        while high - low > _FINEST_MOVE:
            middle = (low + high) / 2
            low, high = (low, middle) if gain_over_constant(middle) >= floor else (middle, high)
        yield from (moved(high * part) for part in _FALLBACKS if high)
    yield costs


def _searched_rows(training: Training) -> np.ndarray:
    """Mark a sample of a large table. It holds all the rows of a subject, or none."""
    subjects, n_rows = training.sample.subjects, len(training.y)
    wanted = (
        n_rows if training.every_row else np.clip(_SEARCHED_SHARE * n_rows, _FEWEST_SEARCHED, _MOST_SEARCHED)
    )
    draws = training.random.random(n_rows if subjects is None else subjects.max() + 1)
    return (draws if subjects is None else draws[subjects]) < wanted / n_rows


def _check(search: GainSearch, best: Round) -> None:
    """Raise if the search did not meet the bounds, or met them only by making the learner nearly constant."""
    policy, sample = search.policy, search.sample
    request = f"{policy.described()} for {policy.criterion.name}"
    cause = f"No weights were found with which this estimator meets {request}"
    if not search.is_acceptable(best.table):
        spreads = zip(policy.bounds, search.spreads(best.table), strict=False)
        nearest = " and ".join(f"{name}={as_disparity(name, spread):.3f}" for name, spread in spreads)
        raise UnreachableBoundError(
            f"{cause} and beats a constant rule. The nearest try showed {nearest}. "
            "Loosen the bound, leave out small groups with min_group_size, or use FairClassifier."
        )
    if (minority := minority_share(best.table)) <= COLLAPSED * sample.class_shares.min():
        plain = search.try_gains(search.unconstrained)
        if minority < COLLAPSED * minority_share(plain.table):
            raise UnreachableBoundError(
                f"{cause}, except by giving one class to {1 - minority:.1%} of the rows. Loosen the bound, "
                "add features, or use FairClassifier."
            )
