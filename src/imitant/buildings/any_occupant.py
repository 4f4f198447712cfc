"""What a raised `occupancy_threshold` bought: a policy's cost when the band is also held for every occupant."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from imitant.buildings.building import Building
from imitant.buildings.description import BuildingDescription
from imitant.buildings.energyplus.messages import Chunk, EpisodeSpec
from imitant.buildings.objective import Accounts
from imitant.buildings.programmes import NoSuchController, Programme, Timeclock, clock_setpoints
from imitant.buildings.timetable import is_occupied
from imitant.core.progress import progress


def compute_any_occupant_cost(building: Building, episodes: Sequence[Chunk], specs: Sequence[EpisodeSpec]) -> float:
    """Replay each episode's actions, corrected by `hold_band_below_threshold`, and return the mean cost.

    `specs` are those of `episodes`, and cover the task's whole period.
    """
    description, lead_hours = building.description, _get_timeclock_lead(building)
    costs = []
    for episode, spec in zip(episodes, specs, strict=True):
        actions = _expand_to_time_steps(episode.steps.actions, description)
        corrected, readings = hold_band_below_threshold(actions, description, lead_hours), episode.readings
        if not np.array_equal(corrected, actions):
            with progress(f"Holding the band for every occupant of {building.settings.id}") as on_progress:
                readings = building.simulate([(Programme(description, corrected), spec)], on_progress)[0].readings
        assert readings
        costs.append(Accounts(description).cost(readings).sum())
    return float(np.mean(costs))


def hold_band_below_threshold(actions: np.ndarray, description: BuildingDescription, lead_hours: float) -> np.ndarray:
    """Return `actions`, one for each time step, with set-points inside the band while a zone's occupancy is above 0
    and not above the threshold, and for `lead_hours` before. Other actuators then take the model's own values."""
    timetable, channels = description.timetable, description.actions.channels
    is_ignored = is_occupied(timetable.occupancy, 0) & ~timetable.occupied
    ignored_only = replace(description, timetable=replace(timetable, occupied=is_ignored))
    heating, cooling = clock_setpoints(ignored_only, lead_hours, lead_hours)
    required = description.actions.channel_values(heating, cooling, timetable.schedules)
    # `clock_setpoints` gives a single set-point a value at all times.
    has_pair = [not zone.has_single_setpoint for zone in description.zones]
    is_running = ((np.isfinite(heating) & has_pair) | np.isfinite(cooling) | is_ignored).any(axis=1)
    original = np.array([description.actions.values(action) for action in actions])
    values = original.copy()
    for index, channel in enumerate(channels):
        if channel.role in ("heating", "cooling"):
            select_stricter = np.maximum if channel.role == "heating" else np.minimum
            values[:, index] = select_stricter(values[:, index], required[:, index])
        else:
            mask = is_ignored[:, channel.zones].any(axis=1) if channel.zones else is_running
            np.copyto(values[:, index], required[:, index], where=mask & np.isfinite(required[:, index]))
    # Where a corrected set-point enters the dead band, the other one gives way.
    for heating_index, cooling_index, gap in description.actions.dead_bands:
        is_lowered = values[:, cooling_index] < original[:, cooling_index]
        ceiling = np.where(is_lowered, values[:, cooling_index] - gap, np.inf)
        values[:, heating_index] = np.minimum(values[:, heating_index], ceiling)
    is_changed, corrected = (values != original).any(axis=1), actions.copy()
    corrected[is_changed] = description.actions.nearest(values)[is_changed]
    return corrected


def _expand_to_time_steps(actions: np.ndarray, description: BuildingDescription) -> np.ndarray:
    """Under Sinergym's objective, the first action takes effect at the second time step."""
    if description.settings.is_benchmark:
        return np.concatenate([actions[:1], actions[:-1]])
    return np.repeat(actions, description.interval, axis=0)


def _get_timeclock_lead(building: Building) -> float:
    """Return 0 for a building with an actuator that a timeclock cannot set."""
    try:
        timeclock = building.controller("timeclock")
    except NoSuchController:
        return 0.0
    assert isinstance(timeclock, Timeclock)
    return timeclock.lead
