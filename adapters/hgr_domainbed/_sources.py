"""The host's checkpoints as sources for MCW."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
from domainbed import networks
from torch import Tensor, nn

# Where an algorithm keeps the featuriser that it predicts with. The first that a checkpoint has is taken.
_PREFIXES = (
    "network_sma.0.",  # ERM++, which predicts from an average of its weights
    "featurizer.",
    "featurizer_label.",  # ADRMX
    "network_f.",  # SagNet
    "network.net.0.",  # Fish
)
# The host's fixed settings before July 2024, when they became hyperparameters.
_EARLIER_HPARAMS = {"vit": False, "resnet50_augmix": False, "freeze_bn": True}
_URM_OUTPUTS = {"tanh": nn.Tanh, "sigmoid": nn.Sigmoid, "relu": nn.ReLU, "identity": nn.Identity}
# What reading a damaged file, or one that is no checkpoint, can raise.
_UNREADABLE = (UnpicklingError, RuntimeError, EOFError, OSError, LookupError, TypeError, ValueError)


def _scalar_from(module: str) -> Callable[..., Any]:
    """Return NumPy's unpickler of scalars under this module's name, since torch allows functions by name."""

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

    It computes the features that the checkpoint's algorithm predicts from: URM's end in its activation, and
    those of ERM++ come from its averaged weights. The file is read with ``weights_only=True``, and may have
    been written by an earlier DomainBed, and under NumPy 1 or 2.

    Parameters
    ----------
    path : str or path-like
        A checkpoint from DomainBed's ``train`` script. ARM's is refused, because its features of an image
        depend on the rest of the batch.

    Returns
    -------
    torch.nn.Module
        Maps inputs of shape ``(n_rows, *input_shape)`` to features of shape ``(n_rows, n_outputs)``.
        ``input_shape`` is the checkpoint's ``model_input_shape``; ``n_outputs`` is the module's attribute.

    Raises
    ------
    ValueError
        If the file is not a whole checkpoint, or holds no featuriser that this DomainBed can build.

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
        except _UNREADABLE as error:
            raise ValueError(f"path {str(path)!r} is not a whole DomainBed checkpoint: {error!r}") from error
    if any(name.startswith("context_net.") for name in state):
        raise ValueError(f"path {str(path)!r} is of ARM, whose features depend on the rest of the batch.")
    prefix = next((one for one in _PREFIXES if any(name.startswith(one) for name in state)), None)
    if prefix is None:
        raise ValueError(f"path {str(path)!r} is of an algorithm that keeps no featurizer, as ERM does.")
    weights = {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}
    try:
        featurizer = _architecture(tuple(shape), _EARLIER_HPARAMS | hparams, weights)
        if saved.get("args", {}).get("algorithm", "URM") == "URM" and "urm_generator_output" in hparams:
            featurizer.get_submodule("activation")  # an earlier host has none, and would ignore a new one
            featurizer.activation = _URM_OUTPUTS[hparams["urm_generator_output"]]()
        featurizer.load_state_dict(weights)
    except (AttributeError, KeyError, RuntimeError) as error:
        raise ValueError(
            f"path {str(path)!r} holds a featurizer that this DomainBed cannot build: {error!r}"
        ) from error
    featurizer.eval()
    return featurizer


def _architecture(shape: tuple[int, ...], hparams: dict[str, Any], weights: dict[str, Tensor]) -> nn.Module:
    """Return the host's featuriser, in the form that it had when these weights were saved."""
    if len(shape) == 1:  # it had 128 outputs until March 2021, whatever its width
        return networks.MLP(shape[0], len(weights["output.weight"]), hparams)
    featurizer = networks.Featurizer(shape, hparams)
    if "network.conv1.bias" in weights:  # in spring 2021, batch normalisation was fused into the convolutions
        networks.remove_batch_norm_from_resnet(featurizer.network)
    return featurizer
