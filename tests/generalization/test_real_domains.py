"""Where nobody planted a shortcut, the learners do no worse than ERM, whatever the features are like."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from hgr_plugins import MCWClassifier
from hgr_plugins.generalization import MCWLearner, OffsetLearner, SeparationLearner


def as_domains(training, test):
    X, y, d = map(torch.tensor, training)
    return [*((X[d == one], y[d == one]) for one in d.unique()), tuple(map(torch.tensor, test[:2]))]


def scores(lab, domains, steps=300, kinds=("ERM", "offset", "MCW")):
    """Train each learner on the same batches, and return its accuracy in the last domain."""
    width, n_classes = domains[0][0].shape[1], int(domains[-1][1].max()) + 1
    sizes, result = {"n_classes": n_classes, "n_domains": len(domains) - 1}, {}
    for kind in kinds:
        torch.manual_seed(0)
        layers = nn.Sequential(nn.Linear(width, 64), nn.ReLU()), nn.Linear(64, n_classes)
        if kind == "MCW":
            learner = MCWLearner(nn.Identity(), **sizes)
        elif kind == "separation":
            learner = SeparationLearner(*layers, **sizes)
        else:
            settings = {"probe": "inputs"} if kind == "offset" else {"search_rows": 1, "average_steps": 1}
            learner = OffsetLearner(*layers, input_shape=(width,), **sizes, **settings)
        lab.train(learner, domains, steps, batch_size=32)
        assert learner(domains[-1][0]).isfinite().all()
        result[kind] = lab.accuracy(learner, domains[-1])
    return result


pytestmark = pytest.mark.filterwarnings("ignore:No shortcut was searched", "ignore:The search for a shortcut")


@pytest.mark.parametrize("name, held_out", [("office_surf", 3), ("pacs", 3)])
def test_they_lead_erm_on_real_domains(lab, real_domains, name, held_out):
    result = scores(lab, as_domains(*real_domains(name, held_out)))
    assert min(result["offset"], result["MCW"]) > result["ERM"] + 0.02


def test_separation_does_no_harm_by_default(lab, real_domains):
    result = scores(lab, as_domains(*real_domains("office_surf", 3)), 200, ["ERM", "separation"])
    assert result["separation"] > result["ERM"] - 0.03


def styled(n_rows=600):
    """Four classes that look a little different in each domain. The test rows come from 100 new domains."""
    means, styles = torch.randn(4, 20) / 2, torch.randn(103, 4, 20) / 4 + torch.randn(103, 1, 20) / 2
    sources = [*(torch.full((n_rows,), d) for d in range(3)), torch.randint(3, 103, (5000,))]
    labels = [torch.randint(4, d.shape) for d in sources]
    return [
        (torch.randn(len(y), 20) + means[y] + styles[d, y], y) for d, y in zip(sources, labels, strict=True)
    ]


BAD_INPUT = {
    "huge": lambda domains: [(1e8 * x, y) for x, y in domains],
    "tiny": lambda domains: [(1e-8 * x, y) for x, y in domains],
    "mixed units": lambda domains: [(x * torch.logspace(-3, 5, 20), y) for x, y in domains],
    "constant columns": lambda domains: [(x.index_fill(1, torch.arange(10), 7), y) for x, y in domains],
    "a few rows": lambda domains: [tuple(part[:5] for part in domains[0]), *domains[1:]],
    "a missing class": lambda domains: [tuple(part[domains[0][1] > 0] for part in domains[0]), *domains[1:]],
}


@pytest.mark.parametrize("case", BAD_INPUT)
def test_awkward_features_do_no_worse_than_erm(lab, case):
    problems = [BAD_INPUT[case](styled()) for _ in range(3)]  # on one, chance moves the lead by two points
    result = pd.DataFrame([scores(lab, domains, 200) for domains in problems]).mean()
    assert min(result["offset"], result["MCW"]) > result["ERM"] - 0.01


def test_features_that_never_vary_give_finite_logits(lab):
    result = scores(lab, [(0 * x + 3, y) for x, y in styled()], 30)
    assert list(result.values()) == pytest.approx([0.25] * 3, abs=0.03)


def test_the_network_takes_over_from_a_head_that_is_worse(lab):
    domains = styled(2000)
    for x, y in domains:
        x[:, :4] = (3 * torch.eye(4)[y] + torch.randn(len(y), 4) / 2) * torch.randn(len(y), 1).sign()
    result = scores(lab, domains, 500)
    assert result["offset"] > result["ERM"] - 0.015 and result["ERM"] > result["MCW"] + 0.15


def test_running_sums_give_the_classifiers_rule(real_domains, device):
    (X, y, d), (new, _, _) = real_domains("office_surf", 0)
    # With equal class shares, the classifier's calibration cannot change a decision.
    even = np.concatenate(
        [np.random.default_rng(0).permutation(np.flatnonzero(y == one))[:120] for one in range(10)]
    )
    X, y, d = X[even], y[even], d[even]
    learner = MCWLearner(nn.Identity(), n_classes=10, n_domains=3).to(device)
    for part in np.array_split(np.random.default_rng(0).permutation(len(y)), 7):
        rows = [part[d[part] == one] for one in range(3)]
        learner.update(
            [(torch.tensor(X[some]).to(device), torch.tensor(y[some]).to(device)) for some in rows]
        )
        state = learner.state_dict()
    decisions = learner(torch.tensor(new).to(device)).argmax(1).cpu().numpy()
    assert np.mean(decisions == MCWClassifier().fit(X, y, domains=d).predict(new)) > 0.995
    assert max(len(value) for value in state.values() if value.ndim) == X.shape[1]  # sums, and no rows
