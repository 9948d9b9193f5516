"""Remove all covariance with the attribute, by the least change."""

from typing import Any, NamedTuple

import numpy as np

from hgr_plugins._input.features import principal_axes
from hgr_plugins._utils import Floats


class LinearErasure(NamedTuple):
    """Subtract ``evidence @ reader @ shift``, where the first product predicts the attribute.

    Where the evidence is the rows themselves, this is LEACE. Better evidence makes the change smaller.
    """

    reader: Floats
    shift: Floats

    @classmethod
    def fit(cls, x: Floats, evidence: Floats, concept: Floats, most: int | None = None) -> "LinearErasure":
        """Read the ``most`` leading components of the evidence. All three tables are centred."""
        variances, axes = (part[..., :most] for part in principal_axes(evidence, np.ones(len(x))))
        reader = axes / variances @ (axes.T @ (evidence.T @ concept)) / len(x)
        shift: Any = np.linalg.lstsq(concept.T @ (evidence @ reader), concept.T @ x, rcond=1e-10)[0]
        return cls(reader, shift)

    def erase(self, x: Floats, evidence: Floats) -> None:
        """Change ``x`` in place."""
        x -= evidence @ self.reader @ self.shift
