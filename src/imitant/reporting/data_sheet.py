"""The one page that goes with an ONNX file, for whoever wires it into a controller."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from imitant.buildings.occupancy_columns import get_occupancy_threshold, has_occupancy_columns
from imitant.core.spaces import bounds, shape
from imitant.policies.guard import Guard
from imitant.reporting.document import Document

ROWS_ON_A4 = 62
"""A longer table of inputs and outputs makes the page taller."""


def write_data_sheet(model: Path, guard: Guard, task: str | None, vectors: dict[str, Any], path: Path) -> None:
    """`vectors` are the inputs and outputs of the ONNX file `model`, by name, and its inputs' `type`."""
    rows = [*_inputs(guard, vectors), *_outputs(guard, vectors)]
    checksum = hashlib.sha256(model.read_bytes()).hexdigest()
    subtitle = f"Data sheet{f' for {task}' if task else ''}. The file's SHA-256 begins {checksum[:16]}."
    document = Document(model.name, subtitle, layout="tall sheet" if len(rows) > ROWS_ON_A4 else "sheet")
    estimated = guard.facts.get("estimated")
    document.terms(_terms(guard, vectors))
    header = ["Column", "Unit", "Roughly trained on" if estimated else "Trained on", "Valid"]
    header += [*map(str, range(1, len(vectors["valid"]) + 1))]
    document.table(
        "Every input and output in order, with ten test vectors. These are made up from the trained ranges; the last "
        "two have a faulty reading. The file holds them too, as JSON under its metadata key imitant_test_vectors.",
        header,
        rows,
        strong=[index for index, row in enumerate(rows) if row[0] in vectors],
    )
    document.save(path)


def _terms(guard: Guard, vectors: dict[str, Any]) -> dict[str, str]:
    interface, facts = guard.interface, guard.facts
    columns = vectors["observations"].shape[1]
    inputs = f"observations: {vectors['type']}, [batch, {columns}], raw and in the order below."
    if "time" in vectors:
        inputs += " time: int64, [batch]; the seconds from 1970 to the time that the local clock shows."
    size = ", ".join(["batch", *map(str, shape(interface.action_space))])
    outputs = f"actions: {vectors['actions'].dtype}, [{size}]."
    if "setpoints" in vectors:
        outputs += f" setpoints: float32, [batch, {len(guard.setpoints)}]; the same actions in degrees."
    minutes = facts.get("interval_minutes")
    interval = f"Every {minutes:g} minutes" if minutes else "Once in each step of the task that it was trained on"
    fallback = "None. While valid is false the actions must not be used: switch to a safe control of your own."
    if guard.fallback is not None:
        fallback = f"While valid is false, actions and setpoints hold {facts['fallback']}. "
        fallback += f"The set-points are then {_fallbacks(guard)}."
    terms = {
        "Inputs": inputs,
        "Outputs": f"{outputs} valid: bool, [batch].",
        "Control interval": f"{interval}. Hold the outputs between calls. The policy has no memory.",
        "Valid": "False if any input is not finite, or is outside its valid range below. A sensor that sticks at a "
        "believable value is not noticed. An input that never varied in training has no other effect.",
        "Fallback": fallback,
    }
    if gaps := sorted({round(gap, 2) for _, _, gap in guard.gaps}):
        least = " to ".join(dict.fromkeys(map(_plain, (gaps[0], gaps[-1]))))
        terms["Dead band"] = f"The file keeps each cooling set-point at least {least} above its heating one."
    if has_occupancy_columns(interface) and (threshold := get_occupancy_threshold(interface)) is not None:
        condition = f"it has over {100 * threshold:g}% of its peak head count" if threshold else "anybody is in it"
        terms["Occupancy"] = f"In the inputs, a zone is occupied while {condition}."
    if guard.calendar_limits:
        terms["Range"] = "Set-points keep to the range that the building's log showed at each time of the week."
    if guard.levels:
        terms["Levels"] = "Each set-point takes only the values that the demonstrations showed."
    return terms


def _fallbacks(guard: Guard) -> str:
    """The set-points of each fallback, and when it holds."""
    assert guard.fallback is not None
    values = []
    for row in guard.setpoint_values(guard.fallback).tolist():
        levels = list(dict.fromkeys(map(_plain, row)))
        mixed = f"from {_plain(min(row))} to {_plain(max(row))}, each its own as in test vector 9"
        values.append(" / ".join(levels) if len(levels) <= 2 else mixed)
    if guard.fallback_column is None or len(set(values)) == 1:
        return values[0]
    name = guard.interface.observation_columns[guard.fallback_column]
    keys = {text: [str(key) for key, other in enumerate(values) if key and other == text] for text in values[1:]}
    cases = [f"{text} for {name} {', '.join(numbers)}" for text, numbers in keys.items()]
    return "; ".join([*cases, f"{values[0]} if {name} is itself faulty"])


def _inputs(guard: Guard, vectors: dict[str, Any]) -> list[list[str]]:
    units, rows = guard.facts.get("units", {}), [_title("observations", vectors)]
    for column, name in enumerate(guard.interface.observation_columns):
        trained = f"always {_short(guard.trained[0, column])}" if guard.constant[column] else None
        spans = trained or _span(guard.trained[:, column], "unknown"), _span(guard.limits[:, column], "finite")
        rows.append([name, units.get(name) or "", *spans, *(_plain(x, 12) for x in vectors["observations"][:, column])])
    return rows + ([["time", "s", "", "", *map(str, vectors["time"])]] if "time" in vectors else [])


def _outputs(guard: Guard, vectors: dict[str, Any]) -> list[list[str]]:
    interface, units = guard.interface, guard.facts.get("units", {})
    actions = vectors["actions"].reshape(len(vectors["valid"]), -1)
    edges = np.array(bounds(interface.action_space), float)
    rows = [
        [name, units.get(name) or "", "", _span(edges[:, column], "any"), *map(_plain, actions[:, column])]
        for column, name in enumerate(interface.action_columns)
    ]
    rows.insert(0, _title("actions", vectors))
    if "setpoints" in vectors and np.array_equal(vectors["setpoints"], actions):
        rows.append(["setpoints", "", "", "as actions", *[""] * len(actions)])
    elif "setpoints" in vectors:
        reach = guard.setpoint_values(np.arange(edges[0, 0], edges[1, 0] + 1) if interface.action_meanings else edges)
        rows.append(_title("setpoints", vectors))
        for (column, _), values, possible in zip(guard.setpoints, vectors["setpoints"].T, reach.T, strict=True):
            name, span = interface.actuators[column], f"{_plain(possible.min())} to {_plain(possible.max())}"
            rows.append([name, (units.get(name) or "").rpartition(" ")[2], "", span, *map(_plain, values)])
    return [*rows, ["valid", "", "", "", *(str(value).lower() for value in vectors["valid"])]]


def _title(name: str, vectors: dict[str, Any]) -> list[str]:
    return [name, *[""] * (3 + len(vectors["valid"]))]


def _span(edges: np.ndarray, otherwise: str) -> str:
    return " to ".join(map(_short, edges)) if np.isfinite(edges).all() else otherwise


def _short(value: float) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e6 else _plain(value, 3)


def _plain(value: float, digits: int = 4) -> str:
    """As a program would read it."""
    return "NaN" if np.isnan(value) else f"{value:z.{digits}g}"
