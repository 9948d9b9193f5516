"""The fair networks through both of AIF360's APIs, and regression in the classic one."""

import numpy as np
import pytest
from aif360.datasets import BinaryLabelDataset, RegressionDataset
from aif360.metrics import ClassificationMetric
from aif360.sklearn.metrics import statistical_parity_difference
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ks_2samp
from sklearn.base import is_regressor
from sklearn.linear_model import Ridge

import hgr_aif360.sklearn
from hgr_aif360 import HGRIndependence, HGRSeparation

neural = pytest.importorskip("hgr_plugins.neural", reason="needs the torch extra", exc_type=ImportError)

QUICK = {"epochs": 8, "lr": 0.02, "hidden_layer_sizes": (16,), "batch_size": 512}
GROUPS = {"unprivileged_groups": [{"d": 0}], "privileged_groups": [{"d": 1}]}


def test_a_network_is_trained_for_the_algorithms_criterion(train):
    table = train.X.assign(y=train.y, d=train.d)
    data = BinaryLabelDataset(df=table, label_names=["y"], protected_attribute_names=["d"])
    network = neural.NeuralFairClassifier(**QUICK)
    models = [HGRSeparation(**GROUPS, estimator=network, strength=s).fit(data) for s in (0, 10)]
    before, after = (ClassificationMetric(data, model.predict(data), **GROUPS) for model in models)
    assert after.equalized_odds_difference() < before.equalized_odds_difference() / 2
    assert after.accuracy() > 0.7 and not hasattr(models[0], "frontier_")
    with pytest.raises(ValueError, match="Give strength instead"):
        HGRSeparation(**GROUPS, estimator=network, max_gap=0.1).fit(data)


@pytest.mark.parametrize("continuous", [False, True])
def test_a_regression_data_set(small, continuous):
    X, _, d = small
    table = X.assign(y=X["skill"] + d, d=d)
    data = RegressionDataset(table, "y", ["d"], [[1]])
    if continuous:  # the host's constructor refuses raw continuous values
        table["d"] = X["proxy"] + X["noise"] / 10  # an exact copy of a feature would be dropped
        data.protected_attributes = table[["d"]].to_numpy()
    model = HGRIndependence(
        None, None, strength=10, estimator=neural.NeuralFairRegressor(**QUICK | {"epochs": 50})
    )
    predicted = (model if continuous else HGRIndependence(**GROUPS, strength=10)).fit(data).predict(data)
    correlations = np.corrcoef([predicted.labels[:, 0], table["y"], table["d"]])
    assert abs(correlations[0, 2]) < 0.15 < 0.4 < correlations[0, 1]
    assert isinstance(predicted, RegressionDataset) and predicted.labels.shape == data.labels.shape


def test_the_default_regressor_holds_a_bound(train):
    data = RegressionDataset(train.X.assign(y=train.X["skill"] + train.d, d=train.d), "y", ["d"], [[1]])

    def distance(predicted):
        return ks_2samp(*(predicted.labels[np.asarray(train.d) == group, 0] for group in (0, 1))).statistic

    model = HGRIndependence(**GROUPS)
    predicted = model.fit_predict(data)
    assert distance(predicted) <= 0.05 and np.corrcoef(predicted.labels.T, data.labels.T)[0, 1] > 0.7
    loose = model.at(max_gap=1)
    assert (loose.max_gap, model.max_gap) == (1, None) and distance(loose.predict(data)) > 0.15
    assert_allclose(model.deployable().predict(data).scores, model.predict(data).labels)
    assert 0.07 < distance(HGRIndependence(**GROUPS, estimator=Ridge(), max_gap=0.1).fit_predict(data)) <= 0.1
    with pytest.raises(ValueError, match="min_ratio does not apply to a RegressionDataset"):
        HGRIndependence(**GROUPS, min_ratio=0.8).fit(data)


def test_the_scikit_learn_api(train):
    X = train.X.assign(d=train.d).set_index("d", drop=False)
    y = X["d"] * 0 + train.y
    network = neural.NeuralFairClassifier(strength=10, **QUICK)
    model = hgr_aif360.sklearn.HGRNetwork(network, prot_attr="d").fit(X, y)
    assert abs(statistical_parity_difference(y, model.predict(X), prot_attr="d")) < 0.1
    assert_array_equal(model.predict_proba(X), network.fit(*train).predict_proba(train.X))
    assert is_regressor(hgr_aif360.sklearn.HGRNetwork(neural.NeuralFairRegressor()))
    with pytest.raises(ValueError, match="HGRNetwork"):
        hgr_aif360.sklearn.HGRIndependence(estimator=network).fit(X, y)


def test_without_groups_the_attributes_are_taken_as_they_are(small):
    table = small.X.assign(y=small.y, d=small.d)
    data = BinaryLabelDataset(df=table, label_names=["y"], protected_attribute_names=["d"])
    listed, whole = (model.fit(data) for model in (HGRIndependence(**GROUPS), HGRIndependence(None, None)))
    assert_array_equal(whole.predict(data).scores, listed.predict(data).scores)
