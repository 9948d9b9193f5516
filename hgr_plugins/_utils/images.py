"""Read a folder of ``domain/class/image``."""

from pathlib import Path

import pandas as pd
from PIL import Image, ImageOps

from hgr_plugins._utils.warn import warn

_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")


def list_images(root: Path) -> pd.DataFrame:
    """Return each image's ``path``, ``domain`` and class ``y``, sorted. Hidden files and folders are none."""
    if not root.is_dir():
        raise FileNotFoundError(f"{root} is not a folder.")
    rows: list[tuple[Path, str, str]] = []
    for domain in _folders(root):
        for label in _folders(domain):
            if not (images := list(filter(_is_image, _files(label)))):
                raise ValueError(f"The class folder {label} holds no image ({', '.join(_SUFFIXES)}).")
            rows += [(file, domain.name, label.name) for file in images]
    # The root's own files are notes or embeddings, unless they are images.
    others = {file for file in _files(root) if file.parent != root or _is_image(file)}
    if others := others - {row[0] for row in rows}:
        warn(
            f"{len(others)} file(s) are left out, as no image of a class; one is {min(others)}.", UserWarning
        )
    return pd.DataFrame(rows, columns=["path", "domain", "y"])


def open_image(path: Path) -> Image.Image:
    """Return the image in RGB, and upright as a viewer shows it."""
    try:
        with Image.open(path) as image:
            if image.mode.startswith(("I", "F")):
                raise ValueError("it has more than 8 bits a pixel, and would be clipped; scale it first")
            return ImageOps.exif_transpose(image).convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"The image {path} cannot be read: {error}.") from error


def _folders(parent: Path) -> list[Path]:
    if not (folders := [one for one in _visible(parent) if one.is_dir()]):
        raise ValueError(f"{parent} holds no folder, but the layout must be domain/class/image.")
    return folders


def _files(parent: Path) -> list[Path]:
    """Unlike ``glob``, this follows links, and raises where a folder may not be read."""
    return [file for one in _visible(parent) for file in (_files(one) if one.is_dir() else [one])]


def _visible(parent: Path) -> list[Path]:
    return [one for one in sorted(parent.iterdir()) if not one.name.startswith((".", "__MACOSX"))]


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES
