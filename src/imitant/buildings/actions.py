"""What a policy sets in a building, within which limits, and how an action becomes set-points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal

import numpy as np
from gymnasium.spaces import Box, Discrete

from imitant.buildings.energyplus.exchange import Actuator
from imitant.buildings.settings import BuildingSettings
from imitant.buildings.timetable import Band, Timetable, is_occupied
from imitant.buildings.zones import Zone, label
from imitant.core.errors import ImitantError, suggest
from imitant.core.spaces import RowSpace, bounds
from imitant.policies.calendar_limits import CALENDAR_COLUMNS, CalendarLimits

HEATING_LIMITS, COOLING_LIMITS = (12.0, 24.0), (21.0, 32.0)
DEAD_BAND = 1.0
NEARLY_VACANT = 0.15
"""A fraction of a zone's peak head count."""
# Where no discrete action has both set-points right, the cooling one matters more: it is the one that
# internal gains push against in every season.
COOLING_PRIORITY = 10.0

type Role = Literal["heating", "cooling", "single", "other"]
"""A thermostat's heating or cooling set-point, its one set-point for both, or anything else."""


@dataclass(frozen=True)
class Channel:
    """One value that a policy sets."""

    name: str
    role: Role
    zones: tuple[int, ...]
    """The zones whose thermostats follow it."""
    actuators: tuple[Actuator, ...]


@dataclass(frozen=True)
class Actions:
    channels: tuple[Channel, ...]
    space: RowSpace
    choices: np.ndarray | None = None
    """Where actions are numbered, the value that each gives to each channel."""
    dead_bands: tuple[tuple[int, int, float], ...] = ()
    """A heating channel, its cooling channel, and the least gap between them."""
    calendar_limits: CalendarLimits | None = None
    """For a fitted building: the values for which its log is evidence."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels)

    @cached_property
    def _limits(self) -> list[list[float]]:
        return [edge.tolist() for edge in bounds(self.space)]

    def values(self, action: np.ndarray) -> list[float]:
        """The value of each channel. This runs at every step, where plain Python is quicker than NumPy."""
        if self.choices is not None:
            return list(self.choices[action].tolist())
        lows, highs = self._limits
        asked = action.astype(self.space.dtype, copy=False).tolist()
        values = [low if x < low else high if x > high else x for x, low, high in zip(asked, lows, highs, strict=True)]
        for heating, cooling, gap in self.dead_bands:
            if values[cooling] < values[heating] + gap:
                values[cooling] = min(values[heating] + gap, highs[cooling])
                values[heating] = values[cooling] - gap
        return values

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """For each row of channel values, the action that comes closest."""
        if self.choices is None:
            return np.asarray(values.clip(*bounds(self.space)).astype(self.space.dtype))
        weights = [COOLING_PRIORITY if channel.role == "cooling" else 1.0 for channel in self.channels]
        within = values.clip(self.choices.min(axis=0), self.choices.max(axis=0))
        return np.asarray(np.argmin([np.abs(within - choice) @ weights for choice in self.choices], axis=0))

    def get_step_limits(self, timetable: Timetable) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest value of each channel at each step: `calendar_limits`, and the schedule's own."""
        assert self.calendar_limits
        rows = self.calendar_limits.get_rows([timetable.clock[name] for name in CALENDAR_COLUMNS])
        scheduled = self.channel_values(timetable.heating, timetable.cooling, {})
        lower, upper = self.calendar_limits.lower[rows], self.calendar_limits.upper[rows]
        return np.minimum(lower, scheduled), np.maximum(upper, scheduled)

    def channel_values(self, heating: np.ndarray, cooling: np.ndarray, others: dict[str, np.ndarray]) -> np.ndarray:
        """From the set-points that each zone wants, step by step. Zones that share a channel get the strictest.

        A channel that is neither a thermostat's nor among the `others` is NaN.
        """
        columns = []
        for channel in self.channels:
            if channel.role == "other":
                columns.append(others.get(channel.actuators[0][2].upper(), np.full(len(heating), np.nan)))
                continue
            low, high = heating[:, channel.zones].max(axis=1), cooling[:, channel.zones].min(axis=1)
            columns.append(high if channel.role == "cooling" else low)
        return np.stack(columns, axis=1)


def comfort_edges(timetable: Timetable) -> np.ndarray:
    """For each zone, the highest lower edge and the lowest upper edge that its band has while it is occupied."""
    low = timetable.low.max(axis=0, where=timetable.occupied, initial=-np.inf)
    return np.array([low, timetable.high.min(axis=0, where=timetable.occupied, initial=np.inf)])


def thermostat_actions(
    settings: BuildingSettings, zones: Sequence[Zone], year: Timetable, schedule_types: dict[str, str]
) -> Actions:
    """The actions of a model file: set-points for each zone or group, and any schedules that the user names."""
    channels: list[Channel] = []
    limits: list[Band] = []
    dead_bands = []
    for name, members in _groups(settings.groups, zones):
        found = _channels(name, members, zones, year)
        if {"heating", "cooling"} <= {channel.role for channel in found}:
            narrowest = (year.high[:, members] - year.low[:, members]).min()
            gap = np.clip(narrowest, 0, DEAD_BAND) if settings.dead_band is None else settings.dead_band
            dead_bands.append((len(channels), len(channels) + 1, float(gap)))
        channels += found
        limits += [_limits(channel, settings, year) for channel in found]
    for name, span in settings.actuators.items():
        actuator = schedule_types[name.upper()], "Schedule Value", name
        channels.append(Channel(label(name), "other", (), (actuator,)))
        limits.append(span)
    if not channels:
        raise ImitantError("The model's thermostats are never on: their control type schedules are 0 throughout.")
    for heating, cooling, gap in dead_bands:
        if limits[heating][0] + gap > limits[cooling][1]:
            raise ImitantError(f"heating_limits and cooling_limits leave no room for a dead band of {gap:g}.")
    low, high = np.array(limits, np.float32).T
    continuous = Actions(tuple(channels), Box(low, high), None, tuple(dead_bands))
    if not settings.discrete:
        return continuous
    if settings.discrete is True:
        wanted = _levels(continuous, year)
    else:
        pairs = np.repeat(np.array(settings.discrete)[..., None], len(zones), axis=2)
        wanted = continuous.channel_values(pairs[:, 0], pairs[:, 1], {})
    choices = np.array([continuous.values(row) for row in wanted]).round(2)
    return Actions(tuple(channels), Discrete(len(choices)), choices)


def _groups(groups: dict[str, list[str]], zones: Sequence[Zone]) -> Iterator[tuple[str, list[int]]]:
    owners: dict[int, str] = {}
    for group, patterns in groups.items():
        for pattern in patterns:
            upper = pattern.upper()
            members = [
                n for n, zone in enumerate(zones) if zone.name.upper() == upper or fnmatchcase(zone.name.upper(), upper)
            ]
            if not members:
                remedy = suggest(pattern, (zone.name for zone in zones))
                raise ImitantError(f"groups.{group} has {pattern!r}, which is no zone with a thermostat. {remedy}")
            for member in members:
                if owners.setdefault(member, group) != group:
                    raise ImitantError(f"{zones[member].name} is in the groups {owners[member]} and {group}. Keep one.")
    names = [label(owners[n]) if n in owners else zone.label for n, zone in enumerate(zones)]
    if clash := {name for n, name in enumerate(names) if n not in owners} & set(map(label, groups)):
        raise ImitantError(f"The group {min(clash)} has the name of a zone outside it. Rename the group.")
    for name in dict.fromkeys(names):
        yield name, [n for n, other in enumerate(names) if other == name]


def _channels(name: str, members: list[int], zones: Sequence[Zone], year: Timetable) -> list[Channel]:
    heats, cools = (np.isfinite(side[:, members]).any(axis=0) for side in (year.heating, year.cooling))
    single = np.array([zones[member].has_single_setpoint for member in members]) & heats
    roles: list[tuple[Role, str, np.ndarray, tuple[str, ...]]] = [
        ("heating", "heating_setpoint", heats & ~single, ("Heating Setpoint",)),
        ("cooling", "cooling_setpoint", cools & ~single, ("Cooling Setpoint",)),
        ("single", "setpoint", single, ("Heating Setpoint", "Cooling Setpoint")),
    ]
    channels = []
    for role, suffix, has_role, controls in roles:
        if driven := tuple(np.compress(has_role, members).tolist()):
            actuators = tuple(("Zone Temperature Control", c, zones[n].name) for n in driven for c in controls)
            channels.append(Channel(f"{name}_{suffix}", role, driven, actuators))
    return channels


def _limits(channel: Channel, settings: BuildingSettings, year: Timetable) -> Band:
    spans: list[float] = []
    for role, given, usual, sides in (
        ("heating", settings.heating_limits, HEATING_LIMITS, (year.heating, year.low)),
        ("cooling", settings.cooling_limits, COOLING_LIMITS, (year.cooling, year.high)),
    ):
        if channel.role in (role, "single"):
            own = np.concatenate([side[:, channel.zones] for side in sides])
            spans += given or [*usual, own[np.isfinite(own)].min(), own[np.isfinite(own)].max()]
    return min(spans), max(spans)


def _levels(actions: Actions, year: Timetable) -> np.ndarray:
    """Set back, half set back, the comfort band, preheating by 1 K, and precooling by 1 and 2 K.

    A zone that is never nearly vacant is never set back, and nor is a single set-point. The choices do not depend on
    `occupancy_threshold`, so that a policy's actions mean the same under any value of it.
    """
    year = replace(year, occupied=is_occupied(year.occupancy, NEARLY_VACANT))
    low, high = comfort_edges(year)
    stays = year.occupied.all(axis=0)
    stays[[zone for channel in actions.channels if channel.role == "single" for zone in channel.zones]] = True
    heating = np.array([np.where(stays, low, -np.inf), low, low + 1, low, low])
    cooling = np.array([np.where(stays, high, np.inf), high, high, high - 1, high - 2])
    levels = actions.nearest(actions.channel_values(heating, cooling, {}))
    return np.insert(levels, 1, levels[:2].mean(axis=0), axis=0)
