"""Keep a critic trained on the batches that a penalty sees, out of reach of the user's optimiser."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hgr_plugins._input.kinds import KINDS
from hgr_plugins._torch.seeding import SeededLayers, seeded
from hgr_plugins._torch.state import State, load_moments, moments, nested, pop_nested
from hgr_plugins._torch.tensors import standardise
from hgr_plugins._torch.training import descend
from hgr_plugins.fairness import Criterion
from hgr_plugins.neural._critics import CRITIC_RATE, GroupHeads
from hgr_plugins.neural._variables import BatchVariable, check_category_count


class Alternating:
    """Builds its critic from the first batch, and again whenever a new category changes its shape.

    It is not an ``nn.Module``, since the critic's weights would then be among the penalty's ``parameters()``.
    """

    def __init__(self, critic_class: type[nn.Module], criterion: Criterion, steps: int, seed: int) -> None:
        self.critic_class, self.criterion, self.steps, self.seed = critic_class, criterion, steps, seed
        self.slots: dict[str, dict[tuple[float, ...], int]] = {"d": {}, "y": {}}  # each category's column
        self.kinds: dict[str, list[str]] = {}  # of the first batch, since all must be read in the same way
        self.widths: list[int] = []

    def __call__(self, u: Tensor, d: BatchVariable, y: BatchVariable | None, learn: bool) -> Tensor:
        inputs = standardise(u), self._encode(d, "d", u), self._encode(y, "y", u)
        if self.widths != (widths := [part.shape[1] for part in inputs]):
            self._build(widths)
        if (weight := next(self.critic.parameters())).device != u.device or weight.dtype != u.dtype:
            with torch.inference_mode(False):
                self.critic.to(u)
                load_moments(self.optimizer, moments(self.optimizer))
        for _ in range(self.steps if learn else 0):
            descend(self.optimizer, -self.critic(*(part.detach() for part in inputs))[0])
        # Copies, so that a later call's steps do not change what this call's backward pass needs.
        weights = {name: value.detach().clone() for name, value in self.critic.named_parameters()}
        return torch.func.functional_call(self.critic, weights, inputs)[1]

    def state_dict(self) -> State:
        if not self.widths:
            return {}
        slots = {name: torch.tensor(list(one), dtype=torch.float64) for name, one in self.slots.items()}
        kinds = {name: torch.tensor([*map(KINDS.index, one)]) for name, one in self.kinds.items()}
        state = {"widths": torch.tensor(self.widths)} | nested("optimizer", moments(self.optimizer))
        state |= nested("slots", slots) | nested("kinds", kinds)
        return state | nested("critic", self.critic.state_dict())

    def load_state_dict(self, state: State) -> None:
        for name, rows in pop_nested("slots", state).items():
            self.slots[name] = {tuple(row): slot for slot, row in enumerate(rows.tolist())}
        self.kinds = {name: [KINDS[i] for i in one] for name, one in pop_nested("kinds", state).items()}
        self._build(state["widths"].tolist())
        weights = pop_nested("critic", state)
        self.critic.to(next(iter(weights.values()))).load_state_dict(weights)
        load_moments(self.optimizer, pop_nested("optimizer", state))

    def _build(self, widths: list[int]) -> None:
        options = {"classes": "continuous" not in self.kinds["y"]} if self.critic_class is GroupHeads else {}
        with seeded(self.seed), SeededLayers(), torch.inference_mode(False):
            self.critic = self.critic_class(self.criterion, *widths, **options)
        self.optimizer = torch.optim.Adam(self.critic.parameters(), CRITIC_RATE)
        self.widths = widths

    def _encode(self, variable: BatchVariable | None, name: str, like: Tensor) -> Tensor:
        """Give each category the same column in every batch."""
        parts = [torch.empty(len(like), 0, dtype=like.dtype)]
        if variable and variable.categories is not None and variable.indicators is not None:
            slots = dict(self.slots[name])
            present = variable.categories[variable.indicators.argmax(0)].tolist()
            columns = torch.tensor([slots.setdefault(tuple(values), len(slots)) for values in present])
            check_category_count(len(slots), name)
            self.slots[name] = slots
            parts.append(variable.indicators @ F.one_hot(columns, len(slots)).to(like.dtype))
        if variable and variable.numbers is not None:
            parts.append(standardise(variable.numbers))
        return torch.cat(parts, 1).to(like)
