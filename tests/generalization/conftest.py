"""Small problems with a known ceiling: the label agrees with the signal 75% of the time."""

import pytest

torch = pytest.importorskip("torch", reason="needs the torch extra")

from hgr_plugins.generalization import OffsetLearner  # noqa: E402


def flipped(bits, rate):
    return bits ^ (torch.rand(len(bits)) < rate).long()


class Lab:
    @staticmethod
    def table(flips=(0.05, 0.25, 0.9), n_rows=8000, noise=0.25, shift=0.0):
        """Column 0 is the signal, column 1 the cue, and the last domain is the test."""
        domains = []
        for d, rate in enumerate(flips):
            x = torch.randn(n_rows, 6)
            x[:, 0] += shift * (d - 1)
            y = flipped((x[:, 0] > 0).long(), noise)
            x[:, 1] = 2 * flipped(y, rate) - 1
            domains.append((x, y))
        return domains

    @staticmethod
    def learner(domains, kind=OffsetLearner, n_classes=2, middle=(), **options):
        x = domains[0][0]
        featurizer = torch.nn.Sequential(
            torch.nn.Flatten(), torch.nn.Linear(x[0].numel(), 32), *middle, torch.nn.ReLU()
        )
        sizes = {"input_shape": x.shape[1:]} if kind is OffsetLearner else {"n_features": 32}
        options = {"n_classes": n_classes, "n_domains": len(domains) - 1, "lr": 0.003} | sizes | options
        return kind(featurizer, torch.nn.Linear(32, n_classes), **options)

    @staticmethod
    def train(learner, domains, steps, batch_size=128):
        for _ in range(steps):
            draws = [(x, y, torch.randint(len(y), (batch_size,))) for x, y in domains[:-1]]
            losses = learner.update([(x[rows], y[rows]) for x, y, rows in draws])
        return losses

    @staticmethod
    @torch.no_grad()
    def accuracy(learner, domain):
        right = learner.eval()(domain[0]).argmax(1) == domain[1]
        learner.train()
        return right.float().mean().item()


@pytest.fixture
def lab():
    torch.manual_seed(0)
    return Lab
