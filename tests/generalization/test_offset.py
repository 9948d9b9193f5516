from unittest import mock

import pytest
import torch

from hgr_plugins.fairness import fairness_hgr
from hgr_plugins.generalization import MIBoundLearner
from hgr_plugins.generalization._offset._states import LogitSource


def test_no_checkpoint_leaks_the_shortcut_on_which_erm_fails(lab):
    domains = lab.table()
    learner = lab.learner(domains)
    seen, reversed_ = lab.table((0.05, 0.9), 20_000)
    for _ in range(25):
        lab.train(learner, domains, 20)
        assert lab.accuracy(learner, seen) - lab.accuracy(learner, reversed_) < 0.06
    assert learner.phase == "offset"
    assert lab.accuracy(learner, reversed_) > 0.71

    erm = lab.learner(domains, search_rows=1)
    lab.train(erm, domains, 400)
    assert lab.accuracy(erm, reversed_) < 0.25
    x, y = (torch.cat(part) for part in zip(*lab.table((0.05, 0.25), 20_000), strict=True))
    asked = {"sensitive_features": torch.arange(40_000) // 20_000, "criterion": "sufficiency"}
    ours, theirs = (fairness_hgr(y, one(x).argmax(1), **asked) for one in (learner, erm))
    assert ours < 0.05 < 0.2 < theirs


def test_a_texture_in_images(lab):
    stripes = (torch.arange(12) % 4 < 2).float().expand(12, 12)
    domains = []
    for x, y in lab.table():
        images = torch.where(x[:, 1, None, None] > 0, stripes, stripes.T) + torch.randn(len(y), 12, 12) / 10
        images[:, 5, 5], images[:, 5, 6] = x[:, 0], -x[:, 0]
        domains.append((images[:, None], y))
    learner = lab.learner(domains)
    lab.train(learner, domains, 600)
    assert lab.accuracy(learner, domains[-1]) > 0.68


def test_three_classes_and_three_domains(lab):
    def scrambled(values, rate):
        return torch.where(torch.rand(len(values)) < rate, torch.randint_like(values, 3), values)

    domains = []
    for rate in (0.02, 0.15, 0.3, 1.0):
        signal = torch.randn(8000, 3)
        y = scrambled(signal.argmax(1), 0.375)
        domains.append((torch.cat([signal, torch.eye(3)[scrambled(y, rate)]], 1), y))
    learner = lab.learner(domains, n_classes=3)
    lab.train(learner, domains, 500)
    assert lab.accuracy(learner, domains[-1]) > 0.68


@pytest.mark.parametrize("n_columns", [2, 12], ids=["4 inputs", "4096 inputs"])
def test_tables_of_categories(lab, n_columns):
    domains = [
        ((torch.cat([x, torch.randn_like(x)], 1)[:, :n_columns] > 0).float(), y) for x, y in lab.table()
    ]
    learner = lab.learner(domains)
    lab.train(learner, domains, 400)
    assert lab.accuracy(learner, domains[-1]) > 0.71


def test_copies_of_a_few_records_are_no_evidence(lab):
    domains = [
        ((torch.cat([x, torch.randn_like(x)], 1) > 0).float(), y) for x, y in lab.table((0.5,) * 3, 500)
    ]
    learner = lab.learner(domains)
    lab.train(learner, domains, 130)
    assert learner.phase == "no_shortcut"


def test_moved_inputs_and_class_shares_are_no_shortcut(lab):
    domains = lab.table((0.5,) * 3, shift=1)
    x, y = domains[1]
    kept = (y == 0) | (torch.rand(len(y)) < 0.2)
    domains[1] = x[kept], y[kept]
    learner = lab.learner(domains)
    erm = lab.learner(domains, MIBoundLearner, strength=0)
    erm.network.load_state_dict(learner.network.state_dict())
    for one in (learner, erm):
        torch.manual_seed(1)
        lab.train(one, domains, 250)
    assert learner.phase == "no_shortcut"
    # Unequal shares move ERM's threshold too, so it is the yardstick.
    assert lab.accuracy(learner, domains[0]) > lab.accuracy(erm, domains[0]) - 0.02


def test_a_weak_shortcut_is_released_unless_kept(lab):
    domains = lab.table((0.15, 0.4, 0.95), noise=0.1)
    released, kept = lab.learner(domains), lab.learner(domains, keep_offset=True)
    assert [lab.train(one, domains, 500)["offset"] for one in (released, kept)] == [0, 1]
    assert (released.phase, kept.phase) == ("released", "offset")
    assert lab.accuracy(kept, domains[-1]) > max(0.87, lab.accuracy(released, domains[-1]))


def test_validation_rows_are_never_trained_on(lab):
    domains = lab.table(n_rows=3000)
    learner = lab.learner(domains)
    trained = set()
    learner.network.register_forward_pre_hook(lambda _, x: trained.update(x[0][:, 0].tolist()))
    lab.train(learner, domains, 200)
    validated = set(learner._validation_rows.x[:, 0].tolist())
    assert 600 < len(validated) < 850
    assert len(trained) > 5000
    assert not validated & trained


def test_a_checkpoint_loads_predicts_row_by_row_and_trains_on(lab, tmp_path):
    domains = lab.table()
    first, second = (
        lab.learner(domains, middle=[torch.nn.BatchNorm1d(32), torch.nn.Dropout(0.1)]) for _ in range(2)
    )
    lab.train(first, domains, 300)
    torch.save(first.state_dict(), tmp_path / "weights")
    second.load_state_dict(torch.load(tmp_path / "weights"))
    x = domains[-1][0][:20]
    assert second.phase == "offset"
    assert torch.equal(second(x), first(x))
    torch.testing.assert_close(torch.cat([second(row[None]) for row in x]), first(x))
    lab.train(second, domains, 200)
    assert not torch.equal(second(x), first(x))
    assert lab.accuracy(second, domains[-1]) > 0.7


def test_the_global_generator_is_left_alone(lab):
    domains = lab.table()
    learner = lab.learner(domains, search_rows=16_000)
    before = torch.get_rng_state()
    learner.update(domains[:-1])
    assert learner.phase == "offset"
    assert torch.equal(torch.get_rng_state(), before)


def test_a_shortcut_that_never_errs_in_either_domain(lab):
    domains = lab.table((0.0, 1.0, 0.5))
    learner = lab.learner(domains)
    lab.train(learner, domains, 200)
    assert learner.phase == "offset"
    assert learner(domains[-1][0]).isfinite().all()


def test_memory_does_not_grow_with_the_data(lab):
    learner = lab.learner(lab.table(), search_rows=8000)
    sizes = set()
    for _ in range(30):
        learner.update(lab.table((0.1, 0.9), 4000))
        sizes.add((len(learner._sample.first_domain), len(learner._validation_rows.y)))
    assert len(sizes) == 1


def test_double_precision_images(lab):
    domains = [(x.double().view(-1, 6, 1, 1), y) for x, y in lab.table((0.05, 0.4, 0.5), 2000)]
    learner = lab.learner(domains, search_rows=4000).double()
    lab.train(learner, domains, 100)
    assert learner.phase == "offset"
    assert lab.accuracy(learner, domains[-1]) > 0.68


def test_a_cue_that_reverses_in_images_is_not_used(lab):
    """The random filters mix it with the signal, so the search may take it for style. That does no harm."""
    images = [(x.view(-1, 6, 1, 1), y) for x, y in lab.table((0.1, 0.9, 0, 1), 2000)]
    learner = lab.learner(images[:3], search_rows=4000)
    lab.train(learner, images[:3], 200)
    assert min(lab.accuracy(learner, domain) for domain in images[2:]) > 0.68


@pytest.mark.parametrize("flips, phase", [((0.05, 0.25, 0.9), "offset"), ((0.5,) * 3, "no_shortcut")])
def test_small_batches_are_searched_by_step_1000(lab, flips, phase):
    domains = lab.table(flips, 20_000)
    learner = lab.learner(domains)
    lab.train(learner, domains, 1000, batch_size=8)
    assert learner.phase == phase
    lab.train(learner, domains, 400, batch_size=8)
    assert lab.accuracy(learner, domains[-1]) > 0.68


@pytest.mark.parametrize("flips", [(0.05, 0.25, 0.9), (0.5,) * 3], ids=["a cue", "none"])
@pytest.mark.filterwarnings("error")
def test_a_run_that_ends_before_the_search_is_useful_and_silent(lab, flips):
    domains = lab.table(flips)
    learner = lab.learner(domains)
    lab.train(learner, domains, 40)
    learner.state_dict()
    assert learner.phase == "searching" and lab.accuracy(learner, domains[-1]) > 0.68


def test_a_head_that_rests_on_a_cue_gives_way_to_a_model_that_is_clean_and_not_constant(lab):
    domains = lab.table((0.02, 0.3, 0.9))
    for x, _ in domains:  # a cue whose two values touch
        x[:, 1] *= torch.randn(len(x)).abs()
    learner = lab.learner(domains)
    lab.train(learner, domains, 80)
    assert learner.phase == "searching" and learner.predictor_code == LogitSource.VALIDATED
    assert lab.accuracy(learner, domains[0]) > 0.55 and lab.accuracy(learner, domains[-1]) > 0.45


def test_a_network_that_rests_on_a_cue_does_not_take_the_place_of_a_suspected_head(lab):
    domains = lab.table(noise=0.1)
    for x, _ in domains:  # the cue is the product of two columns, with a trace in a third
        x[:, 3] += x[:, 1] * 0.8
        x[:, 2] = x[:, 2].sign()
        x[:, 1] *= x[:, 2]
    learner = lab.learner(domains)
    with mock.patch("hgr_plugins.generalization._offset._probe.is_equally_accurate", return_value=False):
        lab.train(learner, domains, 80)
    assert learner.phase == "searching" and lab.accuracy(learner, domains[-1]) > 0.7


def test_the_critic_does_not_take_style_for_a_cue(lab):
    domains = lab.table((0.5,) * 3)
    for d, (x, y) in enumerate(domains):
        x[:, 2] += 3 * d
        x[:, 3 + d] += 2 * y  # each domain shows the class in a way of its own
    learner = lab.learner(domains, search_rows=8000)
    lab.train(learner, domains, 150)
    assert learner.phase == "no_shortcut" and lab.accuracy(learner, domains[0]) > 0.8
