import math
from copy import deepcopy

import pytest
import torch

from hgr_plugins.generalization import EIILLearner, MIBoundLearner, OffsetLearner, SoftHGRLearner

every_learner = pytest.mark.parametrize("kind", [OffsetLearner, SoftHGRLearner, MIBoundLearner])


@every_learner
def test_one_domain_is_erm(lab, kind):
    domains = lab.table((0.1, 0.9), 200)
    with pytest.warns(UserWarning, match="one training domain"):
        learner = lab.learner(domains, kind)
    erm = deepcopy(learner.network)
    optimizer = torch.optim.Adam(erm.parameters(), 0.003)
    x, y = domains[0]
    for _ in range(30):
        learner.update([(x, y)])
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(erm(x), y).backward()
        optimizer.step()
    assert torch.equal(learner(x), erm(x))


@every_learner
@pytest.mark.parametrize("batch_size", [1, 8])
def test_absent_classes_and_tiny_batches(lab, kind, batch_size):
    domains = lab.table(n_rows=300)
    domains[1][1].fill_(1)  # and class 2 is in no domain at all
    options, steps = ({"search_rows": 400}, 220) if kind is OffsetLearner else ({}, 30)  # past the search
    learner = lab.learner(domains, kind, n_classes=3, middle=[torch.nn.BatchNorm1d(32)], **options)
    for _ in range(steps):
        losses = lab.train(learner, domains, 1, batch_size)
        assert all(type(value) is float and math.isfinite(value) for value in losses.values())
    assert learner.eval()(domains[-1][0]).isfinite().all()


@every_learner
@pytest.mark.parametrize("broken", ["input", "weight"])
def test_a_loss_that_is_not_finite_stops_before_the_step(lab, kind, broken):
    domains = lab.table(n_rows=50)
    learner = lab.learner(domains, kind)
    (domains[0][0] if broken == "input" else learner.network[0][1].weight.data)[0, 0] = math.nan
    before = learner.network[1].weight.clone()
    with pytest.raises(FloatingPointError, match="loss is"):
        learner.update(domains[:-1])
    assert torch.equal(learner.network[1].weight, before)


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda x, y: [(x, y)], "1 batches, but n_domains is 2"),
        (lambda x, y: [(x, y), (x, y[1:])], r"minibatches\[1\] needs one integer class"),
        (lambda x, y: [(x, y.float()), (x, y)], "float32"),
        (lambda x, y: [(x, y + 1), (x, y)], "between 0 and 1"),
        (lambda x, y: [(x[:0], y[:0])] * 2, "no rows"),
        (lambda x, y: [(x[:, :3], y)] * 2, r"input_shape is \(6,\)"),
    ],
)
def test_bad_batches(lab, change, message):
    domains = lab.table(n_rows=50)
    with pytest.raises(ValueError, match=message):
        lab.learner(domains).update(change(*domains[0]))


@pytest.mark.parametrize(
    "kind, name, value",
    [
        (OffsetLearner, "search_rows", 0),
        (OffsetLearner, "critic_width", 2.5),
        (OffsetLearner, "average_steps", -1),
        (OffsetLearner, "keep_offset", "false"),
        (OffsetLearner, "lr", math.nan),
        (OffsetLearner, "n_domains", 0),
        (SoftHGRLearner, "strength", -1),
        (MIBoundLearner, "critic_steps", 0),
    ],
)
def test_bad_settings(lab, kind, name, value):
    with pytest.raises(ValueError, match=name):
        lab.learner(lab.table(n_rows=5), kind, **{name: value})


def test_without_torch_the_error_names_the_extra(python):
    code = """
import sys, hgr_plugins
sys.modules["torch"] = None
try:
    import hgr_plugins.generalization
except ImportError as error:
    print(error)
"""
    assert ".[torch]" in python(code).stdout


@every_learner
def test_on_a_gpu(lab, gpu, kind):
    domains = [(x.to(gpu), y.to(gpu)) for x, y in lab.table()]
    learner = lab.learner(
        domains, kind, lr=0.01, **{"search_rows": 8000} if kind is OffsetLearner else {}
    ).to(gpu)
    lab.train(learner, domains, 150)
    assert lab.accuracy(learner, domains[0]) > 0.7


@every_learner
def test_numpy_batches_are_taken(lab, kind):
    domains = lab.table(n_rows=50)
    first = lab.learner(domains, kind)
    second, arrays = deepcopy(first), [(x.double().numpy(), y.numpy()) for x, y in domains[:-1]]
    assert first.update(domains[:-1]) == second.update(arrays)
    assert torch.equal(first(domains[0][0]), second(arrays[0][0]))
    with pytest.raises(ValueError, match=r"minibatches\[1\] must be a pair"):
        first.update([arrays[0], (arrays[1][0], ["a"] * 50)])


def test_hundreds_of_classes(lab):
    """DomainNet has 345, and five training domains."""
    domains = [(torch.randn(64, 6), torch.randint(345, (64,))) for _ in range(6)]
    eiil = EIILLearner(
        torch.nn.Identity(),
        torch.nn.Linear(6, 345),
        n_classes=345,
        n_domains=5,
        learner="hgr",
        reference_steps=1,
    )
    assert [eiil.update(domains[:-1])["penalty"] > 0 for _ in range(2)] == [False, True]
    with pytest.warns(UserWarning, match="about 0 row.* each of 345 classes in each of 5 domains"):
        lab.learner(domains, n_classes=345, search_rows=1).update([(x[:20], y[:20]) for x, y in domains[:-1]])
