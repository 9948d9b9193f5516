"""``HGRReduction`` in both of AIF360's APIs, measured by the host's own metrics."""

import pickle

import numpy as np
import pandas as pd
import pytest
from aif360.datasets import BinaryLabelDataset
from aif360.datasets.multiclass_label_dataset import MulticlassLabelDataset
from aif360.metrics import ClassificationMetric
from aif360.sklearn.metrics import statistical_parity_difference
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import hgr_aif360
import hgr_aif360.sklearn

GROUPS = {"unprivileged_groups": [{"sex": 0}], "privileged_groups": [{"sex": 1}]}


def applicants(n_rows, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"skill": random.normal(size=n_rows), "sex": random.integers(2, size=n_rows)})
    table["proxy"] = 3 * table["sex"] + random.normal(size=n_rows)
    return table.assign(hired=(table["skill"] + table["sex"] + random.normal(size=n_rows) > 0.5).astype(int))


def dataset(table, favourable=1, unfavourable=0):
    return BinaryLabelDataset(
        favourable,
        unfavourable,
        df=table.assign(hired=np.where(table["hired"], favourable, unfavourable)),
        label_names=["hired"],
        protected_attribute_names=["sex"],
    )


@pytest.mark.parametrize(
    "criterion, metric",
    [
        ("independence", "statistical_parity_difference"),
        ("equal_opportunity", "equal_opportunity_difference"),
    ],
)
def test_the_hosts_metric_is_within_the_bound(criterion, metric):
    hgr_aif360.register()
    from aif360.algorithms.inprocessing import HGRReduction

    train, test = dataset(applicants(10_000)), dataset(applicants(50_000, 1))
    model = HGRReduction(**GROUPS, estimator=LogisticRegression(), criterion=criterion, max_gap=0.03)
    counted = getattr(ClassificationMetric(train, model.fit_predict(train), **GROUPS), metric)()
    assert abs(counted) == pytest.approx(model.classifier_.gap_) and abs(counted) <= 0.03
    predicted = pickle.loads(pickle.dumps(model)).predict(test)
    assert abs(getattr(ClassificationMetric(test, predicted, **GROUPS), metric)()) < 0.06
    features = pd.DataFrame(test.features, columns=test.feature_names).drop(columns="sex")
    assert_array_equal(predicted.labels.ravel(), model.estimator_.predict(features))


def test_the_coding_of_the_labels_makes_no_difference():
    settings = {"estimator": LogisticRegression(tol=1e-8), "min_ratio": 0.9, "costs": [[0, 3], [1, 0]]}
    data = [dataset(applicants(4000), *labels) for labels in ((1, 0), (1, 2))]
    scores = [hgr_aif360.HGRReduction(**GROUPS, **settings).fit(one).predict(one).scores for one in data]
    assert_allclose(*scores, atol=1e-3)
    assert (scores[0] > 0.5).mean() < 0.35  # hiring wrongly is the costly error


def test_more_than_two_classes_are_refused():
    table = applicants(300).assign(hired=np.arange(300) % 3)
    data = MulticlassLabelDataset(
        [2], [0, 1], df=table, label_names=["hired"], protected_attribute_names=["sex"]
    )
    with pytest.raises(TypeError, match="BinaryLabelDataset.*FairClassifier"):
        hgr_aif360.HGRReduction(**GROUPS).fit(data)


def test_the_scikit_learn_api_finds_the_attribute_and_leaves_it_out():
    hgr_aif360.register()
    from aif360.sklearn.inprocessing import HGRReduction

    X, new = (
        applicants(n_rows, seed).set_index("sex", drop=False) for seed, n_rows in enumerate((10_000, 50_000))
    )
    y, truth = X.pop("hired"), new.pop("hired")
    model = clone(HGRReduction(estimator=LogisticRegression(), max_gap=0.03)).fit(X, y)
    assert abs(statistical_parity_difference(truth, model.predict(new))) < 0.05
    assert model.dropped_columns_ == {"sex": "attribute"} and model.estimator_.n_features_in_ == 2
    assert_array_equal(model.predict(new.assign(sex=0)), model.estimator_.predict(new.drop(columns="sex")))
    with pytest.raises(TypeError, match="positional"):
        model.fit(X, y, X["sex"])
