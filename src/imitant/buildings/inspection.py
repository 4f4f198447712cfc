"""What a model offers: its zones, the task's actions and observations, and all else that can be set or observed."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from imitant.buildings.actions import comfort_edges
from imitant.buildings.description import BuildingDescription
from imitant.buildings.energyplus.setup import Setup
from imitant.buildings.energyplus.survey import schedule_types
from imitant.buildings.settings import BuildingSettings
from imitant.buildings.zones import names_in_use
from imitant.core.spaces import bounds

ANY_WEATHER = "USA_IL_Chicago-OHare.Intl.AP.725300_TMY3.epw"
"""For a user who names none. Little that is listed depends on the weather."""


def inspect_model(settings: BuildingSettings) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="imitant-") as scratch:
        setup = Setup(settings, Path(scratch))
        variables, meters = setup.list_outputs(Path(scratch))
    description, read = setup.description, names_in_use(setup.model)
    return {
        "model": description.model,
        "period": " to ".join(f"{day:%a %m-%d}" for day in description.period),
        "minutes_per_step": 60 * description.interval // description.timetable.steps_per_hour,
        "steps": description.steps_in(description.period),
        "zones": _zones(description),
        "actions": _actions(description),
        "observations": list(description.interface.observation_names),
        "schedules": sorted(name for name in schedule_types(setup.model) if name in read),
        "meters": [f"{meter.name} [{meter.unit}]" for meter in meters],
        "variables": [f"{variable.name} [{variable.unit}]" for variable in variables],
    }


def _zones(description: BuildingDescription) -> list[str]:
    timetable, lines = description.timetable, []
    for zone, occupied, (low, high) in zip(
        description.zones, timetable.occupied.T, comfort_edges(timetable).T, strict=True
    ):
        use = f"occupied {occupied.mean():.0%} of the time" if zone.people else "no people"
        sides = [f"{side} to {edge:.1f} °C" for side, edge in (("heats", low), ("cools", high)) if np.isfinite(edge)]
        lines.append(", ".join([zone.name, f"{zone.area:,.0f} m²", use, *sides]))
    return lines


def _actions(description: BuildingDescription) -> list[str]:
    actions = description.actions
    if actions.choices is not None:
        meanings = description.interface.action_meanings
        return [
            f"{n}: " + ", ".join(f"{key} {value:g}" for key, value in row.items()) for n, row in enumerate(meanings)
        ]
    return [
        f"{name}, {low:g} to {high:g}" for name, low, high in zip(actions.names, *bounds(actions.space), strict=True)
    ]
