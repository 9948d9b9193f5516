"""The outlier scores of a trained network. Here a higher score is more outlying."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler
from torch import Tensor
from torch.nn import functional as F

from hgr_plugins.outliers._clusters import ClusterDistance
from hgr_plugins.outliers._neighbours import NeighbourAngle, is_embedding

SCORES = ("auto", "softmax", "energy", "cluster")


class Seen(NamedTuple):
    """What a network makes of some rows. ``inputs`` is None unless they are a table of numbers."""

    inputs: Tensor | None
    features: Tensor
    logits: Tensor


class Scorer:
    """Finds clusters among the training rows, and each score's usual range among the held-out ones.

    The "auto" score is a weighted mean of the standardised energy and cluster scores. Energy is the better
    one after training on known outliers, and the worse one without real classes. With neither, a network
    only loses what an embedding holds, and the angle to the nearest rows takes the cluster score's place.

    A ReLU network grows more confident far from its data, so the distance to the nearest cluster of inputs
    takes over once it is larger by a margin. That distance is the best score of all in few dimensions, and a
    poor one in many.
    """

    of_neighbours: NeighbourAngle | None = None  # format version 1 has none

    def __init__(
        self,
        train: Seen,
        held_out: Seen,
        scaler: StandardScaler | None,
        n_clusters: int,
        seed: int,
        *,
        labelled: bool,
        exposed: bool,
    ) -> None:
        self.energy_share = 1 if exposed else 2 / 3 if labelled else 0
        self.of_features = ClusterDistance.fit(F.normalize(train.features), n_clusters, seed)
        self.of_inputs = None
        if train.inputs is not None:
            self.of_inputs = ClusterDistance.fit(train.inputs, n_clusters, seed)
            self.margin = np.interp(np.log2(train.inputs.shape[1]), [5, 9], [-1, 2.5]) + 1.5 * exposed
            if not self.energy_share and scaler and is_embedding(train.inputs, scaler):
                self.of_neighbours = NeighbourAngle.fit(train.inputs, scaler, n_clusters, seed)
        usual = self._parts(held_out)
        self.mean, self.spread = usual.mean(), usual.std(ddof=0).clip(lower=1e-9)

    def __call__(self, seen: Seen) -> pd.DataFrame:
        parts = self._parts(seen)
        standard = (parts - self.mean) / self.spread
        distance = standard["neighbours" if self.of_neighbours else "cluster"]
        auto = self.energy_share * standard["energy"] + (1 - self.energy_share) * distance
        if "inputs" in parts:
            auto = auto.clip(lower=standard["inputs"] - self.margin)
        return parts.assign(auto=auto)

    def _parts(self, seen: Seen) -> pd.DataFrame:
        parts = {
            "softmax": -seen.logits.softmax(1).amax(1),
            "energy": -seen.logits.logsumexp(1),
            "cluster": self.of_features(F.normalize(seen.features)),
        }
        if self.of_inputs is not None and seen.inputs is not None:
            parts["inputs"] = self.of_inputs(seen.inputs)
            if self.of_neighbours:
                parts["neighbours"] = self.of_neighbours(seen.inputs)
        return pd.DataFrame({name: values.numpy() for name, values in parts.items()})
