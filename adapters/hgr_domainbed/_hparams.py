"""Our algorithms' defaults and search spaces, beside the host's own."""

import warnings
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from types import ModuleType
from typing import Any

import numpy as np
from domainbed.lib.misc import seed_hash

from hgr_domainbed._registration import is_ours, wrap_once

Space = dict[str, tuple[Any, Callable[[np.random.RandomState], Any]]]

# Each hyperparameter's default, and how a random search draws it. The ranges are judgements around the
# defaults. The host's own ranges for the learning rate, the batch size and the rest apply unchanged.
SPACES: dict[str, Space] = {
    "HGRSufficiency": {
        "hgr_objective": ("offset", lambda r: "offset"),
        "hgr_search_rows": (32_768, lambda r: 32_768),
        "hgr_critic_width": (16, lambda r: int(2 ** r.uniform(4, 6))),
        "hgr_average_steps": ("auto", lambda r: "auto"),
        "hgr_keep_offset": (False, lambda r: False),
        "hgr_lambda": (1.0, lambda r: 10 ** r.uniform(-1, 1.5)),
        "hgr_critic_steps": (1, lambda r: int(2 ** r.uniform(0, 3))),
    },
    "HGRSeparation": {"hgr_lambda": (0.03, lambda r: 10 ** r.uniform(-2.5, 0))},
    "MISufficiency": {
        "mi_heads": ("solved", lambda r: "solved"),
        "mi_lambda": (1.0, lambda r: 10 ** r.uniform(-1, 2)),
        "mi_critic_steps": (1, lambda r: int(2 ** r.uniform(0, 3))),
    },
    "EIIL": {
        "eiil_learner": ("irm", lambda r: "irm"),
        "eiil_lambda": (1.0, lambda r: 10 ** r.uniform(-1, 1)),
        "eiil_reference_steps": (100, lambda r: int(10 ** r.uniform(1.5, 2.7))),
    },
    "MCW": {},
}
# Every algorithm gets this small network on embeddings, so that a sweep fits a laptop.
_ON_EMBEDDINGS: Space = {
    "mlp_width": (128, lambda r: int(2 ** r.uniform(5, 8))),
    "mlp_depth": (3, lambda r: int(r.choice([2, 3]))),
    "embedding_noise": (0.0, lambda r: 0.0),
}
_OURS = [name for space in (*SPACES.values(), ["embedding_noise"]) for name in space]


def attach(host: ModuleType) -> None:
    wrap_once(host, "_hparams", _extended_hparams)


def _extended_hparams(
    original: Any, algorithm: str, dataset: str, random_seed: int, *more: Any, **keywords: Any
) -> dict[str, tuple[Any, Any]]:
    """Return the host's default and random value of each hyperparameter, with ours added."""

    def of_host(algorithm: str, dataset: str) -> dict[str, tuple[Any, Any]]:
        return original(algorithm, dataset, random_seed, *more, **keywords)

    def borrowed(algorithm: str, dataset: str, prefix: str) -> dict[str, tuple[Any, Any]]:
        pairs = of_host(algorithm, dataset)
        return {name: pair for name, pair in pairs.items() if name.startswith(prefix)}

    # The host would give a data set that it does not know the settings for a ResNet.
    is_mnist = dataset == "ColoredMNIST4" and is_ours("datasets", dataset)
    pairs = of_host(algorithm, "ColoredMNIST" if is_mnist else dataset)
    space = SPACES[algorithm] if algorithm in SPACES and is_ours("algorithms", algorithm) else {}
    if dataset == "Embeddings" and is_ours("datasets", dataset):
        pairs |= borrowed(algorithm, "ColoredMNIST", "lr")  # the rates for an untrained network
        space = space | _ON_EMBEDDINGS
    if not space:
        return pairs
    # The host's featuriser for flat inputs needs these, and defines them for a few algorithms only.
    pairs |= borrowed("DANN", dataset, "mlp_")
    for name, (default, draw) in space.items():
        pairs[name] = (default, draw(np.random.RandomState(seed_hash(random_seed, name))))
    # NumPy's scalars break the host's JSON log, and torch.load's safe mode.
    return {
        name: (default, drawn.item() if isinstance(drawn, np.generic) else drawn)
        for name, (default, drawn) in pairs.items()
    }


def with_defaults(algorithm: str, hparams: Mapping[str, Any], host_names: Collection[str]) -> dict[str, Any]:
    """Return ``hparams`` over our defaults. The host accepts any name, so misspelled ones are caught here."""
    for name in sorted(set(hparams) - set(_OURS) - set(host_names)):
        prefixed = name.lower().startswith(("hgr", "mi_", "eiil"))
        if close := get_close_matches(name.lower(), _OURS, 1, 0 if prefixed else 0.8):
            message = f"Unknown hyperparameter {name!r}. Did you mean {close[0]!r}?"
            if prefixed:
                raise ValueError(
                    f"{message} {algorithm} takes {', '.join(SPACES[algorithm]) or 'none of ours'}."
                )
            warnings.warn(message, stacklevel=2)
    return {name: default for name, (default, _) in SPACES[algorithm].items()} | dict(hparams)
