"""The one reader of images gives what a viewer shows, or names the file."""

import numpy as np
import pytest
from PIL import Image, ImageFile

from hgr_plugins._utils.images import list_images, open_image

INK = np.eye(16, 24, dtype=bool)
GREYS = np.random.default_rng(0).integers(0, 256, (64, 96), dtype=np.uint8)


@pytest.fixture
def reread(tmp_path):
    def run(image, name="image.png", **options):
        image.save(tmp_path / name, **options)
        return np.asarray(open_image(tmp_path / name))

    return run


def drawing(level):
    """As drawing programs save one: the colour is the same everywhere, and only the alpha has the shape."""
    return Image.fromarray(np.uint8(np.dstack([np.full((*INK.shape, 3), level), 255 * INK])))


@pytest.mark.parametrize("level, ground", [(0, 255), (128, 255), (255, 0)])
@pytest.mark.parametrize(
    "mode, name", [("RGBA", "a.png"), ("LA", "a.png"), ("P", "a.png"), ("RGBA", "a.gif"), ("RGBA", "a.tif")]
)
def test_a_drawing_shows_against_its_transparent_ground(reread, level, ground, mode, name):
    assert (reread(drawing(level).convert(mode), name) == np.where(INK, level, ground)[..., None]).all()


@pytest.mark.parametrize("dtype, scale", [(np.uint8, 1), (np.uint16, 257)])
def test_one_colour_may_stand_for_transparency(reread, dtype, scale):
    image = Image.fromarray(dtype(np.where(INK, 100, 7) * scale))
    assert (reread(image, transparency=7 * scale)[..., 0] == np.where(INK, 100, 255)).all()


def test_a_faint_dark_drawing_stays_on_white(reread):
    image = drawing(0)
    image.putalpha(Image.fromarray(np.uint8(20 * INK)))
    assert (reread(image)[..., 0] == np.where(INK, 235, 255)).all()


@pytest.mark.parametrize(
    "name, dtype, white",
    [
        ("a.png", "uint16", 65535),
        ("a.png", "uint16", 4095),
        ("a.png", "uint16", 255),
        ("a.pgm", "uint16", 65535),
        ("a.tif", ">u2", 65535),
        ("a.tif", "int32", 65535),
        ("a.tif", "float32", 1),
    ],
)
@pytest.mark.parametrize("greys", [GREYS, GREYS // 3], ids=["bright", "dim"])
def test_a_deep_image_equals_its_copy_in_eight_bits(reread, name, dtype, white, greys):
    assert (reread(Image.fromarray((greys * (white / 255)).astype(dtype)), name) == greys[..., None]).all()


@pytest.mark.parametrize("value", [-1, 1.02, np.nan, 1e6])
def test_values_with_no_known_scale_are_refused(reread, value):
    with pytest.raises(ValueError, match="a.tif cannot be read: its values run from"):
        reread(Image.fromarray(np.float32([[0, value]])), "a.tif")


def test_a_photo_is_turned_upright(reread):
    (exif := Image.Exif())[0x0112] = 6
    assert (reread(Image.fromarray(GREYS), exif=exif)[..., 0] == np.rot90(GREYS, -1)).all()


@pytest.mark.parametrize("ending", "avif bmp gif jfif JPE jp2 jpg pnm png tga tif webp".split())  # noqa: SIM905
def test_a_format_is_read_whole_or_named_even_where_pillow_is_lenient(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    (file := tmp_path / f"site/class/image.{ending}").parent.mkdir(parents=True)
    Image.fromarray(GREYS).convert("RGB").save(file)
    assert list(list_images(tmp_path)["path"]) == [file]
    assert np.abs(np.asarray(open_image(file), float)[..., 0] - GREYS).mean() < 8
    whole = file.read_bytes()
    for share in (0, 0.01, 0.5, 0.9):
        file.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(ValueError, match=f"image.{ending} cannot be read"):
            open_image(file)
    assert ImageFile.LOAD_TRUNCATED_IMAGES  # the host's own data sets rely on it
