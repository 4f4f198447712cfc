"""Check a log's end flags against its trajectory, and drop the rows of a vector environment's automatic reset."""

from dataclasses import replace

import numpy as np

from imitant.core.progress import counted
from imitant.datasets.importers.log import IDS, Following, Log

END_FLAGS = ("terminated", "truncated", "done")
MAX_FIT_ROWS = 20_000


class DynamicsModel:
    """A linear prediction of the next observation, fitted to the rows where `is_regular` is true."""

    def __init__(self, log: Log, is_regular: np.ndarray) -> None:
        self.states = log.observations.values[:, :: log.observations.values.shape[1] // 64 + 1]
        self.actions = log.actions.values[:, :64]
        rows = np.flatnonzero(is_regular)[:MAX_FIT_ROWS]
        self.scale = np.maximum(np.nan_to_num(self.states[:MAX_FIT_ROWS]).astype(float).std(axis=0), 1e-12)
        inputs, targets = self._build_inputs(rows), self._scale_states(rows + 1)
        self.weights, self.tolerance = np.zeros((inputs.shape[1], targets.shape[1])), np.inf
        if len(rows) >= 4 * inputs.shape[1] and np.isfinite(inputs).all() and np.isfinite(targets).all():
            self.weights = np.linalg.lstsq(inputs, targets, rcond=1e-9)[0]
            self.tolerance = max(2 * float(np.quantile(self.compute_errors(rows, rows + 1), 0.95)), 1e-4)

    def _scale_states(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(np.nan_to_num(self.states[rows]) / self.scale)

    def _build_inputs(self, rows: np.ndarray) -> np.ndarray:
        return np.column_stack([self._scale_states(rows), np.nan_to_num(self.actions[rows]), np.ones(len(rows))])

    def compute_errors(self, rows: np.ndarray, successors: np.ndarray) -> np.ndarray:
        residuals = self._build_inputs(rows) @ self.weights - self._scale_states(successors)
        return np.asarray(np.linalg.norm(residuals, axis=1))


def resolve_end_flags(log: Log) -> Log:
    """Imitant's own files and Minari's are exact, and are returned unchanged."""
    flags = {role: np.nan_to_num(log.outcomes[role].values[:, 0]) != 0 for role in END_FLAGS if role in log.outcomes}
    if not flags or log.interface or "cut_after" in log.outcomes:
        return log
    is_flagged = np.any(list(flags.values()), axis=0)
    is_last = {role: _find_last_rows(log, role) for role in IDS}
    rows = np.flatnonzero(is_flagged & ~is_last["stream"])
    if not rows.size:
        return log
    model = DynamicsModel(log, ~(is_flagged | np.roll(is_flagged, 1) | is_last["stream"] | is_last["episode"]))
    if not is_flagged[rows + 1].any() and _has_reset_rows(log, model, rows + 1, is_last["stream"]):
        following = log.following or Following(rows, log.observations.values[rows + 1])
        steps = replace(log, following=following).rows(np.delete(np.arange(len(log)), rows + 1))
        return steps.noting(f"Dropped {counted(len(rows), 'row')} of a vector environment's automatic reset.")
    if "episode" in log.outcomes:
        return log
    is_repeat = is_flagged[rows + 1]
    continues = model.compute_errors(rows, rows + 1) <= model.tolerance
    # The share of unrelated pairs of rows that pass the same test.
    first, second = np.random.default_rng(0).integers(len(log), size=(2, 2000))
    continues &= (model.compute_errors(first, second) <= model.tolerance).mean() < 0.05
    if not _exceeds_chance(model, rows[~is_repeat], continues[~is_repeat]):
        continues &= is_repeat
    if "truncated" in flags:
        continues &= is_repeat | ~flags["truncated"][rows]
    # If most episodes are followed by one of a single step, the flag is repeated.
    lengths = np.diff(np.flatnonzero(is_flagged), prepend=-1)
    run_count = int((is_repeat & ~np.roll(is_flagged, 1)[rows]).sum())
    if (lengths > 1).any() and np.median(lengths[lengths > 1]) >= 4 and run_count > (lengths > 1).sum() / 2:
        continues |= is_repeat
    if not continues.any():
        return log
    blocks = {role: replace(log.outcomes[role], values=log.outcomes[role].values.copy()) for role in flags}
    for block in blocks.values():
        block.values[rows[continues]] = 0
    note = f"Ignored {counted(int(continues.sum()), 'end flag')} after which the trajectory continues."
    return log.with_blocks(blocks).noting(note)


def _find_last_rows(log: Log, role: str) -> np.ndarray:
    ids = log.outcomes[role].values[:, 0] if role in log.outcomes else np.zeros(len(log))
    return np.append(ids[1:] != ids[:-1], True)


def _exceeds_chance(model: DynamicsModel, rows: np.ndarray, continues: np.ndarray) -> bool:
    """Permutation test: whether flagged rows predict their own successors more often than each other's."""
    if not continues.any():
        return False
    sample = rows[:100]
    first, second = (grid.ravel() for grid in np.meshgrid(sample, np.append(sample + 1, 0)))
    errors = model.compute_errors(first, second)[first + 1 != second]
    floor = min(1 / (len(errors) + 1), model.tolerance / max(float(np.median(errors)), 1e-12))
    expected_count = len(rows) * max(float((errors <= model.tolerance).mean()), floor)
    return bool(continues.sum() > expected_count + 4 * np.sqrt(expected_count))


def _has_reset_rows(log: Log, model: DynamicsModel, rows: np.ndarray, is_last: np.ndarray) -> bool:
    """Whether `rows`, which follow the end flags, hold the final observation, an ignored action and no reward."""
    rewards = np.nan_to_num(log.outcomes["reward"].values[:, 0]) if "reward" in log.outcomes else None
    inner_rows = rows[~is_last[rows]]
    if not inner_rows.size or (rewards is not None and rewards[rows].any()):
        return False
    before, after = (float(np.median(model.compute_errors(row, row + 1))) for row in (inner_rows - 1, inner_rows))
    if max(before, after) > max(model.tolerance, 3 * min(before, after)):
        return after > before
    return rewards is not None and len(rows) > 1 and bool(np.delete(rewards, rows).all())
