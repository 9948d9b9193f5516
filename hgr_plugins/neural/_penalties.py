"""Penalties on what a network's output or features reveal about an attribute."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from hgr_plugins.core._criteria import CRITERIA, check_criterion
from hgr_plugins.core._inputs import check_count, check_lengths
from hgr_plugins.neural._alternating import Alternating
from hgr_plugins.neural._closed_form import closed_form
from hgr_plugins.neural._critics import Adversary, GroupHeads, SoftHGRCritic
from hgr_plugins.neural._kernels import chi_squared, mmd
from hgr_plugins.neural._variables import (
    ColumnKinds,
    Variable,
    as_features,
    as_matrix,
    check_kinds,
    column_kinds,
)


class _Method(NamedTuple):
    measure: Callable[..., Any]  # a function of one batch, or the class of a critic
    criteria: tuple[str, ...] = CRITERIA
    categorical: str = ""  # which of d and y cannot be continuous


METHODS = {
    "hgr": _Method(closed_form),
    "soft_hgr": _Method(SoftHGRCritic),
    "chi2": _Method(chi_squared),
    "mmd": _Method(mmd, ("independence", "separation")),
    "laftr": _Method(Adversary, ("independence", "separation"), "dy"),
    "mi_bound": _Method(GroupHeads, ("sufficiency",), "d"),
}


class Penalty(nn.Module):
    """Any of the penalties by name, so that a comparison changes one argument.

    ``method`` is ``"hgr"``, ``"soft_hgr"`` (neural critics), ``"chi2"``, ``"mmd"``, ``"laftr"`` or
    ``"mi_bound"``. The call and the other arguments are those of :class:`HGRPenalty`.
    """

    def __init__(
        self,
        method: str,
        criterion: str = "independence",
        *,
        d_type: ColumnKinds = None,
        y_type: ColumnKinds = None,
        critic_steps: int = 5,
        random_state: int = 0,
    ) -> None:
        super().__init__()
        if not isinstance(method, str) or method not in METHODS:
            raise ValueError(f"The penalty's method must be one of {tuple(METHODS)}; got {method!r}.")
        measure, criteria, _ = METHODS[method]
        if check_criterion(criterion) not in criteria:
            raise ValueError(f"criterion must be one of {criteria} for {method!r}; got {criterion!r}.")
        self.method, self.criterion = method, criterion
        self._kinds = {"d": check_kinds(d_type, "d_type"), "y": check_kinds(y_type, "y_type")}
        settings = check_count(critic_steps, "critic_steps", 1), check_count(random_state, "random_state", 0)
        self._critic = Alternating(measure, *settings) if isinstance(measure, type) else None

    def forward(self, u: Tensor, d: Any, y: Any = None) -> Tensor:
        """Return the penalty on one batch, as a scalar with the dtype and device of ``u``."""
        conditional = self.criterion != "independence"
        if conditional and y is None:
            raise ValueError(f"y is None, but the criterion {self.criterion!r} needs it.")
        features, attributes = as_features(u, "u"), as_matrix(d, "d").detach()
        targets = None if y is None else as_matrix(y, "y").detach()
        check_lengths(u=features, d=attributes, y=targets)
        dtype = torch.as_tensor(u).dtype
        if (attributes == attributes[0]).all():
            return (features * 0).sum().to(dtype)
        with torch.autocast(features.device.type, enabled=False):
            variables = (
                self._read(attributes, "d", features),
                self._read(targets, "y", features) if conditional and targets is not None else None,
            )
            if self._critic is None:
                return METHODS[self.method].measure(self.criterion, features, *variables).to(dtype)
            learn = self.training and torch.is_grad_enabled()
            return self._critic(self.criterion, features, *variables, learn).to(dtype)

    def extra_repr(self) -> str:
        return f"{self.method!r}, {self.criterion!r}"

    def _read(self, matrix: Tensor, name: str, like: Tensor) -> Variable:
        kinds = column_kinds(matrix, self._kinds[name], f"{name}_type")
        if name in METHODS[self.method].categorical and "continuous" in kinds:
            raise ValueError(
                f"{name} is continuous, but {self.method!r} needs categories. Bin it, use 'hgr', or say that "
                "its type is 'categorical'."
            )
        if self.method == "mi_bound" and len(set(kinds)) > 1:
            raise ValueError(
                f"{name} mixes categorical and continuous columns, which 'mi_bound' cannot model."
            )
        if self._critic is not None:
            self._kinds[name] = kinds  # a critic must read every batch in the same way
        return Variable.read(matrix, name, kinds, like)


class HGRPenalty(Penalty):
    """Half the sum of the squared maximal correlations in a batch: add it to any loss.

    Call it as ``penalty(u, d, y=None)``. Each has one row for each row of the batch and any further shape.
    ``u`` is a network's output or features, and gradients flow to it alone. For weak dependence the value is
    near the mutual information in nats. It is zero when the batch holds one group.

    Parameters
    ----------
    criterion : {"independence", "separation", "sufficiency"}, default="independence"
        U ⊥ D, U ⊥ D given Y, or Y ⊥ D given U.
    critic : {"closed_form", "neural"}, default="closed_form"
        The first is solved anew on each batch, has no state, and is never negative. The second is the
        thesis's alternating soft-HGR, which trains itself on each call in training mode.
    d_type, y_type : {"categorical", "continuous"}, or a list of them by column, optional
        Overrides the guess that whole numbers of at most 20 values, and fewer in a batch of under 40 rows,
        are categories. Categorical columns are crossed.
    critic_steps : int, default=5
        A neural critic's steps on each batch.
    random_state : int, default=0
        Seeds a neural critic.
    """

    def __init__(
        self,
        criterion: str = "independence",
        *,
        critic: str = "closed_form",
        d_type: ColumnKinds = None,
        y_type: ColumnKinds = None,
        critic_steps: int = 5,
        random_state: int = 0,
    ) -> None:
        if critic not in ("closed_form", "neural"):
            raise ValueError(f"critic must be 'closed_form' or 'neural'; got {critic!r}.")
        super().__init__(
            "soft_hgr" if critic == "neural" else "hgr",
            criterion,
            d_type=d_type,
            y_type=y_type,
            critic_steps=critic_steps,
            random_state=random_state,
        )
