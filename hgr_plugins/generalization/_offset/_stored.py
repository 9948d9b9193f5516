"""Upgrade what format versions 1 and 2 stored of the offset learner, so that it predicts as it did."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import nn

from hgr_plugins._torch.state import State
from hgr_plugins.generalization._head import SolvedHead
from hgr_plugins.generalization._offset._states import LogitSource, Phase
from hgr_plugins.generalization._offset._validation import NETWORK_ALONE

_HEADS = {"head": "head", "head_for_audits": "head", "reader": "reader"}  # from the buffers that they were


def _predictor(phase: int, head_leads: bool) -> int:
    by_phase = {Phase.SEARCHING: LogitSource.PRIOR, Phase.OFFSET: LogitSource.AUDITED}
    return int(LogitSource.HEAD if head_leads else by_phase.get(Phase(phase), LogitSource.AVERAGED))


def upgrade_checkpoint(state: State, prefix: str) -> None:
    """Change a learner's ``state_dict`` in place."""
    if f"{prefix}phase_code" not in state or f"{prefix}predictor_code" in state:
        return
    probe = f"{prefix}probe."
    leads = bool(state.pop(f"{probe}leads", 0))
    state[f"{prefix}predictor_code"] = torch.tensor(_predictor(int(state[f"{prefix}phase_code"]), leads))
    state[f"{prefix}blend"] = torch.tensor(NETWORK_ALONE)
    for name in ("bar", "_wins"):
        state.pop(probe + name, None)
    if f"{probe}head" in state:
        old = {name: state.pop(probe + name) for name in ("head", "reader")}
        state.update({f"{probe}{new}.weights": old[name] for new, name in _HEADS.items()})


def upgrade_learner(learner: Any, new_probe: Callable[[], nn.Module]) -> None:
    """Change a pickled learner in place. Version 1 has no probe, and version 2 may have None."""
    state = vars(learner)
    if "predictor_code" in state:
        return
    state.pop("probe", None)
    if not hasattr(learner, "probe"):
        learner.probe = new_probe().to(learner.prior)
    learner.register_buffer("blend", learner.prior.new_tensor(NETWORK_ALONE))
    state["predictor_code"] = _predictor(learner.phase_code, vars(learner.probe).pop("leads", False))
    state["_fine_tunes"] = not state.setdefault("_has_critic", True)
    state["_first_weights"] = deepcopy(learner.audited.state_dict())
    state.setdefault("_search_draws", 0)


def upgraded_probe(state: dict[str, Any]) -> dict[str, Any]:
    """Return a pickled probe's attributes. The learner takes ``leads`` from them."""
    if (buffers := state["_buffers"]).pop("bar", None) is None:
        return state
    old = {name: buffers.pop(name) for name in ("head", "reader")}
    for new, name in _HEADS.items():
        head = state["_modules"][new] = SolvedHead()
        head.weights = old[name]
    return state | {"predicts": True, "has_style": False, "meanwhile": None}
