"""The ``hgr`` command."""

from hgr_cli._main import main

__all__ = ["main"]
