"""The outlier scores of a trained network. Here a higher score is more outlying."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler
from torch import Tensor
from torch.nn import functional as F

from hgr_plugins._stored import Stored
from hgr_plugins.outliers._clusters import ClusterDistance
from hgr_plugins.outliers._neighbours import NeighbourAngle

SCORES = ("auto", "softmax", "energy", "cluster")
# The neighbours' handicap, in standard deviations, is linear in their correlation with the energy times the
# energy's share. The line was chosen on PACS, CIFAR-10, Amazon and CelebA embeddings. Halved or doubled, they
# moved the AUROC by up to 2.6 points.
_HANDICAP, _HANDICAP_SLOPE = -0.4, 3
_LEAST_SPREAD = 1e-9  # avoids a division by zero
# These were set by trial on the tasks that docs/results/transfer.md names. Halved or doubled, _LOG_WIDTHS
# moved the AUROC by up to 7 points and the others by 1.3, where another seed moves it by up to 5. After a
# change, run examples/benchmarks/outliers.py.
_SHRINKAGE = 0.4  # of the clusters' covariance
_ENERGY_SHARE = 2 / 3  # after training on classes but on no known outliers
# The margin on the inputs' distance, in standard deviations, rises with log₂ of the number of columns.
_LOG_WIDTHS, _MARGINS, _MARGIN_WITH_OUTLIERS = (5, 9), (-1, 2.5), 1.5


class NetworkOutputs(NamedTuple):
    """A network's features and logits of some rows. ``inputs`` is None unless they are a numeric table."""

    inputs: Tensor | None
    features: Tensor
    logits: Tensor

    @property
    def embedding(self) -> Tensor:
        """What may be an embedding: a table's own columns, and else the network's features."""
        return self.features if self.inputs is None else self.inputs


class Scorer(Stored):
    """Finds clusters among the training rows, and each score's usual range among the held-out ones.

    The "auto" score is a weighted mean of the standardised energy and cluster scores. Energy is the better
    one after training on known outliers, and the worse one without real classes.

    That score finds new classes. A new domain of the known classes can make the network more confident, and
    shows in an embedding's angle to the nearest rows. So the larger of the two counts, after a handicap on
    the angle. The more the energy rises with the angle on the held-out rows, the more of a new domain the
    network will notice by itself, and the larger the handicap. With neither classes nor known outliers, a
    network only loses what an embedding holds, and the angle alone counts.

    A ReLU network grows more confident far from its data, so the distance to the nearest cluster of inputs
    takes over once it is larger by a margin. That distance is the best score of all in few dimensions, and a
    poor one in many.
    """

    def __init__(
        self,
        train: NetworkOutputs,
        held_out: NetworkOutputs,
        scaler: StandardScaler | None,
        n_clusters: int,
        seed: int,
        *,
        has_classes: bool,
        has_outliers: bool,
    ) -> None:
        self.energy_share = 1 if has_outliers else _ENERGY_SHARE if has_classes else 0
        self.of_features = ClusterDistance.fit(F.normalize(train.features), n_clusters, seed, _SHRINKAGE)
        self.of_inputs = None
        if train.inputs is not None:
            self.of_inputs = ClusterDistance.fit(train.inputs, n_clusters, seed, _SHRINKAGE)
            self.margin = np.interp(np.log2(train.inputs.shape[1]), _LOG_WIDTHS, _MARGINS)
            if has_outliers:
                self.margin += _MARGIN_WITH_OUTLIERS
        self.of_neighbours = NeighbourAngle.fit(train.embedding, scaler, n_clusters, seed)
        usual = self._raw_scores(held_out)
        self.mean, self.spread = usual.mean(), usual.std(ddof=0).clip(lower=_LEAST_SPREAD)
        if self.of_neighbours:
            standard = (usual - self.mean) / self.spread
            self.network_spread = max(self._network_score(standard).std(ddof=0), _LEAST_SPREAD)
            correlation = (standard["energy"] * standard["neighbours"]).mean()
            self.handicap = _HANDICAP + _HANDICAP_SLOPE * self.energy_share * correlation

    def __call__(self, outputs: NetworkOutputs) -> pd.DataFrame:
        scores = self._raw_scores(outputs)
        standard = (scores - self.mean) / self.spread
        auto = self._network_score(standard)
        if self.of_neighbours and self.energy_share:
            auto = (auto / self.network_spread).clip(lower=standard["neighbours"] - self.handicap)
        elif self.of_neighbours:
            auto = standard["neighbours"]
        if "inputs" in scores:
            auto = auto.clip(lower=standard["inputs"] - self.margin)
        return scores.assign(auto=auto)

    def _network_score(self, standard: pd.DataFrame) -> pd.Series:
        """Return the weighted mean of the standardised energy and cluster scores."""
        return self.energy_share * standard["energy"] + (1 - self.energy_share) * standard["cluster"]

    def _raw_scores(self, outputs: NetworkOutputs) -> pd.DataFrame:
        scores = {
            "softmax": -outputs.logits.softmax(1).amax(1),
            "energy": -outputs.logits.logsumexp(1),
            "cluster": self.of_features(F.normalize(outputs.features)),
        }
        if self.of_inputs is not None and outputs.inputs is not None:
            scores["inputs"] = self.of_inputs(outputs.inputs)
        if self.of_neighbours:
            scores["neighbours"] = self.of_neighbours(outputs.embedding)
        return pd.DataFrame({name: values.numpy() for name, values in scores.items()})
