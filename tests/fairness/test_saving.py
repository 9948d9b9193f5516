"""What a model can still do after it was saved without its rows."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from aif360.datasets import BinaryLabelDataset
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge

import hgr_aif360
from hgr_plugins import FairClassifier, MCWClassifier
from hgr_plugins.fairness import FairRegressor
from hgr_plugins.shortcuts import ShortcutFreeClassifier


def reloaded(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize(
    "settings, other",
    [
        ({}, {"max_gap": 0.137}),
        ({"min_ratio": 0.8, "costs": "balanced"}, {"min_ratio": 0.6}),
        ({"criterion": "separation", "max_gap": 0.3, "confidence": 0.9}, {"max_gap": 0.4}),
        ({"strength": 3}, {"strength": 10}),
    ],
)
def test_a_classifier_keeps_its_frontier(small, settings, other):
    model = FairClassifier(LogisticRegression(), **settings).fit(*small)
    loaded = reloaded(reloaded(model))
    for ours, theirs in ((loaded, model), (loaded.at(**other), model.at(**other))):
        assert_array_equal(ours.predict_proba(small.X), theirs.predict_proba(small.X))
        pd.testing.assert_frame_equal(ours.frontier_, theirs.frontier_)
        pd.testing.assert_frame_equal(ours.rates_, theirs.rates_)
        pd.testing.assert_frame_equal(ours.explain(small.X[:9]), theirs.explain(small.X[:9]))
        assert ours.gap_interval_ == theirs.gap_interval_
    change = (
        {"criterion": "sufficiency", "strength": 0.123}
        if "strength" in other
        else {"costs": [[0, 1], [2, 0]]}
    )
    with pytest.raises(ValueError, match="keep_rows=True"):
        loaded.at(**change)
    expected = model.at(**change).predict(small.X)
    for whole in (copy.copy(model), copy.deepcopy(model), reloaded(model.set_params(keep_rows=True))):
        assert_array_equal(whole.at(**change).predict(small.X), expected)


def test_a_regressor_keeps_its_frontier(small):
    X, _, d = small
    model = FairRegressor(Ridge()).fit(X, X.skill + X.proxy, d)
    loaded = reloaded(model)
    pd.testing.assert_frame_equal(loaded.frontier_, model.frontier_)
    for asked, given in ((0.05, 0.05), (0.2, 0.2), (0.2001, 0.2), (1, 1)):
        assert_allclose(loaded.at(max_gap=asked).predict(X), model.at(max_gap=given).predict(X))
    with pytest.raises(ValueError, match="keep_rows=True"):
        loaded.at(min_group_size=10)


@pytest.mark.parametrize("kind", [FairClassifier, FairRegressor])
def test_the_size_does_not_grow_with_the_rows(biased, kind):
    models = [kind().fit(*biased(n_rows)) for n_rows in (3000, 30_000)]
    few, many = (len(pickle.dumps(one)) - len(pickle.dumps(one._model)) for one in models)
    assert many < 1.5 * few + 30_000 and many < 300_000


def test_the_classic_api(small):
    data = BinaryLabelDataset(
        df=small.X.assign(y=small.y, d=small.d), label_names=["y"], protected_attribute_names=["d"]
    )
    model = hgr_aif360.HGRIndependence([{"d": 0}], [{"d": 1}]).fit(data)
    assert_array_equal(
        reloaded(model).at(max_gap=0.1).predict(data).scores, model.at(max_gap=0.1).predict(data).scores
    )
    with pytest.raises(ValueError, match="keep_rows=True"):
        reloaded(model).at(min_ratio=0.8)
    whole = hgr_aif360.HGRIndependence([{"d": 0}], [{"d": 1}], keep_rows=True).fit(data)
    assert reloaded(whole).at(min_ratio=0.8).min_ratio == 0.8


def test_other_estimators_say_what_needs_the_rows(small):
    X, y, d = small
    with pytest.raises(ValueError, match="partial_fit needs.*keep_rows=True"):
        reloaded(MCWClassifier().fit(X, y)).partial_fit(X, y)
    shortcut = reloaded(ShortcutFreeClassifier().fit(X, y, cues=d)).shortcut_
    assert np.mean(shortcut.rates.columns[shortcut.score_rows(X).argmax(axis=1)] == d) > 0.8
    with pytest.raises(AttributeError, match="cues needs.*keep_rows=True"):
        shortcut.cues  # noqa: B018
