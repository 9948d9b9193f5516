"""Files as spreadsheets save them give the clean table, or a message with the option that settles it."""

import gzip

import numpy as np
import pandas as pd
import pytest

from hgr_cli import read_table

CLEAN = "region,zip,income,owner\nNA,02139,1234.5,TRUE\nZürich,10001,,FALSE\nNone,10001,-7.25,TRUE\n"
TABLE = pd.DataFrame(
    {
        "region": ["NA", "Zürich", "None"],
        "zip": ["02139", "10001", "10001"],
        "income": [1234.5, np.nan, -7.25],
        "owner": ["TRUE", "FALSE", "TRUE"],
    }
)
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, **options)

    return write_and_read


def assert_clean(table):
    pd.testing.assert_frame_equal(table, TABLE, check_dtype=False, check_column_type=False)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "\n,,,\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",,", ",#N/A,"),
        CLEAN.replace("1234.5", "$1234.50").replace("-7.25", "($7.25)"),
    ],
)
def test_read_without_options(read, content):
    assert_clean(read(content))


@pytest.mark.parametrize(
    "content, given, remedy",
    [
        (SEMICOLONS, {}, {"separator": ";"}),
        (CLEAN.replace(",", "\t"), {}, {"separator": "\t"}),
        (SEMICOLONS.replace(".", ","), {"decimal": ","}, {"separator": ";"}),
        (SEMICOLONS.replace(".", ","), {"separator": ";"}, {"decimal": ","}),
        (CLEAN.replace("1234.5", '"1,234.5"'), {}, {"thousands": ","}),
        (CLEAN.encode("cp1252"), {}, {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {}, {"encoding": "utf-16"}),
        ("Loans of 2024\n" + CLEAN, {}, {"skip_rows": 1}),
        ("Loans of 2024,,,\n" + CLEAN, {}, {"skip_rows": 1}),
    ],
)
def test_the_message_names_the_option_that_settles_it(read, content, given, remedy):
    with pytest.raises(ValueError, match=f"{next(iter(remedy))}="):
        read(content, **given)
    assert_clean(read(content, **given, **remedy))


@pytest.mark.parametrize(
    "cells, remedy, last",
    [
        (["950", "1.234"], {"thousands": "."}, 1234),
        ([*map(str, range(30)), "refused"], {"missing": "refused"}, np.nan),
        (
            [f"{day}/02/2024" for day in range(28, 0, -1)],
            {"date_format": "%d/%m/%Y"},
            pd.Timestamp("2024-02-01"),
        ),
    ],
)
def test_an_ambiguous_column_is_not_guessed(read, cells, remedy, last):
    content = "a,b\n" + "".join(f"x,{cell}\n" for cell in cells)
    with pytest.raises(ValueError, match=f"'b'.*{next(iter(remedy))}="):
        read(content)
    np.testing.assert_equal(read(content, **remedy)["b"].iloc[-1], last)


def test_semicolons_are_noticed_though_each_line_has_one_comma(read):
    with pytest.raises(ValueError, match="separator="):
        read("sex;debt, EUR;approved\nF;1,5;yes\nM;2,5;no\n")


def test_long_codes_and_repeated_names_are_kept_apart(read):
    table = read("id,a,a\n90071992547409930000001,1,3\n90071992547409930000002,2,4\n")
    assert table["id"].is_unique and list(table) == ["id", "a (copy 1)", "a (copy 2)"]


def test_other_formats(read, tmp_path):
    assert_clean(read(gzip.compress(CLEAN.encode()), "table.csv.gz"))
    TABLE.fillna(-999).set_index("region").to_parquet(tmp_path / "table.parquet")
    assert_clean(read_table(tmp_path / "table.parquet", missing=["-999"]))
    with pd.ExcelWriter(file := tmp_path / "table.XLSX", engine="openpyxl") as book:
        pd.DataFrame({"About this file": ["Loans"]}).to_excel(book, sheet_name="Cover", index=False)
        TABLE.assign(owner=[True, False, True]).to_excel(book, sheet_name="Loans", index=False)
    with pytest.raises(ValueError, match="sheet="):
        read_table(file)
    assert_clean(read_table(file, sheet="Loans"))


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("table.csv", "", "cannot be read"),
        ("table.csv", "a,b\n", "no rows under a header"),
        ("table.csv", "a,b\n1,2\n1,2,3\n", "line 3"),
        ("table.xlsx", CLEAN, "cannot be read"),
        ("table.parquet", CLEAN, "cannot be read"),
        ("table.csv", "a," * 2001, "The limits are"),
    ],
    ids=range(6),
)
def test_a_file_that_is_no_table(read, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, name)


def test_too_many_rows_are_refused_and_not_cut_short(read):
    with pytest.raises(ValueError, match="The limits are 5,000,000 rows"):
        read("a,b\n" + "1,2\n" * 5_000_001)


@pytest.mark.parametrize("name, limit", [("table.csv", 500), ("table.xlsx", 50)])
def test_a_large_file_is_refused_unread(tmp_path, name, limit):
    with (tmp_path / name).open("wb") as file:
        file.truncate((limit + 1) * 10**6)
    with pytest.raises(ValueError, match=f"the limit is {limit} MB"):
        read_table(tmp_path / name)
