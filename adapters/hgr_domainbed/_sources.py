"""The host's checkpoints as sources for MCW."""

from os import PathLike
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
from domainbed import networks
from torch import nn

_PREFIX = "featurizer."
# The host's random search leaves NumPy's scalars among the hyperparameters.
_SCALARS: list[Any] = [
    np.float64(0).__reduce__()[0],
    np.dtype,
    *(type(np.dtype(t)) for t in (float, int, bool, str)),
]


def load_featurizer(path: str | PathLike[str]) -> nn.Module:
    """Return the featuriser in one of DomainBed's ``model.pkl`` files, on the CPU and in evaluation mode."""
    with Path(path).open("rb") as file, torch.serialization.safe_globals(_SCALARS):
        try:
            saved = torch.load(file, map_location="cpu", weights_only=True)
            shape, hparams, state = (saved[f"model_{key}"] for key in ("input_shape", "hparams", "dict"))
        except (
            UnpicklingError,
            RuntimeError,
            EOFError,
            OSError,
            LookupError,
            TypeError,
            ValueError,
        ) as error:
            raise ValueError(f"path {str(path)!r} is not a whole DomainBed checkpoint: {error!r}") from error
    weights = {name.removeprefix(_PREFIX): value for name, value in state.items() if name.startswith(_PREFIX)}
    if not weights:
        raise ValueError(f"path {str(path)!r} is of an algorithm that keeps no featurizer, as ERM does.")
    featurizer = networks.Featurizer(shape, hparams)
    featurizer.load_state_dict(weights)
    featurizer.eval()
    return featurizer
