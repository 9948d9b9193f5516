"""Unequal costs, against a search over rules that knows the true posteriors."""

import numpy as np
import pytest
from aif360.datasets import BinaryLabelDataset
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import hgr_aif360
from hgr_plugins import FairClassifier
from hgr_plugins.fairness import fairness_gap

COSTS = np.array([[0, 1], [4, 0]])


def test_the_cost_is_near_the_least_that_the_bound_allows(train, population):
    X, y, d = population
    model = FairClassifier(LogisticRegression(), max_gap=0.05, costs=COSTS).fit(*train)
    decided = model.predict(X)
    reached = fairness_gap(y, decided, sensitive_features=d)
    p_d = expit(X.skill + 2 * X.proxy - 2.5).to_numpy()
    p_y = (p_d * expit((X.skill - 0.3) / 0.5) + (1 - p_d) * expit((X.skill - 0.8) / 0.5)).to_numpy()
    rules = (p_y - multiplier * (2 * p_d - 1) > 0.2 for multiplier in np.linspace(0, 0.6, 300))
    best = next(rule for rule in rules if rule[d == 1].mean() - rule[d == 0].mean() <= reached)
    assert reached < 0.075
    assert COSTS[y, decided].mean() == pytest.approx(COSTS[y, best * 1].mean(), abs=0.015)
    assert model.frontier_.set_index("max_gap").cost[0.05] == pytest.approx(
        COSTS[y, decided].mean(), abs=0.03
    )


def test_at_and_the_order_of_the_classes(small):
    X, y, d = small
    plain = FairClassifier(LogisticRegression(), max_gap=0.2).fit(*small)
    before, expected = plain.predict(X), plain.at(costs=COSTS).predict(X)
    assert expected.mean() > before.mean() + 0.15
    assert_array_equal(plain.predict(X), before)
    assert_array_equal(plain.at(costs=7 - 7 * np.eye(2)).predict(X), before)
    turned = FairClassifier(LogisticRegression(), max_gap=0.2, costs=COSTS.T).fit(X, np.where(y, "a", "b"), d)
    assert_array_equal(turned.predict(X) == "a", expected)
    table = X.assign(y=2 - y, d=d)
    data = BinaryLabelDataset(1, 2, df=table, label_names=["y"], protected_attribute_names=["d"])
    classic = hgr_aif360.HGRIndependence([{"d": 0}], [{"d": 1}], max_gap=0.2, estimator=LogisticRegression())
    assert_array_equal(classic.fit(data).at(costs=COSTS).predict(data).labels[:, 0] == 1, expected)


def test_costs_count_without_groups(small):
    model = FairClassifier(LogisticRegression(), costs=COSTS).fit(*small[:2])
    assert_array_equal(
        model.predict(small.X), LogisticRegression().fit(*small[:2]).predict_proba(small.X)[:, 1] > 0.2
    )


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"costs": [1, 4]}, r"2 × 2 numbers.*\[0, 1\]"),
        ({"costs": [[0, np.nan], [1, 0]]}, "costs has 1 missing"),
        ({"costs": np.eye(2)}, "none less"),
        ({"costs": np.ones((2, 2))}, "some error cost more"),
        ({"costs": COSTS, "strength": 1}, "Give max_gap instead"),
    ],
)
def test_bad_costs(small, settings, message):
    with pytest.raises(ValueError, match=message):
        FairClassifier(**settings).fit(*small)
