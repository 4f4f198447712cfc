"""A timeclock with settings of its own for each month, and the search for them.

Months hardly affect each other, so one simulated year tries a setting in all twelve. Every trial meets the same
weather, so a difference of a thousandth of the cost is still a real one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from imitant.buildings.baselines import TRAINING_PEAK_RATIO, get_schedule_totals, training_year, tuned_timeclock
from imitant.buildings.building import Building
from imitant.buildings.description import BuildingDescription
from imitant.buildings.energyplus.messages import Chunk
from imitant.buildings.measures import measure
from imitant.buildings.programmes import Programme, actions_for, clock_setpoints
from imitant.core.trajectories import Trajectories

type Change = dict[str, float]

SMALLEST_GAIN = 1e-4
"""As a share of a month's return. Less can be the trace of a change in the month before."""
ROUNDS: tuple[Sequence[Change], ...] = (
    ({"precool_hours": 1, "precool_degrees": 3}, {"precool_hours": 2, "precool_degrees": 1.5}),
    ({"cooling_lead": 0}, {"cooling_lead": 1}, {"cooling_lead": 2}),
    ({"heating_lead": 0}, {"heating_lead": 0.5}, {"heating_lead": 2}),
)
"""The changes that each round tries. What saves money comes first, so that comfort can be bought with it."""


@dataclass(frozen=True)
class MonthSettings:
    heating_lead: float
    cooling_lead: float
    precool_hours: float = 0
    """For this long before the price rises, occupied zones are cooled further, within their band."""
    precool_degrees: float = 0

    def actions(self, description: BuildingDescription) -> np.ndarray:
        timetable = description.timetable
        heating, cooling = clock_setpoints(description, self.heating_lead, self.cooling_lead)
        later = np.roll(timetable.prices, -round(self.precool_hours * timetable.steps_per_hour))
        precooling = (later > timetable.prices)[:, None] & timetable.occupied
        deeper = np.maximum(cooling - self.precool_degrees, timetable.low)
        return actions_for(description, heating, np.where(precooling, deeper, cooling))


type Trial = list[MonthSettings]
"""The settings of each month."""


class MonthlySearch:
    """A month takes the trial with the best return, unless it costs more or has more unmet hours than the timeclock,
    or its peak is too far above the year's under `schedule`."""

    def __init__(self, building: Building, seed: int, changes: Sequence[Change]) -> None:
        """It tries the first changes at once, so that they share the cores with the timeclock's own year."""
        description, lead = building.description, tuned_timeclock(building).lead
        months, self.month_of = np.unique(description.timetable.months, return_inverse=True)
        self.spec, self.steps = training_year(description, seed), 0
        self.best = [MonthSettings(lead, lead)] * len(months)
        trials = self._trials(changes)
        timeclock, *years = self._play(building, [self.best, *trials])
        self.returns, *self.limits = self._figures(description, timeclock)
        schedule_peak_kw = get_schedule_totals(building, training_year(description, 0))["peak_kw"]
        self.limits[-1] = np.maximum(self.limits[-1], TRAINING_PEAK_RATIO * schedule_peak_kw)
        self._keep_better(description, trials, years)

    def try_changes(self, building: Building, changes: Sequence[Change]) -> None:
        trials = self._trials(changes)
        self._keep_better(building.description, trials, self._play(building, trials))

    def _trials(self, changes: Sequence[Change]) -> list[Trial]:
        trials = ([replace(month, **change) for month in self.best] for change in changes)
        return [trial for trial in trials if trial != self.best]

    def _keep_better(self, description: BuildingDescription, trials: Sequence[Trial], years: Sequence[Chunk]) -> None:
        for trial, year in zip(trials, years, strict=True):
            returns, *figures = self._figures(description, year)
            allowed = (np.array(figures) <= self.limits).all(axis=0)
            better = allowed & (returns > self.returns + SMALLEST_GAIN * np.abs(self.returns))
            self.returns = np.where(better, returns, self.returns)
            self.best = [new if taken else old for taken, new, old in zip(better, trial, self.best, strict=True)]

    def demonstration(self, description: BuildingDescription) -> Trajectories:
        """What the best settings do, beside the observations of a trial. Only the timetable's columns explain it."""
        return replace(self.episode, actions=self._actions(description, self.best)[:: description.interval])

    def _actions(self, description: BuildingDescription, months: Trial) -> np.ndarray:
        plans = {settings: settings.actions(description) for settings in set(months)}
        return np.concatenate([plans[settings][self.month_of == month] for month, settings in enumerate(months)])

    def _play(self, building: Building, trials: Sequence[Trial]) -> list[Chunk]:
        programmes = (Programme(building.description, self._actions(building.description, trial)) for trial in trials)
        return building.simulate([(programme, self.spec) for programme in programmes])

    def _figures(self, description: BuildingDescription, year: Chunk) -> list[np.ndarray]:
        """Every month's return, cost, unmet hours and peak kW in a trial."""
        assert year.readings
        by_step, self.episode = measure(year.readings, description).by_step, year.steps
        self.steps += len(year.steps)
        returns = np.bincount(self.month_of[:: description.interval], year.steps.rewards)
        peaks = np.zeros(len(returns))
        np.maximum.at(peaks, self.month_of, year.readings.bought * description.timetable.steps_per_hour)
        sums = (
            np.bincount(self.month_of, by_step[key]) for key in ("cost", "unmet_hours", "unmet_hours_without_people")
        )
        return [returns, *sums, peaks]
