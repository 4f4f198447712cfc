"""Turn a log's columns into elements of an environment's spaces."""

import re

import numpy as np
from gymnasium.spaces import Box, Discrete

from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.progress import abridged, counted
from imitant.core.spaces import RowSpace, batch_shape, bounds, width
from imitant.datasets.importers.log import Block, canonical

ROUNDING = 1e-4
"""How far past a bound an action may be printed, relative to the bound."""
SLIGHTLY = 0.1
"""An action this share of its range past a bound was logged before it was clipped."""


def conform_observations(block: Block, interface: Interface) -> np.ndarray:
    """Continuous observations may leave their bounds, as those of several stock environments do."""
    space = interface.observation_space
    _require_width(block, space, "observations")
    if not isinstance(space, Box):
        _require_inside(block, space, "an observation")
    return block.values.astype(space.dtype, copy=False).reshape(batch_shape(space))


def conform_actions(block: Block, interface: Interface, clip: bool) -> tuple[np.ndarray, list[str]]:
    """The actions, and a note if any were clipped."""
    space = interface.action_space
    labels, actuators = list(map(canonical, block.labels)), list(map(canonical, interface.actuators))
    if sorted(labels) != sorted(actuators):
        labels = [re.sub(r"^actions?[._/]", "", label) for label in labels]
    by_name = bool(actuators) and sorted(labels) == sorted(actuators)
    if by_name:
        block = block.columns([labels.index(name) for name in actuators])
    values = block.values
    if isinstance(space, Discrete):
        if values.shape[1] == space.n > 1:
            return _from_one_hot(block) + space.start, []
        if interface.action_meanings and values.shape[1] == len(actuators) and (by_name or len(actuators) > 1):
            return _from_actuator_values(block, interface), []
    _require_width(block, space, "actions")
    if not isinstance(space, Box):
        _require_inside(block, space, "an action")
        return values.astype(space.dtype).reshape(batch_shape(space)), []
    low, high = (edge.astype(float) for edge in bounds(space))
    excess, rounding = np.maximum(low - values, values - high), ROUNDING * np.abs(values.clip(low, high))
    span = np.where(interface.unscaled_actions | np.isinf(high - low), np.ptp(values.astype(float), axis=0), high - low)
    remedy = " Check its unit, or set demos.clip_actions=true if the environment clipped it."
    _refuse(block, (excess > np.maximum(SLIGHTLY * span, rounding)) & (not clip), f"an action of {space}", remedy)
    clipped = int((excess > rounding).any(axis=1).sum())
    notes = [f"Clipped {counted(clipped, 'action')} to the bounds, by at most {excess.max():.3g}."] * bool(clipped)
    return interface.legal(values.reshape(batch_shape(space))), notes


def _from_one_hot(block: Block) -> np.ndarray:
    chosen = np.asarray(block.values.argmax(axis=1))
    wrong = np.flatnonzero(((block.values != 0).sum(axis=1) != 1) | (block.values.max(axis=1) != 1))
    if wrong.size:
        raise ImitantError(f"{block.place(int(wrong[0]))}: {block.values[wrong[0]].tolist()} is not a one-hot action.")
    return chosen


def _from_actuator_values(block: Block, interface: Interface) -> np.ndarray:
    actions = np.full(len(block.values), -1)
    for action, meaning in reversed(list(enumerate(interface.action_meanings))):
        actions[np.isclose(block.values, list(meaning.values()), atol=0.01).all(axis=1)] = action
    if (wrong := np.flatnonzero(actions < 0)).size:
        raise ImitantError(
            f"{block.place(int(wrong[0]))}: no discrete action gives {list(interface.actuators)} the values "
            f"{block.values[wrong[0]].tolist()}. Use the building's id with continuous actions."
        )
    return actions


def _require_width(block: Block, space: RowSpace, role: str) -> None:
    if block.values.shape[1] != width(space):
        raise ImitantError(
            f"{block.place(0)}: found {block.values.shape[1]} columns of {role} ({abridged(block.labels, 20)}), and "
            f"the environment has {width(space)}. Choose them with demos.{role} or demos.exclude."
        )


def _require_inside(block: Block, space: RowSpace, what: str) -> None:
    low, high = bounds(space)
    _refuse(block, (block.values < low) | (block.values > high) | (block.values % 1 != 0), f"{what} of {space}")


def _refuse(block: Block, wrong: np.ndarray, what: str, remedy: str = "") -> None:
    if wrong.any():
        row, column = np.unravel_index(wrong.argmax(), wrong.shape)
        value = block.values[row, column]
        raise ImitantError(f"{block.place(int(row), int(column))}: {value:g} is not {what}.{remedy}")
