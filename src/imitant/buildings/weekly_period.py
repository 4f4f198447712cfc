"""A period that recurs each week, such as a tariff's peak or a building's opening hours."""

import calendar
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import Field, field_validator

from imitant.core.settings import Settings

DayName = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
Hour = Annotated[float, Field(ge=0, le=24)]
Month = Annotated[int, Field(ge=1, le=12)]

DAY_NAMES: tuple[str, ...] = get_args(DayName)
_DAY_GROUPS = {"weekdays": (0, 1, 2, 3, 4), "weekends": (5, 6), "all": tuple(range(7))}


class WeeklyPeriod(Settings):
    hours: tuple[Hour, Hour] = (0, 24)
    """From when until when, on the building's clock. `[22, 6]` runs over midnight."""
    days: Literal["weekdays", "weekends", "all"] | list[DayName] = "all"
    """`weekdays` are Monday to Friday, holidays included; or `weekends`, `all`, or a list such as
    `[monday, saturday]`."""
    months: list[Month] | None = None
    """The months in which it holds, as in `[6, 7, 8]`. By default all."""

    @field_validator("days", mode="before")
    @classmethod
    def _normalize_days(cls, days: Any) -> Any:
        """Accept day names in any letter case, their three-letter abbreviations, and one name without a list."""
        if isinstance(days, str) and days.lower() in _DAY_GROUPS:
            return days.lower()
        full_names = {key: name for name in DAY_NAMES for key in (name, name[:3])}
        names = [full_names.get(str(day).lower()) for day in (days if isinstance(days, list | tuple) else [days])]
        if not names or None in names:
            raise ValueError("write weekdays, weekends, all, or a list of day names such as [monday, saturday]")
        return [name for name in DAY_NAMES if name in names]

    @property
    def day_indices(self) -> tuple[int, ...]:
        """The period's days of the week, with Monday as 0."""
        return _DAY_GROUPS[self.days] if isinstance(self.days, str) else tuple(map(DAY_NAMES.index, self.days))

    def holds(self, clock: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return whether each time is in the period. `days` and `months` apply to that time's own date."""
        (start, end), time = self.hours, clock["hour"] + clock["minute"] / 60
        within = (start <= time) & (time < end) if start <= end else (start <= time) | (time < end)
        in_month = np.isin(clock["month"], self.months or range(1, 13))
        return np.asarray(within & in_month & np.isin(clock["day_of_week"], self.day_indices))

    def in_words(self) -> str:
        start, end = (f"{round(60 * hour) // 60:02}:{round(60 * hour) % 60:02}" for hour in self.hours)
        names = self.days if isinstance(self.days, str) else ", ".join(f"{day.title()}s" for day in self.days)
        days = "every day" if self.days == "all" else f"on {names}"
        months = f" in {', '.join(calendar.month_abbr[month] for month in self.months)}" if self.months else ""
        return f"{days} from {start} to {end}{months}"
