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
            if not (images := [file for file in _visible(label, "**/*") if _is_image(file)]):
                raise ValueError(f"The class folder {label} holds no image ({', '.join(_SUFFIXES)}).")
            rows += [(file, domain.name, label.name) for file in images]
    used = {row[0] for row in rows}
    # The root's own files are notes or embeddings, unless they are images.
    others = [one for one in _visible(root, "**/*") if one.is_file() and one not in used]
    if others := [one for one in others if one.parent != root or _is_image(one)]:
        warn(
            f"{len(others)} file(s) are left out, as no images or in no class folder; one is {others[0]}.",
            UserWarning,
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
    if not (folders := [one for one in _visible(parent, "*") if one.is_dir()]):
        raise ValueError(f"{parent} holds no folder, but the layout must be domain/class/image.")
    return folders


def _visible(parent: Path, pattern: str) -> list[Path]:
    found = ((one, one.relative_to(parent).parts) for one in sorted(parent.glob(pattern)))
    return [one for one, parts in found if not any(part.startswith((".", "__MACOSX")) for part in parts)]


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and not path.is_dir()
