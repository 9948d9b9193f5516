"""What FairClassifier promises about rows that it has not seen."""

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference, equalized_odds_difference
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import norm
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from hgr_plugins import FairClassifier
from hgr_plugins.datasets import load_adult, load_german
from hgr_plugins.exceptions import ConstantModelWarning, UnreachableBoundError
from hgr_plugins.fairness import fairness_gap, fairness_hgr

from sampling import ERROR


def gap_and_accuracy(model, X, y, d):
    decided = model.predict(X)
    return fairness_gap(y, decided, sensitive_features=d, criterion=model.criterion), np.mean(decided == y)


def gap_of(model, X, y, d):
    return gap_and_accuracy(model, X, y, d)[0]


def unconstrained_gap(model, *rows):
    """Such a gap is wide, so fewer rows show it."""
    return gap_of(model.at(max_gap=1), *(part[:10_000] for part in rows))


@pytest.fixture(scope="module")
def fitted(train):
    return FairClassifier(max_gap=0.05).fit(*train)


# With these unequal base rates, no rule has a sufficiency gap much below 0.12.
@pytest.mark.parametrize(
    "criterion, bound", [("independence", 0.05), ("separation", 0.05), ("sufficiency", 0.13)]
)
def test_each_criterion_meets_its_own_bound(biased, population, criterion, bound):
    model = FairClassifier(criterion=criterion, max_gap=bound).fit(*biased(20_000))
    assert model.gap_ <= bound
    assert unconstrained_gap(model, *population) > bound + 0.05
    gap, accuracy = gap_and_accuracy(model, *population)
    assert gap < bound + ERROR and accuracy > 0.68


def test_accuracy_is_near_that_of_the_best_rule_with_the_same_gap(fitted, population):
    X, y, d = population
    likelihood = [norm.pdf(X.skill - group) * norm.pdf(X.proxy - 2 * group) for group in (0, 1)]
    p_d = likelihood[1] / sum(likelihood)
    p_y = p_d * expit((X.skill - 0.3) / 0.5) + (1 - p_d) * expit((X.skill - 0.8) / 0.5)
    ours, accuracy = gap_and_accuracy(fitted, *population)
    for multiplier in np.linspace(0, 0.6, 300):
        best = p_y - multiplier * (2 * p_d - 1) > 0.5
        if best[d == 1].mean() - best[d == 0].mean() <= ours:
            break
    assert accuracy == pytest.approx(np.mean(best == y), abs=0.01)


@pytest.mark.parametrize(
    "learner",
    [LinearSVC(), KNeighborsClassifier(50), RandomForestClassifier(10, max_depth=6)],
    ids=lambda learner: type(learner).__name__,
)
def test_any_learner(biased, population, learner):
    model = FairClassifier(learner, max_gap=0.05).fit(*biased(20_000))
    gap, accuracy = gap_and_accuracy(model, *population)
    assert gap < 0.05 + ERROR and accuracy > 0.68
    assert not hasattr(learner, "classes_")


def test_a_small_forests_gap_in_use_is_the_counted_one(biased, population):
    """With three folds, the mean of the folds' forests has a gap that is .025 larger."""
    forest = RandomForestClassifier(10, max_depth=6)
    models = [FairClassifier(forest, max_gap=0.05).fit(*biased(10_000, seed=seed)) for seed in range(2, 7)]
    assert np.mean([gap_of(model, *population) - model.gap_ for model in models]) < 0.01


@pytest.mark.parametrize("depth", [4, 6])
def test_fit_predict_of_a_shallow_tree_has_not_seen_the_rows(train, depth):
    """On its own rows, such a tree gets 53 to 54% of random labels right."""
    noise = np.random.default_rng(3).integers(2, size=len(train.y))
    model = FairClassifier(DecisionTreeClassifier(max_depth=depth), max_gap=0.05)
    assert np.mean(model.fit_predict(train.X, noise, train.d) == noise) < 0.5 + ERROR
    decided = model.fit_predict(*train)
    assert fairness_gap(train.y, decided, sensitive_features=train.d) <= 0.05
    assert np.mean(decided == train.y) > 0.66


def held_out(X, y, d, **settings):
    model = FairClassifier(max_gap=0.05, **settings).fit(X[:30_000], y[:30_000], d[:30_000])
    return model, (X[30_000:], y[30_000:], d[30_000:])


def test_intersections_of_attributes_that_are_fair_one_by_one():
    random = np.random.default_rng(0)
    d = pd.DataFrame(random.integers(2, size=(90_000, 2)), columns=["sex", "race"])
    X = np.column_stack([d + random.normal(size=d.shape) / 3, random.normal(size=len(d))])
    y = X[:, 2] + (d.sex ^ d.race) + random.normal(size=len(d)) / 2 > 0.5
    model, new = held_out(X, y, d)
    assert len(model.groups_) == 4
    assert unconstrained_gap(model, *new) > 0.2
    gap, accuracy = gap_and_accuracy(model, *new)
    assert gap < 0.05 + ERROR and accuracy > 0.75


# Separation compares rates within a class, which has a third of the rows.
@pytest.mark.parametrize("criterion, error", [("independence", ERROR), ("separation", ERROR * 3**0.5)])
def test_three_classes(biased, criterion, error):
    X, _, d = biased(120_000, seed=1)
    y = np.digitize(X.skill + d / 2 + np.random.default_rng(2).normal(size=len(d)) / 2, [0.2, 1.3])
    model, new = held_out(X, np.array(["low", "mid", "high"])[y], d, criterion=criterion)
    assert unconstrained_gap(model, *new) > 0.13
    gap, accuracy = gap_and_accuracy(model, *new)
    assert gap < 0.05 + error and accuracy > 0.6


def test_continuous_attribute():
    random = np.random.default_rng(0)
    age = random.integers(18, 80, size=90_000)
    X = random.normal(size=(len(age), 2)) + np.outer(age, [0, 0.1])
    y = X[:, 0] + (age - 50) / 20 + random.normal(size=len(age)) / 2 > 0
    model, new = held_out(X, y, age)
    assert len(model.groups_) == 5
    X, y, age = new
    decided, free = model.predict(X), model.at(max_gap=1).predict(X[:5000])
    assert fairness_gap(y, decided, sensitive_features=age) < 0.05 + ERROR
    assert fairness_hgr(y[:5000], free, sensitive_features=age[:5000]) > 0.4
    assert fairness_hgr(y, decided, sensitive_features=age) < 0.07
    assert np.mean(decided == y) > 0.68


def test_strength_lowers_dependence(fitted, population):
    X, _, d = (part[:20_000] for part in population)
    scores = [fitted.at(strength=strength).predict_proba(X)[:, 1] for strength in (0, 1, 100)]
    free, mild, strong = (abs(np.corrcoef(one, d)[0, 1]) for one in scores)
    assert free > mild + 0.1 > strong + 0.2
    assert strong < 0.04


@pytest.mark.parametrize("setting", [{"max_gap": 0.2}, {"strength": 2.0}])
def test_at_equals_a_new_fit_and_changes_nothing(fitted, train, setting):
    before = fitted.predict_proba(train.X)
    moved = fitted.at(**setting)
    assert_array_equal(
        moved.predict_proba(train.X), FairClassifier(**setting).fit(*train).predict_proba(train.X)
    )
    assert_array_equal(fitted.predict_proba(train.X), before)
    assert moved.frontier_.columns[0] == next(iter(setting))


def test_frontier_describes_new_rows(fitted, population):
    frontier, new = fitted.frontier_, [part[:20_000] for part in population]
    assert (frontier.gap <= frontier.max_gap).all()
    assert frontier.gap.is_monotonic_increasing
    assert_allclose(frontier.hgr, frontier.gap, atol=0.02)  # for even splits, the two nearly coincide
    for row in frontier.iloc[::5].itertuples():
        gap, accuracy = gap_and_accuracy(fitted.at(max_gap=row.max_gap), *new)
        assert row.gap_low - 0.01 < gap < row.gap_high + 0.01
        assert row.accuracy_low - 0.01 < accuracy < row.accuracy_high + 0.01
        assert row.gap_high - row.gap_low < 0.06


def test_probabilities_agree_with_decisions(fitted, biased):
    X, y, _ = biased(5000, seed=1)
    proba = fitted.predict_proba(X)
    assert_allclose(proba.sum(axis=1), 1)
    assert proba.min() >= 0
    assert_array_equal(fitted.classes_[proba.argmax(axis=1)], fitted.predict(X))
    assert_array_equal(fitted.predict(X[:1]), fitted.predict(X)[:1])
    assert roc_auc_score(y, proba[:, 1]) > 0.7


def test_a_visible_group_is_not_decided_by_noise():
    """On this split the best rule on paper ties all women, and its gap on new rows exceeds 0.09."""
    X, y = load_adult()
    X = X.dropna().assign(race=X.race == "White")
    parts = train_test_split(X.drop(columns="sex"), y[X.index], X.sex, test_size=0.3, random_state=20)
    model = FairClassifier(criterion="separation").fit(*parts[::2])
    assert gap_of(model, *parts[1::2]) < 0.07


def test_weights_count_in_the_gap(fitted, large, population):
    def weigh(rows):
        return np.where(rows.y == rows.d, 3.0, 1.0)

    model = FairClassifier(max_gap=0.05).fit(*large, sample_weight=weigh(large))
    X, y, d = population
    options = {"sensitive_features": d, "sample_weight": weigh(population)}
    assert demographic_parity_difference(y, model.predict(X), **options) < 0.05 + ERROR
    assert fairness_gap(y, fitted.predict(X), **options) > 0.15


@pytest.mark.filterwarnings("error")
def test_a_bound_finer_than_the_data_has_its_error_in_an_attribute(small, population):
    model = FairClassifier(max_gap=0.01).fit(*small)
    low, high = model.gap_interval_
    assert low == 0 and 0.06 < high < 0.1 and gap_of(model, *population) < high


@pytest.mark.filterwarnings("error")
def test_is_silent_when_all_is_well(train):
    assert FairClassifier(max_gap=0.05).fit(*train).gap_ <= 0.05


def test_a_bound_that_no_rule_meets_is_refused(train):
    X, y, d = train
    with pytest.raises(UnreachableBoundError, match="No rule was found.*nearest request") as refusal:
        FairClassifier(criterion="sufficiency", max_gap=0.1).fit(X[["noise"]], y, d)
    nearest = float(str(refusal.value).rpartition("=")[2][:-1])
    assert (
        0.1 < FairClassifier(criterion="sufficiency", max_gap=nearest).fit(X[["noise"]], y, d).gap_ <= nearest
    )


@pytest.mark.parametrize("setting", [{"max_gap": 0}, {"strength": 1e9}])
def test_warns_when_the_rule_collapses_on_unequal_groups(biased, setting):
    d = biased(2000, share=0.05).d
    with pytest.warns(ConstantModelWarning):
        model = FairClassifier(**setting, drop_prot_attr=False).fit(d[:, None], d, d)
    assert np.isfinite(model.predict_proba(d[:, None])).all()


@pytest.mark.parametrize(
    "criterion, metric, bound, accuracy",
    [
        ("independence", demographic_parity_difference, 0.01, 0.84),
        ("separation", equalized_odds_difference, 0.02, 0.85),
    ],
)
def test_adult_as_it_comes(criterion, metric, bound, accuracy):
    X, y = load_adult()
    X, X_new, y, y_new = train_test_split(X, y == ">50K", test_size=0.3, random_state=7)
    model = FairClassifier(criterion=criterion, max_gap=bound).fit(X.drop(columns="sex"), y, X.sex)
    predicted = model.predict(X_new.drop(columns="sex"))
    # The largest standard error of a difference between the sexes, in the rates that the criterion compares.
    strata = y_new.to_numpy() if criterion == "separation" else np.zeros(len(y_new))
    cells = pd.Series(predicted, dtype=float).groupby([strata, X_new.sex.to_numpy()])
    error = np.sqrt((cells.var() / cells.size()).groupby(level=0).sum().max())
    assert bound / 2 < model.gap_ <= bound
    assert metric(y_new, predicted, sensitive_features=X_new.sex) < bound + error
    assert np.mean(predicted == y_new) > accuracy


def test_small_german_splits_do_not_get_worse(data_folder):
    X, y = load_german(data_folder("german").parent)
    gaps = []
    for seed in range(8):
        parts = train_test_split(X.drop(columns="age"), y, X.age > 25, test_size=0.3, random_state=seed)
        model = FairClassifier().fit(*parts[::2])
        selected = [rule.predict(parts[1]) == 1 for rule in (model, model.at(max_gap=1))]
        gaps.append([one[parts[5]].mean() - one[~parts[5]].mean() for one in selected])
    # Some 57 young people in a test set put ±0.06 on each gap, so only the signed mean shows the bias.
    fair, free = np.mean(gaps, axis=0)
    assert abs(fair) < 0.04 < free
