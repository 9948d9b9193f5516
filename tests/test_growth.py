"""Cost grows gently with the classes, groups and rows. It is counted here, and timed in the benchmarks."""

import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls
from scipy.spatial import KDTree
from scipy.special import digamma
from sklearn.naive_bayes import GaussianNB

from hgr_plugins import FairClassifier, MCWClassifier, fairness
from hgr_plugins.core import mutual_information
from hgr_plugins.fairness._metrics import _rates
from hgr_plugins.fairness._rules import _dual, _multipliers


def module_of(name):
    return sys.modules[name.__module__]


def peak_bytes(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def clusters(n_classes, rows_each, seed=0):
    y = np.arange(n_classes * rows_each) % n_classes
    means = np.random.default_rng(99).normal(size=(n_classes, 16))
    return means[y] + 0.6 * np.random.default_rng(seed).normal(size=(len(y), 16)), y


@pytest.fixture
def smallest_sample(monkeypatch):
    """Bring to hundreds of classes the sampling that thousands get."""
    rule = MCWClassifier().fit(*clusters(2, 20))._rule
    monkeypatch.setattr(module_of(rule), "_MAX_SCORES", 0, raising=False)


@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
def test_mcw_learns_many_classes_without_scoring_every_row(learn, smallest_sample):
    X, y = clusters(1000, 5)
    model = MCWClassifier()
    assert peak_bytes(lambda: getattr(model, learn)(X, y)) < len(y) * 1000 * 8
    X, y = clusters(1000, 2, seed=1)
    probabilities = model.predict_proba(X)
    accuracy = np.mean(probabilities.argmax(axis=1) == y)
    assert accuracy > 0.7
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)


def test_mcw_predicts_without_a_matrix_of_all_rows_by_all_classes():
    model = MCWClassifier().fit(*clusters(2000, 1))
    X = clusters(2000, 6, seed=1)[0]
    assert peak_bytes(lambda: model.predict(X)) < len(X) * 2000 * 8 / 2


@pytest.mark.parametrize("method", ["whitened", "thesis"])
def test_mcw_predicts_in_batches_what_it_predicts_for_one_row(method):
    X, y = clusters(2000, 1)
    model = MCWClassifier(method=method).fit(X, y)
    rows = [0, 999, 1000, 1999]
    alone = np.vstack([model.predict_proba(X[[row]]) for row in rows])
    np.testing.assert_allclose(model.predict_proba(X)[rows], alone, atol=1e-12)
    np.testing.assert_array_equal(model.predict(X)[rows], alone.argmax(axis=1))


def test_mcw_samples_the_same_rows_however_they_arrive(smallest_sample):
    X, y = clusters(200, 7)
    whole = MCWClassifier().fit(X, y)
    parts = MCWClassifier().partial_fit(X[:1100], y[:1100]).partial_fit(X[1100:], y[1100:])
    np.testing.assert_allclose(parts.predict_proba(X), whole.predict_proba(X), atol=1e-6)


def test_mcw_correlations_are_those_of_the_class_means():
    X, y = clusters(300, 8)
    fitted = pd.DataFrame(X).groupby(y).transform("mean")
    np.testing.assert_allclose(MCWClassifier().fit(X, y).correlations_, fitted.std(ddof=0) / X.std(axis=0))


def variables(n_rows):
    """Return x, y and a condition of each kind. Floats are continuous, and the rest categorical."""
    random = np.random.default_rng(0)
    a, b, c, d = random.normal(size=(4, n_rows))
    return {
        "continuous": (a, a + b, c),
        "discrete": (a > 0, a + b > 0, c > 0),
        "mixed": (a + b, a > 0, c),
        "within categories": (a, a + b, c > 0),
        "rare categories": (np.argsort(np.argsort(a)) // 4, a + b, c > 0),
        "tied": (a.round(1), (a + b).round(1), c.round()),
        "half zero": (a.clip(min=0), a + b, c.clip(min=0)),
        "constant": (a, a + b, np.zeros(n_rows)),
        "two columns": (np.c_[a, d], a + b, c > 0),
        "three columns, half zero": (np.c_[a, b, d] * (c > 0)[:, None], a + b, c.round()),
    }


def kind_of(values):
    return "continuous" if values.dtype == float else "categorical"


def information(x, y, given, **settings):
    condition = {} if given is None else {"given": given, "given_type": kind_of(given)}
    return mutual_information(x, y, x_type=kind_of(x), y_type=kind_of(y), **condition, **settings)


def all_distances(values):
    if kind_of(values) == "categorical":
        return np.where(values[:, None] == values, 0, np.inf)
    columns = [(column - column.mean()) / (column.std() or 1) for column in np.atleast_2d(values.T)]
    return np.max([np.abs(column[:, None] - column) for column in columns], axis=0)


@pytest.mark.parametrize("n_neighbors", [1, 5])
@pytest.mark.parametrize("conditional", [False, True])
@pytest.mark.parametrize("kind", variables(1))
def test_information_equals_a_count_over_all_pairs(kind, conditional, n_neighbors):
    x, y, given = variables(256)[kind]
    a, b, c = map(all_distances, (x, y, given if conditional else np.zeros(256)))
    nearest = np.sort(np.max([a, b, c], axis=0))[:, : n_neighbors + 1]
    radii = np.nan_to_num(nearest, posinf=0).max(axis=1, keepdims=True)

    def log_count(*parts):
        distances = np.max(parts, axis=0)
        return digamma(((distances < radii) | (distances == 0)).sum(axis=1)).mean()

    expected = log_count(a, b, c) + log_count(c) - log_count(a, c) - log_count(b, c)
    found = information(x, y, given if conditional else None, n_neighbors=n_neighbors)
    assert found == pytest.approx(max(expected, 0), abs=1e-12)


@pytest.mark.parametrize(
    "kind, conditional",
    [("continuous", False), ("continuous", True), ("mixed", True), ("three columns, half zero", False)],
)
def test_information_visits_few_points_for_each_row(kind, conditional, monkeypatch):
    visited = []

    class Counting(KDTree):
        def query_ball_point(self, *arguments, **settings):
            counts = super().query_ball_point(*arguments, **settings)
            visited.append(counts.sum())
            return counts

    monkeypatch.setattr(module_of(mutual_information), "KDTree", Counting)
    x, y, given = variables(5000)[kind]
    information(x, y, given if conditional else None)
    assert sum(visited) < 20 * 5000


@pytest.mark.filterwarnings("ignore::hgr_plugins.FairnessWarning")
def test_many_groups_take_few_trees():
    X, groups = clusters(30, 12)
    model = FairClassifier(n_folds=3, max_gap=1).fit(X[:, :2], X[:, 0] > 0, groups.astype(str))
    assert max(one.fitted.n_iter_ for one in model._model.ensembles[1].models) < 12


@pytest.mark.filterwarnings("ignore::hgr_plugins.FairnessWarning")
def test_most_steps_need_no_least_squares(monkeypatch):
    calls = []
    monkeypatch.setattr(_dual, "nnls", lambda *a, **k: calls.append(1) or nnls(*a, **k))
    X, y = clusters(12, 100)
    FairClassifier(GaussianNB()).fit(X[:, :4], y, X[:, 0] + X[:, 5] > 0)
    assert len(calls) < 10


@pytest.mark.parametrize("guesses", [0, 30])
@pytest.mark.parametrize("allowed", [0, 0.5])
def test_the_multipliers_meet_the_conditions_of_an_optimum(allowed, guesses, monkeypatch):
    monkeypatch.setattr(_dual, "_GUESSES", guesses)
    random = np.random.default_rng(0)
    curvature, excess = np.cov(random.normal(size=(20, 60))), random.normal(size=20)
    found = _dual._solve_dual(curvature, excess, allowed, np.ones(20))
    left = excess - curvature @ found - _dual._SLACK * found
    np.testing.assert_allclose(left[found != 0], allowed * np.sign(found[found != 0]), atol=1e-7)
    assert np.abs(left).max() < allowed + 1e-7


@pytest.mark.parametrize("n_classes", [3, 12])
def test_the_response_foretells_how_the_decisions_move_with_the_rule(n_classes):
    """The finite differences are those of hard decisions, so they know nothing of the smoothing."""
    random = np.random.default_rng(0)
    posteriors = random.dirichlet(np.ones(2 * n_classes), 100_000)
    rule = np.repeat(np.eye(n_classes), 2, axis=0)
    step = 0.02 * random.normal(size=rule.shape)

    def table(rule):
        return np.eye(n_classes)[(posteriors @ rule).argmax(axis=1)].T @ posteriors

    expected = (table(rule + step) - table(rule - step)).ravel() / 2
    response, _ = _multipliers._response(posteriors, posteriors @ rule, np.ones(len(posteriors)))
    # Thousands of rows change their class. Sampling and smoothing leave an error of 1 to 6%.
    assert np.linalg.norm(response @ step.T.ravel() - expected) < 0.1 * np.linalg.norm(expected)


@pytest.mark.parametrize("name", ["independence", "separation", "sufficiency"])
def test_the_gradients_of_the_rates_equal_finite_differences(name):
    criterion = fairness.read_criterion(name)
    table = np.random.default_rng(0).uniform(1, 2, size=(3, 3, 2))
    steps = 1e-6 * np.eye(table.size).reshape(-1, *table.shape)
    up, down = (_rates.group_rates(table + sign * steps, criterion)[0] for sign in (1, -1))
    expected = (up - down).reshape(table.size, -1) / 2e-6
    np.testing.assert_allclose(_rates.rate_gradients(table, criterion).toarray(), expected, atol=1e-8)
