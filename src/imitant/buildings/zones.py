"""The zones that have a thermostat, with their people and floor area, found in a model."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from imitant.buildings.energyplus.idf import Model, named
from imitant.buildings.energyplus.spaces import count_people, find_spaces, list_zones, sum_zone_areas
from imitant.core.errors import ImitantError

HEATING_ONLY, COOLING_ONLY, SINGLE_SETPOINT, DUAL_SETPOINT = range(1, 5)
"""The values of a thermostat's control type schedule. With 0 it is off."""
_SINGLE = "setpoint_temperature_schedule_name"
SETPOINT_OBJECTS = {
    "ThermostatSetpoint:SingleHeating": (HEATING_ONLY, _SINGLE, None),
    "ThermostatSetpoint:SingleCooling": (COOLING_ONLY, None, _SINGLE),
    "ThermostatSetpoint:SingleHeatingOrCooling": (SINGLE_SETPOINT, _SINGLE, _SINGLE),
    "ThermostatSetpoint:DualSetpoint": (DUAL_SETPOINT, f"heating_{_SINGLE}", f"cooling_{_SINGLE}"),
}
STAGED = "ZoneControl:Thermostat:StagedDualSetpoint"
STAGED_SCHEDULE_FIELDS = "heating_temperature_setpoint_schedule_name", "cooling_temperature_setpoint_base_schedule_name"
STAGED_CONTROL_TYPE = "IMITANT STAGED CONTROL TYPE"
"""Stands for the control type schedule that a staged thermostat lacks. Its value is always `DUAL_SETPOINT`."""
THERMOSTAT_MODIFIERS = "ZoneControl:Thermostat:OperativeTemperature", "ZoneControl:Thermostat:TemperatureAndHumidity"
ZONE_TEMPERATURE = "Zone Mean Air Temperature"
"""Its mean over a time step, which is what EnergyPlus reports."""
USUAL_AREA = 100.0
"""In m², for a zone whose model gives it no floor."""


@dataclass(frozen=True)
class Zone:
    """Schedules go by their names in capitals, since EnergyPlus ignores case."""

    name: str
    label: str
    """The name as it appears in columns."""
    area: float
    """In m², with the zone's multipliers."""
    control_type: str
    heating: dict[int, str]
    """The schedule of the heating set-point under each control type that has one."""
    cooling: dict[int, str]
    people: dict[str, float]
    """The head count that a value of 1 in each schedule stands for."""
    temperature_variable: str = ZONE_TEMPERATURE
    """The output variable of the temperature that the thermostat controls."""
    transforms_setpoints: bool = False
    """Whether the air set-points that EnergyPlus works to can differ from the scheduled ones."""
    is_adaptive: bool = False
    """Whether an adaptive comfort model raises the cooling set-point."""
    comfort_control_type: str | None = None
    """The control type schedule of a thermal comfort thermostat, which overrules the other unless it is 0."""

    @property
    def has_single_setpoint(self) -> bool:
        """Whether its thermostat heats and cools to one set-point, and has no pair of them."""
        return SINGLE_SETPOINT in self.heating and DUAL_SETPOINT not in self.heating

    @property
    def setpoint_schedules(self) -> set[str]:
        return {*self.heating.values(), *self.cooling.values()}

    @property
    def schedules(self) -> set[str]:
        return {self.control_type, *self.setpoint_schedules, *self.people}


def label(name: str) -> str:
    return re.sub(r"\W+", "_", name.lower()).strip("_")


def find_zones(model: Model, file_name: str) -> tuple[Zone, ...]:
    # A staged thermostat overrules an ordinary one in the same zone.
    thermostats = {
        zone: (name.upper(), thermostat)
        for object_type in ("ZoneControl:Thermostat", STAGED)
        for name, thermostat in model.get(object_type, {}).items()
        for zone in list_zones(model, thermostat["zone_or_zonelist_name"])
    }
    if not thermostats:
        raise ImitantError(
            f"{file_name} has no thermostat with temperature set-points, so there is nothing to control. Give each "
            "conditioned zone a ZoneControl:Thermostat."
        )
    spelled = {name.upper(): name for name in model.get("Zone", {})}
    if absent := [name for name in thermostats if name not in spelled]:
        raise ImitantError(f"{file_name} has a thermostat for {absent[0]}, and no zone of that name. Correct it.")
    spaces = find_spaces(model)
    areas, people = sum_zone_areas(spaces), count_people(model, spaces)
    zones: dict[str, Zone] = {}
    for name, (thermostat_name, thermostat) in thermostats.items():
        column = label(name) + f"_{len(zones)}" * (label(name) in zones)
        area = (areas.get(name) or USUAL_AREA) * _multiplier(model, name)
        control = thermostat.get("control_type_schedule_name", STAGED_CONTROL_TYPE).upper()
        zone = Zone(spelled[name], column, area, control, *_setpoints(model, thermostat), people.get(name, {}))
        zones[column] = _apply_thermostat_variants(zone, model, thermostat_name, thermostat)
    return tuple(zones.values())


def _apply_thermostat_variants(zone: Zone, model: Model, thermostat_name: str, thermostat: dict[str, Any]) -> Zone:
    name = zone.name.upper()
    if any(
        item.get("zone_name", "").upper() == name and item.get("room_air_modeling_type", "Mixing") != "Mixing"
        for item in model.get("RoomAirModelType", {}).values()
    ):
        zone = replace(zone, temperature_variable="Zone Thermostat Air Temperature")
    if zone.control_type == STAGED_CONTROL_TYPE:
        return replace(zone, transforms_setpoints=True)
    # The thermostat of a ZoneList can also be referred to for one zone, by both names.
    operative, overcooling, faults = (
        [
            item
            for item in model.get(object_type, {}).values()
            if item["thermostat_name"].upper() in (thermostat_name, f"{name} {thermostat_name}")
        ]
        for object_type in (*THERMOSTAT_MODIFIERS, "FaultModel:ThermostatOffset")
    )
    comfort_control_types = [
        item["thermal_comfort_control_type_schedule_name"].upper()
        for item in model.get("ZoneControl:Thermostat:ThermalComfort", {}).values()
        if name in list_zones(model, item["zone_or_zonelist_name"])
    ]
    cutout = thermostat.get("temperature_difference_between_cutout_and_setpoint")
    return replace(
        zone,
        temperature_variable="Zone Thermostat Operative Temperature" if operative else zone.temperature_variable,
        transforms_setpoints=bool(operative or overcooling or faults or comfort_control_types or cutout),
        is_adaptive=any(item.get("adaptive_comfort_model_type", "None") not in ("None", "") for item in operative),
        comfort_control_type=next(iter(comfort_control_types), None),
    )


def names_in_use(model: Model) -> set[str]:
    """Every name, in capitals, that the simulation refers to. Set-points of thermostats are left out."""
    passive = ("Output", "ThermostatSetpoint:", STAGED, "EnergyManagementSystem:Actuator")
    return set(_texts([objects for kind, objects in model.items() if not kind.startswith(passive)]))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value.upper()
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _setpoints(model: Model, thermostat: dict[str, Any]) -> tuple[dict[int, str], dict[int, str]]:
    if "control_type_schedule_name" not in thermostat:
        heating, cooling = (thermostat.get(field, "").upper() for field in STAGED_SCHEDULE_FIELDS)
        return {DUAL_SETPOINT: heating}, {DUAL_SETPOINT: cooling}
    sides: tuple[dict[int, str], dict[int, str]] = {}, {}
    for number in range(1, 5):
        stated, name = (thermostat.get(f"control_{number}_{field}", "") for field in ("object_type", "name"))
        for kind, (control_type, *fields) in SETPOINT_OBJECTS.items():
            if kind.upper() == stated.upper():
                if name.upper() not in named(model, kind):
                    raise ImitantError(f"A thermostat uses the {kind} {name!r}, which the model lacks. Add it.")
                for side, field in zip(sides, fields, strict=True):
                    if field:
                        side[control_type] = named(model, kind)[name.upper()][field].upper()
    return sides


def _multiplier(model: Model, zone: str) -> float:
    groups = [g for g in model.get("ZoneGroup", {}).values() if zone in list_zones(model, g["zone_list_name"])]
    factors = [named(model, "Zone")[zone].get("multiplier"), *(group.get("zone_list_multiplier") for group in groups)]
    return float(np.prod([factor or 1 for factor in factors]))
