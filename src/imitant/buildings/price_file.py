"""Read a file of electricity prices: a column of prices, beside their timestamps or for each hour of a year."""

import calendar
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from imitant.buildings.price_calendar import PriceCalendar
from imitant.buildings.price_units import PRICE_NAME, PriceUnit, detect_subunit, mentions_currency, parse_price_units
from imitant.core.errors import ImitantError
from imitant.core.timezones import OFFSETS
from imitant.core.timing import may_change_clock
from imitant.datasets.importers.cells import decimal_mark, to_numbers
from imitant.datasets.importers.clocks import find_clock, oldest_first
from imitant.datasets.importers.log import Block, Times, canonical
from imitant.datasets.importers.tables import Table, open_tables, split_unit
from imitant.datasets.importers.timestamps import AmbiguousDatesError, is_time_name, read_times, time_columns

if TYPE_CHECKING:
    from imitant.buildings.tariff import Tariff

_MINUTE = np.timedelta64(1, "m")
_HOUR_NAME = re.compile(r"(delivery_)?(hour|hr|he|stunde|heure|hora|ora)(_?(ending|beginning|of_day))?")
_END_NAME = re.compile(r"(?<![a-z])(end|ending|ende|he|to$|until|bis|fin)(?![a-z])")
_END_TITLE = re.compile(r"(hour|interval|period)[ -]end", re.IGNORECASE)
_START_NAME = re.compile(r"(?<![a-z])(start|starting|begin|beginning|from|von|d[eé]but)(?![a-z])")
_INTERVAL_END = r"(?<=\d:\d\d) ?[-\N{EN DASH}] ?\d\d?:\d\d$| [-\N{EN DASH}] \d.*\d:\d\d$"
_ZONE_OFFSET = r"[T ]\d\d?:\d\d(?::\d\d)?-\d\d:\d\d$"
_PRICE_CELL = r"^(?P<prefix>[^\d.,+-]*)(?P<number>[-+]?[\d.,]*\d)(?P<suffix>\D*)$"


@dataclass(frozen=True)
class PriceFile:
    calendar: PriceCalendar
    unit: PriceUnit
    prices: np.ndarray
    """The price of a kWh in each row."""
    description: str
    """What was read: the unit, the range of prices, the dates and the time zone."""


def read_price_file(path: Path, tariff: Tariff) -> PriceFile:
    """Read the file with the tariff's `price_column`, `price_unit`, `price_year` and `timezone`."""
    table = open_tables(path)[0]
    time_indices = _find_time_columns(table)
    other_indices = [index for index in table.data_columns(None) if index not in time_indices]
    price_index = _find_price_column(table, other_indices, tariff.price_column)
    unit_indices = [index for index in other_indices if index != price_index and _holds_units(table, index)]
    blocks, texts = table.read(
        {"price": ([price_index], np.float64)}, [*time_indices, *unit_indices], None, keep_words=True
    )
    block = blocks["price"]
    values, cell_unit = _parse_cells(block, texts.get(price_index))
    unit = _find_unit(table, price_index, cell_unit, [texts[index] for index in unit_indices], tariff.price_unit)
    prices = values / unit.divisor

    if time_indices:
        times, has_year = _read_times(table, {index: texts[index] for index in time_indices}, tariff.price_year)
    else:
        times, has_year = _generate_times(path, len(prices), tariff.price_year), tariff.price_year is not None
    is_empty = ~np.isfinite(prices)
    # Some exports keep an empty row for the hour that the clock skips in spring.
    is_skipped = is_empty & may_change_clock(times.local)
    if (is_empty & ~is_skipped).any() or is_empty.all():
        row = int((is_empty & ~is_skipped).argmax())
        raise ImitantError(f"{block.place(row, 0)} has no price. Write a plain number there.")
    times, prices = times[~is_empty], prices[~is_empty]
    times, prices = times[rows := oldest_first(times)], prices[rows]

    marks_end = bool(time_indices) and _marks_interval_end(times, table, time_indices)
    starts, minutes, prices = _build_intervals(times, prices, marks_end, tariff.timezone, path)
    price_calendar = PriceCalendar.from_intervals(starts, minutes, prices, has_year)
    details = [f"read {unit}", f"{prices.min():.3g} to {prices.max():.3g} a kWh"]
    if has_year:
        first, last = price_calendar.days[[0, -1]]
        details.append(f"{first:%Y-%m-%d} to {last:%Y-%m-%d}, matched by date and weekday")
    else:
        details.append("no year, matched by date")
    if marks_end:
        details.append("each time ends its interval")
    if times.offsets is not None and tariff.timezone:
        details.append(f"times converted to {tariff.timezone}")
    return PriceFile(price_calendar, unit, prices, "; ".join(details))


def _find_time_columns(table: Table) -> list[int]:
    """Return the column of timestamps, or those of the date and of the time of day. Starts are preferred to ends."""
    indices = table.data_columns(None)
    without_ends = [index for index in indices if not _END_NAME.search(canonical(table.labels[index]))]
    time_indices = time_columns(table, None, without_ends) or time_columns(table, None, indices)
    if len(time_indices) != 1 or any(":" in cell for cell in table.first_cells(time_indices[0])):
        return time_indices
    hours = [index for index in indices if _HOUR_NAME.fullmatch(canonical(split_unit(table.labels[index])[0]))]
    if hours and table.holds(time_indices[0], "time"):
        return [*time_indices, hours[0]]
    return time_columns(table, None, indices)


def _find_price_column(table: Table, indices: list[int], name: str | None) -> int:
    if name is not None:
        return table.require([name], "tariff.price_column")[0]
    numeric = [
        index
        for index in indices
        if not table.holds(index, "time") and any(re.search(r"\d", cell) for cell in table.first_cells(index)[:9])
    ]
    numeric = [index for index in numeric if not is_time_name(table.labels[index])] or numeric
    headers = {index: _get_header(table, index) for index in numeric}
    named = [
        index
        for index, header in headers.items()
        if table.holds(index, "number") and (PRICE_NAME.search(header) or mentions_currency(header))
    ]
    if len(named or numeric) != 1:
        raise ImitantError(
            f"{table.path} has the columns {', '.join(table.labels)}, and it is not clear which holds the prices. "
            "Name it with tariff.price_column."
        )
    return (named or numeric)[0]


def _get_header(table: Table, index: int) -> str:
    label = table.labels[index] if table.names else ""
    unit = table.units[table.labels[index]]
    return label if unit in label else f"{label} {unit}"


def _holds_units(table: Table, index: int) -> bool:
    cells = table.first_cells(index)[:1]
    return any(len(cell) < 24 and (mentions_currency(cell) or re.search("(?i)[km]wh", cell)) for cell in cells) and (
        not re.search(r"\d", cells[0])
    )


def _parse_cells(block: Block, words: pd.Series | None) -> tuple[np.ndarray, str]:
    """Return the column's numbers, including `words` such as `$0.25` or `25 ct/kWh`, and those words' common unit."""
    values = block.values[:, 0].copy()
    if words is None:
        return values, ""
    cells = words.astype("str")
    parts = cells.str.replace(r"^-(\D+)", r"\1-", regex=True).str.extract(_PRICE_CELL)
    units = (parts["prefix"] + " " + parts["suffix"]).str.strip().fillna("")
    unit = str(units.iloc[0])
    is_unit = (mentions_currency(unit) or parse_price_units(unit)) and not re.search(r"[(-]", unit)
    if not is_unit or (units != unit).any():
        row = int((units != unit).idxmax())
        raise ImitantError(
            f"{block.place(row, 0)} holds {cells[row]!r}. Write plain numbers, and give their unit in the header."
        )
    values[cells.index] = to_numbers(parts["number"], decimal_mark(parts["number"], ",", block.path))
    return values, unit


def _find_unit(
    table: Table, index: int, cell_unit: str, unit_columns: list[pd.Series], setting: str | None
) -> PriceUnit:
    """Return the unit that the file or `tariff.price_unit` states. They must not contradict each other."""
    rows = pd.concat(unit_columns, axis=1).astype("str").fillna("").drop_duplicates().values if unit_columns else [[]]
    # A currency and an energy unit may be in two columns, in either order.
    texts = [
        " ".join([_get_header(table, index), cell_unit, *sorted(row, key=lambda cell: "wh" in cell.lower())])
        for row in rows
    ]
    titles = " ".join(cell for row in table.titles for cell in row)
    units = {unit for text in texts for unit in parse_price_units(text)}
    is_subunit = detect_subunit(texts[0])
    if not units or is_subunit is None:
        # A header such as `Price per kWh` or `Price (ct)` gives half of the unit, and a title may give the rest.
        title_units = {
            unit
            for unit in parse_price_units(f"{titles} {texts[0]}")
            if is_subunit in (None, unit.is_subunit) and all(unit.energy == other.energy for other in units)
        }
        units = title_units if len(title_units) == 1 or units else set()
        if is_subunit is None and units and mentions_currency(titles):
            is_subunit = next(iter(units)).is_subunit
    if len(units) > 1:
        raise ImitantError(
            f"{table.path} gives its prices in several units: {' and '.join(sorted(map(str, units)))}. Use one."
        )
    if setting is None:
        if not units:
            raise ImitantError(
                f"{table.path} does not state the unit of its prices. Set tariff.price_unit, as in EUR/kWh, ct/kWh or "
                "USD/MWh, or write the unit in the header."
            )
        return units.pop()
    [unit] = parse_price_units(setting)
    stated = PriceUnit(
        units.pop().energy if units else unit.energy, unit.is_subunit if is_subunit is None else is_subunit
    )
    if stated != unit:
        raise ImitantError(
            f"tariff.price_unit = {setting!r}, but {table.path} states prices {stated}. Remove the setting, or "
            "correct the file."
        )
    return unit


def _read_times(table: Table, cells: dict[int, pd.Series], year: int | None) -> tuple[Times, bool]:
    """Return each row's timestamp, and whether its year is known."""
    cells = {index: _remove_interval_ends(column) for index, column in cells.items()}
    *_, last_index = cells
    if len(cells) == 2 and table.holds(last_index, "number"):
        cells[last_index] = _format_hours(cells[last_index], table, last_index)
    try:
        parsed = read_times(table, cells, None, year)
    except AmbiguousDatesError:
        raise ImitantError(
            f"{table.path} may have either the day, the month or the year first. Write dates as 2024-01-31."
        ) from None
    if (is_missing := np.isnat(parsed.times.local)).any():
        raise ImitantError(f"{table.path}, row {cells[last_index].index[is_missing.argmax()]} has no time. Fill it in.")
    return parsed.times, year is not None or not any("no year" in note for note in parsed.notes)


def _remove_interval_ends(column: pd.Series) -> pd.Series:
    """Keep the start of `00:00 - 01:00` and of `01.01.2024 00:00 - 01.01.2024 01:00`, and any offset such as -05:00."""
    text = column.astype("str").str.strip()
    if re.search(_ZONE_OFFSET, text.iloc[0] if text.notna().all() else ""):
        return column
    return text.str.replace(re.compile(_INTERVAL_END), "", regex=True).astype("category")


def _format_hours(column: pd.Series, table: Table, index: int) -> pd.Series:
    """Return hours from 0 to 23, or hours from 1 to 24, as the times of day at which they start or end."""
    hours = pd.to_numeric(column.astype("str"), errors="coerce")
    if not (hours.isin(range(24)).all() and hours.min() == 0) and not (
        hours.isin(range(1, 25)).all() and hours.max() == 24
    ):
        raise ImitantError(
            f"{table.path}, column {table.labels[index]} must count each day's hours from 0 to 23 or from 1 to 24. "
            "Otherwise write timestamps, as in 2024-10-27 02:00+01:00."
        )
    return hours.map("{:02.0f}:00".format).astype("category")


def _generate_times(path: Path, row_count: int, year: int | None) -> Times:
    """Return timestamps for a year of hourly, half-hourly or quarter-hourly rows."""
    day_counts = (365, 366) if year is None else (365 + calendar.isleap(year),)
    layouts = {days * 1440 // minutes: (days, minutes) for days in day_counts for minutes in (60, 30, 15)}
    if row_count not in layouts:
        raise ImitantError(
            f"{path} has {row_count:,} prices and no dates. Give one for each of the year's {24 * day_counts[0]:,} "
            "hours, or add a column of dates and times."
        )
    day_count, minutes = layouts[row_count]
    start = np.datetime64(str(year or (2000 if day_count == 366 else 2001)), "us")
    return Times(start + np.arange(row_count) * minutes * _MINUTE)


def _marks_interval_end(times: Times, table: Table, indices: list[int]) -> bool:
    """Whether timestamps are the ends of their intervals: the file says so, or they run from 01:00 to 24:00."""
    header = canonical(" ".join(table.labels[index] for index in indices))
    if _START_NAME.search(header):
        return False
    if _END_NAME.search(header) or any(_END_TITLE.search(cell) for row in table.titles for cell in row):
        return True
    first, last = (time - time.astype("M8[D]") for time in (times.local.min(), times.local.max()))
    starts_utc_day = times.basis.source == OFFSETS and times.instants.min() == times.instants.min().astype("M8[D]")
    return bool(not last and 0 < first / _MINUTE <= 60 and not starts_utc_day)


def _build_intervals(
    times: Times, prices: np.ndarray, marks_end: bool, timezone: str | None, path: Path
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the local start, the duration in minutes and the price of each interval, in order."""
    if not (times.basis.is_local or timezone):
        raise ImitantError(
            f"{path} has its times in {times.basis.source}. Set tariff.timezone to the building's zone, such as "
            "Europe/Berlin, to convert them."
        )
    rows = pd.DataFrame({"instant": times.instants.astype("M8[s]"), "price": prices}).drop_duplicates()
    _require_unique_times(rows["instant"], times.offsets is None, path)
    means = rows.groupby("instant")["price"].mean()
    instants = means.index.to_numpy("M8[us]")
    gaps = np.diff(instants) // _MINUTE
    # A row holds until the next, for at most an hour. Before a longer gap it lasts as long as its neighbour.
    steps = pd.Series(np.append(np.nan, gaps) if marks_end else np.append(gaps, np.nan))
    minutes = steps.where(steps.between(1, 60)).ffill().bfill().fillna(60).to_numpy(int, copy=True)
    starts = instants - marks_end * minutes * _MINUTE
    if times.offsets is not None:
        starts = find_clock([times], timezone, path).at(starts).local
    # The hour that the clock skips in spring exists in another year's calendar, and takes the price before it.
    skips_hour = np.diff(starts) == (minutes[:-1] + 60) * _MINUTE
    is_clock_change = may_change_clock(starts[:-1]) if times.offsets is None else gaps == minutes[:-1]
    minutes[:-1] += 60 * (skips_hour & is_clock_change)
    return starts, minutes, means.to_numpy()


def _require_unique_times(instants: pd.Series, may_repeat_hour: bool, path: Path) -> None:
    """Timestamps without offsets may repeat for one hour a year, when the clock is set back."""
    repeated = instants[instants.duplicated()]
    hours = repeated.dt.floor("h").drop_duplicates()
    is_clock_change = may_repeat_hour and may_change_clock(hours.to_numpy()).all() and hours.dt.year.is_unique
    if len(repeated) and not (is_clock_change and repeated.is_unique):
        raise ImitantError(
            f"{path} has several prices for {repeated.iloc[-1]:%Y-%m-%d %H:%M}. Give each time one row, with its hour."
        )
