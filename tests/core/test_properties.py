"""What must hold of the mathematics on any table or sample."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

from hgr_plugins import DiscreteFairClassifier, ModalDecomposition, maximal_correlation
from hgr_plugins.fairness import fairness_gap, fairness_hgr

CRITERIA = st.sampled_from(["independence", "separation", "sufficiency"])
SEEDS = st.integers(0, 2**32 - 1)


def tables(*sides, least=0):
    shapes = st.tuples(*(st.integers(2, side) for side in sides))
    return arrays(int, shapes, elements=st.integers(least, 9), fill=st.nothing()).filter(np.any)


def cells(table):
    """Return the coordinates of each cell, and its count."""
    return *(axis.ravel() for axis in np.indices(table.shape)), table.ravel()


def rows(table):
    *axes, counts = cells(table)
    return [np.repeat(axis, counts) for axis in axes]


def correlations(x, y, solver="svd", **options):
    return ModalDecomposition(4, solver=solver).fit(x, y, **options).correlations_


@given(tables(5, 5))
def test_correlations_descend_from_at_most_one_and_bound_pearsons(table):
    x, y = rows(table)
    assume(np.ptp(x) and np.ptp(y))
    found = correlations(x, y)
    assert (np.diff([1, *found, 0]) <= 1e-9).all()
    assert found[0] >= abs(np.corrcoef(x, y)[0, 1]) - 1e-9


@given(tables(5, 5), st.permutations("abcde"))
def test_correlations_are_symmetric_and_ignore_labels(table, names):
    x, y = rows(table)
    assert_allclose(correlations(y, np.take(names, x)), correlations(x, y), atol=1e-7)


@given(tables(5, 5))
def test_merging_categories_cannot_raise_a_correlation(table):
    x, y = rows(table)
    assert (correlations(x // 2, y) <= correlations(x, y) + 1e-7).all()


@given(tables(5, 5))
def test_ace_equals_the_svd(table):
    assert_allclose(correlations(*rows(table), "ace"), correlations(*rows(table)), atol=1e-6)


@given(tables(5, 5))
def test_weights_equal_repeated_rows_in_the_modes(table):
    x, y, counts = cells(table)
    assert_allclose(correlations(x, y, sample_weight=counts), correlations(*rows(table)), atol=1e-7)


@pytest.mark.parametrize("metric", [fairness_gap, fairness_hgr])
@given(table=tables(2, 2, 4, least=1), criterion=CRITERIA)
def test_metrics_are_bounded_and_weights_equal_repeated_rows(metric, table, criterion):
    y, decided, d, counts = cells(table)
    weighed = metric(y, decided, sensitive_features=9 - d, criterion=criterion, sample_weight=counts)
    y, decided, d = rows(table)
    assert 0 <= weighed <= 1
    assert weighed == pytest.approx(metric(y, decided, sensitive_features=d, criterion=criterion), abs=1e-7)


@given(tables(4, 2, 3, least=1), CRITERIA, st.floats(0, 5))
def test_weights_equal_repeated_rows_in_the_discrete_classifier(table, criterion, strength):
    def probabilities(x, y, d, counts=None):
        model = DiscreteFairClassifier(criterion=criterion, strength=strength)
        return model.fit(x[:, None], y, d, counts).predict_proba(np.arange(len(table))[:, None])

    assert_allclose(probabilities(*cells(table)), probabilities(*rows(table)), atol=1e-6)


@given(SEEDS, st.floats(-2, 2), st.sampled_from([np.exp, np.cbrt, np.negative, lambda x: 1e6 * x + 3]))
def test_the_estimate_is_bounded_symmetric_and_ignores_monotone_maps(seed, slope, monotone):
    x, noise = np.random.default_rng(seed).normal(size=(2, 200))
    y = slope * x**2 + noise
    result = maximal_correlation(x, y)
    assert 0 <= result.statistic <= 1 and 0 <= result.pvalue <= 1
    assert maximal_correlation(monotone(x), y).statistic == pytest.approx(result.statistic, abs=1e-6)
    assert maximal_correlation(y, x).statistic == pytest.approx(result.statistic, abs=1e-6)


@given(tables(5, 5, least=1), st.permutations("abcde"))
def test_the_estimate_ignores_labels(table, names):
    x, y = (np.tile(axis, 2) for axis in rows(table))
    renamed = maximal_correlation(pd.Series(np.take(names, x)), y)
    assert renamed.statistic == pytest.approx(maximal_correlation(x, y).statistic, abs=1e-6)
