"""An EnergyPlus model as a task."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from imitant.buildings.baselines import tuned_timeclock
from imitant.buildings.columns import plausible_range
from imitant.buildings.energyplus.messages import Chunk, EpisodeSpec, Request
from imitant.buildings.energyplus.simulator import BuildingSimulator
from imitant.buildings.energyplus.workers import Host, Worker, listen
from imitant.buildings.guards import timetable_guard
from imitant.buildings.occupancy_adapter import (
    OccupancyAdapter,
    OccupancyConverter,
    needs_conversion,
    replace_observation_columns,
)
from imitant.buildings.programmes import OwnSchedules
from imitant.buildings.rule import seasonal_rule
from imitant.buildings.settings import BuildingSettings
from imitant.core.interface import Interface
from imitant.core.progress import OnProgress, silent
from imitant.core.seeds import Purpose, episode_seeds
from imitant.core.trajectories import Trajectories
from imitant.environments.environment import Environment, Simulator
from imitant.policies.controls import RandomPolicy
from imitant.policies.guard import Guard
from imitant.policies.policy import Policy

NOISY_EPISODES = 3

type Runs = Sequence[tuple[Policy, EpisodeSpec]]


class Building(Environment):
    """Only scoring meets the scoring weather. Whatever else is played here has the training weather."""

    settings: BuildingSettings
    continuing, scoring = True, "imitant.buildings.scoring"

    def __init__(self, settings: BuildingSettings) -> None:
        super().__init__(settings)
        self.controllers = ("schedule", "timeclock", *["rule"] * settings.is_preset)
        with ExitStack() as on_failure:
            self.host = on_failure.enter_context(closing(Host(settings)))
            interface = self.host.description.interface
            self.interface = self._hide(interface, [n for n in interface.actuators if n in interface.observation_names])
            self.description = description = replace(self.host.description, interface=self.interface)
            if settings.rule_winter or settings.rule_summer:
                self.controller("rule")
            on_failure.pop_all()
        self.repeats_itself = not (description.noisy_weather or settings.reshuffles)
        self.default_episodes = NOISY_EPISODES if description.noisy_weather else 1
        kinds = {"continuous_building": not self.interface.discrete_actions, "cost_building": not settings.is_benchmark}
        self.traits = ("building", *(kind for kind, applies in kinds.items() if applies), settings.id)

    def close(self) -> None:
        super().close()
        self.host.close()

    @property
    def time_limit(self) -> int:
        return self.description.steps_in(self.description.period)

    def is_task(self, task: str | None) -> bool:
        """A model is the same task from whichever folder it is named."""
        return super().is_task(task) or Path(str(task)).name == Path(self.settings.id).name

    def plausible_ranges(self) -> np.ndarray:
        stated = zip(self.interface.observation_names, super().plausible_ranges().T, strict=True)
        return np.array([plausible_range(name) or limits for name, limits in stated]).T

    def guard(self, trained: np.ndarray | None, interface: Interface | None = None) -> Guard:
        description, interface = self.description, self.get_compatible_interface(interface or self.interface)
        return timetable_guard(interface, trained, description.actions, description.timetable, description.interval)

    def require_fit(self, interface: Interface, what: str, task: str | None = None) -> None:
        """The occupancy columns of another `occupancy_threshold` fit, since they can be converted."""
        if self._needs_conversion(interface):
            interface = replace_observation_columns(interface, self.interface)
        super().require_fit(interface, what, task)

    def get_compatible_interface(self, stored: Interface) -> Interface:
        return replace_observation_columns(self.interface, stored) if self._needs_conversion(stored) else self.interface

    def adapt_policy(self, policy: Policy) -> Policy:
        if not self._needs_conversion(policy.interface):
            return policy
        converter = self._make_converter(self.interface, policy.interface)
        return policy if converter.is_identity else OccupancyAdapter(policy, converter)

    def adapt_demonstrations(self, demos: Trajectories) -> Trajectories:
        if not self._needs_conversion(demos.interface):
            return super().adapt_demonstrations(demos)
        return self._make_converter(demos.interface, self.interface).convert_trajectories(demos)

    def _needs_conversion(self, stored: Interface) -> bool:
        schedule = self.description.observations.occupancy_schedule
        return schedule is not None and needs_conversion(stored, self.interface, schedule)

    def _make_converter(self, source: Interface, target: Interface) -> OccupancyConverter:
        schedule = self.description.observations.occupancy_schedule
        assert schedule
        return OccupancyConverter(source, target, schedule)

    def controller(self, name: str) -> Policy:
        if name == "timeclock":
            return tuned_timeclock(self)
        return OwnSchedules(self.description) if name == "schedule" else seasonal_rule(self.description)

    def simulator(self, copies: int, seed: int) -> Simulator:
        return BuildingSimulator(self.host, copies, seed)

    def play(self, policy: Policy, seeds: Sequence[int], on_progress: OnProgress = silent) -> Trajectories:
        episodes = [(policy, EpisodeSpec(seed, self.description.period)) for seed in seeds]
        return Trajectories.join([chunk.steps for chunk in self.simulate(episodes, on_progress)])

    def _play_preview(self, policy: Policy, episodes: int) -> Trajectories:
        weeks = self.simulate([(policy, spec) for spec in self.sample_weeks(episodes)])
        return Trajectories.join([chunk.steps for chunk in weeks])

    def sample_observations(self) -> np.ndarray:
        return self.preview(RandomPolicy(self.interface), 1).observations

    def sample_weeks(self, count: int) -> list[EpisodeSpec]:
        """Weeks spread evenly over the period; fewer, or a shorter one, if the period has no room."""
        days = self.description.timetable.days
        length, count = min(7, len(days)), max(1, min(count, len(days) // 7))
        starts = [((2 * i + 1) * len(days) // count - length) // 2 for i in range(count)]
        seeds = episode_seeds(Purpose.CURVE, 0, count)
        return [EpisodeSpec(seed, (days[n], days[n + length - 1])) for seed, n in zip(seeds, starts, strict=True)]

    def simulate(self, runs: Runs, on_progress: OnProgress = silent) -> list[Chunk]:
        """Run whole episodes, several at once. The longest start first, so that no core idles at the end."""
        lengths = [self.description.steps_in(spec.period) for _, spec in runs]
        waiting = sorted(enumerate(runs), key=lambda run: (lengths[run[0]], -run[0]))
        running: dict[Worker, int] = {}
        episodes: dict[int, Chunk] = {}
        done = 0
        with ExitStack() as stack:
            while waiting or running:
                while waiting and len(running) < self._at_once(lengths[waiting[-1][0]] == max(lengths)):
                    index, (policy, spec) = waiting.pop()
                    worker = stack.enter_context(closing(Worker(self.host, spec)))
                    worker.ask(Request(self.adapt_policy(policy).seeded(spec.seed), deterministic=True))
                    running[worker] = index
                for worker, chunk in listen(running).items():
                    worker.close()
                    steps = replace(
                        chunk.steps, interface=self.interface, actions=self.interface.legal(chunk.steps.actions)
                    )
                    episodes[running.pop(worker)] = replace(chunk, steps=steps)
                    done += len(steps)
                on_progress((done + sum(worker.steps for worker in running)) / sum(lengths))
        return [episodes[index] for index in range(len(runs))]

    @property
    def cores(self) -> int:
        return self.settings.workers or len(os.sched_getaffinity(0))

    def _at_once(self, long: bool) -> int:
        """Three long episodes end soonest if they share two cores. A short one would only hold a long one up."""
        return self.settings.workers or self.cores + long


def as_building(task: Environment) -> Building:
    """For a method that has already refused every other kind of task."""
    assert isinstance(task, Building)
    return task
