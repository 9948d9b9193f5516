"""Each penalty against a known value or an independent formula."""

import math

import numpy as np
import pytest
import torch
from scipy.stats import gaussian_kde
from sklearn.metrics.pairwise import rbf_kernel

from hgr_plugins.core import local_mutual_information
from hgr_plugins.neural import HGRPenalty, Penalty


def settled(penalty, *batch):
    for _ in range(40):
        value = penalty(*batch)
    return value.item()


@pytest.mark.parametrize("rho", [0, 0.3, 0.6])
def test_a_gaussian_pair_has_correlations_rho_to_the_k(normal, rho):
    a, b = normal(2, 50_000)
    value = HGRPenalty()(rho * a + math.sqrt(1 - rho**2) * b, a).item()
    assert value == pytest.approx(rho**2 / (1 - rho**2) / 2, rel=0.06, abs=0.001)


@pytest.mark.parametrize("criterion", ["independence", "separation", "sufficiency"])
def test_discrete_variables_give_the_tables_own_value(criterion):
    counts = np.random.default_rng(0).integers(100, 3000, size=(3, 2, 2))  # u, d, y
    u, d, y = torch.tensor(np.repeat(np.indices(counts.shape).reshape(3, -1), counts.ravel(), axis=1))
    information = local_mutual_information
    truth = {
        "independence": information(counts.sum(2)),
        "separation": information(counts.reshape(3, 4)) - information(counts.sum(1)),
        "sufficiency": information(counts.reshape(6, 2)) - information(counts.sum(1)),
    }
    assert HGRPenalty(criterion)(u.double(), d, y).item() == pytest.approx(truth[criterion], rel=0.02)


@pytest.mark.parametrize("method", ["hgr", "chi2"])
@pytest.mark.parametrize("discrete", [True, False])
def test_each_criterion_is_near_zero_only_where_it_holds(normal, method, discrete):
    a, b, c = normal(3, 6000)
    cut = (lambda values: (values > 0).float()) if discrete else (lambda values: values)
    d = cut(a)
    y, u = cut(2 * d + b - 1), 2 * d + b
    cases = {
        "independence": (b, d, cut(a + b)),
        "separation": (2 * y + c, d, y),
        "sufficiency": (u, d, cut(u + c - 1)),
    }
    for criterion in cases:
        values = {holds: Penalty(method, criterion)(*batch).item() for holds, batch in cases.items()}
        assert values.pop(criterion) < min(values.values()) / 1.5


def test_dependence_that_no_single_linear_term_shows(normal):
    a, b, u = normal(2000), normal(2000), normal(2000, 12)
    penalty, both = HGRPenalty(), torch.stack([a, b], 1)
    assert penalty(a**2, a) > 0.3
    assert penalty(both, a * b > 0) > 0.15
    assert penalty(u[:, 0] / 3 + (a * b > 0), both > 0) > 0.3  # two attributes are crossed
    assert penalty(u[:, 0] / 3 + a - b, both) > 0.3
    spread = torch.cat([u[:, :-1], u[:, -1:] * (1 + 3 * (a[:, None] > 0))], 1)
    assert penalty(spread, a > 0) > 3 * penalty(u, a > 0)


@pytest.mark.parametrize("criterion", ["independence", "separation", "sufficiency"])
@pytest.mark.parametrize("shape", [(30, 1), (6, 3)])
def test_the_gradient_is_exact_with_the_critic_held_fixed(normal, criterion, shape):
    d, y = normal(2, shape[0])
    u = normal(*shape).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda u: HGRPenalty(criterion)(u, d, y > 0), u, fast_mode=True)


def test_the_neural_critic_reaches_the_closed_form(normal):
    a, b = normal(2, 2000)
    batch = (a > 0) + b, a > 0
    assert settled(HGRPenalty(critic="neural"), *batch) == pytest.approx(
        HGRPenalty()(*batch).item(), rel=0.15
    )


def test_mmd_is_the_usual_two_sample_statistic(normal):
    u, d = normal(2000, 2).double(), torch.arange(2000) < 600
    u[d] += 1
    kernel, weights = rbf_kernel((u - u.mean(0)) / u.std(0), gamma=0.5), np.where(d, 1 / 600, -1 / 1400)
    assert Penalty("mmd")(u, d).item() == pytest.approx(0.3 * 0.7 * weights @ kernel @ weights, rel=0.01)


def test_chi_squared_matches_scipys_density_on_the_mesh(normal):
    a, b = normal(2, 300).double()
    points = np.stack([((one - one.mean()) / one.std(correction=0)).numpy() for one in (a + b, a)])
    bandwidth = 300 ** (-1 / 6)
    kernel, axis = gaussian_kde([-1, 0, 1], bandwidth), np.linspace(-2.5, 2.5, int(5 / bandwidth))
    kernel.dataset = np.zeros((1, 3))
    along = kernel((axis[:, None, None] - points).ravel()).reshape(len(axis), 2, -1)
    truth = 2 * local_mutual_information(along[:, 0] @ along[:, 1].T)
    assert Penalty("chi2")(a + b, a).item() == pytest.approx(truth, rel=0.01)


@pytest.mark.parametrize("criterion, n_classes", [("independence", 1), ("separation", 2)])
def test_laftr_reaches_the_total_variation_distance(normal, criterion, n_classes):
    d, y = torch.arange(4000) < 1000, torch.arange(4000) % 2
    value = settled(Penalty("laftr", criterion), normal(4000) + 2 * d, d, y)
    assert value / n_classes == pytest.approx(math.erf(1 / math.sqrt(2)), abs=0.04)


def test_the_bound_for_a_continuous_target(normal):
    d = torch.arange(2000) % 2
    y = 0.6 * (2 * d - 1) + 0.8 * normal(2000)
    # Half the time the random group is the other one, whose mean is 1.2 away.
    assert settled(Penalty("mi_bound", "sufficiency"), normal(2000), d, y) == pytest.approx(0.36, abs=0.04)
