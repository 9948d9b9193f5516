"""The frontier of an estimator that must be trained again for each strength."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn import clone, config_context
from sklearn.base import is_classifier
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict

from hgr_plugins._input.repeats import folds_by_subject
from hgr_plugins._input.sample import read_sample
from hgr_plugins._torch.batches import CleanInputs
from hgr_plugins._utils import check_non_negative, ignoring_warnings
from hgr_plugins.exceptions import ConstantModelWarning
from hgr_plugins.fairness import fairness_gap, fairness_gap_interval, fairness_hgr


class SweepsStrengths:
    """Adds ``sweep`` to a network that has a ``criterion`` and a ``strength``."""

    def sweep(
        self: Any,
        X: Any,
        y: Any,
        sensitive_features: Any,
        *,
        strengths: Sequence[float] = (0, 0.1, 0.3, 1, 3, 10),
        cv: Any = 3,
        n_jobs: int | None = None,
        subjects: Any = None,
    ) -> pd.DataFrame:
        """Cross-validate a clone at each strength, and return the frontier for ``FrontierDisplay``.

        A classifier's has ``accuracy``, ``gap`` with its 95% interval, and ``hgr``; a regressor's has ``mse``
        and ``hgr``. All are measured on out-of-fold rows, and the rows of one of the ``subjects`` stay in one
        fold.
        """
        arguments = {"X": X, "y": y, "sensitive_features": sensitive_features, "subjects": subjects}
        sample = read_sample(arguments, self.sensitive_type, read_X=self._as_inputs)
        assert sample.attribute
        X, y, d, kinds = sample.X, sample.y, sample.attribute.frame, sample.attribute.kinds
        if isinstance(X, pd.DataFrame):
            X = X.reset_index(drop=True)  # as y and d are
        if np.ndim(strengths) != 1 or not len(strengths):
            raise ValueError(f"strengths must be a list of one number or more; got {strengths!r}.")
        subjects = CleanInputs.of(sample).repeats.subjects
        seed = self._seed()
        if isinstance(cv, Integral):
            strata, splitter = (y, StratifiedKFold) if is_classifier(self) else (np.zeros(len(y)), KFold)
            cv = folds_by_subject(int(cv), strata, subjects) or splitter(cv, shuffle=True, random_state=seed)
        folds = list(cv.split(X, y) if hasattr(cv, "split") else cv)
        options = {"criterion": self.criterion, "sensitive_type": kinds, "sensitive_features": d}
        rows = []
        for strength in [check_non_negative(one, "strengths") for one in strengths]:
            with config_context(enable_metadata_routing=False), ignoring_warnings(ConstantModelWarning):
                model = clone(self).set_params(strength=strength, sensitive_type=kinds)
                predicted = cross_val_predict(
                    model, X, y, cv=folds, n_jobs=n_jobs, params={"sensitive_features": d}
                )
            if is_classifier(self):
                low, high = fairness_gap_interval(y, predicted, subjects=subjects, **options)
                row = {"gap": fairness_gap(y, predicted, **options), "gap_low": low, "gap_high": high}
                row["accuracy"] = float(np.mean(y.to_numpy() == predicted))
            else:
                row = {"mse": mean_squared_error(y, predicted)}
            hgr = fairness_hgr(y, predicted, subjects=subjects, **options)
            rows.append({"strength": strength, **row, "hgr": hgr})
        return pd.DataFrame(rows)
