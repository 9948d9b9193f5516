import math
from functools import partial

import pytest
import torch

from hgr_plugins.fairness import fairness_hgr
from hgr_plugins.generalization import MIBoundLearner, SoftHGRLearner

TRAINED_HEADS = partial(MIBoundLearner, heads="trained")


def settled_penalty(lab, kind, flips):
    """Fit the critics to a feature that is the cue and nothing else."""
    domains = [(x[:, 1:2], y) for x, y in lab.table((*flips, 0.5), 20_000)]
    learner = kind(
        torch.nn.Identity(), torch.nn.Linear(1, 2), n_features=1, n_classes=2, n_domains=2, strength=0
    )
    lab.train(learner, domains, 400, 512)
    return learner.update(domains[:-1])["penalty"]


def test_three_terms_have_their_known_value(lab):
    # The cue says nothing of Y or of D alone, and its correlation with their product is 0.8.
    assert settled_penalty(lab, SoftHGRLearner, (0.1, 0.9)) == pytest.approx(0.8**2 / 2, abs=0.02)


def test_the_bound_has_its_known_value(lab):
    assert settled_penalty(lab, TRAINED_HEADS, (0.1, 0.9)) == pytest.approx(0.4 * math.log(9), abs=0.04)


@pytest.mark.parametrize("flips, low, high", [((0.2, 0.2), -0.005, 0.005), ((0.4, 0.6), 0.012, 0.024)])
def test_the_default_heads_gain_about_the_mutual_information(lab, flips, low, high):
    # A cue that agrees in 60% of one domain and 40% of the other has I(Y; D | U) = 0.020.
    domains = [(x[:, 1:2], y) for x, y in lab.table((*flips, 0.5), 1500)]
    sizes = {"n_features": 1, "n_classes": 2, "n_domains": 2}
    classifier = torch.nn.Linear(1, 2, bias=False)
    classifier.weight.data = torch.tensor([[-0.01], [0.01]])
    learner = MIBoundLearner(torch.nn.Identity(), classifier, **sizes)
    assert low < learner.update(domains[:-1])["penalty"] < high


@pytest.mark.parametrize("kind", [SoftHGRLearner, TRAINED_HEADS])
def test_no_penalty_where_sufficiency_holds(lab, kind):
    assert settled_penalty(lab, kind, (0.2, 0.2)) == pytest.approx(0, abs=0.01)


# The three-term min-max swings, so it is held to less.
@pytest.mark.parametrize("kind, share", [(SoftHGRLearner, 0.75), (TRAINED_HEADS, 0.5)])
def test_strength_lowers_the_dependence_that_another_estimator_finds(lab, kind, share):
    domains = lab.table((0.05, 0.6, 0.9))
    x, y = (torch.cat(part) for part in zip(*lab.table((0.05, 0.6), 5000), strict=True))
    dependence = []
    for strength in (0, 3):
        learner = lab.learner(domains, kind, strength=strength, critic_steps=3)
        lab.train(learner, domains, 250)
        decisions, groups = learner.eval()(x).argmax(1), torch.arange(10_000) // 5000
        dependence.append(fairness_hgr(y, decisions, sensitive_features=groups, criterion="sufficiency"))
    assert dependence[1] < share * dependence[0]
