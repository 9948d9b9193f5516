"""The user's own learner: its settings, its fit parameters, and one that is fitted already."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hgr_plugins import DiscreteFairClassifier, FairClassifier, FairnessWarning
from hgr_plugins.fairness import fairness_gap


@pytest.mark.parametrize(
    "learner, name",
    [
        (LogisticRegression(class_weight="balanced"), "class_weight"),
        (make_pipeline(StandardScaler(), LogisticRegression(class_weight={0: 1, 1: 5})), "class_weight"),
        (GridSearchCV(LogisticRegression(), {"class_weight": ["balanced"]}, cv=2), "class_weight"),
        (GaussianNB(priors=[0.2, 0.8]), "priors"),
    ],
)
def test_a_setting_that_the_calibration_cancels_is_named(small, learner, name):
    with pytest.warns(FairnessWarning, match=f"{name}=.*costs"):
        FairClassifier(learner, strength=0).fit(*small)


def with_text(rows):
    return rows.X.assign(note=np.where(rows.X.skill > 0.5, "very able person", "plain"))


def test_a_frozen_pipeline_gets_the_table_as_given(biased, small, population):
    columns = make_column_transformer((CountVectorizer(), "note"), ("passthrough", ["skill", "proxy"]))
    pipeline = make_pipeline(columns, LogisticRegression()).fit(with_text(small), small.y)
    weights, rows, new = pipeline[-1].coef_.copy(), biased(3000, 2), with_text(population)[:10_000]
    model = FairClassifier(FrozenEstimator(pipeline), max_gap=0.05).fit(with_text(rows), rows.y, rows.d)
    assert (
        fairness_gap(population.y[:10_000], model.predict(new), sensitive_features=population.d[:10_000])
        < 0.09
    )
    assert model.score(new, population.y[:10_000]) > 0.68
    assert_array_equal(model.at(max_gap=1).predict(new), pipeline.predict(new))
    assert_array_equal(pipeline[-1].coef_, weights)


def test_a_frozen_model_that_cannot_serve(small):
    fitted = LogisticRegression().fit(small.X, small.y)
    with pytest.raises(NotFittedError, match="frozen"):
        FairClassifier(FrozenEstimator(LogisticRegression())).fit(*small)
    with pytest.raises(ValueError, match=r"classes \[0, 1\], but y has \[1, 2\]"):
        FairClassifier(FrozenEstimator(fitted)).fit(small.X, small.y + 1, small.d)
    with pytest.raises(ValueError, match="freeze that"):
        FairClassifier(make_pipeline(StandardScaler(), FrozenEstimator(fitted))).fit(*small)
    assert_allclose(
        FairClassifier(FrozenEstimator(fitted)).fit(*small[:2]).predict_proba(small.X),
        fitted.predict_proba(small.X),
    )


class Told(LogisticRegression):
    def fit(self, X, y, *, word, eval_set=None):
        assert word == "go"
        return super().fit(X, y)


def test_fit_parameters_are_routed_where_that_is_sound(small):
    assert FairClassifier(Told(), strength=0).fit(*small, word="go").score(*small[:2]) > 0.78
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=GroupKFold(2))
    fitted = FairClassifier(search, strength=0).fit(*small, np.arange(600) > 5, groups=np.arange(600) // 10)
    assert fitted.score(*small[:2]) > 0.78
    with pytest.raises(TypeError, match="eval_set holds data.*learns the groups"):
        FairClassifier(Told()).fit(*small, word="go", eval_set=[small[:2]])
    with pytest.raises(TypeError, match="unexpected keyword argument 'sensitive_feature'"):
        FairClassifier().fit(*small[:2], sensitive_feature=small.d)


def test_a_rule_that_varies_but_is_no_better_than_a_constant(small):
    """The two classes are equally common, so a useless rule need not be constant."""
    X, y = np.arange(600)[:, None] % 3, np.arange(600) // 3 % 2
    y[0], y[4] = 1, 0
    with pytest.warns(FairnessWarning, match="no better than a constant"):
        DiscreteFairClassifier(strength=0).fit(X, y, small.d)
    with pytest.warns(FairnessWarning, match="no better than a constant"):
        FairClassifier(LogisticRegression(), max_gap=1).fit(small.X[["noise"]], y, small.d)


def test_the_calibration_keeps_its_convergence_to_itself(small, monkeypatch, recwarn):
    monkeypatch.setattr(
        "hgr_plugins.fairness._posteriors.LogisticRegression", lambda **_: LogisticRegression(max_iter=1)
    )
    FairClassifier(GaussianNB(), strength=0).fit(*small)
    assert ConvergenceWarning not in [one.category for one in recwarn]


def test_the_seed_reaches_a_splitter_that_has_none(small):
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [0, 0.1, 0.2]}, cv=ShuffleSplit(1, test_size=20))
    model = FairClassifier(search, strength=0)
    assert_array_equal(*(model.fit(*small).predict_proba(small.X) for _ in range(2)))
    assert search.cv.random_state is None


def test_progress_on_request(small, capsys):
    FairClassifier(GaussianNB()).fit(*small)
    assert not capsys.readouterr().err
    FairClassifier(GaussianNB(), verbose=True).fit(*small)
    shown = capsys.readouterr().err
    assert "Fitting folds: 100%" in shown and "Finding rules: 100%" in shown
