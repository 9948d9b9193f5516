"""Cost grows gently with the classes, groups and rows. It is counted here, and timed in the benchmarks."""

import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from hgr_plugins import MCWClassifier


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
