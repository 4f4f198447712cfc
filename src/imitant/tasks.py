"""From a task's settings to its environment. The code for buildings is loaded only for a building."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from imitant.core.errors import ImitantError
from imitant.core.settings import as_section
from imitant.core.user_files import PACKAGE
from imitant.environments.settings import EnvSettings, GymSettings

if TYPE_CHECKING:
    from imitant.environments.environment import Environment


def is_model_file(name: object) -> bool:
    """Whether an id, or a path, names an EnergyPlus model."""
    return str(name).lower().endswith((".idf", ".imf", ".epjson"))


def is_fitted(name: object) -> bool:
    """Whether an id, or a path, names a fitted building."""
    return str(name).lower().endswith(".safetensors")


def is_building(values: Any) -> bool:
    """Whether an id, or a task's settings, name a building."""
    name = str(values.get("id") if isinstance(values, dict) else values)
    return name.startswith("Eplus-") or is_model_file(name) or is_fitted(name)


def unused_code(building: bool, scores: bool) -> list[Path]:
    """What is never loaded for a task of this kind, in a job that does or does not score a policy on it."""
    scoring = [PACKAGE / "buildings/scoring.py", PACKAGE / "buildings/fitted/scoring.py"]
    return [PACKAGE / "buildings"] if not building else [] if scores else scoring


def task_settings(values: Any, where: str = "env") -> EnvSettings:
    values = {"id": values} if isinstance(values, str) else as_section(values, where)
    if not is_building(values):
        return GymSettings.parse(values, where)
    from imitant.buildings.fitted.settings import FittedSettings
    from imitant.buildings.settings import BuildingSettings

    return (FittedSettings if is_fitted(values["id"]) else BuildingSettings).parse(values, where)


def open_environment(values: Any, where: str = "env") -> Environment:
    """Open the environment that an id, or a task's settings, describe. Use it in a `with` block."""
    settings: Any = task_settings(values, where)
    try:
        if isinstance(settings, GymSettings):
            from imitant.environments.gym_task import GymTask

            return GymTask(settings)
        if is_fitted(settings.id):
            from imitant.buildings.fitted.building import FittedBuilding

            return FittedBuilding(settings)
        from imitant.buildings.building import Building

        return Building(settings)
    except ImitantError as error:
        raise ImitantError(f"{where}: {error}") from None
