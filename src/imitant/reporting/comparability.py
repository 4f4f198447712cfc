"""Whether two experiments scored a task in the same way, so that a difference is due to their policies."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from imitant.buildings.fitted.settings import FittedSettings
from imitant.environments.settings import GymSettings
from imitant.evaluation.evaluator import EvaluationSettings
from imitant.reporting.results import Json

_NEUTRAL_EVALUATION_SETTINGS = {"stress_tests", "unseen_weather", "diffuser", "episodes"}
"""These add further figures or belong to the policy. The episode count is taken from the results."""
_NEUTRAL_GYM_SETTINGS = {"hidden_columns", "processes", "accept_other_tasks", "watch"}
_NEUTRAL_BUILDING_SETTINGS = {
    *("workers", "patience", "carbon", "reshuffle", "rule_winter", "rule_summer"),
    # The reward, by which a building is not judged.
    *("discomfort_price", "change_price", "floor_area", "energy_weight", "lambda_energy", "lambda_temperature"),
    # What the policy observes and controls.
    *("hidden_columns", "observe", "lookahead_hours", "groups", "control_minutes", "discrete", "actuators"),
    *("heating_limits", "cooling_limits", "dead_band"),
}


def has_costs(digest: Json) -> bool:
    """Whether the task is a building."""
    return any("cost" in method["metrics"] for method in digest["methods"].values())


def find_evaluation_differences(task: str, before: Json, after: Json) -> list[str]:
    """Return what differs between the evaluations of `task` in two digests. Empty if they are comparable."""
    if not any(method["scores"] for method in after["methods"].values()):
        return []
    is_building = has_costs(before) and has_costs(after)
    neutral = _NEUTRAL_BUILDING_SETTINGS if is_building else _NEUTRAL_GYM_SETTINGS
    if all(_get_section(digest, "tasks").get("scoring_weather") for digest in (before, after)):
        neutral = neutral | {"weather"}
    sections: list[tuple[str, type[BaseModel], set[str]]] = [
        ("tasks", FittedSettings if is_building else GymSettings, neutral),
        ("evaluation", EvaluationSettings, _NEUTRAL_EVALUATION_SETTINGS),
    ]
    differences = []
    for section, model, ignored in sections:
        old, new = (_fill_defaults(_get_section(digest, section), model) for digest in (before, after))
        keys = [key for key in old | new if key not in ignored and old.get(key) != new.get(key)]
        differences += [f"{section}.{task}.{key}" for key in keys]
    # No setting shows a change to a file or to the code, but a control that no experiment trains then scores otherwise.
    control = "schedule" if is_building else "random"
    controls = [digest["methods"].get(control, {}) for digest in (before, after)]
    if len({len(method["returns"][0]) for method in controls if "returns" in method}) > 1:
        differences.append("the number of episodes")
    if not is_building:
        old, new = (digest.get("environment_files", {}) for digest in (before, after))
        differences += [path for path in old if path in new and old[path] != new[path]]
    if not differences and all(controls) and _has_control_changed(controls[0], controls[1], is_building):
        differences.append(f"the environment's data or code, which changed the score of {control}")
    return differences


def _get_section(digest: Json, section: str) -> Json:
    return dict(digest.get("parameters", {}).get(section, {}))


def _fill_defaults(values: Json, model: type[BaseModel]) -> Json:
    defaults = {key: field.default for key, field in model.model_fields.items() if not field.is_required()}
    return _merge(to_jsonable_python(defaults, fallback=str), values)


def _merge(defaults: Json, overrides: Mapping[str, Any]) -> Json:
    nested = {
        k: _merge(d, v) for k, v in overrides.items() if isinstance(d := defaults.get(k), dict) and isinstance(v, dict)
    }
    return defaults | dict(overrides) | nested


def _has_control_changed(before: Json, after: Json, is_building: bool) -> bool:
    if is_building:
        old, new = ([method["metrics"].get(key, 0) for key in ("cost", "unmet_hours")] for method in (before, after))
    else:
        old, new = before["scores"], after["scores"]
    return not np.allclose(old, new, rtol=1e-6, atol=1e-9)
