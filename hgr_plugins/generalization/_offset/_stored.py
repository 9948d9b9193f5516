"""Upgrade what format versions 1 and 2 stored of the offset learner, so that it predicts as it did."""

from typing import Any

import torch

from hgr_plugins._torch.state import State
from hgr_plugins.generalization._head import SolvedHead
from hgr_plugins.generalization._offset._states import Phase, Predictor

NETWORK_ALONE = (0.0, 1.0)  # as the weights of the head and the network
_HEADS = {"head": "head", "head_for_audits": "head", "reader": "reader"}  # from the buffers that they were


def predictor_of(phase: int, head_leads: bool) -> int:
    by_phase = {Phase.SEARCHING: Predictor.PRIOR, Phase.OFFSET: Predictor.AUDITED}
    return int(Predictor.HEAD if head_leads else by_phase.get(Phase(phase), Predictor.AVERAGED))


def upgrade_checkpoint(state: State, prefix: str) -> None:
    """Change a learner's ``state_dict`` in place."""
    if f"{prefix}phase_code" not in state or f"{prefix}predictor_code" in state:
        return
    probe = f"{prefix}probe."
    leads = bool(state.pop(f"{probe}leads", 0))
    state[f"{prefix}predictor_code"] = torch.tensor(predictor_of(int(state[f"{prefix}phase_code"]), leads))
    state[f"{prefix}blend"] = torch.tensor(NETWORK_ALONE)
    for name in ("bar", "_wins"):
        state.pop(probe + name, None)
    if f"{probe}head" in state:
        old = {name: state.pop(probe + name) for name in ("head", "reader")}
        state.update({f"{probe}{new}.weights": old[name] for new, name in _HEADS.items()})


def upgraded_probe(state: dict[str, Any]) -> dict[str, Any]:
    """Return a pickled probe's attributes. The learner takes ``leads`` from them."""
    if (buffers := state["_buffers"]).pop("bar", None) is None:
        return state
    old = {name: buffers.pop(name) for name in ("head", "reader")}
    for new, name in _HEADS.items():
        head = state["_modules"][new] = SolvedHead()
        head.weights = old[name]
    return state | {"predicts": True, "has_style": False, "meanwhile": None}
