"""The detector and its loss, against known answers."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from sklearn.cluster import KMeans
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import parametrize_with_checks
from torch import nn

from hgr_plugins.outliers import ClusterLoss, HGROutlierDetector, false_alarm_report

pytestmark = pytest.mark.filterwarnings("ignore:With .* held-out rows")


def quick(module=None, **settings):
    return HGROutlierDetector(module, **{"epochs": 10, "lr": 0.01, "n_clusters": 6} | settings)


def auroc(detector, inliers, outliers):
    scores = [detector.score_samples(rows) for rows in (inliers, outliers)]
    return roc_auc_score(np.repeat([1, 0], [len(inliers), len(outliers)]), np.concatenate(scores))


@parametrize_with_checks([quick(epochs=1)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("shift", [-3, 4, 1000])
def test_distant_rows_are_outliers(blobs, shift, labelled):
    X, y = blobs(400)
    assert auroc(quick().fit(X, y if labelled else None), blobs(300, 1)[0], blobs(300, 2, shift)) > 0.98


def test_unlabelled_embeddings_are_scored_no_worse_than_by_their_neighbours():
    random = np.random.default_rng(0)
    kinds, styles = random.random((160, 120)), random.normal(size=(4, 120))

    def embedded(some, n_rows):  # many small kinds, under a few strong styles, at any length
        rows = random.choice(some, n_rows) + 0.25 * random.normal(size=(n_rows, 4)) @ styles
        return (rows + 0.3 * random.normal(size=rows.shape)) * random.uniform(0.5, 2, (n_rows, 1))

    X, inliers, outliers = embedded(kinds[:80], 1200), embedded(kinds[:80], 300), embedded(kinds[80:], 300)
    distances = NearestNeighbors(metric="cosine").fit(X).kneighbors(np.r_[inliers, outliers])[0][:, -1]
    detector = quick(epochs=2).fit(X)
    assert auroc(detector, inliers, outliers) > max(0.9, roc_auc_score(np.arange(600) >= 300, distances))
    assert (detector.predict(1000 * inliers) == -1).all()  # which no angle shows


@pytest.fixture(scope="module")
def embedded():
    """Draw embeddings of some classes. In a new domain they have another style, and lie further apart."""
    random = np.random.default_rng(0)
    means, styles = random.normal(size=(6, 120)), random.normal(size=(2, 120))

    def draw(classes, n_rows, domain=0):
        y = np.resize(classes, n_rows)
        rows = 0.3 * (1 + domain) * means[y] + 0.5 * styles[domain] + random.normal(size=(n_rows, 120))
        return np.c_[normalize(rows), np.zeros((n_rows, 20))], y  # some units never fire

    return draw


@pytest.mark.parametrize("given", ["classes", "outliers", "head", "images"])
def test_one_score_finds_new_classes_and_new_domains(embedded, given):
    (X, y), new = embedded(range(4), 800), [embedded([4], 300)[0], embedded(range(4), 300, 1)[0]]
    inliers, settings, shape = embedded(range(4), 300)[0], {}, (-1, 2, 70) if given == "images" else (-1, 140)
    if given in ("head", "images"):
        head, fitted = nn.Linear(140, 4).double(), LogisticRegression(C=100).fit(X, y)
        head.load_state_dict({"weight": torch.tensor(fitted.coef_), "bias": torch.tensor(fitted.intercept_)})
        settings = {"module": nn.Sequential(nn.Flatten(), head), "epochs": 0}
    known = embedded([5], 200)[0] if given == "outliers" else None
    detector, plain = quick(**settings).fit(X.reshape(shape), y, known), quick(epochs=1).fit(X)
    for rows in new:
        assert (
            auroc(detector, inliers.reshape(shape), rows.reshape(shape)) > auroc(plain, inliers, rows) - 0.05
        )


def test_labels_do_not_hide_the_photos_of_pacs(real_domains):
    (X, y, _), (photos, _, _) = real_domains("pacs", 2)
    train, test = np.split(np.random.default_rng(0).permutation(len(y))[:1500], [1000])
    assert auroc(HGROutlierDetector(epochs=10).fit(X[train], y[train]), X[test], photos[::3]) > 0.88


def test_the_hgr_term_is_in_the_thesiss_loss_and_not_in_the_default(blobs):
    (X, y), known = blobs(200), blobs(50, 1, 0)
    assert not quick().fit(X, y).history_["penalty"].any()
    written, stated = (quick(outlier_term="thesis", strength=s).fit(X, y, known) for s in (None, 1))
    assert written.history_["penalty"].any() and written.history_.equals(stated.history_)


def test_known_outliers_help_and_the_classifier_stays_usable(blobs):
    (X, y), (X_test, y_test), near = blobs(600), blobs(600, 1), blobs(600, 2, -0.3)
    plain, exposed = quick().fit(X, y), quick().fit(X, y, outliers=blobs(300, 3, -0.3))
    assert auroc(exposed, X_test, near) > auroc(plain, X_test, near) + 0.03
    assert np.mean(exposed.classify(X_test) == y_test) > 0.94  # the best possible is 0.97


def test_the_false_alarm_rate_holds_on_new_rows(blobs):
    detector, new = quick(validation_fraction=0.9, epochs=40).fit(*blobs(3000)), blobs(5000, 1)[0]
    for score_type in ("auto", "softmax", "energy", "cluster"):
        for rate in (0.02, 0.2):
            flags = detector.set_params(score_type=score_type, false_alarm_rate=rate).predict(new)
            assert np.mean(flags == -1) == pytest.approx(rate, abs=3.5 * (rate / 1750) ** 0.5)


def test_too_few_rows_for_the_rate_draw_a_warning(blobs):
    with pytest.warns(UserWarning, match="at least 1/11"):
        quick().fit(*blobs(40)).predict(blobs(5)[0])


def test_a_trained_module_is_scored_as_it_is(blobs):
    module, (X, y) = nn.Linear(8, 3).double(), blobs(100)
    logits = module(torch.tensor(X)).detach().numpy()
    detector = quick(module, epochs=0, score_type="energy").fit(X, y)
    assert_allclose(detector.score_samples(X), logsumexp(logits, axis=1))
    assert_allclose(
        detector.set_params(score_type="softmax").score_samples(X), softmax(logits, axis=1).max(1)
    )


@pytest.mark.parametrize("outlier_term", ["exposure", "thesis"])
def test_a_copy_of_the_users_network_is_trained_on_images(blobs, device, outlier_term):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Conv2d(2, 24, 2), nn.BatchNorm2d(24), nn.ReLU(), nn.Flatten(), nn.Linear(24, 3))
    state, (X, y) = copy.deepcopy(module.state_dict()), blobs(400)
    X, known, new = (x.reshape(-1, 2, 2, 2) for x in (X, blobs(200, 1, -1), blobs(200, 2, -1)))
    detector = quick(module, outlier_term=outlier_term, device=device, epochs=20).fit(X, y, outliers=known)
    assert np.mean(detector.classify(X) == y) > 0.9
    assert auroc(detector, X, new) > 0.9
    assert module.training
    torch.testing.assert_close(module.state_dict(), state, rtol=0, atol=0)


def test_the_loss_is_half_the_squared_correlations_with_the_clusters(blobs, monkeypatch):
    monkeypatch.setattr("hgr_plugins.outliers._loss._RIDGE", 1e-9)
    X, y = blobs(900)
    members = np.eye(3)[KMeans(3, random_state=0).fit_predict(X)]
    explained = LinearRegression().fit(X, members).predict(X).var(0) / members.mean(0)
    loss = ClusterLoss(3, recluster_rows=900)(torch.zeros(900, 3), torch.tensor(X), torch.tensor(y))
    assert loss.item() == pytest.approx(np.log(3) - explained.sum() / 2 / 3, abs=2e-3)


def test_the_report_counts_each_groups_alarms(blobs):
    detector = quick().fit(*blobs(400))
    X = np.vstack([blobs(100, 1)[0], blobs(50, 2, 9)])
    groups = pd.Series(["usual"] * 100 + ["unseen"] * 50, index=np.arange(150)[::-1], name="kind")
    report = false_alarm_report(detector, X, sensitive_features=groups)
    assert_allclose(report.loc["unseen"], [50, 50, 1, 50 / (50 + 1.96**2), 1], atol=1e-4)
    assert report.loc["usual", "alarms"] == np.sum(detector.predict(X[:100]) == -1)


@pytest.mark.parametrize("scale", [0.001, 1000])
def test_scale_and_spelling_change_nothing(blobs, scale):
    (X, y), names = blobs(200), np.array(["pear", "apple", "fig"])
    clean = quick().fit(X, y)
    frame = pd.DataFrame(X * scale, index=np.arange(200) + 1000).add_prefix("x")
    detector = quick().fit(frame, pd.Series(names[y], dtype="category"))
    assert_allclose(detector.score_samples(frame), clean.score_samples(X), atol=1e-3)
    assert_array_equal(detector.classify(frame), names[clean.classify(X)])


@pytest.mark.parametrize("scale", [0.001, 1000])
@pytest.mark.parametrize("n_rows", [12, 60])
def test_few_rows_of_many_features_still_separate(n_rows, scale):
    def draw(n, shift):
        return scale * np.hstack([random.normal(shift, size=(n, 200)), np.ones((n, 5))])

    random = np.random.default_rng(0)
    detector = HGROutlierDetector(epochs=10).fit(draw(n_rows, 0), np.arange(n_rows) % 2)
    assert auroc(detector, draw(100, 0), draw(100, 2)) > 0.95


def test_rows_that_are_all_the_same():
    detector = quick().fit(np.ones((30, 3)))
    assert detector.predict([[1, 1, 1], [1, 5, 1]]).tolist() == [1, -1]


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"score_type": "knn"}, {}, "score_type"),
        ({"false_alarm_rate": 5}, {}, "false_alarm_rate"),
        ({"validation_fraction": 0}, {}, "validation_fraction"),
        ({"n_clusters": 0}, {}, "n_clusters"),
        ({"outlier_term": "none"}, {}, "outlier_term"),
        ({"module": nn.Linear(8, 5)}, {}, "5 values a row, but y has 3"),
        ({"module": nn.BatchNorm1d(8)}, {}, "last nn.Linear"),
        ({"module": nn.ReLU()}, {}, "module must be"),
        ({}, {"y": [0, 1]}, "y has 2"),
        ({}, {"outliers": np.ones((4, 7))}, r"outliers.*\(4, 7\)"),
        ({}, {"outliers": np.full((4, 8), np.inf)}, "outliers.*infinite"),
    ],
)
def test_bad_input(blobs, settings, arguments, message):
    X, y = blobs(30)
    with pytest.raises((ValueError, TypeError), match=message):
        quick(**settings).fit(X, **{"y": y} | arguments)
