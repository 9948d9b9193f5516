"""The image sets of the transfer and outlier benchmarks, as uint8 of shape (rows, height, width, 3)."""

from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from hgr_plugins.datasets import data_directory


class Images(NamedTuple):
    x: np.ndarray
    y: np.ndarray

    def of(self, classes: Iterable[int]) -> "Images":
        """Return the rows of some classes, which are numbered from zero."""
        rows = np.flatnonzero(np.isin(self.y, list(classes)))
        return Images(self.x[rows], np.unique(self.y[rows], return_inverse=True)[1])


class Tasks(NamedTuple):
    sources: list[Images]
    train: Images
    test: Images


def read_images(files: Iterable[Path], size: int) -> np.ndarray:
    arrays = []
    for file in files:
        with Image.open(file) as image:
            arrays.append(np.asarray(image.convert("RGB").resize((size, size), Image.Resampling.BILINEAR)))
    return np.stack(arrays)


def packed_images(name: str, data_dir: str | None = None) -> tuple[list[Image.Image], dict[str, np.ndarray]]:
    """Read a file whose image ``i`` is ``jpeg[offsets[i]:offsets[i + 1]]``, and its other arrays."""
    with np.load(data_directory(data_dir) / f"{name}.npz") as file:
        arrays = dict(file)
    parts = np.split(arrays.pop("jpeg"), arrays.pop("offsets")[1:-1])
    return [Image.open(BytesIO(part.tobytes())).convert("RGB") for part in parts], arrays


def read_folders(folders: list[Path], size: int) -> Images:
    """Read one class from each folder."""
    files = [sorted(folder.iterdir()) for folder in folders]
    labels = np.repeat(np.arange(len(files)), [len(some) for some in files])
    return Images(read_images((file for some in files for file in some), size), labels)


def splits(path: Path) -> tuple[Images, Images]:
    with np.load(path) as arrays:
        return Images(arrays["x_train"], arrays["y_train"]), Images(arrays["x_test"], arrays["y_test"])


def cifar100(data_dir: str | None) -> Tasks:
    """Apple against fish, and ten source pairs of 500 images a class."""
    train, test = splits(data_directory(data_dir) / "cifar100_pairs.npz")
    return Tasks([train.of((c, c + 1)) for c in range(5, 55, 5)], train.of((0, 1)), test.of((0, 1)))


def tiny_imagenet(data_dir: str | None) -> Tasks:
    """Eleven tasks of five classes. The first is the target."""
    train, test = splits(data_directory(data_dir) / "tiny_imagenet_mcw.npz")
    return Tasks([train.of(range(c, c + 5)) for c in range(5, 55, 5)], train.of(range(5)), test)


def dogs(data_dir: str | None) -> Tasks:
    """Stanford Dogs, from ``dogs/Images/<breed>/``. The first five breeds are the thesis's target."""
    breeds = sorted((data_directory(data_dir) / "dogs" / "Images").iterdir())[:55]
    tasks = []
    for start in range(0, len(breeds), 5):
        x, y = read_folders(breeds[start : start + 5], 144)
        place = np.arange(len(y)) - np.searchsorted(y, y)
        first = place < np.minimum(100, np.bincount(y) * 2 // 3)[y]
        tasks.append((Images(x[first], y[first]), Images(x[~first], y[~first])))
    return Tasks([train for train, _ in tasks[1:]], *tasks[0])


def lsun(data_dir: str | None) -> np.ndarray:
    """The validation images of LSUN's ten scenes, from ``lsun/<scene>_val_lmdb/``. This needs ``lmdb``."""
    from torchvision.datasets import LSUNClass

    scenes = sorted((data_directory(data_dir) / "lsun").glob("*_val_lmdb"))
    return np.stack([np.asarray(image.resize((32, 32))) for s in scenes for image, _ in LSUNClass(str(s))])
