"""Warn at the user's own line, however deep the cause lies."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LIBRARIES = ("hgr_plugins", "hgr_aif360", "hgr_domainbed", "hgr_pytorch_ood", "sklearn", "aif360", "torch")
_expected: ContextVar[tuple[type[Warning], ...]] = ContextVar("expected", default=())


def warn(message: str, category: type[Warning]) -> None:
    if issubclass(category, _expected.get()):
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def ignoring_warnings(*categories: type[Warning]) -> Iterator[None]:
    """Leave out our warnings of these classes. Unlike a filter, this does not affect other threads."""
    token = _expected.set((*_expected.get(), *categories))
    try:
        yield
    finally:
        _expected.reset(token)
