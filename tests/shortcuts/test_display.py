"""The picture shows the planted cue, under the user's names."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hgr_plugins.shortcuts import ShortcutDisplay, ShortcutFreeClassifier, find_shortcut


@pytest.fixture(autouse=True)
def close():
    yield
    plt.close("all")


def test_rates_ends_and_counter_examples(planted):
    X, y, _, cue = planted(400)
    labels, places = np.array([r"$\a$", "_b"])[y], np.array([r"$\sea$", "_land"])[cue]
    model = ShortcutFreeClassifier().fit(X, labels, cues=places)
    shown = ShortcutDisplay.from_estimator(model, X, labels, examples=pd.Series(places, range(400, 0, -1)))
    shown.figure_.canvas.draw()  # would fail on names read as mathematics
    ax, rows = shown.axes_[0], shown.rows
    assert [text.get_text() for text in ax.get_yticklabels()] == [r"$\a$, all", "_b, all"]
    counted = pd.crosstab(labels, places, normalize="index")[[one.get_text() for one in ax.get_xticklabels()]]
    np.testing.assert_allclose(ax.images[0].get_array(), counted)
    against = rows["heading"] == "Counter-examples"
    assert (rows["heading"] == "Cue " + rows["example"].astype(str))[~against].all()
    assert (y != cue)[rows.index[against]].all() and y[rows.index[against]].sum() == 3


@pytest.mark.parametrize("form", ["grey", "channels first", "path", "transparent path", "palette"])
def test_images(planted, form, tmp_path):
    X, y, d, cue = planted()
    pixels = np.uint8(255 * np.eye(5, 6))
    Image.fromarray(pixels).save(tmp_path / "one.png")
    Image.fromarray(np.dstack([0 * pixels, 255 - pixels])).save(tmp_path / "clear.png")
    palette = Image.fromarray(np.uint8(pixels == 0))
    palette.putpalette([255, 255, 255, 0, 0, 0])
    image = {
        "grey": pixels,
        "channels first": np.stack([pixels - 9.0] * 3),
        "path": tmp_path / "one.png",
        "transparent path": tmp_path / "clear.png",
        "palette": palette,
    }[form]
    shown = ShortcutDisplay.from_shortcut(
        find_shortcut(X, y, domains=d), X, y, examples=[image] * 1000, n_rows=1
    )
    drawn = [np.atleast_3d(tile.images[0].get_array())[..., 0] for tile in shown.axes_[1].child_axes]
    np.testing.assert_array_equal(np.array(drawn) > 0, [pixels > 0] * 3)


def test_bad_input(planted):
    X, y, d, _ = planted()
    found = find_shortcut(X, y, domains=d)
    for arguments, options, message in [
        ((find_shortcut(X[:, :10], y, domains=d), X, y), {}, "no cue to show"),
        ((found, X, y + 1), {}, "y has a class that the search did not see"),
        ((found, X, y), {"examples": ["a"]}, "examples has 1"),
        ((found, X, y), {"examples": X}, "examples must hold texts or images"),
    ]:
        with pytest.raises(ValueError, match=message):
            ShortcutDisplay.from_shortcut(*arguments, **options)
