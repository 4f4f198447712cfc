"""What a policy sees of a building: what a real one's controller has. The future weather is never among it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from imitant.buildings.energyplus.exchange import Sensor
from imitant.buildings.occupancy_columns import OccupancySchedule
from imitant.buildings.settings import BuildingSettings
from imitant.buildings.timetable import Timetable
from imitant.buildings.zones import Zone
from imitant.core.errors import ImitantError

OUTDOORS: dict[str, Sensor] = {
    "outdoor_temperature": ("variable", "Site Outdoor Air Drybulb Temperature", "Environment"),
    "outdoor_humidity": ("variable", "Site Outdoor Air Relative Humidity", "Environment"),
    "diffuse_solar_radiation": ("variable", "Site Diffuse Solar Radiation Rate per Area", "Environment"),
    "direct_solar_radiation": ("variable", "Site Direct Solar Radiation Rate per Area", "Environment"),
}
DATE_COLUMNS = ("month", "day_of_month", "hour")


@dataclass(frozen=True)
class Observations:
    """An observation is the date, then what is sensed, and then the rest of what the timetable says."""

    sensors: dict[str, Sensor]
    planned_names: tuple[str, ...] = ()
    planned: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    """The timetable's columns, the date first, for each step of the period and for the one after it."""
    occupancy_labels: dict[int, str] = field(default_factory=dict)
    """For each zone's number, the label on its columns of occupancy. A zone that is always occupied has none."""
    occupancy_schedule: OccupancySchedule | None = None
    """The source of the occupancy columns. None under Sinergym's objective, which has no such columns."""
    occupancy_threshold: float = 0.0

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.planned_names[: len(DATE_COLUMNS)], *self.sensors, *self.planned_names[len(DATE_COLUMNS) :])

    def row(self, step: int, sensed: list[float]) -> list[float]:
        if not self.planned_names:
            return sensed
        row: list[float] = self.planned[step].tolist()
        row[len(DATE_COLUMNS) : len(DATE_COLUMNS)] = sensed
        return row

    def table(self, steps: np.ndarray, sensed: np.ndarray) -> np.ndarray:
        """The same for many steps at once."""
        if not self.planned_names:
            return sensed.astype(np.float32)
        date, rest = np.split(self.planned[steps], [len(DATE_COLUMNS)], axis=1)
        return np.concatenate([date, sensed, rest], axis=1, dtype=np.float32)


def cost_observations(
    settings: BuildingSettings, sensors: dict[str, Sensor], zones: Sequence[Zone], year: Timetable, rows: slice
) -> Observations:
    """`sensors` are those to begin with. The outlook is taken from the whole year, so it sees past the period."""
    temperatures = {
        f"{zone.label}_air_temperature": ("variable", zone.temperature_variable, zone.name) for zone in zones
    }
    sensors = sensors | {name: sensor for name, sensor in temperatures.items() if name not in sensors}
    labels = _occupancy_labels(zones, year)
    fractions = {zone.label: column for zone, column in zip(zones, year.occupancy.T, strict=True)}
    schedule = OccupancySchedule(year.clock, fractions, year.steps_per_hour, settings.lookahead_hours)
    occupancy_columns = schedule.compute_columns(dict.fromkeys(labels.values()), settings.occupancy_threshold)
    planned = year.clock | _outlook(occupancy_columns, year, settings.lookahead_hours)
    for name, source in settings.observe.items():
        if name in sensors or name in planned:
            raise ImitantError(f"observe.{name}: there is already a column of that name. Choose another.")
        sensors[name] = ("meter", source) if isinstance(source, str) else ("variable", *source)
    steps = np.arange(rows.start, rows.stop + 1) % len(year)
    table = np.stack([column[steps] for column in planned.values()], axis=1, dtype=np.float32)
    return Observations(sensors, tuple(planned), table, labels, schedule, settings.occupancy_threshold)


def _occupancy_labels(zones: Sequence[Zone], year: Timetable) -> dict[int, str]:
    """Zones with the same occupancy share their columns, which have the first one's label."""
    first: dict[bytes, str] = {}
    return {
        number: first.setdefault(occupied.tobytes(), zones[number].label)
        for number, occupied in enumerate(year.occupied.T)
        if not occupied.all()
    }


def _outlook(occupancy_columns: dict[str, np.ndarray], year: Timetable, hours: int) -> dict[str, np.ndarray]:
    columns = {"weekend": year.clock["day_of_week"] >= 5} | occupancy_columns
    ahead = {f"price_in_{hour}h": np.roll(year.prices, -hour * year.steps_per_hour) for hour in range(1, hours + 1)}
    return columns | {"price": year.prices} | ahead
