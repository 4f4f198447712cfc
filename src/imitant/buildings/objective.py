"""Money, comfort and set-point changes, step by step: the terms of the `cost` objective and of every figure."""

import numpy as np

from imitant.buildings.description import BuildingDescription
from imitant.buildings.readings import Readings

type Peaks = dict[int, float | np.ndarray]
"""The highest kW so far, by month."""


def excess(temperature: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Degrees outside a band."""
    return np.asarray(np.maximum(np.maximum(low - temperature, temperature - high), 0))


def peak_rises(demand_t: np.ndarray, months_t: np.ndarray, peaks: Peaks) -> np.ndarray:
    """How far each step lifts its month's peak, so that a month's rises sum to it. `peaks` is kept up to date.

    A second axis holds several runs side by side.
    """
    rises_t = np.zeros(demand_t.shape)
    for month in np.unique(months_t).tolist():
        before = np.broadcast_to(peaks.get(month, 0.0), demand_t[:1].shape)
        running = np.maximum.accumulate(np.concatenate([before, np.where(months_t == month, demand_t, before)]))
        rises_t += np.diff(running, axis=0)
        peaks[month] = running[-1]
    return rises_t


class Accounts:
    """Follows one episode, whose readings may come in several parts. `peaks` are those paid for before it began."""

    def __init__(self, description: BuildingDescription, peaks: Peaks | None = None) -> None:
        self.description, self.timetable = description, description.timetable
        self.peaks: tuple[Peaks, Peaks] = dict(peaks or {}), {}
        self.last_setpoints: np.ndarray | None = None

    def cost(self, readings: Readings) -> np.ndarray:
        """HVAC energy at the tariff. Of a demand charge, HVAC pays for what it adds to the building's peak."""
        tariff, energy = self.description.settings.tariff, readings.energy
        cost = self.timetable.prices[readings.rows] * energy["hvac_electricity"]
        cost += tariff.gas * energy["hvac_gas"] + tariff.other_fuels * energy["hvac_other_fuels"]
        if tariff.demand_charge:
            months, per_hour = self.timetable.months[readings.rows], self.timetable.steps_per_hour
            with_hvac = peak_rises(readings.bought * per_hour, months, self.peaks[0])
            without = peak_rises((readings.bought - energy["hvac_electricity"]) * per_hour, months, self.peaks[1])
            cost += tariff.demand_charge * (with_hvac - without)
        return np.asarray(cost)

    def discomfort(self, readings: Readings) -> np.ndarray:
        """Degrees outside the band, for each zone while it is occupied."""
        table, rows = self.timetable, readings.rows
        return np.asarray(excess(readings.temperature, *readings.get_band(table)) * table.occupied[rows])

    def moves(self, readings: Readings) -> np.ndarray:
        """For each zone, how far the set-point that moved most has moved since the step before."""
        table, rows = self.timetable, readings.rows
        in_use = np.isfinite(np.stack([table.heating[rows], table.cooling[rows]]))
        setpoints = np.where(in_use, [readings.heating, readings.cooling], 0)
        before = setpoints[:, :1] if self.last_setpoints is None else self.last_setpoints
        self.last_setpoints = setpoints[:, -1:]
        return np.asarray(np.abs(np.diff(setpoints, axis=1, prepend=before)).max(axis=0))

    def rewards(self, readings: Readings) -> np.ndarray:
        """The `cost` objective."""
        settings, areas = self.description.settings, [zone.area for zone in self.description.zones]
        degree_hours = self.discomfort(readings) @ areas / self.timetable.steps_per_hour
        changes = np.minimum(self.moves(readings), 1) @ areas
        return np.asarray(
            -self.cost(readings) - settings.discomfort_price * degree_hours - settings.change_price * changes
        )
