"""The few changes that a model gets before it runs. None of them changes the building."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from imitant.buildings.energyplus.idf import IdfSource, Model, format_idf
from imitant.buildings.energyplus.input_files import FILE_FIELDS
from imitant.buildings.periods import Period

_FILE_REPORTS = ("csv", "mtr", "eso", "eio", "tabular", "sqlite", "json", "audit", "bnd", "rdd", "mdd", "mtd")
_UNREAD = "Set-point that no thermostat reads"


def first(model: Model, kind: str) -> dict[str, Any]:
    return next(iter(model.get(kind, {}).values()), {})


def without_reports(model: Model) -> Model:
    """Writing reports takes a third of EnergyPlus's time and changes no value that it computes."""
    lean = {kind: objects for kind, objects in model.items() if not kind.startswith("Output:")}
    if "Output:Diagnostics" in model:
        lean["Output:Diagnostics"] = model["Output:Diagnostics"]
    lean["OutputControl:Files"] = {"Files": {f"output_{kind}": "No" for kind in _FILE_REPORTS}}
    return lean


def for_period(model: Model, period: Period) -> Model:
    """With one weather run, over these days. Design days still size the plant, and are not simulated after that."""
    run = {key: value for key, value in first(model, "RunPeriod").items() if key != "day_of_week_for_start_day"}
    for edge, day in zip(("begin", "end"), period, strict=True):
        run |= {f"{edge}_year": day.year, f"{edge}_month": day.month, f"{edge}_day_of_month": day.day}
    runs = {"run_simulation_for_sizing_periods": "No", "run_simulation_for_weather_file_run_periods": "Yes"}
    return model | {
        "RunPeriod": {"Run": run},
        "SimulationControl": {"Control": first(model, "SimulationControl") | runs},
    }


def yielding(model: Model, actuators: set[tuple[str, str, str]]) -> Model:
    """An EMS program has the last word on an actuator. Those that the policy sets are taken from the programs."""
    taken = {tuple(part.upper() for part in actuator) for actuator in actuators}
    fields = "actuated_component_type", "actuated_component_control_type", "actuated_component_unique_name"
    programs = dict(model.get("EnergyManagementSystem:Actuator", {}))
    shared = [name for name, item in programs.items() if tuple(str(item.get(f)).upper() for f in fields) in taken]
    if not shared:
        return model
    programs |= {
        name: dict(zip(fields, ("Schedule:Constant", "Schedule Value", _UNREAD), strict=True)) for name in shared
    }
    constants = model.get("Schedule:Constant", {}) | {_UNREAD: {"hourly_value": 0}}
    return model | {"EnergyManagementSystem:Actuator": programs, "Schedule:Constant": constants}


def get_meter_name(variable: tuple[str, str]) -> str:
    """The name of the custom meter that `add_meters` defines for an output variable's name and key."""
    return "imitant {} of {}".format(*variable).replace("[", "(")


def add_meters(model: Model, variables: Iterable[tuple[str, str]]) -> Model:
    """A meter sums a variable over the HVAC sub-steps of a time step. The API returns only the last sub-step."""
    meters = {
        get_meter_name((name, key)): {
            "resource_type": "Generic",
            "variable_details": [{"key_name": key, "output_variable_or_meter_name": name}],
        }
        for name, key in variables
    }
    return model | {"Meter:Custom": model.get("Meter:Custom", {}) | meters} if meters else model


def write_model(model: Model, source: IdfSource | None, folder: Path) -> Path:
    """Writes `model` in the format of the file that it came from, since the format decides the order of objects."""
    if source is None:
        (path := folder / "building.epJSON").write_text(json.dumps(model))
    else:
        objects = source.apply_edits(_link_data_files(model, folder), folder)
        (path := folder / "building.idf").write_text(format_idf(objects), "utf-8")
    return path


def _link_data_files(model: Model, directory: Path) -> Model:
    """Replaces each path that has an IDF delimiter by a symbolic link in `directory`."""
    linked = dict(model)
    for object_type in model.keys() & FILE_FIELDS.keys():
        linked[object_type], field = dict(model[object_type]), FILE_FIELDS[object_type]
        for index, (name, item) in enumerate(model[object_type].items()):
            if re.search("[,;!]", target := item.get(field, "")):
                (link := directory / f"{object_type.replace(':', '')}{index}{Path(target).suffix}").symlink_to(target)
                linked[object_type][name] = item | {field: str(link)}
    return linked
