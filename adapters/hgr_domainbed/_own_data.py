"""The user's own images or embeddings, as data sets of the host."""

import sys
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import torch
from domainbed import datasets
from torch import Tensor
from torchvision import transforms

from hgr_domainbed._host_run import host_flags
from hgr_domainbed._results import LOADED
from hgr_plugins._utils import check_non_negative
from hgr_plugins._utils.images import list_images, open_image
from hgr_plugins.datasets import data_directory


class _DomainNames:
    """Gives ``ENVIRONMENTS`` to ``sweep`` and ``collect_results``, which ask the class and pass no path."""

    def __get__(self, _: Any, dataset: type["_OwnData"]) -> list[str]:
        is_sweep = Path(sys.argv[0]).stem == "sweep"
        if not is_sweep and (logged := LOADED.get(dataset.__name__)):
            if len(logged) > 1:
                raise ValueError(
                    f"The runs of {dataset.__name__} are on unlike data, with the domains {logged}."
                )
            return list(*logged)
        root = host_flags().data_dir
        names = list(map(str, pd.factorize(dataset._read(root)[1]["domain"], sort=True)[1]))
        single_test_envs = any(word.startswith("--si") for word in sys.argv)  # a flag may be abbreviated
        if is_sweep and len(names) < 3 and not single_test_envs:
            raise ValueError(
                f"{root} has the domains {names}, and a sweep that holds out pairs needs three. "
                "With two, pass --single_test_envs."
            )
        return names


class _Domain(torch.utils.data.Dataset):
    """One domain's items and labels. An item is turned into an input when it is drawn."""

    def __init__(self, items: Sequence[Any], labels: list[int], read: Callable[[Any], Tensor]) -> None:
        self.items, self.labels, self.read = items, labels, read

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.read(self.items[index]), self.labels[index]


class _OwnData(datasets.MultipleDomainDataset):
    """Numbers the domains and the classes in sorted order, alike in all domains."""

    ENVIRONMENTS: Any = _DomainNames()

    def __init__(self, root: str | None, test_envs: Sequence[int], hparams: MutableMapping[str, Any]) -> None:
        items, table = self._read(Path(root) if root else data_directory())
        (d, domains), (y, classes) = (pd.factorize(table[key], sort=True) for key in ("domain", "y"))
        self.ENVIRONMENTS, self.num_classes = list(map(str, domains)), len(classes)
        self._check(np.bincount(d), test_envs, hparams)
        # The host logs and saves its hyperparameters, so these reach collect_results and model.pkl.
        hparams.update(domain_names=self.ENVIRONMENTS, class_names=list(map(str, classes)))
        print(f"Domains: {dict(enumerate(self.ENVIRONMENTS))}")
        plain, augmented = self._transforms(items, ~np.isin(d, test_envs), hparams)
        self.datasets = [
            _Domain(items[d == env], y[d == env].tolist(), plain if env in test_envs else augmented)
            for env in range(len(domains))
        ]
        self.input_shape = self.INPUT_SHAPE or items.shape[1:]

    def _check(self, sizes: np.ndarray, test_envs: Sequence[int], hparams: Mapping[str, Any]) -> None:
        if self.num_classes < 2:
            raise ValueError("The data has one class, and it takes two.")
        if not set(test_envs) < set(range(len(sizes))):
            raise ValueError(
                f"test_envs is {list(test_envs)}, but must leave one to train on of the domains "
                f"{dict(enumerate(self.ENVIRONMENTS))}."
            )
        for env, (name, size) in enumerate(zip(self.ENVIRONMENTS, sizes, strict=True)):
            self._check_splits(name, size, env in test_envs, hparams)

    def _check_splits(self, name: str, size: int, is_test: bool, hparams: Mapping[str, Any]) -> None:
        """Refuse an empty split, on which the host fails, and one smaller than a batch, on which it hangs."""
        flags = host_flags()
        flag = "holdout_fraction"
        drawn = kept = size - int(size * flags.holdout_fraction)
        if not 0 < kept < size:
            raise ValueError(
                f"The domain {name!r} has {size} row(s), and --{flag} {flags.holdout_fraction} leaves none "
                f"to {'hold out' if kept > 0 else 'train or test on'}."
            )
        if is_test:
            flag, drawn = "uda_holdout_fraction", int(kept * flags.uda_holdout_fraction)
            if not 0 <= drawn < kept:
                raise ValueError(f"--{flag} must be at least 0 and below 1; got {vars(flags)[flag]}.")
            if flags.task != "domain_adaptation" and not self.N_WORKERS:  # workers draw ahead in any task
                return
        # Balanced batches are drawn with replacement, to their full size.
        if 0 < drawn < hparams.get("batch_size", 0) and not hparams.get("class_balanced"):
            raise ValueError(
                f"The domain {name!r} has {drawn} rows to train on at --{flag} {vars(flags)[flag]}, and "
                f"DomainBed would hang with a batch_size of {hparams['batch_size']}. "
                "Lower that with --hparams."
            )

    @staticmethod
    def _read(root: Path) -> tuple[np.ndarray, pd.DataFrame]:
        """Return the items, and each one's ``domain`` and ``y``."""
        raise NotImplementedError

    @staticmethod
    def _transforms(
        items: np.ndarray, is_training: np.ndarray, hparams: Mapping[str, Any]
    ) -> tuple[Any, Any]:
        """Return what turns an item into an input: in a test domain, and in a training domain."""
        raise NotImplementedError


class DomainFolders(_OwnData):
    """Your images, in ``--data_dir`` as ``domain/class/image``, with the host's size and augmentation.

    Domains and classes are numbered in sorted order, and a domain may lack a class. An empty class folder or
    an unreadable image is an error that names it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from PIL import Image
    >>> from hgr_domainbed import DomainFolders
    >>> with tempfile.TemporaryDirectory() as root:
    ...     for folder in ("north/cat", "north/dog", "south/dog"):
    ...         pathlib.Path(root, folder).mkdir(parents=True)
    ...         for number in range(5):
    ...             Image.new("RGB", (40, 30)).save(f"{root}/{folder}/{number}.png")
    ...     x, y = DomainFolders(root, [1], {})[1][0]
    Domains: {0: 'north', 1: 'south'}
    >>> x.shape, y
    (torch.Size([3, 224, 224]), 1)
    """

    CHECKPOINT_FREQ = 300  # as in the host's own data sets of images
    INPUT_SHAPE = (3, 224, 224)

    @staticmethod
    def _read(root: Path) -> tuple[np.ndarray, pd.DataFrame]:
        # The host's ImageFolder numbers each domain's classes separately, which mislabels them.
        table = list_images(root)
        return table["path"].to_numpy(), table

    @staticmethod
    def _transforms(
        items: np.ndarray, is_training: np.ndarray, hparams: Mapping[str, Any]
    ) -> tuple[Any, Any]:
        # These are the host's own settings for images.
        resize = [transforms.Resize((224, 224))]
        augment = [
            transforms.RandomResizedCrop(224, (0.7, 1)),
            transforms.RandomHorizontalFlip(),
            transforms.ColorJitter(*[0.3] * 4),
            transforms.RandomGrayscale(),
        ]
        end = [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
        plain, augmented = (transforms.Compose([open_image, *steps, *end]) for steps in (resize, augment))
        return plain, augmented if hparams.get("data_augmentation", True) else plain


class Embeddings(_OwnData):
    """Your features, in an ``.npz`` file with the arrays ``x`` (rows, features), ``y`` and ``domain``.

    ``--data_dir`` is that file, or a folder that holds ``embeddings.npz``. ``hgr embed`` writes one. Classes
    and domains may be numbers or strings, and are numbered in sorted order. The hyperparameter
    ``embedding_noise`` adds Gaussian noise to each draw from a training domain, in units of each feature's
    standard deviation.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> from hgr_domainbed import Embeddings
    >>> with tempfile.TemporaryDirectory() as root:
    ...     np.savez(f"{root}/embeddings.npz", x=np.eye(20), y=list("ab" * 10), domain=[7] * 10 + [3] * 10)
    ...     data = Embeddings(root, [1], {})
    Domains: {0: '3', 1: '7'}
    >>> data.input_shape, data.num_classes
    ((20,), 2)
    """

    N_WORKERS = 0

    @staticmethod
    def _read(root: Path) -> tuple[np.ndarray, pd.DataFrame]:
        path = root / "embeddings.npz" if root.is_dir() else root
        try:
            with np.load(path) as file:
                x, table = file["x"].astype(np.float32), pd.DataFrame({k: file[k] for k in ("domain", "y")})
        except (BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
            raise ValueError(
                f"{path} must be an .npz file with numbers in x, and numbers or strings (not Python objects) "
                f"in y and domain: {error}"
            ) from error
        if x.ndim != 2 or len(x) != len(table) or not x.size:
            raise ValueError(f"x in {path} has the shape {x.shape}, and must be ({len(table)}, features).")
        for name, bad in {"x": ~np.isfinite(x).all(axis=1), **table.isna()}.items():
            if bad.any():
                raise ValueError(f"{name} in {path} is missing or infinite in row {np.argmax(bad)}.")
        if table["y"].dtype.kind == "f" and (table["y"] % 1).any():
            raise ValueError(f"y in {path} holds fractions, and must hold classes.")
        return x, table

    @staticmethod
    def _transforms(
        items: np.ndarray, is_training: np.ndarray, hparams: Mapping[str, Any]
    ) -> tuple[Any, Any]:
        noise = check_non_negative(hparams.get("embedding_noise", 0), "embedding_noise")
        scale = torch.from_numpy(noise * items[is_training].std(axis=0))

        def noisy(row: np.ndarray) -> Tensor:
            return torch.from_numpy(row).addcmul(scale, torch.randn(len(row)))

        return torch.from_numpy, noisy if noise else torch.from_numpy
