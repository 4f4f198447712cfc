"""The interface that every policy has, and the one way to act with it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.spaces import bounds, flatten, shape
from imitant.policies.clock import local_times
from imitant.policies.guard import Guard, RowFunction


@dataclass(frozen=True, slots=True)
class Context:
    """What a policy is told beside the observations."""

    deterministic: bool = True
    starts: np.ndarray | None = None
    """For each row, whether a new episode begins, so that its memory is void."""
    masks: np.ndarray | None = None
    """For each row, the actions that the environment allows. Given only to a policy that `uses_masks`."""
    time: np.ndarray | None = None
    """For each row, the local date and time, where they are known."""


class Policy(ABC):
    remembers = True
    """Whether an action can depend on earlier observations."""
    plays_alone = False
    """Whether that memory is out of our hands, so that episodes must not be interleaved."""
    uses_masks = False
    kind: ClassVar[str] = ""
    """The name in its file, for a policy that can be saved."""
    task: str | None = None
    """The id of the environment that it was trained for, where that is known."""
    guard: Guard | None = None
    """A policy gets one when its training ends."""
    traceable = False
    """Whether ONNX export can trace its `act(observations, deterministic, xp, time)`, with `xp` in place of NumPy."""

    def __init__(self, interface: Interface) -> None:
        self.interface = interface

    @abstractmethod
    def step(self, observations: np.ndarray, state: Any, context: Context) -> tuple[np.ndarray, Any]:
        """Actions for a batch of valid observations, not yet made legal, and the memory for the next step.

        `state` is None at first. A memory must be indexable by a mask of its rows.
        """

    def decide(self, observations: np.ndarray, state: Any, context: Context) -> tuple[np.ndarray, Any]:
        """`step`, behind the guard."""
        if not (self.guard and self.guard.intervenes):
            return self.step(observations, state, context)
        actions, state = self.step(self.guard.admit(observations), state, context)
        return self.guard.release(actions, observations), state

    def quick_step(self, deterministic: bool) -> RowFunction | None:
        """A policy without memory may offer a quicker way from one row of numbers to its action."""
        return None

    def to_arrays(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """The tensors of its file, and what JSON can say of the rest."""
        raise ImitantError(f"A {type(self).__name__} cannot be saved as a policy file.")

    @classmethod
    def from_arrays(cls, interface: Interface, tensors: dict[str, np.ndarray], description: dict[str, Any]) -> Self:
        raise NotImplementedError

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng()

    def seeded(self, seed: int | np.random.Generator) -> Self:
        """A copy whose random choices follow from `seed`."""
        twin = copy.copy(self)
        twin.rng = np.random.default_rng(seed)
        return twin

    def guarded(self, guard: Guard) -> Self:
        """A copy that acts behind this guard."""
        twin = copy.copy(self)
        twin.guard = replace(guard, interface=self.interface)
        return twin

    def tuned(self, values: dict[str, Any], where: str = "") -> Self:
        """A copy with other settings for acting. Only the diffuser has any."""
        if values:
            raise ImitantError(f"This policy has no settings to change, such as {next(iter(values))}.")
        return self

    def predict(
        self,
        observations: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        *,
        time: Any = None,
    ) -> tuple[np.ndarray, Any]:
        """Choose actions for one raw observation or a batch, as Stable-Baselines3's `predict` does.

        `time` is the local date and time of each, or one for all. A policy whose `interface.clock` is true needs it.
        """
        batch, single = self._as_batch(observations)
        self._require_valid(batch)
        starts = None if episode_start is None else np.atleast_1d(episode_start).astype(bool)
        times = None if time is None else local_times(time, len(batch))
        actions, state = self.decide(batch, state, Context(deterministic, starts, time=times))
        actions = self.interface.legal(actions)
        return (actions[0, ...] if single else actions), state

    def valid(self, observations: Any) -> np.ndarray:
        """For one raw observation or a batch: whether every reading is finite, and near what it was trained on."""
        batch, single = self._as_batch(observations)
        valid: np.ndarray = (self.guard or Guard.around(self.interface, None)).valid(batch)
        return valid[0, ...] if single else valid

    def _as_batch(self, observations: Any) -> tuple[np.ndarray, bool]:
        """The batch, and whether it was a single observation."""
        batch, expected = self._as_array(observations), shape(self.interface.observation_space)
        if batch.shape == expected:
            return batch[None], True
        if batch.shape[1:] != expected:
            raise ImitantError(
                f"Got observations of shape {batch.shape}; this policy takes one of shape {expected}, "
                "or a batch of them."
            )
        return batch, False

    def _as_array(self, observations: Any) -> np.ndarray:
        nested = self.interface.nested_observations
        if nested is None or not isinstance(observations, Mapping | tuple):
            return np.asarray(observations)
        try:
            return flatten(nested, observations)
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise ImitantError(f"The observation is not an element of {nested}: {error!r}.") from None

    @cached_property
    def _observation_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return bounds(self.interface.observation_space)

    def _require_valid(self, batch: np.ndarray) -> None:
        """A failed sensor must not turn into a confident action."""
        rows = batch.reshape(len(batch), -1)
        if self.interface.discrete_observations:
            low, high = self._observation_bounds
            valid = (rows >= low) & (rows <= high)
        else:
            valid = np.isfinite(rows)
        if not valid.all():
            row, column = np.argwhere(~valid)[0]
            name = self.interface.observation_columns[column]
            raise ImitantError(f"{name} = {rows[row, column]} is not an observation that this policy can act on.")


class MemorylessPolicy(Policy):
    """A policy whose action depends on the present observation alone."""

    remembers = False

    @abstractmethod
    def act(self, observations: np.ndarray, deterministic: bool) -> np.ndarray: ...

    def step(self, observations: np.ndarray, state: Any, context: Context) -> tuple[np.ndarray, None]:
        return self.act(observations, context.deterministic), None


class Actor:
    """A policy at work on a batch of episodes, with its memory of each. Whatever plays a policy uses one."""

    def __init__(self, policy: Policy, deterministic: bool, after: Actor | None = None) -> None:
        """`after` is the actor whose episodes this one carries on, such as the last version of a learner."""
        self.policy, self.deterministic = policy, deterministic
        self.state: Any = after.state if after and type(after.policy) is type(policy) else None

    def __call__(
        self,
        observations: np.ndarray,
        starts: np.ndarray | None = None,
        masks: np.ndarray | None = None,
        time: np.ndarray | None = None,
    ) -> np.ndarray:
        """The actions as the policy chose them. `Interface.legal` makes them fit for an environment."""
        context = Context(self.deterministic, starts, masks, time)
        actions, self.state = self.policy.decide(observations, self.state, context)
        return actions

    def keep(self, rows: np.ndarray) -> None:
        """Carry on with only the episodes where `rows` is true."""
        self.state = None if self.state is None else self.state[rows]

    def row_by_row(self) -> RowFunction:
        """The same for a single episode, whose observations come as rows of numbers."""
        dtype, guard = self.policy.interface.observation_space.dtype, self.policy.guard

        def in_full(row: Sequence[float]) -> np.ndarray:
            return self(np.array([row], dtype))[0, ...]

        quick = self.policy.quick_step(self.deterministic)
        return guard.around_quick_step(quick, in_full) if quick and guard else quick or in_full
