"""Each kind of method that a user may bring to the leaderboard, and the costs that every method gets."""

from types import SimpleNamespace

import pandas as pd
import pytest
from aif360.algorithms import inprocessing, postprocessing, preprocessing
from aif360.sklearn import inprocessing as indexed
from aif360.sklearn.preprocessing import ReweighingMeta
from fairlearn import reductions
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hgr_aif360.sklearn
from hgr_cli import Setup
from hgr_cli._leaderboard import _algorithms
from hgr_cli._leaderboard._own import OwnMethod
from hgr_cli._leaderboard._tasks import Task
from hgr_plugins import FairClassifier
from hgr_plugins.fairness import INDEPENDENCE, ConceptEraser

pytestmark = pytest.mark.end_to_end
LEARNER = LogisticRegression()
GROUPS = {"unprivileged_groups": [{"sex": 0}], "privileged_groups": [{"sex": 1}]}
FAIR = {
    "ours": lambda criterion, max_gap: FairClassifier(LEARNER, criterion=criterion, max_gap=max_gap),
    "ours in a pipeline": make_pipeline(StandardScaler(), FairClassifier(LEARNER)),
    "an eraser first": make_pipeline(ConceptEraser(), LEARNER),
    "ours, indexed": hgr_aif360.sklearn.HGRIndependence(estimator=LEARNER),
    "ours, classic": hgr_aif360.HGRIndependence(**GROUPS, estimator=LEARNER),
    "a reduction": reductions.ExponentiatedGradient(LEARNER, reductions.DemographicParity(), max_iter=5),
    "thresholds": make_pipeline(StandardScaler(), ThresholdOptimizer(estimator=LEARNER)),
    "an indexed reduction": lambda prot_attr: make_pipeline(
        StandardScaler(), indexed.GridSearchReduction(prot_attr, LEARNER, "DemographicParity")
    ),
    "a classic reduction": inprocessing.GridSearchReduction(LEARNER, "DemographicParity"),
    "a classic post-processor": lambda unprivileged_groups, privileged_groups: (
        postprocessing.RejectOptionClassification(
            unprivileged_groups, privileged_groups, num_class_thresh=7, num_ROC_margin=7, metric_lb=-0.1
        )
    ),
}
OTHERS = {
    "plain": LogisticRegression,
    "without weights": LinearDiscriminantAnalysis,
    "with its own weights": LogisticRegression(class_weight="balanced"),
    "a search": GridSearchCV(LEARNER, {"C": [1]}, cv=2),
    "an indexed pre-processor": ReweighingMeta(LEARNER),
    "a classic pre-processor": preprocessing.Reweighing,
}


def scores(fit, rows, favourable, costs="equal", strength=0.02):
    task = Task(rows.X.assign(sex=rows.d)[:3000], pd.Series(favourable[:3000]), "sex", [], costs=costs)
    train, test = task.split(0)
    model = fit(Setup(task, INDEPENDENCE, strength, LEARNER, 0), train)
    return SimpleNamespace(**task.score(test, model.predict(test), INDEPENDENCE))


@pytest.fixture(scope="module")
def rare(train):
    """A label of 10% that the noise column tells in part."""
    return ((train.X["noise"] + 2 * train.X["noise"][::-1].to_numpy()) > 2.85).to_numpy()


@pytest.mark.parametrize("kind", FAIR)
def test_a_fair_method_gets_the_groups(train, kind):
    result = scores(OwnMethod(kind, FAIR[kind]), train, train.y == 1)
    assert result.gap < 0.15 and result.accuracy > 0.62  # without the groups, the gap is over 0.4


@pytest.mark.parametrize("kind", FAIR | OTHERS)
def test_a_users_method_gets_the_costs(train, rare, kind):
    assert scores(OwnMethod(kind, (FAIR | OTHERS)[kind]), train, rare, "balanced").balanced_accuracy > 0.62


@pytest.mark.parametrize(
    "peer, strength",
    [("unconstrained", 0), ("hgr", 0.05), ("hgr_reduction", 0.05), ("reweighing", 1)]
    + [("exponentiated_gradient", 0.05), ("grid_search", 0.5), ("oxonfair_thresholds", 0.1)],
)
def test_a_peer_gets_the_costs(train, rare, peer, strength):
    if peer == "oxonfair_thresholds":
        pytest.importorskip("oxonfair", reason="needs the benchmarks extra")
    assert scores(getattr(_algorithms, peer), train, rare, "balanced", strength).balanced_accuracy > 0.62


def test_with_equal_costs_that_label_is_given_to_almost_nobody(train, rare):
    for fit in (_algorithms.unconstrained, OwnMethod("ours", FAIR["ours"])):
        assert scores(fit, train, rare).balanced_accuracy < 0.55


def test_a_method_reads_neither_the_attribute_nor_the_test_labels(train):
    class Echo:
        def fit(self, dataset, epochs=1):
            pass

        def predict(self, dataset):
            return dataset

    assert scores(OwnMethod("echo", Echo), train, train.y == 1).balanced_accuracy == 0.5
    noise = train._replace(X=train.X[["noise"]])
    assert scores(OwnMethod("plain", LogisticRegression), noise, train.d == 1).accuracy < 0.6


def test_a_forest_keeps_its_own_criterion_and_gets_the_seed(small):
    first, second = (scores(OwnMethod("", RandomForestClassifier), small, small.y == 1) for _ in range(2))
    assert first == second


@pytest.mark.parametrize("make, message", [(LinearRegression, "label of 0 or 1"), (lambda: None, "got None")])
def test_what_is_no_classifier_is_refused(small, make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        scores(OwnMethod("mine", make), small, small.y == 1)
