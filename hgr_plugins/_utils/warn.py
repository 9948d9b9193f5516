"""Give warnings that point at the user's own line of code."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LIBRARIES = ("hgr_plugins", "hgr_aif360", "hgr_domainbed", "hgr_pytorch_ood", "sklearn", "aif360", "torch")
_ignored: ContextVar[tuple[type[Warning], ...]] = ContextVar("ignored", default=())


def warn(message: str, category: type[Warning]) -> None:
    if issubclass(category, _ignored.get()):
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def ignoring_warnings(*categories: type[Warning]) -> Iterator[None]:
    """Leave out our warnings of these classes. Unlike a filter, this does not affect other threads."""
    token = _ignored.set((*_ignored.get(), *categories))
    try:
        yield
    finally:
        _ignored.reset(token)
