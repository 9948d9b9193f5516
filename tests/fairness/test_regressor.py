"""FairRegressor on new rows, by SciPy's distance and against closed forms."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ks_2samp
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from hgr_plugins import FairnessWarning
from hgr_plugins.datasets import load_adult
from hgr_plugins.fairness import FairRegressor, FrontierDisplay, fairness_distance

from constrained import constrained


def distance(scores, d):
    pairs = combinations([scores[d == group] for group in np.unique(d)], 2)
    return max(ks_2samp(*pair, method="asymp").statistic for pair in pairs)


def price(X):
    return (X.skill + X.proxy + np.random.default_rng(0).normal(size=len(X))).to_numpy()


@pytest.fixture(scope="module")
def fitted(train):
    return FairRegressor(Ridge()).fit(train.X, price(train.X), train.d)


def test_the_bound_holds_at_every_threshold(fitted, population):
    X, _, d = population
    for bound in (0.02, 0.05, 0.3):
        model = fitted.at(max_gap=bound)
        assert bound - 0.01 < model.gap_ <= bound
        assert distance(model.predict(X), d) == pytest.approx(bound, abs=0.035)
    assert len(np.unique(fitted.predict(X))) > 0.98 * len(X)


def test_a_loose_bound_gives_the_regressors_own_predictions(fitted, train, small):
    own = Ridge().fit(train.X.to_numpy(), price(train.X))
    assert_allclose(fitted.at(max_gap=0.9).predict(small.X), own.predict(small.X.to_numpy()))
    frozen = FairRegressor(FrozenEstimator(own), max_gap=1).fit(small.X.to_numpy(), price(small.X), small.d)
    assert_array_equal(frozen.predict(train.X.to_numpy()), own.predict(train.X.to_numpy()))
    assert distance(frozen.at(max_gap=0.05).predict(train.X.to_numpy()), train.d) < 0.1  # from 600 rows


def test_where_the_group_shows_it_is_the_barycentre():
    """N(0, 1) and N(6, 9) meet at N(3, 4), and each row keeps its quantile."""
    random = np.random.default_rng(0)
    d, z = random.integers(2, size=6000), random.normal(size=6000)
    X = np.c_[6 * d + (1 + 2 * d) * z, d + random.normal(size=6000) / 20]
    model = FairRegressor(LinearRegression(), max_gap=0.02).fit(X, X[:, 0], d)
    assert np.abs(model.predict(X) - (3 + 2 * z)).mean() < 0.15


def test_a_risk_score(train, population):
    X, y, d = population
    model = FairRegressor().fit(*train)
    risk = model.predict(X)
    assert 0 <= risk.min() < risk.max() <= 1 and distance(risk, d) < 0.07 and roc_auc_score(y, risk) > 0.75
    assert risk.mean() == pytest.approx(y.mean(), abs=0.02)


def test_a_classifier_and_any_coding_of_two_values(small):
    X, y, d = small
    expected = FairRegressor(LogisticRegression()).fit(X, y, d).predict(X)
    words = pd.Categorical(np.where(y, "late", "paid"))
    with pytest.raises(ValueError, match="A risk score needs pos_label"):
        FairRegressor(LogisticRegression()).fit(X, words, d)
    model = FairRegressor(LogisticRegression(), pos_label="late").fit(X, words, d)
    assert_allclose(model.predict(X), expected, atol=1e-9)
    assert model.score(X, words) == pytest.approx(1 - np.mean((y - expected) ** 2) / y.var())
    assert_allclose(model.set_params(pos_label=None).fit(X, y == 1, d).predict(X), expected)
    assert_allclose(model.fit(X, y + 1, d).predict(X), expected + 1, atol=1e-6)
    own = LogisticRegression().fit(X, y == 1)
    frozen = FairRegressor(FrozenEstimator(own), max_gap=1).fit(X, y == 1, d)
    assert_allclose(frozen.predict(X), own.predict_proba(X)[:, 1])


def test_the_units_of_y_do_not_matter(small):
    X, y, d = small.X, price(small.X), small.d
    expected = FairRegressor().fit(X, y, d).predict(X)
    for unit in (2.0**-40, 2.0**140):
        assert_allclose(FairRegressor().fit(X, y * unit, d).predict(X) / unit, expected, atol=1e-6)


def test_several_attributes_partly_known(train, biased):
    def attributes(rows):
        return pd.DataFrame({"sex": rows.d, "old": 1 * (rows.X.noise + rows.X.skill / 4 > 0)})

    partly, new = attributes(train), biased(15_000, seed=1)
    partly["sex"] = partly["sex"].mask(partly.index % 4 == 0)
    model = FairRegressor(Ridge(), max_gap=0.1, missing_attribute="infer", n_folds=2)
    model.fit(train.X, price(train.X), partly)
    crossed, single = (one.predict(new.X) for one in (model, model.at(intersections=False)))
    groups = attributes(new)
    assert distance(crossed, 2 * groups.sex + groups.old) < 0.13
    assert max(distance(single, groups[name]) for name in groups) < 0.12
    assert np.var(single - price(new.X)) < np.var(crossed - price(new.X))


def test_the_bound_is_kept_where_rows_cannot_be_moved_apart(train, large, population):
    def coarse(rows):
        return rows.X[["skill", "proxy"]].round().clip(0, 1)

    with pytest.warns(FairnessWarning, match="constant: .* of the rows get one value"):
        model = FairRegressor(Ridge()).fit(coarse(train), price(train.X), train.d)
    assert distance(model.predict(coarse(population)), population.d) < 0.05
    steps = FairRegressor(DecisionTreeRegressor(max_depth=2)).fit(large.X, price(large.X), large.d)
    assert distance(steps.predict(population.X), population.d) < 0.065


def test_a_noisy_learner_is_counted_as_it_is_used(train, population):
    """With four folds, a mean of three trees would set the rule for one."""
    model = FairRegressor(DecisionTreeRegressor(), n_folds=4).fit(
        train.X[:3000], price(train.X[:3000]), train.d[:3000]
    )
    assert distance(model.predict(population.X[:10_000]), population.d[:10_000]) < 0.075


@pytest.mark.parametrize(
    "learner",
    [DecisionTreeRegressor(max_depth=6), RandomForestRegressor(10, max_depth=6)],
    ids=["tree", "forest"],
)
def test_a_final_model_unlike_those_of_the_folds_keeps_its_bound_and_its_stated_error(learner):
    """A rule that is chosen on the folds' scores has gaps of .11 to .12 here."""
    X, y = load_adult()
    d, y, gaps, errors = X.pop("sex").to_numpy(), (y == ">50K").to_numpy(float), [], []
    for seed in range(3):
        seen, new = np.split(np.random.default_rng(seed).permutation(len(y)), [8000])
        model = FairRegressor(learner).fit(X.iloc[seen], y[seen], d[seen])
        predicted, stated = model.predict(X.iloc[new]), model.frontier_.set_index("max_gap").mse[0.05]
        gaps.append(distance(predicted, d[new]))
        errors.append(np.mean((predicted - y[new]) ** 2) / stated)
    assert np.mean(gaps) < 0.07 and np.mean(errors) == pytest.approx(1, abs=0.04)


def test_fit_predict_of_a_shallow_tree_has_not_seen_the_rows(train):
    """On its own rows, such a tree has a correlation of about 0.2 with pure noise."""
    noise = np.random.default_rng(3).normal(size=len(train.d))
    model = FairRegressor(DecisionTreeRegressor(max_depth=6))
    assert abs(np.corrcoef(model.fit_predict(train.X, noise, train.d), noise)[0, 1]) < 0.04
    assert distance(model.fit_predict(train.X, price(train.X), train.d), train.d) <= 0.05 + 1e-9


@pytest.mark.parametrize("learner, least_auc", [(None, 0.89), (DecisionTreeClassifier(max_depth=6), 0.8)])
def test_adults_risk_score(learner, least_auc):
    X, y = load_adult()
    X, X_new, y, y_new, d, d_new = train_test_split(
        X.drop(columns="sex"), y == ">50K", X["sex"], random_state=0
    )
    risk = FairRegressor(learner).fit(X, y, d).predict(X_new)
    assert distance(risk, d_new.to_numpy()) < 0.08 and roc_auc_score(y_new, risk) > least_auc


def test_the_frontier_foretells_new_rows(fitted, population):
    X, d = population.X[:8000], population.d[:8000]
    frontier = fitted.frontier_
    shown = FrontierDisplay.from_estimator(fitted, X, price(X), sensitive_features=d)
    assert (frontier.gap <= frontier.max_gap).all() and frontier.mse.is_monotonic_decreasing
    assert shown.frontier.gap.between(frontier.gap_low - 0.02, frontier.gap_high + 0.02).all()
    assert_allclose(shown.frontier.mse, frontier.mse, rtol=0.08)
    assert (shown.ax_.get_xlabel(), shown.ax_.get_ylabel()) == ("Gap", "Mean squared error")


def test_the_metric_is_scipys_with_ties_weights_and_small_groups():
    random = np.random.default_rng(0)
    d, weights = random.choice(list("abc"), 400, p=[0.6, 0.35, 0.05]), random.integers(4, size=400)
    scores = (random.normal(size=400) + (d == "b") + 3 * (d == "c")).round(1)
    measured = fairness_distance(None, scores, sensitive_features=d, sample_weight=weights)
    assert measured == pytest.approx(distance(scores.repeat(weights), d.repeat(weights)))
    measured = fairness_distance(scores, scores, sensitive_features=d, min_group_size=0.1)
    assert measured == pytest.approx(distance(scores[d != "c"], d[d != "c"]))
    with pytest.raises(ValueError, match="y_pred must hold scores"):
        fairness_distance(None, d, sensitive_features=d)


@pytest.mark.parametrize(
    "target, settings, message",
    [
        (lambda X: np.full(len(X), 7.0), {}, "y is 7 in every row"),
        (lambda X: np.exp(6 * X.skill), {}, "y is heavy-tailed"),
        (lambda X: np.arange(len(X)) % 7, {"max_gap": 1}, "no better than a constant"),
    ],
)
def test_a_weak_promise_draws_a_warning_and_a_finite_result(small, target, settings, message):
    with pytest.warns(FairnessWarning, match=message):
        model = FairRegressor(**settings).fit(small.X, target(small.X), small.d)
    assert np.isfinite(model.predict(small.X)).all() and model.gap_ <= model.max_gap


def test_copied_columns_and_a_group_with_fewer_rows_than_columns(small):
    X = np.tile(small.X, 5)[:200]
    model = FairRegressor(LinearRegression()).fit(X, X[:, 0], ["rare"] * 3 + ["usual"] * 197)
    assert model.score(X, X[:, 0]) > 0.9 and model.gap_interval_.high > 0.7


def test_bad_input(small, fitted):
    X, y, d = small
    for model, target, message in [
        (FairRegressor(max_gap=5), y, "max_gap .* at most 1"),
        (FairRegressor("ridge"), y, "estimator must be an instance"),
        (FairRegressor(LogisticRegression()), X.skill, "is a classifier, so y must take two values"),
        (FairRegressor(), np.array(list("abc"))[y + d], "y must hold numbers"),
        (FairRegressor(), X.skill.mask(y == 0), "y.* missing"),
        (FairRegressor(), pd.to_timedelta(X.skill, "D"), "y holds times"),
        (FairRegressor(FrozenEstimator(Ridge().fit(X, X))), y, "one finite number for each"),
        (FairRegressor(FrozenEstimator(LogisticRegression().fit(X, y + 1))), y, "has the classes"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, target, d)
    with pytest.raises(NotFittedError, match="must be fitted already"):
        FairRegressor(FrozenEstimator(Ridge())).fit(*small)
    with pytest.raises(TypeError, match="cannot change 'min_ratio'"):
        fitted.at(min_ratio=0.8)


@parametrize_with_checks([FairRegressor(Ridge(alpha=0.01))])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@parametrize_with_checks(
    [FairRegressor(), constrained(FairRegressor)(max_gap=0.3)],
    expected_failed_checks=lambda model: {
        f"check_sample_weight_equivalence_on_{form}_data": "a repeated row changes the groups and the folds"
        for form in ("dense", "sparse")
        if type(model) is not FairRegressor
    },
)
def test_estimator_checks_with_the_default_learner(estimator, check):
    check(estimator)
