"""Experience in memory, whether it was recorded, imported or explored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np

from imitant.core.interface import Interface
from imitant.core.timezones import TimeBasis


class Ending(IntEnum):
    """What follows a step."""

    CONTINUES = 0
    """The next row is the next step."""
    TERMINATED = 1
    """The task itself ended, so there is no future to bootstrap from."""
    TRUNCATED = 2
    """A time limit ended the episode."""
    UNKNOWN = 3
    """The episode ended, and nothing says how."""
    CUT = 4
    """The data stop here, though the episode may have gone on: at a gap, a split, or the end of a rollout."""

    @staticmethod
    def of(terminated: np.ndarray, truncated: np.ndarray, unknown: Any = False, cut: Any = False) -> np.ndarray:
        """The endings of steps with these flags. Where several are set, the first one counts."""
        return np.select([terminated, truncated, unknown, cut], list(Ending)[1:]).astype(np.int8)


@dataclass(frozen=True)
class Trajectories:
    """Arrays with one row per step. Row i holds the observation seen before action i.

    A segment is a run of rows that follow each other in time. An episode has one, or several if it was cut.
    """

    interface: Interface
    observations: np.ndarray
    actions: np.ndarray
    endings: np.ndarray
    """An `Ending` for each row. The last row never continues."""
    rewards: np.ndarray | None = None
    episodes: np.ndarray | None = None
    """A number for each row, which changes between episodes. None where episodes are not marked."""
    final_observations: np.ndarray | None = None
    """For each segment, the observation after its last action; NaN where that is not known."""
    timestamps: np.ndarray | None = None
    measurements: dict[str, np.ndarray] = field(default_factory=dict)
    """What was measured at each step and not shown to the policy."""
    notes: tuple[str, ...] = ()
    """What loading dropped, filled or inferred."""
    coverage: tuple[dict[str, Any], ...] = ()
    """For each point of a log with timestamps, when it had readings, and what became of its holes."""
    time_basis: TimeBasis = field(default_factory=TimeBasis)
    """Whether `timestamps` are local time, and what they were converted from."""

    def __post_init__(self) -> None:
        lengths = {name: len(array) for name, array in (self._per_step() | self.measurements).items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"Every array needs one row per step, but the lengths are {lengths}.")
        if len(self) and not self.breaks[-1]:
            raise ValueError("The last row continues. Give it an ending, such as Ending.CUT.")
        if self.ends is not None and (self.ends & ~self.breaks).any():
            raise ValueError(f"Row {np.argmax(self.ends & ~self.breaks)} continues into another episode.")
        if self.final_observations is not None and len(self.final_observations) != self.breaks.sum():
            raise ValueError(f"{self.breaks.sum()} segments have {len(self.final_observations)} final observations.")

    def __len__(self) -> int:
        return len(self.actions)

    def _per_step(self) -> dict[str, Any]:
        names = "observations", "actions", "endings", "rewards", "episodes", "timestamps"
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    @classmethod
    def segment(
        cls,
        interface: Interface,
        observations: np.ndarray,
        actions: np.ndarray,
        rewards: np.ndarray | None,
        ending: Ending,
        measurements: dict[str, np.ndarray] | None = None,
    ) -> Self:
        """One episode, or a piece of one. There is one more observation than actions."""
        endings = np.zeros(len(actions), np.int8)
        endings[-1] = ending
        episodes, finals = np.zeros(len(actions), int), observations[-1:]
        return cls(interface, observations[:-1], actions, endings, rewards, episodes, finals, None, measurements or {})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One after another. No episode of one part runs on into the next."""
        first = parts[0]
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in first._per_step()}
        if first.episodes is not None:
            ends = np.concatenate([part._episode_ends for part in parts])
            arrays["episodes"] = np.cumsum(ends) - ends
        finals = np.concatenate([part._finals for part in parts])
        measurements = {name: np.concatenate([p.measurements[name] for p in parts]) for name in first.measurements}
        return replace(first, final_observations=_compact(finals, first), measurements=measurements, **arrays)

    @cached_property
    def breaks(self) -> np.ndarray:
        """True on the last row of each segment."""
        return np.asarray(self.endings != Ending.CONTINUES)

    @property
    def starts(self) -> np.ndarray:
        """True on the first row of each segment."""
        return np.roll(self.breaks, 1)

    @property
    def segment_lengths(self) -> np.ndarray:
        return np.diff(np.flatnonzero(self.breaks), prepend=-1)

    @cached_property
    def terminated(self) -> np.ndarray:
        """True where the task is known to have ended."""
        return np.asarray(self.endings == Ending.TERMINATED)

    @property
    def endings_known(self) -> bool:
        """Whether `terminated` has every termination that there was."""
        return self.episodes is not None and not (self.endings == Ending.UNKNOWN).any()

    @cached_property
    def _episode_ends(self) -> np.ndarray:
        ends = np.zeros(len(self), bool)
        if self.episodes is not None:
            ends[:-1] = self.episodes[1:] != self.episodes[:-1]
        ends[-1:] = True
        return ends

    @property
    def ends(self) -> np.ndarray | None:
        """True on the last row of each episode; None where episodes are not marked."""
        return None if self.episodes is None else self._episode_ends

    @property
    def episode_numbers(self) -> np.ndarray:
        """The episode of each row, from 0. Steps without marks count as one episode."""
        return np.cumsum(self._episode_ends) - self._episode_ends

    @property
    def episode_lengths(self) -> np.ndarray:
        return np.diff(np.flatnonzero(self._episode_ends), prepend=-1)

    @property
    def returns(self) -> np.ndarray | None:
        """The sum of each episode's rewards, where rewards and episodes are known."""
        if self.rewards is None or self.episodes is None:
            return None
        return np.bincount(self.episode_numbers, self.rewards)

    @property
    def _finals(self) -> np.ndarray:
        if self.final_observations is not None:
            return self.final_observations
        dtype = np.result_type(self.observations.dtype, np.float32)
        return np.full((int(self.breaks.sum()), *self.observations.shape[1:]), np.nan, dtype)

    @property
    def has_next(self) -> np.ndarray:
        """True where the observation after the action is known."""
        known = ~self.breaks
        known[self.breaks] = _known(self._finals)
        return known

    @cached_property
    def next_observations(self) -> np.ndarray:
        """The observation after each action. Where that is not known (see `has_next`), the one before it."""
        following, finals = np.roll(self.observations, -1, axis=0), self._finals
        rows, known = np.flatnonzero(self.breaks), _known(finals)
        following[rows] = self.observations[rows]
        following[rows[known]] = finals[known]
        return following

    def named_columns(self) -> dict[str, np.ndarray]:
        """The measurements, the observations and what the actions set, by name."""
        interface = self.interface
        names = (*interface.observation_columns, *(interface.actuators or interface.action_columns))
        columns = (*self.observations.reshape(len(self), -1).T, *interface.actuator_values(self.actions).T)
        return self.measurements | dict(zip(names, columns, strict=True))

    def without_rewards(self) -> Self:
        """Measurements go too, since a reward can be computed from them."""
        return replace(self, rewards=None, measurements={})

    def cut_after(self, rows: np.ndarray) -> Self:
        """With a cut after each row where `rows` is true, because the next row is not its next step."""
        endings = np.where(rows & ~self.breaks, Ending.CUT, self.endings).astype(np.int8)
        finals = replace(self, endings=endings, final_observations=None)._finals
        finals[self.breaks[endings != Ending.CONTINUES]] = self._finals
        return replace(self, endings=endings, final_observations=_compact(finals, self))

    def select(self, keep: np.ndarray) -> Self:
        """The rows where `keep` is true. A row that loses its next one is cut there, and keeps its observation."""
        cuts = ~self.breaks & ~np.append(keep[1:], False)
        arrays = self._per_step() | {"endings": np.where(cuts, Ending.CUT, self.endings).astype(np.int8)}
        lasts = np.flatnonzero(keep & (cuts | self.breaks))
        finals = self.observations[np.minimum(lasts + 1, len(self) - 1)].astype(self._finals.dtype)
        finals[self.breaks[lasts]] = self._finals[keep[self.breaks]]
        return replace(
            self,
            final_observations=_compact(finals, self),
            measurements={name: values[keep] for name, values in self.measurements.items()},
            **{name: array[keep] for name, array in arrays.items()},
        )

    def segments(self) -> Iterator[Self]:
        """Each segment on its own."""
        stops, finals = np.cumsum(self.segment_lengths), self._finals
        for number, rows in enumerate(map(slice, [0, *stops[:-1]], stops, strict=False)):
            yield replace(
                self,
                final_observations=_compact(finals[number : number + 1], self),
                measurements={name: values[rows] for name, values in self.measurements.items()},
                **{name: array[rows] for name, array in self._per_step().items()},
            )


def discounted_sums(values_t: np.ndarray, discounts_t: np.ndarray) -> np.ndarray:
    """Solve sums[t] = values[t] + discounts[t] * sums[t + 1], in a logarithmic number of passes."""
    sums, carry = values_t.astype(np.float64), discounts_t.astype(np.float64)
    reach = 1
    while reach < len(sums) and carry[:-reach].any():
        sums[:-reach] += carry[:-reach] * sums[reach:]
        carry[:-reach] *= carry[reach:]
        reach *= 2
    return sums


def _known(finals: np.ndarray) -> np.ndarray:
    return np.asarray(~np.isnan(finals).any(axis=tuple(range(1, finals.ndim))))


def _compact(finals: np.ndarray, like: Trajectories) -> np.ndarray | None:
    """None if none is known, and in the observations' own type if all are."""
    known = _known(finals)
    return None if not known.any() else finals.astype(like.observations.dtype, copy=False) if known.all() else finals
