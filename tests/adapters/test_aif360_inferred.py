"""An audit by AIF360's metrics, with no demographic labels."""

import numpy as np
import pandas as pd
import pytest
from aif360.datasets import BinaryLabelDataset
from aif360.metrics import ClassificationMetric
from numpy.testing import assert_array_equal

from hgr_aif360 import HGRSeparation, InferredGroups


def hidden_minority(seed, share=0.2, labels=(0, 1)):
    """In a minority, which the second column gives away, the label's rule is reversed."""
    random = np.random.default_rng(seed)
    minority, signal = random.random(1500) < share, random.choice([-1, 1], 1500) * (1 + random.random(1500))
    table = pd.DataFrame({"signal": signal, "proxy": 5 * minority + random.normal(size=1500)})
    table["y"] = np.take(labels, (signal > 0) ^ minority)
    coding = {"unfavorable_label": labels[0], "favorable_label": labels[1]}
    return BinaryLabelDataset(df=table, label_names=["y"], protected_attribute_names=[], **coding), minority


@pytest.mark.parametrize("labels", [(0, 1), (2, 1)])
def test_the_hosts_metrics_find_the_hidden_minority(labels):
    (train, _), (test, minority) = hidden_minority(0, labels=labels), hidden_minority(1, labels=labels)
    groups = InferredGroups().fit(train)
    marked = groups.transform(test)
    assert np.mean((marked.protected_attributes[:, 0] == 0) == minority) > 0.95
    assert test.protected_attribute_names == []
    assert marked.validate_dataset() is None

    predicted = marked.copy(deepcopy=True)
    predicted.labels = np.take(labels, marked.features[:, :1] > 0).astype(float)
    sides = groups.unprivileged_groups, groups.privileged_groups
    assert ClassificationMetric(marked, predicted, *sides).error_rate_difference() > 0.85
    assert_array_equal(
        groups.transform(predicted_copy(test, predicted)).protected_attributes, marked.protected_attributes
    )
    assert HGRSeparation(*sides).fit(marked).predict(marked).labels.shape == marked.labels.shape


def predicted_copy(dataset, predicted):
    """The same rows with other labels."""
    other = dataset.copy(deepcopy=True)
    other.labels = predicted.labels
    return other


def test_a_perfect_reference_gives_a_warning_and_one_group():
    data = hidden_minority(0, share=0)[0]
    with pytest.warns(UserWarning, match="perfect"):
        assert InferredGroups().fit_transform(data).protected_attributes.all()


def test_bad_input():
    data = hidden_minority(0)[0]
    with pytest.raises(ValueError, match="not fitted"):
        InferredGroups().transform(data)
    with pytest.raises(ValueError, match="already has a column 'proxy'"):
        InferredGroups(name="proxy").fit_transform(data)
    groups = InferredGroups().fit(data)
    data.feature_names = ["signal", "other"]
    with pytest.raises(ValueError, match="'other', 'proxy'"):
        groups.transform(data)
