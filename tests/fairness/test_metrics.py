import numpy as np
import pandas as pd
import pytest
from aif360.datasets import BinaryLabelDataset
from aif360.metrics import ClassificationMetric
from hypothesis import given
from hypothesis import strategies as st

from hgr_plugins import FairnessWarning
from hgr_plugins.fairness import (
    discrimination,
    equal_opportunity_difference,
    fairness_gap,
    fairness_gap_interval,
    fairness_hgr,
)


@given(st.lists(st.floats(0.01, 100), min_size=8, max_size=8))
def test_agreement_with_aif360(weights):
    y, predicted, d = (axis.ravel() for axis in np.indices((2, 2, 2)))
    datasets = [
        BinaryLabelDataset(
            df=pd.DataFrame({"y": labels, "d": d, "w": weights}),
            label_names=["y"],
            protected_attribute_names=["d"],
            instance_weights_name="w",
        )
        for labels in (y, predicted)
    ]
    host = ClassificationMetric(*datasets, unprivileged_groups=[{"d": 0}], privileged_groups=[{"d": 1}])
    expected = {
        "independence": abs(host.statistical_parity_difference()),
        "separation": host.equalized_odds_difference(),
        "sufficiency": max(
            abs(host.false_discovery_rate_difference()), abs(host.false_omission_rate_difference())
        ),
    }
    options = {"sensitive_features": d, "sample_weight": weights}
    for criterion, value in expected.items():
        assert fairness_gap(y, predicted, criterion=criterion, **options) == pytest.approx(value)
    assert equal_opportunity_difference(y, predicted, **options) == pytest.approx(
        host.equal_opportunity_difference()
    )
    impact = host.disparate_impact()
    assert discrimination(y, predicted, **options) == pytest.approx(max(impact, 1 / impact) - 1)


@pytest.mark.parametrize(
    "criterion, outcome, stratum",
    [("independence", "p", "all"), ("separation", "p", "y"), ("sufficiency", "y", "p")],
)
def test_many_groups_and_classes(criterion, outcome, stratum):
    table = pd.DataFrame(np.random.default_rng(0).integers(3, size=(2000, 4)), columns=list("ypab")).assign(
        all=0
    )
    rates = pd.crosstab([table[stratum], table.a, table.b], table[outcome], normalize="index")
    expected = rates.groupby(level=0).agg(np.ptp).max(axis=None)
    gap = fairness_gap(table.y, table.p, sensitive_features=table[["a", "b"]], criterion=criterion)
    assert gap == pytest.approx(expected)


def test_interval_covers_the_true_gap():
    random = np.random.default_rng(0)
    d = np.arange(600) % 2
    intervals = np.array(
        [
            fairness_gap_interval(d, random.random(600) < 0.3 + 0.15 * d, sensitive_features=d)
            for _ in range(300)
        ]
    )
    assert 0.91 <= np.mean((intervals[:, 0] <= 0.15) & (intervals[:, 1] >= 0.15)) <= 0.99


def test_hgr_of_binary_variables_is_pearsons(train):
    X, y, d = train
    predicted = (X.skill > 0.5).to_numpy()

    def largest(a, strata):
        return max(abs(np.corrcoef(a[strata == one], d[strata == one])[0, 1]) for one in np.unique(strata))

    expected = {
        "independence": (predicted, 0 * y),
        "separation": (predicted, y),
        "sufficiency": (y, predicted),
    }
    for criterion, arguments in expected.items():
        assert fairness_hgr(y, predicted, sensitive_features=d, criterion=criterion) == pytest.approx(
            largest(*arguments)
        )


def test_hgr_of_scores_tells_the_criteria_apart(train):
    X, y, d = train
    separated = y + X.noise
    assert fairness_hgr(y, separated, sensitive_features=d, criterion="separation") < 0.06
    assert fairness_hgr(y, separated, sensitive_features=d, criterion="independence") > 0.15
    assert fairness_hgr(y, separated, sensitive_features=d, criterion="sufficiency") > 0.3


def test_undefined_rates():
    with pytest.warns(FairnessWarning, match="only one group"):
        assert fairness_gap([0, 1], [0, 1], sensitive_features=["a", "a"]) == 0
    with pytest.warns(FairnessWarning, match="not compared"):
        assert fairness_gap([0, 1, 0], [0, 1, 1], sensitive_features=list("aab"), criterion="separation") == 1
    assert discrimination([0, 1], [0, 1], sensitive_features=list("ab")) == np.inf
    with pytest.raises(ValueError, match="true positive rate is undefined"):
        equal_opportunity_difference([0, 1], [0, 1], sensitive_features=[0, 1])


@pytest.mark.parametrize("metric", [fairness_gap, discrimination, equal_opportunity_difference])
def test_scores_are_not_taken_for_classes(small, metric):
    with pytest.raises(ValueError, match="y_pred looks continuous"):
        metric(small.y, small.X.skill, sensitive_features=small.d)


def test_text_labels_need_their_positive_label():
    labels, d = ["no", "yes", "yes", "yes"], list("aabb")
    assert discrimination(labels, labels, sensitive_features=d, pos_label="yes") == 1
    with pytest.raises(ValueError, match="pos_label=1"):
        discrimination(labels, labels, sensitive_features=d)


def test_dependence_for_equal_opportunity_is_the_correlation_in_the_favourable_class(train):
    X, y, d = train
    decided = (X.skill > 0.5).astype(int)
    found = fairness_hgr(y, decided, sensitive_features=d, criterion="equal_opportunity")
    assert found == pytest.approx(abs(np.corrcoef(decided[y == 1], d[y == 1])[0, 1]))
