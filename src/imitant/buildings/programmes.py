"""Controllers that go by the calendar alone: the building's own schedules, and a timeclock."""

from functools import cached_property

import numpy as np

from imitant.buildings.description import BuildingDescription
from imitant.core.errors import ImitantError
from imitant.policies.policy import MemorylessPolicy


class NoSuchController(ImitantError):
    """A simple controller has no value for one of a building's actuators."""


class Programme(MemorylessPolicy):
    """An action for each time step of the period. The simulation looks it up by the step."""

    def __init__(self, description: BuildingDescription, actions: np.ndarray) -> None:
        super().__init__(description.interface)
        names, self.actions = description.interface.observation_names, actions
        self.clock = {
            names.index(name): column for name, column in description.timetable.clock.items() if name in names
        }

    @cached_property
    def _steps(self) -> dict[tuple[int, ...], int]:
        return {time: step for step, time in enumerate(zip(*(c.tolist() for c in self.clock.values()), strict=True))}

    def act(self, observations: np.ndarray, deterministic: bool) -> np.ndarray:
        """Outside a simulation it is looked up by the observed time, which in Sinergym's observations is the hour."""
        times = observations[:, list(self.clock)].astype(int).tolist()
        if unknown := [time for time in times if tuple(time) not in self._steps]:
            raise ImitantError(f"This controller goes by the calendar, and its period has no time {unknown[0]}.")
        return self.actions[[self._steps[tuple(time)] for time in times]]


class OwnSchedules(Programme):
    """The building as it is. The simulation sets nothing, and records the actions nearest to what the model did."""

    def __init__(self, description: BuildingDescription) -> None:
        timetable, actions = description.timetable, description.actions
        values = actions.channel_values(timetable.heating, timetable.cooling, timetable.schedules)
        super().__init__(description, actions.nearest(np.nan_to_num(values, posinf=np.inf, neginf=-np.inf)))


class Timeclock(Programme):
    """The comfort band's edges from `lead` hours before a zone is occupied until it is vacated, else set back."""

    def __init__(self, description: BuildingDescription, lead: float, deep: bool = True) -> None:
        super().__init__(description, actions_for(description, *clock_setpoints(description, lead, lead, deep)))
        self.lead, self.deep = lead, deep


def clock_setpoints(
    description: BuildingDescription, heating_lead: float, cooling_lead: float, deep: bool = True
) -> list[np.ndarray]:
    """A timeclock's heating and cooling set-points, for each step and zone. Infinity stands for the limit.

    It sets back to the limits if it is `deep`, and otherwise as far as the building's own schedules ever do.
    """
    timetable, sides = description.timetable, []
    for sign, edge, own, lead in (
        (1, timetable.low, timetable.heating, heating_lead),
        (-1, timetable.high, timetable.cooling, cooling_lead),
    ):
        reach = round(lead * timetable.steps_per_hour) + description.interval - 1
        rest = -np.inf if deep else np.minimum((sign * own).min(axis=0), (sign * edge).min(axis=0))
        sides.append(sign * _highest_ahead(np.where(timetable.occupied, sign * edge, rest), reach))
    # A single set-point cannot be set back both ways. It stays the model's own, within the band while occupied.
    single = [zone for channel in description.actions.channels if channel.role == "single" for zone in channel.zones]
    own, low, high = (values[:, single] for values in (timetable.heating, timetable.low, timetable.high))
    sides[0][:, single] = np.where(timetable.occupied[:, single], own.clip(low, high), own)
    return sides


def actions_for(description: BuildingDescription, heating: np.ndarray, cooling: np.ndarray) -> np.ndarray:
    """The actions nearest to each zone's set-points. Other schedules keep the model's own values."""
    actions = description.actions
    values = actions.channel_values(heating, cooling, description.timetable.schedules)
    if unknown := [name for name, column in zip(actions.names, values.T, strict=True) if np.isnan(column).any()]:
        raise NoSuchController(f"A timeclock sets thermostats, and has no value for {unknown[0]}.")
    if actions.calendar_limits:
        values = values.clip(*actions.get_step_limits(description.timetable))
    return actions.nearest(values)


def _highest_ahead(values: np.ndarray, steps: int) -> np.ndarray:
    highest = values.copy()
    for shift in range(1, steps + 1):
        np.maximum(highest[:-shift], values[shift:], out=highest[:-shift])
    return highest
