"""EIIL as an estimator and on a stream, where a planted cue beats the real signal."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from torch import nn

from hgr_plugins.generalization import EIILClassifier, EIILLearner


def cued(n_rows, flip, seed=0):
    """Column 0 gives the label 75% of the time, and column 1 is the label with some flipped."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n_rows, 4))
    y = (x[:, 0] > 0) ^ (random.random(n_rows) < 0.25)
    x[:, 1] = np.where(y ^ (random.random(n_rows) < flip), 1, -1)
    return x, y.astype(int)


@pytest.mark.filterwarnings("ignore:The reference model")
@parametrize_with_checks([EIILClassifier(epochs=10, reference_epochs=10, lr=0.03, strength=0.1)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("learner", ["irm", "group_dro", "hgr"])
@pytest.mark.parametrize("reference", [None, LogisticRegression()])
def test_the_cue_is_given_up(learner, reference):
    X, y = cued(4000, 0.1)
    model = EIILClassifier(learner=learner, reference=reference, epochs=10, lr=0.003).fit(X, y)
    assert np.mean(model.environments_ == ((X[:, 1] > 0) != y)) > 0.95
    assert model.score(*cued(3000, 0.9, 1)) > 0.65


def test_one_known_environment_is_erm():
    model = EIILClassifier(strength=0, epochs=10).fit(*cued(4000, 0.1), environments=["all"] * 4000)
    assert model.score(*cued(3000, 0.9, 1)) < 0.25


def test_the_best_epoch_is_kept():
    X, y = cued(3000, 0.1)
    model = EIILClassifier(epochs=8, lr=0.05, validation_fraction=0.9).fit(X, y)
    right = pd.Series(model.predict(X) == y).groupby(model.environments_).mean()
    scores = model.history_["worst_accuracy"]
    assert scores.max() > scores.iloc[-1]
    assert right.min() == pytest.approx(scores.max(), abs=0.02)


@pytest.mark.parametrize("learner", ["irm", "group_dro", "hgr"])
def test_a_perfect_reference_gives_a_warning_and_a_model(learner):
    X, y = cued(500, 0.1)
    with pytest.warns(UserWarning, match="perfect"):
        model = EIILClassifier(learner=learner, reference=DecisionTreeClassifier(), epochs=30, lr=0.01).fit(
            X, y
        )
    assert model.score(X, y) > 0.8


def test_labels_as_users_hold_them():
    (X, y), names = cued(300, 0.1), np.array(["yes", "no"])
    clean, model = (EIILClassifier(epochs=2, reference_epochs=5) for _ in range(2))
    frame = pd.DataFrame(X, index=np.arange(300) + 1000).add_prefix("x")
    model.fit(frame, pd.Series(names[y], dtype="category"))
    assert_allclose(model.predict_proba(frame), clean.fit(X, y).predict_proba(X)[:, ::-1])
    assert_array_equal(model.environments_, clean.environments_)


@pytest.mark.parametrize(
    ("settings", "environments", "message"),
    [
        ({"learner": "erm"}, None, "learner"),
        ({"strength": -1}, None, "strength"),
        ({"validation_fraction": 1}, None, "validation_fraction"),
        ({"reference": "linear"}, None, "reference"),
        ({}, [0, 1], "environments has 2"),
        ({}, np.linspace(0, 1, 50), "environments is continuous"),
    ],
)
def test_bad_input(settings, environments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        EIILClassifier(**settings).fit(*cued(50, 0.1), environments)


def stream(learner, flip, steps, device="cpu"):
    for seed in range(steps):
        x, y = cued(256, flip, seed)
        learner.update([(torch.tensor(x).float().to(device), torch.tensor(y).to(device))])


def test_the_streaming_learner_gives_up_the_cue(device):
    torch.manual_seed(0)
    learner = EIILLearner(nn.Sequential(nn.Linear(4, 32), nn.ReLU()), nn.Linear(32, 2), n_classes=2, lr=0.003)
    stream(learner.to(device), 0.1, 500, device)
    x, y = cued(3000, 0.9, 999)
    assert np.mean(learner.cpu()(torch.tensor(x).float()).argmax(1).numpy() == y) > 0.65


def test_the_streaming_learner_warns_of_a_perfect_reference():
    torch.manual_seed(0)
    with pytest.warns(UserWarning, match="too good"):
        stream(EIILLearner(nn.Identity(), nn.Linear(4, 2), n_classes=2, lr=0.1), 0, 150)


def test_the_seed_reaches_a_reference_that_has_none(small):
    model = EIILClassifier(reference=DecisionTreeClassifier(max_depth=3, splitter="random"), epochs=1)
    first, *others = (model.fit(small.X, small.y).environments_ for _ in range(3))
    np.testing.assert_array_equal(others, [first] * 2)
