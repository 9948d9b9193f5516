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
SAVED = {
    "plain": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "empty rows": "\n,,,\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "a separator after each row": CLEAN.replace("E\n", "E,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "error cell": CLEAN.replace(",,", ",#N/A,"),
    "currency": CLEAN.replace("1234.5", "$1234.50").replace("-7.25", "($7.25)"),
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal comma": SEMICOLONS.replace(".", ","),
    "thousands point": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands space": SEMICOLONS.replace(".", ",").replace("1234", "1\u202f234"),
    "thousands comma": CLEAN.replace("1234.5", '"1,234.5"'),
    "cp1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": "Loans, 2024\n\n" + SEMICOLONS,
    "padded title": "Loans of 2024,,,\nExported,today,,\n" + CLEAN,
    "units": CLEAN.replace("owner\n", "owner\n,,USD,\n"),
    "total": CLEAN + "Total,,1227.25,\nSource: our books\n",
}


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, **options)

    return write_and_read


def assert_clean(table):
    pd.testing.assert_frame_equal(table, TABLE, check_dtype=False, check_column_type=False)


def column(cells):
    return "a;b\n" + "".join(f"x;{cell}\n" for cell in cells)


@pytest.mark.parametrize("way", SAVED)
def test_read_without_options(read, way):
    assert_clean(read(SAVED[way]))


def test_the_options_override_what_is_found(read):
    options = {"separator": ":", "decimal": ",", "thousands": ".", "encoding": "cp1250", "skip_rows": 1}
    table = read("x:y\ncity:debt\nŁódź:1.234\n".encode("cp1250"), **options)
    assert table.to_dict("list") == {"city": ["Łódź"], "debt": [1234]}


@pytest.mark.parametrize(
    "encoding, names",
    [
        ("cp1252", "Niño Peña Málaga"),
        ("cp1252", "Malmö Århus Tromsø"),
        ("cp1250", "Łódź Kraków Śląskie"),
        ("cp1250", "Plzeň Třebíč Děčín"),
        ("cp1253", "Άνδρας Γυναίκα Αθήνα"),
        ("cp1254", "Kadın İstanbul Muğla"),
    ],
)
def test_windows_code_pages_need_no_option(read, encoding, names):
    cells = names.split() * 20
    assert read(column(cells).encode(encoding)).iloc[:, -1].tolist() == cells


def test_an_accent_far_down_the_file_decides_the_encoding(read):
    table = read((column(["Bern"] * 40_000) + "x;São Paulo\n").encode("cp1252"))
    assert table["b"].iloc[-1] == "São Paulo" and "cp1252" in table.attrs["hgr_notes"][0]


@pytest.mark.parametrize(
    "cells, last",
    [
        (["0.25", "52.3%"], 0.523),
        (["1,5", "1.234"], 1234),
        ([*map(str, range(30)), "V5"], "V5"),
        ([*map(str, range(30)), "Prefer not to say"], np.nan),
        ([f"{number} kg" for number in range(30)], 29),
        (["Male", "Female", "Male."], "Male"),
        *(
            (pd.date_range(end="2024-02-01", periods=30).strftime(spelling), pd.Timestamp("2024-02-01"))
            for spelling in ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d"]
        ),
    ],
)
def test_cells_as_people_type_them(read, cells, last):
    np.testing.assert_equal(read(column(cells))["b"].iloc[-1], last)


@pytest.mark.parametrize(
    "cells, remedy, last",
    [
        (["950", "1.234"], {"thousands": "."}, 1234),
        (["950", "1,234"], {"decimal": ","}, 1.234),
        ([*map(str, range(30)), "many"], {"missing": "many"}, np.nan),
        (
            [f"{day}/{month}/2024" for month in (3, 2) for day in range(12, 0, -1)],
            {"date_format": "%d/%m/%Y"},
            pd.Timestamp("2024-02-01"),
        ),
    ],
)
def test_an_ambiguous_column_is_not_guessed_and_stops_only_those_who_need_it(read, cells, remedy, last):
    with pytest.raises(ValueError, match=f"'b'.*{next(iter(remedy))}="):
        read(column(cells), needed=["B"])
    np.testing.assert_equal(read(column(cells), **remedy)["b"].iloc[-1], last)
    table = read(column(cells), needed=["a"])
    assert len(table) == len(cells) and "'b'" in table.attrs["hgr_notes"][0]


def test_percentages_beside_whole_numbers_are_refused(read):
    with pytest.raises(ValueError, match="'52%' beside numbers that may lack the sign"):
        read(column(["52%", "48"]))


def test_another_column_settles_the_decimal_mark(read):
    table = read("sex;debt, EUR;income\nF;1,5;950\nM;2,5;1.234\n")
    assert table.to_dict("list") == {"sex": ["F", "M"], "debt, EUR": [1.5, 2.5], "income": [950, 1234]}


def test_long_codes_and_repeated_names_are_kept_apart(read):
    table = read("id,a,a\n90071992547409930000001,1,3\n90071992547409930000002,2,4\n")
    assert table["id"].is_unique and list(table) == ["id", "a (copy 1)", "a (copy 2)"]


def test_other_formats(read, tmp_path):
    assert_clean(read(gzip.compress(SEMICOLONS.encode()), "table.csv.gz"))
    TABLE.fillna(-999).set_index("region").to_parquet(tmp_path / "table.parquet")
    assert_clean(read_table(tmp_path / "table.parquet", missing=["-999"])[list(TABLE)])


def test_parquet_with_arrow_types_in_a_folder(tmp_path):
    table = pd.DataFrame({"year": [1, 1, 2], "debt": [0, 5, 7], "owner": [False, True, False]})
    table.convert_dtypes(dtype_backend="pyarrow").to_parquet(tmp_path / "loans", partition_cols=["year"])
    found = read_table(tmp_path / "loans", missing="0")
    pd.testing.assert_frame_equal(found[list(table)], table.assign(debt=[np.nan, 5, 7]), check_dtype=False)


def test_a_workbooks_cells_are_taken_as_typed(tmp_path):
    table = pd.DataFrame({"rate": [4.125, 5, "6.5"], "owner": [False, True, False], "debt": [0, 5, "n/a"]})
    table.to_excel(file := tmp_path / "table.xlsx", index=False, startrow=2, startcol=1)
    expected = {"rate": [4.125, 5, 6.5], "owner": ["FALSE", "TRUE", "FALSE"], "debt": [np.nan, 5, np.nan]}
    np.testing.assert_equal(read_table(file, missing="0").to_dict("list"), expected)


def test_the_sheet_is_the_visible_one_that_has_the_columns(tmp_path):
    with pd.ExcelWriter(file := tmp_path / "table.XLSX", engine="openpyxl") as book:
        TABLE[:1].to_excel(book, sheet_name="Draft", index=False)
        pd.DataFrame({"About this file": ["Loans"]}).to_excel(book, sheet_name="Cover", index=False)
        TABLE[["region", "zip"]].to_excel(book, sheet_name="Regions", index=False)
        TABLE.assign(owner=[True, False, True]).to_excel(book, sheet_name="Loans", index=False)
        book.sheets["Draft"].sheet_state, book.book.active = "hidden", 1
    assert_clean(read_table(file, needed=["region", "Income"]))
    assert_clean(read_table(file, sheet="Loans"))
    for options in ({"needed": ["region"]}, {"sheet": "Lones"}):
        with pytest.raises(ValueError, match="visible sheets are 'Cover', 'Regions', 'Loans': pass sheet="):
            read_table(file, **options)


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("table.csv", "", "cannot be read"),
        ("table.csv", "a,b\n", "no rows under a header"),
        ("table.csv", "a,b\n1,2\n1,2,3\n", "line 3"),
        ("table.csv", "a,b\n1,2,\n1,2,3,\n", "line 3"),
        ("table.xlsx", CLEAN, "cannot be read"),
        ("table.parquet", CLEAN, "cannot be read"),
        ("table.csv", "a," * 2001, "The limits are"),
    ],
    ids=range(7),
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
