"""The warnings of this package."""

__all__ = ["FairnessWarning"]


class FairnessWarning(UserWarning):
    """A fit or a metric has a defined result, but not the one that its caller is likely to expect.

    Its message says what was assumed. In a pipeline that nobody watches, turn it into an error.

    Examples
    --------
    >>> import warnings
    >>> from hgr_plugins import FairnessWarning
    >>> from hgr_plugins.fairness import fairness_gap
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", FairnessWarning)
    ...     fairness_gap([0, 1], [0, 1], sensitive_features=["a", "a"])
    Traceback (most recent call last):
    hgr_plugins.exceptions.FairnessWarning: sensitive_features has only one group, so nothing differs.
    """
