"""Upgrades of ``state_dict`` files, such as DomainBed's ``model.pkl``."""

import torch

from hgr_plugins._torch.state import State, nested, pop_nested
from hgr_plugins.generalization import OffsetLearner
from hgr_plugins.generalization._offset._probe import Probe
from hgr_plugins.generalization._offset._shortcut import Shortcut
from hgr_plugins.generalization._offset._states import LogitSource, Phase
from hgr_plugins.generalization._offset._validation import NETWORK_ALONE

# The probe's heads, and the buffer that each was in version 2.
PROBE_HEADS = {"head": "head", "head_for_validation": "head", "reader": "reader"}


def upgrade(module: torch.nn.Module, state: State, prefix: str) -> None:
    """Change the entries of one module, whose keys start with ``prefix``."""
    is_old = f"{prefix}phase_code" in state and f"{prefix}predictor_code" not in state
    if is_old and isinstance(module, OffsetLearner):
        _offset_learner_2(state, prefix)
    if isinstance(module, Probe | Shortcut):
        state.update(nested(f"{prefix}extractor", pop_nested(f"{prefix}view", state)))
        if f"{prefix}n_sources" in state:
            state[f"{prefix}n_originals"] = state.pop(f"{prefix}n_sources")


def predictor_code(phase: int, head_leads: bool) -> int:
    """Return what gave the offset learner's logits in versions 1 and 2."""
    by_phase = {Phase.SEARCHING: LogitSource.PRIOR, Phase.OFFSET: LogitSource.VALIDATED}
    return int(LogitSource.HEAD if head_leads else by_phase.get(Phase(phase), LogitSource.AVERAGED))


def _offset_learner_2(state: State, prefix: str) -> None:
    probe = f"{prefix}probe."
    leads = bool(state.pop(f"{probe}leads", 0))
    state[f"{prefix}predictor_code"] = torch.tensor(predictor_code(int(state[f"{prefix}phase_code"]), leads))
    state[f"{prefix}blend"] = torch.tensor(NETWORK_ALONE)
    state.update(nested(f"{prefix}validated", pop_nested(f"{prefix}audited", state)))
    for name in ("bar", "_wins"):
        state.pop(probe + name, None)
    if f"{probe}head" in state:
        buffers = {name: state.pop(probe + name) for name in ("head", "reader")}
        state.update({f"{probe}{name}.weights": buffers[buffer] for name, buffer in PROBE_HEADS.items()})
