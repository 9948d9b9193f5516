"""Warn at the user's own line, however deep the cause lies."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from hgr_plugins.exceptions import FairnessWarning

_LIBRARIES = ("hgr_plugins", "hgr_aif360", "hgr_domainbed", "hgr_pytorch_ood", "sklearn", "aif360", "torch")
_expected: ContextVar[tuple[str, ...]] = ContextVar("expected", default=())


def warn(message: str, category: type[Warning] = FairnessWarning) -> None:
    if is_expected(message):
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def is_expected(message: str) -> bool:
    return any(phrase in message for phrase in _expected.get())


@contextmanager
def expecting(*phrases: str) -> Iterator[None]:
    """Leave out our warnings that hold one of these phrases. Unlike a filter, this spares other threads."""
    token = _expected.set((*_expected.get(), *phrases))
    try:
        yield
    finally:
        _expected.reset(token)
