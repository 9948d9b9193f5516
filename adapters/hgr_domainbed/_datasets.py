"""The thesis's four-domain ColoredMNIST, and a data directory for runs that name none."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any

from domainbed import datasets

from hgr_domainbed._own_data import DomainFolders, Embeddings
from hgr_domainbed._registration import add_classes, wrap_once
from hgr_plugins.datasets import data_directory


class ColoredMNIST4(datasets.ColoredMNIST):
    """ColoredMNIST in four domains, whose colours oppose the label 10, 20, 80 and 90% of the time.

    Images have shape (2, 28, 28). The label says whether the digit is below five, and is flipped a quarter of
    the time. Use it with the host's ``--dataset ColoredMNIST4``.

    References
    ----------
    - Arjovsky et al. (2019). Invariant Risk Minimization.
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, chapter 5.

    Examples
    --------
    >>> from hgr_domainbed import ColoredMNIST4
    >>> ColoredMNIST4.ENVIRONMENTS
    ['+90%', '+80%', '-80%', '-90%']
    """

    ENVIRONMENTS = ["+90%", "+80%", "-80%", "-90%"]

    def __init__(self, root: str | None, test_envs: Sequence[int], hparams: Mapping[str, Any]) -> None:
        datasets.MultipleEnvironmentMNIST.__init__(
            self, root, [0.1, 0.2, 0.8, 0.9], self.color_dataset, (2, 28, 28), 2
        )


def attach(host: ModuleType) -> None:
    add_classes(host, [], ColoredMNIST4, DomainFolders, Embeddings)  # _results.py says when they are listed
    for dataset in (ColoredMNIST4, *map(vars(host).get, host.DATASETS)):
        if isinstance(dataset, type):  # a fork may list a name that it does not define
            wrap_once(dataset, "__init__", _init_with_default_root)


def _init_with_default_root(original: Any, dataset: Any, *arguments: Any, **keywords: Any) -> None:
    """Without ``--data_dir`` the root is None. If the host then fails, use our data directory."""
    if arguments and arguments[0] is None:
        with suppress(TypeError, ValueError):  # a fork's data set may have a default of its own
            return original(dataset, *arguments, **keywords)
        arguments = (str(data_directory()), *arguments[1:])
    return original(dataset, *arguments, **keywords)


attach(datasets)
