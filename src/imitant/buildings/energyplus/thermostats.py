"""Lets a policy control the thermostats that transform their set-points, through copies of their schedules.

The `Zone Temperature Control` actuators replace the air set-point after EnergyPlus has applied operative
temperature, overcooling, comfort control and sensor faults, and staging and cut-out ignore them. A schedule is read
before all of these. Until the policy's first action a copy has the original's values, so sizing is unchanged.
"""

from collections.abc import Sequence
from typing import Any

from imitant.buildings.energyplus.exchange import Actuator
from imitant.buildings.energyplus.idf import Model, named
from imitant.buildings.energyplus.spaces import list_zones
from imitant.buildings.energyplus.survey import schedule_types
from imitant.buildings.zones import (
    DUAL_SETPOINT,
    SETPOINT_OBJECTS,
    SINGLE_SETPOINT,
    STAGED,
    STAGED_SCHEDULE_FIELDS,
    THERMOSTAT_MODIFIERS,
    Zone,
)

type Schedules = dict[int, str]
"""The schedule of one set-point under each control type."""


def name_schedule_copies(zone: Zone) -> tuple[Schedules, Schedules]:
    """Returns the names of the copies of `zone`'s heating and cooling schedules."""
    heating, cooling = (
        {
            number: f"IMITANT {zone.name} {'SINGLE' if number == SINGLE_SETPOINT else side} {number}"
            for number in schedules
        }
        for side, schedules in (("HEATING", zone.heating), ("COOLING", zone.cooling))
    )
    return heating, cooling


def redirect_actuators(model: Model, zones: Sequence[Zone]) -> dict[Actuator, list[Actuator]]:
    """Maps each zone actuator that must not be used to the actuators of the schedule copies."""
    types, redirected = schedule_types(model), {}
    for zone in (zone for zone in zones if zone.transforms_setpoints):
        sides = zip(("Heating", "Cooling"), (zone.heating, zone.cooling), name_schedule_copies(zone), strict=True)
        for side, originals, copies in sides:
            # As with the zone actuators, a single set-point follows the cooling value where both are set.
            redirected["Zone Temperature Control", f"{side} Setpoint", zone.name] = [
                (types[originals[control_type]], "Schedule Value", copy)
                for control_type, copy in copies.items()
                if side == "Cooling" or control_type != SINGLE_SETPOINT
            ]
    return redirected


def copy_setpoint_schedules(model: Model, zones: Sequence[Zone]) -> Model:
    """Returns `model` with a thermostat and schedules of its own for each zone that transforms its set-points."""
    selected = {zone.name.upper(): zone for zone in zones if zone.transforms_setpoints}
    if not selected:
        return model
    model, types = {object_type: dict(items) for object_type, items in model.items()}, schedule_types(model)
    for zone in selected.values():
        for originals, copies in zip((zone.heating, zone.cooling), name_schedule_copies(zone), strict=True):
            for control_type, original in originals.items():
                model[types[original]][copies[control_type]] = named(model, types[original])[original]
    staged = {
        zone for item in model.get(STAGED, {}).values() for zone in list_zones(model, item["zone_or_zonelist_name"])
    }
    for object_type, targets in (STAGED, staged), ("ZoneControl:Thermostat", selected.keys() - staged):
        _split_zone_lists(model, object_type, targets)
        for name, thermostat in model.get(object_type, {}).items():
            if (zone_name := thermostat["zone_or_zonelist_name"].upper()) in targets:
                model[object_type][name] = thermostat | _link_copies(
                    model, object_type, thermostat, selected[zone_name]
                )
    return model


def _split_zone_lists(model: Model, object_type: str, targets: set[str]) -> None:
    """Replaces the thermostat of a ZoneList by one for each zone, under the name that EnergyPlus gives it."""
    for name, thermostat in list(model.get(object_type, {}).items()):
        target = thermostat["zone_or_zonelist_name"].upper()
        zones = list_zones(model, target)
        if zones == [target] or targets.isdisjoint(zones):
            continue
        del model[object_type][name]
        model[object_type] |= {f"{zone} {name}": thermostat | {"zone_or_zonelist_name": zone} for zone in zones}
        references = [{"thermostat_name": f"{zone} {name}"} for zone in zones]
        for modifiers in (model[modifier_type] for modifier_type in THERMOSTAT_MODIFIERS if modifier_type in model):
            for key, modifier in list(modifiers.items()):
                if modifier["thermostat_name"].upper() == name.upper():
                    del modifiers[key]
                    modifiers |= {f"{key} {index}": modifier | item for index, item in enumerate(references)}
        for key, manager in model.get("DemandManager:Thermostats", {}).items():
            expanded = [
                references if item["thermostat_name"].upper() == name.upper() else [item]
                for item in manager.get("thermostats", ())
            ]
            model["DemandManager:Thermostats"][key] = manager | {"thermostats": [r for rs in expanded for r in rs]}


def _link_copies(model: Model, object_type: str, thermostat: dict[str, Any], zone: Zone) -> dict[str, str]:
    """Returns the fields that make `thermostat` read the copies, and adds the set-point objects that they name."""
    copies = name_schedule_copies(zone)
    if object_type == STAGED:
        return {field: side[DUAL_SETPOINT] for field, side in zip(STAGED_SCHEDULE_FIELDS, copies, strict=True)}
    links = {}
    for number in range(1, 5):
        for setpoint_type, (control_type, *fields) in SETPOINT_OBJECTS.items():
            if thermostat.get(f"control_{number}_object_type", "").upper() == setpoint_type.upper():
                links[f"control_{number}_name"] = name = f"imitant {zone.name}"
                model[setpoint_type][name] = {
                    field: side[control_type] for field, side in zip(fields, copies, strict=True) if field
                }
    return links
