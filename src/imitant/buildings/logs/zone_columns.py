"""The set-points and occupancy of each zone of a log."""

import json
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from imitant.buildings.logs.pairing import get_zone_key, match_columns
from imitant.buildings.logs.roles import SETPOINTS, ZONE_ROLES
from imitant.buildings.logs.states import Mode
from imitant.core.errors import ImitantError
from imitant.core.progress import abridged
from imitant.core.trajectories import Trajectories

MOST_ZONES = 500
MAX_DESCRIBED_PAIRS = 4

type Columns = dict[str, np.ndarray]


class ZoneColumns:
    """The columns that serve each zone. A recording states them. In another log `demos.zones` or the names do."""

    def __init__(self, log: Trajectories, found: dict[str, Columns]) -> None:
        self.found, self.rows = found, len(log)
        self._infos = {info["name"]: info for info in log.interface.column_info}
        self.served = {name: info["zones"] for name, info in self._infos.items() if "zones" in info}
        self._temperature_columns = {
            name.removesuffix("_air_temperature"): name
            for name in found["zone_temperature"]
            if name in self.served or not self.served
        }
        self.temperatures = {zone: found["zone_temperature"][name] for zone, name in self._temperature_columns.items()}
        if len(self.temperatures) > MOST_ZONES:
            raise ImitantError(f"The log has {len(self.temperatures):,} zones, and a fit takes {MOST_ZONES}.")
        # A set-point that was observed, and is no action, tells of the step before.
        self.late = set(log.interface.observation_columns)
        self._declared: dict[str, list[str]] = {
            zone: self._infos[name]["paired_columns"]
            for zone, name in self._temperature_columns.items()
            if "paired_columns" in self._infos.get(name, {})
        }
        self._pairs = {role: self._pair_columns(role) for role in ZONE_ROLES}
        if not self.served:
            self._check_setpoint_coverage()

    def _get_label(self, name: str) -> str:
        return str(self._infos.get(name, {}).get("label", name))

    def _get_zone_label(self, zone: str) -> str:
        return self._get_label(self._temperature_columns[zone])

    def _pair_columns(self, role: str) -> dict[str, list[str]]:
        """Return the columns of `role` for each zone that has any. Only occupancy can have several."""
        if self.served:
            return {zone: [name] for name in self.found[role] for zone in self.served.get(name, ())}
        declared = {zone: [n for n in names if n in self.found[role]] for zone, names in self._declared.items()}
        assigned = {name for names in declared.values() for name in names}
        columns = {name: self._get_label(name) for name in self.found[role] if name not in assigned}
        matches, unmatched = match_columns(columns, {zone: self._get_zone_label(zone) for zone in self.temperatures})
        if role == "occupancy" and len(self.temperatures) == 1 and not matches:
            matches, unmatched = {zone: list(columns) for zone in self.temperatures}, []
        if unmatched:
            labels = abridged([columns[name] for name in unmatched])
            raise self._build_error(f"The names do not say which zones {labels} ({role}) serve", unmatched)
        pairs: dict[str, list[str]] = {}
        for zone in self.temperatures:
            is_unconditioned = role in SETPOINTS and self._declared.get(zone) == []
            names = declared.get(zone) or ([] if is_unconditioned else matches.get(zone, []))
            if len(names) > 1 and role != "occupancy":
                labels = abridged([self._get_label(name) for name in names])
                raise self._build_error(
                    f"{labels} would all be the {role} of {self._get_zone_label(zone)}, which can have one. "
                    "Give that role only to the column that is in force",
                    names,
                )
            pairs |= {zone: names} if names else {}
        return pairs

    def _check_setpoint_coverage(self) -> None:
        covered = {zone for role in SETPOINTS for zone in self._pairs[role]}
        uncovered = [zone for zone in self.temperatures if zone not in covered and self._declared.get(zone) != []]
        if uncovered and (names := [name for role in SETPOINTS for name in self.found[role]]):
            labels = abridged([self._get_zone_label(zone) for zone in uncovered])
            raise self._build_error(f"No set-point column is named after {labels}", names, uncovered)

    def _build_error(self, reason: str, names: Sequence[str], zones: Sequence[str] = ()) -> ImitantError:
        labels = [self._get_zone_label(zone) for zone in zones or self.temperatures]
        example = json.dumps({labels[0]: [self._get_label(names[0])]}, ensure_ascii=False)
        return ImitantError(
            f"{reason}. List the columns of each zone ({abridged(labels)}) in the form demos.zones: {example}. "
            "An empty list stands for a zone without a thermostat."
        )

    def _by_zone(self, role: str) -> dict[str, str]:
        return {zone: names[0] for zone, names in self._pairs[role].items()}

    def _get_setpoint(self, role: str, zone: str) -> np.ndarray | None:
        if zone not in self._pairs[role]:
            return None
        [name] = self._pairs[role][zone]
        return np.roll(self.found[role][name], -(name in self.late))

    def setpoints(self, role: str) -> np.ndarray:
        """Return the heating or cooling set-point of each zone: ∓inf where it is out of force, NaN where unknown."""
        is_cooling = role == "cooling_setpoint"
        absent, modes, columns = np.inf if is_cooling else -np.inf, self._by_zone("heating_mode"), []
        for zone in self.temperatures:
            side, single = self._get_setpoint(role, zone), self._get_setpoint("setpoint", zone)
            column = np.full(self.rows, absent) if single is None else single
            if side is not None:  # A thermostat may log a range in the mode auto, and one set-point in the others.
                column = side if single is None else np.where(np.isnan(side), single, side)
            if zone in modes:
                mode = self.found["heating_mode"][modes[zone]]
                is_heating_mode = (mode > 0.5) & (mode <= Mode.HEAT)
                idle = (mode == Mode.OFF) | (is_heating_mode if is_cooling else mode <= 0.5)
                column = np.where(np.isnan(mode), np.nan, np.where(idle, absent, column))
            columns.append(column)
        return np.column_stack(columns)

    def occupancy(self) -> np.ndarray | None:
        """Return the sum of each zone's occupancy columns. A zone without a column is always occupied."""
        pairs, always = self._pairs["occupancy"], np.ones(self.rows)
        columns = [
            np.sum([self.found["occupancy"][name] for name in pairs[zone]], axis=0) if zone in pairs else always
            for zone in self.temperatures
        ]
        return np.column_stack(columns) if pairs or self.served else None

    def _get_zones_by_setpoint(self) -> dict[str, list[str]]:
        members = defaultdict(list)
        for role in ("setpoint", "heating_setpoint", "cooling_setpoint"):
            for zone, name in self._by_zone(role).items():
                members[name].append(zone)
        return members

    def groups(self) -> dict[str, list[str]]:
        """Return the zones that share a set-point column, by the name of their group."""
        groups: dict[str, list[str]] = {}
        for name, zones in sorted(self._get_zones_by_setpoint().items(), key=lambda item: -len(item[1])):
            if len(zones) == 1 or any(set(zones) & set(others) for others in groups.values()):
                continue
            if self.served:
                groups[name.removesuffix("_setpoint").removesuffix("_heating").removesuffix("_cooling")] = zones
            elif len(zones) == len(self.temperatures):
                groups["all_zones"] = zones
            else:
                group = "_".join([*(get_zone_key(self._get_label(name)) or ["other"]), "zones"])
                groups[f"{name}_zones" if group in groups or group in self.temperatures else group] = zones
        return groups

    def single(self) -> tuple[str, ...]:
        """Return the zones whose thermostat has one set-point for heating and cooling."""
        paired = self._by_zone("heating_setpoint") | self._by_zone("cooling_setpoint") | self._by_zone("heating_mode")
        return tuple(zone for zone in self._by_zone("setpoint") if zone not in paired)

    def describe_pairing(self) -> str:
        """Return one sentence that says which set-point columns serve which zones."""
        zones_by_columns = defaultdict(list)
        for zone in self.temperatures:
            names = [name for role in SETPOINTS for name in self._pairs[role].get(zone, ())]
            zones_by_columns[tuple(map(self._get_label, names))].append(self._get_zone_label(zone))
        clauses = []
        for labels, zones in list(zones_by_columns.items())[:MAX_DESCRIBED_PAIRS]:
            subject = " and ".join(labels) or "no set-point"
            target = f"all {len(zones)} zones" if len(zones) == len(self.temperatures) > 1 else abridged(zones, 3)
            clauses.append(f"{subject} {'serve' if len(labels) > 1 else 'serves'} {target}")
        if remaining := sum(map(len, list(zones_by_columns.values())[MAX_DESCRIBED_PAIRS:])):
            clauses.append(f"the pairing of {remaining:,} more {'zones' if remaining > 1 else 'zone'} is not listed")
        return "; ".join(clauses) + "."
