"""Conversion of observations between two values of `occupancy_threshold`, for stored policies and demonstrations."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box

from imitant.buildings.occupancy_columns import OccupancySchedule, get_occupancy_threshold
from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.spaces import bounds
from imitant.core.trajectories import Trajectories
from imitant.policies.guard import RowFunction
from imitant.policies.policy import Actor, Context, Policy

CLOCK_COLUMNS = ("month", "day_of_month", "hour", "minute", "day_of_week")
_CLOCK_WEIGHTS = 64.0 ** np.arange(len(CLOCK_COLUMNS))
"""Every clock value is below 64, so the dot product with these weights identifies a time."""


def needs_conversion(first: Interface, second: Interface, schedule: OccupancySchedule) -> bool:
    """Whether two interfaces have different thresholds, and the same observation columns apart from occupancy."""
    thresholds = {get_occupancy_threshold(first), get_occupancy_threshold(second)}
    if None in thresholds or len(thresholds) == 1:
        return False
    occupancy_names = schedule.column_names
    first_names, second_names = (
        [name.casefold() for name in interface.observation_names if name not in occupancy_names]
        for interface in (first, second)
    )
    return first_names == second_names


def replace_observation_columns(interface: Interface, source: Interface) -> Interface:
    """Return `interface` with the observation columns of `source`. Its actions and observation bounds are kept."""
    low, high = bounds(interface.observation_space)
    names = source.observation_names
    return replace(
        interface,
        observation_space=Box(low.min(), high.max(), (len(names),), np.float32),
        observation_names=names,
        hidden_names=source.hidden_names,
        exogenous_names=source.exogenous_names,
        column_info=source.column_info,
    )


class OccupancyConverter:
    """Maps observations of `source` to those of `target`. Occupancy is looked up by each observation's clock."""

    def __init__(self, source: Interface, target: Interface, schedule: OccupancySchedule) -> None:
        self.source, self.target = source, target
        source_index = {name.casefold(): index for index, name in enumerate(source.observation_names)}
        self.clock_indices = [source_index[name] for name in CLOCK_COLUMNS]
        self.copied_indices = [source_index.get(name.casefold(), 0) for name in target.observation_names]
        self.source_indices, self.source_table = _tabulate_occupancy(source, schedule)
        self.target_indices, self.target_table = _tabulate_occupancy(target, schedule)
        keys = np.column_stack([schedule.clock[name] for name in CLOCK_COLUMNS]) @ _CLOCK_WEIGHTS
        self.sorted_steps = np.argsort(keys, kind="stable")
        self.sorted_keys = keys[self.sorted_steps]

    @property
    def is_identity(self) -> bool:
        same_names = self.source.observation_names == self.target.observation_names
        return same_names and np.array_equal(self.source_table, self.target_table)

    def convert_observations(self, observations: np.ndarray) -> np.ndarray:
        converted = observations[:, self.copied_indices]
        converted[:, self.target_indices] = self.target_table[self._find_steps(observations)]
        return converted

    def convert_trajectories(self, trajectories: Trajectories) -> Trajectories:
        finals = None
        if (source_finals := trajectories.final_observations) is not None:
            finals = np.full((len(source_finals), len(self.copied_indices)), np.nan, source_finals.dtype)
            is_known = np.isfinite(source_finals).all(axis=1)
            finals[is_known] = self.convert_observations(source_finals[is_known])
        observations = self.convert_observations(trajectories.observations)
        return replace(trajectories, interface=self.target, observations=observations, final_observations=finals)

    def _find_steps(self, observations: np.ndarray) -> np.ndarray:
        times = observations[:, self.clock_indices]
        keys = times @ _CLOCK_WEIGHTS
        start, stop = self.sorted_keys.searchsorted(keys), self.sorted_keys.searchsorted(keys, "right")
        if (is_missing := start == stop).any():
            values = zip(CLOCK_COLUMNS, times[is_missing.argmax()], strict=True)
            threshold = get_occupancy_threshold(self.source)
            raise ImitantError(
                f"Observations made with occupancy_threshold = {threshold} cannot be converted: the building's "
                f"calendar has no time with {', '.join(f'{name} = {value:g}' for name, value in values)}. Use the "
                f"model and weather that they were recorded with, or set the task's occupancy_threshold to {threshold}."
            )
        # One hour occurs twice when daylight saving ends. The source's occupancy columns distinguish the two.
        first, last = self.sorted_steps[start], self.sorted_steps[stop - 1]
        return np.where((self.source_table[first] == observations[:, self.source_indices]).all(axis=1), first, last)


def _tabulate_occupancy(interface: Interface, schedule: OccupancySchedule) -> tuple[list[int], np.ndarray]:
    """Return the indices of the interface's occupancy columns, and their values at each time step."""
    names, threshold = interface.observation_names, get_occupancy_threshold(interface)
    assert threshold is not None
    labels = [label for label in schedule.fractions if f"{label}_hours_until_occupied" in names]
    columns = {name: values for name, values in schedule.compute_columns(labels, threshold).items() if name in names}
    table = np.array(list(columns.values()), np.float32).reshape(len(columns), len(schedule.clock["hour"])).T
    return [names.index(name) for name in columns], table


class OccupancyAdapter(Policy):
    """Runs `policy` in a task of another threshold, on the occupancy columns that it was trained on."""

    def __init__(self, policy: Policy, converter: OccupancyConverter) -> None:
        super().__init__(replace_observation_columns(policy.interface, converter.source))
        self.policy, self.converter = policy, converter
        self.remembers, self.plays_alone, self.task = policy.remembers, policy.plays_alone, policy.task

    def step(self, observations: np.ndarray, state: Any, context: Context) -> tuple[np.ndarray, Any]:
        return self.policy.decide(self.converter.convert_observations(observations), state, context)

    def quick_step(self, deterministic: bool) -> RowFunction | None:
        if self.remembers:
            return None
        select_action, convert = Actor(self.policy, deterministic).row_by_row(), self.converter.convert_observations
        return lambda row: select_action(convert(np.array([row]))[0].tolist())

    def seeded(self, seed: int | np.random.Generator) -> Self:
        return type(self)(self.policy.seeded(seed), self.converter)

    def valid(self, observations: Any) -> np.ndarray:
        batch, is_single = self._as_batch(observations)
        is_valid = self.policy.valid(self.converter.convert_observations(batch))
        return is_valid[0, ...] if is_single else is_valid
