"""Weather files, and the years of training weather that are made from them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Self

import numpy as np

from imitant.core.errors import ImitantError

HEADER_LINES = 8
CALENDAR_LINES = (4, 7)
"""Leap years, daylight saving and holidays; and the days that the file covers."""
BLEND_HOURS = 6
HOT_CLIMATES = "USA_FL_Miami.Intl.AP.722020_TMY3.epw", "USA_AZ_Phoenix-Sky.Harbor.Intl.AP.722780_TMY3.epw"
COLD_CLIMATES = "USA_IL_Chicago-OHare.Intl.AP.725300_TMY3.epw", "USA_CO_Golden-NREL.724666_TMY3.epw"
MILD = 17.0
"""In °C, midway between their means."""
_DRY_BULB, _DEW_POINT, _HUMIDITY, _PRESSURE = range(6, 10)
_VALID_RANGES = np.array([(-90, 70), (-90, 70), (0, 110), (31_001, 120_000)])
"""Of those four fields. Each one's missing-value code lies outside."""
_INITIAL_VALUES = 6.0, 3.0, 50.0
"""What EnergyPlus assumes for the first three until the file has a value."""
_LATITUDE, _ELEVATION = 6, 9
"""Fields of the LOCATION line."""

type Rows = list[list[str]]
"""A day's records. Each has the year, month, day, hour and minute, and then the readings."""


@dataclass(frozen=True)
class Weather:
    header: list[str]
    days: list[Rows]

    @classmethod
    def read(cls, path: Path) -> Self:
        lines = [line for line in path.read_text("utf-8-sig", errors="replace").splitlines() if line.strip(", ")]
        if len(lines) <= HEADER_LINES or not lines[HEADER_LINES - 1].upper().startswith("DATA PERIODS"):
            raise ImitantError(f"{path} is not an .epw weather file: its eighth line must begin with DATA PERIODS.")
        # The readings after the pressure are only ever copied, so they stay one text.
        rows = [line.split(",", _PRESSURE + 1) for line in lines[HEADER_LINES:]]
        days = [list(records) for _, records in groupby(rows, lambda row: row[1:3])]
        for day in days:
            if len(day) != len(days[0]) or len(day) % 24 or min(map(len, day)) <= _PRESSURE + 1:
                raise ImitantError(f"{path} is incomplete on the day that begins {','.join(day[0][:4])}. Repair it.")
        return cls(lines[:HEADER_LINES], days)

    def write(self, path: Path) -> Path:
        path.write_text("\n".join([*self.header, *(",".join(row) for day in self.days for row in day), ""]), "utf-8")
        return path

    @property
    def dates(self) -> list[tuple[int, int]]:
        return [(int(day[0][1]), int(day[0][2])) for day in self.days]

    @property
    def is_southern(self) -> bool:
        return self._get_location_field(_LATITUDE) < 0

    def _get_location_field(self, index: int) -> float:
        fields = self.header[0].split(",")
        return float(np.nan_to_num(_parse_number(fields[index]))) if index < len(fields) else 0.0

    @cached_property
    def _air_values(self) -> tuple[np.ndarray, np.ndarray]:
        """Dry bulb, dew point, humidity and pressure, shape (days, records, 4), and the mask of the missing ones.

        As in EnergyPlus, a missing value is replaced by the last valid one.
        """
        rows = [row[_DRY_BULB : _PRESSURE + 1] for day in self.days for row in day]
        try:
            values = np.array(rows, dtype=float)
        except ValueError:
            values = np.array([list(map(_parse_number, row)) for row in rows])
        is_valid = (values >= _VALID_RANGES[:, 0]) & (values <= _VALID_RANGES[:, 1])
        standard_pressure = round(101_325 * (1 - 2.25577e-5 * self._get_location_field(_ELEVATION)) ** 5.2559)
        last_valid = np.maximum.accumulate(np.where(is_valid, np.arange(1, len(values) + 1)[:, None], 0))
        filled = np.take_along_axis(np.vstack([[*_INITIAL_VALUES, standard_pressure], values]), last_valid, axis=0)
        shape = len(self.days), -1, 4
        return filled.reshape(shape), ~is_valid.reshape(shape)

    def fill_missing_values(self) -> Self:
        """Returns this weather with values for the missing-value codes of the fields that are blended or perturbed."""
        values, is_missing = self._air_values
        if not is_missing.any():
            return self
        days = [[list(row) for row in day] for day in self.days]
        for day, record, field in np.argwhere(is_missing).tolist():
            days[day][record][_DRY_BULB + field] = f"{values[day, record, field]:g}"
        return replace(self, days=days)

    def in_hemisphere_of(self, other: Self) -> Self:
        """Returns this year of weather, mirrored at the equator and shifted by half a year if `other` is across it."""
        if self.is_southern == other.is_southern or len(self.days) < 365:
            return self
        location = self.header[0].split(",")
        location[_LATITUDE] = f"{-self._get_location_field(_LATITUDE):g}"
        half = len(self.days) // 2
        days = [_dated(rows, like) for rows, like in zip(self.days[half:] + self.days[:half], self.days, strict=True)]
        return replace(self, header=[",".join(location), *self.header[1:]], days=days)

    def other_climate(self, in_use: Collection[str]) -> str | None:
        """The name of a shipped file that is unlike this one, if any could take its place."""
        if len(self.days[0]) != 24:
            return None
        mean = self._air_values[0][..., 0].mean()
        return next((name for name in (HOT_CLIMATES if mean < MILD else COLD_CLIMATES) if name not in in_use), None)

    def on_calendar_of(self, other: Self) -> Self:
        """This weather on another file's days, holidays and daylight saving. 28 February can stand in for the 29th."""
        header = [(other if n in CALENDAR_LINES else self).header[n] for n in range(HEADER_LINES)]
        own = dict(zip(self.dates, self.days, strict=True))
        own.setdefault((2, 29), own.get((2, 28), []))
        for (month, day), rows in zip(other.dates, other.days, strict=True):
            if len(own.get((month, day), ())) != len(rows):
                raise ImitantError(
                    f"weather and scoring_weather differ in their records for {month:02}-{day:02}. "
                    "Give two files with the same days and the same interval."
                )
        days = [_dated(own[date], like) for date, like in zip(other.dates, other.days, strict=True)]
        return replace(self, header=header, days=days)

    def reshuffled(self, seed: int) -> Self:
        """Each day gets the weather of another day of its month. The jump at midnight is spread over the night."""
        rng, months = np.random.default_rng(seed), np.array(self.dates)[:, 0]
        sources = np.arange(len(months))
        for month in np.unique(months):
            ring = rng.permutation(np.flatnonzero(months == month))
            sources[ring] = np.roll(ring, 1)
        air, filled = self._air_values[0], self.fill_missing_values().days
        # What each day really followed, against what it now follows.
        jumps = air[np.roll(sources, 1), -1] - air[sources - 1, -1]
        jumps[0] = 0
        records = air.shape[1] * BLEND_HOURS // 24
        nights = air[sources, :records] + jumps[:, None] * np.linspace(1, 0, records + 2)[1:-1, None]
        nights[..., 1] = np.minimum(nights[..., 1], nights[..., 0])
        nights[..., 2] = nights[..., 2].clip(1, 100)
        days = [_dated(filled[source], like) for source, like in zip(sources, self.days, strict=True)]
        for day, night in zip(days, nights.round(1).tolist(), strict=True):
            for row, values in zip(day, night, strict=False):
                row[_DRY_BULB : _PRESSURE + 1] = map(str, values)
        return replace(self, days=days)


def _parse_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _dated(rows: Rows, like: Rows) -> Rows:
    return [other[:5] + row[5:] for row, other in zip(rows, like, strict=True)]
