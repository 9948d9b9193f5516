"""Penalties on what a network's output or features reveal about an attribute."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from hgr_plugins._input.columns import check_lengths
from hgr_plugins._torch.state import Stateful
from hgr_plugins._torch.tensors import as_cpu_matrix, as_features, check_finite
from hgr_plugins._utils import check_choice, check_count
from hgr_plugins.fairness import CRITERIA, Criterion, read_criterion
from hgr_plugins.neural._alternating import Alternating
from hgr_plugins.neural._closed_form import closed_form
from hgr_plugins.neural._critics import Adversary, GroupHeads, SoftHGRCritic
from hgr_plugins.neural._kernels import chi_squared, mmd
from hgr_plugins.neural._variables import BatchVariable, ColumnKinds, check_kinds, column_kinds

PenaltyLike = str | Callable[..., Tensor]


class _Method(NamedTuple):
    measure: Callable[..., Any]  # a function of one batch, or the class of a critic
    conditions: tuple[str | None, ...] = (None, "class", "decision")  # what its criteria may take as given
    categorical: str = ""  # which of d and y cannot be continuous

    @property
    def criteria(self) -> tuple[str, ...]:
        return tuple(name for name, criterion in CRITERIA.items() if criterion.given in self.conditions)


METHODS = {
    "hgr": _Method(closed_form),
    "soft_hgr": _Method(SoftHGRCritic),
    "chi2": _Method(chi_squared),
    "mmd": _Method(mmd, (None, "class")),
    "laftr": _Method(Adversary, (None, "class"), "dy"),
    "mi_bound": _Method(GroupHeads, ("decision",), "d"),
}


class Penalty(Stateful):
    """Any of the penalties by name, so that a comparison changes one argument.

    ``method`` is ``"hgr"``, ``"soft_hgr"`` (neural critics), ``"chi2"``, ``"mmd"``, ``"laftr"`` or
    ``"mi_bound"``. The call and the other arguments are those of :class:`HGRPenalty`.

    Each method has a scale of its own, so a weight that suits one does not suit another.

    References
    ----------
    - Mary, Calauzènes and El Karoui (2019). Fairness-Aware Learning for Continuous Attributes and Treatments.
    - Madras et al. (2018). Learning Adversarially Fair and Transferable Representations.
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, Algorithm 5.

    Examples
    --------
    >>> import torch
    >>> _ = torch.manual_seed(0)
    >>> from hgr_plugins.neural import Penalty
    >>> noise, d = torch.randn(500), torch.arange(500) % 2
    >>> penalties = Penalty("hgr"), Penalty("mmd")
    >>> [bool(penalty(noise + 3 * d, d) > 10 * penalty(noise, d)) for penalty in penalties]
    [True, True]
    """

    _saved = ("_critic",)
    _checks_u = True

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
        chosen = METHODS[check_choice(method, "The penalty's method", METHODS)]
        asked = read_criterion(criterion)
        if criterion not in chosen.criteria:
            raise ValueError(f"criterion must be one of {chosen.criteria} for {method!r}; got {criterion!r}.")
        self.method, self.criterion = method, criterion
        self._kinds = {"d": check_kinds(d_type, "d_type"), "y": check_kinds(y_type, "y_type")}
        settings = check_count(critic_steps, "critic_steps", 1), check_count(random_state, "random_state", 0)
        measure = chosen.measure
        self._critic = Alternating(measure, asked, *settings) if isinstance(measure, type) else None

    def forward(self, u: Tensor, d: Any, y: Any = None) -> Tensor:
        """Return the penalty on one batch, as a scalar with the dtype and device of ``u``."""
        criterion = read_criterion(self.criterion)
        if criterion.given and y is None:
            raise ValueError(f"y is None, but the criterion {self.criterion!r} needs it.")
        features, attributes = as_features(u, "u", check_values=self._checks_u), as_cpu_matrix(d, "d")
        targets = None if y is None else as_cpu_matrix(y, "y")
        check_lengths(u=features, d=attributes, y=targets)
        dtype = u.dtype if isinstance(u, Tensor) else features.dtype
        if (attributes == attributes[0]).all():
            return (features * 0).sum().to(dtype)
        with torch.autocast(features.device.type, enabled=False), torch.autocast("cpu", enabled=False):
            variables = (
                self._read(attributes, "d", features),
                self._read(targets, "y", features) if criterion.given and targets is not None else None,
            )
            if self._critic is None:
                return METHODS[self.method].measure(criterion, features, *variables).to(dtype)
            return self._critic(features, *variables, self.training and torch.is_grad_enabled()).to(dtype)

    def extra_repr(self) -> str:
        return f"{self.method!r}, {self.criterion!r}"

    def _read(self, matrix: Tensor, name: str, u: Tensor) -> BatchVariable:
        """Split d or y into categories and numbers. A critic keeps the kinds that its first batch had."""
        settled = self._critic.kinds if self._critic else {}
        kinds = column_kinds(matrix, settled.get(name, self._kinds[name]), name, u)
        if name in METHODS[self.method].categorical and "continuous" in kinds:
            raise ValueError(
                f"{name} is continuous, but {self.method!r} needs categories. Bin it, use 'hgr', or say that "
                "its type is 'categorical'."
            )
        if self.method == "mi_bound" and len(set(kinds)) > 1:
            raise ValueError(
                f"{name} mixes categorical and continuous columns, which 'mi_bound' cannot model."
            )
        settled[name] = kinds
        return BatchVariable.read(matrix, name, kinds, u.dtype)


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
        Overrides the guess that numbers of more than 20 values, or fewer in a batch of under 40 rows, are
        continuous. Categorical columns are crossed.
    critic_steps : int, default=5
        A neural critic's steps on each batch.
    random_state : int, default=0
        Seeds a neural critic.

    References
    ----------
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, chapter 4.

    Examples
    --------
    >>> import torch
    >>> _ = torch.manual_seed(0)
    >>> from hgr_plugins.neural import HGRPenalty
    >>> d, noise = torch.randn(2, 5000)
    >>> u = (0.6 * d + 0.8 * noise).requires_grad_()
    >>> penalty = HGRPenalty()(u, d)  # half of 0.6² + 0.6⁴ + ..., as far as the batch resolves it
    >>> penalty.backward()
    >>> round(penalty.item(), 1), u.grad.shape
    (0.3, torch.Size([5000]))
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
        check_choice(critic, "critic", ("closed_form", "neural"))
        method = "soft_hgr" if critic == "neural" else "hgr"
        super().__init__(
            method,
            criterion,
            d_type=d_type,
            y_type=y_type,
            critic_steps=critic_steps,
            random_state=random_state,
        )


class _InOwnLoop(Penalty):
    """A penalty that does not check ``u`` for NaN, since our training loops check their losses anyway."""

    _checks_u = False


def make_penalty(
    penalty: PenaltyLike, criterion: Criterion, d_type: ColumnKinds, y_type: str, seed: int = 0
) -> Callable[..., Tensor]:
    """Return an estimator's ``penalty``, for one fit."""
    if callable(penalty):
        own = copy.deepcopy(penalty)
        return lambda u, d, y: own(check_finite(u, "The network's output"), d, y)
    if not isinstance(penalty, str) or penalty not in METHODS:
        raise ValueError(f"penalty must be a callable or one of {tuple(METHODS)}; got {penalty!r}.")
    return _InOwnLoop(penalty, criterion.name, d_type=d_type, y_type=y_type, random_state=seed)


def is_users_own(penalty: PenaltyLike) -> bool:
    """Tell whether a penalty may care which code is which, and so must get them in sorted order."""
    return callable(penalty) and type(penalty) not in (Penalty, HGRPenalty)


def needs_groups(penalty: PenaltyLike) -> bool:
    """Tell whether a penalty may be unable to take a score in the place of a group."""
    method = penalty.method if isinstance(penalty, Penalty) else penalty
    return not isinstance(method, str) or method not in METHODS or "d" in METHODS[method].categorical
