"""The policies through both of AIF360's APIs, as the host's own metrics count them."""

import pickle

import numpy as np
import pytest
from aif360.datasets import BinaryLabelDataset
from aif360.metrics import ClassificationMetric
from aif360.sklearn import inprocessing, metrics
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge

import hgr_aif360
from hgr_aif360 import HGREqualOpportunity, HGRIndependence
from hgr_plugins import FairClassifier
from hgr_plugins.fairness import FairRegressor

GROUPS = {"unprivileged_groups": [{"sex": 0}], "privileged_groups": [{"sex": 1}]}
POLICY = {"min_ratio": 0.7, "selection_rate": 0.3, "confidence": 0.8, "min_group_size": 5}
FIXED = {"estimator": LogisticRegression(), "adjustment_excludes": ["noise"]}


def dataset(rows):
    """As in German credit, the favourable label is the smaller."""
    table = rows.X.assign(sex=rows.d, label=2 - rows.y)
    return BinaryLabelDataset(1, 2, df=table, label_names=["label"], protected_attribute_names=["sex"])


def test_the_hosts_metrics_show_the_policies(train, large, population):
    test = dataset(population)
    model = HGREqualOpportunity(**GROUPS, max_gap=0.04, estimator=LogisticRegression()).fit(dataset(large))
    fair, free = (
        ClassificationMetric(test, one.predict(test), **GROUPS) for one in (model, model.at(max_gap=1))
    )
    assert abs(fair.equal_opportunity_difference()) < 0.06 < 0.2 < abs(free.equal_opportunity_difference())
    model = HGRIndependence(**GROUPS, estimator=LogisticRegression()).fit(dataset(train))
    metric = ClassificationMetric(test, model.at(min_ratio=0.8, selection_rate=0.3).predict(test), **GROUPS)
    assert metric.disparate_impact() == pytest.approx(0.8, abs=0.06)
    assert metric.selection_rate() == pytest.approx(0.3, abs=0.015)


def test_both_apis_equal_the_plain_classifier(small):
    hgr_aif360.register()
    X, y, d = small
    plain = FairClassifier(criterion="equal_opportunity", **POLICY, **FIXED).fit(X, y, d)
    classic, table = HGREqualOpportunity(**GROUPS, **POLICY, **FIXED).fit(dataset(small)), X.assign(sex=d)
    indexed = inprocessing.HGREqualOpportunity("sex", **POLICY, **FIXED).fit(table, y)
    for model, rows in ((classic, dataset(small)), (indexed, table)):
        assert_allclose(model.explain(rows).adjustment, plain.explain(X).adjustment, atol=1e-6)
    assert_array_equal(classic.deployable().predict(dataset(small)).labels[:, 0] == 1, plain.predict(X))
    assert_array_equal(indexed.deployable().predict(table), plain.predict(X))
    assert sorted(classic.rates_.selection_rate) == sorted(plain.rates_.selection_rate)
    assert len(pickle.dumps(classic.deployable())) < len(pickle.dumps(classic))
    with pytest.raises(AttributeError, match="holds no training rows"):
        classic.deployable().at(min_ratio=0.8)


def test_groups_that_are_partly_known_or_probable(small):
    X, y, d = small
    partly, chances = np.where(np.arange(600) % 2, d, np.nan), 0.1 + 0.8 * np.eye(2)[d]
    settings = {"estimator": LogisticRegression(), "missing_attribute": "infer"}
    data = dataset(small)
    data.protected_attributes[:, 0] = data.features[:, -1] = partly
    classic, indexed = HGRIndependence(**GROUPS, **settings), hgr_aif360.sklearn.HGRIndependence(**settings)
    for given in ({"sensitive_features": partly}, {"group_probabilities": chances}):
        expected = FairClassifier(**settings).fit(X, y, **given).predict(X)
        assert_array_equal(indexed.fit(X, y, **given).predict(X), expected)
        classic.fit(data, group_probabilities=given.get("group_probabilities"))
        assert_array_equal(classic.predict(data).labels[:, 0] == 1, expected)


def test_a_model_that_was_fitted_on_the_data_sets_own_arrays(small):
    data = dataset(small)
    own = LogisticRegression().fit(data.features, data.labels.ravel())
    model = HGRIndependence(**GROUPS, estimator=FrozenEstimator(own), max_gap=0.1).fit(data)
    assert_array_equal(model.at(max_gap=1).predict(data).labels[:, 0], own.predict(data.features))
    assert (
        abs(ClassificationMetric(data, model.predict(data), **GROUPS).statistical_parity_difference()) < 0.2
    )


def test_the_regressor_is_registered_and_fair_at_any_threshold(train, small):
    hgr_aif360.register()
    X, y = train.X.assign(sex=train.d).set_index("sex", drop=False), train.X.skill.to_numpy()
    scores = inprocessing.FairRegressor("sex", estimator=Ridge()).fit(X, y).predict(X)
    assert_array_equal(scores, FairRegressor(Ridge()).fit(train.X, y, train.d).predict(train.X))
    for threshold in np.quantile(scores, [0.1, 0.5, 0.8]):
        assert (
            abs(metrics.statistical_parity_difference(X.skill > 0, scores > threshold, prot_attr="sex"))
            < 0.07
        )
