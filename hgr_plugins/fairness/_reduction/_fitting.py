"""From a learner and the user's settings to the gains: choose the rows and the costs, search, and check."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hgr_plugins._utils.types import Floats
from hgr_plugins.core import ConfidenceInterval
from hgr_plugins.fairness._coded_sample import Training
from hgr_plugins.fairness._policy._policy import ClassSummary, Policy, as_disparity
from hgr_plugins.fairness._posteriors._inspection import states_tradeoff
from hgr_plugins.fairness._reduction._learner import PlainLearner
from hgr_plugins.fairness._reduction._search import GainSearch, Round, unconstrained_gains
from hgr_plugins.fairness._reduction._surrogate import Surrogate
from hgr_plugins.fairness._rules._diagnostics import warn_if_no_better_than_constant
from hgr_plugins.fairness._rules._measures import Counts, gap_interval, list_rates
from hgr_plugins.fairness._rules._search import COLLAPSED, minority_share

ALTERNATIVE = "FairClassifier has no such limit."
# The weights of a large table are found on a sixth of its rows, within these limits. That measures a gap
# between two large groups to about .003, and keeps a fit within three plain ones.
_SEARCHED_SHARE, _FEWEST_SEARCHED, _MOST_SEARCHED = 1 / 6, 100_000, 300_000


class Found(NamedTuple):
    """The gains, and what they do out of fold."""

    gains: Floats
    costs: Floats
    learner: PlainLearner  # with all rows
    searched: PlainLearner  # with the rows of the search, and their folds
    gap: float
    gap_interval: ConfidenceInterval
    rates: pd.DataFrame


def find_gains(learner: PlainLearner, training: Training, settings: Mapping[str, Any]) -> Found:
    sample, has_tradeoff = training.sample, states_tradeoff(learner.learner)
    classes = ClassSummary(sample.labels, sample.class_shares, training.with_oversampling(None))
    policy = Policy.read(settings, classes)
    policy.check(sample)
    if sample.n_groups == 1 and not (training.every_row or (has_tradeoff and policy.costs)):
        costs, no_gap = policy.cost_table(2), ConfidenceInterval(0.0, 0.0)
        return Found(unconstrained_gains(costs, sample), costs, learner, learner, 0.0, no_gap, pd.DataFrame())

    rows = _searched_rows(training)
    searched = learner.for_search(rows, policy.criterion.is_within_classes, training.random)
    surrogate = Surrogate.fit(training.X, sample, training.random)
    if has_tradeoff:  # a plain fit shows it, whether it comes from class weights or from a threshold
        decisions = searched.decide(unconstrained_gains(1 - np.eye(2), sample))
        own_weights = surrogate.class_weights(np.average(decisions, weights=searched.sample.weights))
        learner, searched = (one._replace(own_weights=own_weights) for one in (learner, searched))
        policy = Policy.read(settings, classes._replace(weights=training.with_oversampling(own_weights)))
    search = GainSearch(surrogate, searched.sample, policy, searched.decide)
    costs = search.useful_costs() if policy.objective == "useful" else policy.cost_table(2)
    best = search.run(costs)
    _check(search, best, costs)

    counts = Counts.of(best.decisions, searched.sample)
    warn_if_no_better_than_constant(counts, policy, "Loosen that, or add features.")
    gap, *interval = gap_interval(counts, searched.sample, policy)
    rates = list_rates(counts, searched.sample, policy)
    return Found(best.gains, costs, learner, searched, gap, ConfidenceInterval(*interval), rates)


def _searched_rows(training: Training) -> np.ndarray:
    """Mark a sample of a large table. It holds all the rows of a subject, or none."""
    subjects, n_rows = training.sample.subjects, len(training.y)
    wanted = (
        n_rows if training.every_row else np.clip(_SEARCHED_SHARE * n_rows, _FEWEST_SEARCHED, _MOST_SEARCHED)
    )
    draws = training.random.random(n_rows if subjects is None else subjects.max() + 1)
    return (draws if subjects is None else draws[subjects]) < wanted / n_rows


def _check(search: GainSearch, best: Round, costs: Floats) -> None:
    """Raise if the search did not meet the bounds, or met them only by making the learner nearly constant."""
    policy, sample = search.policy, search.sample
    request = f"{policy.described()} for {policy.criterion.name}"
    cause = f"No weights were found with which this estimator meets {request}"
    if not search.is_acceptable(best.table):
        nearest = as_disparity(policy.varied, search.spreads(best.table)[0])
        raise ValueError(
            f"{cause}: the nearest of {len(search.rounds)} tries showed {policy.varied}={nearest:.3f}. "
            "Loosen the bound, leave out small groups with min_group_size, or use FairClassifier."
        )
    if (varied := minority_share(best.table)) <= COLLAPSED * sample.class_shares.min():
        plain = search.try_gains(unconstrained_gains(costs, sample))
        if varied < COLLAPSED * minority_share(plain.table):
            raise ValueError(
                f"{cause}, except by giving one class to {1 - varied:.1%} of the rows. Loosen the bound, add "
                "features, or use FairClassifier."
            )
