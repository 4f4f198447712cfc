"""A fitted building, and its file. See docs/formats.md."""

import sys
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, Self

import numpy as np

from imitant.buildings.fitted.errors import held_out_errors
from imitant.buildings.fitted.history import History, Layout
from imitant.buildings.fitted.physics import BACKUP, Physics
from imitant.buildings.occupancy_columns import LEGACY_THRESHOLD
from imitant.core.array_files import read_arrays, write_arrays
from imitant.core.errors import ImitantError
from imitant.core.files import require_known_version

FORMAT_VERSION = 2
NO_BACKUP = -20.0
"""A weight at which the surcharge for a second heating stage is 0 in float32."""
_JSON_FIELDS = ("errors", "log_settings", "assumptions", "opening_hours")


@dataclass(frozen=True)
class Fit:
    history: History
    """The log. Its days are the building's calendar and weather."""
    layout: Layout
    weights: dict[str, np.ndarray]
    scale: np.ndarray
    errors: dict[str, float]
    """On the days that were held out."""
    log_settings: dict[str, Any]
    """Those under `demos` with which the log was read."""
    assumptions: dict[str, str] = field(default_factory=dict)
    """Sentences on how the log's `timezone` and `pairing` were read, for the report."""
    opening_hours: Any = None
    """The JSON of the setting `occupancy` that was given to the fit. It is the default of the building's."""

    @property
    def physics(self) -> Physics:
        return Physics(self.weights, self.scale, self.history.steps_per_hour)

    def save(self, path: Path) -> None:
        parts = {"history": self.history.to_arrays(), "weights": self.weights, "energy": {"scale": self.scale}}
        arrays = {f"{group}/{name}": array for group, part in parts.items() for name, array in part.items()}
        layout = asdict(self.layout) | {"days": list(map(str, self.layout.days))}
        write_arrays(path, FORMAT_VERSION, arrays, layout=layout, **{key: getattr(self, key) for key in _JSON_FIELDS})

    @classmethod
    def load(cls, path: Path) -> Self:
        if not path.is_file():
            raise ImitantError(f"There is no fitted building at {path}. `imitant fit` writes one.")
        with read_arrays(path, sys.maxsize, "a fitted building") as (arrays, description):
            stated = description["layout"]  # A policy file has none, and versions of its own.
            require_known_version(path, description["format_version"], FORMAT_VERSION)
            parts: dict[str, dict[str, np.ndarray]] = {"history": {}, "weights": {}, "energy": {}}
            for key, array in arrays.items():
                parts[key.partition("/")[0]][key.partition("/")[2]] = array
            if not all(np.isfinite(array).all() for array in parts["weights"].values()):
                raise ValueError("some of its weights are not finite numbers")
            if description["format_version"] == 1:
                _migrate_version_1(parts, description)
            days = tuple(map(date.fromisoformat, stated["days"]))
            zones, single = tuple(stated["zones"]), tuple(stated["single"])
            layout = Layout(days, zones, stated["groups"], single, stated["has_occupancy"])
            history, weights, scale = History.from_arrays(parts["history"]), parts["weights"], parts["energy"]["scale"]
            fit = cls(history, layout, weights, scale, **{key: description[key] for key in _JSON_FIELDS})
            if description["format_version"] == 1:
                return replace(fit, errors=held_out_errors(history, fit.physics) | fit.errors)
            return fit


def _migrate_version_1(parts: dict[str, dict[str, np.ndarray]], description: dict[str, Any]) -> None:
    """Add the arrays and keys of version 2 in place.

    Version 1 stored only the flag `occupied`. It is exact for an on/off column. Otherwise it was cut at
    `LEGACY_THRESHOLD` or inferred from the set-points, and a step without the flag may have had people in it.
    """
    history, weights = parts["history"], parts["weights"]
    columns = description["log_settings"].get("columns", {}).get("occupancy")
    is_switch = bool(columns) and isinstance(columns, dict) and set(columns.values()) == {"on/off"}
    history["occupancy"] = np.where(history["occupied"], 1, 0 if is_switch else LEGACY_THRESHOLD).astype(np.float32)
    weights[BACKUP] = np.full_like(weights["masses"][:, :2], NO_BACKUP)
    description["layout"]["has_occupancy"] = is_switch
    description |= {"assumptions": {}, "opening_hours": None}
