"""Penalties on awkward batches, and inside a user's loop."""

import pickle

import pytest
import torch

from hgr_plugins.neural import HGRPenalty, Penalty, soft_hgr
from hgr_plugins.neural._penalties import METHODS

EVERY = [(method, criterion) for method in METHODS for criterion in METHODS[method].criteria]
every = pytest.mark.parametrize("method, criterion", EVERY)


@every
def test_degenerate_batches_are_finite(normal, method, criterion):
    dead = normal(16, 3) * torch.tensor([1, 0, 0]) + 0.1
    for u in (normal(1, 3), normal(2, 1), normal(6, 40), dead, dead * 1e30, dead * 1e-20, torch.ones(16)):
        u, rows = u.clone().requires_grad_(), torch.arange(len(u))
        for d, y in ((rows % 2, rows % 3), (rows % 2, rows % 2), (rows == 0, rows * 0)):
            value = Penalty(method, criterion, critic_steps=1)(u, d, y)
            assert value.shape == () and value.isfinite()
            assert torch.autograd.grad(value, u)[0].isfinite().all()


@every
def test_one_group_costs_nothing(normal, method, criterion):
    u = normal(20, 2).requires_grad_()
    value = Penalty(method, criterion)(u, torch.ones(20), torch.arange(20) % 2)
    assert value == 0 and not torch.autograd.grad(value, u)[0].any()


@every
def test_dtype_device_and_autocast(normal, method, criterion, device):
    d, y = normal(2, 64) > 0
    u = (normal(64, 3) + (d ^ y)[:, None]).bfloat16().to(device)
    expected = Penalty(method, criterion)(u.float(), d, y).item()
    for dtype in (torch.bfloat16, torch.float16, torch.float32, torch.float64):
        with torch.autocast(device, torch.bfloat16):
            value = Penalty(method, criterion)(u.to(dtype), d, y)
        assert (value.dtype, value.device) == (dtype, u.device)
        assert value.item() == pytest.approx(expected, rel=0.02, abs=1e-4)


def test_spelling_and_scale_change_nothing(normal):
    a, b = normal(2, 200)
    u, d, penalty = a + b, a > 0, HGRPenalty()
    for same in (d.long() + 1, d.float()[:, None], ~d, d.numpy(), torch.stack([d, ~d], 1).float()):
        assert penalty(1000 * u - 5, same).item() == pytest.approx(penalty(u, d).item(), rel=1e-3)
    assert penalty(u, a.exp()).item() == pytest.approx(penalty(u, a).item())


def test_integer_ages_are_continuous_unless_the_user_says_otherwise(normal):
    ages, u = torch.arange(400) % 60 + 18, normal(400)
    assert (
        HGRPenalty()(u, ages) == HGRPenalty()(u, ages + 0.5) < HGRPenalty(d_type="categorical")(u, ages) / 3
    )
    with pytest.raises(ValueError, match="d has 400 categories"):
        HGRPenalty(d_type="categorical")(u, torch.arange(400))


@pytest.mark.parametrize("method", ["soft_hgr", "laftr"])
def test_a_trained_critic_stays_out_of_the_users_way(normal, method):
    state, penalty = torch.get_rng_state(), Penalty(method)
    u, d = normal(60, 2).requires_grad_(), torch.arange(60) % 3
    (penalty(u, d % 2) + penalty(u, d) + penalty(u, d.clamp(min=1))).backward()  # groups come and go
    assert u.grad.any() and not list(penalty.parameters()) and torch.get_rng_state().equal(state)
    with torch.inference_mode():
        value = penalty(u, d)
    assert pickle.loads(pickle.dumps(penalty)).eval()(u, d) == penalty.eval()(u, d) == value


@pytest.mark.parametrize(
    "change, message",
    [
        ({"u": torch.tensor([1, 2, torch.nan, 4])}, "u has 1 NaN"),
        ({"d": torch.tensor([1, 2, -torch.inf, 4])}, "d has 1 NaN or infinite"),
        ({"y": torch.full((4,), torch.nan)}, "y has 4 NaN"),
        ({"d": torch.ones(3)}, "u has 4, d has 3"),
        ({"u": torch.arange(4)}, "u must have a floating"),
        ({"u": torch.ones(0, 2)}, "u needs real numbers"),
        ({"d": list("abab")}, "d must be a tensor of numbers"),
        ({"y": None}, "y is None"),
    ],
)
def test_bad_batches_name_the_argument(change, message):
    with pytest.raises(ValueError, match=message):
        HGRPenalty("separation")(**dict.fromkeys("udy", torch.arange(4.0)) | change)


def test_bad_settings_list_the_choices(normal):
    for call, message in [
        (lambda: HGRPenalty("parity"), "criterion must be one of"),
        (lambda: HGRPenalty(critic="kde"), "critic must be"),
        (lambda: HGRPenalty(d_type="ordinal"), "d_type must be one of"),
        (lambda: Penalty("hsic"), "method must be one of"),
        (lambda: Penalty("mmd", "sufficiency"), "for 'mmd'"),
        (lambda: Penalty("laftr")(normal(9), normal(9)), "d is continuous"),
        (lambda: soft_hgr(normal(9, 2), normal(9, 3)), "same shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
