"""The warnings of this package, and one error."""

__all__ = [
    "AuditWarning",
    "ConstantModelWarning",
    "EmptyGroupWarning",
    "FairnessWarning",
    "MissingAttributeWarning",
    "OneGroupWarning",
    "ShortcutWarning",
    "UnmetBoundWarning",
    "UnseenCategoryWarning",
    "UnsuitableDataWarning",
]


class FairnessWarning(UserWarning):
    """The result is right, but there is something that you should act on. The other warnings derive from it.

    Filter by class, since messages may change. In a pipeline that nobody watches, make it an error.

    Examples
    --------
    >>> import warnings
    >>> from hgr_plugins import FairnessWarning
    >>> from hgr_plugins.fairness import fairness_gap
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", FairnessWarning)
    ...     fairness_gap([0, 1], [0, 1], sensitive_features=["a", "a"])
    Traceback (most recent call last):
    hgr_plugins.exceptions.OneGroupWarning: sensitive_features has only one group, so nothing differs.
    """


class OneGroupWarning(FairnessWarning):
    """There is no attribute, or it has one value, so nothing is constrained or compared."""


class EmptyGroupWarning(FairnessWarning):
    """A group has no row of some class or decision, so a metric does not compare it there."""


class ConstantModelWarning(FairnessWarning):
    """The best model within the bound is constant, or no better than a constant one."""


class MissingAttributeWarning(FairnessWarning):
    """The rows without the attribute differ from the rest, and the bound holds only for the rest."""


class UnseenCategoryWarning(FairnessWarning):
    """Rows at prediction hold categories that the fit did not see."""


class UnsuitableDataWarning(FairnessWarning):
    """The method is weak on data of this kind. The message names what to use or to change."""


class UnmetBoundWarning(FairnessWarning):
    """A model of format version 1 or 2 cannot meet a new ``max_gap``, and gives the smallest gap it has."""


class ShortcutWarning(FairnessWarning):
    """The search for a shortcut could not run, or did not settle on a cue."""


class AuditWarning(FairnessWarning):
    """The audit assumed something, or left something out. Its page says the same."""


class UnreachableBoundError(ValueError):
    """No rule, or for ``FairReduction`` no weights, were found that meet the bound."""
