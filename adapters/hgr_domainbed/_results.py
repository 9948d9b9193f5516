"""List our data sets in the host only once results on them have been loaded.

``collect_results`` omits a data set that is not in ``DATASETS``. But a sweep that names none takes all that
are, and so do the host's tests, and neither may change because we are installed.
"""

from importlib import import_module
from types import ModuleType
from typing import Any

from hgr_domainbed._registration import is_ours, wrap_once

_DATASETS = ("ColoredMNIST4", "DomainFolders", "Embeddings")
# Each of our data sets in the results that were loaded last, and the names of the domains in its runs.
LOADED: dict[str, set[tuple[str, ...]]] = {}


def attach(host: ModuleType) -> None:
    wrap_once(host, "load_records", _load_records)


def _load_records(original: Any, *arguments: Any, **keywords: Any) -> Any:
    """Load results as the host does, and list those of our data sets that occur in them."""
    records = original(*arguments, **keywords)
    LOADED.clear()
    for name in _DATASETS:
        runs = [record for record in records if record.get("args", {}).get("dataset") == name]
        if runs and is_ours("datasets", name):
            LOADED[name] = {tuple(run["hparams"].get("domain_names", ())) for run in runs}
            if name not in (listed := import_module("domainbed.datasets").DATASETS):
                listed.append(name)
    return records
