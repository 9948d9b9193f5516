from pathlib import Path

import aif360.datasets
import pandas as pd
import pytest
from aif360.algorithms.preprocessing.optim_preproc_helpers import data_preproc_functions


@pytest.fixture
def host_dataset(monkeypatch, data_folder):
    """Build one of AIF360's own data sets, from our data directory rather than from inside its package."""
    read_csv = pd.read_csv

    def build(name, coarse=False):
        folder = data_folder(name)
        # AIF360 0.6.1 cannot read the string columns of pandas 3.
        with monkeypatch.context() as patch, pd.option_context("future.infer_string", False):
            patch.setattr(
                pd, "read_csv", lambda path, **options: read_csv(folder / Path(path).name, **options)
            )
            if coarse:
                return getattr(data_preproc_functions, f"load_preproc_data_{name}")()
            return getattr(aif360.datasets, f"{name.capitalize()}Dataset")()

    return build
