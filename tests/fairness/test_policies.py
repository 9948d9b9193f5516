"""Each policy on new rows, as fairlearn counts it, and against the best rule that knows the truth."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import beta
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from hgr_plugins import FairClassifier
from hgr_plugins.exceptions import MissingAttributeWarning
from hgr_plugins.fairness import fairness_gap, fairness_hgr, fairness_ratio

from sampling import gap_tolerance

COSTS = [[0, 1], [4, 0]]
strict = pytest.mark.filterwarnings("error::hgr_plugins.FairnessWarning")


def linear(**settings):
    return FairClassifier(LogisticRegression(), **settings)


def difference(decided, d):
    return abs(decided[d == 1].mean() - decided[d == 0].mean())


@pytest.fixture(scope="module")
def fitted(train):
    return linear(max_gap=0.05).fit(*train)


def best_accuracy(rows, meets):
    """Search two thresholds on the true posteriors."""
    X, y, d = rows
    p_d = expit(X.skill + 2 * X.proxy - 2.5).to_numpy()
    p_y = (p_d * expit((X.skill - 0.3) / 0.5) + (1 - p_d) * expit((X.skill - 0.8) / 0.5)).to_numpy()
    rules = (p_y > low + rise * p_d for low in np.arange(0, 0.6, 0.02) for rise in np.arange(0, 0.9, 0.02))
    return max(np.mean(rule == y) for rule in rules if meets(rule))


@strict
def test_a_ratio_is_the_only_bound(fitted, train, population):
    X, y, d = rows = type(population)(*(part[:20_000] for part in population))
    model = linear(min_ratio=0.6).fit(*train)
    decided = model.predict(X)
    ratio = metrics.demographic_parity_ratio(y, decided, sensitive_features=d)
    assert ratio == pytest.approx(0.6, abs=0.04) and difference(decided, d) > 0.15
    assert fairness_ratio(y, decided, sensitive_features=d) == pytest.approx(ratio)
    best = best_accuracy(rows, lambda rule: rule[d == 0].mean() >= ratio * rule[d == 1].mean())
    assert np.mean(decided == y) > best - 0.01
    assert_array_equal(fitted.at(min_ratio=0.6).predict(X), decided)
    frontier = model.frontier_
    assert (frontier.ratio >= frontier.min_ratio - 1e-9).all() and len(frontier) > 15


@pytest.mark.parametrize("favourable", [0, 1])
def test_equal_opportunity_bounds_one_class(large, population, favourable):
    X, y, d = population
    model = linear(criterion="equal_opportunity", max_gap=0.05, pos_label=favourable).fit(*large)
    decided, rows = model.predict(X), y == favourable
    gap = difference(decided[rows], d[rows])
    assert gap == pytest.approx(0.05, abs=gap_tolerance(decided[rows], d[rows], 1 / 2))
    assert difference(model.at(max_gap=1).predict(X)[rows], d[rows]) > 0.2
    assert np.mean(decided == y) > model.at(criterion="separation").score(X, y) - 0.002
    asked = {"sensitive_features": d, "criterion": "equal_opportunity", "pos_label": favourable}
    assert fairness_gap(y, decided, **asked) == pytest.approx(gap)
    assert fairness_hgr(y, decided, **asked) == pytest.approx(abs(np.corrcoef(decided[rows], d[rows])[0, 1]))


@strict
def test_the_options_combine(fitted, train, population):
    X, y, d = population
    policy = {"max_gap": 0.1, "min_ratio": 0.8, "selection_rate": 0.2, "costs": COSTS}
    model = fitted.at(**policy)
    decided = model.predict(X)
    assert decided.mean() == pytest.approx(0.2, abs=0.015)
    assert decided[d == 0].mean() / decided[d == 1].mean() == pytest.approx(0.8, abs=0.08)
    assert y[decided == 1].mean() > 0.8
    assert_array_equal(linear(**policy).fit(*train).predict(X), decided)
    assert model.at(max_gap=0.5).min_ratio == 0.8 and model.at(min_ratio=0.5).max_gap == 0.1
    assert model.at(min_ratio=None).max_gap == 0.1 and fitted.selection_rate is None


def test_any_coding_of_the_labels(small):
    X, y, d = small
    policy = {"criterion": "equal_opportunity", "min_ratio": 0.7, "selection_rate": 0.3}
    expected = linear(**policy).fit(X, y, d).predict(X) == 1
    for good, bad in [("approved", "denied"), (1, 2), (True, False)]:
        model = linear(**policy, pos_label=good).fit(X, np.where(y, good, bad), d)
        assert_array_equal(model.predict(X) == good, expected)
    with pytest.raises(ValueError, match=r"min_ratio needs pos_label, to say which of \[1, 2\]"):
        linear(min_ratio=0.7).fit(X, 2 - y, d)


def test_a_selection_rate_needs_no_groups(train, population):
    decided = linear(selection_rate=0.1).fit(*train[:2]).predict(population.X)
    assert decided.mean() == pytest.approx(0.1, abs=0.015)


def test_confidence_holds_where_the_plain_bound_does_not(biased, population):
    X, _, d = (part[:30_000] for part in population)
    model = FrozenEstimator(LogisticRegression().fit(*biased(2000, seed=2)[:2]))
    gaps = []
    for seed in range(10, 26):
        plain = FairClassifier(model, max_gap=0.1).fit(*biased(1200, seed))
        gaps.append([difference(one.predict(X), d) for one in (plain, plain.at(confidence=0.95))])
    plain, certified = (np.array(gaps) > 0.1).sum(axis=0)
    assert plain > certified + 1 and certified <= 1 and np.mean(gaps, axis=0)[1] > 0.02


def test_confidence_leaves_the_room_that_exact_limits_ask_for(fitted):
    rates = fitted.at(confidence=0.99).rates_.sort_values("selection_rate")
    (low, high), rows = rates.selection_rate, rates.rows.to_numpy()
    down = low - beta.ppf(0.005, low * rows[0], (1 - low) * rows[0] + 1)
    up = beta.isf(0.005, high * rows[1] + 1, (1 - high) * rows[1]) - high
    assert 0.045 < high - low + np.hypot(down, up) <= 0.05


def test_too_few_rows_for_a_confidence_says_how_many_would_do(small, biased):
    with pytest.raises(ValueError, match="cannot show.*about [0-9,]+ rows.*nearest request") as refusal:
        linear(max_gap=0.03, confidence=0.95).fit(*small)
    needed = int(str(refusal.value).split("about ")[1].split()[0].replace(",", ""))
    rows = biased(needed)
    assert needed < 30_000 and linear(max_gap=0.03, confidence=0.95).fit(*rows).score(*rows[:2]) > 0.68
    linear(max_gap=float(str(refusal.value).rpartition("=")[2][:-1]), confidence=0.95).fit(*small)


@strict
def test_a_partly_known_attribute(large, population):
    X, y, d = large
    partly = pd.Series(np.where(d, "m", "f")).mask(np.arange(len(d)) % 3 > 0)
    model = linear(max_gap=0.05, missing_attribute="infer").fit(X, y, partly)
    decided = model.predict(population.X)
    assert difference(decided, population.d) < 0.05 + gap_tolerance(decided, population.d, 1 / 6)
    assert model.rates_.rows.sum() == 10_000 and model.rates_.group.tolist() == ["f", "m"]
    with pytest.raises(ValueError, match="sensitive_features.* 20000 missing"):
        linear().fit(X, y, partly)
    with pytest.warns(MissingAttributeWarning):
        model.fit(X, y, pd.Series(d).mask(X.skill > 1))
    with pytest.raises(ValueError, match="confidence cannot be given.*not missing at random"):
        model.at(confidence=0.95)


def test_group_probabilities(fitted, train, population):
    X, y, d = train
    certain = linear(max_gap=0.05).fit(X, y, group_probabilities=np.eye(2)[d])
    assert_array_equal(certain.predict(X), fitted.predict(X))
    chance = expit(X.skill + 2 * X.proxy - 2.5)
    model = linear(max_gap=0.05).fit(X, y, group_probabilities=np.c_[1 - chance, chance])
    assert difference(model.predict(population.X), population.d) < 0.05 + 0.025


def test_probabilities_from_a_weak_signal_do_not_understate_the_gap(biased, population):
    X, y, d = biased(30_000, seed=2)
    chance = expit(2 * (2 * d - 1 + 1.5 * np.random.default_rng(0).normal(size=len(d))) / 1.5**2)
    model = linear(max_gap=0.1)
    decided = model.fit_predict(X, y, group_probabilities=np.c_[1 - chance, chance])
    assert np.polyfit(chance, decided, 1)[0] == pytest.approx(model.gap_) and model.gap_ <= 0.1
    assert difference(model.predict(population.X), population.d) == pytest.approx(0.1, abs=0.025)


def test_each_attribute_by_itself_and_a_least_size(biased, population):
    def attributes(rows):
        tiny = np.where(rows.X.skill > 3.3, "tiny", np.where(rows.d, "m", "f"))
        return pd.DataFrame({"sex": tiny, "old": rows.X.noise + rows.X.skill / 4 > 0})

    (X, y, _), train = population, biased(15_000)
    crossed = linear(max_gap=0.05).fit(*train[:2], attributes(train))
    model = crossed.at(intersections=False, min_group_size=0.02)
    decided, groups = pd.Series(model.predict(X)), attributes(population)
    gaps = [np.ptp(decided.groupby(groups[name]).mean().drop("tiny", errors="ignore")) for name in groups]
    assert max(gaps) < 0.05 + gap_tolerance(decided, groups["old"], 1 / 4)
    assert np.mean(decided == y) > max(0.68, crossed.score(X, y))
    options = {"sensitive_features": groups, "intersections": False, "min_group_size": 0.02}
    assert fairness_gap(y, decided, **options) == pytest.approx(max(gaps))
    listed = model.rates_.set_index("group")
    assert listed.index[~listed.bounded].tolist() == ["tiny"] and listed.selection_rate["tiny"] > 0.9


def test_a_frozen_model_gets_the_table_as_given_and_is_not_fitted(large, population):
    def table(rows):
        return rows.X.assign(job=np.where(rows.X.proxy > 1, "cook", "nurse"))

    encoder = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    own = make_pipeline(encoder, LogisticRegression()).fit(table(population)[:900], population.y[:900])
    coefficients, X = own[-1].coef_, table(population)
    model = FairClassifier(FrozenEstimator(own), max_gap=0.05).fit(table(large), *large[1:])
    assert model.estimator.estimator is own and own[-1].coef_ is coefficients
    decided = model.predict(X)
    assert difference(decided, population.d) < 0.05 + gap_tolerance(decided, population.d, 1 / 2)
    assert np.mean(decided == population.y) > 0.68
    assert_allclose(model.at(max_gap=1).predict(X), own.predict(X))


def test_costs_calibrate_a_frozen_model_that_needs_it(train, population):
    skewed, right = (LogisticRegression(class_weight={0: 1, 1: one}).fit(*train[:2]) for one in (6, 1))
    model, expected = (
        FairClassifier(FrozenEstimator(one), costs=COSTS, max_gap=1).fit(*train) for one in (skewed, right)
    )
    assert np.mean(model.predict(population.X) == expected.predict(population.X)) > 0.99
    assert_allclose(model.class_probabilities(train.X), right.predict_proba(train.X), atol=0.03)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"min_ratio": 0}, "min_ratio .* above 0 and at most 1"),
        ({"min_ratio": 80}, "min_ratio .* above 0 and at most 1"),
        ({"selection_rate": 1}, "selection_rate must lie between"),
        ({"confidence": 95}, "confidence must lie between"),
        ({"pos_label": "yes"}, r"pos_label='yes' is not among the labels, which are \[0, 1\]"),
        ({"strength": 1, "min_ratio": 0.8}, "min_ratio cannot be met by strength"),
        ({"strength": 1, "confidence": 0.9}, "confidence cannot be met by strength"),
        ({"strength": 1, "criterion": "equal_opportunity"}, "equal_opportunity' cannot be met by strength"),
        ({"min_group_size": 400}, "The most that does is min_group_size=2"),
        ({"intersections": "no"}, "intersections must be True or False"),
        ({"missing_attribute": "drop"}, "missing_attribute must be one of"),
        ({"adjustment_excludes": ["wage"]}, r"adjustment_excludes names \['wage'\]"),
        ({"adjustment_excludes": ["skill", "proxy", "noise"]}, "names every column"),
        ({"max_gap": 0, "confidence": 0.9}, "No number of rows can show max_gap=0"),
        ({"criterion": "sufficiency", "selection_rate": 0.5, "max_gap": 0}, "nearest request .* max_gap=0"),
    ],
)
def test_a_bad_request(small, settings, message):
    with pytest.raises(ValueError, match=message):
        linear(**settings).fit(*small)


def test_bad_rows_and_models(small):
    X, y, d = small
    even = np.full((len(y), 2), 0.5)
    for arguments, message in [
        ({"group_probabilities": even * 1.2}, "must sum to one"),
        ({"group_probabilities": even + [1, -1]}, "no negative entry"),
        ({"group_probabilities": even[:, 0]}, "at least two groups"),
        ({"group_probabilities": even}, "nearly the same in every row"),
        ({"group_probabilities": even[1:]}, "group_probabilities"),
        ({"group_probabilities": even, "sensitive_features": d}, "not both"),
    ]:
        with pytest.raises(ValueError, match=message):
            linear().fit(X, y, **arguments)
    with pytest.raises(ValueError, match="confidence cannot be given with group_probabilities"):
        linear(confidence=0.9).fit(X, y, group_probabilities=np.eye(2)[d] * 0.8 + 0.1)
    with pytest.raises(ValueError, match="min_ratio needs pos_label"):
        linear(min_ratio=0.8).fit(X, y + d, d)
    with pytest.raises(ValueError, match="nearest selection_rate is 0.[45]"):
        linear(selection_rate=0.3, max_gap=1).fit(X[["skill"]] > 0.5, y, d)
    with pytest.raises(NotFittedError, match="must be fitted already"):
        FairClassifier(FrozenEstimator(LogisticRegression())).fit(*small)
    with pytest.raises(ValueError, match=r"has the classes \[1, 2\], but y has \[0, 1\]"):
        FairClassifier(FrozenEstimator(LogisticRegression().fit(X, y + 1))).fit(*small)


def test_at_refuses_what_takes_a_new_fit(fitted):
    with pytest.raises(TypeError, match="cannot change 'adjustment_excludes'"):
        fitted.at(adjustment_excludes=["proxy"])


def test_a_ratio_and_a_rate_for_one_of_three_classes(biased, population):
    train = biased(20_000)  # which put the ratio within about ±.06

    def grades(rows):
        return np.array(["refuse", "refer", "accept"])[rows.y + (rows.X.skill > 1)]

    model = linear(min_ratio=0.8, selection_rate=0.2, pos_label="accept").fit(train.X, grades(train), train.d)
    accepted, d = model.predict(population.X) == "accept", population.d
    assert accepted.mean() == pytest.approx(0.2, abs=0.015)
    assert accepted[d == 0].mean() / accepted[d == 1].mean() == pytest.approx(0.8, abs=0.08)
    assert np.mean(grades(population)[accepted] == "accept") > 0.6
