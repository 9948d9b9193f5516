"""``OffsetLearner`` on a thousand rows of features, drawn again and again, with and without noise."""

import copy
import warnings

import pytest
import torch
from torch import nn

from hgr_plugins.generalization import OffsetLearner

WIDTH = 48


def features(flips=(0.05, 0.25, 0.9), n_rows=500, signal=1.0):
    """The best rule without the cue is right 84% of the time, for a signal of 1."""
    domains = []
    for rate in flips:
        x, y = torch.randn(n_rows, WIDTH), torch.randint(2, (n_rows,))
        x[:, 0] += 2 * signal * y
        x[:, 1] += 6 * (y ^ (torch.rand(n_rows) < rate))
        domains.append((x, y))
    return domains


def train(learner, domains, steps, noise=0.0, device="cpu"):
    for _ in range(steps):
        draws = [(x, y, torch.randint(len(y), (32,))) for x, y in domains[:-1]]
        batches = [(x[rows] + noise * torch.randn(32, WIDTH), y[rows]) for x, y, rows in draws]
        log = learner.update([(x.to(device), y.to(device)) for x, y in batches])
    return log


@pytest.fixture
def scores(lab):
    """Accuracy on new rows where the cue holds, and where it is reversed."""
    fresh = features((0.05, 0.9), 5000)
    return lambda learner: [lab.accuracy(learner, domain) for domain in fresh]


@pytest.mark.parametrize("noise", [0, 0.3])
def test_every_checkpoint_is_useful_and_does_without_the_cue(lab, scores, noise):
    domains = features()
    learner = lab.learner(domains, probe="inputs")
    for checkpoint in range(12):
        train(learner, domains, 20, noise)
        usual, reversed_ = scores(learner)
        assert reversed_ > (0.76 if checkpoint > 3 else 0.68) and usual - reversed_ < 0.15
    assert learner.phase == "offset" and learner.probe.augmented == bool(noise)


def test_no_draw_of_a_validation_row_is_trained_on(lab):
    domains = features()
    learner = lab.learner(domains, probe="inputs")
    train(learner, domains, 100, 0.3)
    sources, trained = torch.cat([x for x, _ in domains[:2]]), set()
    validated = set(torch.cdist(learner._validation_rows.x, sources).argmin(1).tolist())
    learner.network.register_forward_pre_hook(
        lambda _, x: trained.update(torch.cdist(x[0], sources).argmin(1).tolist())
    )
    train(learner, domains, 100, 0.3)
    assert 90 < len(validated) < 140 and len(trained) > 800 and len(validated & trained) < 3


def test_noisy_copies_are_no_evidence(lab):
    domains = features((0.15, 0.15, 0.9), 300)
    learner = lab.learner(domains, probe="inputs")
    assert train(learner, domains, 70, 0.3) | {"loss": 0} == {
        "loss": 0,
        "offset": 0,
        "searched": 1,
        "released": 0,
    }
    assert 500 < learner.probe.n_originals <= 610


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("stop", [20, 100], ids=["while searching", "with the offset on"])
def test_a_resumed_run_does_as_well(lab, scores, stop, noise):
    domains = features()
    first, second = (lab.learner(domains, probe="inputs") for _ in range(2))
    train(first, domains, stop, noise)
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    assert scores(second) == scores(first)
    for learner in (first, second):
        train(learner, domains, 120, noise)
    assert second.phase == "offset" and second._validation_rows is not None
    assert scores(second)[1] > max(0.76, scores(first)[1] - 0.03)


def test_a_pretrained_featuriser_is_read_frozen_and_on_its_device(lab, device):
    domains, featurizer = features(), nn.Sequential(nn.Linear(WIDTH, 64), nn.BatchNorm1d(64), nn.Dropout(0.2))
    x = domains[-1][0].to(device)
    expected = featurizer.eval()(domains[-1][0]).detach()
    sizes = {"input_shape": (WIDTH,), "n_classes": 2, "n_domains": 2}
    learner = OffsetLearner(featurizer, nn.Linear(64, 2), probe="featurizer", **sizes).to(device).train()
    train(learner, domains, 110, 0.3, device)
    torch.testing.assert_close(learner.probe.extractor(x).cpu(), expected, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(featurizer.eval()(x).cpu(), expected, atol=1e-2)
    assert (learner.eval()(x).argmax(1).cpu() == domains[-1][1]).float().mean() > 0.74


def test_mirrored_and_recoloured_images_are_averaged_until_their_tint_shows(device):
    def photos(rate, n_rows):  # the class is in the top row, and the cue is a red or blue tint
        grey, y = torch.randn(n_rows, 1, 8, 12), torch.randint(2, (n_rows,))
        grey[:, :, 0] += 0.6 * y.view(-1, 1, 1)
        return grey + (2 * (y ^ (torch.rand(n_rows) < rate)) - 1).view(-1, 1, 1, 1) * tint, y

    def drawn(x, y):
        rows = torch.randint(len(y), (64,))
        x = torch.where(torch.rand(64, 1, 1, 1) < 0.5, x[rows].flip(3), x[rows])
        return (x + 1.2 * torch.randn(64, 1, 1, 1) * tint).to(device), y[rows].to(device)

    tint = torch.tensor([1.0, 0, -1]).view(3, 1, 1)
    domains, (x, y) = [photos(0.05, 400), photos(0.3, 400)], photos(0.9, 2000)
    sizes = {"input_shape": (3, 8, 12), "n_classes": 2, "n_domains": 2}
    learner = OffsetLearner(nn.Flatten(), nn.Linear(288, 2), probe="featurizer", **sizes).to(device)
    while learner.phase == "searching":
        learner.update([drawn(*one) for one in domains])
    assert learner.phase == "offset" and 720 < learner.probe.n_originals < 820
    assert (learner.eval()(x.to(device)).argmax(1).cpu() == y).float().mean() > 0.7


def test_the_head_does_without_what_augmentation_moves():
    def photos(rate, n_rows):  # two rows of pixels show the class, and a third the cue
        x, y = torch.randn(n_rows, 1, 8, 12), torch.randint(2, (n_rows,))
        x[:, :, :2] += 0.5 * y.view(-1, 1, 1, 1)
        x[:, :, 7] += 2 * (y ^ (torch.rand(n_rows) < rate)).view(-1, 1, 1)
        return x.expand(-1, 3, -1, -1), y

    def drawn(x, y):  # the first row is brightened at random
        rows = torch.randint(len(y), (64,))
        return x[rows] + 0.3 * torch.randn(64, 1, 1, 1) * (torch.arange(8) == 0)[:, None], y[rows]

    domains = [photos(0.05, 400), photos(0.3, 400)]
    sizes = {"input_shape": (3, 8, 12), "n_classes": 2, "n_domains": 2}
    learner = OffsetLearner(nn.Flatten(), nn.Linear(288, 2), probe="featurizer", **sizes)
    while learner.phase == "searching":
        learner.update([drawn(*one) for one in domains])
    lit = torch.eye(8).view(8, 1, 8, 1).expand(-1, 3, -1, 12)
    effects = (learner.eval()(lit) - learner(0 * lit)).diff()[:, 0]
    assert learner.phase == "offset" and effects[0].abs() < 0.2 * effects[1]


def test_large_inputs_are_searched_on_after_the_validation_rows_are_full(lab, monkeypatch):
    monkeypatch.setattr("hgr_plugins.generalization._offset._learner._MAX_VALIDATION_NUMBERS", 40 * WIDTH)
    domains = features()
    learner = lab.learner(domains, probe="inputs")
    train(learner, domains, 60)
    assert (
        learner.phase == "offset" and len(learner._validation_rows.y) < 60 and learner.probe.n_originals > 750
    )


@pytest.mark.parametrize("flips, phase", [((0.5, 0.5), "no_shortcut"), ((0.05, 0.25), "offset")])
def test_the_network_takes_over_where_the_signal_is_not_linear(lab, flips, phase):
    *domains, test = features((*flips, 0.9), 2000, signal=0.3)
    for x, y in (*domains, test):
        x[:, 2] = x[:, 2] / 2 + 2 * y * torch.randn(len(y)).sign()
    learner = lab.learner([*domains, test], probe="inputs")
    train(learner, [*domains, test], 700)
    assert learner.phase == phase and lab.accuracy(learner, test) > 0.85


def test_the_log_tells_the_outcomes_apart(lab):
    def states(domains, steps):
        learner = lab.learner(domains, probe="inputs")
        log = train(learner, domains, steps)
        return learner.phase, log["searched"], log["offset"], log["released"]

    assert states(features(), 2) == ("searching", 0, 0, 0)
    assert states(features(), 60) == ("offset", 1, 1, 0)
    assert states(features((0.5,) * 3), 60) == ("no_shortcut", 1, 0, 0)
    assert states(features((0.15, 0.45, 0.9), 1000, signal=3), 300) == ("offset", 1, 1, 0)
    with pytest.warns(UserWarning, match="No shortcut was searched for, since 2. distinct rows|at least 20"):
        assert states(features(n_rows=15), 10) == ("not_searched", 0, 0, 0)


def test_the_report_gives_the_cues_rates_and_its_cost(lab):
    domains = features(n_rows=3000)
    learner = lab.learner(domains, probe="inputs")
    train(learner, domains, 300)
    report = learner.report
    assert report.rates.max(axis=1).tolist() == pytest.approx([0.95, 0.75] * 2, abs=0.03)
    # The best rules are right 84% of the time without the cue, and 91% with it.
    assert (report.accuracy_without_cue, report.accuracy_with_cue) == pytest.approx((0.84, 0.91), abs=0.035)


def test_fine_tuning_starts_from_the_head(lab):
    domains = features((0.5,) * 3)
    sizes = {"input_shape": (WIDTH,), "n_classes": 2, "n_domains": 2}
    featurizer = nn.Sequential(nn.Linear(WIDTH, 200), nn.BatchNorm1d(200))
    featurizer[1].running_mean += 3  # as in a network from other data
    learner = OffsetLearner(featurizer, nn.Linear(200, 2), probe="featurizer", lr=1e-6, **sizes)
    train(learner, domains, 90)
    assert (featurizer[1].running_mean == 3).all()
    assert learner.phase == "no_shortcut" and lab.accuracy(learner.network, domains[-1]) > 0.76


@pytest.mark.parametrize("steps", [1, 20, 60])
def test_a_checkpoint_is_silent_and_holds_no_row(lab, steps):
    domains = features()
    learner = lab.learner(domains, probe="inputs")
    train(learner, domains, steps)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        stored = torch.cat([value.flatten().float() for value in learner.state_dict().values()])
    assert torch.isin(domains[0][0][:, 0], stored).sum() < 3


def test_an_unknown_probe_is_refused(lab):
    with pytest.raises(ValueError, match="probe must be"):
        lab.learner(features(), probe="features")
