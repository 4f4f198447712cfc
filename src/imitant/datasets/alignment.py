"""Proof that each row holds the observation from after its action.

A reading that decided an action goes with it as closely as one that the action caused, so no correlation is
proof: the log of any feedback controller is full of them. Each test here looks for something that a
controller cannot bring about.
"""

import re

import numpy as np

from imitant.core.trajectories import Trajectories
from imitant.datasets.echoes import equal_columns
from imitant.datasets.endings import follows_table
from imitant.environments.environment import Environment

SAMPLE_ROWS = 40_000
MOST_CELLS = 4_000_000
FEWEST_ROWS = 100
"""Below this many steps, the statistical checks have nothing to go on."""
MOST_LEVELS = 32
MOST_REGRESSORS = 64
_READ_BACK = re.compile(r".*setpoint.*|(last|prev|previous)_(action|u|command|control).*")


def proof_of_shift(demos: Trajectories, environment: Environment | None) -> str | None:
    rows = min(SAMPLE_ROWS, max(MOST_CELLS // demos.observations[0].size, 500))
    demos = demos.select(np.arange(len(demos)) < rows)
    if environment and (table := environment.table) and len(demos) > 1:
        usual = follows_table(table, demos.observations, demos.actions).mean()
        late = follows_table(table, demos.observations, np.roll(demos.actions, -1)).mean()
        if 1 - late < 0.5 * (1 - usual) and late > usual + 0.05:
            return f"{late:.1%} of steps fit the transition table that way, and {usual:.1%} the usual way"
        return None
    if (~demos.breaks).sum() < FEWEST_ROWS or demos.interface.discrete_observations:
        return None
    readings, actions = (array.reshape(len(demos), -1).astype(float) for array in (demos.observations, demos.actions))
    return (
        _read_back(demos, readings)
        or _repeats_random_action(demos, readings, actions)
        or _fixed_step_per_action(demos, readings, actions)
    )


def _read_back(demos: Trajectories, readings: np.ndarray) -> str | None:
    """A column that reports the actuator's setting already has the value that its own row's action gives it."""
    interface, later = demos.interface, np.flatnonzero(~demos.starts)
    actions = interface.actuator_values(demos.actions)
    for column, action in equal_columns(readings, actions).items():
        name, values = interface.observation_columns[column], actions[:, action]
        # A controller may pass a reading on as it is. But then the row above could not predict every change of
        # it, in a plant whose other readings are not predicted.
        predicted = False
        if len(np.unique(values)) > MOST_LEVELS:
            unexplained = _unexplained(readings[later - 1], np.diff(readings, axis=0)[later - 1])
            predicted = unexplained[column] < 1e-4 and unexplained.max() > 0.05 and _is_irregular(values)
        # A building's log hides any column that equals an action. Only an environment knows it for a read-back.
        if (
            (name in interface.hidden_names and demos.timestamps is None)
            or _READ_BACK.fullmatch(name.lower())
            or predicted
        ):
            return f"{name} already equals the action in its own row (if it alone is late, put it in demos.exclude)"
    return None


def _is_irregular(values: np.ndarray) -> bool:
    """Whether a series is more than a ramp or a wave, which its own past predicts."""
    past = np.column_stack([values[lag : lag - 4] for lag in range(4)])
    return bool(_unexplained(past, np.diff(values)[3:, None])[0] > 0.01)


def _repeats_random_action(demos: Trajectories, readings: np.ndarray, actions: np.ndarray) -> str | None:
    """Actions that nothing predicts are spelled out in their own row, and move the other readings of that row."""
    levels, groups = np.unique(actions, axis=0, return_inverse=True)
    if not 2 < len(levels) <= min(MOST_LEVELS, len(actions) / 20):
        return None
    own, later = np.eye(len(levels))[groups], np.flatnonzero(~demos.starts)
    varies = np.ptp(readings, axis=0) > 0
    echoes = varies & (_unexplained(own, readings) < 1e-6)
    if not echoes.any() or not (others := varies & ~echoes).any():
        return None
    before = readings[later - 1][:, others]
    if _unexplained(np.column_stack([own[later - 1], before]), own[later]).mean() < 0.9:
        return None
    after = readings[later][:, others]
    residuals = _residuals(before, after)
    own_effect, earlier_effect = (1 - _unexplained(own[rows], residuals) for rows in (later, later - 1))
    has_inertia = residuals.var(axis=0) < 0.5 * after.var(axis=0)
    moved = has_inertia & (own_effect > 10 * len(levels) / len(later)) & (own_effect > 3 * earlier_effect)
    # A reading that decides the action would tell it as surely as the echo does.
    if (
        not moved.any()
        or earlier_effect.max() > 0.3
        or _unexplained(readings[:, others], readings[:, echoes]).min() < 0.5
    ):
        return None
    name = demos.interface.observation_columns[echoes.argmax()]
    return f"{name} gives away the action in its own row, which nothing before it predicts"


def _fixed_step_per_action(demos: Trajectories, readings: np.ndarray, actions: np.ndarray) -> str | None:
    """Each of a few actions moves a reading by a step of its own. No threshold on a reading is that exact."""
    levels, groups = np.unique(actions, axis=0, return_inverse=True)
    if not 2 <= len(levels) <= 4 or (np.diff(groups) != 0).mean() < 0.2:
        return None
    later = np.flatnonzero(~demos.starts)
    changes, misses = readings[later] - readings[later - 1], []
    for rows in (later, later - 1):
        errors = changes.copy()
        for level in np.unique(groups[rows]):
            errors[groups[rows] == level] -= np.median(changes[groups[rows] == level], axis=0)
        # Unmarked resets are few, and fall outside the quantile.
        misses.append(np.quantile(np.abs(errors), 0.9, axis=0) / np.maximum(np.median(np.abs(changes), axis=0), 1e-300))
    moving = np.median(np.abs(changes), axis=0) > 0.1 * changes.std(axis=0)
    if (moving & (misses[1] < 0.15)).any():
        return None
    for column in np.flatnonzero(moving & (misses[0] < 0.15) & (misses[1] > 1)):
        if len(np.unique(readings[:, column])) > len(readings) / 4:
            return f"the action in the same row fixes each step of {demos.interface.observation_columns[column]}"
    return None


def _residuals(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    inputs = inputs[:, :: inputs.shape[1] // MOST_REGRESSORS + 1]
    inputs, targets = inputs - inputs.mean(axis=0), targets - targets.mean(axis=0)
    inputs = inputs / np.maximum(inputs.std(axis=0), 1e-300)
    return np.asarray(targets - inputs @ np.linalg.lstsq(inputs, targets, rcond=1e-9)[0])


def _unexplained(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The share of each target's variance that a linear fit leaves."""
    return np.asarray(_residuals(inputs, targets).var(axis=0) / np.maximum(targets.var(axis=0), 1e-300))
