"""The local clock of a log: when it changed, so that its times can be put in order and its files joined."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from imitant.core.errors import ImitantError
from imitant.core.timezones import LOCAL, OFFSETS, UTC, TimeBasis
from imitant.core.timing import HOUR, may_change_clock
from imitant.datasets.importers.log import Times
from imitant.datasets.importers.zone_labels import parse_offset


@dataclass(frozen=True)
class Clock:
    changes: np.ndarray
    """The instants at which it was set forward or back."""
    offsets: np.ndarray
    """How far it is ahead of UTC before the first change, and after each."""
    basis: TimeBasis = field(default_factory=TimeBasis)

    @classmethod
    def showing(cls, instants: np.ndarray, offsets: np.ndarray) -> Self:
        order = np.argsort(instants, kind="stable")
        changed = order[1:][np.diff(offsets[order]).astype(bool)]
        return cls(instants[changed], offsets[np.append(order[0], changed)])

    def at(self, instants: np.ndarray) -> Times:
        offsets = self.offsets[np.searchsorted(self.changes, instants, "right")]
        return Times(instants + offsets, offsets, self.basis)

    def instants(self, times: Times) -> np.ndarray:
        """Of times in the order of their file. In an hour that came twice, a step back begins the second."""
        if times.offsets is not None:
            return times.instants
        local = times.local
        periods = np.searchsorted(self.changes + self.offsets[:-1], local, "right")
        for period, change in enumerate(self.changes):
            twice = np.flatnonzero((periods == period) & (local >= change + self.offsets[period + 1]))
            periods[twice[_steps_back(local[twice])]] += 1
        return np.asarray(local - self.offsets[periods])


def oldest_first(times: Times) -> np.ndarray:
    """The rows that have a time, turned round if the file runs backwards."""
    rows = np.flatnonzero(~np.isnat(times.local))
    pauses = np.diff(times.local[rows]).astype(np.int64)
    return rows[::-1] if (pauses < 0).sum() > (pauses > 0).sum() else rows


def in_utc(times: Times) -> Times:
    """Times that state no offset, and that the user says are UTC."""
    return apply_basis(times, TimeBasis(UTC)) if times.offsets is None and times.basis == TimeBasis() else times


def apply_basis(times: Times, basis: TimeBasis) -> Times:
    """Return timestamps that state no offset with `basis`, and with its offset if it is UTC or a fixed one."""
    offsets = None if basis.is_local else np.full(len(times.local), parse_offset(basis.source), "timedelta64[s]")
    return Times(times.local, offsets, basis)


def merge_bases(series: Sequence[Times]) -> TimeBasis:
    """Return the basis of the clock that `find_clock` derives from several series. Local offsets take precedence."""
    priority = {OFFSETS: 0, UTC: 2, LOCAL: 3}
    return min((times.basis for times in series), key=lambda basis: priority.get(basis.source, 1))


def find_clock(series: Sequence[Times], timezone: str | None, path: Path) -> Clock:
    """The clock of the zone that the user names, or else that which the offsets show, or else the repeated hours."""
    basis = merge_bases(series)
    return replace(_build_clock(series, timezone, path), basis=TimeBasis(basis.source, timezone or basis.timezone))


def _build_clock(series: Sequence[Times], timezone: str | None, path: Path) -> Clock:
    if timezone:
        ends = np.array([[times.local.min(), times.local.max()] for times in series]).astype("datetime64[D]")
        grid = pd.date_range(ends.min() - np.timedelta64(2, "D"), ends.max() + np.timedelta64(2, "D"), freq="30min")
        local = grid.tz_localize("UTC").tz_convert(timezone).tz_localize(None)
        return Clock.showing(grid.to_numpy("datetime64[us]"), (local - grid).to_numpy("timedelta64[s]"))
    stated = [times for times in series if times.offsets is not None]
    zoned = [times for times in stated if np.any(times.offsets)]
    if stated and not zoned and len(stated) < len(series):
        raise ImitantError(
            f"Some files of {path} are in UTC and others state no zone, so they cannot be lined up. "
            "Name the building's zone with demos.timezone, as in Europe/Madrid."
        )
    return _stated_clock(zoned or stated) if stated else _clock_of_repeats(series)


def _stated_clock(series: Sequence[Times]) -> Clock:
    """Files over different spans each show a part of it. If they contradict each other, the longest counts."""
    samples = []
    for times in sorted(series, key=lambda times: -len(times.local)):
        assert times.offsets is not None
        changed = np.diff(times.offsets).astype(bool)
        rows = np.append(True, changed) | np.append(changed, True)
        rows[:: len(rows) // 100 + 1] = True
        samples.append((times.instants[rows], times.offsets[rows]))
    pooled = Clock.showing(*map(np.concatenate, zip(*samples, strict=True)))
    back_and_forth = (np.diff(pooled.changes) < np.timedelta64(14, "D")).any()
    return Clock.showing(*samples[0]) if back_and_forth else pooled


def _clock_of_repeats(series: Sequence[Times]) -> Clock:
    """It was set back where one hour of a night on which clocks change comes twice, and no other that day."""
    found = set()
    for times in series:
        hours = np.unique(times.local[_steps_back(times.local)].astype("datetime64[h]"))
        _, firsts, counts = np.unique(hours.astype("datetime64[D]"), return_index=True, return_counts=True)
        alone = hours[firsts[counts == 1]]
        found |= set(alone[may_change_clock(alone)].tolist())
    repeated = np.array(sorted(found), "datetime64[us]")
    offsets = -np.arange(len(repeated) + 1) * HOUR.astype("timedelta64[s]")
    return Clock(repeated - offsets[1:], offsets)


def _steps_back(local: np.ndarray) -> np.ndarray:
    """True where a time is no later than one above it."""
    return np.append(False, local[1:] <= np.maximum.accumulate(local)[:-1])[: len(local)]
