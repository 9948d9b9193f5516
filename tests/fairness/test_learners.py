"""The user's own learner: its settings, its fit parameters, and one that is fitted already."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import balanced_accuracy_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    ShuffleSplit,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from hgr_plugins import DiscreteFairClassifier, FairClassifier, FairnessWarning
from hgr_plugins.datasets import load_adult
from hgr_plugins.fairness import FairRegressor, fairness_gap

from sampling import gap_tolerance


def balanced_accuracy_of(y_true, y_pred, pos_label):
    """The threshold is then on the probability of ``pos_label``."""
    return balanced_accuracy_score(y_true, y_pred)


TRADEOFFS = [
    LogisticRegression(class_weight="balanced"),
    make_pipeline(StandardScaler(), LogisticRegression(class_weight={0: 1, 1: 5})),
    GridSearchCV(LogisticRegression(), {"class_weight": ["balanced"]}, cv=2),
    GaussianNB(priors=[0.2, 0.8]),
    FixedThresholdClassifier(RandomForestClassifier(10, max_depth=2, random_state=0), threshold=0.1),
    FixedThresholdClassifier(LogisticRegression(), threshold=0.9, pos_label=0),
    FixedThresholdClassifier(LogisticRegression(), threshold=-2.0, response_method="decision_function"),
    TunedThresholdClassifierCV(LogisticRegression(), cv=2),
    TunedThresholdClassifierCV(
        LogisticRegression(), scoring=make_scorer(balanced_accuracy_of, pos_label=0), cv=2
    ),
]


@pytest.mark.parametrize("learner", TRADEOFFS, ids=lambda one: type(one).__name__)
def test_a_learner_keeps_its_own_tradeoff(biased, learner):
    def rare(seed, n_rows=3000):
        X, y, d = biased(n_rows, seed)
        return X, y * (X.noise > 0.8).to_numpy(), d

    (X, y, d), (new, new_y, new_d) = rare(0), rare(1, 30_000)
    own = clone(learner).fit(X, y)
    for model in (FairClassifier(learner).fit(X, y, d), FairClassifier(FrozenEstimator(own)).fit(*rare(2))):
        assert_array_equal(model.at(max_gap=1).predict(new), own.predict(new))
        assert model.costs_[1, 0] > 2 * model.costs_[0, 1]
        decided = model.predict(new)
        assert decided.mean() > 0.6 * own.predict(new).mean()
        assert fairness_gap(decided, decided, sensitive_features=new_d) < model.gap_interval_.high + 0.01
        assert model.class_probabilities(new)[:, 1].mean() == pytest.approx(new_y.mean(), abs=0.015)


def test_a_tradeoff_among_three_classes(small):
    X, y, d = small
    learner, grades = LogisticRegression(class_weight={0: 1, 1: 6, 2: 2}), y + (X.skill > 1.2)
    decided = FairClassifier(learner, max_gap=1).fit(X, grades, d).predict(X)
    assert_array_equal(decided, learner.fit(X, grades).predict(X))


class Watched(LogisticRegression):
    calls = []

    def fit(self, X, y):
        self.calls.append((list(X.columns), set(y)))
        return super().fit(X, y)


def test_the_learner_sees_only_y_and_the_users_columns_in_order(small):
    X, y, d = small
    table = X.assign(skill=np.where(X.skill > 0.5, "high", "low"))
    FairClassifier(Watched(), criterion="separation").fit(table, np.where(y, "a", "b"), d + (X.noise > 0))
    expected = ["skill=high", "skill=low", "proxy", "noise"], {"a", "b"}
    assert Watched.calls and all(call == expected for call in Watched.calls)


@pytest.mark.parametrize(
    "learner",
    [
        LogisticRegression(solver="liblinear"),
        GridSearchCV(LogisticRegression(), {"C": [1]}, scoring="roc_auc", cv=2),
    ],
)
def test_a_learner_of_two_classes_beside_three_groups(small, learner):
    X, y, d = small
    assert FairClassifier(learner, max_gap=0.3).fit(X, y, d + (X.noise > 0)).score(X, y) > 0.72


SCALED = make_pipeline(StandardScaler(), LogisticRegression())


@pytest.mark.parametrize(
    "learner",
    [
        VotingClassifier([("a", SCALED), ("b", GaussianNB())], voting="soft"),
        StackingClassifier([("a", SCALED), ("b", GaussianNB())], cv=2),
        TunedThresholdClassifierCV(SCALED, cv=2, thresholds=10),
    ],
    ids=lambda one: type(one).__name__,
)
def test_weights_reach_the_parts_of_a_learner(small, learner):
    """Only the rows of great weight say that the noise is the class, so calibration alone cannot learn it."""
    X, y, d = small
    heavy = np.arange(600) % 4 == 0
    truth = (X.noise > 0).to_numpy() * 1
    model = FairClassifier(learner, max_gap=1, n_folds=2)
    assert model.fit(X, np.where(heavy, truth, y), d, 1 + 99 * heavy).score(X, truth) > 0.9


@pytest.mark.parametrize("learner", [DecisionTreeClassifier(), KNeighborsClassifier()], ids=str)
def test_coarse_probabilities_give_a_useful_rule(train, population, learner):
    model = FairClassifier(learner).fit(*train)
    X, y, d = (part[:20_000] for part in population)
    assert fairness_gap(y, model.predict(X), sensitive_features=d) < model.gap_interval_.high
    assert model.score(X, y) > 0.57  # a constant gets 0.5


def test_a_shallow_tree_keeps_its_gap_in_use():
    X, y = load_adult()
    sex = X.pop("sex")
    model = FairClassifier(DecisionTreeClassifier(max_depth=2)).fit(X[:3000], y[:3000], sex[:3000])
    assert (
        fairness_gap(y[3000:], model.predict(X[3000:]), sensitive_features=sex[3000:])
        < model.gap_interval_.high
    )


def test_the_groups_are_learned_from_free_text(small):
    X, y, d = small
    random = np.random.default_rng(0)
    words = np.where(X.proxy > 1, "fishing", "knitting"), np.where(X.skill > 0.5, "able", "slow")
    table = pd.DataFrame(
        {"note": [f"likes {a} and is {b} {random.integers(1e6)}" for a, b in zip(*words, strict=True)]}
    )
    learner = make_pipeline(
        make_column_transformer((CountVectorizer(min_df=5), "note")), LogisticRegression()
    )
    model = FairClassifier(learner, max_gap=0.2).fit(table, y, d)
    assert not model.dropped_columns_ and np.mean(model.explain(table).inferred_group == d) > 0.8


def test_a_frozen_model_on_its_own_training_rows_is_refused(biased, small):
    X, y, d = small
    forest = RandomForestClassifier(30, random_state=0).fit(X, y)
    for kind in (FairClassifier, FairRegressor):
        with pytest.raises(ValueError, match="seems to have been trained on them.*without FrozenEstimator"):
            kind(FrozenEstimator(forest)).fit(X, y, d)
        assert kind(FrozenEstimator(forest), max_gap=0.1).fit(*biased(600, 2)).gap_ <= 0.1
    # A model that is nearly perfect because the task is easy is no such case.
    wide = np.random.default_rng(0).normal(size=(5600, 30))
    easy = LinearRegression().fit(wide[600:], wide[600:].sum(axis=1))
    assert FairRegressor(FrozenEstimator(easy)).fit(wide[:600], wide[:600].sum(axis=1), d).gap_ <= 0.05


def with_text(rows):
    return rows.X.assign(note=np.where(rows.X.skill > 0.5, "very able person", "plain"))


def test_a_frozen_pipeline_gets_the_table_as_given(small, large, population):
    columns = make_column_transformer((CountVectorizer(), "note"), ("passthrough", ["skill", "proxy"]))
    pipeline = make_pipeline(columns, LogisticRegression()).fit(with_text(small), small.y)
    weights = pipeline[-1].coef_.copy()
    model = FairClassifier(FrozenEstimator(pipeline), max_gap=0.05).fit(with_text(large), large.y, large.d)
    new, y, d = (part[:30_000] for part in (with_text(population), population.y, population.d))
    decided = model.predict(new)
    assert fairness_gap(y, decided, sensitive_features=d) < 0.05 + gap_tolerance(decided, d, 1)
    assert np.mean(decided == y) > 0.68
    assert_array_equal(model.at(max_gap=1).predict(new), pipeline.predict(new))
    assert_array_equal(pipeline[-1].coef_, weights)


def test_the_gap_of_a_frozen_model_that_reads_the_attribute_in_a_coarse_table(train):
    X, y, d = train
    table = pd.DataFrame({"skill": X.skill.round(), "sex": d})
    own = LogisticRegression().fit(table, y)
    model = FairClassifier(FrozenEstimator(own), max_gap=1).fit(table, y, d)
    assert model.gap_ == pytest.approx(fairness_gap(y, own.predict(table), sensitive_features=d))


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
    with pytest.raises(TypeError, match="eval_set must be a pair"):
        FairClassifier(Told()).fit(*small, word="go", eval_set=small.X)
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
        "hgr_plugins.fairness._posteriors._calibration.LogisticRegression",
        lambda **_: LogisticRegression(max_iter=1),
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
