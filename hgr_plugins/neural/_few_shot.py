"""Two ways to use an attribute that only a few rows have."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.stats import rankdata
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from hgr_plugins._torch.tensors import row_codes
from hgr_plugins._torch.training import descend_and_log
from hgr_plugins._utils import check_count, check_non_negative
from hgr_plugins.neural._variables import AttributeTensor

_RIDGE = 0.1  # for each standardised column; a rule of thumb, which moves scores by about a point


def clipped_steps(module: nn.Module, loss: Callable[[], Tensor], steps: int, lr: float) -> None:
    """Take gradient steps of length at most ``lr``, since a penalty on a few rows can be very steep."""
    optimizer = torch.optim.SGD(module.parameters(), check_non_negative(lr, "lr"))

    def clip(*_: Any) -> None:
        nn.utils.clip_grad_norm_(module.parameters(), 1)

    optimizer.register_step_pre_hook(clip)
    with torch.enable_grad():
        for _ in range(check_count(steps, "steps", 1)):
            descend_and_log(optimizer, loss())
    module.zero_grad()


def infer_attribute(few: Any, d: AttributeTensor, many: Any, *, as_groups: bool) -> AttributeTensor:
    """Return scores that stand in for the attribute on many rows, by ridge regression on a few.

    With ``as_groups``, a categorical attribute gets the group that each row's scores favour.
    """
    if not all(isinstance(part, Tensor) and part.ndim == 2 for part in (few, many)):
        raise ValueError(
            "training_data needs X to be a table, since the attribute is inferred from its columns."
        )
    scaler = StandardScaler().fit(many.cpu().numpy())
    known, unknown = (scaler.transform(part.cpu().numpy()) for part in (few, many))
    ridge = Ridge(_RIDGE * few.shape[1])
    if as_groups and d.kinds == ["categorical"]:
        group_scores = ridge.fit(known, nn.functional.one_hot(d.values.long()).numpy()).predict(unknown)
        # Few rows shrink every score towards the commonest group, which would take all the rows.
        return AttributeTensor(
            torch.tensor((group_scores - group_scores.mean(0)).argmax(1)).double(), d.kinds
        )
    targets = [
        rankdata(column) if kind == "continuous" else nn.functional.one_hot(row_codes(column[:, None]))[:, 1:]
        for column, kind in zip(d.values.reshape(len(few), -1).T, d.kinds, strict=True)
    ]
    scores = torch.tensor(ridge.fit(known, np.column_stack(targets)).predict(unknown))
    return AttributeTensor(scores, ["continuous"] * scores[0].numel())
