"""A file's electricity prices, mapped onto a building's calendar, which may be that of another year."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

MINUTES_PER_DAY = 1440
_DAYS_BEFORE_MONTH = np.cumsum([0, 0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30])
"""In a leap year, indexed by month from 1."""
_LEAP_DAY = 60
_WEEKLY_VARIANCE_SHARE = 0.15
"""The day of the week explains more than this share of the day-to-day variance of prices with a weekly pattern."""


@dataclass(frozen=True)
class PriceCalendar:
    days: pd.DatetimeIndex
    """The local dates that have prices, in order."""
    prices: np.ndarray
    """The price of a kWh, with a row for each of `days` and a column for each minute. NaN where there is none."""
    has_year: bool
    """Whether the year of `days`, and so their weekdays, is known."""

    @classmethod
    def from_intervals(cls, starts: np.ndarray, minutes: np.ndarray, prices: np.ndarray, has_year: bool) -> Self:
        """Build from local start times and durations. Overlaps, as in the repeated autumn hour, are averaged."""
        elapsed = np.arange(minutes.sum()) - np.repeat(np.cumsum(minutes) - minutes, minutes)
        times = np.repeat(starts.astype("M8[m]").astype(np.int64), minutes) + elapsed
        day_numbers, minute = np.divmod(times, MINUTES_PER_DAY)
        days, day_index = np.unique(day_numbers, return_inverse=True)
        cells, size = day_index * MINUTES_PER_DAY + minute, len(days) * MINUTES_PER_DAY
        sums, counts = np.bincount(cells, np.repeat(prices, minutes), size), np.bincount(cells, minlength=size)
        means = np.divide(sums, counts, out=np.full(size, np.nan), where=counts > 0)
        return cls(pd.DatetimeIndex(days.astype("M8[D]")), means.reshape(-1, MINUTES_PER_DAY), has_year)

    def get_prices(self, clock: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return the mean price over each time step of `clock`; NaN where the file has none."""
        dates = np.column_stack([clock[name] for name in ("month", "day_of_month", "day_of_week")]).astype(int)
        unique_dates, date_index = np.unique(dates, axis=0, return_inverse=True)
        table = np.array([self._get_day(*date) for date in unique_dates.tolist()]).reshape(-1, MINUTES_PER_DAY)
        starts = 60 * clock["hour"].astype(int) + clock["minute"]
        minutes = np.minimum(starts[:, None] + np.arange(_infer_step(starts)), MINUTES_PER_DAY - 1)
        return np.asarray(table[date_index[:, None], minutes].mean(axis=1).round(12))

    def misplaces_weekends(self, clock: Mapping[str, np.ndarray]) -> bool:
        """Whether prices without a year have a weekly pattern whose cheapest day is a working day in `clock`."""
        if self.has_year or len(self.days) < 56:
            return False
        daily = pd.DataFrame(self.prices).mean(axis=1)
        residuals = (daily - daily.rolling(7, center=True).median()).dropna()
        residuals = residuals.clip(*residuals.quantile([0.02, 0.98]))
        by_weekday = residuals.groupby(residuals.index % 7)
        if residuals.std() < 1e-9 or by_weekday.transform("mean").var() < _WEEKLY_VARIANCE_SHARE * residuals.var():
            return False
        cheapest_days = self._day_of_year[int(by_weekday.mean().idxmin()) :: 7]
        weekdays = clock["day_of_week"][np.isin(_get_day_of_year(clock["month"], clock["day_of_month"]), cheapest_days)]
        return bool(weekdays.size and (weekdays < 5).mean() > 0.1)

    @cached_property
    def _day_of_year(self) -> np.ndarray:
        return _get_day_of_year(self.days.month.to_numpy(), self.days.day.to_numpy())

    def _get_day(self, month: int, day: int, weekday: int) -> np.ndarray:
        """Return a day's prices by minute. Only the file's incomplete first or last day is completed from another."""
        prices = np.full(MINUTES_PER_DAY, np.nan)
        for index in self._rank_days(month, day, weekday):
            prices = np.where(np.isnan(prices), self.prices[index], prices)
            if 0 < index < len(self.days) - 1 or not np.isnan(prices).any():
                break
        return prices

    def _rank_days(self, month: int, day: int, weekday: int) -> list[int]:
        """Return the indices of the days that may stand for a date, best first.

        The same date on the same weekday is best. Then comes the nearest day with that weekday, preferably in the same
        month and in the latest year. A file of less than a week may offer only another working day or weekend day.
        """
        target = int(_get_day_of_year(month, day))
        distances = np.abs((self._day_of_year - target + 183) % 366 - 183)
        same_date = distances == (target == _LEAP_DAY and distances.min() > 0)
        if not self.has_year:
            return list(np.flatnonzero(same_date))
        weekdays = self.days.day_of_week.to_numpy()
        # Seven days away is the neighbouring week of the same calendar: that would hide a day which the file lacks.
        # Only 29 February may need it, to stay in its month.
        max_distance = 6 + (target == _LEAP_DAY) if same_date.any() else 3
        usable = (weekdays == weekday) & (distances <= max_distance)
        if not usable.any() and same_date.any():
            usable = ((weekdays >= 5) == (weekday >= 5)) & (distances <= 6)
        order = np.lexsort((distances, -self.days.year.to_numpy(), self.days.month != month, distances > 0))
        return list(order[usable[order]])


def _get_day_of_year(month: np.ndarray | int, day: np.ndarray | int) -> np.ndarray:
    return np.asarray(_DAYS_BEFORE_MONTH[month] + day)


def _infer_step(starts: np.ndarray) -> int:
    """Return the minutes of a step, if `starts` are a day or more of regular steps. Otherwise they are instants: 1."""
    steps = np.diff(starts) % MINUTES_PER_DAY
    step = int(np.median(steps)) if len(steps) >= 23 else 1
    return step if 1 < step <= 60 and (steps == step).mean() > 0.9 else 1
