"""Tell numbers and dates from text. Where a spelling is ambiguous, name the option that settles it.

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
_FEW_WORDS = 3
_SCREENED = 200  # values, which show that a column is text
_OTHER_MARK = {".": ",", ",": "."}
_DAYS = ["%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d/%m/%y", "%m/%d/%y", "%d/%b/%Y", "%d/%b/%y", "%d/%B/%Y"]
_DAYS += ["%b/%d,/%Y", "%B/%d,/%Y"]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]


class AmbiguousColumnError(ValueError):
    """The message, for a column that is needed, may quote a cell. The note goes on a page, and does not."""

    def __init__(self, message: str, note: str, reading: pd.Series | None = None) -> None:
        super().__init__(message)
        self.note, self.reading = note, reading  # for a column that nothing depends on; None is as text


class Figures:
    """The values that are written as numbers, and what they come to with each decimal mark."""

    def __init__(self, values: pd.Series, n_typed: int, thousands: str | None, separator: str | None) -> None:
        """``n_typed`` counts the column's other values, which a workbook holds as numbers."""
        self.values, self.written = values, _written(values)
        self.readings: dict[str, pd.Series] = {}
        some = self.written.iloc[:: 1 + len(values) // _SCREENED]
        if some.empty or sum(not re.fullmatch(_NUMBER_WITH_UNIT, one) for one in some) > _FEW_WORDS:
            return
        self.bare = self.written
        self.percent = self.stray = pd.Series(False, self.written.index)
        if not np.isfinite(plain := pd.to_numeric(self.written, errors="coerce")).all():
            self._set_aside_units_and_words(thousands)
            few_words = self.stray.sum() <= _FEW_WORDS and n_typed + len(self.bare) > MAX_GUESSED_CATEGORIES
            if self.stray.any() and (
                not few_words or self.written[self.stray].str.fullmatch(_LETTERED_CODE).any()
            ):
                return
            plain = _with_decimal_mark(self.bare, ".")
        if any(map(re.compile(_CODE).fullmatch, self.bare)):
            return
        if not plain.hasnans:
            self.readings["."] = plain
        # A program that writes decimal commas does not also part its fields by commas.
        settled = self.readings and separator == "," and self.bare.str.contains(",", regex=False).any()
        if not settled and all(map(re.compile(_fitting(",")).fullmatch, self.bare)):
            self.readings[","] = _with_decimal_mark(self.bare, ",")

    def _set_aside_units_and_words(self, thousands: str | None) -> None:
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
            raise self._unclear(f"holds {example!r}, which does not fit decimal={decimal!r}")
        numbers = self.readings[decimal if decimal in marks else marks[0]]
        # A column whose every number has three digits after a point is not of whole thousands.
        unclear = decimal is None and len(marks) > 1 and not self.bare.str.contains(".", regex=False).all()
        if unclear and len(marked := self.bare[self.bare.str.contains("[.,]")]):
            mark = "." if "." in marked.iloc[0] else ","
            remedy = f"Say what the mark is, with decimal={mark!r} or thousands={mark!r}"
            raise self._unclear(f"holds {marked.iloc[0]!r}. {remedy}")
        percent = self.percent[~self.stray]
        if percent.any() and numbers[~percent].abs().median() > max(1, numbers[percent].abs().median() / 10):
            example = self.written[self.percent].iloc[0]
            raise self._unclear(f"holds {example!r} beside numbers that may lack the sign. Write them alike")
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

    def _unclear(self, cause: str) -> AmbiguousColumnError:
        name = self.values.name
        note = f"The numbers of {name!r} could be read in more than one way, and are left as text."
        return AmbiguousColumnError(f"The column {name!r} {cause}.", note)


def parse_dates(values: pd.Series, date_format: str | None) -> pd.Series | None:
    """Return the values as dates, if they all are. A few serve as well as text."""
    if len(written := _written(values)) <= MAX_GUESSED_CATEGORIES or not re.search(r"\d", written.iloc[0]):
        return None
    for spelling in filter(None, [date_format, "ISO8601"]):
        if (dates := _as_dates(written, spelling)) is not None:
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


def _as_dates(written: pd.Series, spelling: str) -> pd.Series | None:
    for part in (written.iloc[:1], written):  # the first value rules out most spellings
        if (dates := pd.to_datetime(part, format=spelling, errors="coerce", utc=True)).hasnans:
            return None
    return dates.dt.tz_localize(None)


def _written(values: pd.Series) -> pd.Series:
    return values[~values.str.lower().isin(_NO_VALUE)]


def _without_units(written: pd.Series) -> pd.Series:
    bare = written.str.replace(_CURRENCY, "", regex=True)
    unit = re.search(r" [^\W\d]+$", bare.iloc[0])
    if unit and len(bare) > MAX_GUESSED_CATEGORIES and bare.str.endswith(unit[0]).all():
        bare = bare.str.removesuffix(unit[0])
    return bare.str.replace(r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2", regex=True)  # as accountants write a minus


def _fitting(mark: str) -> str:
    """Return the pattern of a number with this decimal mark. Groups have three digits, or two in India."""
    between = f"[{_OTHER_MARK[mark]}'’ ]"
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{between}\d{{2,3}})*{between}\d{{3}}"
    return rf"[-+]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d{{1,2}})?"


def _with_decimal_mark(bare: pd.Series, mark: str) -> pd.Series:
    """Return the numbers, or NaN where the mark does not fit."""
    plain = bare.str.translate(str.maketrans(mark, ".", f"{_OTHER_MARK[mark]}'’ "))
    return pd.to_numeric(plain.where(bare.str.fullmatch(_fitting(mark))), errors="coerce")
