"""From a history to the description that an EnergyPlus model has, so that all that knows of buildings serves both."""

from pathlib import Path

import numpy as np

from imitant.buildings.actions import thermostat_actions
from imitant.buildings.description import BuildingDescription, building_interface
from imitant.buildings.energyplus.exchange import Sensor
from imitant.buildings.energyplus.setup import comfort_bands, control_interval
from imitant.buildings.energyplus.survey import Survey
from imitant.buildings.fitted.history import History, Layout
from imitant.buildings.fitted.occupancy import get_occupancy, knows_occupancy
from imitant.buildings.fitted.routine import get_baseline_setpoints
from imitant.buildings.fitted.setpoint_range import limit_actions, limit_choices
from imitant.buildings.fitted.settings import FittedSettings
from imitant.buildings.observations import OUTDOORS, cost_observations
from imitant.buildings.timetable import is_occupied, make_timetable
from imitant.buildings.zones import COOLING_ONLY, DUAL_SETPOINT, HEATING_ONLY, SINGLE_SETPOINT, USUAL_AREA, Zone
from imitant.policies.calendar_limits import CALENDAR_COLUMNS

KWH_PER_M2 = 100.0
"""A year's HVAC energy in an ordinary building. It stands in for the floor area, which a log does not give."""
SIDES = (HEATING_ONLY, "heating"), (COOLING_ONLY, "cooling")


def describe(
    settings: FittedSettings, history: History, layout: Layout, fingerprint: str, extra_setback: float = 0
) -> BuildingDescription:
    """`extra_setback` allows so many kelvin of set-back beyond the log's, to estimate what a trial could add."""
    per_day, bands, occupancy = history.steps_per_day, comfort_bands(settings), get_occupancy(settings, history, layout)
    baseline = [history.heating, history.cooling]
    if knows_occupancy(settings, layout):
        baseline = get_baseline_setpoints(history.heating, history.cooling, is_occupied(occupancy, 0), history.clock)
    yearly_kwh = float(np.nansum(np.nanmean(history.energy, axis=0))) * 365 * per_day
    area = (settings.floor_area or yearly_kwh / KWH_PER_M2) / len(layout.zones) or USUAL_AREA
    zones: list[Zone] = []
    schedules: dict[str, np.ndarray] = {}
    for name, heating, cooling, people in zip(layout.zones, baseline[0].T, baseline[1].T, occupancy.T, strict=True):
        heats, cools = np.isfinite(heating), np.isfinite(cooling)
        both = SINGLE_SETPOINT if name in layout.single else DUAL_SETPOINT
        control = np.select([heats & cools, heats, cools], [both, HEATING_ONLY, COOLING_ONLY])
        own = {"control": control, "heating": heating, "cooling": cooling, "people": people}
        schedules |= {f"{name} {kind}": values for kind, values in own.items()}
        sides = (dict.fromkeys((only, both), f"{name} {side}") for only, side in SIDES)
        zones.append(Zone(name, name, area, f"{name} control", next(sides), next(sides), {f"{name} people": 1.0}))
    days = (history.clock[name][per_day // 2 :: per_day] for name in ("day_of_week", "holiday"))
    survey = Survey(layout.days, next(days), next(days), np.zeros(history.days, int), schedules, history.steps_per_hour)
    table = make_timetable(survey, zones, bands, settings.tariff, (), settings.occupancy_threshold)
    table = table.priced_for(table.period, settings.tariff.prices)
    names = [name for name in (*OUTDOORS, *history.weather) if name in history.weather]
    sensors: dict[str, Sensor] = {name: ("variable", name, "") for name in names}
    observations = cost_observations(settings, sensors, zones, table, slice(0, len(table)))
    interval = control_interval(settings.control_minutes, history.steps_per_hour)
    actions = thermostat_actions(
        settings.model_copy(update={"groups": settings.groups or layout.groups}), zones, table, {}
    )
    columns = [observations.names.index(name) for name in CALENDAR_COLUMNS]
    actions = limit_actions(actions, history, table, columns, interval, extra_setback)
    if settings.discrete:
        actions = limit_choices(actions, rescale=settings.discrete is True)
    return BuildingDescription(
        settings=settings,
        interface=building_interface(zones, actions, observations),
        model=Path(settings.id).name,
        fingerprint=fingerprint,
        zones=tuple(zones),
        timetable=table,
        bands=bands,
        actions=actions,
        observations=observations,
        interval=interval,
        generates=False,
        weathers=("the log's weather", "the log's weather"),
    )
