"""What the fair networks learn."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from sklearn import clone
from sklearn.metrics import r2_score
from torch import nn

from hgr_plugins.fairness import FrontierDisplay, fairness_gap, fairness_hgr
from hgr_plugins.neural import NeuralFairClassifier, NeuralFairRegressor

from fake_device import fake_device

QUICK = {"epochs": 8, "lr": 0.02, "hidden_layer_sizes": (16,), "batch_size": 512}


def regression(n_rows, seed, width=0):
    """Half of y's variance is the attribute, which every column but the first reveals."""
    random = np.random.default_rng(seed)
    skill, d = random.normal(size=(2, n_rows))
    X = np.column_stack([skill, d[:, None] + 0.3 * random.normal(size=(n_rows, width + 1))])
    return X, 1000 * (skill + d) + 5000, d


def leak(model, X, y, d):
    return abs(np.corrcoef(model.predict(X), d)[0, 1])


@pytest.fixture(scope="module")
def plain(train):
    return NeuralFairClassifier(strength=0, **QUICK).fit(*train)


@pytest.mark.parametrize(
    "penalty, criterion, strength",
    [
        ("hgr", "independence", 10),
        ("hgr", "separation", 10),
        ("soft_hgr", "independence", 5),
        ("chi2", "independence", 5),
        ("mmd", "separation", 50),
        ("laftr", "independence", 1),
    ],
)
def test_a_penalty_lowers_its_own_gap_on_new_rows(train, population, plain, penalty, criterion, strength):
    X, y, d = population
    model = NeuralFairClassifier(criterion=criterion, penalty=penalty, strength=strength, **QUICK).fit(*train)
    before, after = (
        fairness_gap(y, m.predict(X), sensitive_features=d, criterion=criterion) for m in (plain, model)
    )
    assert after < before / 2
    assert model.score(X, y) > 0.62


@pytest.mark.parametrize("penalty, penalize", [("hgr", "output"), ("mi_bound", "features")])
def test_sufficiency_makes_a_score_mean_the_same_in_each_group(penalty, penalize):
    random = np.random.default_rng(0)
    d = random.integers(2, size=6000)
    X = np.column_stack([random.normal(size=6000), d + 0.2 * random.normal(size=6000)])
    y = 3 * X[:, 0] + d + 0.5 * random.normal(size=6000)
    start = nn.Sequential(nn.Linear(2, 1), nn.Linear(1, 1))
    for layer in start:
        layer.weight.data, layer.bias.data = torch.eye(1, layer.in_features) * 3**0.5, torch.zeros(1)
    shifts = []
    for epochs in (0, 6):
        settings = QUICK | {"epochs": epochs, "penalty": penalty, "penalize": penalize}
        # So strong a penalty leaves the squared error no say.
        model = NeuralFairRegressor(start, criterion="sufficiency", strength=1e6, **settings)
        score = model.fit(X, y, d).predict(X)
        shifts.append(abs(np.linalg.lstsq(np.column_stack([d, score, np.ones(6000)]), y)[0][0]))
    assert shifts[1] < shifts[0] / 2


@pytest.mark.parametrize("penalize", ["output", "features"])
def test_the_regressor_keeps_the_part_of_y_that_is_free_of_a_continuous_attribute(penalize):
    model = NeuralFairRegressor(strength=10, penalize=penalize, **QUICK).fit(*regression(6000, 0))
    X, y, d = regression(5000, 1)
    assert leak(model, X, y, d) < 0.15
    assert 0.45 < r2_score(y, model.predict(X)) < 0.65


def test_group_dro_raises_the_worst_groups_accuracy(train, population, plain):
    X, y, d = population
    robust = NeuralFairClassifier(penalty="group_dro", strength=10, **QUICK).fit(*train)
    worst = [min((m.predict(X) == y)[2 * y + d == cell].mean() for cell in range(4)) for m in (plain, robust)]
    assert worst[1] > worst[0] + 0.1


@pytest.mark.parametrize("inferred", [False, True])
def test_ten_rows_adapt_a_copy(inferred):
    X, y, d = regression(3000, 0, width=3)
    model = NeuralFairRegressor(strength=0, **QUICK).fit(X, y, d).set_params(strength=10)
    before = model.predict(X)
    adapted = [
        model.adapt(X[rows], y[rows], d[rows], training_data=(X, y) if inferred else None)
        for rows in np.arange(50).reshape(5, 10)
    ]
    assert np.mean([leak(one, X, y, d) for one in adapted]) < leak(model, X, y, d) - 0.15
    assert np.mean([one.score(X, y) for one in adapted]) > 0.3
    assert_array_equal(model.predict(X), before)
    with pytest.raises(ValueError, match="more than one value"):
        model.adapt(X[:10], y[:10], np.ones(10))


def test_a_sweep_gives_a_frontier(train):
    for model, rows, columns in [
        (NeuralFairClassifier(**QUICK), train, ["gap", "accuracy"]),
        (NeuralFairRegressor(**QUICK), regression(3000, 0), ["hgr", "mse"]),
    ]:
        frontier = model.sweep(*rows, strengths=[0, 10], cv=2)
        assert frontier[columns[0]][1] < frontier[columns[0]][0] / 2
        assert_array_equal(FrontierDisplay(frontier).plot().line_.get_xydata(), frontier[columns])


def test_a_users_module_reads_images_or_a_data_set_and_is_not_changed(normal):
    class Images(torch.utils.data.Dataset):
        def __len__(self):
            return len(X)

        def __getitem__(self, index):
            return X[index]

    X = normal(200, 1, 4, 4)
    y, d = np.where(X.sum((1, 2, 3)) > 0, "light", "dark"), np.arange(200) % 2
    module = nn.Sequential(nn.Conv2d(1, 2, 1), nn.Flatten(), nn.Linear(32, 1))
    weights = module[2].weight.clone()
    model = NeuralFairClassifier(module, epochs=40, lr=0.1)
    proba = model.fit(X.numpy(), y, d).predict_proba(X)
    assert model.score(X, y) > 0.9 and module[2].weight.equal(weights)
    assert_array_equal(model.module_(X)[:, 0] > 0, model.predict(X) == "light")
    assert_array_equal(model.fit(Images(), y, d).predict_proba(Images()), proba)


def test_a_users_penalty_gets_codes_in_sorted_order():
    words, groups = np.array(["yes", "no", "yes", "no"] * 50), np.array(["m", "m", "f", "x"] * 50)
    seen = []

    def penalty(u, d, y):
        seen.append((u.detach()[:, 0], d, y))
        return u.sum() * 0

    NeuralFairClassifier(penalty=penalty, epochs=30, lr=0.1).fit((words == "yes")[:, None], words, groups)
    u, d, y = seen[-1]
    assert set(zip(d.tolist(), y.tolist(), strict=True)) == {(1, 1), (1, 0), (0, 1), (2, 0)}
    assert torch.equal(u > 0.5, y == 1)  # the probability of "yes"


@pytest.mark.parametrize(
    "penalty, criterion",
    [("laftr", "independence"), ("mi_bound", "sufficiency"), ("group_dro", "separation")],
)
def test_adapt_infers_groups_for_the_penalties_that_need_them(small, population, penalty, criterion):
    X, y, d = small
    # The unconstrained network is nearly sufficient already: only many rows and a gentle push resolve that.
    strength, share = (1, 1) if criterion == "sufficiency" else (3, 0.85)
    plain = NeuralFairClassifier(
        criterion=criterion, penalty=penalty, strength=0, epochs=20, lr=0.02, weight_decay=0
    )
    control = plain.fit(X, y, d).adapt(X[:40], y[:40], d[:40], training_data=(X, y))
    fairer = plain.set_params(strength=strength).adapt(X[:40], y[:40], d[:40], training_data=(X, y))
    X, y, d = population
    before, after = (
        fairness_hgr(y, model.predict_proba(X)[:, 1], sensitive_features=d, criterion=criterion)
        for model in (control, fairer)
    )
    assert after < share * before


@pytest.mark.parametrize("form", [np.uint8, np.int64, list, lambda images: images[::-1].copy()[::-1]])
def test_images_as_users_hold_them(small, form):
    torch.manual_seed(0)
    images = (small.X.to_numpy() + 5).round().reshape(-1, 3, 1, 1)
    model = NeuralFairClassifier(nn.Sequential(nn.Conv2d(3, 2, 1), nn.Flatten()), epochs=1)
    expected = model.fit(images, *small[1:]).predict_proba(images)
    np.testing.assert_array_equal(model.fit(form(images), *small[1:]).predict_proba(form(images)), expected)


def test_fits_with_dropout_in_threads_agree(small):
    model = NeuralFairClassifier(nn.Sequential(nn.Dropout(), nn.Linear(3, 2)), epochs=10)
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: clone(model).fit(*small).predict_proba(small.X), range(3))
    np.testing.assert_array_equal(others, [first] * 2)


@pytest.mark.parametrize("penalty", ["hgr", "soft_hgr", "chi2", "mmd"])
def test_a_device_without_double_precision(small, penalty):
    with fake_device("mps"):
        model = NeuralFairRegressor(criterion="separation", penalty=penalty, epochs=10, lr=0.02, device="mps")
        assert (
            model.fit(small.X[["skill", "noise"]], small.X.skill, small.X.proxy).score(
                small.X[["skill", "noise"]], small.X.skill
            )
            > 0.7
        )
