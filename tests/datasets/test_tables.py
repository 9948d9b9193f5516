import gzip
import shutil
from pathlib import Path

import pandas as pd
import pytest

import hgr_plugins.datasets
from hgr_plugins.datasets import (
    load_acs_income,
    load_adult,
    load_communities,
    load_compas,
    load_german,
    load_hmda,
)


def test_bundled_adult(tmp_path):
    X, y = load_adult(tmp_path)
    assert X.shape == (48_842, 13)
    assert y.value_counts().to_dict() == {"<=50K": 37_155, ">50K": 11_687}
    assert len(X.dropna()) == 45_222


def test_bundled_adult_equals_the_publishers_files(tmp_path, data_folder):
    pd.testing.assert_frame_equal(load_adult(tmp_path)[0], load_adult(data_folder("adult").parent)[0])


@pytest.mark.parametrize(
    "name, load, counts",
    [("compas", load_compas, {0: 3363, 1: 2809}), ("german", load_german, {1: 700, 2: 300})],
)
def test_published_counts(data_folder, name, load, counts):
    assert load(data_folder(name).parent)[1].value_counts().to_dict() == counts


@pytest.mark.parametrize("name, load", [("acs_income", load_acs_income), ("hmda", load_hmda)])
def test_a_compressed_table_is_read_whole_or_refused(data_folder, tmp_path, name, load):
    source, copy = data_folder(f"{name}.csv.gz"), tmp_path / f"{name}.csv.gz"
    part = pd.read_csv(source, nrows=2000)
    part.to_csv(copy, index=False)
    X, y = load(tmp_path)
    pd.testing.assert_frame_equal(X.astype(float), part[list(X)].astype(float))
    assert y.equals(part[y.name]) and not {y.name, "index", "row_id", "split"} & set(X)
    for damaged in (copy.read_bytes()[:-500], b"<html>Not Found</html>"):
        copy.write_bytes(damaged)
        with pytest.raises(ValueError, match="is not laid out as"):
            load(tmp_path)


@pytest.mark.parametrize("content", ["", "<html>Not Found</html>", "a,b\n1,2\n"])
@pytest.mark.parametrize(
    "load, file",
    [
        (load_adult, "adult/adult.test"),
        (load_compas, "compas/compas-scores-two-years.csv"),
        (load_german, "german/german.data"),
    ],
)
def test_another_file_under_the_right_name(tmp_path, load, file, content):
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_text(content)
    with pytest.raises(ValueError, match="is not laid out as"):
        load(tmp_path)


def test_communities(data_folder, tmp_path):
    source = data_folder("communities")
    X, y = load_communities()
    assert X.shape == (1994, 122) and (X["racepctblack"][0], y[0]) == (0.02, 0.2)
    folder = shutil.copytree(source, tmp_path / "communities", copy_function=shutil.copyfile)
    (folder / "communities.data").write_bytes((source / "communities.data").read_bytes()[:-200])
    with pytest.raises(ValueError, match="communities.data is not laid out"):
        load_communities(tmp_path)


def test_stray_spaces_in_adults_text(tmp_path):
    (tmp_path / "adult").mkdir()
    for packed in Path(hgr_plugins.datasets.__file__).with_name("adult").glob("*.gz"):
        text = gzip.decompress(packed.read_bytes()).replace(b",", b" ,").replace(b"K\n", b"K\t\n")
        (tmp_path / "adult" / packed.stem).write_bytes(text)
    (X, y), (clean_X, clean_y) = load_adult(tmp_path), load_adult(tmp_path / "absent")
    assert X.equals(clean_X) and y.equals(clean_y)
