"""The outlier scores of a trained network. Here a higher score is more outlying."""

from typing import NamedTuple

import pandas as pd
from torch import Tensor
from torch.nn import functional as F

from hgr_plugins.outliers._clusters import ClusterDistance

SCORES = ("combined", "softmax", "energy", "cluster")

_FAR = 2.5  # standard deviations that the distance in the inputs is let off


class Seen(NamedTuple):
    """What a network makes of some rows. ``inputs`` is None unless they are a table of numbers."""

    inputs: Tensor | None
    features: Tensor
    logits: Tensor


class Scorer:
    """Finds clusters among the training rows, and each score's usual range among the held-out ones."""

    def __init__(self, train: Seen, held_out: Seen, n_clusters: int, seed: int) -> None:
        self.of_features = ClusterDistance.fit(F.normalize(train.features), n_clusters, seed)
        self.of_inputs = None if train.inputs is None else ClusterDistance.fit(train.inputs, n_clusters, seed)
        usual = self._parts(held_out)
        self.mean, self.spread = usual.mean(), usual.std(ddof=0).clip(lower=1e-9)

    def __call__(self, seen: Seen) -> pd.DataFrame:
        parts = self._parts(seen)
        standard = (parts - self.mean) / self.spread
        combined = (standard["energy"] + standard["cluster"]) / 2
        if "inputs" in parts:
            # A ReLU network grows more confident with the distance from its data.
            combined = combined.clip(lower=standard["inputs"] - _FAR)
        return parts.assign(combined=combined)

    def _parts(self, seen: Seen) -> pd.DataFrame:
        parts = {
            "softmax": -seen.logits.softmax(1).amax(1),
            "energy": -seen.logits.logsumexp(1),
            "cluster": self.of_features(F.normalize(seen.features)),
        }
        if self.of_inputs is not None and seen.inputs is not None:
            parts["inputs"] = self.of_inputs(seen.inputs)
        return pd.DataFrame({name: values.numpy() for name, values in parts.items()})
