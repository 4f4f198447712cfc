"""The observation columns that describe occupancy, and the `occupancy_threshold` at which they were computed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from imitant.buildings.timetable import is_occupied
from imitant.core.errors import ImitantError
from imitant.core.interface import Interface

OCCUPANCY_SUFFIXES = ("_occupied", "_hours_until_occupied", "_hours_until_vacant")
THRESHOLD_KEY = "occupancy_threshold"
"""The key in `Interface.column_info`, on the entry of each zone's air temperature."""
LEGACY_THRESHOLD = 0.15
"""The threshold of stored policies and demonstrations that do not have `THRESHOLD_KEY`."""


@dataclass(frozen=True)
class OccupancySchedule:
    """The occupancy of a whole year, from which the columns can be computed at any threshold."""

    clock: dict[str, np.ndarray]
    fractions: dict[str, np.ndarray]
    """For each zone's label, the head count at each time step as a fraction of its peak."""
    steps_per_hour: int
    lookahead_hours: int

    @property
    def column_names(self) -> set[str]:
        """Every occupancy column that the building can have, at any threshold."""
        return {label + suffix for label in self.fractions for suffix in OCCUPANCY_SUFFIXES}

    def compute_columns(self, labels: Iterable[str], threshold: float) -> dict[str, np.ndarray]:
        """Return the columns of the zones in `labels` by name, each with a value for every time step."""
        columns: dict[str, np.ndarray] = {}
        for label in labels:
            occupied = is_occupied(self.fractions[label], threshold)
            values = occupied, self._compute_hours_until(occupied), self._compute_hours_until(~occupied)
            columns |= {label + suffix: column for suffix, column in zip(OCCUPANCY_SUFFIXES, values, strict=True)}
        return columns

    def _compute_hours_until(self, mask: np.ndarray) -> np.ndarray:
        steps = np.arange(len(mask))
        next_steps = np.minimum.accumulate(np.where(mask, steps, np.inf)[::-1])[::-1]
        return np.asarray(np.minimum((next_steps - steps) / self.steps_per_hour, self.lookahead_hours))


def has_occupancy_columns(interface: Interface) -> bool:
    return any(name.endswith("_hours_until_occupied") for name in interface.observation_names)


def get_occupancy_threshold(interface: Interface) -> float | None:
    """Return the threshold of the interface's occupancy columns, or None if it is marked as unknown."""
    return next((info[THRESHOLD_KEY] for info in interface.column_info if THRESHOLD_KEY in info), LEGACY_THRESHOLD)


def mark_unknown_threshold(interface: Interface) -> Interface:
    """Set the threshold to None for a table that has occupancy columns and lacks a recording's metadata.

    A policy trained on such a table is given the columns of the task in which it runs.
    """
    has_metadata = any("zones" in info or THRESHOLD_KEY in info for info in interface.column_info)
    if has_metadata or not has_occupancy_columns(interface):
        return interface
    infos = {info["name"]: info for info in interface.column_info}
    for name in interface.observation_names:
        if name.endswith("_air_temperature"):
            infos[name] = infos.get(name, {"name": name}) | {THRESHOLD_KEY: None}
    return replace(interface, column_info=tuple(infos.values()))


def require_same_threshold(policy_interface: Interface, log_interface: Interface, path: Path) -> None:
    """Refuse the log at `path` if its occupancy columns differ from the policy's. Only a task can convert them."""
    expected, actual = map(get_occupancy_threshold, (policy_interface, mark_unknown_threshold(log_interface)))
    if has_occupancy_columns(policy_interface) and None not in (expected, actual) and expected != actual:
        raise ImitantError(
            f"The policy was trained with occupancy_threshold = {expected}, and {path} was recorded with {actual}. "
            "Name the building with --env, which converts the occupancy columns."
        )
