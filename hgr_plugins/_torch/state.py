"""Put what a module has learned beside its weights into its ``state_dict()``."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from hgr_plugins._stored import Stored, upgrade_checkpoint

State = dict[str, Tensor]


class Stateful(Stored, nn.Module):
    """A module that also saves the attributes named in ``_saved``: counters, optimisers and critics.

    They are saved as plain tensors, which ``get_extra_state`` would not give, so that code which copies or
    moves a checkpoint's values works. Any may be absent from a checkpoint. A counter is a Python number,
    since reading a buffer would wait for the device.
    """

    _saved: tuple[str, ...] = ()

    def _save_to_state_dict(self, destination: State, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        for name in self._saved:
            if isinstance(value := getattr(self, name), int):
                destination[prefix + name] = torch.tensor(int(value))
            elif value is not None:
                state = moments(value) if isinstance(value, Optimizer) else value.state_dict()
                destination.update(nested(prefix + name, state))

    def _load_from_state_dict(self, state_dict: State, prefix: str, *more: Any) -> None:
        upgrade_checkpoint(self, state_dict, prefix)
        for name in self._saved:
            value = getattr(self, name)
            if isinstance(value, int):
                setattr(self, name, int(state_dict.pop(prefix + name, value)))
            elif value is not None and (state := pop_nested(prefix + name, state_dict)):
                load_moments(value, state) if isinstance(value, Optimizer) else value.load_state_dict(state)
        super()._load_from_state_dict(state_dict, prefix, *more)

    def _apply(self, *arguments: Any, **keywords: Any) -> Any:
        """Torch calls this for ``to`` and the like. The optimisers' states follow their parameters."""
        super()._apply(*arguments, **keywords)
        for name in self._saved:
            if isinstance(value := getattr(self, name, None), Optimizer):
                load_moments(value, moments(value))
        return self


class Resizable(Stateful):
    """A module whose buffers get their shapes from data, and so from the checkpoint that it loads.

    A checkpoint that holds nothing of it leaves it as it is.
    """

    def __init__(self, **buffers: Tensor) -> None:
        super().__init__()
        for name, value in buffers.items():
            self.register_buffer(name, value)

    def _load_from_state_dict(self, state_dict: State, prefix: str, *more: Any) -> None:
        if not any(key.startswith(prefix) for key in state_dict):
            state_dict.update(self.state_dict(prefix=prefix))
        for name, mine in list(self.named_buffers(recurse=False)):
            setattr(self, name, mine.new_empty(state_dict.get(prefix + name, mine).shape))
        super()._load_from_state_dict(state_dict, prefix, *more)


def nested(name: str, state: Mapping[str, Tensor]) -> State:
    return {f"{name}.{key}": value for key, value in state.items()}


def pop_nested(name: str, state: State) -> State:
    """Take out what ``nested`` put in, as copies that share no memory with the module that gave them."""
    keys = [key for key in state if key.startswith(f"{name}.")]
    return {key.removeprefix(f"{name}."): state.pop(key).clone() for key in keys}


def moments(optimizer: Optimizer) -> State:
    """Return an optimiser's state. Its settings are left to the constructor of the module that loads it."""
    by_parameter = optimizer.state_dict()["state"]
    return {f"{i}.{key}": value for i, state in by_parameter.items() for key, value in state.items()}


def load_moments(optimizer: Optimizer, state: State) -> None:
    """Load that state, in the dtype and on the device of each parameter."""
    by_parameter: dict[int, State] = defaultdict(dict)
    for name, value in state.items():
        index, key = name.split(".")
        by_parameter[int(index)][key] = value
    optimizer.load_state_dict(optimizer.state_dict() | {"state": by_parameter})
