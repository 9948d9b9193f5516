import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, precision_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from hgr_plugins import FairClassifier
from hgr_plugins.fairness import (
    CoverageDisplay,
    MarginDisplay,
    SelectiveClassifier,
    confidence,
    coverage_curves,
    margins,
    selective_areas,
)


def scored(n_rows, calibrated=True):
    """Groups with different scores. Unless calibrated, group 1's high scores are mostly wrong."""
    random = np.random.default_rng(0)
    d = random.integers(2, size=n_rows)
    logits = random.normal(0.5 - d, 2 - 0.5 * d)
    truth = logits if calibrated else np.where((d == 1) & (logits > 1), -logits, logits)
    return random.random(n_rows) < expit(truth), expit(logits), d


def test_confidence_and_margins():
    assert_allclose(confidence([0.5, 0.1, 0.9]), [0, np.log(3), np.log(3)])
    assert np.isfinite(confidence([[0, 1, 0]])).all()
    assert_allclose(margins(["no", "yes"], [0.9, 0.9]), [-np.log(3), np.log(3)])


@pytest.mark.parametrize("calibrated", [True, False])
def test_theorem_4_calibration_by_group_makes_every_curve_monotone(calibrated):
    y, proba, d = scored(400_000, calibrated)
    curves = coverage_curves(y, proba, sensitive_features=d, min_coverage=0.1)
    by_group = curves.groupby("group")[["accuracy", "precision"]]
    assert (by_group.diff(5).max().max() < 0) == calibrated
    assert (by_group.last().min().min() > 0.5) == calibrated


def test_curves_and_areas_agree_with_scikit_learn():
    y, proba, d = scored(3000, calibrated=False)
    curves = coverage_curves(y, proba, sensitive_features=d, min_coverage=0.2)
    accuracies, gaps = [], []
    for point in curves[curves["group"] == "1"].iloc[::11].itertuples():
        kept = confidence(proba) >= point.threshold
        assert kept.mean() == pytest.approx(point.coverage, abs=1e-3)
        precisions = [precision_score(y[kept & (d == g)], proba[kept & (d == g)] > 0.5) for g in (0, 1)]
        assert point.precision == pytest.approx(precisions[1])
        accuracies.append(accuracy_score(y[kept], proba[kept] > 0.5))
        gaps.append(np.ptp(precisions))
    sampled = curves[curves["coverage"].isin(curves["coverage"].unique()[::11])]
    assert selective_areas(sampled) == pytest.approx((np.mean(accuracies), np.mean(gaps), 1))


def test_a_group_that_is_never_selected_is_not_compared():
    y, proba, d = scored(500)
    assert selective_areas(coverage_curves(y, proba * (1 - d), sensitive_features=d))[1:] == (0, 0)


def test_the_classifier_abstains_at_the_chosen_coverage(train, population):
    X, y, _ = population
    frozen = FrozenEstimator(LogisticRegression().fit(X[:500], y[:500]))
    for model in (
        SelectiveClassifier(frozen, coverage=0.6).fit(train.X, train.y),
        SelectiveClassifier(FairClassifier(LogisticRegression(), max_gap=0.5), coverage=0.6).fit(
            train.X, train.y, sensitive_features=train.d
        ),
    ):
        decisions = model.decide(X)
        assert decisions.count() / len(X) == pytest.approx(0.6, abs=0.04)
        assert (decisions == y).mean() > model.score(X, y) + 0.05


def test_the_plots_show_each_group_by_its_own_name():
    y, proba, d = scored(500)
    names = np.where(d, "$a^$", "_b")
    display = CoverageDisplay.from_predictions(y, proba, sensitive_features=names)
    assert_array_equal(
        display.axes_[1].lines[1].get_ydata(), display.curves.query("group == '_b'")["precision"]
    )
    other = MarginDisplay.from_predictions(y, proba, sensitive_features=names)
    other.figure_.canvas.draw()
    assert [text.get_text() for text in other.ax_.get_legend().get_texts()] == ["$a^$", "_b"]


@pytest.mark.parametrize(
    "change, message",
    [
        ({"proba": [2.0, -1.0]}, "softmax"),
        ({"proba": [0.5, np.nan]}, "proba has 1 missing"),
        ({"y_true": [1, 1]}, "labels=estimator.classes_"),
        ({"pos_label": 2}, "pos_label=2"),
        ({"min_coverage": 0}, "min_coverage is a share"),
        ({"sensitive_features": [0]}, "sensitive_features has 1"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        coverage_curves(**{"y_true": [0, 1], "proba": [0.2, 0.7], "sensitive_features": [0, 1]} | change)


@parametrize_with_checks([SelectiveClassifier(LogisticRegression())])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_attribute_is_routed(small):
    model = SelectiveClassifier(FairClassifier(LogisticRegression(), strength=10))
    expected = model.fit(small.X, small.y, sensitive_features=small.d).predict_proba(small.X)
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(model).fit(small.X, small.y, sensitive_features=small.d)
        np.testing.assert_array_equal(pipeline.predict_proba(small.X), expected)
