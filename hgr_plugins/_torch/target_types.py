"""The two kinds of target, each with its loss."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from hgr_plugins._input.columns import as_numbers
from hgr_plugins._input.labels import number_classes
from hgr_plugins._utils import Floats

_MAX_LONE_CLASSES = 1000  # rows, beyond which a y without repeats is taken for an identifier


def refuse_lone_classes(y: pd.Series) -> None:
    if len(y) > _MAX_LONE_CLASSES and y.is_unique:
        raise ValueError("y has a different class in every row, so it looks like an identifier.")


@dataclass
class ClassTarget:
    """A categorical target. ``labels`` names the module's outputs."""

    labels: np.ndarray
    kind = "categorical"

    @classmethod
    def of(cls, y: pd.Series, sort: bool) -> "ClassTarget":
        """Without ``sort`` the order is that of first appearance, so that spelling cannot change a fit."""
        labels = number_classes(y)[1]
        refuse_lone_classes(y)
        return cls(np.sort(labels) if sort else labels)

    @property
    def width(self) -> int:
        return len(self.labels)

    def encode(self, y: pd.Series) -> Tensor:
        codes = pd.Index(self.labels.tolist(), dtype=object).get_indexer(y.astype(object))
        if (codes < 0).any():
            raise ValueError(f"y holds {y[codes < 0].iloc[0]!r}, which is not among {self.labels.tolist()}.")
        return torch.tensor(codes)

    def shaped(self, output: Tensor) -> Tensor:
        """Return a logit for each class. A single one is taken as the log-odds of the second of two."""
        if self.width == 2 and output.shape[1] == 1:
            return F.pad(output, (1, 0))
        if output.shape[1] != self.width:
            raise ValueError(
                f"module returns {output.shape[1]} values a row, but y has {self.width} classes."
            )
        return output

    def probabilities(self, output: Tensor) -> Floats:
        """Return them in the labels' sorted order."""
        return self.shaped(output).softmax(1).numpy()[:, np.argsort(self.labels)]

    def predictions(self, output: Tensor) -> np.ndarray:
        return np.sort(self.labels)[self.probabilities(output).argmax(axis=1)]

    def losses(self, output: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(output, y.to(output.device), reduction="none")

    def scores(self, output: Tensor) -> Tensor:
        """Return what the penalty reads."""
        return output.softmax(1)[:, 1:] if self.width == 2 else output.softmax(1)

    def in_sorted_order(self, output: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Renumber a batch's logits and classes as ``classes_`` lists them."""
        order = torch.tensor(np.argsort(self.labels))
        return output[:, order], order.argsort()[y]


@dataclass
class ContinuousTarget:
    """A continuous target. The module predicts ``(y − centre) / unit``, whose variance is ``variance``."""

    centre: float
    unit: float
    variance: float
    kind = "continuous"
    width = 1

    @classmethod
    def of(cls, y: pd.Series, weights: Floats, rescale: bool) -> "ContinuousTarget":
        values = cls(0, 1, 1).encode(y).numpy()
        mean = float(np.average(values, weights=weights))
        variance = float(np.average((values - mean) ** 2, weights=weights)) if np.ptp(values) else 1.0
        return cls(mean, variance**0.5, 1) if rescale else cls(0, 1, variance)

    def encode(self, y: pd.Series) -> Tensor:
        try:
            return torch.tensor((as_numbers(y) - self.centre) / self.unit)
        except (TypeError, ValueError) as error:
            raise ValueError(f"y must hold numbers: {error}") from error

    def shaped(self, output: Tensor) -> Tensor:
        if output.shape[1] != 1:
            raise ValueError(f"module returns {output.shape[1]} values a row, but y has one.")
        return output

    def predictions(self, output: Tensor) -> Floats:
        return self.shaped(output)[:, 0].numpy() * self.unit + self.centre

    def losses(self, output: Tensor, y: Tensor) -> Tensor:
        return (output[:, 0] - y.to(output)).square() / self.variance

    def scores(self, output: Tensor) -> Tensor:
        return output

    def in_sorted_order(self, output: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return output, y
