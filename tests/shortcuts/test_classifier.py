"""The classifier against the best rule without the cue, and among scikit-learn's tools."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from hgr_plugins import FairnessWarning
from hgr_plugins.shortcuts import ShortcutFreeClassifier, worst_group_accuracy


class WithDomains(ShortcutFreeClassifier):
    """scikit-learn's checks pass no domains. These put every other row into a second one."""

    def fit(self, X, y, sample_weight=None):
        shape = X.shape if hasattr(X, "shape") else np.asarray(X).shape
        return super().fit(X, y, domains=np.arange(shape[0] if shape else 1) % 2, sample_weight=sample_weight)


def repeated(estimator):
    forms = ("dense", "sparse") if isinstance(estimator, WithDomains) else ()
    return {f"check_sample_weight_equivalence_on_{form}_data": "a copy changes its domain" for form in forms}


@parametrize_with_checks([ShortcutFreeClassifier(), WithDomains()], expected_failed_checks=repeated)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "status, settings",
    [
        ("found", {}),
        ("given", {}),
        ("guessed", {}),
        ("found", {"n_values": 4, "style": 1}),
        ("found", {"n_classes": 5, "n_values": 5, "rates": (0.9, 0.7, 0.5), "style": 1}),
        ("given", {"n_classes": 6, "n_values": 3}),
    ],
    ids=str,
)
def test_it_nears_the_best_rule_that_ignores_the_cue(planted, status, settings):
    X, y, d, cue = planted(2000, **settings)
    given = {"found": {"domains": d}, "given": {"cues": cue}, "guessed": {}}[status]
    model = ShortcutFreeClassifier(guess=True, priors="equal").fit(X, y, **given)
    test = planted(10_000, 1, **settings | {"rates": (0,), "style": 0})
    n_classes, n_values = y.max() + 1, cue.max() + 1
    usual = (test.y - test.cue) % min(n_classes, n_values) == 0
    X_test = test.X + settings.get("style", 0)  # as in the first domain
    ours, plain, best = (
        worst_group_accuracy(test.y, decided, groups=usual)
        for decided in (
            model.predict(X_test),
            LogisticRegression().fit(X, y).predict(X_test),
            test.X[:, :n_classes].argmax(axis=1),
        )
    )
    assert model.shortcut_.status == status and ours > best - 0.04 > plain


def test_a_real_cue_in_pretrained_features(data_folder):
    with np.load(data_folder("embeddings") / "celeba.npz") as file:
        X, y, cue = file["x"], file["y"], file["cue"]
    random = np.random.default_rng(0)
    pools = [list(random.permutation(np.flatnonzero(2 * y + cue == cell))) for cell in range(4)]
    labels, d = np.arange(2400) % 2, np.arange(2400) // 1200
    cells = 2 * labels + (labels ^ (random.random(2400) > np.where(d, 0.8, 0.95)))
    train, test = [pools[cell].pop() for cell in cells], np.concatenate(pools)
    model = ShortcutFreeClassifier().fit(X[train], labels, domains=d)
    assert worst_group_accuracy(y[test], model.predict(X[test]), groups=np.c_[y, cue][test]) > 0.65


@pytest.mark.filterwarnings("error")
def test_without_a_shortcut_it_is_logistic_regression_in_any_units(planted):
    X, y, d, _ = planted(3000, rates=(0.7, 0.7), style=1)
    units = 10.0 ** np.linspace(-4, 4, 24)
    model = ShortcutFreeClassifier().fit(X * units, y, domains=d)
    assert model.shortcut_.status == "none"
    assert (
        np.abs(model.predict_proba(X * units) - LogisticRegression().fit(X, y).predict_proba(X)).mean() < 0.01
    )


def test_probabilities_are_calibrated_where_the_cue_says_nothing(planted):
    X, y, _, cue = planted(3000)
    test = planted(seed=1, rates=(0,)).X
    truth = 1 / (1 + np.exp(2 * (test[:, 0] - test[:, 1])))
    assert (
        np.abs(ShortcutFreeClassifier().fit(X, y, cues=cue).predict_proba(test)[:, 1] - truth).mean() < 0.03
    )


def test_noisier_labels_in_one_domain_do_not_remove_the_class(planted):
    X, y, d, true_class = planted()
    with pytest.warns(FairnessWarning, match="Nothing but the inferred cue predicts y"):
        model = ShortcutFreeClassifier().fit(X[:, 10:], y, domains=d)
    assert model.shortcut_.status == "unclear" and model.score(X[:, 10:], true_class) > 0.98


@pytest.mark.parametrize(
    "given, message, status",
    [
        (lambda y: {}, "neither domains nor cues", "not searched"),
        (lambda y: {"domains": 0 * y}, "domains has only one value", "not searched"),
        (lambda y: {"cues": 0 * y}, "cues has only one value", "none"),
        (lambda y: {"cues": y}, "cues occurs with only one class of y", "given"),
    ],
)
def test_warnings(planted, given, message, status):
    X, y, _, _ = planted(400)
    with pytest.warns(FairnessWarning, match=message):
        assert ShortcutFreeClassifier().fit(X, y, **given(y)).shortcut_.status == status


def test_nothing_is_removed_on_a_guess(planted):
    X, y, _, _ = planted()
    plain = LogisticRegression().fit(X, y).predict_proba(X)
    assert np.abs(ShortcutFreeClassifier().fit(X, y).predict_proba(X) - plain).mean() < 0.02


@pytest.mark.parametrize("settings, share", [({}, 0.05), ({"priors": "equal"}, 0.5)])
def test_probabilities_keep_the_class_shares_unless_asked(settings, share):
    random = np.random.default_rng(0)
    y = random.random(6000) < 0.05
    cue = y ^ (random.random(6000) < 0.2)
    X = random.normal(size=(6000, 2)) + np.c_[1.5 * y, 4 * cue]
    truth = 1 / (1 + (1 - share) / share * np.exp(-1.5 * (X[:, 0] - 0.75)))
    model = ShortcutFreeClassifier(**settings).fit(X, y, cues=cue)
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.15 * share


def test_domains_with_cues(planted):
    X, y, d, cue = planted()
    with pytest.raises(ValueError, match="domains or cues, not both"):
        ShortcutFreeClassifier().fit(X, y, domains=d, cues=cue)


@pytest.mark.parametrize("keyword", ["domains", "cues"])
def test_weights_are_copies_and_names_do_not_matter(planted, keyword):
    X, y, d, cue = planted()
    groups, weights = d if keyword == "domains" else cue, np.random.default_rng(0).integers(3, size=len(y))
    rows = np.repeat(np.arange(len(y)), weights)[::-1]
    expected = ShortcutFreeClassifier().fit(X[rows], y[rows], **{keyword: groups[rows]})
    labels, names = np.where(weights, np.array(["b", "a"])[y], "dropped"), np.where(weights, 5 - groups, 0)
    model = ShortcutFreeClassifier().fit(X, labels, sample_weight=weights / 8, **{keyword: names})
    assert model.shortcut_.status in ("found", "given") and model.classes_.tolist() == ["a", "b"]
    assert_allclose(model.predict_proba(X)[:, ::-1], expected.predict_proba(X), atol=1e-6)


def test_weights_can_undo_a_shortcut(planted):
    X, y, d, cue = planted(3000)
    weights = 1 / pd.Series(y).groupby([y, d, cue]).transform("size")
    assert ShortcutFreeClassifier().fit(X, y, domains=d, sample_weight=weights).shortcut_.status == "none"


def test_nothing_is_changed(planted):
    rows = planted()
    before = copy.deepcopy(rows)
    model = ShortcutFreeClassifier().fit(rows.X, rows.y, domains=rows.d)
    state = pickle.dumps(model)
    assert_array_equal(model.predict(rows.X), pickle.loads(state).predict(rows.X))
    assert pickle.dumps(model) == state
    np.testing.assert_equal(rows, before)


def test_routing_and_the_scorer(planted):
    X, y, d, cue = planted(1600)
    pipeline, groups = make_pipeline(StandardScaler(), ShortcutFreeClassifier()), np.c_[y, cue]
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(worst_group_accuracy).set_score_request(groups=True)
        params = {"domains": d, "groups": groups}
        score = cross_validate(pipeline, X, y, cv=KFold(2), scoring=scorer, params=params)["test_score"][0]
    pipeline.fit(X[800:], y[800:], shortcutfreeclassifier__domains=d[800:])
    assert pipeline[-1].shortcut_.status == "found"
    assert score == worst_group_accuracy(y[:800], pipeline.predict(X[:800]), groups=groups[:800])


def test_the_metric_is_the_lowest_of_scikit_learns_accuracies():
    true, decided, groups, weights = np.random.default_rng(0).integers(4, size=(4, 300))
    expected = min(
        accuracy_score(*(a[groups == g] for a in (true, decided)), sample_weight=weights[groups == g])
        for g in range(4)
    )
    groups[weights == 0] = 9
    assert worst_group_accuracy(true, decided, groups=groups, sample_weight=weights) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    "decided, groups, message",
    [
        (["0", "1"], [0, 1], "mix text and numbers"),
        ([0.2, 0.9], [0, 1], "y_pred looks continuous"),
        ([0, 1], [0, None], "groups has 1 missing"),
        ([0, 1], None, "groups must be"),
    ],
)
def test_the_metrics_bad_input(decided, groups, message):
    with pytest.raises(ValueError, match=message):
        worst_group_accuracy([0, 1], decided, groups=groups)
