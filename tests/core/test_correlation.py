import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hgr_plugins import ModalDecomposition, maximal_correlation

A, B, C = np.random.default_rng(0).normal(size=(3, 2000))


def correlated(rho):
    return rho * A + np.sqrt(1 - rho**2) * B


@pytest.mark.parametrize("rho", [0.3, -0.5, 0.9])
def test_gaussian(rho):
    result = maximal_correlation(A, correlated(rho))
    low, high = result.confidence_interval(0.99)
    assert result.statistic == pytest.approx(abs(rho), abs=0.05)
    assert low < abs(rho) < high < low + 0.15
    assert result.pvalue < 1e-6


@pytest.mark.parametrize("y", [A**2, np.cos(3 * A), np.where(abs(A) > 1, "far", "near")])
def test_functions_that_pearson_misses(y):
    result = maximal_correlation(A, y)
    assert result.statistic >= 0.95
    assert np.corrcoef(result.x_scores, result.y_scores)[0, 1] >= 0.95


def test_vectors_find_an_interaction():
    assert maximal_correlation(np.column_stack([A, B]), A * B).statistic > 0.9
    bits = pd.DataFrame({"a": A > 0, "b": np.where(B > 0, "u", "v")})
    assert maximal_correlation(bits, (A > 0) ^ (B > 0)).statistic > 0.99
    assert maximal_correlation(bits.assign(b=B), np.sign(A) * B).statistic > 0.9


@pytest.mark.parametrize("n_categories", [4, 150])
def test_categories_agree_with_the_table(n_categories):
    random = np.random.default_rng(0)
    x, other = random.integers(n_categories, size=(2, 40_000))
    y = np.where(random.random(len(x)) < 0.6, x, other)
    result = maximal_correlation(x, y, x_type="categorical", y_type="categorical")
    assert result.statistic == pytest.approx(0.6, abs=0.02)
    assert pd.Series(result.x_scores).groupby(x).agg(np.ptp).max() < 1e-9
    assert_allclose([result.x_scores.mean(), result.y_scores.var()], [0, 1], atol=1e-9)
    assert result.statistic <= ModalDecomposition().fit(x, y).correlations_[0]


def test_conditioning_removes_a_common_cause_and_reveals_a_hidden_link():
    x, y = C + A / 2, C**2 + B / 2
    assert maximal_correlation(x, y).statistic > 0.6
    assert maximal_correlation(x, y, given=C).statistic < 0.15
    flipped = np.sign(C) * correlated(0.7)
    assert maximal_correlation(A, flipped, given=C > 0).statistic == pytest.approx(0.7, abs=0.05)
    assert maximal_correlation(C + A, C + correlated(0.5), given=C).statistic == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("design", ["continuous", "categories", "conditional"])
def test_p_values_are_calibrated(design):
    results = []
    for seed in range(200):
        a, b, c = np.random.default_rng(seed).normal(size=(3, 300))
        x, y, given = {
            "continuous": (a, b, None),
            "categories": (a.round().astype(str), (3 * b).round().astype(str), None),
            "conditional": (a + c, b + c, c),
        }[design]
        results.append(tuple(maximal_correlation(x, y, given=given)))
    statistics, pvalues = np.transpose(results)
    assert statistics.mean() < 0.06
    assert 0.01 <= np.mean(pvalues < 0.05) <= 0.1
    assert 0.38 <= np.mean(pvalues < 0.5) <= 0.62


def test_result_ignores_scale_spelling_and_index():
    y = np.digitize(correlated(0.6), [-1, 0, 1])
    expected = tuple(maximal_correlation(A, y))
    words = pd.Series(np.array(list("zbqa"))[y], index=np.arange(2000)[::-1])
    for x, other in ((np.exp(A), words), (list(A * 1e-12), words.astype("category")), (A[:, None], y + 1.0)):
        assert_allclose(tuple(maximal_correlation(x, other)), expected)


def test_stated_type_overrides_the_guess():
    random = np.random.default_rng(0)
    codes = random.integers(90, size=4000)
    y = random.normal(size=90)[codes]
    assert (
        maximal_correlation(codes, y + random.normal(size=4000) / 10, x_type="categorical").statistic > 0.97
    )
    assert maximal_correlation(codes, y + random.normal(size=4000) / 10, x_type="continuous").statistic < 0.9


def test_constant_variable():
    with pytest.warns(UserWarning, match="y is constant"):
        assert tuple(maximal_correlation(A, np.ones(2000))) == (0, 1)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"y": B[1:]}, "x has 2000, y has 1999"),
        ({"y": np.r_[np.inf, B[1:]]}, "y has 1 infinite"),
        ({"given": np.r_[np.inf, B[1:]]}, "given has 1 infinite"),
        ({"x": A[:3], "y": B[:3]}, "at least 8"),
        ({"x_type": "ordinal"}, "x_type must be"),
        ({"x": ["a", "b"] * 1000, "x_type": "continuous"}, "not numbers"),
        ({"given": np.arange(2000).astype(str)}, "The limit is"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        maximal_correlation(**{"x": A, "y": B} | arguments)


@pytest.mark.parametrize(
    ("shape", "spread"),
    [
        (lambda c: 1, 0.06),
        (lambda c: np.exp(-((c - 0.5) ** 2)), 0.08),
        (lambda c: c.argsort().argsort() / len(c), 0.08),
    ],
    ids=["constant", "peak", "ramp"],
)
def test_the_interval_covers_the_largest_partial_correlation(shape, spread):
    results = []
    for seed in range(30):
        a, b, c = np.random.default_rng(seed).normal(size=(3, 500))
        rho = 0.2 + 0.3 * shape(c)
        y = rho * a + np.sqrt(1 - rho**2) * b + c**2
        results.append(maximal_correlation(a * np.exp(c / 2), y, given=c))
    low, high = np.transpose([result.confidence_interval() for result in results])
    assert np.mean((low <= 0.5) & (high >= 0.5)) >= 0.9 and np.mean(high - low) < 0.5
    assert np.std([result.statistic for result in results]) < spread
