"""Keep a critic trained on the batches that a penalty sees, out of reach of the user's optimiser."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hgr_plugins.neural._critics import CRITIC_RATE, GroupHeads
from hgr_plugins.neural._training import descend, seeded
from hgr_plugins.neural._variables import Variable, check_category_count, standardise


class Alternating:
    """Builds its critic from the first batch, and again whenever a new category changes its shape."""

    def __init__(self, critic_class: type[nn.Module], steps: int, seed: int) -> None:
        self.critic_class, self.steps, self.seed = critic_class, steps, seed
        self.slots: dict[str, dict[tuple[float, ...], int]] = {"d": {}, "y": {}}
        self.layout: Any = None

    def __call__(self, criterion: str, u: Tensor, d: Variable, y: Variable | None, learn: bool) -> Tensor:
        inputs = standardise(u), self._encode(d, "d", u), self._encode(y, "y", u)
        widths = [part.shape[1] for part in inputs]
        if self.layout != (layout := (widths, u.device, u.dtype)):
            options = {"classes": y.numbers is None} if y and self.critic_class is GroupHeads else {}
            with seeded(self.seed), torch.inference_mode(False):
                self.critic = self.critic_class(criterion, *widths, **options).to(u)
            self.optimizer = torch.optim.Adam(self.critic.parameters(), CRITIC_RATE)
            self.layout = layout
        for _ in range(self.steps if learn else 0):
            descend(self.optimizer, -self.critic(*(part.detach() for part in inputs))[0])
        # Copies, so that a later call's steps do not change what this call's backward pass needs.
        weights = {name: value.detach().clone() for name, value in self.critic.named_parameters()}
        return torch.func.functional_call(self.critic, weights, inputs)[1]

    def _encode(self, variable: Variable | None, name: str, like: Tensor) -> Tensor:
        """Give each category the same column in every batch."""
        parts = [like.new_empty(len(like), 0)]
        if variable and variable.categories is not None and variable.indicators is not None:
            slots = dict(self.slots[name])
            present = variable.categories[variable.indicators.argmax(0)].tolist()
            columns = torch.tensor([slots.setdefault(tuple(values), len(slots)) for values in present])
            check_category_count(len(slots), name)
            self.slots[name] = slots
            parts.append(variable.indicators @ F.one_hot(columns, len(slots)).to(like))
        if variable and variable.numbers is not None:
            parts.append(standardise(variable.numbers))
        return torch.cat(parts, 1)
