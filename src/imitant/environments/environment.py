"""What every kind of environment offers to methods and to the evaluator."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

from imitant.core.errors import ImitantError, suggest
from imitant.core.interface import Interface
from imitant.core.progress import OnProgress, silent
from imitant.core.spaces import RowSpace, bounds
from imitant.core.trajectories import Trajectories
from imitant.core.user_files import FileWatch
from imitant.environments.settings import EnvSettings
from imitant.environments.table import TransitionTable
from imitant.policies.guard import Guard
from imitant.policies.policy import Actor, Policy


class Closing:
    """Lets a `with` block call `close`."""

    def close(self) -> None:
        """Release processes and files."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Simulator(Closing, ABC):
    """Copies of an environment for training. Their episodes run on from one rollout to the next."""

    def __init__(self) -> None:
        self.finished: list[tuple[float, int]] = []
        """The return and length of each episode that ended during the last rollout. For curves only."""

    @abstractmethod
    def collect(self, policy: Policy, steps: int) -> Trajectories:
        """Let the policy explore for about this many steps in each copy. Actions are as it drew them, not yet legal."""

    def prefetch(self, policy: Policy, steps: int) -> bool:
        """Begin the next `collect` in the background, if that is possible. If so, it must get these arguments."""
        return False


class Environment(Closing, ABC):
    interface: Interface
    native_actions: gym.Space | None = None
    """The action space before it was made flat."""
    traits: tuple[str, ...] = ()
    """The names under which recipes for this environment are filed, from general to particular."""
    table: TransitionTable | None = None
    repeats_itself: bool = False
    """Whether the seed makes no difference, so that a second episode is no second sample."""
    continuing: bool = False
    """Whether the task has no terminal state, and an episode is one long and costly run of it."""
    success_threshold: float | None = None
    default_episodes: int = 100
    """How many episodes make a score."""
    controllers: tuple[str, ...] = ()
    """The names of the hand-written policies that come with it."""
    scoring: str | None = None
    """The module whose `score` and `controls` the evaluator uses for it, in place of plain returns."""
    log_settings: dict[str, Any] | None = None
    """For one that was made from a log: the `demos` settings with which such a log is read before `adopt` gets it."""

    def __init__(self, settings: EnvSettings) -> None:
        self.settings = settings
        self.watch: FileWatch | None = None
        self._previews: dict[int, Trajectories] = {}

    @property
    @abstractmethod
    def time_limit(self) -> int: ...

    @abstractmethod
    def simulator(self, copies: int, seed: int) -> Simulator:
        """The quickest faithful way to gather training experience."""

    @abstractmethod
    def play(self, policy: Policy, seeds: Sequence[int], on_progress: OnProgress = silent) -> Trajectories:
        """One whole episode of the real task for each seed, with the policy's best actions."""

    def run_evaluation_episodes(
        self, policy: Policy, seeds: Sequence[int], on_progress: OnProgress = silent
    ) -> Trajectories:
        """As `play`, for a score: every episode runs to its end, and none depends on an earlier call."""
        return self.play(policy, seeds, on_progress)

    def preview(self, policy: Policy, episodes: int) -> Trajectories:
        """A cheap sample for training curves, the same situations every time.

        A policy that would take every action of the last sample would only repeat it, so it is not played.
        """
        policy = self.adapt_policy(policy)
        if policy.remembers or not policy.kind:  # One that cannot be saved may be the user's code, or a schedule.
            return self._play_preview(policy, episodes)
        last = self._previews.get(episodes)
        if last is None or not _would_repeat(policy, last):
            self._previews[episodes] = self._play_preview(policy, episodes)
        return self._previews[episodes]

    @abstractmethod
    def _play_preview(self, policy: Policy, episodes: int) -> Trajectories: ...

    @abstractmethod
    def sample_observations(self) -> np.ndarray:
        """A few real observations, had quickly."""

    def make(self) -> gym.Env:
        """One copy, to step by hand. It takes and gives the rows of `interface`."""
        raise ImitantError(f"{self.settings.id} cannot be stepped by hand.")

    def start_observations(self, count: int) -> np.ndarray | None:
        """Observations with which episodes begin, where they can tell an episode's start in a log."""
        return None

    def plausible_ranges(self) -> np.ndarray:
        """The least and the greatest value that each observation column can really have."""
        return np.array(bounds(self.interface.observation_space), dtype=float)

    def guard(self, trained: np.ndarray | None, interface: Interface | None = None) -> Guard:
        """For a policy that saw these ranges in training. A building's is one of `imitant.buildings.guards`.

        `interface` is the policy's, if its observation columns can differ from the environment's.
        """
        return Guard.around(self.get_compatible_interface(interface) if interface else self.interface, trained)

    def get_compatible_interface(self, stored: Interface) -> Interface:
        """Return the environment's interface, with the observation columns of `stored` if those need conversion."""
        return self.interface

    def adapt_policy(self, policy: Policy) -> Policy:
        """Return a policy that takes this environment's observations, and gives `policy` those it was trained on."""
        return policy

    def adapt_demonstrations(self, demos: Trajectories) -> Trajectories:
        """Return demonstrations that pass `require_fit` with this environment's interface and observation columns."""
        return replace(demos, interface=self.interface)

    def adopt(self, log: Trajectories) -> Trajectories:
        """A log that has columns and units of its own, as demonstrations for this environment."""
        raise NotImplementedError

    def controller(self, name: str) -> Policy:
        """One of `controllers`."""
        raise NotImplementedError

    def watch_files(self, *modules: str) -> None:
        """From now on, note the files that the user's code reads. `modules` are the user's own."""
        self.watch = self.watch or FileWatch()
        self.watch.modules |= {name.partition(".")[0] for name in modules}

    def files(self) -> set[Path]:
        """The user's files that its results are known to depend on."""
        return self.watch.files(self.settings.files) if self.watch else self.settings.files

    def close(self) -> None:
        if self.watch:
            self.watch.close()

    def is_task(self, task: str | None) -> bool:
        """Whether an id is this environment's, whatever its module and version. One that is not known may be."""
        names = {re.sub(r".*:|-v\d+$", "", name) for name in (task or self.settings.id, self.settings.id)}
        return len(names) == 1

    def require_fit(self, interface: Interface, what: str, task: str | None = None) -> None:
        """Refuse a policy or data set that was made for another kind of task. `task` is the id that it was for."""
        ours, seen = self.interface, interface.observation_space
        # A policy learned without an environment knows no bounds, and only the actions that its log had.
        inferred = isinstance(seen, Box) and not np.isfinite(np.array(bounds(seen))).any()
        pairs = [(seen, ours.observation_space), (interface.action_space, ours.action_space)]
        differences = [f"{theirs} against {own}" for theirs, own in pairs if not _fits(theirs, own, inferred)]
        for field in ("observation_names", "action_names", "action_meanings"):
            theirs, own = getattr(interface, field), getattr(ours, field)
            if theirs and own and str(theirs).casefold() != str(own).casefold():
                differences.append(f"{field.replace('_', ' ')} {list(theirs)} against {list(own)}")
        if not (differences or inferred or self.is_task(task) or getattr(self.settings, "accept_other_tasks", True)):
            unlike = [
                f"{theirs} against {own}" for theirs, own in pairs if not np.array_equal(bounds(theirs), bounds(own))
            ]
            differences = [f"it was trained on {task}, with {text} (see accept_other_tasks)" for text in unlike]
        if differences:
            raise ImitantError(
                f"{what} does not fit {self.settings.id}: {differences[0]}. Name the environment that it was made for."
            )

    def _hide(self, interface: Interface, default: Sequence[str] = ()) -> Interface:
        names = default if self.settings.hidden_columns is None else self.settings.hidden_columns
        for name in names:
            if name not in interface.observation_columns:
                remedy = suggest(name, interface.observation_columns)
                raise ImitantError(f"hidden_columns has {name!r}, which is not an observation column. {remedy}")
        return replace(interface, hidden_names=tuple(names))


def _fits(theirs: RowSpace, own: RowSpace, may_be_smaller: bool) -> bool:
    """Whether one space's elements can stand for the other's. A Box's bounds do not count."""
    if type(theirs) is not type(own) or theirs.shape != own.shape:
        return False
    (low, high), (own_low, own_high) = bounds(theirs), bounds(own)
    within = bool((own_low <= low).all() and (high <= own_high).all())
    return isinstance(own, Box) or (within if may_be_smaller else np.array_equal((low, high), (own_low, own_high)))


def _would_repeat(policy: Policy, steps: Trajectories) -> bool:
    return np.array_equal(steps.interface.legal(Actor(policy, deterministic=True)(steps.observations)), steps.actions)
