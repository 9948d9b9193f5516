"""Read the features of a module that returns only its output."""

from collections.abc import Callable

from torch import Tensor, nn

from hgr_plugins._torch.calling import last_linear


def with_features(module: nn.Module, penalize: str) -> Callable[[Tensor], tuple[Tensor, Tensor | None]]:
    """Return a function that gives the module's output and, if asked, its last linear layer's input."""
    if penalize == "output":
        return lambda x: (module(x), None)
    if penalize != "features":
        raise ValueError(f"penalize must be 'output' or 'features'; got {penalize!r}.")

    def forward(x: Tensor) -> tuple[Tensor, Tensor]:
        with last_linear(module) as seen:
            output = module(x)
        if not seen or (output.requires_grad and not seen[0].requires_grad):
            raise ValueError(
                "penalize='features' needs a module with trainable layers before a last nn.Linear."
            )
        return output, seen[0]

    return forward
