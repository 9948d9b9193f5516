"""Tell numbers and dates from text. Where a value is ambiguous, name the option that settles it.

Every function takes a column's distinct values, without the empty ones.
"""

import re
from itertools import product

import numpy as np
import pandas as pd

from hgr_plugins._input.kinds import MAX_GUESSED_CATEGORIES
from hgr_plugins.audit import PLACEHOLDERS

# Among numbers or dates these are missing values. Among text they are text: NA may be North America.
_NO_VALUE = PLACEHOLDERS | {"none", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}
_CURRENCY = r"^[$€£¥]\s?|(?<=^[-(])[$€£¥]|\s?[$€£¥]$"
_NUMBER = r"[-+]?[\d.,][\d.,'’ ]*(?:[eE][-+]?\d+)?"
_NUMBER_WITH_UNIT = r"[^A-Za-z:/]*(?:[eE][-+]?\d+)?(?: \S+)?"  # loosely, to pass over text and times quickly
_CODE = r"0\d+|\d{16,}"  # as numbers these would lose their first digits, or their last
_LETTERED_CODE = r"(?i)[a-z]+-?\d[\w.]*|\d+[a-z]\w*"
_MOST_STRAY_WORDS = 3  # distinct words in a column of numbers; a rule of thumb, and with more it is text
_SCREENED_VALUES = 200  # enough to show that a column is text, which saves parsing the rest
_OTHER_MARK = {".": ",", ",": "."}
_DAYS = ["%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d/%m/%y", "%m/%d/%y", "%d/%b/%Y", "%d/%b/%y", "%d/%B/%Y"]
_DAYS += ["%b/%d,/%Y", "%B/%d,/%Y"]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]


class AmbiguousColumnError(ValueError):
    """A column can be read in more than one way.

    If the column is not needed, the caller records ``note`` and uses ``fallback``, or with None the text.
    The note goes on the audit's page, so unlike the message it never quotes a cell.
    """

    def __init__(self, message: str, note: str, fallback: pd.Series | None = None) -> None:
        super().__init__(message)
        self.note, self.fallback = note, fallback


class NumberParser:
    """Parses a column's text. ``readings`` holds its numbers for each decimal mark that fits them all."""

    def __init__(self, values: pd.Series, n_typed: int, thousands: str | None, separator: str | None) -> None:
        """``n_typed`` counts the column's other values, which a workbook holds as numbers."""
        self.values, self.written = values, _without_placeholders(values)
        self.readings: dict[str, pd.Series] = {}
        some = self.written.iloc[:: 1 + len(values) // _SCREENED_VALUES]
        if some.empty or sum(not re.fullmatch(_NUMBER_WITH_UNIT, one) for one in some) > _MOST_STRAY_WORDS:
            return
        self.bare = self.written
        self.percent = self.stray = pd.Series(False, self.written.index)
        if not np.isfinite(plain := pd.to_numeric(self.written, errors="coerce")).all():
            self._strip_units_and_words(thousands)
            n_numbers = n_typed + len(self.bare)
            few_words = self.stray.sum() <= _MOST_STRAY_WORDS and n_numbers > MAX_GUESSED_CATEGORIES
            has_codes = self.written[self.stray].str.fullmatch(_LETTERED_CODE).any()
            if self.stray.any() and (has_codes or not few_words):
                return
            plain = _with_decimal_mark(self.bare, ".")
        if any(map(re.compile(_CODE).fullmatch, self.bare)):
            return
        if not plain.hasnans:
            self.readings["."] = plain
        # A program that writes decimal commas does not also separate its fields by commas.
        settled = self.readings and separator == "," and self.bare.str.contains(",", regex=False).any()
        if not settled and all(map(re.compile(_number_pattern(",")).fullmatch, self.bare)):
            self.readings[","] = _with_decimal_mark(self.bare, ",")

    def _strip_units_and_words(self, thousands: str | None) -> None:
        """Set ``bare`` to the numbers without their units, and mark the ``percent`` and ``stray`` values."""
        bare = _without_units(self.written.str.normalize("NFKC").str.replace("−", "-"))
        if thousands and thousands not in _OTHER_MARK:
            bare = bare.str.replace(thousands, "'")
        self.percent = bare.str.endswith("%")
        bare = bare.str.removesuffix("%").str.strip()
        self.stray = ~bare.str.fullmatch(_NUMBER)
        self.bare = bare[~self.stray]

    def numbers(self, decimal: str | None, stated: bool) -> pd.Series | None:
        """Return the values as numbers, if they are. ``decimal`` is ``stated``, or what the file shows."""
        if not self.readings:
            return None
        name, marks = self.values.name, list(self.readings)
        if stated and decimal not in marks:
            example = self.bare[_with_decimal_mark(self.bare, str(decimal)).isna()].iloc[0]
            raise self._error(f"holds {example!r}, which does not fit decimal={decimal!r}")
        numbers = self.readings[decimal if decimal in marks else marks[0]]
        # If every number has a point, that is the decimal mark, even with three digits after it.
        unclear = decimal is None and len(marks) > 1 and not self.bare.str.contains(".", regex=False).all()
        if unclear and len(marked := self.bare[self.bare.str.contains("[.,]")]):
            mark = "." if "." in marked.iloc[0] else ","
            remedy = f"Say what the mark is, with decimal={mark!r} or thousands={mark!r}"
            raise self._error(f"holds {marked.iloc[0]!r}. {remedy}")
        percent = self.percent[~self.stray]
        if percent.any() and numbers[~percent].abs().median() > max(1, numbers[percent].abs().median() / 10):
            example = self.written[self.percent].iloc[0]
            raise self._error(f"holds {example!r} beside numbers that may lack the sign. Write them alike")
        # Rounding makes 52.3% the very same number as 0.523.
        numbers = numbers.where(~percent, (numbers / 100).round(14)) if percent.any() else numbers
        if self.stray.any():
            word = self.written[self.stray].iloc[0]
            raise AmbiguousColumnError(
                f"The column {name!r} holds numbers, and also {word!r}. If that means unknown, pass "
                f"missing={word!r}. If they are codes, pass categorical={name!r}.",
                f"Among the numbers of {name!r}, {self.stray.sum()} other value(s) count as empty.",
                numbers.reindex(self.values.index),
            )
        return numbers.reindex(self.values.index)

    def _error(self, cause: str) -> AmbiguousColumnError:
        """Return the error for numbers that could be read in more than one way."""
        name = self.values.name
        note = f"The numbers of {name!r} could be read in more than one way, and are left as text."
        return AmbiguousColumnError(f"The column {name!r} {cause}.", note)


def parse_dates(values: pd.Series, date_format: str | None) -> pd.Series | None:
    """Return the values as dates, if they all are. A few distinct dates stay text, as categories."""
    written = _without_placeholders(values)
    if len(written) <= MAX_GUESSED_CATEGORIES or not re.search(r"\d", written.iloc[0]):
        return None
    for pattern in filter(None, [date_format, "ISO8601"]):
        if (dates := _as_dates(written, pattern)) is not None:
            return dates.reindex(values.index)
    slashed = written.str.replace(r"^(\w+)[-./ ](\w+,?)[-./ ](\d+)", r"\1/\2/\3", regex=True)
    found = (_as_dates(slashed, day + time) for day, time in product(_DAYS, _TIMES))
    if not (readings := [one for one in found if one is not None]):
        return None
    if not all(one.equals(readings[0]) for one in readings):
        raise AmbiguousColumnError(
            f"The column {values.name!r} holds dates such as {written.iloc[0]!r}, whose day could come "
            "first or second. Say which, as in date_format='%d/%m/%Y'.",
            f"The days and months of {values.name!r} cannot be told apart, so its dates are left as text.",
        )
    return readings[0].reindex(values.index)


def _as_dates(written: pd.Series, pattern: str) -> pd.Series | None:
    for part in (written.iloc[:1], written):  # the first value rules out most patterns
        if (dates := pd.to_datetime(part, format=pattern, errors="coerce", utc=True)).hasnans:
            return None
    return dates.dt.tz_localize(None)


def _without_placeholders(values: pd.Series) -> pd.Series:
    return values[~values.str.lower().isin(_NO_VALUE)]


def _without_units(written: pd.Series) -> pd.Series:
    """Remove currency signs, and a unit that all the values share."""
    bare = written.str.replace(_CURRENCY, "", regex=True)
    unit = re.search(r" [^\W\d]+$", bare.iloc[0])
    if unit and len(bare) > MAX_GUESSED_CATEGORIES and bare.str.endswith(unit[0]).all():
        bare = bare.str.removesuffix(unit[0])
    return bare.str.replace(r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2", regex=True)  # as accountants write a minus


def _number_pattern(mark: str) -> str:
    """Return the pattern of a number with this decimal mark. Groups have three digits, or two in India."""
    between = f"[{_OTHER_MARK[mark]}'’ ]"
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{between}\d{{2,3}})*{between}\d{{3}}"
    return rf"[-+]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d{{1,2}})?"


def _with_decimal_mark(bare: pd.Series, mark: str) -> pd.Series:
    """Return the numbers, or NaN where the mark does not fit."""
    plain = bare.str.translate(str.maketrans(mark, ".", f"{_OTHER_MARK[mark]}'’ "))
    return pd.to_numeric(plain.where(bare.str.fullmatch(_number_pattern(mark))), errors="coerce")
