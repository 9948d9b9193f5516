"""Each policy on held-out rows, beside a grid search that sees the test labels, fairlearn and OxonFair.

All use the default learner, and none sees the attribute at prediction. The grid is over two thresholds on
P(y | x), one for each inferred group, and keeps the pair of least test loss that meets the policy on the test
rows. Needs the ``benchmarks`` extra.
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from fairlearn import reductions
from oxonfair import group_metrics
from policy_data import TABLES, Rows, learner, oxonfair, show, table
from sklearn.frozen import FrozenEstimator

from hgr_plugins import FairClassifier
from hgr_plugins.fairness import fairness_gap, fairness_gap_interval, fairness_ratio

ERRORS = [[0, 1], [1, 0]]
ACCURATE: dict[str, Any] = {"max_gap": 0.02, "costs": "equal"}  # what the peers seek
POLICIES: dict[str, dict[str, Any]] = {
    "Gap .02": {"max_gap": 0.02},
    "Ratio .9": {"min_ratio": 0.9},
    "Costs 4:1, gap .02": {"max_gap": 0.02, "costs": [[0, 0.8], [0.2, 0]]},
    "Rate .4, gap .02": {"max_gap": 0.02, "selection_rate": 0.4},
    "Equal opportunity .02": {"max_gap": 0.02, "criterion": "equal_opportunity"},
}
PLAIN = POLICIES["Gap .02"]


def measured(decided: np.ndarray, test: Rows, policy: dict[str, Any]) -> dict[str, float]:
    asked = {"sensitive_features": test.d, "criterion": policy.get("criterion", "independence")}
    bounded = (fairness_ratio if "min_ratio" in policy else fairness_gap)(test.y, decided, **asked)
    loss = np.array(policy.get("costs", ERRORS))[test.y, decided].mean()
    margin = fairness_gap_interval(test.y, decided, **asked).high - fairness_gap(test.y, decided, **asked)
    return {"loss": loss, "gap or ratio": bounded, "gap's margin": margin, "rate": decided.mean()}


def grid_search(of_class: np.ndarray, of_group: np.ndarray, test: Rows, policy: dict[str, Any]) -> np.ndarray:
    """Try 201 differences between the thresholds, for soft and for hard groups, and every threshold."""
    costs, n_rows = np.array(policy.get("costs", ERRORS)), len(test.y)
    compared = test.y == 1 if "criterion" in policy else np.ones(n_rows, bool)
    members = np.eye(2)[test.d] * compared[:, None]
    least, best = np.inf, np.zeros(n_rows, int)
    for group in (of_group, of_group > 0.5):
        for difference in np.linspace(-1.2, 1.2, 201) ** 3:
            order = np.argsort(difference * group - of_class)
            low, high = np.sort(members[order].cumsum(axis=0) / members.sum(axis=0), axis=1).T
            met = (high - low <= policy.get("max_gap", 1)) & (low >= policy.get("min_ratio", 0) * high)
            if "selection_rate" in policy:
                met &= np.abs(np.arange(n_rows) / n_rows - policy["selection_rate"]) < 0.002
            losses = np.where(met, (costs[:, 1] - costs[:, 0])[test.y[order]].cumsum(), np.inf)
            if losses.min() < least:
                least, best = losses.min(), (np.argsort(order) <= losses.argmin()).astype(int)
    return best


def by_fairlearn(train: Rows, X: pd.DataFrame, policy: dict[str, Any]) -> np.ndarray:
    """It bounds each group against all rows, so its bound is converted to one between the two groups."""
    share = train.d[train.y == 1].mean() if "criterion" in policy else train.d.mean()
    share = max(share, 1 - share)
    if ratio := policy.get("min_ratio"):
        bound = {"ratio_bound": ratio / (share + (1 - share) * ratio), "ratio_bound_slack": 0.0}
    else:
        bound = {"difference_bound": policy["max_gap"] * share}
    moment = reductions.TruePositiveRateParity if "criterion" in policy else reductions.DemographicParity
    (_, fp), (fn, _) = policy.get("costs", ERRORS)
    objective = reductions.ErrorRate(costs={"fp": fp, "fn": fn})
    reduction = reductions.ExponentiatedGradient(learner(train), moment(**bound), objective=objective)
    return reduction.fit(train.X, train.y, sensitive_features=train.d).predict(X, random_state=0)


def by_oxonfair(predictor: Any, X: pd.DataFrame, policy: dict[str, Any]) -> np.ndarray:
    (_, fp), (fn, _) = policy.get("costs", ERRORS)
    loss = group_metrics.Utility([0, fp, fn, 0], "loss")
    if "min_ratio" in policy:
        predictor.fit(loss, group_metrics.disparate_impact, policy["min_ratio"])
    else:
        gap = group_metrics.equal_opportunity if "criterion" in policy else group_metrics.demographic_parity
        predictor.fit(loss, gap, policy["max_gap"])
    return np.asarray(predictor.predict({"data": X}), int)


def decisions(train: Rows, test: Rows) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield a policy's name, a method's name, and its decisions on the test rows."""
    first, second = train.take(slice(None, None, 2)), train.take(slice(1, None, 2))
    of_class, of_group = (learner(train).fit(train.X, y).predict_proba(test.X)[:, 1] for y in train[1:])
    fitted, peer = FairClassifier(**ACCURATE).fit(*train), oxonfair(train)
    for name, policy in POLICIES.items():
        model = (
            FairClassifier(**ACCURATE | policy).fit(*train) if "criterion" in policy else fitted.at(**policy)
        )
        yield name, "HGR", model.predict(test.X)
        yield name, "Grid", grid_search(of_class, of_group, test, policy)
        if "selection_rate" not in policy:
            yield name, "fairlearn", by_fairlearn(train, test.X, policy)
            yield name, "OxonFair", by_oxonfair(peer, test.X, policy)

    frozen, name = learner(first).fit(first.X, first.y), "Frozen model"
    yield name, "HGR", FairClassifier(FrozenEstimator(frozen), **ACCURATE).fit(*second).predict(test.X)
    yield name, "Grid", grid_search(frozen.predict_proba(test.X)[:, 1], of_group, test, PLAIN)
    yield name, "OxonFair", by_oxonfair(oxonfair(second, frozen), test.X, PLAIN)

    random = np.random.default_rng(0)
    partly = np.where(random.random(len(train.d)) < 0.2, train.d, np.nan)
    model = FairClassifier(missing_attribute="infer", **ACCURATE).fit(train.X, train.y, partly)
    yield "Attribute known for 20%", "HGR", model.predict(test.X)

    # A signal from outside X, such as a surname, that names the right group nine times in ten.
    signal = np.where(random.random(len(train.d)) < 0.9, train.d, 1 - train.d)
    for name, known in {"the signal alone": train.X[[]], "the signal and X": train.X}.items():
        inputs, chances = known.assign(signal=signal), np.empty((len(signal), 2))
        for half in (0, 1):
            proxy = learner(first).fit(inputs[half::2], train.d[half::2])
            chances[1 - half :: 2] = proxy.predict_proba(inputs[1 - half :: 2])
        model = FairClassifier(**ACCURATE).fit(train.X, train.y, group_probabilities=chances)
        yield f"Probabilities from {name}", "HGR", model.predict(test.X)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--splits", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.tables:
        runs = pd.DataFrame(
            {"policy": policy, "method": method} | measured(decided, test, POLICIES.get(policy, PLAIN))
            for train, test in map(table(name).split, range(options.splits))
            for policy, method, decided in decisions(train, test)
        )
        show(runs.groupby(["policy", "method"], sort=False).mean().reset_index().assign(table=name), 4)


if __name__ == "__main__":
    main()
