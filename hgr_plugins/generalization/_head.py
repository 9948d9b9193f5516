"""A linear head that is solved for, not trained, as a torch module."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hgr_plugins._torch.state import Resizable
from hgr_plugins._utils import Floats
from hgr_plugins.transfer import unit_roots


class SolvedHead(Resizable):
    """Maps features to logits. With ``rooted`` it takes their ``unit_roots`` first."""

    weights: Tensor  # a row for each output, with the intercept last
    _saved = ("rooted",)

    def __init__(self) -> None:
        super().__init__(weights=torch.empty(0))
        self.rooted = 0

    @property
    def fitted(self) -> bool:
        return bool(len(self.weights))

    def set(self, weights: Floats | Tensor, rooted: bool = False) -> "SolvedHead":
        self.weights, self.rooted = torch.as_tensor(weights).to(self.weights).contiguous(), int(rooted)
        return self

    def forward(self, features: Tensor) -> Tensor:
        features = features.to(self.weights)
        inputs = unit_roots(features) if self.rooted else features
        return F.linear(inputs, self.weights[:, :-1], self.weights[:, -1])
