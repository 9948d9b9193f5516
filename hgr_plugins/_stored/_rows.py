"""Keep the training rows out of saved models."""

import copy
from typing import Any

from hgr_plugins._stored._format import Stored


class SavedWithoutRows(Stored):
    """Pickling leaves out the training rows, unless ``keep_rows`` is set. A copy in memory keeps them.

    It goes before ``BaseEstimator``.
    """

    keep_rows = False

    def _without_rows(self) -> dict[str, Any]:
        """Return what takes the place of each attribute that holds rows. An unfitted model has none."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state if self.keep_rows else state | self._without_rows()

    def __copy__(self) -> Any:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        other = memo[id(self)] = object.__new__(type(self))
        vars(other).update(copy.deepcopy(vars(self), memo))
        return other


class RowsNotKeptError(ValueError, AttributeError):
    """Something needs the training rows. As an ``AttributeError`` it lets ``hasattr`` and notebooks pass."""

    @classmethod
    def needed_by(cls, what: str) -> "RowsNotKeptError":
        return cls(
            f"{what} needs the training rows, which a saved model does not hold. Do it before saving, or fit "
            "with keep_rows=True and guard the file as you guard the data."
        )
