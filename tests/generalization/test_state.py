"""What a checkpoint holds, and how often a step waits for the device."""

import io

import pytest
import torch
from torch import nn
from torch.optim.optimizer import register_optimizer_step_post_hook

from hgr_plugins.generalization import (
    EIILClassifier,
    EIILLearner,
    MIBoundLearner,
    OffsetLearner,
    SoftHGRLearner,
)
from hgr_plugins.neural import InformationBottleneck, NeuralFairClassifier, Penalty, PrivacyFunnel
from hgr_plugins.outliers import ClusterLoss, HGROutlierDetector

from fake_device import fake_device

LEARNERS = {
    "offset": (OffsetLearner, {"input_shape": (6,), "search_rows": 1}),
    "soft_hgr": (SoftHGRLearner, {"n_features": 4}),
    "mi_bound": (MIBoundLearner, {"n_features": 4, "heads": "trained"}),
    "reference": (EIILLearner, {"reference_steps": 50}),
    "irm": (EIILLearner, {"reference_steps": 2}),
    "group_dro": (EIILLearner, {"reference_steps": 2, "learner": "group_dro"}),
    "hgr": (EIILLearner, {"reference_steps": 2, "learner": "hgr"}),
}


def learner(name):
    kind, settings = LEARNERS[name]
    featurizer = nn.Sequential(nn.Linear(6, 4), nn.BatchNorm1d(4))
    return kind(featurizer, nn.Linear(4, 2), n_classes=2, n_domains=2, lr=0.03, **settings)


def through_a_file(module):
    file = io.BytesIO()
    torch.save({name: value.cpu().clone() for name, value in module.state_dict().items()}, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_loaded_learner_trains_on_as_if_it_had_not_stopped(lab, name):
    first, second, third = (learner(name) for _ in range(3))
    for _ in range(25):
        first.update(lab.table((0.1, 0.9), 32))
    second.load_state_dict(through_a_file(first))
    third.load_state_dict(first.state_dict())  # which must not share its optimiser's moments
    for _ in range(5):
        batches = lab.table((0.1, 0.9), 32)
        assert first.update(batches) == second.update(batches) == third.update(batches)
    torch.testing.assert_close(second.state_dict(), first.state_dict(), rtol=0, atol=0)


def test_a_checkpoint_holds_no_training_row(lab):
    domains = lab.table(n_rows=3000)
    model = lab.learner(domains)
    for _ in range(2):  # while it gathers rows, and while it keeps some for validation
        lab.train(model, domains, 50)
        stored = torch.cat([value.flatten().float() for value in model.state_dict().values()])
        assert torch.isin(domains[0][0][:, 0], stored).sum() < 3
    assert model.phase == "offset"


def test_the_optimiser_follows_the_learner_to_another_device_and_back(lab, gpu):
    model, batches = learner("soft_hgr"), lab.table((0.1, 0.9), 32)
    first = model.update(batches)["nll"]
    for device in [gpu] * 5 + ["cpu"] * 5:
        last = model.to(device).update([(x.to(device), y.to(device)) for x, y in batches])["nll"]
    assert last < first


@pytest.mark.parametrize(
    "method, criterion", [("soft_hgr", "separation"), ("laftr", "independence"), ("mi_bound", "sufficiency")]
)
def test_a_penalty_saves_its_critic(lab, method, criterion):
    (u, y), (_, d) = lab.table((0.1, 0.9), 64)
    first, second = (nn.ModuleDict({"penalty": Penalty(method, criterion)}) for _ in range(2))
    first.penalty(u, 7 - d, y)
    second.load_state_dict(through_a_file(first))
    fresh = Penalty(method, criterion)
    assert first.penalty(u, 7 - d, y) == second.penalty(u, 7 - d, y) != fresh(u, 7 - d, y)
    assert not list(second.parameters())


def test_the_cluster_loss_saves_its_critic(lab):
    (x, y), first, second = lab.table(n_rows=64)[0], ClusterLoss(3, recluster_rows=64), ClusterLoss(3)
    first(x[:, :2], x, y)
    second.load_state_dict(through_a_file(first))
    assert first.eval()(x[:, :2], x, y) == second(x[:, :2], x, y) != ClusterLoss(3)(x[:, :2], x, y)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_step_reads_the_device_for_its_check_and_its_log_alone(lab, name):
    with fake_device() as device:
        model = learner(name).cuda()
        for _ in range(4):
            device.reads.clear()
            model.update([(x.cuda(), y.cuda()) for x, y in lab.table((0.1, 0.9), 32)])
    assert len(device.reads) == 2 + (name == "hgr")  # whose categories are counted on the CPU


@pytest.mark.parametrize(
    "model",
    [
        *(
            NeuralFairClassifier(penalty=name)
            for name in ("hgr", "soft_hgr", "chi2", "mmd", "laftr", "group_dro")
        ),
        NeuralFairClassifier(criterion="sufficiency"),
        PrivacyFunnel(),
        InformationBottleneck(),
        EIILClassifier(learner="hgr", reference_epochs=1),
        HGROutlierDetector(n_clusters=3),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_estimator_does_not_read_the_device_between_steps(small, model):
    at_each_step = []
    with fake_device() as device:
        hook = register_optimizer_step_post_hook(lambda *_: at_each_step.append(len(device.reads)))
        with hook:
            model.set_params(device="cuda", epochs=1, batch_size=60)
            model.fit(*small[: 3 if hasattr(model, "sensitive_type") else 2])
    # The last step of the detector finds clusters, on the CPU.
    assert device.reads and len(set(at_each_step[-8:-1])) == 1
