"""Dates and times, in any one spelling. pandas reads the date and the time, and dateutil the offset."""

import re
import warnings
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute as pc
from dateutil import parser
from pandas.tseries.api import guess_datetime_format

from imitant.core.errors import ImitantError
from imitant.core.timezones import OFFSETS, UTC, TimeBasis
from imitant.datasets.importers.clocks import apply_basis
from imitant.datasets.importers.layout import kind_of
from imitant.datasets.importers.log import Times, canonical
from imitant.datasets.importers.tables import Table, split_unit
from imitant.datasets.importers.zone_labels import find_stated_zone

MOST_FORMATS = 4
"""A spreadsheet drops the time at midnight and a logger the fraction of a second, so one spelling has several."""
_PLACE = r"(?:(?<=[+-]\d\d:\d\d)|(?<=Z)) [A-Z]\w+$|[ \[][A-Z]\w+/[\w/]+\]?$"
_ZONE = r"(:\d\d(?:[.,]\d+)?(?: ?[AaPp][Mm]| \d{4})?) ?((?:Z|[A-Z]{2,4}T|UTC|MSK)? ?(?:[+-]\d\d?(?::?\d\d)?)?)$"
_ZONE_SPELLINGS = (
    (r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)([Zz+.-])", r"\1-\2-\3T\4:\5:\6\7"),
    (r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)([Zz+-])", r"\1-\2-\3T\4:\5\6"),
    (r"(\d[T ]\d\d)Z$", r"\1:00Z"),
    (r"(?i)(\d|[ap]m)(?:Z| ?\+00:?00)? ?[(\[]?(?:etc/)?(?:utc|gmt|zulu|z)[)\]]?$", r"\1Z"),
)
"""Substitutions that bring compact ISO 8601 and other spellings of UTC into a form that `_ZONE` matches."""
_ABBREVIATED = (
    *("UTC", "Europe/London", "Europe/Lisbon", "Europe/Berlin", "Europe/Athens", "Europe/Moscow", "Asia/Tokyo"),
    *("Australia/Sydney", "Australia/Adelaide", "Australia/Perth", "Pacific/Auckland", "Pacific/Honolulu"),
    *(f"America/{city}" for city in ("Halifax", "New_York", "Chicago", "Denver", "Los_Angeles", "Anchorage")),
)
_TIME_NAME = re.compile(r"(local_?|utc_?)?(date|time|date[_/]?time|time_?stamp)s?(_?(local|utc))?|ts")
_DIGITS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_FIRST, _LAST = pd.Timestamp("1973-03-04"), pd.Timestamp("2100")
_SHORT_YEAR = re.compile(r"\d\d[-./ ](?:\d\d?|[A-Za-z]{3,9})[-./ ]\d\d?(?![\d:])")

type DateOrder = Literal["fixed", "month_first", "day_first", "year_first"]
"""`fixed` is for a format that leaves no choice. `year_first` is for a two-digit year."""
_DAY_FIRST: dict[DateOrder, bool] = {"month_first": False, "day_first": True}


class AmbiguousDatesError(ImitantError):
    """Either the day or the month may come first."""


class AmbiguousYearError(AmbiguousDatesError):
    """A two-digit year may come first or last."""


@dataclass(frozen=True)
class ParsedTimes:
    distinct: Times
    codes: np.ndarray
    """For each row, which of the distinct times it has. A long table repeats each for every point."""
    day_first: bool | None = None
    """What the dates themselves show."""
    notes: tuple[str, ...] = ()

    @property
    def times(self) -> Times:
        return self.distinct[self.codes]


def is_time_name(label: str) -> bool:
    return bool(_TIME_NAME.fullmatch(canonical(split_unit(label)[0])))


def time_columns(table: Table, named: int | None, allowed: list[int]) -> list[int]:
    """The column of dates and times, or one of dates and one of times. Empty if there is none."""
    texts = [position for position in allowed if table.holds(position, "time")]
    clocks = [p for p in texts if re.match(r"\d?\d:\d\d", table.first_cells(p)[0])]
    dates = sorted((p for p in texts if p not in clocks), key=lambda p: "utc" in table.labels[p].lower())
    days = [p for p in dates if not any(":" in cell for cell in table.first_cells(p))]
    if days and clocks and (named in (days[0], clocks[0]) or (named is None and days == dates)):
        return [days[0], clocks[0]]
    if named is not None:
        return [named]
    counters = [p for p in allowed if is_time_name(table.labels[p]) and counts_time(table, p)]
    return [*(p for p in dates if p not in days), *days, *counters][:1]


def counts_time(table: Table, position: int) -> bool:
    """Whether a column of numbers can be dates, and runs one way."""
    numbers = _as_numbers(pd.Series(table.first_cells(position), dtype="str"))
    ordered = (numbers.diff() < 0).mean() < 0.1 or (numbers.diff() > 0).mean() < 0.1
    return bool(ordered and len(numbers) and _from_numbers(numbers)[0].notna().all())


def read_times(table: Table, cells: dict[int, pd.Series], day_first: bool | None, year: int | None) -> ParsedTimes:
    """`cells` has the text of the `time_columns`, as `Table.read` gives it. Each spelling is parsed only once."""
    label, (column, *clocks) = table.labels[next(iter(cells))], cells.values()
    if clocks:
        column = (column.astype("str").str.strip() + " " + clocks[0].astype("str").str.strip()).astype("category")
    codes, text = column.cat.codes.to_numpy(), pd.Series(column.cat.categories).str.strip()
    if (text == "").all():
        raise ImitantError(f"{table.path}, column {label} has no dates.")

    def place(wrong: np.ndarray) -> str:
        row = int(np.append(wrong, False)[codes].argmax())
        return f"{table.path}, row {column.index[row]}, column {label}: {column.iloc[row]!r}"

    offsets, is_unix_time = None, False
    notes: tuple[str, ...] = ()
    readings: dict[DateOrder, pd.Series]
    if sum(kind_of(cell) == "number" for cell in text[:9]) > len(text[:9]) / 2:
        dates, is_unix_time = _from_numbers(numbers := _as_numbers(text))
        if is_unix_time and _is_compact_short_year(numbers):
            raise ImitantError(
                f"{place((text != '').to_numpy())} looks like a date with a two-digit year, and not like Unix time. "
                "Write the year with four digits, as in 202401311345."
            )
        readings = {"fixed": dates}
    else:
        text, offsets = _without_zones(text)
        if re.match(r"\d\d?/\d\d? +\d\d?:", text.iloc[0]):
            # EnergyPlus writes no year. Unless it is told otherwise, its year begins on a Sunday, as these two do.
            year = year or (2012 if text.str.startswith("02/29").any() else 2017)
            text, notes = f"{year}/" + text, (f"The dates have no year, and were put in {year} (see demos.year).",)
        readings = _parse_each_order(text, day_first)
    complete = {order: reading for order, reading in readings.items() if (reading.notna() | (text == "")).all()}
    if "year_first" in readings:
        complete = _select_year_position(readings, complete, day_first, year)
    if not complete:
        failures = (reading.isna() & (text != "") for reading in readings.values())
        failed = min((wrong for wrong in failures if wrong.any()), key=lambda wrong: wrong.sum())
        raise ImitantError(
            f"{place(failed.to_numpy())} is not a date and time in the column's spelling. Write them all alike, "
            "for example 2024-01-31 13:45."
        )
    through = {order: reading for order, reading in complete.items() if len(complete) > 1 and _passes_midnight(reading)}
    (order, local), *others = (candidates := through or complete).items()
    if different := [reading for _, reading in others if not local.equals(reading)]:
        location = place(((local != different[0]) & local.notna()).to_numpy())
        if "year_first" in candidates:
            raise AmbiguousYearError(
                f"{location} may have its two-digit year first or last. Set demos.year to the log's year or, if "
                "the year is last, demos.day_first to true or false."
            )
        raise AmbiguousDatesError(
            f"{location} may have either the day or the month first. Set demos.day_first to true or false."
        )
    times = Times(np.append(local.to_numpy("datetime64[us]"), np.datetime64("NaT", "us")), offsets)
    if offsets is not None:
        times = replace(times, basis=TimeBasis(OFFSETS if offsets.any() else UTC))
    elif zone := UTC if is_unix_time else find_stated_zone(table, list(cells)):
        times = apply_basis(times, TimeBasis(zone))
    return ParsedTimes(times, codes, None if others else _DAY_FIRST.get(order), notes)


def _parse_each_order(text: pd.Series, day_first: bool | None) -> dict[DateOrder, pd.Series]:
    """Parse `text` in each order of day, month and year that its first cell and `day_first` allow."""
    example = text[text != ""].iloc[0]
    readings: dict[DateOrder, pd.Series]
    if re.match(r"\d\d?[-./ ]\d", example):
        readings = {order: _from_text(text, flag) for order, flag in _DAY_FIRST.items() if day_first in (None, flag)}
    else:
        readings = {"fixed": _from_text(text, False)}
    if _SHORT_YEAR.match(example):
        # The same pivot as that of %y: 69 is 1969, and 68 is 2068.
        expanded = text.str.replace(r"^(69|[7-9]\d)\b", r"19\1", regex=True)
        readings["year_first"] = _from_text(expanded.str.replace(r"^(\d\d)\b", r"20\1", regex=True), False)
    return readings


def _select_year_position(
    readings: dict[DateOrder, pd.Series], complete: dict[DateOrder, pd.Series], day_first: bool | None, year: int | None
) -> dict[DateOrder, pd.Series]:
    """Return those of the `complete` readings of a two-digit year that the dates and the settings leave possible.

    With the day taken for the year, consecutive dates are months or years apart. That rules a reading out even if it
    is the only complete one, so that one invalid date does not move a whole log into other years.
    """
    gaps = {
        order: dates.dt.normalize().dropna().drop_duplicates().sort_values().diff().dt.days.median()
        for order, dates in readings.items()
    }
    year_first_gap = gaps.pop("year_first")
    year_last = dict(complete)
    year_first: dict[DateOrder, pd.Series] = {}
    if "year_first" in complete:
        year_first["year_first"] = year_last.pop("year_first")
    if year_first_gap <= 7 and all(gap >= 28 for gap in gaps.values() if not np.isnan(gap)):
        return year_first
    if year_first_gap >= 28 and any(gap <= 7 for gap in gaps.values()):
        return year_last
    if day_first is not None:
        return year_last
    return {order: dates for order, dates in complete.items() if (dates.dt.year == year).any()} or complete


def _is_compact_short_year(numbers: pd.Series) -> bool:
    """Whether numbers in the range of Unix time are all valid as yymmddHHMM or yymmddHHMMSS.

    A few Unix times can be so by chance, so it takes many, or else a Unix reading before 1990 or after 2036.
    """
    values = numbers.dropna()
    form = {10: "%y%m%d%H%M", 12: "%y%m%d%H%M%S"}.get(len(f"{values.median():.0f}"))
    if not form or (len(values) < 100 and not 2.1e9 < values.median() < 6.3e11):
        return False
    sample = values.iloc[:: len(values) // 1000 + 1].map("{:.0f}".format)
    dates = pd.to_datetime(sample, format=form, errors="coerce")
    return bool((dates.dt.strftime(form) == sample).all())


def _passes_midnight(times: pd.Series) -> bool:
    """Whether readings run on from one day into the next. With the day and the month swapped, they jump by months."""
    ordered = times.dropna().drop_duplicates().sort_values()
    pauses, next_day = ordered.diff(), ordered.dt.normalize().diff() > pd.Timedelta(0)
    return bool(next_day.any() and (pauses[next_day] <= min(1.5 * pauses.median(), pd.Timedelta("6h"))).mean() > 0.5)


def _as_numbers(text: pd.Series) -> pd.Series:
    return pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)


def _from_numbers(numbers: pd.Series) -> tuple[pd.Series, bool]:
    """Digits such as 2024031310, a spreadsheet's days since 1900, or Unix time; and whether they are Unix time."""
    size = numbers.median() if numbers.notna().any() else 0
    if form := _DIGITS.get(len(f"{size:.0f}")):
        dates = pd.to_datetime(numbers.map("{:.0f}".format), format=form, errors="coerce")
        if dates.between(pd.Timestamp("1980"), _LAST).all():
            return dates, False
    if size < 1e5:
        seconds = ((numbers - 25569) * 86400).round()
    else:
        seconds = numbers / next((scale for scale in (1, 1e3, 1e6) if size / scale < 1e10), 1e9)
    plausible = seconds.between(_FIRST.timestamp(), _LAST.timestamp())
    return pd.to_datetime((seconds.where(plausible) * 1e6).round(), unit="us"), bool(size >= 1e5)


def _without_zones(text: pd.Series) -> tuple[pd.Series, np.ndarray | None]:
    """pandas takes neither the name of a zone nor offsets that differ, so they are read apart."""
    for pattern, replacement in _ZONE_SPELLINGS:
        if re.search(pattern, text.iloc[0]):
            text = text.str.replace(pattern, replacement, regex=True)
    if re.search(_PLACE, text.iloc[0]):  # The zone's city adds nothing to an offset or a local time.
        text = text.str.replace(_PLACE, "", regex=True)
    if re.search(r" [A-Z]{3,4} \d{4}$", text.iloc[0]):  # Java writes the zone before the year.
        text = text.str.replace(r"( [A-Z]{3,4})( \d{4})$", r"\2\1", regex=True)
    if not ((match := re.search(_ZONE, text.iloc[0])) and match[2]):
        return text, None
    bare, offsets = text, np.zeros(len(text) + 1, "timedelta64[s]")
    left, known = np.ones(len(text), bool), True
    while left.any() and (match := re.search(_ZONE, text.iloc[left.argmax()])) and match[2]:
        rows = left & text.str.endswith(match[2]).to_numpy()
        bare, left = bare.mask(rows, text.str.removesuffix(match[2]).str.rstrip()), left & ~rows
        # dateutil would read UTC+2 in the manner of POSIX, as two hours behind.
        zone = re.sub(r"^[A-Z]+ ?(?=[+-])", "", match[2])
        offset = parser.parse(f"00:00 {zone}", tzinfos=lambda name, s: _abbreviations().get(name, s)).utcoffset()
        offsets[:-1][rows], known = offset or 0, known and offset is not None
    return bare, offsets if known and not left.any() else None


@cache
def _abbreviations() -> dict[str | None, int]:
    moments = [datetime(2024, month, 1, tzinfo=ZoneInfo(zone)) for zone in _ABBREVIATED for month in (1, 7)]
    return {
        moment.tzname(): int(offset.total_seconds()) for moment in moments if (offset := moment.utcoffset()) is not None
    }


def _from_text(text: pd.Series, day_first: bool) -> pd.Series:
    late = text.str.contains("24:00", regex=False)
    if late.any():
        earlier = text.str.replace(r"([ T])24:00", r"\g<1>00:00", regex=True)
        text, late = earlier, earlier != text
    dates = pd.Series(pd.NaT, text.index, "datetime64[us]")
    for _ in range(MOST_FORMATS):
        rest = text[dates.isna() & (text != "")]
        if rest.empty or not (form := _format(rest.iloc[0], day_first)):
            break
        try:
            dates[rest.index] = _parsed(rest, form)
        except TypeError, ValueError:  # Only some have an offset.
            break
    return dates + pd.to_timedelta(late.astype(int), unit="D")


def _parsed(text: pd.Series, form: str) -> np.ndarray:
    """A year has few different dates and few times of day, so parsing them apart is several times quicker."""
    forms = form.split(" ", 1)
    if not (forms[-1].startswith(("%H", "%I")) and text.str.contains(" ", regex=False).all()):
        dates = pd.to_datetime(text, format=form, errors="coerce", cache=False)
        return np.asarray(dates.dt.tz_localize(None).to_numpy("datetime64[us]"))
    halves, parts = pc.split_pattern(pyarrow.array(text), " ", max_splits=1), []
    for half, half_form in enumerate(forms):
        codes, distinct = pd.factorize(pc.list_element(halves, half).to_pandas())
        parts.append(pd.to_datetime(distinct.str.strip(), format=half_form, errors="coerce").to_numpy("M8[us]")[codes])
    return np.asarray(parts[0] + (parts[1] - np.datetime64("1900")))


def _format(example: str, day_first: bool) -> str | None:
    if re.match(r"\d{8}T|\d{4}-\d\d-\d\d(?!.*[ap]m$)", example, re.IGNORECASE):
        return "ISO8601"
    # pandas cannot guess a twelve-hour clock from every hour, nor a short year, so it gets an easy example.
    example = re.sub(r"\d{1,2}(:\d\d(?::\d\d)?(?:\.\d+)?\s?)[ap]m", r"10\1AM", example, flags=re.IGNORECASE)
    example, short_year = re.subn(r"^(\d{1,2}[-/. ]\w{1,3}[-/. ])(\d\d)\b(?!:)", r"\g<1>20\2", example)
    with warnings.catch_warnings(action="ignore"):
        form = guess_datetime_format(example, dayfirst=day_first)
    if not form or "%d" not in form or ("%m" in form and (form.index("%d") < form.index("%m")) != day_first):
        return None
    return form.replace("%Y", "%y") if short_year else form
