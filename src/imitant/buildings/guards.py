"""A building policy's guard: which readings are believable, the dead band, and the fallback to the comfort band."""

from dataclasses import replace

import numpy as np

from imitant.buildings.actions import DEAD_BAND, Actions, Channel, Role, comfort_edges
from imitant.buildings.columns import defined_range, unit_of
from imitant.buildings.logs.roles import SETPOINTS, known_roles, step_seconds
from imitant.buildings.logs.units import Unit
from imitant.buildings.timetable import Timetable
from imitant.core.interface import Interface
from imitant.core.trajectories import Trajectories
from imitant.policies.guard import Guard

ZONE_MARGIN, OTHER_MARGIN = 10.0, 20.0
"""Kelvin beyond its trained range at which a zone's temperature is no longer believed, and at least any other."""
AIR_TEMPERATURES = -60.0, 60.0
AMOUNT_SPANS, LEAST_AMOUNT = 3, -20.0
"""Sun, wind or power may lie this many spans above its trained range, and hardly below zero."""
AMOUNT_UNITS = ("W/m²", "m/s", "people", "W", "J")
MOST_LEVELS = 12
USUAL_SETPOINTS: dict[Role, float] = {"heating": 21.0, "cooling": 24.0, "single": 22.0}
"""In °C, for a policy of which nothing else is known."""
SLACK = 0.5
"""Kelvin by which a logged set-point may be laxer than those, and not count as set back."""

_ROLES: dict[str, Role] = dict(zip(SETPOINTS, ("heating", "cooling", "single"), strict=True))
_SIDES = {"heating": 1, "cooling": -1}
"""The direction in which a set-point is stricter."""
_CELSIUS = Unit("temperature", "°C")


def timetable_guard(
    interface: Interface, trained: np.ndarray | None, actions: Actions, timetable: Timetable, interval: int
) -> Guard:
    """For a building whose comfort band is known. `interval` is the time steps between two actions."""
    by_month = "month" in interface.observation_names
    months = [timetable.clock["month"] == month for month in range(1, 13)] if by_month else []
    year = _comfort(actions, timetable, np.ones(len(timetable), bool))
    wanted = np.array([year, *(_comfort(actions, timetable, rows) for rows in months)])
    wanted = np.where(np.isfinite(wanted), wanted, year)
    minutes = 60 * interval / timetable.steps_per_hour
    return _guard(interface, trained, actions, wanted, "the comfort band of occupied hours", minutes)


def log_guard(demos: Trajectories, trained: np.ndarray | None) -> Guard:
    """For a policy that knows only a log.

    Its comfort set-points are those deciles of the logged ones that are nearest to the usual, and if any can be, not
    set back from them.
    """
    interface, seconds = demos.interface, step_seconds(demos)
    actions, logged = _named_actions(interface), interface.actuator_values(demos.actions)
    roles = np.array([channel.role for channel in actions.channels], str)
    deciles = np.quantile(logged, np.linspace(0.1, 0.9, 9), axis=0, method="nearest")[:, : len(roles)]
    units = _temperature_units(interface)
    offsets = (deciles - _usual(interface, actions)) * [_kelvin(units.get(name, _CELSIUS)) for name in actions.names]
    set_back = offsets * [_SIDES.get(role, 0) for role in roles] < -SLACK
    wanted = deciles[np.lexsort((np.abs(offsets), set_back), axis=0)[0], np.arange(len(roles))]
    if (thermostats := roles != "other").any():
        # Any other action is what it mostly was while the set-points were nearest to those.
        distances = np.abs(logged - wanted)[:, thermostats].sum(axis=1)
        wanted = np.where(
            thermostats, wanted, np.quantile(logged[distances == distances.min()], 0.5, 0, method="lower")
        )
    heating, cooling = (np.flatnonzero(roles == role).tolist() for role in ("heating", "cooling"))
    if len(heating) == len(cooling) and not interface.discrete_actions:
        gaps = [
            (low, high, min(DEAD_BAND / _kelvin(unit), float((logged[:, high] - logged[:, low]).min())))
            for low, high in zip(heating, cooling, strict=True)
            if (unit := units[actions.names[low]]) == units[actions.names[high]]
        ]
        actions = replace(actions, dead_bands=tuple(gap for gap in gaps if gap[2] >= 0))
    return _guard(interface, trained, actions, wanted[None], "the log's comfort set-points", seconds and seconds / 60)


def with_shown_levels(guard: Guard, demos: Trajectories) -> Guard:
    """If each set-point had only a few values, an imitator keeps to those. A network's output never stands still."""
    if demos.interface.discrete_actions or len(guard.setpoints) != demos.actions.shape[1]:
        return guard
    shown = [np.unique(column) for column in demos.actions.T]
    if not 1 < (most := max(map(len, shown))) <= MOST_LEVELS:
        return guard
    return replace(guard, levels=[np.pad(values, (0, most - len(values)), "edge").tolist() for values in shown])


def assumed_guard(interface: Interface, trained: np.ndarray | None) -> Guard:
    """For a policy file that carries no guard. Only the names of its columns say that it is a building's."""
    actions = _named_actions(interface)
    if not _temperature_units(interface):
        return Guard.around(interface, trained)
    words = "an assumed comfort band, since the policy file holds none (export with --env for the building's own)"
    return _guard(interface, trained, actions, _usual(interface, actions)[None], words, None)


def possible_part(interface: Interface, estimated: np.ndarray) -> np.ndarray:
    """Estimated ranges, without what a building's columns of those names cannot hold."""
    names = interface.observation_columns
    spans = [defined_range(name) or (0 if unit_of(name) in AMOUNT_UNITS else -np.inf, np.inf) for name in names]
    return np.where(np.isinf(estimated), estimated, estimated.clip(*np.transpose(spans)))


def _guard(
    interface: Interface,
    trained: np.ndarray | None,
    actions: Actions,
    wanted: np.ndarray,
    words: str,
    minutes: float | None,
) -> Guard:
    """`wanted` has the value of each channel for the fallback: one row, and then perhaps one for each month."""
    guard, temperatures = Guard.around(interface, trained), _temperature_units(interface)
    stated = {info["name"]: info.get("unit") for info in interface.column_info}
    units = {name: stated.get(name) or unit_of(name) for name in (*interface.observation_columns, *actions.names)}
    guard = replace(guard, facts={"units": units, "interval_minutes": minutes})
    if not interface.discrete_observations:
        guard = replace(guard, limits=np.where(guard.constant, guard.limits, _limits(guard, temperatures)))
    setpoints = [
        (column, temperatures.get(channel.name, _CELSIUS).factor)
        for column, channel in enumerate(actions.channels)
        if channel.role != "other"
    ]
    if not setpoints or (interface.discrete_actions and actions.choices is None):
        return guard
    fallback = np.array([_within(actions, row) for row in np.nan_to_num(wanted)], interface.action_space.dtype)
    return replace(
        guard,
        fallback=fallback,
        fallback_column=interface.observation_names.index("month") if len(wanted) > 1 else None,
        gaps=actions.dead_bands,
        setpoints=setpoints,
        facts=guard.facts | {"fallback": words + ", as nearly as its actions allow" * interface.discrete_actions},
    )


def _within(actions: Actions, wanted: np.ndarray) -> np.ndarray:
    """The action nearest to these values: of the numbered ones that let a zone stray least beyond them."""
    if actions.choices is None:
        return np.array(actions.values(actions.nearest(wanted[None])[0]))
    signs = [_SIDES.get(channel.role, 0) for channel in actions.channels]
    laxness = ((wanted.clip(-1e6, 1e6) - actions.choices) * signs).clip(0).sum(axis=1).round(2)
    numbers = np.flatnonzero(laxness == laxness.min())
    return np.asarray(numbers[replace(actions, choices=actions.choices[numbers]).nearest(wanted[None])[0]])


def _limits(guard: Guard, temperatures: dict[str, Unit]) -> np.ndarray:
    interface, limits = guard.interface, []
    roles = known_roles(interface.observation_columns, interface.column_info)
    for name, (low, high), usual in zip(interface.observation_columns, guard.trained.T, guard.limits.T, strict=True):
        if unit := temperatures.get(name):
            of_zone = roles[name][0] == "zone_temperature"
            margin = ZONE_MARGIN / _kelvin(unit) if of_zone else max(OTHER_MARGIN / _kelvin(unit), high - low)
            least, most = (_in_unit(edge, unit) for edge in AIR_TEMPERATURES)
            unknown = not np.isfinite(margin + high - low)
            limits.append((least, most) if unknown else (low - margin, high + margin))
        elif (defined := defined_range(name)) and (np.isinf(high) or defined[0] <= low <= high <= defined[1]):
            limits.append(defined)
        elif low >= 0:
            limits.append((max(usual[0], LEAST_AMOUNT), high + AMOUNT_SPANS * (high - low)))
        else:
            limits.append(usual)
    return np.array(limits, float).T


def _comfort(actions: Actions, timetable: Timetable, rows: np.ndarray) -> np.ndarray:
    """The strictest value that each channel needs while a zone is occupied, among these steps."""
    occupied = timetable.occupied & rows[:, None]
    low, high = comfort_edges(replace(timetable, occupied=occupied))
    with_people = ~timetable.occupied.all(axis=0)
    busy = occupied[:, with_people if with_people.any() else slice(None)].any(axis=1)
    others = {name: np.median(values[busy])[None] for name, values in timetable.schedules.items() if busy.any()}
    return np.asarray(actions.channel_values(low[None], high[None], others)[0])


def _temperature_units(interface: Interface) -> dict[str, Unit]:
    """Of the observations and actuators that are temperatures."""
    roles = known_roles([*interface.observation_columns, *interface.actuators], interface.column_info)
    return {name: unit for name, (_, unit) in roles.items() if unit and unit.kind == "temperature"}


def _named_actions(interface: Interface) -> Actions:
    """The actions of a building that is known only by the roles or the names of its columns."""
    roles = known_roles([*interface.observation_columns, *interface.actuators], interface.column_info)
    names = interface.actuators
    channels = tuple(Channel(name, _ROLES.get(roles.get(name, ("",))[0], "other"), (), ()) for name in names)
    choices = np.array([list(meaning.values()) for meaning in interface.action_meanings])
    return Actions(channels, interface.action_space, choices if choices.size else None)


def _usual(interface: Interface, actions: Actions) -> np.ndarray:
    units = _temperature_units(interface)
    return np.array(
        [_in_unit(USUAL_SETPOINTS.get(one.role, 0.0), units.get(one.name, _CELSIUS)) for one in actions.channels]
    )


def _kelvin(unit: Unit) -> float:
    """What one of a temperature's units is in kelvin."""
    return float(np.diff(unit.convert(np.arange(2)))[0])


def _in_unit(celsius: float, unit: Unit) -> float:
    return float((celsius - unit.convert(np.zeros(1))[0]) / _kelvin(unit))
