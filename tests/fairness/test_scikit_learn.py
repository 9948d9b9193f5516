"""The classifiers among scikit-learn's own tools."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import clone, config_context
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from hgr_plugins import DiscreteFairClassifier, FairClassifier

from constrained import constrained


@parametrize_with_checks([FairClassifier(LogisticRegression()), DiscreteFairClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@parametrize_with_checks([FairClassifier()])
def test_estimator_checks_with_the_default_learner(estimator, check):
    check(estimator)


# The made-up groups go by position, so repeating a row moves them; and its copies fall into several folds.
REPEATED = {
    f"check_sample_weight_equivalence_on_{form}_data": "a repeated row changes the groups and the folds"
    for form in ("dense", "sparse")
}


@parametrize_with_checks(
    [
        constrained(FairClassifier)(LogisticRegression(), criterion="separation", max_gap=0.3, n_folds=2),
        constrained(DiscreteFairClassifier)(strength=0.1),
    ],
    expected_failed_checks=lambda _: REPEATED,
)
def test_estimator_checks_with_groups(estimator, check):
    check(estimator)


@pytest.mark.parametrize("routing", [True, False])
def test_each_fold_gets_its_own_attribute(small, routing):
    X, y, d = small
    pipeline = make_pipeline(StandardScaler(), FairClassifier(LogisticRegression()))
    keyword = "sensitive_features" if routing else "fairclassifier__sensitive_features"
    with config_context(enable_metadata_routing=routing):
        results = cross_validate(pipeline, X, y, cv=KFold(2), params={keyword: d}, return_estimator=True)
    by_hand = pipeline.fit(X[300:], y[300:], fairclassifier__sensitive_features=d[300:])
    assert_array_equal(results["estimator"][0].predict_proba(X), by_hand.predict_proba(X))


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
def test_grid_search_with_text_labels(small, scoring):
    search = GridSearchCV(FairClassifier(), {"max_gap": [0.02, 1]}, scoring=scoring, cv=2)
    search.fit(small.X, np.where(small.y, "good", "bad"), sensitive_features=small.d)
    assert search.best_params_ == {"max_gap": 1}
    assert search.best_score_ > 0.78


def test_a_grid_search_survives_a_fold_with_a_rare_class(small):
    X, y, d = small
    y = np.where(np.isin(np.arange(600), [0, 1, 400]), 2, y)
    search = GridSearchCV(
        FairClassifier(max_gap=0.1), {"costs": [None, "balanced"]}, cv=KFold(2), error_score="raise"
    )
    assert search.fit(X, y, sensitive_features=d).best_score_ > 0.65


def test_fits_are_repeatable_and_share_no_state(small, biased):
    before = np.random.get_state()[1:3]  # noqa: NPY002
    model = FairClassifier(RandomForestClassifier(5, max_depth=3), max_gap=0.2)
    expected = clone(model).fit(*small).predict_proba(small.X)
    model.fit(*biased(200, seed=5))
    assert_array_equal(model.fit(*small).predict_proba(small.X), expected)
    assert_array_equal(model.set_params(n_jobs=2).fit(*small).predict_proba(small.X), expected)
    assert (model.set_params(random_state=1).fit(*small).predict_proba(small.X) != expected).any()
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002
