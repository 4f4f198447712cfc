"""Stress tests: a winter and a summer week, played again with faulty sensors and in another climate."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from imitant.buildings.building import Building
from imitant.buildings.description import BuildingDescription
from imitant.buildings.energyplus.messages import Chunk, EpisodeSpec
from imitant.buildings.measures import measure
from imitant.buildings.periods import Period, in_season
from imitant.core.interface import Interface
from imitant.policies.guard import RowFunction
from imitant.policies.policy import Actor, Context, Policy

WEEKS = {"winter": (1, 15), "summer": (7, 15)}
FIGURES = ("cost", "unmet_hours")

type Fault = dict[int, float]
"""What some columns of the observation read, whatever the truth is."""


class Faulty(Policy):
    """Another policy, behind sensors with a fault."""

    def __init__(self, policy: Policy, fault: Fault) -> None:
        super().__init__(policy.interface)
        self.policy, self.fault, self.remembers = policy, fault, policy.remembers

    def step(self, observations: np.ndarray, state: Any, context: Context) -> tuple[np.ndarray, Any]:
        read = observations.copy()
        read[:, list(self.fault)] = list(self.fault.values())
        return self.policy.decide(read, state, context)

    def quick_step(self, deterministic: bool) -> RowFunction:
        choose = Actor(self.policy, deterministic).row_by_row()
        return lambda row: choose([self.fault.get(column, value) for column, value in enumerate(row)])


def season_weeks(description: BuildingDescription) -> dict[str, Period]:
    """A week of each season that the period has: as whole as can be, and nearest to its date in `WEEKS`.

    The two dates are swapped where the summer has January and not July.
    """
    days = description.timetable.days
    month, day = np.array([(date.month, date.day) for date in days]).T
    ahead, numbers = np.arange(len(days))[:, None] + np.arange(7), [date.toordinal() for date in days]
    follows, weeks = np.append(numbers, [0] * 6)[ahead] - np.array(numbers)[:, None] == np.arange(7), {}
    months, month_days = np.array(list(WEEKS.values())).T
    is_summer = in_season(months, month_days, description.bands.summer_days)
    dates = reversed(WEEKS.values()) if is_summer[0] and not is_summer[1] else WEEKS.values()
    for season, (first_month, first_day) in zip(WEEKS, dates, strict=True):
        within = in_season(month, day, description.bands.summer_days) == (season == "summer")
        if within.any():
            lengths = (follows & np.append(within, [False] * 6)[ahead]).cumprod(axis=1).sum(axis=1)
            start = np.lexsort((np.abs(31 * (month - first_month) + day - first_day), -lengths))[0]
            weeks[season] = days[start], days[start + lengths[start] - 1]
    return weeks


class StressTests:
    """Only a policy that can be exported meets the faults. Any other goes by the calendar, or is the user's code."""

    def __init__(self, policy: Policy, building: Building, seed: int) -> None:
        self.description = description = building.description
        weeks = [EpisodeSpec(seed, days, "scoring", metered=True) for days in season_weeks(description).values()]
        self.zone, faults = _faults(description, building.get_compatible_interface(policy.interface))
        if policy.kind and not policy.guard:
            policy = policy.guarded(building.guard(None, policy.interface))
        players = {"healthy": policy} | {name: Faulty(policy, f) for name, f in faults.items() if f and policy.kind}
        self.cases = {name: [(player, week) for week in weeks] for name, player in players.items()}
        if description.other_weather:
            self.cases["other_climate"] = [(policy, replace(week, weather="other_climate")) for week in weeks]
        self.runs = [run for runs in self.cases.values() for run in runs]

    def results(self, episodes: Sequence[Chunk]) -> dict[str, Any]:
        """From the episodes of `runs`."""
        totals = [measure(episode.readings, self.description).totals for episode in episodes if episode.readings]
        sums = np.array([[week[key] for key in FIGURES] for week in totals]).reshape(len(self.cases), -1, 2).sum(axis=1)
        periods = [spec.period for _, spec in self.cases["healthy"]]
        days = sum(first <= day <= last for first, last in periods for day in self.description.timetable.days)
        cases = {
            name: dict(zip(FIGURES, row, strict=True)) for name, row in zip(self.cases, sums.tolist(), strict=True)
        }
        return {"days": days, "zone": self.zone} | cases


def _faults(description: BuildingDescription, interface: Interface) -> tuple[str, dict[str, Fault]]:
    """The zone whose sensor fails, which is the largest with people that has one, and each fault by name."""
    zones, timetable, names = description.zones, description.timetable, interface.observation_names
    indices = {name.casefold(): index for index, name in enumerate(names)}
    columns = [
        [
            indices[name.casefold()]
            for name, sensor in description.observations.sensors.items()
            if re.fullmatch(r"Zone (Mean |Thermostat )?(Air|Operative) Temperature", sensor[1])
            and sensor[-1].upper() == zone.name.upper()
        ]
        for zone in zones
    ]
    zone = max(range(len(zones)), key=lambda n: (bool(columns[n]), not timetable.occupied[:, n].all(), zones[n].area))
    edges = np.array([timetable.low[:, zone], timetable.high[:, zone]])
    edges = edges[np.isfinite(edges) & (timetable.occupied[:, zone] | ~timetable.occupied[:, zone].any())]
    vacant = {
        r".*_hours_until_occupied": description.settings.lookahead_hours,
        r".*_hours_until_vacant|.*(?<!until)_occupied|.*people_occupant.*": 0,
    }
    return zones[zone].name, {
        "failed_sensor": dict.fromkeys(columns[zone], np.nan),
        "stuck_sensor": dict.fromkeys(columns[zone], float(edges.mean())) if edges.size else {},
        "dead_occupancy": {
            column: value
            for column, name in enumerate(names)
            for pattern, value in vacant.items()
            if re.fullmatch(pattern, name)
        },
    }
