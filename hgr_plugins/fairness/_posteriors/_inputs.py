"""What the learner of y and the learner of the groups each get to read."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy import sparse

from hgr_plugins._input.cleaning import HiddenColumns, column_labels, fill_value, hide_columns
from hgr_plugins._input.encoding import as_table
from hgr_plugins.fairness._base import WrapsLearner
from hgr_plugins.fairness._coded_sample import Training
from hgr_plugins.fairness._posteriors._encoders import (
    RareValueMerger,
    default_encoder,
    learner_encoder,
    learns_categories,
    reads_raw_tables,
    takes_sparse,
)
from hgr_plugins.fairness._posteriors._inspection import monotone_columns
from hgr_plugins.fairness._posteriors._learners import FitParameters


class EncodesForLearners(WrapsLearner):
    """A fit leaves an encoder for each of the two learners, and the columns that the second may not read."""

    encode: bool | str
    adjustment_excludes: Any
    _frozen: Any

    def _learner(self) -> Any:
        """Return what there is to train. None stands for the default learner."""
        return None if self._is_frozen() else self.estimator

    def _as_table(self, X: Any) -> Any:
        learner = self._learner()
        return as_table(X, keep_sparse=self._is_frozen() or (learner is not None and takes_sparse(learner)))

    def _fit_encoder(
        self, training: Training, fit_params: dict[str, Any], n_given: int
    ) -> tuple[Any, FitParameters]:
        """Make the encoder of the learner of y. Return X and the fit parameters as that learner gets them."""
        learner, X, subjects = self._learner(), training.X, training.sample.subjects
        self._hidden_columns: HiddenColumns = {
            position: fill_value(X, position) for position in self._excluded_positions(X)
        }
        self._encoder: Any = None
        if self.estimator is None:
            self._encoder = default_encoder(X, subjects)
        elif learner is not None and isinstance(X, pd.DataFrame):
            if self.encode == "auto" and reads_raw_tables(learner):
                self._encoder = RareValueMerger(X, subjects) if learns_categories(learner) else None
            elif self.encode:
                self._encoder = learner_encoder(learner, X, subjects, fit_params)
        self._group_encoder = self._encoder

        def encode(rows: Any) -> Any:
            table = self._as_table(rows)
            unnamed = isinstance(table, pd.DataFrame) and isinstance(table.columns, pd.RangeIndex)
            table = table.set_axis(X.columns, axis=1) if unnamed else table
            return self._target_inputs(self._cleaner.transform(table))

        parameters = FitParameters.read(learner, fit_params, training.positions, n_given, encode)
        return self._target_inputs(X), parameters

    def _fit_group_encoder(self, training: Training, fitted: Any) -> bool:
        """Make the encoder for the groups. Tell whether the ``fitted`` learner of y is monotone.

        The groups' models may not read its monotone columns, or the adjustment could reverse their effect.
        """
        X = training.X
        if self._is_frozen():
            monotone = self._frozen_monotone_columns(training)
        else:
            monotone = [] if self.estimator is None else monotone_columns(fitted, X, self._target_inputs)
        self._hidden_columns |= {position: fill_value(X, position) for position in monotone}
        if self.estimator is not None or self._hidden_columns:
            visible = hide_columns(X, self._hidden_columns)
            self._group_encoder = default_encoder(visible, training.sample.subjects)
        return bool(monotone)

    def _frozen_monotone_columns(self, training: Training) -> list[int]:
        """A frozen model gets X as it was given, which may have more columns than ours."""
        given = as_table(training.as_given, keep_sparse=True)
        is_frame = hasattr(training.as_given, "columns")
        positions = monotone_columns(
            self.estimator, given, lambda X: X if is_frame or sparse.issparse(X) else X.to_numpy()
        )
        return self._own_positions(given, positions)

    def _own_positions(self, given: Any, positions: list[int]) -> list[int]:
        """Turn positions in X as it was given into those in the table that the fit reads."""
        return positions

    def _excluded(self) -> list[Any]:
        names = self.adjustment_excludes
        return [] if names is None else list(names) if is_list_like(names) else [names]

    def _excluded_positions(self, X: Any) -> list[int]:
        labels, names = column_labels(X), self._excluded()
        if unknown := [name for name in names if name not in labels or isinstance(name, bool | np.bool_)]:
            raise ValueError(
                f"adjustment_excludes names {unknown}, but the columns of X are {labels!r:.300}."
            )
        positions = [position for position, label in enumerate(labels) if label in names]
        if len(positions) == len(labels):
            raise ValueError(
                "adjustment_excludes names every column of X, which leaves nothing to adjust by."
            )
        return positions

    def _inputs(self, X: Any) -> tuple[Any, Any]:
        """Return the table as the models of the target read it, and as those of the group do."""
        rows = None if self._frozen else self._target_inputs(X)
        shared = rows is not None and not self._hidden_columns and self._group_encoder is self._encoder
        return rows, rows if shared else self._group_inputs(X)

    def _target_inputs(self, X: Any) -> Any:
        return _encoded(self._encoder, X)

    def _group_inputs(self, X: Any) -> Any:
        return _encoded(self._group_encoder, hide_columns(X, self._hidden_columns))


def _encoded(encoder: Any, X: Any) -> Any:
    return X if encoder is None else encoder.transform(X if isinstance(X, pd.DataFrame) else as_table(X))
