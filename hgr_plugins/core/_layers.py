"""Watch a torch module's last linear layer. Only code that already needs torch imports this."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from torch import Tensor, nn


@contextmanager
def last_linear(module: nn.Module) -> Iterator[list[Tensor]]:
    """Give a list that holds the input and the output of the ``nn.Linear`` that ran last, if one has."""
    last: list[Tensor] = []

    def record(_: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        last[:] = inputs[0], output

    with ExitStack() as hooks:
        for layer in module.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_hook(record))
        yield last
