"""What a method learns from. It declares what it needs, and is handed that and nothing else."""

from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

import gymnasium as gym
import numpy as np

from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.seeds import Purpose, episode_seeds
from imitant.core.timezones import require_local_time
from imitant.core.trajectories import Trajectories
from imitant.environments.environment import Closing, Environment, Simulator
from imitant.environments.table import TableEnv
from imitant.policies.guard import Guard
from imitant.policies.policy import Policy

if TYPE_CHECKING:
    from imitant.datasets.q_tables import QTables

type Need = Literal["demonstrations", "q_tables", "environment", "expert", "rewards"]
"""Any other file that a method reads is named by one of its settings, and is watched like the rest."""


class TrainingEnvironment(Closing):
    """An environment as a learner meets it. It need not be the one that scores the policy."""

    def __init__(self, task: Environment, seed: int, reveals_rewards: bool) -> None:
        self.task, self.seed, self.reveals_rewards = task, seed, reveals_rewards
        self.log_episodes: Callable[[list[tuple[float, int]]], None] = lambda _: None
        """Hands the loop the returns and lengths of training episodes. A method cannot read them back."""
        self.note_observations: Callable[[np.ndarray], None] = lambda _: None
        """Adds to the ranges that the policy counts as trained on. A method that bypasses `collect` calls it itself."""
        self._resources = ExitStack()
        self._simulator: Simulator | None = None

    def collect(self, policy: Policy, copies: int, steps: int) -> Trajectories:
        """Explore for `steps` in each copy of the environment. Episodes carry on between calls."""
        if self._simulator is None:
            self._simulator = self._resources.enter_context(self.task.simulator(copies, self.seed))
        rollout = self._simulator.collect(policy, steps)
        self.log_episodes(self._simulator.finished)
        self.note_observations(rollout.observations)
        return rollout if self.reveals_rewards else rollout.without_rewards()

    def prefetch(self, policy: Policy, steps: int) -> bool:
        """Whether the next `collect` has begun in the background. If so, it must get this policy and these steps."""
        return self._simulator is not None and self._simulator.prefetch(policy, steps)

    def rehearse(self, policy: Policy, episodes: int, number: int) -> Trajectories:
        """Whole episodes without exploration, on training seeds that differ from one `number` to the next."""
        played = self.task.play(policy, episode_seeds(Purpose.TRAINING, self.seed + (number + 1 << 48), episodes))
        self.note_observations(played.observations)
        return played if self.reveals_rewards else played.without_rewards()

    @cached_property
    def single(self) -> gym.Env:
        """One copy, for a method that uses rewards and learns step by step."""
        assert self.reveals_rewards
        task = self.task
        return TableEnv(task.table, task.time_limit) if task.table else self._resources.enter_context(task.make())

    def close(self) -> None:
        self._resources.close()


class Inputs:
    """Asking for an attribute that the method did not declare is an error."""

    demonstrations: Trajectories
    held_out: Trajectories | None
    q_tables: QTables
    environment: TrainingEnvironment
    expert: Policy
    """A policy that can be asked for its action."""
    guard: Callable[[np.ndarray | None], Guard]
    """For the loop: gives the finished policy's guard, from the ranges that it was trained on."""

    def __init__(self, seed: int, interface: Interface, **given: Any) -> None:
        self.seed, self.interface = seed, interface
        vars(self).update(given)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"The method has no input {name!r}. Add it to its `needs`.")


def gather_inputs(
    needs: Collection[Need],
    seed: int,
    environment: Environment | None = None,
    demonstrations: Trajectories | None = None,
    held_out: Trajectories | None = None,
    q_tables: QTables | None = None,
    expert: Policy | None = None,
) -> Inputs:
    """Those of the things on offer that a method needs. Rewards are taken out unless it needs them too."""
    offered = {"environment": environment, "demonstrations": demonstrations, "q_tables": q_tables, "expert": expert}
    if absent := [need for need in needs if need in offered and offered[need] is None]:
        raise ImitantError(f"The method needs {' and '.join(absent)}, and was given none.")
    source = environment or demonstrations
    assert source
    interface = source.interface
    given: dict[str, Any] = {need: offered[need] for need in needs if need in offered}
    if environment and expert and "expert" in needs:
        given["expert"] = environment.adapt_policy(expert)
    if demonstrations and "demonstrations" in needs:
        if environment:
            environment.require_fit(demonstrations.interface, "The set of demonstrations")
            demonstrations = environment.adapt_demonstrations(demonstrations)
            held_out = held_out and environment.adapt_demonstrations(held_out)
        elif interface.of_building:
            from imitant.buildings.occupancy_columns import mark_unknown_threshold

            interface = mark_unknown_threshold(interface)
        if interface.clock:
            require_local_time(demonstrations)
        interface = interface.scaled_to(demonstrations.actions)
        for name, part in (("demonstrations", demonstrations), ("held_out", held_out)):
            scaled = part and replace(part, interface=interface)
            given[name] = scaled if "rewards" in needs or not scaled else scaled.without_rewards()
    require_action_scale(interface)
    if environment and "environment" in needs:
        given["environment"] = TrainingEnvironment(environment, seed, "rewards" in needs)
    return Inputs(seed, interface, guard=partial(_guard, environment, given.get("demonstrations")), **given)


def _guard(environment: Environment | None, demonstrations: Any, trained: np.ndarray | None) -> Guard:
    if not (demonstrations and demonstrations.interface.of_building):
        return environment.guard(trained) if environment else Guard.around(demonstrations.interface, trained)
    from imitant.buildings.guards import log_guard, with_shown_levels

    if environment:
        return with_shown_levels(environment.guard(trained), demonstrations)
    return log_guard(demonstrations, trained)


def require_action_scale(interface: Interface) -> None:
    if not interface.discrete_actions and interface.unscaled_actions.any():
        raise ImitantError(
            f"The actions are {interface.action_space}. Those bounds do not say how large an action is, and there "
            "are no demonstrations to show it. Set the task's action_range, as in [-500, 500]."
        )
