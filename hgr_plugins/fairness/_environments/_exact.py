"""The exact maximiser of EIIL's objective (Creager et al., 2021)."""

import warnings
from typing import Any

import numpy as np
from scipy.special import softmax

from hgr_plugins._utils import Codes, Floats


def scale_derivatives(logits: Any, probabilities: Any, y: Any) -> Any:
    """Return the derivative of each row's cross-entropy in a scale on its logits. Arrays or tensors."""
    return (probabilities * (logits - logits[np.arange(len(y)), y][:, None])).sum(1)


def exact_environments(logits: Floats, y: Codes) -> Codes:
    """Maximise (Σ q g)² + (Σ (1 − q) g)² over q in [0, 1]ⁿ, and warn if the split is of no use.

    The two sums have a fixed total, so the first should be as large as it can: q is 1 where g is positive.
    """
    environments = (scale_derivatives(logits, softmax(logits, axis=1), y) > 0).astype(np.intp)
    problem = None
    if not np.ptp(logits - logits[:, :1], axis=0).any():
        problem = "The reference model's logits are constant, so the environments depend on the label alone."
    elif not environments.any():
        problem = (
            "The reference model is perfect, or nearly, so one inferred environment is empty. "
            "Train it for less time, or use its logits on rows that it has not seen."
        )
    elif environments.all():
        problem = "The reference model is wrong on every row, so one inferred environment is empty."
    if problem:
        warnings.warn(problem, stacklevel=3)
    return environments


def as_logits(probabilities: Floats) -> Floats:
    return np.log(probabilities.clip(min=1e-12))
