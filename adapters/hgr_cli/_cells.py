"""Tell numbers and dates from text. Where a spelling is ambiguous, name the option that settles it."""

import re

import numpy as np
import pandas as pd

from hgr_plugins._utils.kinds import MAX_GUESSED_CATEGORIES

# Among numbers or dates these are missing values. Among text they are text: NA may be North America.
_NO_VALUE = ["?", "-", "na", "n/a", "#n/a", "nan", "null", "none"]
_UNIT = r"^[$€£]\s?|(?<=^[-(])[$€£]|\s?[%$€£]$"
_NUMBER = r"[-+]?\d[\d.,'’\s]*"
_CODE = r"0\d+|\d{16,}"  # as numbers these would lose their first digits, or their last
_GROUPED = r"-?(?:0|[1-9]\d{0,2}(?:\.\d{3})?)"
_ISO_DATE = r"\d{4}-\d\d-\d\d([T ].*)?"
_ANY_DATE = r"(\d\d?|\d{4})[-./ ](\d\d?|[A-Z][a-z]{2,8})[-./ ](\d\d?|\d{4})([T ].*)?"
_FEW_WORDS = 3


def parse_numbers(values: pd.Series, decimal: str | None, thousands: str | None) -> pd.Series:
    """Return a column's distinct values as numbers, if they all are. ``decimal`` is None if nobody said."""
    known, name = _written(values), values.name
    bare = known.str.replace(_UNIT, "", regex=True).str.replace("−", "-")
    bare = bare.str.replace(r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2", regex=True)  # as accountants write a minus
    if known.empty or bare.str.fullmatch(_CODE).any():
        return values
    pointed = known[bare.str.contains(".", regex=False)]
    if decimal is None and 0 < len(pointed) < len(known) and bare.str.fullmatch(_GROUPED).all():
        raise ValueError(
            f"The column {name!r} holds {pointed.iloc[0]!r} beside whole numbers. Say what the point is, "
            "with decimal='.' or thousands='.'."
        )
    plain = bare
    if thousands:
        mark = r"\s" if thousands.isspace() else re.escape(thousands)
        plain = bare.str.replace(rf"(?<=\d){mark}(?=\d{{3}}\b)", "", regex=True)
    if decimal:
        plain = plain.str.translate(str.maketrans(decimal + ".", "." + decimal))
    numbers = pd.to_numeric(plain, errors="coerce")
    if not len(wrong := known[~np.isfinite(numbers)]):
        return numbers.reindex(values.index)
    alternatives = f"If it is no number, pass categorical={name!r} or ignore={name!r}."
    if bare.str.fullmatch(_NUMBER).all() and not known.str.fullmatch(_ANY_DATE).all():
        raise ValueError(
            f"The column {name!r} holds numbers such as {wrong.iloc[0]!r}. Pass their marks, as in "
            f"decimal=',' for 1,5 or thousands=',' for 1,500. {alternatives}"
        )
    if numbers.count() > MAX_GUESSED_CATEGORIES and len(wrong) <= _FEW_WORDS:
        raise ValueError(
            f"The column {name!r} holds numbers, and also {wrong.iloc[0]!r}. If that means unknown, pass "
            f"missing={wrong.iloc[0]!r}. {alternatives}"
        )
    return values


def parse_dates(values: pd.Series, date_format: str | None) -> pd.Series:
    """Return a column's distinct values as dates, if they all are. A few serve as well as text."""
    if values.dtype != object or len(known := _written(values)) <= MAX_GUESSED_CATEGORIES:
        return values
    spelling = date_format if date_format and not known.str.fullmatch(_ISO_DATE).all() else "ISO8601"
    dates = pd.to_datetime(known, format=spelling, errors="coerce", utc=True)
    if dates.notna().all():
        return dates.dt.tz_localize(None).reindex(values.index)
    if known.str.fullmatch(_ANY_DATE).all():
        raise ValueError(
            f"The column {values.name!r} holds dates such as {known[dates.isna()].iloc[0]!r}. Say how they "
            f"are written, as in date_format='%d/%m/%Y', or pass ignore={values.name!r}."
        )
    return values


def _written(values: pd.Series) -> pd.Series:
    return values[~values.str.lower().isin(_NO_VALUE)].dropna()
