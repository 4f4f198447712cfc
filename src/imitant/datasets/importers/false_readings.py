"""Numbers that are not measurements: error codes, impossible values, stuck sensors and dead meters."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from imitant.buildings.logs import sensors
from imitant.buildings.logs.impossible_values import find_impossible_values
from imitant.buildings.logs.meter_outages import find_meter_outages
from imitant.buildings.logs.proposal import guess_role, is_setpoint
from imitant.buildings.logs.roles import KINDS, METERS, SETPOINTS
from imitant.core.progress import abridged, counted
from imitant.core.timing import time_gaps, usual_pause
from imitant.datasets.importers.log import READINGS, Log
from imitant.datasets.importers.metadata import ColumnMetadata
from imitant.datasets.importers.settings import DemoSettings


def mask_false_readings(log: Log, settings: DemoSettings) -> Log:
    """Return `log` with NaN in place of each false reading, and a note for each cause."""
    check_trend = settings.missing_values is None and log.is_trend
    check_roles = settings.missing_values != [] and log.times is not None and bool(settings.columns.patterns)
    if not (settings.missing_values or check_trend or check_roles):
        return log
    columns = _MaskedColumns(log, ColumnMetadata(log, settings))
    if settings.missing_values:
        for label, values in columns.values.items():
            columns.mask(label, np.isin(values, np.array(settings.missing_values, values.dtype)), "codes such as -999")
    if check_trend:
        for label, values in columns.values.items():
            columns.mask(label, sensors.sentinels(values), "codes such as -999")
    if check_roles:
        columns.mask_impossible_values()
    if check_trend:
        columns.mask_stuck_sensors()
    if check_roles:
        columns.mask_meter_outages()
    return columns.build_log()


class _MaskedColumns:
    """A copy of each column of readings, and the number of readings masked for each cause."""

    def __init__(self, log: Log, metadata: ColumnMetadata) -> None:
        self.log, self.metadata = log, metadata
        self.seconds = usual_pause(log.times.instants) if log.times else np.inf
        # Unnamed columns are labelled by number, which is unique only within a block.
        self.keys = {
            name: [label if block.named else f"{name} column {label}" for label in block.labels]
            for name, block in log.blocks.items()
            if name in READINGS
        }
        self.values: dict[str, np.ndarray] = {}
        for name, keys in self.keys.items():
            values = log.blocks[name].values
            columns = values.T.astype(np.result_type(values.dtype, np.float32), order="C")
            if name == "actions":  # A file of actions can repeat a label of the file of observations.
                keys[:] = [f"action {key}" if key in self.values else key for key in keys]
            self.values |= dict(zip(keys, columns, strict=True))
        self.counts: dict[str, dict[str, int]] = defaultdict(dict)

    def mask(self, label: str, mask: np.ndarray, cause: str) -> None:
        if count := int((mask & np.isfinite(self.values[label])).sum()):
            self.values[label][mask] = np.nan
            self.counts[cause][label] = count

    def _get_interval(self, label: str) -> float:
        """Return the seconds between the readings of a column."""
        return self.seconds / self.log.readings_per_step.get(label, 1)

    def _get_roles(self) -> dict[str, str]:
        """Return the role of each column whose unit fits it. The other columns are refused later."""
        return {
            label: role
            for label, role in self.metadata.roles.items()
            if label in self.values
            and (unit.kind in KINDS[role] if (unit := self.metadata.units[label]) else KINDS[role] == ("count",))
        }

    def mask_impossible_values(self) -> None:
        for label, role in self._get_roles().items():
            unit, interval = self.metadata.units[label], self._get_interval(label)
            mask = find_impossible_values(self.values[label], role, unit, interval)
            self.mask(label, mask, "values that are impossible for the column's role")

    def mask_stuck_sensors(self) -> None:
        setpoints, actions = np.unique(self.log.actions.values)[:100], set(self.keys["actions"])
        for label, values in self.values.items():
            role, unit = self.metadata.roles.get(label) or guess_role(label) or "", self.metadata.units.get(label)
            if label in actions or role in SETPOINTS or is_setpoint(label) or label in self.metadata.states:
                continue
            if label not in self.metadata.roles and label.casefold().endswith(("heating", "cooling")):
                continue  # It may be a set-point.
            is_meter = self.metadata.roles.get(label) in METERS
            if is_meter and unit and unit.reading == "cumulative":
                continue
            mask = sensors.stuck(values, self.seconds, role.endswith("temperature"), setpoints.astype(values.dtype))
            if is_meter and mask.any():  # A low constant reading may be standby power.
                mask &= np.abs(values) > 0.2 * np.nanquantile(np.abs(values), 0.99)
            self.mask(label, mask, "a stuck sensor")

    def mask_meter_outages(self) -> None:
        assert self.log.times
        quantities: dict[str, dict[str, np.ndarray]] = {role: {} for role in KINDS}
        after_gap = np.roll(time_gaps(self.log.times.instants, len(self.log)), 1)
        for label, role in self._get_roles().items():
            if unit := self.metadata.units[label]:
                unit = replace(unit, reading="") if unit.reading == "coming" else unit
                is_total = unit.reading == "cumulative"
                converted = unit.convert(self.values[label], self.seconds if is_total else self._get_interval(label))
                quantities[role][label] = np.where(after_gap & is_total, np.nan, converted)
        for label, mask in find_meter_outages(quantities, self.log.times.local, self.seconds).items():
            if mask.any():
                levels, times = self.values[label][mask], self.log.times.local[mask].astype("M8[D]")
                reading = "read 0" if (quantities[self.metadata.roles[label]][label][mask] == 0).all() else "was frozen"
                day_count = max(round(len(levels) * self.seconds / 86400), 1)
                period = f"{counted(day_count, 'day')} between {times.min()} and {times.max()}"
                self.mask(label, mask, f"a dead meter, which {reading} for {period} while the plant ran")

    def build_log(self) -> Log:
        masked = {label for counts in self.counts.values() for label in counts}
        blocks = {}
        for name, keys in self.keys.items():
            if masked.intersection(keys):
                block = self.log.blocks[name]
                values = np.column_stack([self.values[key] for key in keys])
                blocks[name] = replace(block, values=values.astype(np.result_type(block.values.dtype, np.float32)))
        notes = [
            f"Took {counted(sum(counts.values()), 'reading')} of {abridged(list(counts))} as missing: {cause} "
            "(see demos.missing_values)."
            for cause, counts in self.counts.items()
        ]
        return self.log.with_blocks(blocks).noting(*notes)
