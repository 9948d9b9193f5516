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
from hgr_plugins import FairnessWarning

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


def test_the_hosts_coarse_adult_is_no_better_than_a_constant(host_dataset):
    data = host_dataset("adult", coarse=True).split([0.7], shuffle=True, seed=1)[0]
    with pytest.warns(FairnessWarning, match="constant"):
        model = HGRIndependence(**GROUPS).fit(data)
    assert np.mean(model.predict(data).labels == data.labels) < 1 - data.labels.mean() + 0.001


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


def test_a_third_argument_is_still_the_weights_and_draws_a_warning(small):
    X, y, d = small
    model = hgr_aif360.sklearn.HGRIndependence(d, estimator=LogisticRegression(), strength=1)
    expected = model.fit(X, y, sample_weight=y + 1).predict_proba(X)
    with pytest.warns(FairnessWarning, match="third argument.*by keyword"):
        assert_array_equal(model.fit(X, y, y + 1).predict_proba(X), expected)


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
