"""With default settings the rule is useful: on rare outcomes, and beside groups too small to measure."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, recall_score

from hgr_plugins import FairClassifier
from hgr_plugins._utils.warn import ignoring_warnings
from hgr_plugins.datasets import load_adult, load_compas, load_german
from hgr_plugins.exceptions import ConstantModelWarning
from hgr_plugins.fairness import FairRegressor, fairness_distance, fairness_gap, fairness_ratio

pytestmark = pytest.mark.filterwarnings("error::hgr_plugins.FairnessWarning")


def rare(n_rows, seed, shift):
    """Return rows with a rare outcome, and the true probabilities of the outcome and of the group."""
    random = np.random.default_rng(seed)
    d = random.integers(2, size=n_rows)
    X = random.normal(size=(n_rows, 2)) + np.outer(d, [0.7, 2])
    p = expit(1.5 * X[:, 0] - shift)
    return X, (random.random(n_rows) < p) * 1, d, p, expit(0.7 * X[:, 0] + 2 * X[:, 1] - 2.245)


@pytest.mark.parametrize("shift", [6.3, 5.1, 3.6], ids=["1%", "3%", "10%"])
def test_a_rare_outcome_keeps_its_lead_and_four_fifths(shift):
    model = FairClassifier(LogisticRegression()).fit(*rare(30_000, 0, shift)[:3])
    X, y, d, p, q = rare(100_000, 1, shift)
    to_gap, to_lead = (one / one.sum() - (1 - one) / (1 - one).sum() for one in (d, p))
    best, thresholds = 0, np.arange(0, 1.5, 0.05)
    for rise in np.arange(0, 3, 0.05):
        passed = thresholds.searchsorted(p / p.mean() - rise * q)  # how many thresholds each row is above
        gaps, leads = (np.bincount(passed, one, 31)[:0:-1].cumsum() for one in (to_gap, to_lead))
        best = max(best, leads[np.abs(gaps) <= 0.02].max(initial=0) / 2)
    decided = model.predict(X)
    assert to_lead @ decided / 2 > 2 / 3 * best and decided.mean() < 0.25
    assert np.ptp(model.rates_.selection_rate) <= min(0.02, 0.2 * model.rates_.selection_rate.max())
    assert fairness_ratio(y, decided, sensitive_features=d) > 0.72
    balanced = model.at(costs="balanced")
    assert to_lead @ balanced.predict(X) / 2 > best - 0.02
    assert balanced.costs_[1, 0] / balanced.costs_[0, 1] == pytest.approx(1 / y.mean() - 1, rel=0.15)
    with ignoring_warnings(ConstantModelWarning):
        assert to_lead @ model.at(costs="equal").predict(X) / 2 < best / 2


def test_the_frontier_gives_balanced_accuracy_and_recall():
    X, y, d, *_ = rare(4000, 0, 3.6)
    model = FairClassifier(LogisticRegression())
    decided = model.fit_predict(X, np.where(y, "late", "paid"), d) == "late"
    row = model.frontier_.set_index("max_gap").loc[0.02]
    assert_allclose(
        row[["balanced_accuracy", "recall"]], [balanced_accuracy_score(y, decided), recall_score(y, decided)]
    )
    assert set(model.rates_.pos_label) == {"paid"}


def test_the_scale_of_the_costs_changes_nothing():
    X, y, d, *_ = rare(4000, 0, 5.1)
    model = FairClassifier(LogisticRegression(), costs=[[0, 1], [30, 0]]).fit(X, y, d)
    assert_array_equal(model.at(costs=[[5, 1005], [30_000, 0]]).predict(X), model.predict(X))


def test_adult_is_left_alone():
    X, y = load_adult()
    sex = X.pop("sex")
    model = FairClassifier().fit(X[:34_000], y[:34_000], sex[:34_000])
    new = X[34_000:], y[34_000:]
    assert model.score(*new) == pytest.approx(model.at(costs="equal").score(*new), abs=0.001)


@pytest.mark.parametrize("name", ["compas", "german"])
@pytest.mark.parametrize("criterion", ["independence", "separation"])
def test_an_ordinary_fit_gives_no_warning(data_folder, name, criterion):
    X, y = (load_compas if name == "compas" else load_german)(data_folder(name).parent)
    d = X.pop("race") == "Caucasian" if name == "compas" else X.pop("age") > 25
    assert FairClassifier(criterion=criterion).fit(X, y, d).gap_ <= 0.02


def test_race_and_sex_on_few_rows():
    X, y = load_adult()
    groups, X, y = X[["race", "sex"]], X.drop(columns=["race", "sex"]), (y == ">50K").to_numpy()
    model = FairClassifier().fit(X[:4000], y[:4000], groups[:4000])
    decided, white = model.predict(X[4000:]), (groups["race"] == "White").to_numpy()[4000:]
    assert balanced_accuracy_score(y[4000:], decided) > 0.68
    gap = fairness_gap(y[4000:][white], decided[white], sensitive_features=groups["sex"][4000:][white])
    assert model.gap_ <= 0.02 and gap < 0.02 + 0.025
    bounds = model.rates_.sort_values("rows").bound
    assert bounds.is_monotonic_decreasing and bounds.tolist()[-2:] == [0.02, 0.02] and bounds.iloc[0] > 0.2


def with_small_group(rows, marked):
    return rows.X, rows.y, np.where(marked, "small", rows.d.astype(str))


def test_three_stray_values_cannot_drive_the_rule(train, population):
    X, y, d = with_small_group(train, train.X.skill.rank() <= 3)
    new = population.X[:20_000], population.y[:20_000]
    clean, model = (FairClassifier(LogisticRegression(), max_gap=0.05).fit(X, y, one) for one in (train.d, d))
    assert model.score(*new) > clean.score(*new) - 0.01
    with pytest.raises(ValueError, match="smallest group has 3 row"):
        model.at(confidence=0.95)
    clean, model = (
        FairRegressor().fit(X, y, one) for one in (train.d, np.where(np.arange(6000) < 3, "?", train.d))
    )
    assert model.score(*new) > clean.score(*new) - 0.01
    assert fairness_distance(None, model.predict(population.X), sensitive_features=population.d) < 0.085


def test_a_small_group_is_protected_from_a_gap_that_its_rows_show(train):
    marked = np.arange(6000) < 80
    X, y, d = with_small_group(train, marked)
    X, y = X.assign(noise=X.noise + 6 * marked), y * ~marked
    model = FairClassifier(max_gap=0.05).fit(X, y, d)
    free, rates = (one.rates_.set_index("group") for one in (model.at(max_gap=1), model))
    shortfall = rates.selection_rate.max() - rates.selection_rate["small"]
    assert free.selection_rate["small"] < 0.1 and shortfall <= rates.bound["small"] < 0.15


def test_a_selection_rate_with_equal_opportunity_among_five_races():
    X, y = (part[:8000] for part in load_adult())
    race = X.pop("race")
    model = FairClassifier(criterion="equal_opportunity", selection_rate=0.2, pos_label=">50K")
    decided = model.fit_predict(X, y, race)
    assert np.mean(decided == ">50K") == pytest.approx(0.2, abs=0.01) and np.mean(decided == y) > 0.83


def test_many_classes_of_few_rows_cannot_drive_the_rule():
    X, y = load_digits(return_X_y=True)
    model = FairClassifier(criterion="separation", n_folds=2).fit(X[::2], y[::2], X[::2].sum(axis=1) > 313)
    assert model.score(X[1::2], y[1::2]) > model.at(max_gap=1).score(X[1::2], y[1::2]) - 0.03


def test_too_many_rates_are_refused_before_any_fit():
    y = pd.Categorical(np.arange(600) % 30)
    with pytest.raises(ValueError, match="30 classes.*must not exceed 1250.*equal_opportunity"):
        FairClassifier(criterion="separation").fit(np.zeros((600, 1)), y, np.arange(600) < 300)
