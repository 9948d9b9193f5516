"""Read the features of a module that returns only its output."""

from collections.abc import Callable
from contextlib import ExitStack

from torch import Tensor, nn


def with_features(module: nn.Module, penalize: str) -> Callable[[Tensor], tuple[Tensor, Tensor | None]]:
    """Return a function that gives the module's output and, if asked, its last linear layer's input."""
    if penalize == "output":
        return lambda x: (module(x), None)
    if penalize != "features":
        raise ValueError(f"penalize must be 'output' or 'features'; got {penalize!r}.")
    linear = [layer for layer in module.modules() if isinstance(layer, nn.Linear)]

    def forward(x: Tensor) -> tuple[Tensor, Tensor]:
        seen: list[Tensor] = []
        with ExitStack() as hooks:
            for layer in linear:
                hooks.enter_context(layer.register_forward_pre_hook(lambda _, given: seen.append(given[0])))
            output = module(x)
        if not seen or (output.requires_grad and not seen[-1].requires_grad):
            raise ValueError(
                "penalize='features' needs a module with trainable layers before a last nn.Linear."
            )
        return output, seen[-1]

    return forward
