"""The host's checkpoints as sources for MCW."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
from domainbed import networks
from torch import nn

_PREFIX = "featurizer."


def _scalar_from(module: str) -> Callable[..., Any]:
    """Return NumPy's unpickler of scalars under a given module's name, which is what torch goes by."""

    def scalar(*arguments: Any) -> Any:
        return np.float64(0).__reduce__()[0](*arguments)  # type: ignore[operator]

    # torch.serialization.safe_globals takes a name beside the function only from torch 2.6.
    scalar.__module__, scalar.__qualname__ = module, "scalar"
    return scalar


# The host's random search leaves NumPy's scalars among the hyperparameters.
_SCALARS: list[Any] = [
    _scalar_from("numpy.core.multiarray"),  # NumPy 1
    _scalar_from("numpy._core.multiarray"),  # NumPy 2
    np.dtype,
    *{type(np.dtype(code)) for code in "?SU" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"]},
    bytes,  # how an empty string's contents are pickled
]


def load_featurizer(path: str | PathLike[str]) -> nn.Module:
    """Return the featuriser in one of DomainBed's ``model.pkl`` files, on the CPU and in evaluation mode.

    The file is read with ``weights_only=True``, and may have been written under NumPy 1 or 2.

    Parameters
    ----------
    path : str or path-like
        A checkpoint from DomainBed's ``train`` script, of an algorithm that keeps a ``featurizer``, as ERM
        does.

    Returns
    -------
    torch.nn.Module
        Maps inputs of shape ``(n_rows, *input_shape)`` to features of shape ``(n_rows, n_outputs)``.
        ``input_shape`` is the checkpoint's ``model_input_shape``; ``n_outputs`` is the module's attribute.

    Raises
    ------
    ValueError
        If the file is not a whole checkpoint, or holds no featuriser.

    References
    ----------
    - Gulrajani and Lopez-Paz (2021). In Search of Lost Domain Generalization.

    Examples
    --------
    Save an untrained model as ``train`` would, and load its featuriser:

    >>> import tempfile
    >>> import torch
    >>> from hgr_domainbed import load_featurizer
    >>> from domainbed import algorithms, hparams_registry
    >>> shape, hparams = (1, 28, 28), hparams_registry.default_hparams("ERM", "RotatedMNIST")
    >>> weights = algorithms.ERM(shape, 10, 2, hparams).state_dict()
    >>> saved = {"model_input_shape": shape, "model_hparams": hparams, "model_dict": weights}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     torch.save(saved, f"{folder}/model.pkl")
    ...     featurizer = load_featurizer(f"{folder}/model.pkl")
    >>> featurizer(torch.zeros(5, *shape)).shape
    torch.Size([5, 128])
    """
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
