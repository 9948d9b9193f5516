"""What the offset learner says about the shortcut that it removes."""

from typing import NamedTuple

import pandas as pd
from torch import Tensor

from hgr_plugins.generalization._learner import Batch


class ShortcutReport(NamedTuple):
    """The cue's rates, and the accuracy on the validation rows, which come from the training domains."""

    rates: pd.DataFrame  # the share of each value of the cue, by class and domain
    validation_rows: int = 0
    accuracy_with_cue: float = 0.0
    accuracy_without_cue: float = 0.0

    @classmethod
    def of(cls, rows: Batch, cues: Tensor) -> "ShortcutReport":
        y, d, cue = (part.cpu().numpy() for part in (rows.y, rows.d, cues))
        return cls(
            pd.crosstab([y, d], cue, rownames=["class", "domain"], colnames=["cue"], normalize="index")
        )

    @property
    def cost(self) -> float:
        return self.accuracy_with_cue - self.accuracy_without_cue

    def scored(self, with_cue: Tensor, without_cue: Tensor, y: Tensor) -> "ShortcutReport":
        accuracies = ((logits.argmax(1) == y).float().mean().item() for logits in (with_cue, without_cue))
        return ShortcutReport(self.rates, len(y), *accuracies)
