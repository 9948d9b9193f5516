"""Stop a command on Ctrl-C, SIGTERM or SIGHUP, even if a library catches the exception that this raises."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_received: list[int] = []


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Raise an exception for each of the signals. By default two of them would leave workers running."""
    in_main_thread = threading.current_thread() is threading.main_thread()  # no other may set a handler
    with ExitStack() as leaving:
        leaving.callback(_received.clear)
        leaving.callback(exit_if_signalled)
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)  # Windows has no SIGHUP
            defaults = (signal.SIG_DFL, signal.default_int_handler)
            if number and in_main_thread and signal.getsignal(number) in defaults:
                leaving.callback(signal.signal, number, signal.signal(number, _receive))
        yield


def exit_if_signalled() -> None:
    """Raise a signal's exception again. A library may have swallowed it, or turned it into another."""
    if signal.SIGINT in _received:
        raise KeyboardInterrupt
    if _received:
        sys.exit(128 + _received[0])


def _receive(number: int, _: Any) -> None:
    _received.append(number)
    exit_if_signalled()
