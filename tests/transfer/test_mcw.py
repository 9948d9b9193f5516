"""MCW on features, against known answers."""

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.neighbors import NearestCentroid
from sklearn.utils.estimator_checks import parametrize_with_checks

from hgr_plugins import MCWClassifier
from hgr_plugins.transfer import SourceRankingDisplay


def joined(parts):
    return np.hstack(list(parts.values()))


@parametrize_with_checks([MCWClassifier(), MCWClassifier(method="thesis")])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shots", [4, 500])
def test_correlations_agree_with_the_analysis_of_variance(task, shots):
    X, y = task(shots)
    ratio = f_classif(joined(X), y)[0] * 2 / (len(y) - 3)
    assert_allclose(MCWClassifier().fit(X, y).correlations_, np.sqrt(ratio / (1 + ratio)))


def test_the_thesis_rule_is_its_sum_over_features(task):
    X, y = task(6)
    x = joined(X) ** 2
    f = (x - x.mean(0)) / x.std(0)
    g = np.array([f[y == label].mean(0) for label in range(3)])
    g /= g.std(0)
    sigma = (f * g[y]).mean(0)
    model = MCWClassifier(method="thesis").fit(x, y)
    assert_allclose(model.correlations_, sigma)
    assert_array_equal(model.predict(x), (1 + (f * sigma) @ g.T).argmax(1))


def test_it_beats_logistic_regression_among_poor_sources(task):
    X_test, y_test = task(300, seed=99)
    gains = [
        MCWClassifier().fit(X, y).score(X_test, y_test)
        - LogisticRegression().fit(joined(X), y).score(joined(X_test), y_test)
        for X, y in (task(5, seed) for seed in range(10))
    ]
    assert np.mean(gains) > 0.03


def test_probabilities_are_as_good_as_those_of_the_true_model():
    random = np.random.default_rng(0)
    y = random.choice(3, 12_000, p=[0.6, 0.3, 0.1])
    # The means lie in a line, and the noise is correlated.
    x = np.outer(y, [1.5, 0, 0, 0]) + random.normal(size=(len(y), 4)) @ (np.eye(4) + 0.5)
    ours, truth = (
        log_loss(y[2000:], model.fit(x[:2000], y[:2000]).predict_proba(x[2000:]))
        for model in (MCWClassifier(priors="observed"), LinearDiscriminantAnalysis())
    )
    assert ours == pytest.approx(truth, abs=0.01)


@pytest.mark.filterwarnings("ignore:.*zero standard deviation")
@pytest.mark.parametrize("shots", [[1, 1, 2, 2, 3, 5, 10, 20, 50, 80], [3, 30] * 5, [1, 20] * 5])
def test_with_unequal_shots_it_beats_the_peers_that_count_classes_equally(shots):
    (X, y), scores = load_digits(return_X_y=True), []
    for random in map(np.random.default_rng, range(8)):
        few = [
            random.choice(np.flatnonzero(y == c), n, False) for c, n in enumerate(random.permutation(shots))
        ]
        train = np.isin(range(len(y)), np.concatenate(few))
        models = MCWClassifier(), NearestCentroid(), LogisticRegression(class_weight="balanced", max_iter=500)
        predictions = [model.fit(X[train], y[train]).predict(X[~train]) for model in models]
        scores.append([balanced_accuracy_score(y[~train], predicted) for predicted in predictions])
    assert np.mean(scores, 0).argmax() == 0


@pytest.mark.parametrize("shots", [[1, 30], [3, 60], [2, 2, 40, 40]])
def test_the_noise_in_a_small_classs_mean_does_not_count_against_it(shots):
    # The classes are alike but for their shots, so they should be predicted equally often.
    random, means, shares = np.random.default_rng(0), 4 * np.eye(len(shots), 300), []
    for _ in range(10):
        y, truth = (np.repeat(range(len(shots)), n) for n in (shots, 100))
        X, new = (means[labels] + random.normal(size=(len(labels), 300)) for labels in (y, truth))
        shares.append(np.mean(MCWClassifier().fit(X, y).predict(new) < len(shots) / 2))
    assert np.mean(shares) == pytest.approx(0.5, abs=0.12)


def test_roots_are_taken_of_a_long_tail_and_not_of_values_that_fill_a_range():
    random, y = np.random.default_rng(0), np.arange(40) % 2
    for X, linear in ((random.random((40, 9)), True), (random.exponential(size=(40, 9)), False)):
        odds = np.diff(np.log(MCWClassifier().fit(X, y).predict_proba([X[0], X[1], X[:2].mean(0)])))
        assert np.isclose(odds[:2].mean(), odds[2, 0]) == linear


def test_confidence_matches_accuracy_with_few_shots(task):
    X_test, y_test = task(300, seed=99)
    excess = []
    for X, y in (task(8, seed) for seed in range(10)):
        p = MCWClassifier().fit(X["weak"], y).predict_proba(X_test["weak"])
        excess.append(p.max(1).mean() - np.mean(p.argmax(1) == y_test))
    assert abs(np.mean(excess)) < 0.085


def test_ranking_and_selection(task):
    X, y = task(20)
    model = MCWClassifier(max_sources=2, max_features=5).fit(X, y)
    assert model.ranking_.index.tolist() == ["good", "weak", "noise"]
    assert model.ranking_["score"]["noise"] == pytest.approx(0, abs=0.1)
    assert set(np.flatnonzero(model.support_)) == set(np.argsort(-model.correlations_)[:5])
    assert model.ranking_["kept"].tolist() == [5, 0, 0]
    assert_allclose(model.predict_proba(X | {"noise": X["noise"] * 9}), model.predict_proba(X))
    display = SourceRankingDisplay.from_estimator(model, ax=Figure().subplots())
    assert [bar.get_width() for bar in display.bars_] == model.ranking_["score"].tolist()
    assert [label.get_text() for label in display.ax_.get_yticklabels()] == ["good", "weak", "noise"]


@pytest.mark.parametrize("method", ["whitened", "thesis"])
@pytest.mark.parametrize("shots", [5, 900])
def test_partial_fits_equal_one_fit(task, shots, method):
    X, y = task(shots)
    order = np.argsort(-y, kind="stable")  # so that the classes arrive one by one, and the last one first
    x, y = np.abs(joined(X))[order], y[order]
    model = MCWClassifier(source_sizes=[12, 12, 40], method=method)
    expected = model.fit(x, y).predict_proba(x)
    model = MCWClassifier(**model.get_params() | {"keep_rows": True})
    for rows in np.array_split(np.arange(len(y)), 7):
        model = pickle.loads(pickle.dumps(model.partial_fit(x[rows], y[rows])))
    assert_allclose(model.predict_proba(x), expected, atol=1e-5)


def test_a_class_without_rows_has_no_probability(task):
    X, y = task(5)
    p = MCWClassifier().partial_fit(X, y, classes=[-1, 0, 1, 2]).predict_proba(X)
    assert not p[:, 0].any()
    assert_allclose(p[:, 1:], MCWClassifier().fit(X, y).predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("method", ["whitened", "thesis"])
def test_a_prediction_does_not_depend_on_other_rows(task, method):
    X, y = task(5)
    model, x = MCWClassifier(method=method).fit(np.abs(joined(X)), y), joined(task(4, seed=1)[0])
    x[0] = np.abs(x[0])
    assert_allclose(np.vstack([model.predict_proba(row[None]) for row in x]), model.predict_proba(x))


def test_a_score_is_the_sum_of_squared_canonical_correlations():
    random, y = np.random.default_rng(0), np.arange(6000) % 2
    common, noise = 5 * random.normal(size=(2, 6000, 1))
    # No feature of the first source says much alone, but their difference has R² = 1/2.
    X = {
        "hidden": common + np.c_[2 * y + random.normal(size=6000), np.zeros(6000)],
        "plain": y[:, None] + noise / 5,
    }
    scores = MCWClassifier(max_sources=1).fit(X, y).ranking_
    assert scores["score"].to_dict() == pytest.approx({"hidden": 0.5, "plain": 0.2}, abs=0.02)
    assert scores["kept"].tolist() == [2, 0]


def test_at_one_shot_a_source_that_hardly_responds_counts_less(task):
    X_test, y_test = task(100, seed=99)

    def parts(X, level):
        return [X["good"], np.tile(X["noise"][:, :6], 4) + level]

    gains = [
        np.subtract(
            *(MCWClassifier().fit(parts(X, at), y).score(parts(X_test, at), y_test) for at in (-5, 0))
        )
        for X, y in (task(1, seed) for seed in range(10))
    ]
    assert np.mean(gains) > 0.1


@pytest.mark.parametrize("n_classes", [2, 7])
@pytest.mark.parametrize("level", [0, 0.4])
def test_at_one_shot_noise_costs_about_what_it_costs_logistic_regression(n_classes, level):
    random, costs = np.random.default_rng(0), []
    y = np.arange(40 * n_classes) % n_classes
    for _ in range(15):
        factors = random.normal(size=(n_classes, 8))[y] + random.normal(size=(len(y), 8))
        good = (factors @ random.normal(size=(8, 200)) + 3).clip(min=0)
        noise = good.std() * random.normal(level, size=good.shape)
        scores = [
            model.fit(x[:n_classes], y[:n_classes]).score(x[n_classes:], y[n_classes:])
            for x, sizes in ((good, [200]), (np.c_[good, noise], [200, 200]))
            for model in (MCWClassifier(source_sizes=sizes), LogisticRegression())
        ]
        costs.append(np.subtract(scores[:2], scores[2:]))
    ours, theirs = np.mean(costs, 0)
    assert ours < theirs + 0.03


def test_with_domains_a_direction_that_moves_between_them_counts_less():
    random = np.random.default_rng(0)
    y, site = np.arange(4000) % 2, np.repeat(["a", "b", "c", "new"], [1900, 50, 50, 2000])
    moves = np.select([site == name for name in ("a", "b", "c", "new")], [3, -3, 0, -3])
    X = random.normal(size=(4000, 2)) + np.c_[3 * y, moves * y]
    old = site != "new"
    pooled, by_domain = (MCWClassifier().fit(X[old], y[old], domains=d) for d in (None, site[old]))
    assert pooled.score(X[~old], y[~old]) < 0.6 and by_domain.score(X[~old], y[~old]) > 0.88  # of 0.93
    with pytest.raises(ValueError, match="partial_fit cannot add to a model that has domains"):
        by_domain.partial_fit(X, y)
    with pytest.raises(ValueError, match="domains has 4000"):
        MCWClassifier().fit(X[old], y[old], domains=site)


def test_with_domains_the_overall_size_of_counts_makes_no_difference(real_domains):
    (X, y, d), (new, truth, _) = real_domains("office_surf", 3)
    before, model = X.copy(), MCWClassifier().fit(X, y, domains=d)
    np.testing.assert_allclose(model.predict_proba(50 * new), model.predict_proba(new), atol=1e-6)
    assert model.score(new, truth) > MCWClassifier().fit(X, y).score(new, truth) and np.array_equal(X, before)
