import numpy as np
import pandas as pd
import pytest
from aif360.sklearn.datasets import standardize_dataset
from aif360.sklearn.metrics import statistical_parity_difference
from aif360.sklearn.preprocessing import ReweighingMeta
from numpy.testing import assert_array_equal
from sklearn import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hgr_aif360.sklearn import HGRIndependence, HGRSeparation, HGRSufficiency
from hgr_plugins import FairClassifier


def indexed(rows):
    return standardize_dataset(rows.X.assign(sex=rows.d, label=rows.y), prot_attr="sex", target="label")


@pytest.mark.parametrize("algorithm", [HGRIndependence, HGRSeparation, HGRSufficiency])
def test_equals_the_plain_classifier(small, algorithm):
    X, y = indexed(small)
    expected = (
        FairClassifier(criterion=algorithm.__name__[3:].lower(), max_gap=0.3)
        .fit(*small)
        .predict_proba(small.X)
    )
    assert_array_equal(clone(algorithm("sex", max_gap=0.3)).fit(X, y).predict_proba(X), expected)


def test_every_way_to_name_the_attribute(small):
    X, y, d = small
    expected = FairClassifier().fit(X, y, d).predict(X)
    in_index = X.set_index(pd.Index(d, name="sex"))
    for prot_attr, table in [
        (None, in_index),
        (["sex"], in_index),
        ("sex", X.assign(sex=d)),
        (d, X),
        (list(d), X),
    ]:
        assert_array_equal(HGRIndependence(prot_attr).fit(table, y).predict(X), expected)
    assert_array_equal(HGRIndependence().fit(X, y, sensitive_features=d).predict(X), expected)


def test_several_attributes_are_crossed(small):
    X = small.X.set_index([pd.Index(small.d, name="sex"), (small.X.noise > 0).rename("race")])
    assert HGRIndependence().fit(X, small.y).groups_.shape == (4, 2)


def test_pipeline_and_search(train, population):
    model = HGRIndependence("sex", estimator=LogisticRegression())
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), model)
    search = GridSearchCV(pipeline, {"hgrindependence__max_gap": [0.01, 0.1]}, cv=2).fit(*indexed(train))
    X, y = indexed(population)
    assert abs(statistical_parity_difference(y, search.predict(X), prot_attr="sex")) == pytest.approx(
        0.1, abs=0.03
    )


def test_the_hosts_reweighing_reaches_the_fit(small):
    X, y = indexed(small)
    plain = HGRIndependence("sex", max_gap=1)
    gaps = [
        statistical_parity_difference(y, one.fit(X, y).predict(X)) for one in (plain, ReweighingMeta(plain))
    ]
    assert abs(gaps[1]) < abs(gaps[0]) - 0.05


def test_a_lost_index_says_how_to_supply_the_attribute(small):
    with pytest.raises(ValueError, match="names 'sex'.*set_output"):
        make_pipeline(StandardScaler(), HGRIndependence("sex")).fit(*indexed(small))


@pytest.mark.parametrize("order", [slice(None), np.random.default_rng(0).integers(600, size=600)])
def test_a_plain_index_is_not_an_attribute(small, order):
    with pytest.raises(ValueError, match="plain index"):
        HGRIndependence().fit(small.X.iloc[order], small.y[order])
