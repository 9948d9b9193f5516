"""List our data sets in the host only once results on them have been loaded.

``collect_results`` omits a data set that is not in ``DATASETS``. But a sweep that names none takes all that
are, and so do the host's tests, and neither may change because we are installed.
"""

from functools import wraps
from importlib import import_module
from types import ModuleType
from typing import Any

_DATASETS = ("ColoredMNIST4", "DomainFolders", "Embeddings")


def attach(host: ModuleType) -> None:
    stock = host.load_records
    if getattr(stock, "hgr_plugins", False):
        return

    @wraps(stock)
    def load_records(*arguments: Any, **keywords: Any) -> Any:
        records = stock(*arguments, **keywords)
        named = {record.get("args", {}).get("dataset") for record in records}
        if ours := [name for name in _DATASETS if name in named]:
            listed = import_module("domainbed.datasets").DATASETS
            listed += [name for name in ours if name not in listed]
        return records

    load_records.hgr_plugins = True  # type: ignore[attr-defined]
    host.load_records = load_records  # type: ignore[attr-defined]
