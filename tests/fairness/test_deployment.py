"""What a reviewer is shown, and what is shipped."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier, HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

from hgr_plugins import FairClassifier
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
    assert_allclose(shown.probability, own.predict_proba(X[::-3])[:, 1], atol=1e-6)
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
    assert any(701 in shape for shape in arrays_in(model.set_params(keep_rows=True)))
    assert not any(701 in shape for shape in arrays_in(small))
    with pytest.raises(AttributeError, match="holds no training rows"):
        small.at(max_gap=0.1)
    assert model.at(max_gap=1).gap_ >= model.gap_


@pytest.mark.parametrize("own_encoder", [False, True])
def test_no_identifier_or_rare_text_is_shipped(small, own_encoder):
    towns = np.where(
        np.arange(600) % 40, np.where(small.y, "north", "south"), [f"hamlet{n}" for n in range(600)]
    )
    X = small.X.assign(email=[f"person{n // 6}@example.org" for n in range(600)], town=towns)
    columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["email", "town"]))
    model = FairClassifier(make_pipeline(columns, LogisticRegression()) if own_encoder else None, max_gap=1)
    saved = pickle.dumps(model.fit(X, *small[1:]).deployable())
    assert b"hamlet" not in saved and b"@example" not in saved
    assert pickle.loads(saved).score(X, small.y) > 0.95


class Remembering(LogisticRegression):
    def fit(self, X, y):
        self.seen = X
        return super().fit(X, y)


@pytest.mark.parametrize(
    "learner, name",
    [
        (KNeighborsClassifier(), "KNeighborsClassifier"),
        (CalibratedClassifierCV(SVC(), cv=2), "SVC"),
        (BaggingClassifier(KNeighborsClassifier(), 2), "KNeighborsClassifier"),
        (make_pipeline(KNNImputer(), LogisticRegression()), "KNNImputer"),
        (make_pipeline(Nystroem(n_components=20), LogisticRegression()), "Nystroem"),
        (Remembering(), "Remembering"),
    ],
)
def test_a_learner_that_stores_rows_is_refused(small, biased, learner, name):
    frozen = [] if name == "Remembering" else [FrozenEstimator(clone(learner).fit(*biased(300, 2)[:2]))]
    for one in (learner, *frozen):
        with pytest.raises(ValueError, match=f"estimator holds training rows in its fitted {name}"):
            FairClassifier(one, max_gap=0.2, n_folds=2).fit(*small).deployable()
