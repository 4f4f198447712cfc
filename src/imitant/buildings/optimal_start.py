"""A small policy in an engineer's terms: set-back, optimal start, and precooling or preheating before dear hours.

Each set-point has three levels. It is set back while its zones are empty. From a lead time before they are occupied
it is the comfort band's edge. For some hours before the price of electricity rises it lies further inside the band.
The weights say how far the levels lie apart, and how the two times go with the weather, the season and the zone's
temperature. Whatever they are, an occupied zone's set-points are within its band.

Inside, cooling set-points are negated, so that higher always means more work for the plant.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from imitant.buildings.description import BuildingDescription
from imitant.buildings.programmes import Timeclock, clock_setpoints
from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.spaces import bounds
from imitant.policies.policy import MemorylessPolicy

type Array = Any

CUES = ("constant", "cold", "freezing", "warm", "hot", "monday", "winter", "spring")
"""What the two times are linear in."""
LEAD, CHARGING = slice(0, len(CUES)), slice(len(CUES), 2 * len(CUES))
SHORTFALL, DEPTH, SETBACK = range(2 * len(CUES), WEIGHTS := 2 * len(CUES) + 3)
"""Rows of the weights: hours of lead for each 4 K that a zone lies outside its band; the kelvin by which it is
precooled or preheated; and those by which its set-back stops short of the limit."""
PRICE_RISE = 1.25
"""A price this many times the present one is worth charging the building's mass for."""
NEVER = 1000.0

_KNEES, _SLOPES = np.array([[0, 15, 0, 15, 25, 0, 0, 0], [0, -0.1, -0.1, 0.1, 0.1, 0, 0, 0]], np.float32)
_MONTH, _WEEKDAY, _ = np.indices((12, 7, 24)).reshape(3, -1)
_BY_CALENDAR = np.zeros((len(_MONTH), len(CUES)), np.float32)
_BY_CALENDAR[:, 0], _BY_CALENDAR[:, 5] = 1, _WEEKDAY == 0
_BY_CALENDAR[:, 6], _BY_CALENDAR[:, 7] = np.cos(_MONTH * np.pi / 6) / 2, np.sin(_MONTH * np.pi / 6) / 2


def _hour_of_year(month: Array, weekday: Array, hour: Array) -> Array:
    """Numbers the hours of a typical week of each month."""
    return ((month - 1) * 168 + weekday * 24 + hour).astype(np.int64) % len(_MONTH)


@dataclass(frozen=True)
class Wiring:
    """All but the weights: which columns each set-point goes by, and its band. The last axis is the set-points'."""

    calendar: np.ndarray
    """The columns of the month, the day of the week, the hour, the minute and the outdoor temperature."""
    prices: np.ndarray
    """Those of the price now, and in each hour to come."""
    waits: np.ndarray
    """Those of the hours until its zones are occupied."""
    may_rest: np.ndarray
    """0 if one of its zones is always occupied, and otherwise 1."""
    temperatures: np.ndarray
    """The matrix that takes an observation to the mean temperature of its zones."""
    signs: np.ndarray
    band_of_hour: np.ndarray
    edges: np.ndarray
    """For each band, the set-point that comfort needs."""
    rooms: np.ndarray
    """And how much further it can go within that band."""
    limits: np.ndarray
    partners: np.ndarray
    """The set-point that it must keep away from, and `gaps` by how much."""
    gaps: np.ndarray
    leads: np.ndarray
    """The least and the greatest lead, in hours."""

    @classmethod
    def of(cls, description: BuildingDescription) -> Self:
        table, actions, column = description.timetable, description.actions, description.observations.names.index
        if others := [channel.name for channel in actions.channels if channel.role == "other"]:
            raise ImitantError(f"model_based sets only thermostats, and {others[0]} is none. Use ppo.")
        signs = np.array([-1 if channel.role == "cooling" else 1 for channel in actions.channels], np.float32)
        single = np.array([channel.role == "single" for channel in actions.channels])
        limits, furthest = np.sort(signs * np.array(bounds(actions.space)), axis=0)
        partners, gaps = np.arange(len(signs)), np.full(len(signs), -NEVER, np.float32)
        for heating, cooling, gap in actions.dead_bands:
            partners[heating], gaps[heating] = cooling, gap
        edges = _edges(description, signs, single).clip(limits, furthest)
        ceilings = np.tile(np.where(single, limits, furthest), (len(edges), 1))
        for heating, cooling, gap in actions.dead_bands:
            pair = [heating, cooling]
            ceilings[:, pair] = np.minimum(ceilings[:, pair], -edges[:, pair[::-1]] - gap)
        bands, band_of_hour = np.unique(np.stack([edges, (ceilings - edges).clip(0)], 1), axis=0, return_inverse=True)
        temperatures = np.zeros((len(description.observations.names), len(signs)), np.float32)
        for number, channel in enumerate(actions.channels):
            zones = [column(f"{description.zones[zone].label}_air_temperature") for zone in channel.zones]
            temperatures[zones, number] = 1 / len(zones)
        labels = description.observations.occupancy_labels
        wait_of = {zone: column(f"{label}_hours_until_occupied") for zone, label in labels.items()}
        waits = [{wait_of.get(zone) for zone in channel.zones} for channel in actions.channels]
        hours = description.settings.lookahead_hours
        return cls(
            calendar=np.array([*map(column, ("month", "day_of_week", "hour", "minute", "outdoor_temperature"))]),
            prices=np.array([column("price"), *(column(f"price_in_{hour + 1}h") for hour in range(hours))]),
            waits=np.array([np.resize(sorted(wait or 0 for wait in one), max(map(len, waits))) for one in waits]).T,
            may_rest=np.array([None not in one for one in waits], np.float32) * ~single,
            temperatures=temperatures,
            signs=signs,
            band_of_hour=band_of_hour,
            edges=bands[:, 0].astype(np.float32),
            rooms=bands[:, 1].astype(np.float32),
            limits=limits,
            partners=partners,
            gaps=gaps,
            leads=np.array([(description.interval - 1) / table.steps_per_hour + 0.01, hours - 0.01], np.float32),
        )

    def _situation(self, observations: Array, xp: Any) -> dict[str, Array]:
        """What the calendar, the weather and the prices say, for a batch of observations."""
        month, weekday, hour = (observations[:, column] for column in self.calendar[:3])
        cell = _hour_of_year(month, weekday, hour)
        band = xp.take(self.band_of_hour, cell, axis=0)
        wait = observations[:, self.waits[0]]
        for columns in self.waits[1:]:
            wait = xp.minimum(wait, observations[:, columns])
        price, ahead = observations[:, self.prices[:1]], observations[:, self.prices[1:]]
        dearer = ahead > price + (PRICE_RISE - 1) * xp.abs(price)
        # A last column stands for no rise at all.
        first = xp.concatenate([dearer.astype(np.float32), price * 0 + 0.5], axis=1).argmax(axis=1)
        hours = np.array([*range(1, len(self.prices)), NEVER], np.float32)[:, None]
        weather = xp.maximum((observations[:, self.calendar[4:]] - _KNEES) * _SLOPES, 0)
        return {
            "cues": weather + xp.take(_BY_CALENDAR, cell, axis=0),
            "until_occupied": wait * self.may_rest,
            "until_dearer": xp.take(hours, first, axis=0) - observations[:, self.calendar[3:4]] / 60,
            "edge": xp.take(self.edges, band, axis=0),
            "room": xp.take(self.rooms, band, axis=0),
        }

    def plan(self, observations: Array, weights: np.ndarray, xp: Any = np) -> dict[str, Array]:
        """All that does not depend on the zones' temperatures, for a batch of observations.

        `weights` has the axes (weight, set-point). An axis before those tries several policies at once.
        """
        now = self._situation(observations, xp)
        depth, setback = (np.maximum(weights[..., row, None, :], 0) for row in (DEPTH, SETBACK))
        charging = now["until_dearer"] <= now["cues"] @ weights[..., CHARGING, :]
        return {
            "edge": now["edge"],
            "until_occupied": now["until_occupied"],
            "lead": now["cues"] @ weights[..., LEAD, :],
            "running": now["edge"] + charging.astype(np.float32) * xp.minimum(now["room"], depth),
            "resting": xp.minimum(now["edge"], self.limits + setback),
        }

    def setpoints(self, plan: dict[str, Array], temperature: Array, weights: np.ndarray, xp: Any = np) -> Array:
        shortfall = xp.maximum(plan["edge"] - temperature * self.signs, 0)
        lead = plan["lead"] + shortfall * (weights[..., SHORTFALL, None, :] / 4)
        started = plan["until_occupied"] <= xp.minimum(xp.maximum(lead, self.leads[0]), self.leads[1])
        level = xp.where(started, plan["running"], plan["resting"])
        return xp.minimum(level, -level[..., self.partners] - self.gaps) * self.signs


def _edges(description: BuildingDescription, signs: np.ndarray, single: np.ndarray) -> np.ndarray:
    """For each hour of each month's week, the strictest edge that the present or the next occupied step has.

    In an hour that is mostly occupied, a holiday's steps do not count: their next occupied step is a morning's.
    """
    table, actions, steps = description.timetable, description.actions, np.arange(len(description.timetable))
    coming = np.minimum.accumulate(np.where(table.occupied, steps[:, None], steps[-1])[::-1])[::-1]
    cells = _hour_of_year(*(table.clock[name] for name in ("month", "day_of_week", "hour")))
    occupied_excess = np.zeros((len(_MONTH), table.occupied.shape[1]))
    np.add.at(occupied_excess, cells, np.where(table.occupied, 1, -1))
    is_exception = ~table.occupied & (occupied_excess[cells] >= 0) & (coming - steps[:, None] > table.steps_per_hour)
    low, high = (
        np.where(is_exception, lax, np.take_along_axis(edge, coming, axis=0))
        for edge, lax in ((table.low, -np.inf), (table.high, np.inf))
    )
    heating, cooling = clock_setpoints(description, 0, 0)
    own = actions.channel_values(heating, cooling, {})
    wanted = (signs * np.where(single, own, actions.channel_values(low, high, {}))).clip(-NEVER, NEVER)
    edges = np.full((12, 168, len(signs)), np.nan)
    for ahead in range(description.interval):
        np.fmax.at(edges.reshape(-1, len(signs)), cells, wanted[np.minimum(steps + ahead, steps[-1])])
    for axes in ((0,), (0, 1)):  # An hour that the period lacks gets the strictest of its like.
        edges = np.where(np.isnan(edges), np.fmax.reduce(edges, axes, keepdims=True), edges)
    return edges.reshape(-1, len(signs))


def timeclock_weights(wiring: Wiring, clock: Timeclock) -> np.ndarray:
    """Those that do as a timeclock does."""
    weights = np.zeros((WEIGHTS, len(wiring.signs)), np.float32)
    weights[LEAD.start] = clock.lead + wiring.leads[0]
    weights[SETBACK] = (clock.actions * wiring.signs).min(axis=0) - wiring.limits
    return weights


class OptimalStart(MemorylessPolicy):
    kind, traceable = "model_based", True

    def __init__(self, interface: Interface, wiring: Wiring, weights: np.ndarray) -> None:
        super().__init__(interface)
        self.wiring, self.weights = wiring, weights.astype(np.float32)

    def act(self, observations: Any, deterministic: bool, xp: Any = np, time: Any = None) -> Any:
        rows = observations.astype(np.float32, copy=False)
        plan = self.wiring.plan(rows, self.weights, xp)
        return self.wiring.setpoints(plan, rows @ self.wiring.temperatures, self.weights, xp)

    def to_arrays(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        arrays = vars(self.wiring) | {"weights": self.weights}
        return {name: np.ascontiguousarray(array) for name, array in arrays.items()}, {}

    @classmethod
    def from_arrays(cls, interface: Interface, tensors: dict[str, np.ndarray], description: dict[str, Any]) -> Self:
        wiring = Wiring(**{name: array for name, array in tensors.items() if name != "weights"})
        return cls(interface, wiring, tensors["weights"])
