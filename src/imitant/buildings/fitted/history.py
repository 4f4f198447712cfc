"""What a building did, in whole days on a regular step: all that a fit learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import date
from typing import Any, Self

import numpy as np

from imitant.buildings.description import BuildingDescription
from imitant.buildings.energyplus.messages import Chunk
from imitant.buildings.observations import OUTDOORS
from imitant.buildings.timetable import is_occupied

FUELS = ("hvac_electricity", "hvac_gas", "hvac_other_fuels")
BUSY_OCCUPANCY = 0.15
"""The fraction of its peak head count above which a zone has the internal gains of working hours."""


@dataclass(frozen=True)
class Layout:
    days: tuple[date, ...]
    zones: tuple[str, ...]
    groups: dict[str, list[str]]
    """The zones that share their set-points."""
    single: tuple[str, ...]
    """Those whose thermostat has one set-point for heating and cooling."""
    has_occupancy: bool
    """Whether `History.occupancy` comes from a column of the log."""


@dataclass(frozen=True)
class History:
    """Arrays have a row for each time step, and some a column for each zone. Only outcomes can be missing, as NaN."""

    steps_per_hour: int
    clock: dict[str, np.ndarray]
    """As in a `Timetable`."""
    weather: dict[str, np.ndarray]
    """`outdoor_temperature`, and whatever there is of sun and humidity."""
    starts: np.ndarray
    """Whether a step does not follow the one above."""
    occupancy: np.ndarray
    """The head count as a fraction of the zone's peak; 1 throughout where the log has no such column."""
    occupied: np.ndarray
    """The flag on which the fitted internal gains depend. Comfort does not depend on it."""
    heating: np.ndarray
    """The set-points during the step. Minus infinity where a zone is not heated."""
    cooling: np.ndarray
    temperature: np.ndarray
    """At the end of the step."""
    energy: np.ndarray
    """The kWh of the step, with a column for each of `FUELS`."""

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def steps_per_day(self) -> int:
        return 24 * self.steps_per_hour

    @property
    def days(self) -> int:
        return len(self) // self.steps_per_day

    @property
    def stretches(self) -> list[slice]:
        """The runs of rows that follow each other."""
        firsts = np.flatnonzero(self.starts).tolist()
        return list(map(slice, firsts, [*firsts[1:], len(self)], strict=False))

    def runs_of(self, days: int) -> tuple[np.ndarray, int]:
        """The midnights from which so many days follow each other, and their steps. Fewer days, if none do."""
        length = min(days * self.steps_per_day, max(rows.stop - rows.start for rows in self.stretches))
        firsts = [np.arange(rows.start, rows.stop - length + 1, self.steps_per_day) for rows in self.stretches]
        return np.concatenate(firsts), length

    @classmethod
    def of_episode(cls, description: BuildingDescription, episode: Chunk) -> Self:
        """From a simulation that was metered."""
        assert episode.readings
        readings, table, rows = episode.readings, description.timetable, episode.readings.rows
        seen = dict(zip(description.interface.observation_names, episode.steps.observations.T, strict=True))
        return cls(
            table.steps_per_hour,
            {name: column[rows] for name, column in table.clock.items()},
            {name: seen[name].repeat(description.interval) for name in OUTDOORS if name in seen},
            np.arange(len(readings.temperature)) == 0,
            table.occupancy[rows],
            is_occupied(table.occupancy[rows], BUSY_OCCUPANCY),
            np.where(np.isfinite(table.heating[rows]), readings.heating, -np.inf),
            np.where(np.isfinite(table.cooling[rows]), readings.cooling, np.inf),
            readings.temperature,
            np.column_stack([readings.energy[fuel] for fuel in FUELS]).astype(np.float32),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        def joined(values: list[Any]) -> Any:
            if isinstance(values[0], dict):
                return {name: joined([value[name] for value in values]) for name in values[0]}
            return np.concatenate(values) if isinstance(values[0], np.ndarray) else values[0]

        return cls(**{field.name: joined([getattr(part, field.name) for part in parts]) for field in fields(cls)})

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays: dict[str, np.ndarray] = {}
        for name, value in vars(self).items():
            parts = {f"{name}.{key}": part for key, part in value.items()} if isinstance(value, dict) else {name: value}
            arrays |= {key: np.array(part, order="C") for key, part in parts.items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        values: dict[str, Any] = {"clock": {}, "weather": {}}
        for key, array in arrays.items():
            group, _, name = key.rpartition(".")
            (values[group] if group else values)[name] = array
        return cls(int(values.pop("steps_per_hour")), **values)


def bridged(values: np.ndarray) -> np.ndarray:
    """With a straight line across each hole in each column."""
    rows = np.arange(len(values))
    columns = [
        np.interp(rows, rows[known], column[known]) if (known := ~np.isnan(column)).any() else np.zeros(len(rows))
        for column in values.reshape(len(values), -1).T
    ]
    return np.stack(columns, axis=1, dtype=np.float32).reshape(values.shape)
