"""The attribute among the features, under its own name or another."""

import numpy as np
import pandas as pd
import pytest
from aif360.datasets import BinaryLabelDataset
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import clone
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import hgr_aif360.sklearn
from hgr_plugins import DiscreteFairClassifier, FairClassifier
from hgr_plugins.datasets import load_adult

LINEAR = {"estimator": LogisticRegression(), "strength": 1}
pytestmark = pytest.mark.filterwarnings("error::hgr_plugins.FairnessWarning")


def recodings(d):
    return {
        "sex_Female": d == 0,
        "sex_Male": d,
        "scaled": (d - 0.4) / 0.49,
        "title": np.where(d, "Mr", "Ms"),
        "with missing values": np.where(np.arange(len(d)) % 7, d, np.nan),
    }


def test_drop_prot_attr_drops_what_recodes_it(small):
    X, y, d = small
    table, expected = X.assign(sex=d, **recodings(d)), FairClassifier(**LINEAR).fit(X, y, d).predict_proba(X)
    model = hgr_aif360.sklearn.HGRIndependence("sex", **LINEAR).fit(table, y)
    assert model.dropped_columns_ == dict.fromkeys(["sex", *recodings(d)], "attribute")
    for rows in (table, X, X.assign(sex=d, **recodings(1 - d))):
        assert_array_equal(model.predict_proba(rows), expected)
    with pytest.warns(UserWarning, match="feature names"):
        assert_array_equal(model.predict_proba(table.to_numpy()), expected)
    kept = hgr_aif360.sklearn.HGRIndependence("sex", drop_prot_attr=False, **LINEAR).fit(table, y)
    assert kept.n_features_in_ == table.shape[1] and not kept.dropped_columns_


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_columns_without_names(small, form):
    X, y, d = small
    table = form(np.insert(X.to_numpy(), 1, d, axis=1))
    model = hgr_aif360.sklearn.HGRIndependence(d, **LINEAR).fit(table, y)
    assert model.n_features_in_ == 3 and model.score(table, y) > 0.6
    plain = FairClassifier(**LINEAR).fit(table, y, d)
    assert model.dropped_columns_ == plain.dropped_columns_ == {1: "attribute"}
    assert_array_equal(plain.predict(form(np.insert(X.to_numpy(), 1, 1 - d, axis=1))), plain.predict(table))


def test_the_classic_api(small):
    def data(d):
        table = small.X.assign(sex=small.d, y=small.y, **{"gender=F": 1 - d, "gender=M": d})
        return BinaryLabelDataset(df=table, label_names=["y"], protected_attribute_names=["sex"])

    model = hgr_aif360.HGRIndependence([{"sex": 0}], [{"sex": 1}], **LINEAR).fit(data(small.d))
    assert list(model.dropped_columns_) == ["sex", "gender=F", "gender=M"]
    assert_array_equal(model.predict(data(1 - small.d)).scores, model.predict(data(small.d)).scores)


def test_a_network_and_polars(small):
    neural = pytest.importorskip("hgr_plugins.neural", reason="needs the torch extra", exc_type=ImportError)
    pl = pytest.importorskip("polars", reason="needs the dev extra")
    X, y, d = small
    network = neural.NeuralFairClassifier(epochs=10, strength=0.1, lr=0.05)
    table = pl.DataFrame(X.assign(sex=d, male=d).to_dict("list"))
    model = hgr_aif360.sklearn.HGRNetwork(network, "sex").fit(table, y)
    assert model.estimator_.feature_names_in_.tolist() == list(X)
    network.fit(table, y, table["sex"])
    assert list(network.dropped_columns_) == list(model.dropped_columns_) == ["sex", "male"]
    assert_array_equal(network.predict_proba(X.assign(sex=1 - d, male=1 - d)), network.predict_proba(table))


def test_a_users_module_on_tensors(small):
    torch = pytest.importorskip("torch", reason="needs the torch extra")
    from hgr_plugins.neural import NeuralFairClassifier

    X, y, d = small
    given, flipped = (torch.tensor(X.assign(d=one).to_numpy()).float() for one in (d, 1 - d))
    network = NeuralFairClassifier(torch.nn.Linear(4, 2), epochs=2, strength=0).fit(given, y, d)
    assert_array_equal(network.predict_proba(flipped), network.predict_proba(given))
    assert given[:, 3].tolist() == d.tolist()


def test_a_polars_attribute_is_dropped_and_keeps_its_name(small):
    pl = pytest.importorskip("polars", reason="needs the dev extra")
    table = pl.DataFrame(small.X.assign(sex=small.d).to_dict("list"))
    for settings in ({"prot_attr": "sex"}, {"prot_attr": table["sex"]}):
        model = hgr_aif360.sklearn.HGRIndependence(**settings, **LINEAR).fit(table.lazy(), small.y)
        assert (model.feature_names_in_.tolist(), list(model.groups_)) == (list(small.X), ["sex"])


@pytest.mark.parametrize("model", [FairClassifier(**LINEAR), DiscreteFairClassifier(strength=0)], ids=str)
@pytest.mark.parametrize("column", list(recodings(np.zeros(1))))
def test_a_classifier_leaves_the_column_out(small, model, column):
    X = small.X[["skill"]].round()
    given, flipped = (X.assign(**{column: recodings(d)[column]}) for d in (small.d, 1 - small.d))
    expected = model.fit(given, small.y, small.d).predict_proba(given)
    assert model.dropped_columns_ == {column: "attribute"}
    assert_array_equal(model.predict_proba(flipped), expected)
    assert_array_equal(model.predict_proba(X), expected)
    reading = clone(model).set_params(drop_prot_attr=False, strength=0).fit(given, small.y, small.d)
    usual = X.skill.abs() < 2  # both groups have these values
    assert (reading.predict_proba(flipped[usual]) != reading.predict_proba(given[usual])).any()


def test_functions_of_a_continuous_attribute_and_of_an_intersection(small):
    X, y, d = small
    age = pd.Series(np.random.default_rng(0).uniform(20, 70, len(y)), name="age")
    more = {
        "years left": 6 - age / 10,
        "band": pd.cut(age, 4),
        "middle": age.between(35, 50),
        "near": (age + X.noise) / 50,
    }
    model = FairClassifier(**LINEAR).fit(X.assign(**more), y, age)
    assert list(model.dropped_columns_) == ["years left", "band", "middle"]
    both = pd.DataFrame({"age": age > 40, "d": d})
    model.fit(X.assign(age=age / 50, **{"old man": both.all(axis=1)}), y, both)
    assert list(model.dropped_columns_) == ["age", "old man"]


@pytest.mark.parametrize("attribute", ["sex", "race", "age"])
def test_proxies_and_rare_categories_are_no_recoding(attribute):
    X, y = (part[:3000] for part in load_adult())
    table = pd.get_dummies(X.drop(columns=attribute), dtype=float).assign(**{attribute: X[attribute]})
    model = hgr_aif360.sklearn.HGRIndependence(
        attribute, estimator=DecisionTreeClassifier(max_depth=3), strength=0, n_folds=3
    )
    assert model.fit(table, y).n_features_in_ == table.shape[1] - 1


def test_nothing_but_the_attribute(small):
    with pytest.raises(ValueError, match="nothing but the protected attribute"):
        hgr_aif360.sklearn.HGRIndependence("sex").fit(pd.DataFrame({"sex": small.d}), small.y)
