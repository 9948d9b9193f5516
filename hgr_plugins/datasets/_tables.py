"""The benchmark tables, read from their publishers' files. Columns have AIF360's names, if any."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from gzip import BadGzipFile
from pathlib import Path
from typing import Any

import pandas as pd

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
_PROPUBLICA = "https://raw.githubusercontent.com/propublica/compas-analysis/master"

# fmt: off
_ADULT_COLUMNS = [
    "age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation",
    "relationship", "race", "sex", "capital-gain", "capital-loss", "hours-per-week", "native-country",
    "income-per-year",
]
_ADULT_NUMBERS = ["age", "fnlwgt", "education-num", "capital-gain", "capital-loss", "hours-per-week"]
_COMPAS_FEATURES = [
    "sex", "age", "age_cat", "race", "juv_fel_count", "juv_misd_count", "juv_other_count", "priors_count",
    "c_charge_degree", "c_charge_desc",
]
_COMPAS_NUMBERS = [
    "age", "juv_fel_count", "juv_misd_count", "juv_other_count", "priors_count", "days_b_screening_arrest",
    "is_recid", "two_year_recid",
]
_GERMAN_COLUMNS = [
    "status", "month", "credit_history", "purpose", "credit_amount", "savings", "employment",
    "investment_as_income_percentage", "personal_status", "other_debtors", "residence_since", "property",
    "age", "installment_plans", "housing", "number_of_credits", "skill_level", "people_liable_for",
    "telephone", "foreign_worker", "credit",
]
_GERMAN_NUMBERS = [
    "month", "credit_amount", "investment_as_income_percentage", "residence_since", "age",
    "number_of_credits", "people_liable_for", "credit",
]
_ACS_CODES = ["COW", "MAR", "OCCP", "POBP", "RELP", "SEX", "RAC1P"]
_ACS_COLUMNS = ["AGEP", "SCHL", "WKHP", *_ACS_CODES, "PINCP"]
_HMDA_COLUMNS = [
    "black", "asian", "white", "amind", "hipac", "hispanic", "non_hispanic", "male", "female", "agegte62",
    "agelt62", "term_360", "conforming", "debt_to_income_ratio_missing", "loan_amount_std",
    "loan_to_value_ratio_std", "no_intro_rate_period_std", "intro_rate_period_std", "property_value_std",
    "income_std", "debt_to_income_ratio_std", "high_priced",
]
# fmt: on
_COMMUNITIES_WIDTH = 128  # columns
_GERMAN_SEX = {"A91": "male", "A92": "female", "A93": "male", "A94": "male", "A95": "female"}


def data_directory(data_dir: str | Path | None = None) -> Path:
    """Return ``data_dir``, else ``$HGR_DATA_DIR``, else ``~/.cache/hgr-plugins/data``.

    Examples
    --------
    >>> from hgr_plugins.datasets import data_directory
    >>> (data_directory("data") / "german").as_posix()
    'data/german'
    """
    return Path(data_dir or os.environ.get("HGR_DATA_DIR") or "~/.cache/hgr-plugins/data").expanduser()


def load_adult(data_dir: str | Path | None = None) -> tuple[pd.DataFrame, pd.Series]:
    """Return the 48,842 rows of Adult (Becker and Kohavi) as features and a ``">50K"`` or ``"<=50K"`` label.

    Reads ``adult/adult.test`` and ``adult/adult.data``, in AIF360's order, from the data directory if it has
    an ``adult`` folder, and the bundled copy otherwise. Unknown values are NaN. The census weight ``fnlwgt``
    is not a feature and is left out. The data, of 1996, is from the UCI Machine Learning Repository.

    Examples
    --------
    >>> from hgr_plugins.datasets import load_adult
    >>> X, y = load_adult()
    >>> X.shape, sorted(y.unique())
    ((48842, 13), ['<=50K', '>50K'])
    """
    folder, suffix = data_directory(data_dir) / "adult", ""
    if not folder.is_dir():
        folder, suffix = Path(__file__).with_name("adult"), ".gz"
    parts = [
        _read(
            folder / f"{name}{suffix}",
            f"{_UCI}/adult/{name}",
            numbers=_ADULT_NUMBERS,
            allowed={"income-per-year": [">50K", "<=50K", ">50K.", "<=50K."], "sex": ["Female", "Male"]},
            names=_ADULT_COLUMNS,
            skipinitialspace=True,
            comment="|",
        )
        for name in ("adult.test", "adult.data")
    ]
    table = pd.concat(parts, ignore_index=True).drop(columns="fnlwgt")
    label = table.pop("income-per-year").str.rstrip(".")
    return table, label


def load_compas(data_dir: str | Path | None = None) -> tuple[pd.DataFrame, pd.Series]:
    """Return ProPublica's COMPAS rows as features and a label that is 1 for a new offence within two years.

    Reads ``compas/compas-scores-two-years.csv``. The filter of Angwin, Larson, Mattu and Kirchner (2016)
    leaves 6,172 rows: a screening within 30 days of the arrest, a known outcome and score, and no ordinary
    traffic offence.

    Examples
    --------
    >>> from hgr_plugins.datasets import load_compas
    >>> X, y = load_compas()
    >>> X.shape, sorted(y.unique().tolist())
    ((6172, 10), [0, 1])
    """
    name = "compas-scores-two-years.csv"
    table = _read(
        data_directory(data_dir) / "compas" / name,
        f"{_PROPUBLICA}/{name}",
        numbers=_COMPAS_NUMBERS,
        allowed={"two_year_recid": [0, 1], "sex": ["Female", "Male"]},
        usecols={*_COMPAS_FEATURES, *_COMPAS_NUMBERS, "score_text"},
    )
    kept = table[
        table["days_b_screening_arrest"].between(-30, 30)
        & (table["is_recid"] != -1)
        & (table["c_charge_degree"] != "O")
        & table["score_text"].notna()
    ].reset_index(drop=True)
    return kept[_COMPAS_FEATURES].copy(), kept["two_year_recid"]


def load_german(data_dir: str | Path | None = None) -> tuple[pd.DataFrame, pd.Series]:
    """Return the 1,000 rows of German credit (Hofmann, 1994) as features and a label: 1 is good, 2 is bad.

    Reads ``german/german.data``. As in AIF360, ``sex`` replaces ``personal_status``, from which it derives.

    Examples
    --------
    >>> from hgr_plugins.datasets import load_german
    >>> X, y = load_german()
    >>> X.shape, sorted(y.unique().tolist())
    ((1000, 20), [1, 2])
    """
    table = _read(
        data_directory(data_dir) / "german" / "german.data",
        f"{_UCI}/statlog/german/german.data",
        numbers=_GERMAN_NUMBERS,
        allowed={"credit": [1, 2], "personal_status": list(_GERMAN_SEX)},
        names=_GERMAN_COLUMNS,
        sep=r"\s+",
    )
    label = table.pop("credit")
    table["sex"] = table.pop("personal_status").map(_GERMAN_SEX)
    return table, label


def load_communities(data_dir: str | Path | None = None) -> tuple[pd.DataFrame, pd.Series]:
    """Return Communities and Crime (Redmond, 2002): 1,994 rows of 122 features, and the violent crime rate.

    Reads ``communities/communities.data``, and its column names from ``communities.names``. The five columns
    that identify a row are left out. Unknown values are NaN. The usual attribute is ``racepctblack``.

    Examples
    --------
    >>> from hgr_plugins.datasets import load_communities
    >>> X, y = load_communities()
    >>> X.shape, y.name
    ((1994, 122), 'ViolentCrimesPerPop')
    """
    folder, source = data_directory(data_dir) / "communities", f"{_UCI}/communities/communities"
    with _publisher_file(folder / "communities.names", f"{source}.names") as path:
        names = re.findall(r"^@attribute (\S+)", path.read_text(encoding="latin-1"), re.MULTILINE)
        if len(names) != _COMMUNITIES_WIDTH:
            raise ValueError(f"it names {len(names)} columns, not {_COMMUNITIES_WIDTH}")
    with _publisher_file(folder / "communities.data", f"{source}.data") as path:
        table = _trimmed_csv(path, header=None).set_axis(names, axis=1).iloc[:, 5:].astype(float)
        if table[names[-1]].isna().any():
            raise ValueError(f"{names[-1]} has missing values")
    return table.iloc[:, :-1].copy(), table[names[-1]]


def load_acs_income(data_dir: str | Path | None = None) -> tuple[pd.DataFrame, pd.Series]:
    """Return ACSIncome, from the US census, as ten features and a label that is 1 above $50,000 a year.

    Reads ``acs_income.csv.gz``, with any choice of states and years. The columns of codes, such as ``OCCP``
    and ``SEX`` (1 is male), are pandas categories. The task is from Ding, Hardt, Miller and Schmidt (2021).

    Examples
    --------
    >>> from hgr_plugins.datasets import load_acs_income
    >>> X, y = load_acs_income()
    >>> X.shape[1], sorted(y.unique().tolist())
    (10, [0, 1])
    """
    table = _read(
        data_directory(data_dir) / "acs_income.csv.gz",
        "https://github.com/dssg/aequitas (datasets/FolkTables/ACSIncome, saved as gzipped CSV)",
        numbers=_ACS_COLUMNS,
        allowed={"PINCP": [0, 1], "SEX": [1, 2]},
        usecols=_ACS_COLUMNS,
    )
    return table[_ACS_COLUMNS[:-1]].astype(dict.fromkeys(_ACS_CODES, "category")), table["PINCP"].astype(int)


def load_hmda(data_dir: str | Path | None = None) -> tuple[pd.DataFrame, pd.Series]:
    """Return 160,338 US mortgages as features and a label that is 1 for a high-priced loan.

    Reads ``hmda.csv.gz``. The first eleven columns flag race, ethnicity, sex and age, and are NaN where the
    lender filed none. These are public data under the Home Mortgage Disclosure Act, as prepared by Hall.

    Examples
    --------
    >>> from hgr_plugins.datasets import load_hmda
    >>> X, y = load_hmda()
    >>> X.shape, int(X["black"].isna().sum())
    ((160338, 21), 22548)
    """
    table = _read(
        data_directory(data_dir) / "hmda.csv.gz",
        "https://github.com/jphall663/GWU_rml (assignments/data/hmda_train_preprocessed, as gzipped CSV)",
        numbers=_HMDA_COLUMNS,
        allowed={"high_priced": [0, 1]},
        usecols=_HMDA_COLUMNS,
    )
    return table[_HMDA_COLUMNS[:-1]], table["high_priced"]


@contextmanager
def _publisher_file(path: Path, source: str) -> Iterator[Path]:
    """Say where a file comes from, if it is missing or if reading it fails."""
    if not path.is_file():
        raise FileNotFoundError(f"{path.name} is missing from {path.parent}. Download it from {source}")
    try:
        yield path
    except (ValueError, EOFError, BadGzipFile) as error:
        raise ValueError(f"{path} is not laid out as {source} is: {str(error).strip()}") from error


def _trimmed_csv(path: Path, **options: Any) -> pd.DataFrame:
    """Read a table without the spaces around its text. A question mark is a missing value."""
    table = pd.read_csv(path, na_values="?", low_memory=False, **options)
    for column in [label for label, dtype in table.dtypes.items() if dtype.kind == "O"]:
        trimmed = table[column].str.strip()
        table[column] = trimmed.mask(trimmed.isin(["", "?"]))
    return table


def _read(
    path: Path, source: str, *, numbers: Sequence[str], allowed: dict[str, Collection[Any]], **options: Any
) -> pd.DataFrame:
    """Read a publisher's file, and refuse one whose columns do not hold what the publisher's do."""
    with _publisher_file(path, source):
        table = _trimmed_csv(path, **options)
        for column in numbers:
            table[column] = pd.to_numeric(table[column])
            if table[column].abs().eq(float("inf")).any():
                raise ValueError(f"{column} holds an infinite value")
        for column, values in allowed.items():
            wrong = table.loc[~table[column].isin(values), column]
            if len(wrong):
                raise ValueError(f"{column} holds {wrong.iloc[0]}, which is not one of {values}")
        if table.empty:
            raise ValueError("it has no rows")
    return table
