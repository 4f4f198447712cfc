"""Points on their own clocks, joined on one regular step.

A row has the latest readings at its time, and the action in force when its step ends. So a reading never comes
from after the action beside it, even where that action was taken in the middle of a step.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.progress import abridged
from imitant.datasets.importers import choice
from imitant.datasets.importers.clocks import Clock, find_clock
from imitant.datasets.importers.coverage import covered
from imitant.datasets.importers.log import Block, Log, require_within_limit
from imitant.datasets.importers.settings import DemoSettings
from imitant.datasets.importers.tables import Columns
from imitant.datasets.importers.trends import Point

SECOND = 1_000_000
"""Times here are whole microseconds."""
USUAL_STEP = 900 * SECOND
"""For a log in which every point is logged only when it changes."""
_ROUND_STEPS = SECOND * np.array([1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 300, 360, 600, 720, 900, 1200, 1800, 3600])


@dataclass(frozen=True)
class TimeSeries:
    """A point's readings in order, one for each instant."""

    instants: np.ndarray
    values: np.ndarray
    holds_value: bool = False

    @cached_property
    def period(self) -> float | None:
        """The time between readings. None for a point that is logged when it changes, and holds until the next."""
        pauses, repeats = np.diff(self.instants), self.values[1:] == self.values[:-1]
        if len(pauses) < 2:
            return None
        usual = float(np.median(pauses))
        regular = (np.abs(pauses / usual - 1) < 0.25).mean() > 0.6
        only_changes = repeats.mean() < 0.1 and (
            usual > 3600 * SECOND or len(np.unique(self.values)) < len(pauses) ** 0.5
        )
        return usual if regular and not only_changes else None

    def at(self, instants: np.ndarray, step: int) -> np.ndarray:
        """The latest reading at each instant, unless the next one is overdue."""
        if not len(self.values):
            return np.full(len(instants), np.nan, np.float32)
        latest = np.searchsorted(self.instants, instants, "right") - 1
        overdue = (
            self.period and not self.holds_value and instants - self.instants[latest] >= max(1.25 * self.period, step)
        )
        return np.where((latest < 0) | bool(self.period) & np.asarray(overdue, bool), np.nan, self.values[latest])


def join(points: list[Point], path: Path, interface: Interface | None, settings: DemoSettings) -> Log:
    """It empties `points`, whose times take more memory than the whole log."""
    table = Columns(path, [point.name for point in points], len(points))
    single = [position for position, point in enumerate(points) if len(point.values) == 1]
    roles = _choose(table, single, interface, settings)
    is_default = not (interface or settings.observations or settings.is_for_fit)
    if conditional := [
        position for position in roles["observations"] if is_default and points[position].is_conditional
    ]:
        roles["observations"] = [position for position in roles["observations"] if position not in conditional]
        roles["measurements"] = [*roles.get("measurements", ()), *conditional]
    units, states = (
        {point.name: getattr(point, key) for point in points if getattr(point, key)} for key in ("unit", "states")
    )
    used = sorted({position for positions in roles.values() for position in positions})
    if empty := [table.labels[p] for p in roles["actions"] if not np.isfinite(points[p].values).any()]:
        raise ImitantError(f"{path}: the action {empty[0]} has no readings.")
    clock = find_clock([points[p].times for p in used if len(points[p].values)], settings.timezone, path)
    series = {}
    while points:
        if len(points) - 1 in used:
            series[len(points) - 1] = _in_order(points[-1], clock)
        points.pop()

    grid, step = _grid([series[p] for p in roles["observations"]], [series[p] for p in roles["actions"]], path)
    blocks = {}
    for role, positions in roles.items():
        moments = grid + (step - 1) * (role in ("actions", "reward"))
        values = np.column_stack([series[position].at(moments, step) for position in positions])
        blocks[role] = Block(values, path, [table.labels[p] for p in positions], True, None, units, states)
    coverage = tuple(_coverage(table.labels[p], series[p], clock, grid[-1]) for p in used)
    times = clock.at(grid.astype("datetime64[us]"))
    rates = {table.labels[p]: step / np.median(np.diff(s.instants)) for p, s in series.items() if len(s.values) > 1}
    log = Log(
        blocks.pop("observations"), blocks.pop("actions"), blocks, times, coverage=coverage, readings_per_step=rates
    )
    if names := abridged([table.labels[position] for position in conditional]):
        log = log.noting(f"Left {names} out of the observations: they are blank in some states of their entity.")
    if unused := [table.labels[position] for position in single if position not in used]:
        log = log.noting(f"Left out {abridged(unused)}, with only one reading.")
    return log.noting(f"Joined {len(used):,} points on a step of {step / SECOND / 60:g} minutes.")


def _choose(
    table: Columns, single: list[int], interface: Interface | None, settings: DemoSettings
) -> dict[str, list[int]]:
    table.require(settings.exclude, "demos.exclude")
    roles = {role: [p] for role, (_, p) in choice.outcome_columns([table], settings).items() if role == "reward"}
    spare = choice.spare_columns(table, roles.get("reward", ()), settings, None)
    actions = choice.action_columns(table, spare, True, interface, settings)
    observations = choice.observation_columns(
        table, [p for p in spare if p not in (*actions, *single)], interface, settings
    )
    choice.require_apart(table, observations, actions)
    measured = choice.measured_columns(table, {*observations, *actions}, settings)
    return {"observations": observations, "actions": actions} | roles | measured


def _in_order(point: Point, clock: Clock) -> TimeSeries:
    """Of several readings at one instant, the last counts."""
    instants = clock.instants(point.times).astype("datetime64[us]").astype(np.int64)
    order = np.argsort(instants, kind="stable")
    order = order[np.append(np.diff(instants[order]) > 0, True)[: len(order)]]
    return TimeSeries(instants[order], point.values[order], point.holds_value)


def _grid(seen: Sequence[TimeSeries], done: Sequence[TimeSeries], path: Path) -> tuple[np.ndarray, int]:
    """The instants of the rows, and their step. There are none where no point was being polled."""
    polled = [series for series in seen if series.period] or [series for series in done if series.period]
    step = USUAL_STEP
    if polled:
        usual = np.quantile([series.period for series in polled], 0.5, method="higher")
        nearest = _ROUND_STEPS[np.abs(np.log(_ROUND_STEPS / usual)).argmin()]
        step = int(nearest if abs(nearest / usual - 1) < 0.1 else usual)
    phase = _phase([series for series in seen if series.period], done, step)
    if polled and not any(series.holds_value for series in polled):
        slots = np.zeros(0, np.int64)
        for series in polled:
            slots = pd.unique(np.concatenate([slots, -((phase - series.instants) // step)]))
        # A reading that came a little late leaves one slot without any, which is no gap.
        slots = np.union1d(slots, np.intersect1d(slots + 1, slots - 1))
        slots = slots[slots * step + phase <= max(series.instants[-1] for series in polled) + step // 10]
    else:
        edges = [(series.instants[[0, -1]] - phase) // step for series in (*seen, *done) if len(series.values)]
        require_within_limit(path, int(np.ptp(edges)) * (len(seen) + len(done)))
        slots = np.arange(np.min(edges), np.max(edges) + 1)
    require_within_limit(path, len(slots) * (len(seen) + len(done)))
    return slots * step + phase, step


def _phase(seen: Sequence[TimeSeries], done: Sequence[TimeSeries], step: int) -> int:
    """When in its step a row is taken: as soon as may be after the readings, and before the actions."""
    if not seen:
        return 0
    readings, actions = (
        np.concatenate([s.instants[np.linspace(0, len(s.instants) - 1, 101).astype(int)] % step for s in group])
        for group in (seen, done)
    )
    candidates = np.unique([0, *np.quantile(readings, np.linspace(0, 1, 41), method="higher")])
    waits = [((phase - readings) % step).mean() + 1.01 * ((actions - phase) % step).mean() for phase in candidates]
    return int(candidates[np.argmin(waits)])


def _coverage(name: str, series: TimeSeries, clock: Clock, end: int) -> dict[str, object]:
    instants = series.instants[np.isfinite(series.values)]
    held = (
        np.append(instants, end)
        if len(instants) and (series.holds_value or not series.period) and end > instants[-1]
        else instants
    )
    local = clock.at(held.astype("datetime64[us]")).local
    return covered(name, local, series.period / SECOND if series.period and not series.holds_value else np.inf) | {
        "readings": len(instants)
    }
