"""Floor areas and head counts, resolved through spaces as EnergyPlus resolves them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from imitant.buildings.energyplus.idf import Model, named


@dataclass(frozen=True)
class Space:
    zone: str
    area: float
    """In m², without the zone's multipliers."""


def find_spaces(model: Model) -> dict[str, Space]:
    """Returns every space by its name in upper case, including those that EnergyPlus adds.

    A zone without a Space object has one space of its own name. A zone in which only some surfaces name a space has
    a space ZONE-REMAINDER for the others.
    """
    declared, zones = named(model, "Space"), named(model, "Zone")
    members: dict[str, list[str]] = {zone: [] for zone in zones}
    for name, space in declared.items():
        members.setdefault(space["zone_name"].upper(), []).append(name)
    floors: dict[str, Counter[str]] = {zone: Counter() for zone in members}
    for zone, space_name, floor_area in _list_surfaces(model):
        floors.setdefault(zone, Counter()).update({space_name: floor_area})
    spaces: dict[str, Space] = {}
    for zone, item in zones.items():
        names = members[zone] or [zone]
        if "" in floors[zone] and len(floors[zone]) > 1 and members[zone]:
            names.append(f"{zone}-REMAINDER")
        floors[zone][names[-1]] += floors[zone][""]
        areas = {name: _get_stated_area(declared.get(name, {})) or floors[zone][name] for name in names}
        if stated := _get_stated_area(item):
            total = sum(areas.values())
            areas = {name: stated * area / total if total else stated / len(names) for name, area in areas.items()}
        spaces |= {name: Space(zone, area) for name, area in areas.items()}
    return spaces


def sum_zone_areas(spaces: dict[str, Space]) -> dict[str, float]:
    areas: dict[str, float] = {}
    for space in spaces.values():
        areas[space.zone] = areas.get(space.zone, 0.0) + space.area
    return areas


def count_people(model: Model, spaces: dict[str, Space]) -> dict[str, dict[str, float]]:
    """Returns, by zone and then by schedule, the head count that a schedule value of 1 stands for."""
    zone_areas, counts = sum_zone_areas(spaces), dict[str, dict[str, float]]()
    for people in model.get("People", {}).values():
        schedule = people["number_of_people_schedule_name"].upper()
        targets = _select_spaces(model, spaces, people["zone_or_zonelist_or_space_or_spacelist_name"].upper())
        for space in targets:
            area_per_person = people.get("floor_area_per_person")
            match people.get("number_of_people_calculation_method", "").upper():
                case "PEOPLE/AREA":
                    count = space.area * people.get("people_per_floor_area", 0)
                case "AREA/PERSON":
                    count = space.area / area_per_person if area_per_person else 0
                case _:
                    is_divided = len(targets) > 1 and zone_areas[space.zone] > 0
                    count = people.get("number_of_people", 0) * (
                        space.area / zone_areas[space.zone] if is_divided else 1
                    )
            if count:
                by_schedule = counts.setdefault(space.zone, {})
                by_schedule[schedule] = by_schedule.get(schedule, 0) + count
    return counts


def list_zones(model: Model, name: str) -> list[str]:
    """Returns the zones, in upper case, that the name of a Zone or a ZoneList stands for."""
    members = named(model, "ZoneList").get(name.upper(), {}).get("zones", [{"zone_name": name}])
    return [member["zone_name"].upper() for member in members]


def _select_spaces(model: Model, spaces: dict[str, Space], name: str) -> list[Space]:
    zones = list_zones(model, name)
    if selected := [space for space in spaces.values() if space.zone in zones]:
        return selected
    members = named(model, "SpaceList").get(name, {}).get("spaces", [{"space_name": name}])
    return [spaces[key] for member in members if (key := member["space_name"].upper()) in spaces]


def _get_stated_area(item: dict[str, Any]) -> float:
    area = item.get("floor_area")
    return max(area, 0.0) if isinstance(area, int | float) else 0.0


def _list_surfaces(model: Model) -> Iterator[tuple[str, str, float]]:
    """Yields each surface's zone, its space or "", and its area if it is a floor or else 0."""
    zones, spaces = named(model, "Zone"), named(model, "Space")
    for object_type, surfaces in model.items():
        if not object_type.startswith(("BuildingSurface:", "Wall:", "Roof", "Ceiling:", "Floor:")):
            continue
        for surface in surfaces.values():
            if "zone_name" not in surface:
                continue
            surface_type = surface.get("surface_type", object_type).upper()
            area = _compute_area(surface) if not surface_type.startswith("WALL") else 0.0
            is_floor = surface_type.startswith("FLOOR")
            yield surface["zone_name"].upper(), surface.get("space_name", "").upper(), area * is_floor
            # A ceiling whose other side is a zone or a space, and not a surface, gives that one a floor.
            other = surface.get("outside_boundary_condition_object", "").upper()
            if not is_floor and surface.get("outside_boundary_condition", "Zone").upper() in ("ZONE", "SPACE"):
                if other in zones:
                    yield other, "", area
                elif other in spaces:
                    yield spaces[other]["zone_name"].upper(), other, area


def _compute_area(surface: dict[str, Any]) -> float:
    if "vertices" not in surface:
        return float(surface.get("length", 0) * surface.get("width", 0))
    corners = np.array([[vertex[f"vertex_{axis}_coordinate"] for axis in "xyz"] for vertex in surface["vertices"]])
    return float(np.linalg.norm(np.cross(corners, np.roll(corners, 1, axis=0)).sum(axis=0)) / 2)
