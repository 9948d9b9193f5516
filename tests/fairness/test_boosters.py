"""The real XGBoost, LightGBM and CatBoost as the learner."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import hgr_aif360.sklearn
from hgr_plugins import FairClassifier
from hgr_plugins.fairness import FairRegressor

xgboost, lightgbm, catboost = (
    pytest.importorskip(name, reason="needs the dev extra") for name in ("xgboost", "lightgbm", "catboost")
)
pytestmark = pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
XGB, LGB = {"n_estimators": 20, "n_jobs": 1}, {"n_estimators": 20, "n_jobs": 1, "verbose": -1}
CAT = {"iterations": 20, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


def table(rows):
    """A text column comes first, so that encoding it could move the others."""
    jobs = pd.cut(rows.X.proxy, [-9, 0, 1, 2, 9], labels=list("abcd")).astype(str)
    return pd.DataFrame({"job": jobs, "proxy": rows.X.proxy, "skill": rows.X.skill})


def assert_monotone(model, X):
    method = getattr(model, "predict_proba", model.predict)
    varied = pd.concat([X.assign(skill=value) for value in np.linspace(-2, 3, 30)])
    scores = method(varied).reshape(30, len(X), -1)[:, :, -1]
    assert np.diff(scores, axis=0).min() > -1e-9 and (scores[-1] - scores[0]).mean() > 0.3


MONOTONE = [
    xgboost.XGBClassifier(**XGB, monotone_constraints=(0, 0, 1)),
    xgboost.XGBClassifier(**XGB, monotone_constraints={"skill": 1}, enable_categorical=True),
    lightgbm.LGBMClassifier(**LGB, monotone_constraints=[0, 0, 1], objective="binary"),
    catboost.CatBoostClassifier(**CAT, monotone_constraints="skill:1", cat_features=["job"]),
    HistGradientBoostingClassifier(max_iter=20, monotonic_cst={"skill": 1}),
    RandomForestClassifier(10, max_depth=5, monotonic_cst=[0, 0, 1]),
]


@pytest.mark.parametrize(
    "learner, criterion",
    list(zip(MONOTONE, ["independence", "separation"] * 3, strict=True)),
    ids=[type(one).__name__ for one in MONOTONE],
)
def test_a_monotone_column_stays_monotone(small, learner, criterion):
    groups = small.d + (small.X.noise > 0.5) * small.d
    model = FairClassifier(learner, criterion=criterion, max_gap=0.1, n_folds=2).fit(
        table(small), small.y, groups
    )
    assert model.gap_ <= 0.1
    assert_monotone(model, table(small))


def test_so_it_does_behind_a_pipeline_frozen_or_not_and_in_a_regressor(small, biased):
    columns = make_column_transformer(("passthrough", ["skill", "proxy"]), (OrdinalEncoder(), ["job"]))
    pipeline = make_pipeline(columns, xgboost.XGBClassifier(**XGB, monotone_constraints="(1,0,0)"))
    frozen = FrozenEstimator(pipeline.fit(table(other := biased(2000, 2)), other.y))
    for kind in (FairClassifier, FairRegressor):
        for learner in (pipeline, frozen):
            assert_monotone(kind(learner, max_gap=0.1).fit(table(small), small.y, small.d), table(small))


def test_constraints_for_all_columns_keep_their_places_where_the_attribute_is_left_out(small):
    X = table(small)
    X.insert(0, "sex", small.d)
    learner = xgboost.XGBClassifier(**XGB, monotone_constraints=(0, 0, 0, 1))
    model = hgr_aif360.sklearn.HGRIndependence("sex", estimator=learner, max_gap=0.1).fit(X, small.y)
    assert_monotone(model, X)
    assert_array_equal(model.predict(X.assign(sex=1 - small.d)), model.predict(X))


@pytest.mark.parametrize(
    "learner, more",
    [
        (xgboost.XGBClassifier(n_estimators=500, n_jobs=1, early_stopping_rounds=2), {"verbose": False}),
        (
            lightgbm.LGBMClassifier(n_estimators=500, n_jobs=1, verbose=-1),
            {"callbacks": [lightgbm.early_stopping(2, verbose=False)], "categorical_feature": ["job"]},
        ),
        (
            catboost.CatBoostClassifier(**CAT | {"iterations": 500}, early_stopping_rounds=2),
            {"cat_features": ["job"]},
        ),
    ],
    ids=["XGBoost", "LightGBM", "CatBoost"],
)
def test_early_stopping_with_text_labels_and_weights(small, biased, learner, more):
    other, words = biased(300, 2), np.array(["no", "yes"])
    model = FairClassifier(learner, max_gap=1)
    validation = [(table(other), words[other.y])]
    model.fit(table(small), words[small.y], small.d, 1 + small.d, eval_set=validation, **more)
    assert model.score(*validation[0]) > 0.75
    for fit in model._learners()[0]:
        assert 0 < (getattr(fit.fitted, "best_iteration_", None) or fit.fitted.best_iteration) < 400


@pytest.mark.parametrize(
    "learner",
    [
        xgboost.XGBClassifier(**XGB, scale_pos_weight=5),
        lightgbm.LGBMClassifier(**LGB, class_weight={0: 1, 1: 5}),
        catboost.CatBoostClassifier(**CAT, class_weights=[1, 5]),
    ],
    ids=["XGBoost", "LightGBM", "CatBoost"],
)
def test_a_loose_bound_gives_the_boosters_own_decisions(small, learner):
    X, y, d = small
    decided = FairClassifier(learner, max_gap=1).fit(X, y, d).predict(X)
    assert_array_equal(decided, learner.fit(X, y).predict(X))


def test_xgboost_with_a_class_of_one_row_and_names_that_it_forbids(small):
    X, y, d = small
    X, y = X.rename(columns={"noise": "years<6"}), np.r_[1, 2 * y[1:]]
    model = FairClassifier(xgboost.XGBClassifier(**XGB), criterion="separation", max_gap=0.3).fit(X, y, d)
    assert model.score(X, y) > 0.75
