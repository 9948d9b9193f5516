import numpy as np
import pytest
from aif360.algorithms.postprocessing import RejectOptionClassification
from aif360.algorithms.preprocessing import Reweighing
from aif360.datasets import BinaryLabelDataset
from aif360.datasets.multiclass_label_dataset import MulticlassLabelDataset
from aif360.metrics import ClassificationMetric
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from hgr_aif360 import HGRIndependence, HGRSeparation, HGRSufficiency

from sampling import ERROR

GROUPS = {"unprivileged_groups": [{"sex": 0}], "privileged_groups": [{"sex": 1}]}


def dataset(rows, favourable=1, unfavourable=0, **attributes):
    table = rows.X.assign(**{"sex": rows.d} | attributes, label=np.where(rows.y, favourable, unfavourable))
    return BinaryLabelDataset(
        favourable,
        unfavourable,
        df=table,
        label_names=["label"],
        protected_attribute_names=[*{"sex": 0} | attributes],
    )


@pytest.mark.parametrize(
    "algorithm, bound, metrics",
    [
        (HGRIndependence, 0.05, ["statistical_parity_difference"]),
        (HGRSeparation, 0.05, ["equalized_odds_difference"]),
        (HGRSufficiency, 0.13, ["false_discovery_rate_difference", "false_omission_rate_difference"]),
    ],
)
def test_the_hosts_metric_shows_the_bound(large, population, algorithm, bound, metrics):
    fitted, test = algorithm(**GROUPS, max_gap=bound).fit(dataset(large)), dataset(population)
    few = test.subset(range(10_000))  # enough for the wide gap of the unconstrained model
    fair = ClassificationMetric(test, fitted.predict(test), **GROUPS)
    free = ClassificationMetric(few, fitted.at(max_gap=1).predict(few), **GROUPS)
    gaps = [max(abs(getattr(one, name)()) for name in metrics) for one in (fair, free)]
    assert gaps[0] < bound + ERROR and gaps[1] > bound + 0.05
    assert fair.accuracy() > 0.68
    assert fitted.max_gap == bound and bound in set(fitted.frontier_.max_gap)


def test_prediction_is_a_copy_with_new_labels_and_scores(small):
    data = dataset(small)
    predicted = HGRIndependence(**GROUPS).fit_predict(data)
    assert data == dataset(small)
    assert predicted.labels.shape == predicted.scores.shape == (600, 1)
    assert_array_equal(predicted.labels, predicted.scores > 0.5)
    assert len(np.unique(predicted.scores)) > 100
    assert not np.shares_memory(predicted.features, data.features)
    assert predicted.metadata["transformer"] == "HGRIndependence.fit_predict"


def test_prediction_reads_neither_the_label_nor_the_attribute(small):
    fitted = HGRIndependence(**GROUPS).fit(dataset(small))
    flipped = dataset(small._replace(y=1 - small.y, d=1 - small.d))
    assert_array_equal(fitted.predict(flipped).scores, fitted.predict(dataset(small)).scores)
    aware = HGRIndependence(**GROUPS, drop_prot_attr=False).fit(dataset(small))
    assert (aware.predict(flipped).labels != aware.predict(dataset(small)).labels).any()


def test_label_codings_give_the_same_scores(small):
    expected = HGRSeparation(**GROUPS).fit_predict(dataset(small))
    for coding in [(0, 1), (1, 2), (1, -1)]:
        predicted = HGRSeparation(**GROUPS).fit_predict(dataset(small, *coding))
        assert_array_equal(predicted.scores, expected.scores)
        assert_array_equal(predicted.labels, np.where(expected.labels, *coding))


def test_chain_with_reweighing_and_reject_option(train, biased):
    data, test = dataset(train), dataset(biased(3000, seed=2))
    algorithms = (
        HGRIndependence(**GROUPS, max_gap=1).fit(one)
        for one in (data, Reweighing(**GROUPS).fit_transform(data))
    )
    plain, reweighed = (algorithm.predict(test) for algorithm in algorithms)
    final = RejectOptionClassification(**GROUPS, num_class_thresh=10, num_ROC_margin=10).fit_predict(
        test, reweighed
    )
    metrics = [ClassificationMetric(test, one, **GROUPS) for one in (plain, reweighed, final)]
    gaps = [abs(metric.statistical_parity_difference()) for metric in metrics]
    assert gaps[0] > gaps[1] + 0.1
    assert gaps[2] <= 0.05
    assert metrics[2].accuracy() > 0.65


def test_every_listed_group_is_bounded(large, population):
    def with_race(rows):
        return dataset(rows, race=(rows.X.proxy + rows.X.noise > 1).astype(int))

    listed = [{"sex": sex, "race": race} for sex in (0, 1) for race in (0, 1)]
    fitted = HGRIndependence(listed[:3], listed[3:], max_gap=0.05).fit(with_race(large))
    table = fitted.predict(with_race(population)).convert_to_dataframe()[0]
    rates = table.groupby(["sex", "race"])["label"].mean()
    assert np.ptp(rates) < 0.05 + ERROR
    assert 0.2 < rates.mean() < 0.8


def test_several_classes(small):
    labels = np.digitize(small.X.skill, [0, 1]) + 1
    table = small.X.assign(sex=small.d, label=labels)
    data = MulticlassLabelDataset(
        [2, 3], [1], df=table, label_names=["label"], protected_attribute_names=["sex"]
    )
    predicted = HGRSeparation(**GROUPS, max_gap=1).fit_predict(data)
    assert np.mean(predicted.labels == data.labels) > 0.95
    assert np.mean((predicted.scores.ravel() > 0.5) == (labels > 1)) > 0.95


@pytest.mark.parametrize(
    "name, attribute, accuracy", [("adult", "sex", 0.84), ("compas", "race", 0.58), ("german", "age", 0.68)]
)
def test_the_hosts_own_data_sets(host_dataset, name, attribute, accuracy):
    groups = [{attribute: 0}], [{attribute: 1}]
    train, test = host_dataset(name).split([0.7], shuffle=True, seed=0)
    metric = ClassificationMetric(test, HGRIndependence(*groups).fit(train).predict(test), *groups)
    assert metric.accuracy() > accuracy
    assert abs(metric.statistical_parity_difference()) < 0.02 + 2.5 / np.sqrt(len(test.labels))


def test_rescaled_one_hot_columns_give_the_same_fit(host_dataset):
    data = host_dataset("german")
    scaled = data.copy(deepcopy=True)
    scaled.features = (data.features - data.features.mean(axis=0)) / data.features.std(axis=0)
    assert_allclose(*(HGRIndependence(**GROUPS).fit_predict(one).scores for one in (data, scaled)), atol=0.02)


@pytest.mark.parametrize(
    "unprivileged, message",
    [
        ({"sex": 0}, "unprivileged_groups must be a list of dicts"),
        ([], "unprivileged_groups must be a list of dicts"),
        ([{"age": 0}], "names 'age'"),
        ([{"sex": 2}], "matches no row"),
        ([{"sex": 1}], "must not overlap"),
    ],
)
def test_bad_groups(small, unprivileged, message):
    with pytest.raises(ValueError, match=message):
        HGRIndependence(unprivileged, [{"sex": 1}]).fit(dataset(small))


def test_bad_data_sets(small):
    algorithm = HGRIndependence(**GROUPS)
    with pytest.raises(NotFittedError):
        algorithm.predict(dataset(small))
    with pytest.raises(TypeError, match="hgr_aif360.sklearn"):
        algorithm.fit(small.X)
    renamed = dataset(small._replace(X=small.X.rename(columns={"skill": "talent"})))
    with pytest.raises(ValueError, match=r"\['skill'\] are missing and \['talent'\] are new"):
        algorithm.fit(dataset(small)).predict(renamed)
    negative = dataset(small)
    negative.instance_weights[0] = -1
    with pytest.raises(ValueError, match="negative"):
        algorithm.fit(negative)
