"""What is known of a log's columns: the units that its files state, their states, and the roles that the user gave."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from imitant.buildings.columns import recorded_roles
from imitant.buildings.logged_reward import RewardSettings, logged_rewards
from imitant.buildings.logs.roles import STATE_ROLES, ZONE_ROLES, column_info, convert
from imitant.buildings.logs.units import Unit, parse_unit
from imitant.core.errors import ImitantError, suggest
from imitant.core.timing import usual_pause
from imitant.datasets.importers.choice import role_columns
from imitant.datasets.importers.log import Log, canonical
from imitant.datasets.importers.settings import DemoSettings


class ColumnMetadata:
    def __init__(self, log: Log, settings: DemoSettings) -> None:
        blocks = [block for block in log.blocks.values() if block.named]
        self.labels = list(dict.fromkeys(label for block in blocks for label in block.labels))
        self.states: dict[str, Mapping[str, float]] = {
            label: states for block in blocks for label, states in block.states.items()
        }
        self.mapped_labels = set(log.mapped_states)
        stated = {label: unit for block in blocks for label, unit in block.units.items() if unit}
        self.earlier = earlier = {info["name"]: info for info in log.interface.column_info} if log.interface else {}
        recorded = recorded_roles(list(map(canonical, self.labels)))
        self.roles: dict[str, str] = {}
        self.units: dict[str, Unit | None] = {}
        for label in self.labels:
            info = earlier.get(canonical(label), {})
            # A column that is called kW, or Meter kWh, states its unit too.
            last_word = canonical(label).rpartition("_")[2]
            named = parse_unit(last_word) if len(last_word) > 1 else None
            text = stated.get(label) or info.get("unit") or recorded.get(canonical(label), ("", ""))[1]
            self.units[label] = parse_unit(text) or named
            self.roles |= {label: info["role"]} if "role" in info else {}
            self.states |= {label: info["states"]} if "states" in info else {}
            self.mapped_labels |= {label} if info.get("states_mapped") else set()
        self.states |= {label: states for label, states in log.mapped_states.items() if states}
        for role, units in settings.columns:
            for pattern, unit in units.items():
                for label in map(self.labels.__getitem__, role_columns(self.labels, pattern)):
                    self.roles.pop(label, None)
                    self.roles[label], self.units[label] = role, parse_unit(unit) if unit else self.units[label]
        self.paired_columns: dict[str, list[str]] = {}
        for pattern, names in settings.zones.items():
            paired = [canonical(label) for name in names for label in self._find_labels(name, ZONE_ROLES)]
            for zone in self._find_labels(pattern, ("zone_temperature",)):
                self.paired_columns[zone] = list(dict.fromkeys([*self.paired_columns.get(zone, ()), *paired]))

    def _find_labels(self, pattern: str, roles: tuple[str, ...]) -> list[str]:
        """Return the columns with one of `roles` that a name in `demos.zones` stands for."""
        labels = [label for label, role in self.roles.items() if role in roles]
        if matches := [labels[position] for position in role_columns(labels, pattern)]:
            return matches
        raise ImitantError(
            f"demos.zones names {pattern!r}, which is not a column with the role {' or '.join(roles)}. "
            + (suggest(pattern, labels) if labels else "Give it that role under demos.columns.")
        )

    def column_info(self, labels: list[str]) -> tuple[dict[str, Any], ...]:
        """Those with roles come first, in the user's order."""
        infos = []
        for label in [*(label for label in self.roles if label in labels), *(n for n in labels if n not in self.roles)]:
            info = column_info(self.roles.get(label), self.units.get(label))
            stored = self.earlier.get(canonical(label), {})
            info |= {key: stored[key] for key in ("zones", "occupancy_threshold", "paired_columns") if key in stored}
            info |= {"paired_columns": self.paired_columns[label]} if label in self.paired_columns else {}
            info |= {"states": dict(self.states[label])} if label in self.states else {}
            info |= {"states_mapped": True} if label in self.mapped_labels and label in self.states else {}
            info |= {"label": label} if label.lstrip("'") != canonical(label) else {}
            infos += [{"name": canonical(label)} | info] if info else []
        return tuple(infos)

    def interval_energy(self, label: str) -> Unit | None:
        """The column's unit, if each reading is the energy of one interval, and so depends on its length."""
        unit = self.units.get(label)
        return unit if unit and unit.kind == "energy" and unit.reading != "cumulative" else None

    def check(self, log: Log) -> None:
        """Refuse a role whose unit is unknown or does not fit the readings."""
        for block in log.blocks.values():
            for label, values in zip(block.labels, block.values.T, strict=True):
                if label in self.roles and not (label in self.states and self.roles[label] in STATE_ROLES):
                    self._convert(label, values, self.roles[label], log)

    def rewards(self, log: Log, starts: np.ndarray, settings: RewardSettings) -> np.ndarray:
        """Those of each row's own readings. `starts` are the rows that do not follow the one above."""
        found = []
        for block, role in ((log.outcomes["power"], "electricity"), (log.outcomes["temperature"], "zone_temperature")):
            columns = []
            for label, values in zip(block.labels, block.values.T, strict=True):
                converted, unit = self._convert(label, values, role, log), self.units.get(label)
                if unit and unit.needs_row_above:
                    converted = np.where(starts | np.isnan(converted), np.roll(converted, -1), converted)
                columns.append(np.nan_to_num(converted))
            found.append(np.column_stack(columns))
        return logged_rewards(found[0], found[1], settings)

    def _convert(self, label: str, values: np.ndarray, role: str, log: Log) -> np.ndarray:
        return convert(
            label, values, role, self.units.get(label), usual_pause(log.times.instants) if log.times else None
        )
