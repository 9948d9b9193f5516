"""The search against planted cues, and against rows that have none."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest
from sklearn.metrics import adjusted_rand_score

from hgr_plugins import FairnessWarning
from hgr_plugins.shortcuts import find_shortcut


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"rates": (0.9, 0.8, 0.7, 0.6, 0.5, 0.4), "style": 1},
        {"n_classes": 5, "n_values": 5, "rates": (0.9, 0.7, 0.5), "style": 1},
        {"n_classes": 8, "n_values": 2},
        {"n_classes": 6, "n_values": 3},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("error")
def test_a_planted_cue_is_recovered(planted, settings):
    X, y, d, cue = planted(2000, **settings)
    found = find_shortcut(X, y, domains=d)
    assert found.status == "found" and found.pvalue < 0.01
    assert adjusted_rand_score(cue, found.cues) > 0.9
    counted = pd.crosstab([y, d], found.cues, normalize="index")
    assert_allclose(found.rates, counted)
    assert_allclose(found.score_rows(X), found.scores, atol=1e-8)
    new = planted(seed=1, **settings)
    assert adjusted_rand_score(new.cue, found.score_rows(new.X).argmax(axis=1)) > 0.9


def test_a_cue_that_reverses(planted):
    X, y, d, cue = planted(rates=(0.6, 0.6))
    X[d == 1, 10:12] = X[d == 1, 11:9:-1]
    assert adjusted_rand_score(cue ^ d, find_shortcut(X, y, domains=d).cues) > 0.9


@pytest.mark.parametrize("settings", [{"rates": (0.7, 0.7)}, {"rates": (0, 0, 0), "n_classes": 3}], ids=str)
def test_p_values_are_uniform_under_changes_of_style_and_shares(planted, settings):
    rows = (planted(200, seed, style=2, **settings) for seed in range(40))
    pvalues = np.array([find_shortcut(X, y, domains=d).pvalue for X, y, d, _ in rows])
    assert (pvalues < 0.05).mean() <= 0.1 and kstest(pvalues, "uniform").pvalue > 0.01


def test_copies_of_a_row_are_no_evidence(planted):
    X, y, d, _ = planted(300, rates=(0.7, 0.7))
    again = np.tile(np.arange(300), 10)
    once, often = find_shortcut(X, y, domains=d), find_shortcut(X[again], y[again], domains=d[again])
    assert (often.status, often.pvalue, len(often.cues)) == ("none", once.pvalue, 3000)


def test_equal_rows_of_discrete_columns_are_evidence(planted):
    X, y, d, cue = planted()
    found = find_shortcut(np.c_[X[:, :2] > 1, cue], y, domains=d)
    assert adjusted_rand_score(cue, found.cues) == 1


@pytest.mark.filterwarnings("error")
def test_classes_that_look_different_in_each_domain_are_style(planted):
    X, y, d, _ = planted(n_classes=5, rates=(0, 0, 0), strength=0)
    X += np.random.default_rng(1).normal(size=(5, 3, 24))[y, d] / 3
    found = find_shortcut(X, y, domains=d)
    assert (found.status, found.pvalue, found.cues.any()) == ("style", 1, False) and found.statistic > 10


def test_a_harder_domain_gives_no_cue(planted):
    X, y, d, _ = planted(strength=0)
    assert find_shortcut(X - np.eye(24)[y] * d[:, None], y, domains=d).status == "style"
    fainter = X - (np.eye(24)[y] - np.eye(24)[1 - y]) / 2 * d[:, None]  # and the domains' means stay equal
    with pytest.warns(FairnessWarning, match="one domain may be harder"):
        assert find_shortcut(fainter, y, domains=d).status == "unclear"


@pytest.mark.parametrize("held_out", range(4))
def test_real_domains_hold_no_cue(real_domains, held_out):
    for name, classes in (("office_surf", None), ("pacs", (held_out, 6)), ("pacs", (4, 5, held_out))):
        X, y, d = real_domains(name, held_out, classes)[0]
        assert find_shortcut(X, y, domains=d).status == "style"


@pytest.mark.parametrize("held_out, classes", [(0, (0, 4)), (1, (2, 5)), (2, (1, 6)), (3, range(7))])
def test_a_cue_on_top_of_real_domains_is_recovered(real_domains, held_out, classes):
    (X, y, d), random = real_domains("pacs", held_out, classes)[0], np.random.default_rng(held_out)
    cue = (y % 2) ^ (random.random(len(y)) > np.take([0.95, 0.9, 0.8], d))
    found = find_shortcut(X + np.outer(cue, random.normal(size=X.shape[1])) / 6, y, domains=d)
    assert adjusted_rand_score(cue, found.cues) > 0.9


def test_spelling_order_and_units_change_nothing(planted):
    X, y, d, _ = planted()
    expected, order = find_shortcut(X, y, domains=d), np.random.default_rng(0).permutation(len(y))
    labels, sites = np.array(["z", "a"])[y[order]], pd.Categorical(7 - d[order])
    found = find_shortcut(pd.DataFrame(1e6 * X[order] + 5, order), labels, domains=sites)
    assert found.statistic == pytest.approx(expected.statistic)
    assert_array_equal(found.cues, pd.factorize(expected.cues[order])[0])
    assert found.rates.index.tolist() == [("a", 6), ("a", 7), ("z", 6), ("z", 7)]


def test_a_class_that_a_domain_lacks(planted):
    X, y, d, cue = planted(n_classes=3, n_values=3)
    kept = (y != 2) | (d != 1)
    with pytest.warns(FairnessWarning, match="class 2 of y in 1 of domains"):
        found = find_shortcut(X[kept], y[kept], domains=d[kept])
    assert adjusted_rand_score(cue[kept], found.cues) > 0.9 and len(found.rates) == 5


@pytest.mark.parametrize(
    "change, cause",
    [
        (lambda X, y, d: (X, y, 0 * d), "domains has only one value"),
        (lambda X, y, d: (X, y, y), "no two domains have two classes in common"),
        (lambda X, y, d: (X[:60], y[:60], d[:60]), "too few rows: it takes 100"),
        (lambda X, y, d: (0 * X + 0.1, y, d), "X does not vary"),
    ],
)
def test_no_search_is_not_a_clean_result(planted, change, cause):
    X, y, d = change(*planted()[:3])
    with pytest.warns(FairnessWarning, match=cause):
        found = find_shortcut(X, y, domains=d)
    assert found.status == "not searched" and np.isnan(found.pvalue) and found.scores.shape == (len(y), 1)


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda X, y, d: (np.where(X > 7, np.nan, X), y, d), "X has .* missing"),
        (lambda X, y, d: (pd.DataFrame(X).assign(text="a"), y, d), "X must hold numbers"),
        (lambda X, y, d: (X, 0 * y, d), "y has only one class"),
        (lambda X, y, d: (X, X[:, 0], d), "y looks continuous"),
        (lambda X, y, d: (X, y, None), "domains is None"),
        (lambda X, y, d: (X, y, d[1:]), "domains has 999"),
        (lambda X, y, d: (X, y, np.where(d, np.nan, 0)), "domains has .* missing"),
        (lambda X, y, d: (X, y, X[:, 0]), "domains is continuous"),
        (lambda X, y, d: (X, y, np.arange(1000)), "domains has 1000 values"),
    ],
)
def test_bad_input(planted, change, message):
    X, y, d = change(*planted()[:3])
    with pytest.raises(ValueError, match=message):
        find_shortcut(X, y, domains=d)


def test_new_rows_must_have_the_same_columns(planted):
    X, y, d, _ = planted()
    frame = pd.DataFrame(X).add_prefix("x")
    found = find_shortcut(frame, y, domains=d)
    for other, message in ((frame.iloc[:, ::-1], "names and the order"), (X[:, 1:], "X has 23 features")):
        with pytest.raises(ValueError, match=message):
            found.score_rows(other)
