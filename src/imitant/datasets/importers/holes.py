"""Missing readings: filling them, or dropping their rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from imitant.buildings.logs.roles import METERS, SETPOINTS
from imitant.core.errors import ImitantError
from imitant.core.progress import abridged, counted
from imitant.core.timing import usual_pause
from imitant.datasets.importers.choice import find_role
from imitant.datasets.importers.coverage import covered
from imitant.datasets.importers.log import FLAGS, READINGS, Log
from imitant.datasets.importers.settings import DemoSettings

LEAST_COVERAGE = 0.1
"""A point with readings for a smaller share of the log would cost all the other rows, and is left out."""


def with_coverage(log: Log) -> Log:
    if log.coverage or not log.is_trend or log.times is None:
        return log
    period, local = usual_pause(log.times.instants), log.times.local
    columns = {n: v for r, b in log.blocks.items() if r in READINGS for n, v in zip(b.labels, b.values.T, strict=True)}
    return replace(log, coverage=tuple(covered(n, local[np.isfinite(v)], period) for n, v in columns.items()))


def without_sparse_points(log: Log, settings: DemoSettings) -> Log:
    """Unless the user has chosen the observations."""
    if (settings.observations and not settings.is_for_fit) or settings.missing or not log.is_trend:
        return log
    seen = log.observations
    required = [not _may_be_missing(label, settings) for label in log.actions.labels]
    counts = np.isfinite(seen.values[np.isfinite(log.actions.values[:, required]).all(axis=1)]).sum(axis=0)
    scant = counts < LEAST_COVERAGE * counts.max()
    if settings.is_for_fit:  # Without one of these columns, the others would mean something else.
        scant &= [find_role(label, settings) not in (*METERS, *SETPOINTS, "heating_mode") for label in seen.labels]
    if not scant.any():
        return log
    names = [label for label, out in zip(seen.labels, scant, strict=True) if out]
    coverage = tuple(point | {"left_out": True} if point["name"] in names else point for point in log.coverage)
    return log.with_blocks({"observations": seen.columns(np.flatnonzero(~scant).tolist())}, coverage=coverage).noting(
        f"Left out {abridged(names)}, with readings for under a tenth of the log (see demos.observations)."
    )


def _may_be_missing(label: str, settings: DemoSettings) -> bool:
    """Whether a row is usable without this column. A fit skips a missing meter reading or set-point by itself."""
    return settings.is_for_fit and find_role(label, settings) in (*METERS, *SETPOINTS, None)


def fill_or_drop_holes(log: Log, settings: DemoSettings) -> tuple[Log, np.ndarray]:
    """The log without holes, and for each of its rows whether the next one was dropped."""
    missing = settings.missing or ("fill" if log.times else "refuse")
    blocks, complete = {}, np.ones(len(log), dtype=bool)
    filled: dict[str, int] = {}
    lost: dict[str, int] = {}
    for role, block in log.blocks.items():
        if np.isfinite(block.values.sum(dtype=float)) or (role == "measurements" and missing != "fill"):
            continue
        holes = ~np.isfinite(block.values)
        if missing == "refuse":
            row, column = divmod(int(holes.argmax()), holes.shape[1])
            raise ImitantError(
                f"{block.place(int(row), int(column))} is empty or not finite. Correct it, leave the column out "
                f"with demos.exclude, or set demos.missing to drop or fill. {' '.join(log.notes)}".strip()
            )
        if (empty := np.flatnonzero(holes.all(axis=0))).size and role not in (*FLAGS, "measurements"):
            raise ImitantError(
                f"{block.path}, column {block.labels[int(empty[0])]} has no numbers"
                f"{' at the times of the other points' * bool(log.coverage)}. "
                + ("Export it again for the same dates." if role == "actions" else "Add it to demos.exclude.")
            )
        values = block.values.copy()
        for column in map(int, np.flatnonzero(holes.any(axis=0))):
            label = block.labels[column]
            if missing == "fill" and not (settings.is_for_fit and find_role(label, settings) in METERS):
                source = _sources(holes[:, column], log, settings)
                above = np.where(source < 0, np.nan, values[source, column])
                values[:, column] = np.where(holes[:, column], 0 if role in FLAGS else above, values[:, column])
            left = ~np.isfinite(values[:, column])
            filled[label] = int(holes[:, column].sum() - left.sum())
            if role in READINGS and _may_be_missing(label, settings):
                values[left, column] = np.nan
            elif role != "measurements" and left.any():
                lost[label], complete = int(left.sum()), complete & ~left
        blocks[role] = replace(block, values=values)
    rows, culprits = np.flatnonzero(complete), sorted(lost, key=lambda label: -lost[label])
    if not rows.size:
        raise ImitantError(
            f"Every row of {log.observations.path} has a missing cell, most often in {abridged(culprits)}. Leave "
            f"such columns out with demos.exclude{', or set demos.missing to fill' * (missing != 'fill')}."
        )
    notes = [f"Filled {counted(sum(filled.values()), 'missing cell')} with the value above."] * any(filled.values())
    notes += [f"Dropped {counted(len(log) - len(rows), 'row')} with missing cells."] * bool(lost)
    if lost and missing == "fill":
        notes.append(f"Rows that could not be filled, by column: {abridged([f'{n} {lost[n]:,}' for n in culprits])}.")
    coverage = tuple(p | {"filled": filled.get(p["name"], 0), "lost": lost.get(p["name"], 0)} for p in log.coverage)
    return log.with_blocks(blocks, coverage=coverage).rows(rows).noting(*notes), np.append(np.diff(rows) > 1, False)


def _sources(holes: np.ndarray, log: Log, settings: DemoSettings) -> np.ndarray:
    """For each row, the last one with a reading; -1 if there is none, or the row is in a long hole."""
    rows = np.arange(len(holes))
    above = np.maximum.accumulate(np.where(holes, -1, rows))
    if log.times is None:
        return above
    instants, longest = log.times.instants, pd.Timedelta(settings.longest_hole).to_timedelta64()
    lasts = np.minimum.accumulate(np.where(holes, len(rows), rows)[::-1])[::-1] - 1
    one_step = np.timedelta64(int(min(1.5 * usual_pause(instants), 1e9)), "s")
    return np.where(instants[lasts] - instants[above] <= max(longest, one_step), above, -1)
