"""Our algorithms against what AIF360's own code does with them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from aif360.algorithms.inprocessing import ExponentiatedGradientReduction, GridSearchReduction
from aif360.datasets import BinaryLabelDataset
from aif360.datasets.multiclass_label_dataset import MulticlassLabelDataset
from aif360.metrics import ClassificationMetric
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

import hgr_aif360.sklearn
from hgr_aif360 import HGRIndependence, HGRSeparation, InferredGroups

GROUPS = {"unprivileged_groups": [{"sex": 0}], "privileged_groups": [{"sex": 1}]}


@pytest.mark.parametrize(
    "algorithm, favourable, metric",
    [
        (HGRIndependence, [2, 3], "statistical_parity_difference"),
        (HGRSeparation, [2, 3], "equalized_odds_difference"),
        (HGRSeparation, [3], "equalized_odds_difference"),
    ],
)
def test_several_labels_are_pooled_as_the_hosts_metric_pools_them(biased, algorithm, favourable, metric):
    X, _, d = biased(8000)
    grade = np.digitize(X.skill + d / 2 + X.pop("noise") / 2, [-0.2, 0.7, 1.6])
    data = MulticlassLabelDataset(
        favourable,
        sorted({0, 1, 2, 3} - set(favourable)),
        df=X.assign(sex=d, grade=grade),
        label_names=["grade"],
        protected_attribute_names=["sex"],
    )
    predicted = algorithm(**GROUPS, max_gap=0.05, estimator=LogisticRegression()).fit(data).predict(data)
    assert abs(getattr(ClassificationMetric(data, predicted, **GROUPS), metric)()) < 0.06
    assert set(predicted.labels.ravel()) == {0, 1, 2, 3} and np.mean(predicted.labels == data.labels) > 0.45
    assert_array_equal(predicted.scores > 0.5, np.isin(predicted.labels, favourable))


@pytest.mark.filterwarnings("error::hgr_plugins.FairnessWarning")
def test_the_data_of_the_hosts_notebook_gives_a_useful_model_in_both_apis(host_dataset):
    train, test = host_dataset("adult", coarse=True).split([0.7], shuffle=True, seed=1)
    tables = [one.convert_to_dataframe()[0] for one in (train, test)]
    labels = [table.pop(train.label_names[0]) for table in tables]
    other = test.copy()
    other.labels = (
        hgr_aif360.sklearn.HGRIndependence("sex").fit(tables[0], labels[0]).predict(tables[1])[:, None]
    )
    for predicted in (HGRIndependence(**GROUPS).fit(train).predict(test), other):
        metric = ClassificationMetric(test, predicted, **GROUPS)
        assert abs(metric.statistical_parity_difference()) <= 0.04 and metric.accuracy() > 0.73
        assert metric.true_positive_rate() + metric.true_negative_rate() >= 2 * 0.6


def test_fit_predict_is_out_of_fold_in_both_apis(small):
    X, y, d = small
    tree = {"estimator": DecisionTreeClassifier(), "max_gap": 0.05}
    data = BinaryLabelDataset(
        1, 2, df=X.assign(sex=d, y=2 - y), label_names=["y"], protected_attribute_names=["sex"]
    )
    classic, modern = HGRIndependence(**GROUPS, **tree), hgr_aif360.sklearn.HGRIndependence("sex", **tree)
    predicted = classic.fit_predict(data)
    assert_array_equal(predicted.scores > 0.5, predicted.labels == 1)
    for decided, model in [
        (predicted.labels[:, 0] == 1, classic.classifier_),
        (modern.fit_predict(X.assign(sex=d), y), modern),
    ]:
        assert abs(decided[d == 1].mean() - decided[d == 0].mean()) == pytest.approx(model.gap_)
        assert 0.55 < np.mean(decided == y) < 0.8


def test_a_learners_settings_refer_to_the_data_sets_own_labels(small):
    X, y, d = small
    data = BinaryLabelDataset(
        0, 1, df=X.assign(sex=d, y=y), label_names=["y"], protected_attribute_names=["sex"]
    )
    learner = LogisticRegression(class_weight={0: 1, 1: 5})
    predicted = HGRIndependence(**GROUPS, estimator=learner, max_gap=1).fit(data).predict(data)
    assert_array_equal(predicted.labels[:, 0], learner.fit(X, y).predict(X))


@pytest.mark.parametrize("reduction", [ExponentiatedGradientReduction, GridSearchReduction])
def test_the_hosts_reductions_take_inferred_groups(small, reduction):
    data = BinaryLabelDataset(df=small.X.assign(y=small.y), label_names=["y"], protected_attribute_names=[])
    groups = InferredGroups(estimator=DecisionTreeClassifier(max_depth=2))
    marked = groups.fit_transform(data)
    predicted = reduction(LogisticRegression(), "DemographicParity").fit(marked).predict(marked)
    metric = ClassificationMetric(marked, predicted, groups.unprivileged_groups, groups.privileged_groups)
    assert abs(metric.statistical_parity_difference()) < 0.15 and metric.accuracy() > 0.6
    assert marked.feature_names == data.feature_names


def test_the_seed_reaches_learners_that_have_none(small):
    data = BinaryLabelDataset(df=small.X.assign(y=small.y), label_names=["y"], protected_attribute_names=[])
    tree = DecisionTreeClassifier(max_depth=4, splitter="random")
    first, second = (InferredGroups(tree, tree).fit_transform(data).protected_attributes for _ in range(2))
    assert_array_equal(first, second)
    assert tree.random_state is None


def test_a_third_argument_cannot_become_the_weights(small):
    for model in (
        hgr_aif360.sklearn.HGRIndependence(),
        hgr_aif360.sklearn.FairRegressor(),
        hgr_aif360.sklearn.HGRNetwork(None),
    ):
        with pytest.raises(TypeError, match="takes 3 positional arguments"):
            model.fit(*small)


def test_the_network_takes_images_and_sensitive_features(small):
    torch = pytest.importorskip("torch", reason="needs the torch extra")
    from hgr_plugins.neural import NeuralFairClassifier

    torch.manual_seed(0)
    images, module = small.X.to_numpy().reshape(-1, 3, 1, 1), torch.nn.Conv2d(3, 2, 1)
    network = NeuralFairClassifier(module, epochs=10, lr=0.1, strength=0.1)
    expected = network.fit(images, small.y, small.d).predict_proba(images)
    model = hgr_aif360.sklearn.HGRNetwork(network).fit(images, small.y, sensitive_features=small.d)
    assert_array_equal(model.predict_proba(images), expected)
    with config_context(enable_metadata_routing=True):
        assert (
            cross_val_score(model, images, small.y, cv=2, params={"sensitive_features": small.d}).min() > 0.7
        )


def test_the_hosts_post_processors_work_without_its_meta_estimator(small):
    from aif360.sklearn.postprocessing import RejectOptionClassifier

    X = small.X.set_index(pd.Index(small.d, name="sex"))
    y = pd.Series(small.y, X.index)
    model = hgr_aif360.sklearn.HGRIndependence("sex", estimator=LogisticRegression(), max_gap=1).fit(X, y)
    scores = pd.DataFrame(model.predict_proba(X), X.index)
    decided = RejectOptionClassifier("sex", margin=0.3).fit(scores, y).predict(scores)
    assert (
        np.ptp(pd.Series(decided).groupby(small.d).mean())
        < np.ptp(pd.Series(model.predict(X)).groupby(small.d).mean()) / 2
    )


def test_the_manual_warns_of_the_meta_estimator_while_it_fails(small):
    from aif360.sklearn.postprocessing import PostProcessingMeta, RejectOptionClassifier

    with pytest.raises(AttributeError, match="_get_tags"):
        PostProcessingMeta(LogisticRegression(), RejectOptionClassifier()).fit(small.X, small.y)
    page = Path(__file__).parents[2] / "docs/recipes/migrating.md"
    assert "PostProcessingMeta" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize("favourable, unfavourable", [(1, 0), (0, 1), (1, 2)])
def test_a_frozen_model_keeps_the_data_sets_coding(small, favourable, unfavourable):
    labels = np.where(small.y, favourable, unfavourable)
    table, fitted = small.X.assign(y=labels, sex=small.d), LogisticRegression().fit(small.X, labels)
    data = BinaryLabelDataset(
        favourable, unfavourable, df=table, label_names=["y"], protected_attribute_names=["sex"]
    )
    chances = fitted.predict_proba(small.X)[:, fitted.classes_.tolist().index(favourable)]
    for costs, threshold in ((None, 0.5), ([[0, 1], [4, 0]], 0.2)):
        model = HGRIndependence(**GROUPS, max_gap=1, estimator=FrozenEstimator(fitted), costs=costs).fit(data)
        assert np.mean((model.predict(data).labels[:, 0] == favourable) == (chances > threshold)) > 0.98
