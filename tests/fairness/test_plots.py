import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hgr_plugins import FairClassifier, ModalDecomposition
from hgr_plugins.fairness import CorrelationFunctionsDisplay, FrontierDisplay


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_frontier_out_of_fold_and_on_new_rows(small, biased):
    model = FairClassifier(max_gap=0.1).fit(*small)
    first = FrontierDisplay.from_estimator(model, name="out of fold")
    assert_allclose(first.line_.get_xydata(), model.frontier_[["gap", "accuracy"]])
    X, y, d = biased(500, seed=3)
    second = FrontierDisplay.from_estimator(model, X, y, sensitive_features=d, ax=first.ax_, name="new")
    assert second.line_.get_ydata()[-1] == model.at(max_gap=1).score(X, y)
    assert [text.get_text() for text in first.ax_.get_legend().get_texts()] == ["out of fold", "new"]
    with pytest.raises(ValueError, match="together"):
        FrontierDisplay.from_estimator(model, X, y)


def test_functions_of_continuous_variables():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    display = CorrelationFunctionsDisplay.from_data(pd.Series(np.exp(x), name="dose"), x + noise)
    values, f = display.axes_[0].lines[0].get_data()
    assert abs(np.corrcoef(np.log(values), f)[0, 1]) > 0.98
    assert display.axes_[0].get_xlabel() == "dose"


def test_functions_of_categories_keep_their_labels_as_text():
    model = ModalDecomposition().fit([r"$\x$", "b", "b", "c"], [0, 1, 1, 0])
    display = CorrelationFunctionsDisplay.from_estimator(model)
    display.figure_.canvas.draw()
    assert_allclose([bar.get_height() for bar in display.axes_[0].patches], model.x_functions_[0])
    assert [label.get_text() for label in display.axes_[0].get_xticklabels()] == [r"$\x$", "b", "c"]
