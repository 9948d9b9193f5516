"""Inferring environments, against brute force and the published ascent."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_array_equal

from hgr_plugins.generalization import infer_environments


def draw(n_rows, n_classes, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(n_classes, size=n_rows)
    return 2 * random.normal(size=(n_rows, n_classes)) + np.eye(n_classes)[y], y


def objective(logits, y, q):
    """IRM's penalty on the two environments, for each row of q, by automatic differentiation."""
    scale = torch.ones(len(y), 1, dtype=torch.float64, requires_grad=True)
    torch.nn.functional.cross_entropy(
        scale * torch.tensor(logits), torch.tensor(y), reduction="sum"
    ).backward()
    g = scale.grad[:, 0].numpy()
    return (q @ g) ** 2 + ((1 - q) @ g) ** 2


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_no_split_is_better(n_classes, seed):
    logits, y = draw(12, n_classes, seed)
    every = np.vstack([[*itertools.product((0, 1), repeat=12)], np.random.default_rng(0).random((999, 12))])
    found = objective(logits, y, infer_environments(logits, y))
    assert found == pytest.approx(objective(logits, y, every).max())


def test_the_published_ascent_ends_at_the_same_split():
    logits, y = draw(300, 3)
    exact, ascended = (infer_environments(logits, y, method=m, steps=4000) for m in ("exact", "gradient"))
    assert np.mean(exact == ascended) > 0.98
    assert objective(logits, y, exact) >= objective(logits, y, ascended)


def test_every_form_gives_the_errors_of_a_binary_model():
    logits, y = draw(50, 2)
    odds, errors = logits[:, 1] - logits[:, 0], logits.argmax(1) != y
    words = pd.Series(np.array(["no", "yes"])[y], index=np.arange(50) + 1000, dtype="category")
    for given in (logits, 1000 * logits, odds, odds[:, None], odds.tolist(), pd.DataFrame(logits)):
        for labels in (y, y + 1, 2 * y - 1, y.astype(bool), y[:, None].astype(float), words):
            assert_array_equal(infer_environments(given, labels), errors)
    found = infer_environments(torch.tensor(odds, requires_grad=True).half(), torch.tensor(y))
    assert torch.equal(found, torch.tensor(errors).long())


@pytest.mark.parametrize("method", ["exact", "gradient"])
@pytest.mark.parametrize(
    ("logits", "message"),
    [([-9, 900, 1], "perfect"), ([0, 0, 0], "constant"), ([2, 2, 2], "constant"), ([1, -1, -2], "every row")],
)
def test_a_useless_split_draws_a_warning(logits, message, method):
    with pytest.warns(UserWarning, match=message):
        assert set(infer_environments(logits, [0, 1, 1], method=method, steps=5)) <= {0, 1}


@pytest.mark.parametrize(
    ("logits", "y", "message"),
    [
        ([1, 2, 3], [0, 1], "logits has 3, y has 2"),
        ([1, np.nan], [0, 1], "logits has 1 NaN"),
        (np.ones((2, 2, 2)), [0, 1], "logits must have shape"),
        ([1, 2, 3], [0, 1, 2], "logits has 2 classes"),
        ([1, 2], [0.5, 1], "y must hold classes"),
    ],
)
def test_bad_input(logits, y, message):
    with pytest.raises(ValueError, match=message):
        infer_environments(logits, y)
