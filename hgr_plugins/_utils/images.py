"""Read images, and a folder of ``domain/class/image``."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageFile, ImageOps

from hgr_plugins._utils.warn import warn

# Pillow's names for the formats of pictures. It also opens documents, videos and arrays, which we skip.
_FORMATS = ("AVIF", "BMP", "GIF", "JPEG", "JPEG2000", "MPO", "PNG", "PPM", "QOI", "TGA", "TIFF", "WEBP")
# The possible values of white in a file of more than 8 bits: for fractions or a mask, and for 8 to 16 bits.
_WHITES = (1, 2**8 - 1, 2**12 - 1, 2**16 - 1)
_FAINT = 32  # of 255 levels, a rule of thumb: less contrast with the background counts as invisible


def list_images(root: Path) -> pd.DataFrame:
    """Return each image's ``path``, ``domain`` and class ``y``, sorted. Hidden files are skipped."""
    if not root.is_dir():
        raise FileNotFoundError(f"{root} is not a folder.")
    rows: list[tuple[Path, str, str]] = []
    for domain in _subfolders(root):
        for label in _subfolders(domain):
            if not (images := list(filter(_is_image, _files(label)))):
                raise ValueError(f"The class folder {label} holds no image ({', '.join(_FORMATS)}).")
            rows += [(file, domain.name, label.name) for file in images]
    # The root's own files are notes or embeddings, unless they are images.
    others = {file for file in _files(root) if file.parent != root or _is_image(file)}
    if others := others - {row[0] for row in rows}:
        warn(
            f"{len(others)} file(s) are left out, as no image of a class; one is {min(others)}.", UserWarning
        )
    return pd.DataFrame(rows, columns=["path", "domain", "y"])


def open_image(path: Path) -> Image.Image:
    """Return the image in a file as ``as_rgb`` does. One that is damaged or cut short is an error."""
    # DomainBed has Pillow fill in truncated images, for the whole process.
    lenient, ImageFile.LOAD_TRUNCATED_IMAGES = ImageFile.LOAD_TRUNCATED_IMAGES, False
    try:
        with Image.open(path) as image:
            return as_rgb(image)
    except Exception as error:  # each of Pillow's decoders has its own classes
        raise ValueError(f"The image {path} cannot be read: {error}.") from error
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = lenient


def as_rgb(image: Image.Image) -> Image.Image:
    """Return the image upright, in RGB of 8 bits. Transparency becomes white, or black in a white image."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        image = _eight_bits(image)
    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    on_white, on_black = (
        Image.alpha_composite(Image.new("RGBA", image.size, colour), image).convert("RGB")
        for colour in ("white", "black")
    )
    shown = 255 - np.asarray(on_white).min()
    return on_black if shown < _FAINT and np.asarray(on_black).max() > shown else on_white


def _eight_bits(image: Image.Image) -> Image.Image:
    """Rescale by the bit depth, where Pillow would clip. Stretching each image would lose its brightness."""
    levels = np.asarray(image)
    low, high = levels.min(), levels.max()
    # Fractions that overshoot 1 would pass for a black image of 8 bits.
    if not 0 <= low <= high <= _WHITES[-1] or (image.mode == "F" and 1 < high < _FAINT):
        raise ValueError(f"its values run from {low} to {high}; scale them so that black is 0 and white 255")
    white = next(one for one in _WHITES if one >= high)
    grey = Image.fromarray(np.rint(levels * (255 / white)).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(levels != image.info["transparency"]))
    return grey


def _subfolders(parent: Path) -> list[Path]:
    if not (folders := [one for one in _visible_entries(parent) if one.is_dir()]):
        raise ValueError(f"{parent} holds no folder, but the layout must be domain/class/image.")
    return folders


def _files(parent: Path) -> list[Path]:
    """List the files at any depth. Unlike ``glob``, this follows links and raises on unreadable folders."""
    return [file for one in _visible_entries(parent) for file in (_files(one) if one.is_dir() else [one])]


def _visible_entries(parent: Path) -> list[Path]:
    return [one for one in sorted(parent.iterdir()) if not one.name.startswith((".", "__MACOSX"))]


def _is_image(path: Path) -> bool:
    return Image.registered_extensions().get(path.suffix.lower()) in _FORMATS
