"""The spaces of a log that has no environment, inferred from its values."""

from dataclasses import replace

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from imitant.buildings.columns import exogenous
from imitant.buildings.logs.proposal import guess_role, is_setpoint
from imitant.buildings.logs.roles import EXOGENOUS, SETPOINTS
from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.datasets.echoes import equal_columns, repeated_actions
from imitant.datasets.importers.log import Block, Log, canonical, single_if_enough
from imitant.datasets.importers.metadata import ColumnMetadata
from imitant.datasets.importers.settings import DemoSettings
from imitant.policies.features import MOST_CLASSES

FEW_VALUES = 32
"""Whole numbers that span no more than this stay whole in a policy's actions, as classes or as amounts."""


def infer_interface(log: Log, metadata: ColumnMetadata, settings: DemoSettings) -> Interface:
    """What the files state is kept, unless the settings change it."""
    seen, stated = log.observations, log.interface
    names, space = _own_names(seen, "observation"), _readings(seen)
    same_observations = stated and _same_columns(seen, stated.observation_columns)
    if stated and _same_columns(log.actions, stated.action_columns) and not settings.whole_numbers:
        interface = stated
    else:
        interface = _with_actions(stated or Interface(space, Discrete(1)), log, metadata, settings)
    if not same_observations:
        hidden = tuple(name for name in interface.hidden_names if name in names)
        interface = replace(
            interface, observation_space=space, observation_names=names, nested_observations=None, hidden_names=hidden
        )
    names = interface.observation_names
    labels = [
        label
        for role in ("observations", "actions", "measurements")
        if role in log.blocks
        for label in log.blocks[role].labels
    ]
    roles = {canonical(label): metadata.roles.get(label) for label in seen.labels}
    weather = {*exogenous(names), *interface.exogenous_names, *(name for name in roles if roles[name] in EXOGENOUS)}
    if log.is_trend and names:
        weather |= {name for name in names if not metadata.roles and guess_role(name) in EXOGENOUS}
        # A column that equals its own row's action may have decided it. Only the user can say so, by naming it.
        same = equal_columns(seen.values, log.actions.values, fewest_changes=5).keys()
        echoes = {*repeated_actions(seen.values, log.actions.values), *same} - set(
            same if settings.observations else ()
        )
        interface = replace(interface, hidden_names=tuple(names[column] for column in sorted(echoes)))
    return replace(
        interface,
        exogenous_names=tuple(name for name in names if name in weather),
        clock=settings.clock and (stated.clock if stated else log.times is not None),
        column_info=metadata.column_info(labels if seen.named else []),
    )


def _same_columns(block: Block, names: tuple[str, ...]) -> bool:
    same_names = sorted(map(canonical, block.labels)) == sorted(map(canonical, names))
    return same_names if block.named else len(block.labels) == len(names)


def _readings(block: Block) -> Box:
    return Box(-np.inf, np.inf, (len(block.labels),), single_if_enough(block.values).dtype.type)


def _with_actions(interface: Interface, log: Log, metadata: ColumnMetadata, settings: DemoSettings) -> Interface:
    block, kind = log.actions, settings.whole_numbers
    values, names = block.values.astype(float), _own_names(block, "action")
    low, high, whole = np.nanmin(values, axis=0), np.nanmax(values, axis=0), (values % 1 == 0).all(axis=0)
    switches, few = whole & (low >= 0) & (high <= 1), whole & (high - low < FEW_VALUES)
    states = whole & [label in metadata.states and metadata.roles.get(label) not in SETPOINTS for label in block.labels]
    setpoints = np.array([_is_amount(label, metadata) for label in block.labels]) & ~switches & ~states
    interface = replace(interface, action_names=names, action_meanings=(), whole_actions=(), action_range=())
    one_hot = len(low) > 1 and switches.all() and (values.sum(axis=1) == 1).all()
    if one_hot and not kind and not (names and log.times) and not states.any():
        return replace(interface, action_space=Discrete(len(low)), action_names=())
    if kind == "classes" and (wrong := np.flatnonzero(~whole | (high - low >= MOST_CLASSES))).size:
        raise ImitantError(
            f"demos.whole_numbers = classes, but the action {block.labels[int(wrong[0])]} is not whole numbers "
            f"that span at most {MOST_CLASSES:,} values. Remove that setting."
        )
    by_default = (switches | states).all() or (len(low) == 1 and few[0] and not setpoints[0])
    if kind == "classes" or (by_default and not kind):
        starts = np.where((low >= 0) & (high < 10), 0, low).astype(int)
        sizes = high.astype(int) - starts + 1
        space = Discrete(sizes[0], start=starts[0]) if len(low) == 1 else MultiDiscrete(sizes, start=starts)
        return replace(interface, action_space=space)
    dtype = single_if_enough(values).dtype.type
    box = Box(low.astype(dtype), high.astype(dtype), dtype=dtype)
    return replace(interface, action_space=box, whole_actions=tuple(np.flatnonzero(whole if kind else few).tolist()))


def _is_amount(label: str, metadata: ColumnMetadata) -> bool:
    return is_setpoint(label) or metadata.roles.get(label) in SETPOINTS or metadata.units.get(label) is not None


def _own_names(block: Block, stem: str) -> tuple[str, ...]:
    names = tuple(map(canonical, block.labels))
    meaningful = any(name.rstrip("_0123456789") not in ("", stem) for name in names)
    return names if block.named and meaningful else ()
