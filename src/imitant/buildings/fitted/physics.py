"""How a fitted building answers to its set-points. The same code runs in PyTorch for the fit, and in NumPy after it.

Left alone, a zone's air drifts to a weighted mean of itself, of its own past (the heat in walls and furniture), of the
other zones, the ground and the outdoor air, plus gains. Its thermostat corrects that, within the plant's capacity, and
energy is paid for the correction. Every weight is positive, so heat flows only from warm to cold, and holding a
set-point that the log never had costs what the flows say. Small networks give what depends on the time and weather.

Arrays end in the axes (member of the ensemble, case, zone). Any axes before those are further cases.
"""

from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.signal import lfilter

from imitant.buildings.fitted.history import FUELS, History, bridged

type Array = Any
type Weights = dict[str, Array]
type Conditions = dict[str, Array]
type State = tuple[Array, Array]
"""The temperatures of the air and of the masses. The masses have an axis of their own before the members'."""

MASS_HOURS = (0.5, 2.5, 12.0)
"""The time constants with which the building's masses follow the air."""
HIDDEN = 32
GROUND = 19.0
"""The temperature of the ground. Any error in it goes into the gains."""
CAPACITIES = "heating_capacity", "cooling_capacity"
"""A finished fit has weights of these names, which are the most that it credits each zone's plant with."""
RATING = "rating"
"""And a weight of this name, which is the most kWh of each fuel that the whole plant can draw in a step."""
BACKUP = "backup"
"""The weights of a second heating stage: the set-point error at which it starts, and its extra cost, by zone."""
FAR = 200.0
"""A set-point this far from zero is never reached."""
_USUAL = {"outdoor_temperature": (12, 12), "outdoor_humidity": (60, 30)}
_USUAL_SUN = 100, 400


def smoothed(history: History, values: np.ndarray, hours: float) -> np.ndarray:
    """The moving average up to the end of each step. A stretch starts as if its first hours had gone on for ever."""
    rate, parts = _rate(history.steps_per_hour, hours), []
    for part in (values[rows] for rows in history.stretches):
        first = part[: round(hours * history.steps_per_hour) + 1].mean(axis=0)
        parts.append(lfilter([rate], [1, rate - 1], part - first, axis=0) + first)
    return np.concatenate(parts, dtype=np.float32)


def _rate(steps_per_hour: int, hours: float) -> float:
    return float(1 - np.exp(-1 / (hours * steps_per_hour)))


@dataclass(frozen=True)
class Circumstances:
    """For each step of a history, what no set-point can change, and the state in which the step began."""

    calendar: Array
    weather: Array
    outdoor: Array
    """The outdoor temperature."""
    strain: Array
    """What the plant's efficiency and capacity go by."""
    state: Array
    """The air's temperature, and then each mass's."""

    @classmethod
    def of(cls, history: History) -> Self:
        clock, outdoor = history.clock, history.weather["outdoor_temperature"]
        occupancy = _distinct_columns(history.occupied)
        closed = ~occupancy[:, ~occupancy.all(axis=0)].any(axis=1).reshape(history.days, -1).any(axis=1)
        weekend = [clock["day_of_week"] == 5, clock["day_of_week"] == 6]
        angle = (clock["hour"] + clock["minute"] / 60) * np.pi / 12
        days = [*weekend, clock["holiday"], closed.repeat(history.steps_per_day)]
        calendar = [2 * np.eye(24)[clock["hour"]], *days, np.sin(angle), np.cos(angle), occupancy]
        names = sorted(history.weather)
        usual, spread = np.array([_USUAL.get(name, _USUAL_SUN) for name in names], np.float32).T
        present = (np.column_stack([history.weather[name] for name in names]) - usual) / spread
        season = (clock["month"] + clock["day_of_month"] / 31) * np.pi / 6
        weather = [present, *(smoothed(history, present, hours) for hours in (3, 24)), np.sin(season), np.cos(season)]
        warmth = (outdoor - 12) / 12
        air = bridged(history.temperature)
        state = np.stack([air, *(smoothed(history, air, hours) for hours in MASS_HOURS)], axis=1)
        return cls(
            np.column_stack(calendar).astype(np.float32),
            np.column_stack(weather).astype(np.float32),
            outdoor[:, None].astype(np.float32),
            np.column_stack([warmth, np.tanh(2 * warmth + 1), np.tanh(2 * warmth - 1)]).astype(np.float32),
            state[np.arange(len(state)) - ~history.starts],
        )


def _distinct_columns(flags: np.ndarray) -> np.ndarray:
    """As `np.unique(flags, axis=1)`, which takes seconds over the rows of a few years."""
    columns = {column.tobytes(): column for column in flags.T}
    return np.column_stack([columns[key] for key in sorted(columns)])


def initial_weights(seen: Circumstances, members: int, rng: np.random.Generator, firm: bool) -> dict[str, np.ndarray]:
    """A `firm` thermostat holds its set-point. Any other only works harder, the further the air is from it."""
    zones, fuels = seen.state.shape[2], len(FUELS)
    calendar, weather, plant = seen.calendar.shape[1], seen.weather.shape[1], 2 * zones + 2 * fuels

    def drawn(spread: float, *shape: int) -> np.ndarray:
        return rng.normal(0, spread, (members, *shape)).astype(np.float32)

    return {
        "calendar_in": drawn(0.4, calendar, HIDDEN),
        "calendar_bias": drawn(0.3, 1, HIDDEN),
        "calendar_out": drawn(0.02, HIDDEN, 2 * zones + fuels + plant),
        "level": drawn(0.2, 1, 2 * zones + fuels + plant),
        "weather_in": drawn(0.2, weather, HIDDEN),
        "weather_by_time": drawn(0.15, HIDDEN, HIDDEN),
        "weather_out": drawn(0.02, HIDDEN, zones + fuels),
        "strain": drawn(0.01, seen.strain.shape[1], plant),
        "masses": drawn(0.3, len(MASS_HOURS), zones),
        "ground": drawn(0.2, 1, zones),
        "neighbours": drawn(0.3, zones, zones),
        "thermostats": drawn(0.01, 4, zones) + np.float32(0.7 if firm else -0.5) * (np.arange(4) > 1)[:, None],
        "shares": drawn(0.2, 2, zones, fuels),
        BACKUP: drawn(0.02, 2, zones) + np.outer(np.linspace(-0.4, 0.4, members), [1, 0]).astype(np.float32)[..., None],
    }


class Physics:
    """`scale` is the usual kWh of a step for each fuel."""

    def __init__(self, weights: Weights, scale: Array, steps_per_hour: int, xp: Any = np) -> None:
        self.weights, self.scale, self.xp = weights, scale, xp
        self.zones, self.hours = weights["masses"].shape[2], 1 / steps_per_hour
        self.rates = xp.asarray([[[[_rate(steps_per_hour, hours)]]] for hours in MASS_HOURS], dtype=xp.float32)
        masses = xp.exp(2 * weights["masses"]) * (1.5 * self.hours)
        neighbours = xp.exp(2 * weights["neighbours"]) * (0.3 * self.hours / self.zones)
        total = 1 + masses.sum(1)[:, None] + neighbours.sum(1)[:, None]
        self.pulls = (masses / total).swapaxes(0, 1)[:, :, None]
        """The weight of each mass in a zone's drift, and `mixing` that of each zone's air."""
        self.mixing = (neighbours + xp.eye(self.zones, dtype=xp.float32)) / total
        thermostats = weights["thermostats"][:, :, None]
        self.offsets = 2 * thermostats[:, 0], 2 * thermostats[:, 1]
        self.firmness = [self._share(5 * thermostats[:, side]) for side in (2, 3)]
        self.shares = [xp.exp(weights["shares"][:, side]) / self.zones for side in (0, 1)]
        self.backup_threshold = 1.5 * xp.exp(weights[BACKUP][:, :1])
        """Kelvin below the set-point from which heating costs more. The full surcharge is reached 1 K further."""
        self.backup_surcharge = xp.exp(3 * weights[BACKUP][:, 1:] - 2)

    @staticmethod
    def start(seen: Circumstances, rows: Array) -> State:
        """The state before each of `rows`, whose axes are (member or 1, case)."""
        return seen.state[rows, 0], seen.state[rows, 1:].swapaxes(1, 2).swapaxes(0, 1)

    def derated(self, share: float) -> Physics:
        """With this share of the plant's capacity."""
        level, first = self.weights["level"].copy(), 2 * self.zones + len(FUELS)
        level[..., first : first + 2 * self.zones] += np.log(share)
        ceilings = {name: self.weights[name] * np.float32(share) for name in CAPACITIES}
        return Physics(self.weights | ceilings | {"level": level}, self.scale, round(1 / self.hours))

    def tiled(self, cases: int) -> Self:
        """The same, with its constants written out for each case. NumPy is slow to broadcast over a short last axis."""
        tiled = copy(self)
        for name in ("pulls", "offsets", "firmness", "backup_threshold", "backup_surcharge"):
            setattr(tiled, name, np.repeat(getattr(self, name), cases, axis=-2))
        return tiled

    def _share(self, logits: Array) -> Array:
        return 0.5 + 0.5 * self.xp.tanh(logits / 2)

    def conditions(self, seen: Circumstances, rows: Array) -> Conditions:
        """What holds at each of `rows`, whose axes are (step, member or 1, case)."""
        xp, weights, zones, fuels = self.xp, self.weights, self.zones, len(FUELS)
        steps, members, cases = rows.shape
        flat = rows.swapaxes(0, 1).reshape(members, -1)
        time = xp.tanh(seen.calendar[flat] @ weights["calendar_in"] + weights["calendar_bias"])
        weather = xp.tanh(seen.weather[flat] @ weights["weather_in"] + time @ weights["weather_by_time"])
        by_time = time @ weights["calendar_out"] + weights["level"]
        by_weather = weather @ weights["weather_out"]
        plant = xp.exp((by_time[..., 2 * zones + fuels :] + seen.strain[flat] @ weights["strain"]).clip(-8, 6))
        leak = self._share(by_time[..., :zones] + np.log(0.08 * self.hours).item())
        gains = (by_time[..., zones : 2 * zones] + by_weather[..., :zones]) * (1.5 * self.hours)
        ground = self._share(2 * weights["ground"] + np.log(0.2 * self.hours).item())
        found = {
            "kept": (1 - leak) * (1 - ground),
            "gains": leak * (1 - ground) * seen.outdoor[flat] + ground * GROUND + gains,
            "heating_capacity": plant[..., :zones] * (8 * self.hours),
            "cooling_capacity": plant[..., zones : 2 * zones] * (8 * self.hours),
            "standing": xp.exp(by_time[..., 2 * zones : 2 * zones + fuels].clip(-12, 4) - 2) * self.scale,
            "by_weather": xp.exp(3 * by_weather[..., zones:].clip(-4, 3) - 4) * self.scale,
            "heating_price": plant[..., -2 * fuels : -fuels] * (self.scale * 0.3 / self.hours),
            "cooling_price": plant[..., -fuels:] * (self.scale * 0.3 / self.hours),
        }
        for name in weights.keys() & CAPACITIES:
            found[name] = xp.minimum(found[name], weights[name])
        return {name: part.reshape(len(part), steps, cases, -1).swapaxes(0, 1) for name, part in found.items()}

    def step(self, state: State, now: Conditions, heating: Array, cooling: Array) -> tuple[State, Array, Array]:
        """The next state, and the degrees by which the plant has heated and cooled the air."""
        (air, masses), minimum = state, self.xp.minimum
        free = (air @ self.mixing + (self.pulls * masses).sum(-4)) * now["kept"] + now["gains"]
        heated = minimum((self.firmness[0] * (heating + self.offsets[0] - free)).clip(0), now["heating_capacity"])
        cooled = minimum((self.firmness[1] * (free - cooling - self.offsets[1])).clip(0), now["cooling_capacity"])
        air = free + heated - cooled
        return (air, masses + self.rates * (air[..., None, :, :, :] - masses)), heated, cooled

    def energy(self, now: Conditions, heated: Array, cooled: Array, heating_error: Array) -> Array:
        """In kWh, with an axis of fuels in place of the zones.

        `heating_error` is the heating set-point less the air temperature at the start of the step, in kelvin.
        """
        heated = heated * (1 + self.backup_surcharge * (heating_error - self.backup_threshold).clip(0, 1))
        worked = (heated @ self.shares[0]) * now["heating_price"] + (cooled @ self.shares[1]) * now["cooling_price"]
        return worked + now["standing"] + now["by_weather"]

    def rated_step(
        self, state: State, now: Conditions, heating: Array, cooling: Array
    ) -> tuple[State, Array, Array, Array]:
        """A `step` and its `energy`. A plant that would exceed its rating gives every zone so much less."""
        after, heated, cooled = self.step(state, now, heating, cooling)
        heating_error = heating - state[0]
        energy, rating = self.energy(now, heated, cooled, heating_error), self.weights.get(RATING, np.inf)
        if not (exceeds := energy > rating).any():
            return after, heated, cooled, energy
        share = np.divide(rating, energy, out=np.ones_like(energy), where=exceeds).min(axis=-1, keepdims=True)
        limited = now | dict(zip(CAPACITIES, (share * heated, share * cooled), strict=True))
        after, heated, cooled = self.step(state, limited, heating, cooling)
        return after, heated, cooled, np.minimum(self.energy(now, heated, cooled, heating_error), rating)
