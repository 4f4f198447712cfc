"""Short trials of plain stepping, which decide what may be assumed of an environment."""

import time
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from itertools import count, islice
from typing import Any

import gymnasium as gym
import numpy as np

from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.seeds import GlobalGenerators, Purpose, episode_seeds
from imitant.environments.checked import CheckedEnv
from imitant.environments.processes import call_in_fork
from imitant.policies.controls import RandomPolicy
from imitant.policies.policy import Actor, Policy

type Make = Callable[[], CheckedEnv]

STEPS, SECONDS = 200, 0.3
"""A trial ends at whichever comes first."""
LONGEST_EPISODE = 110_000
"""An episode that is still going after this many steps counts as endless. A year has 105,120 of five minutes."""
PATIENCE = 20.0
"""Seconds that the search for an episode's end may take."""
PREFIX_LENGTH = 3
"""The number of outcomes, the reset included, in the first check that a seeded episode repeats."""
START_COUNT = 8
"""The number of consecutive resets that are compared to detect a fixed sequence of start states."""
SEED, OTHER_SEED = episode_seeds(Purpose.TRAINING, 0, 2)


class UnfinishedEpisodeError(ImitantError):
    """An episode of a task without a time limit did not end, so it has no return."""


class Copies(Enum):
    """How several instances in one process behave."""

    INDEPENDENT = auto()
    ENTANGLED = auto()
    """They disturb each other, or ignore their seeds, so that nobody can tell."""
    STATEFUL = auto()
    """An episode depends on those that the same instance played before."""
    PROCESS_STATEFUL = auto()
    """An episode depends on those that any instance in the process played before."""
    CYCLIC = auto()
    """Unseeded resets step through a fixed sequence of start states, and any seed restarts that sequence."""


def random_actions(interface: Interface, seed: int) -> Iterator[np.ndarray]:
    policy = RandomPolicy(interface).seeded(seed)
    while True:
        yield from interface.legal(policy.act(np.empty(STEPS), deterministic=False))


def random_steps(env: CheckedEnv, seed: int = SEED) -> Iterator[tuple[Any, ...]]:
    """The results of `reset` and of each random `step`, without their infos, over one episode after another."""
    generators, actions = GlobalGenerators(seed), random_actions(env.interface, seed)
    outcome: tuple[Any, ...] = ()
    while True:
        with generators:
            if not outcome or any(outcome[2:]):
                outcome = env.reset(seed=None if outcome else seed)[:1]
            else:
                outcome = env.step(next(actions))[:4]
        yield outcome


def trial(env: CheckedEnv) -> list[tuple[Any, ...]]:
    outcomes, deadline = [], time.monotonic() + SECONDS
    for outcome in islice(random_steps(env), STEPS):
        outcomes.append(outcome)
        if len(outcomes) > 3 and time.monotonic() > deadline:
            break
    return outcomes


def compare_copies(make: Make) -> Copies:
    def repeats(steps: Iterable[tuple[Any, ...]]) -> bool:
        return _are_outcomes_equal(alone, steps)

    with make() as env:
        alone = _sample_episode(env, PREFIX_LENGTH)
        if again := repeats(_sample_episode(env, PREFIX_LENGTH)):
            alone = trial(env)
            again = repeats(random_steps(env))
        # The number of episodes in a trial can be a multiple of a cycle's period. Two consecutive ones show the cycle.
        if again and any(any(outcome[2:]) for outcome in alone):
            again = all(repeats(_sample_episode(env, len(alone))) for _ in range(2))
        if again and _has_start_sequence(env):
            return Copies.CYCLIC
    if not again:
        return _locate_state(make)
    try:
        with make() as env, make() as neighbour:
            in_turn = zip(random_steps(env), random_steps(neighbour, OTHER_SEED), strict=True)
            return Copies.INDEPENDENT if repeats(own for own, _ in in_turn) else Copies.ENTANGLED
    except ImitantError:  # It ran alone, so it is the second instance that it cannot bear.
        return Copies.ENTANGLED


def _are_outcomes_equal(first: Iterable[tuple[Any, ...]], second: Iterable[tuple[Any, ...]]) -> bool:
    """Compare up to the end of the shorter sequence."""
    pairs = zip(first, second, strict=False)
    return all(len(a) == len(b) and all(map(np.array_equal, a, b, strict=True)) for a, b in pairs)


def _sample_episode(env: CheckedEnv, max_length: int) -> list[tuple[Any, ...]]:
    """Return the first outcomes of `random_steps`, up to the end of the first episode."""
    outcomes = []
    for outcome in islice(random_steps(env), max_length):
        outcomes.append(outcome)
        if any(outcome[2:]):
            break
    return outcomes


def _has_start_sequence(env: CheckedEnv) -> bool:
    """Return whether the start state varies between unseeded resets, in the same order after every seed."""

    def generate_starts(seed: int) -> Iterator[tuple[Any, ...]]:
        generators = GlobalGenerators(seed)
        for index in range(START_COUNT):
            with generators:
                start = env.reset(seed=None if index else seed)[:1]
            yield start

    seeds = episode_seeds(Purpose.TRAINING, 0, 4)
    if not _are_outcomes_equal([next(generate_starts(seeds[0]))], generate_starts(seeds[1])):
        return False
    starts = list(generate_starts(seeds[0]))
    is_constant = _are_outcomes_equal(starts, starts[1:])
    return not is_constant and all(_are_outcomes_equal(starts, generate_starts(seed)) for seed in seeds[1:])


def _locate_state(make: Make) -> Copies:
    """Classify an environment whose seeded episode does not repeat, by what makes it repeat."""

    def sample_new_instance() -> list[tuple[Any, ...]]:
        with GlobalGenerators(SEED), make() as env:
            return _sample_episode(env, STEPS)

    expected = sample_new_instance()
    if all(_are_outcomes_equal(expected, sample_new_instance()) for _ in range(3)):
        return Copies.STATEFUL
    try:
        first, second = (call_in_fork(sample_new_instance, SEED, PATIENCE) for _ in range(2))
    except ImitantError, TimeoutError:  # It does not work in a forked process.
        return Copies.ENTANGLED
    return Copies.PROCESS_STATEFUL if _are_outcomes_equal(first, second) else Copies.ENTANGLED


def batch_agrees(batch: gym.vector.VectorEnv, env: CheckedEnv) -> bool:
    """Whether an environment's own batched form, with one copy, plays a few episodes as the plain one does."""
    if batch.metadata.get("autoreset_mode") not in (None, gym.vector.AutoresetMode.NEXT_STEP):
        return False
    for seed in episode_seeds(Purpose.TRAINING, 0, 5):
        plain: tuple[Any, ...] = env.reset(seed=seed)[:1]
        batched = batch.reset(seed=seed)[:1]
        for action in islice(random_actions(env.interface, seed), STEPS):
            pairs = zip(plain, batched, strict=True)
            if not all(np.shape(b)[1:] == np.shape(a) and np.allclose(a, b[0], atol=1e-5) for a, b in pairs):
                return False
            if any(plain[2:]):
                break
            plain, batched = env.step(action)[:4], batch.step(action[None].copy())[:4]
    return True


def own_end(env: CheckedEnv, policy: Policy | None, seed: int = SEED) -> tuple[int, bool] | None:
    """The step at which an episode without a time limit ends, and whether by truncation. None if it never does.

    Without a policy, the actions are random.
    """
    observation, deadline = env.reset(seed=seed)[0], time.monotonic() + PATIENCE
    actor, randoms = policy and Actor(policy.seeded(seed), deterministic=True), random_actions(env.interface, seed)
    for length in islice(count(1), LONGEST_EPISODE):
        masks = env.action_masks()[None] if policy and policy.uses_masks else None
        action = env.interface.legal(actor(np.array([observation]), masks=masks))[0] if actor else next(randoms)
        observation, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            return length, not terminated
        if time.monotonic() > deadline:
            raise UnfinishedEpisodeError(
                f"{env.name} is registered without a time limit, and an episode had not ended after {length:,} steps. "
                "Set max_steps to the length of its episodes."
            )
    return None
