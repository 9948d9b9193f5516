"""What a reviewer is shown, and what is shipped."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from hgr_plugins import FairClassifier, FairnessWarning
from hgr_plugins.fairness import FairRegressor


def test_explain_shows_both_decisions_and_what_lies_between(train):
    X, y, d = train
    own = LogisticRegression().fit(X, y)
    model = FairClassifier(FrozenEstimator(own), max_gap=0.05).fit(X, y, np.where(d, "m", "f"))
    shown = model.explain(X[::-3])
    assert shown.index.equals(X.index[::-3])
    assert_array_equal(shown.unconstrained, own.predict(X[::-3]))
    assert_array_equal(shown.decision, model.predict(X[::-3]))
    assert_array_equal(shown.decision, own.predict_proba(X[::-3])[:, 1] + shown.adjustment > 0.5)
    assert np.mean((shown.inferred_group == "m") == d[::-3]) > 0.83
    means = shown.groupby("inferred_group").adjustment.mean()
    assert means["f"] > 0.1 and means["m"] < -0.1
    assert list(shown.attrs["drivers"]) == ["proxy", "skill", "noise"]


@pytest.mark.parametrize("learner", [None, LogisticRegression()])
def test_the_adjustment_does_not_read_an_excluded_column(small, learner):
    X = small.X
    model = FairClassifier(learner, max_gap=0.2, adjustment_excludes="proxy").fit(*small)
    shown, changed = model.explain(X), model.explain(X.assign(proxy=-X.proxy))
    assert_allclose(changed.adjustment, shown.adjustment, atol=1e-12)
    assert shown.attrs["drivers"]["proxy"] == 0 < shown.attrs["drivers"]["skill"]
    assert model.gap_ <= 0.2


def mixed(X):
    jobs = pd.cut(X.proxy, np.linspace(-2, 4, 41)).cat.codes.astype(str).mask(X.noise > 1.5)
    return X.assign(job=jobs, skill=X.skill.mask(X.noise < -1.5), old=np.where(X.noise > 0, "yes", "no"))


def arrays_in(model):
    buffers = []
    pickle.dumps(model, protocol=5, buffer_callback=buffers.append)
    return [memoryview(one).shape for one in buffers]


@pytest.mark.parametrize(
    "model, classes",
    [
        (FairClassifier(criterion="separation", max_gap=0.2), 2),
        (FairClassifier(HistGradientBoostingClassifier(max_iter=5), adjustment_excludes=["job"]), 3),
        (FairClassifier(LogisticRegression(), min_ratio=0.8), 2),
        (FairRegressor(), 2),
        (FairRegressor(HistGradientBoostingRegressor(loss="poisson", max_iter=5)), 3),
    ],
)
def test_a_deployable_model_predicts_the_same_without_the_rows(biased, model, classes):
    X, y, d = biased(701)
    model.fit(mixed(X), y + (classes > 2) * (X.noise > 0), d)
    new = mixed(biased(300, seed=3).X).replace({"job": {"7": "unseen"}})
    small = pickle.loads(pickle.dumps(model.deployable()))
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    assert_allclose(getattr(small, method)(new), getattr(model, method)(new), atol=1e-9)
    assert_allclose(getattr(small, method)(new[:1]), getattr(model, method)(new)[:1], atol=1e-9)
    assert any(701 in shape for shape in arrays_in(model))
    assert not any(701 in shape for shape in arrays_in(small))
    with pytest.raises(AttributeError, match="holds no training rows"):
        small.at(max_gap=0.1)
    assert model.at(max_gap=1).gap_ >= model.gap_


def test_a_learner_that_stores_rows_is_named(small):
    with pytest.warns(FairnessWarning, match="KNeighborsClassifier holds training rows"):
        FairClassifier(KNeighborsClassifier()).fit(*small).deployable()
