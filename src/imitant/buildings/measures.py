"""An episode's figures, as an engineer would ask for them: money, energy, peak, carbon, comfort and cycling."""

from dataclasses import dataclass

import numpy as np

from imitant.buildings.description import BuildingDescription
from imitant.buildings.objective import Accounts, excess
from imitant.buildings.periods import in_season
from imitant.buildings.readings import Readings
from imitant.buildings.timetable import is_occupied

UNMET_TOLERANCE = 0.5
"""Degrees outside the band from which an hour counts as unmet."""
SMALLEST_CHANGE = 0.01
"""Degrees by which a set-point must move to count as changed."""
MOST_CHANGES = 8
"""More changes of a zone's set-points in a day would wear the plant."""


@dataclass(frozen=True)
class Measures:
    totals: dict[str, float]
    by_step: dict[str, np.ndarray]
    """Those of the totals that are sums over the time steps."""
    by_zone: dict[str, np.ndarray]


def measure(readings: Readings, description: BuildingDescription) -> Measures:
    accounts, timetable, energy = Accounts(description), description.timetable, readings.energy
    factors, hours = description.settings.carbon, 1 / timetable.steps_per_hour
    discomfort, days = accounts.discomfort(readings), len(readings.temperature) / timetable.steps_per_day
    is_unmet = discomfort > UNMET_TOLERANCE
    has_people = ~np.isin(np.arange(len(description.zones)), timetable.zones_without_people)
    by_step = {
        "cost": accounts.cost(readings),
        "unmet_hours": is_unmet[:, has_people].any(axis=1) * hours,
        "unmet_hours_without_people": is_unmet[:, ~has_people].any(axis=1) * hours,
        "occupied_degree_hours": discomfort.sum(axis=1, dtype=float) * hours,
        "degree_hours": _at_all_hours(readings, description).sum(axis=1, dtype=float) * hours,
        **{f"{name}_kwh": values for name, values in energy.items()},
        "carbon_kg": factors.electricity * energy["hvac_electricity"]
        + factors.gas * energy["hvac_gas"]
        + factors.other_fuels * energy["hvac_other_fuels"],
    }
    if description.settings.occupancy_threshold:
        rows = readings.rows
        is_outside = excess(readings.temperature, *readings.get_band(timetable)) > UNMET_TOLERANCE
        is_present = is_occupied(timetable.occupancy[rows], 0) & has_people
        by_step["unmet_hours_any_occupant"] = (is_outside & is_present).any(axis=1) * hours
    by_zone = {
        "unmet_hours": is_unmet.sum(axis=0) * hours,
        "occupied_degree_hours": discomfort.sum(axis=0, dtype=float) * hours,
        "setpoint_changes_per_day": (accounts.moves(readings) > SMALLEST_CHANGE).sum(axis=0) / days,
    }
    totals = {name: float(values.sum()) for name, values in by_step.items()}
    totals["setpoint_changes_per_day"] = float(by_zone["setpoint_changes_per_day"].mean())
    totals["peak_kw"] = float(readings.bought.max() / hours)
    return Measures(totals, by_step, by_zone)


def _at_all_hours(readings: Readings, description: BuildingDescription) -> np.ndarray:
    """Degrees outside the band, occupied or not. A Sinergym id's bands then hold for every zone."""
    timetable, bands, rows = description.timetable, description.bands, readings.rows
    if not description.settings.is_preset:
        return excess(readings.temperature, *readings.get_band(timetable))
    summer = in_season(timetable.clock["month"][rows], timetable.clock["day_of_month"][rows], bands.summer_days)
    low, high = np.array([bands.winter, bands.summer])[summer.astype(int)].T
    return excess(readings.temperature, low[:, None], high[:, None])
