"""Any registered Gymnasium environment as a task."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from itertools import batched
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete
from threadpoolctl import threadpool_limits

from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.progress import OnProgress, silent
from imitant.core.seeds import GlobalGenerators, Purpose, episode_seeds, seed_global_generators
from imitant.core.spaces import width
from imitant.core.trajectories import Ending, Trajectories
from imitant.environments import probes
from imitant.environments.batches import LoopBatch, NativeBatch, ProcessBatch, SingleBatch, TableBatch
from imitant.environments.checked import CheckedEnv, raised
from imitant.environments.environment import Environment, Simulator
from imitant.environments.options import has_changed_options
from imitant.environments.probes import Copies, UnfinishedEpisodeError
from imitant.environments.processes import call_in_fork, play_in_processes
from imitant.environments.settings import GymSettings
from imitant.environments.success import build_success_measurements, join_episodes
from imitant.environments.table import TransitionTable
from imitant.policies.controls import ConstantPolicy
from imitant.policies.policy import Actor, Policy

FALLBACK_TIME_LIMIT = 1000
NO_LIMIT = -1
"""What `gymnasium.make` takes for none."""
SLACK = 10
"""An environment that ends its own episodes is stopped only after this many times the length that was seen."""
EPISODES_AT_ONCE = 100
SEQUENTIAL_COPIES = (Copies.STATEFUL, Copies.PROCESS_STATEFUL, Copies.CYCLIC)
"""The kinds of environment whose episodes must be played in order, on one instance."""
SINGLE_PRECISION = 1e5
"""Readings beyond this that come in double precision stay in it, whatever their space says."""


class GymTask(Environment):
    settings: GymSettings

    def __init__(self, settings: GymSettings) -> None:
        super().__init__(settings)
        self.options = dict(settings.options)
        limit = self.options.pop("max_episode_steps", None)
        if ":" in settings.id:
            self.watch_files(settings.id.partition(":")[0])
        self._only: CheckedEnv | None = None
        self._preview_copies: list[CheckedEnv] = []
        """They stay open between previews, since making a copy can cost more than its episode."""
        with ExitStack() as on_failure, self._stock(settings.id, max_episode_steps=NO_LIMIT) as env:
            on_failure.callback(self.close)
            self.spec = gym.spec(env.unwrapped.spec.id)
            self._stated_limit = settings.max_steps or limit or self.spec.max_episode_steps
            is_modified = has_changed_options(self.spec, self.options)
            if not is_modified and self._stated_limit == self.spec.max_episode_steps:
                self.success_threshold = self.spec.reward_threshold
            self.can_render = "rgb_array" in env.metadata.get("render_modes", ())
            self.frames_per_second = env.metadata.get("render_fps", 30)
            self.native_actions = env.action_space
            _require_no_running_statistics(env)
            self.interface = self._hide(self._describe(env))
            # One step shows most slips before anything trains.
            steps = probes.random_steps(CheckedEnv(env, self.interface, settings.id))
            next(steps), next(steps)
            on_failure.pop_all()
        traits = {
            "continuous_actions": not self.interface.discrete_actions,
            "discrete_observations": isinstance(self.interface.observation_space, Discrete),
            f"{self.spec.id} with options" if is_modified else self.spec.id: True,
        }
        self.traits = tuple(name for name, holds in traits.items() if holds)
        self._endless = False

    def _stock(self, name: str, **extras: Any) -> gym.Env:
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                return gym.make(name, **{"disable_env_checker": True} | self.options | extras)
        except gym.error.DependencyNotInstalled as error:
            raise ImitantError(f"Cannot make the environment {name!r}: {error}") from None
        except (gym.error.Error, ImportError) as error:
            raise ImitantError(
                f"Cannot make the environment {name!r}: {error} "
                "Check the id; write one of your own as `module:Id`, with module.py in inputs/."
            ) from None
        except Exception as error:
            options = f" with options = {self.options}" if self.options else ""
            raise ImitantError(f"Cannot make the environment {name!r}{options}: {raised(error)}") from None

    def _describe(self, env: gym.Env) -> Interface:
        interface = Interface.of(env.observation_space, env.action_space)
        space, names = interface.observation_space, tuple(getattr(env.unwrapped, "observation_variables", ()))
        # A wrapper may have changed the columns that the environment named.
        if len(names) == width(space):
            interface = replace(interface, observation_names=names)
        if isinstance(space, Box) and space.dtype == np.float32:
            wide = replace(
                interface, observation_space=Box(*(e.astype(float) for e in (space.low, space.high)), dtype=np.float64)
            )
            first = CheckedEnv(env, wide, self.settings.id).reset(seed=probes.SEED)[0]
            if ((np.abs(first) > SINGLE_PRECISION) & (first != first.astype(np.float32))).any():
                interface = wide
        if stated := self.settings.action_range:
            columns = width(interface.action_space)
            if interface.discrete_actions or any(np.size(edge) not in (1, columns) for edge in stated):
                raise ImitantError(f"action_range = {list(stated)} does not fit the actions, {interface.action_space}.")
            interface = replace(interface, action_range=tuple(tuple(np.resize(e, columns).tolist()) for e in stated))
        return interface

    def close(self) -> None:
        super().close()
        self._release()

    def _release(self) -> None:
        while self._preview_copies:
            self._preview_copies.pop().close()
        if self._only:
            self._only.env.close()
            self._only = None

    def _fresh(self, limit: int | None = None, **extras: Any) -> CheckedEnv:
        env = self._stock(self.spec.id, max_episode_steps=limit or self.time_limit, **extras)
        return CheckedEnv(env, self.interface, self.settings.id)

    def make(self) -> CheckedEnv:
        """Where copies are not independent, everyone gets the same one."""
        if self._copies is Copies.INDEPENDENT:
            return self._fresh()
        if not self._only:
            self._only = self._fresh()
            self._only.borrowed = True
        return self._only

    @cached_property
    def _copies(self) -> Copies:
        return probes.compare_copies(self._fresh)

    @cached_property
    def table(self) -> TransitionTable | None:  # type: ignore[override]
        return TransitionTable.verified(lambda: self._fresh(self._stated_limit or FALLBACK_TIME_LIMIT))

    @cached_property
    def _own_length(self) -> int | None:
        """The length of an episode, for an environment that states no limit and ends itself past the fallback."""
        if self._stated_limit or self.table:
            return None
        with self._fresh(NO_LIMIT) as env:
            length, truncated = probes.own_end(env, None) or (0, False)
            # A random walk reaches a goal in the end. Only a clock also ends an episode that goes nowhere.
            idle = ConstantPolicy(self.interface, next(probes.random_actions(self.interface, 0)))
            return length if length > FALLBACK_TIME_LIMIT and (truncated or probes.own_end(env, idle)) else None

    @property
    def time_limit(self) -> int:
        return int(self._stated_limit or SLACK * (self._own_length or 0) or FALLBACK_TIME_LIMIT)

    def cut_short(self, episodes: Trajectories) -> np.ndarray:
        """For each played episode, whether it was stopped by a limit that is ours and not the task's."""
        at_limit = (episodes.episode_lengths >= self.time_limit) & ~episodes.terminated[episodes.breaks]
        return at_limit & (not self._stated_limit)

    def simulator(self, copies: int, seed: int) -> Simulator:
        seeds, usual_length = episode_seeds(Purpose.TRAINING, seed, copies), self._own_length or self.time_limit
        if self.table:
            return TableBatch(self.interface, self.table, seeds, self.time_limit)
        if self.settings.processes:
            return ProcessBatch(self.interface, self._fresh, seeds, usual_length)
        if self._copies is not Copies.INDEPENDENT:
            return SingleBatch(self.make(), seeds)
        if self.spec.vector_entry_point and not (self.spec.additional_wrappers or self.options):
            with closing(self._batched(1)) as batch, self._fresh() as env:
                if probes.batch_agrees(batch, env):
                    return NativeBatch(self.interface, self._batched(copies), seeds, self.time_limit)
        return LoopBatch([self._fresh() for _ in seeds], seeds, usual_length)

    def _batched(self, copies: int) -> gym.vector.VectorEnv:
        return gym.make_vec(self.spec.id, copies, "vector_entry_point", max_episode_steps=self.time_limit)

    def play(self, policy: Policy, seeds: Sequence[int], on_progress: OnProgress = silent) -> Trajectories:
        episodes = self._play(policy, seeds, on_progress)
        if self._endless or self._own_length or self.table or not self._extend_time_limit(policy, seeds, episodes):
            return episodes
        return self._play(policy, seeds, on_progress)

    def _extend_time_limit(self, policy: Policy, seeds: Sequence[int], episodes: Trajectories) -> bool:
        """Raise the fallback limit if the first stopped episode ends without it. Return whether to play again."""
        stopped = np.flatnonzero(self.cut_short(episodes))
        if not stopped.size:
            return False
        # A good policy may be the first to live long enough to meet the environment's own limit.
        self._release()
        with GlobalGenerators(seed := seeds[int(stopped[0])]), self._fresh(NO_LIMIT) as env:
            length = (probes.own_end(env, policy, seed) or (0, False))[0]
        # A stochastic policy's episode can be shorter the second time, which still shows that episodes end.
        if not length or (length < self.time_limit and self._own_length):
            self._endless = True
            return False
        self._own_length = max(length, FALLBACK_TIME_LIMIT)
        return True

    def run_evaluation_episodes(
        self, policy: Policy, seeds: Sequence[int], on_progress: OnProgress = silent
    ) -> Trajectories:
        def run_episodes() -> Trajectories:
            if self._copies in SEQUENTIAL_COPIES:
                self._release()
            if self._copies is Copies.PROCESS_STATEFUL:
                return call_in_fork(lambda: self._play(policy, seeds, silent), seeds[0])
            return self._play(policy, seeds, on_progress)

        while self.cut_short(episodes := run_episodes()).any():
            if not self._extend_time_limit(policy, seeds, episodes):
                raise UnfinishedEpisodeError(
                    f"{self.settings.id} is registered without a time limit, and an episode had not ended after "
                    f"{self.time_limit:,} steps. Set max_steps to the length of its episodes, or to the number of "
                    "steps to score if they never end."
                )
        return episodes

    def _play_preview(self, policy: Policy, episodes: int) -> Trajectories:
        return self._play(policy, episode_seeds(Purpose.CURVE, 0, episodes), silent, keep_copies=True)

    def _play(
        self, policy: Policy, seeds: Sequence[int], on_progress: OnProgress, keep_copies: bool = False
    ) -> Trajectories:
        episodes: list[Trajectories] = []
        # The matrices are small: threads gain little, and beside other work they wait ten times as long for each other.
        with threadpool_limits(1, "blas"), GlobalGenerators(seeds[0]):
            for group in self._groups(policy, seeds, keep_copies):
                episodes += group
                on_progress(len(episodes) / len(seeds))
        return join_episodes(episodes)

    def _groups(self, policy: Policy, seeds: Sequence[int], keep_copies: bool) -> Iterator[list[Trajectories]]:
        """The episodes in order, as many at a time as the environment and the policy allow."""
        if self.settings.processes and self._copies not in SEQUENTIAL_COPIES:
            yield from play_in_processes(self._fresh, lambda env, seed: _play_together(policy, [env], [seed]), seeds)
            return
        together = self._copies is Copies.INDEPENDENT and not policy.plays_alone
        count = min(len(seeds), EPISODES_AT_ONCE if together else 1)
        with ExitStack() as stack:
            if keep_copies and together:
                envs = self._preview_copies
                envs.extend(self.make() for _ in range(count - len(envs)))
            else:
                envs = [stack.enter_context(self.make()) for _ in range(count)]
            for index, group in enumerate(batched(seeds, count, strict=False)):
                reseed = index == 0 or self._copies is not Copies.CYCLIC
                yield _play_together(policy, envs[: len(group)], group, reseed)

    def start_observations(self, count: int) -> np.ndarray:
        with self.make() as env:
            return np.array([env.reset(seed=seed)[0] for seed in episode_seeds(Purpose.TRAINING, 0, count)])

    def sample_observations(self) -> np.ndarray:
        with self.make() as env:
            return np.array([outcome[0] for outcome in probes.trial(env)])

    def frames(self, actions: np.ndarray, seed: int, steps: Sequence[int]) -> Iterator[np.ndarray]:
        """Replay the episode that `seed` gave, and draw it after each of these numbers of steps."""
        for driver in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):
            os.environ.setdefault(driver, "dummy")
        is_process_stateful = self._copies is Copies.PROCESS_STATEFUL
        self._release()
        frames = self._render_frames(actions, seed, set(steps))
        yield from call_in_fork(lambda: list(frames), seed) if is_process_stateful else frames

    def _render_frames(self, actions: np.ndarray, seed: int, step_indices: set[int]) -> Iterator[np.ndarray]:
        with self._fresh(render_mode="rgb_array") as env:
            with GlobalGenerators(seed):
                env.reset(seed=seed)
            for step in range(max(step_indices) + 1):
                if step:
                    env.step(actions[step - 1])
                if step in step_indices:
                    yield np.asarray(env.render())


def _require_no_running_statistics(env: gym.Env) -> None:
    while isinstance(env, gym.Wrapper):
        if getattr(env, "update_running_mean", False):
            raise ImitantError(
                f"Its wrapper {type(env).__name__} keeps running statistics, which start afresh in every copy and "
                "are not saved with a policy. Register it without that wrapper: imitant standardises observations "
                "and scales rewards itself."
            )
        env = env.env


def _play_together(
    policy: Policy, envs: Sequence[CheckedEnv], seeds: Sequence[int], reseed: bool = True
) -> list[Trajectories]:
    interface, actor = envs[0].interface, Actor(policy.seeded(seeds[0]), deterministic=True)
    seen = []
    for env, seed in zip(envs, seeds, strict=True):
        seed_global_generators(seed)  # Otherwise a start state would depend on the draws of earlier episodes.
        seen.append([env.reset(seed=seed if reseed else None)[0]])
    taken: list[list[np.ndarray]] = [[] for _ in envs]
    paid: list[list[float]] = [[] for _ in envs]
    infos: list[list[dict[str, float]]] = [[] for _ in envs]
    running, endings = list(range(len(envs))), {}
    while running:
        masks = np.array([envs[index].action_masks() for index in running]) if policy.uses_masks else None
        actions = interface.legal(actor(np.array([seen[index][-1] for index in running]), masks=masks))
        for index, action in zip(running, actions, strict=True):
            observation, reward, terminated, truncated, info = envs[index].step(action)
            seen[index].append(observation)
            taken[index].append(action)
            paid[index].append(reward)
            infos[index].append(info)
            if terminated or truncated:
                endings[index] = Ending.TERMINATED if terminated else Ending.TRUNCATED
        if len(endings) + len(running) > len(envs):
            actor.keep(np.array([index not in endings for index in running]))
            running = [index for index in running if index not in endings]
    return [
        Trajectories.segment(
            interface,
            np.array(seen[n]),
            np.array(taken[n]),
            np.array(paid[n]),
            endings[n],
            build_success_measurements(infos[n]),
        )
        for n in range(len(envs))
    ]
