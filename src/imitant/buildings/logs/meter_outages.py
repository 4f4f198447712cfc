"""Dead meters: a constant reading on days when the plant evidently ran.

A constant reading alone proves nothing, since a boiler is off all summer. A day is evidence of an outage if the zones
were conditioned as on other days of similar weather, and on those days the meter recorded consumption.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from imitant.buildings.logs.roles import METERS
from imitant.buildings.logs.runs import find_runs

MIN_OUTAGE_SECONDS = 24 * 3600
CONCLUSIVE_DAYS, SEASON_DAYS = 5, 60
CANDIDATE_COUNT = 40
"""The number of days with a lower load, and with a higher one, that are searched for reference days."""
MIN_REFERENCE_DAYS, MAX_REFERENCE_DAYS = 3, 7
LOAD_TOLERANCE = 2.0
"""Reference days whose indoor-outdoor difference is further off than this, in K, are an extrapolation."""
PROFILE_TOLERANCE = 0.7
"""The RMS difference in K up to which two days have the same hourly zone temperatures."""
SETPOINT_TOLERANCE = 0.75
"""The distance in K within which a zone is at its set-point."""
MIN_ACTIVITY = 0.15
"""The fraction of the upper quartile of a meter's daily activity below which a day counts as idle."""
BALANCE_LOAD = 5.0
"""A typical indoor-outdoor difference in K at which a building needs neither heating nor cooling."""

type Quantities = Mapping[str, Mapping[str, np.ndarray]]


@dataclass(frozen=True)
class DailyConditions:
    """The indoor and outdoor conditions of each calendar day of a log."""

    day_index: np.ndarray
    """The day of each row."""
    row_counts: np.ndarray
    is_weekend: np.ndarray
    load: np.ndarray
    """The mean zone temperature minus the outdoor temperature."""
    zone_means: np.ndarray
    hourly_profile: np.ndarray
    held_side: np.ndarray
    """1 if the zones stayed at the heating set-point, -1 at the cooling set-point, and 0 at neither or both."""
    held_fraction: np.ndarray
    """The fraction of the day that the zones were at either set-point."""
    violation: np.ndarray
    """The mean distance in K by which the zones were outside their set-points."""

    @classmethod
    def from_quantities(cls, quantities: Quantities, times: np.ndarray) -> Self:
        days, day_index = np.unique(times.astype("M8[D]"), return_inverse=True)
        zone, outdoor, single, heating, cooling = (
            pd.DataFrame(dict(quantities[role]), range(len(times))).mean(axis=1).astype(float)
            for role in ("zone_temperature", "outdoor_temperature", "setpoint", "heating_setpoint", "cooling_setpoint")
        )
        below, above = heating.fillna(single) - zone, zone - cooling.fillna(single)
        columns = {
            "load": zone - outdoor,
            "heating": below.abs() < SETPOINT_TOLERANCE,
            "cooling": above.abs() < SETPOINT_TOLERANCE,
            "violation": below.clip(0).fillna(0) + above.clip(0).fillna(0),
        }
        daily = pd.DataFrame(columns).groupby(day_index).mean()
        hours = pd.DatetimeIndex(times).hour
        return cls(
            day_index,
            np.bincount(day_index),
            ~np.is_busday(days),
            daily["load"].to_numpy(),
            pd.DataFrame(dict(quantities["zone_temperature"])).groupby(day_index).mean().to_numpy(),
            zone.groupby([day_index, hours]).mean().unstack().to_numpy(),
            (daily["heating"] > 0.25).to_numpy(int) - (daily["cooling"] > 0.25).to_numpy(int),
            daily[["heating", "cooling"]].max(axis=1).to_numpy(),
            daily["violation"].to_numpy(),
        )

    def average_by_day(self, values: np.ndarray) -> np.ndarray:
        return pd.Series(values).groupby(self.day_index).mean().to_numpy()

    def find_reference_days(self, day: int, candidates: np.ndarray) -> np.ndarray:
        """Return the `candidates` on which the zones were conditioned as on `day`, with the nearest load first."""
        squares = (self.hourly_profile[candidates] - self.hourly_profile[day]) ** 2
        hour_counts = np.isfinite(squares).sum(axis=1)
        same_profile = np.nansum(squares, axis=1) < PROFILE_TOLERANCE**2 * hour_counts
        same_side = (self.held_side[candidates] == self.held_side[day]) & (self.held_side[day] != 0)
        zone_difference = np.nan_to_num(np.abs(self.zone_means[candidates] - self.zone_means[day])).max(axis=1)
        matches = candidates[
            ((same_profile & (zone_difference < 1)) | (same_side & (zone_difference < 2.5)))
            & (self.violation[day] < self.violation[candidates] + 0.3)
            & (self.is_weekend[candidates] == self.is_weekend[day])
        ]
        return np.asarray(matches[np.argsort(np.abs(self.load[matches] - self.load[day]))[:MAX_REFERENCE_DAYS]])


def find_meter_outages(quantities: Quantities, times: np.ndarray, seconds: float) -> dict[str, np.ndarray]:
    """Return a mask of the dead readings of each meter.

    `quantities` has the columns of each role in °C and W, for rows at the local `times` that are `seconds` apart.
    Without a zone temperature and an outdoor temperature there is no evidence, and the result is empty.
    """
    meters = {name: watts for role in METERS for name, watts in quantities[role].items()}
    runs = {name: _find_constant_runs(watts, seconds) for name, watts in meters.items()}
    if not (any(runs.values()) and quantities["zone_temperature"] and quantities["outdoor_temperature"]):
        return {}
    conditions = DailyConditions.from_quantities(quantities, times)
    daily_power = {name: np.nan_to_num(conditions.average_by_day(watts)) for name, watts in meters.items()}
    total_power = np.sum(list(daily_power.values()), axis=0)
    return {
        name: _MeterHistory(watts, runs[name], conditions, total_power - daily_power[name]).find_outages()
        for name, watts in meters.items()
        if runs[name]
    }


def _find_constant_runs(watts: np.ndarray, seconds: float) -> list[np.ndarray]:
    """Return the rows of each long run. A meter with only two levels, such as a fan's, is only suspect at zero."""
    rows = np.flatnonzero(np.isfinite(watts))
    starts, lengths = find_runs(watts[rows])
    levels = watts[rows[starts]]
    is_suspect = (lengths * seconds >= MIN_OUTAGE_SECONDS) & (lengths >= 3)
    is_suspect &= (levels == 0) | (len(np.unique(levels)) > 2)
    return [rows[start : start + length] for start, length in zip(starts[is_suspect], lengths[is_suspect], strict=True)]


class _MeterHistory:
    """One meter's constant runs, and its activity: the daily mean distance from its lowest constant level."""

    def __init__(
        self, watts: np.ndarray, runs: list[np.ndarray], conditions: DailyConditions, other_power: np.ndarray
    ) -> None:
        self.runs, self.conditions, self.other_power = runs, conditions, other_power
        live = watts.copy()
        live[np.concatenate(runs)] = np.nan
        readings = live[np.isfinite(live)]
        self.watts, self.base_load = watts, np.quantile(readings, 0.01, method="lower") if readings.size else 0
        # The days of every constant run count as idle, so a meter that often rests is not declared dead.
        rest_level = min(watts[rows[0]] for rows in runs) if readings.size else 0
        self.activity = conditions.average_by_day(
            np.where(np.isnan(watts), np.nan, np.nan_to_num(np.abs(live - rest_level)))
        )
        active = self.activity[self.activity > 0]
        self.min_activity = MIN_ACTIVITY * np.quantile(active, 0.75) if active.size else np.inf
        days = np.flatnonzero(np.isfinite(self.activity + conditions.load))
        self.days_by_load = days[np.argsort(conditions.load[days])]
        self.sorted_loads = conditions.load[self.days_by_load]

    def find_outages(self) -> np.ndarray:
        mask = np.zeros(len(self.conditions.day_index), bool)
        for rows in self.runs:
            row_days = self.conditions.day_index[rows]
            days, row_counts = np.unique(row_days, return_counts=True)
            coverage = row_counts / self.conditions.row_counts[days]
            # A meter that rests at its standby power is no more suspect than one that rests at 0.
            is_abnormal = self.base_load > 0 and self.watts[rows[0]] != self.base_load
            days = days[(coverage >= (0.5 if is_abnormal else 0.8)) & np.isfinite(self.conditions.load[days])]
            evident = np.array(
                [day for day in days if self._is_plant_running(day, row_days[0], row_days[-1], is_abnormal)], int
            )
            min_count, min_fraction = (1, 0.25) if is_abnormal else (2, 0.5)
            # A run that is shorter than a season is one outage, even if most of its days were mild.
            required = min(min_fraction * len(days), CONCLUSIVE_DAYS if len(days) < SEASON_DAYS else np.inf)
            if len(evident) >= max(min_count, required):
                mask[rows] = True
                continue
            # A meter that dies in its idle season is dead only from when the plant starts.
            for cluster in np.split(evident, np.flatnonzero(np.diff(evident) > 4) + 1):
                if len(cluster) >= CONCLUSIVE_DAYS:
                    mask[rows[(row_days >= cluster[0]) & (row_days <= cluster[-1])]] = True
        return mask

    def _is_plant_running(self, day: int, first_day: int, last_day: int, is_abnormal: bool) -> bool:
        """Whether days outside the run, `first_day` to `last_day`, show that the meter should have moved on `day`.

        `is_abnormal` says that the meter has a base load, and that the run is at another level.
        """
        load = self.conditions.load
        position, reach = (
            np.searchsorted(self.sorted_loads, load[day]),
            CANDIDATE_COUNT + min(last_day - first_day, 366),
        )
        candidates = self.days_by_load[max(position - reach, 0) : position + reach]
        candidates = candidates[(candidates < first_day) | (candidates > last_day)]
        references = self.conditions.find_reference_days(day, candidates)
        # In mild weather a plant may idle for a few days by chance, so the reference days must be unanimous.
        is_mild = abs(load[day] - BALANCE_LOAD) < 3 * LOAD_TOLERANCE and not is_abnormal
        may_idle = is_mild and last_day - first_day <= CONCLUSIVE_DAYS
        active_count = (self.activity[references] > self.min_activity).sum()
        if len(references) < MIN_REFERENCE_DAYS or active_count < (1 if may_idle else 0.7) * len(references):
            return False
        expected = np.median(self.activity[references])
        # Another meter's plant may have taken over, as a second boiler or a heat pump does.
        if self.other_power[day] - self.other_power[references].max() > 0.1 * expected:
            return False
        if is_abnormal:
            return True
        held_fraction, reference_load = self.conditions.held_fraction, np.median(load[references])
        if held_fraction[day] < 0.6 * np.median(held_fraction[references]):
            return False
        # Extrapolate only towards harsher weather, in which the plant has more to do.
        is_harsher = (load[day] - reference_load) * (
            self.conditions.held_side[day] or reference_load - BALANCE_LOAD
        ) > 0
        return bool(is_harsher or abs(load[day] - reference_load) <= LOAD_TOLERANCE)
