"""A fitted building as a task."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from imitant.buildings.building import Building, Runs
from imitant.buildings.energyplus.messages import Chunk
from imitant.buildings.fitted.describing import describe
from imitant.buildings.fitted.excitation import DEEPER
from imitant.buildings.fitted.fit import Fit
from imitant.buildings.fitted.physics import Circumstances
from imitant.buildings.fitted.plant import Plant
from imitant.buildings.fitted.settings import FittedSettings
from imitant.buildings.fitted.simulator import EnsembleChunk, FittedSimulator, play
from imitant.buildings.objective import Accounts
from imitant.buildings.programmes import OwnSchedules
from imitant.core.digests import digest, text_digest
from imitant.core.interface import Interface
from imitant.core.progress import OnProgress, silent
from imitant.core.trajectories import Ending, Trajectories
from imitant.environments.environment import Environment, Simulator
from imitant.policies.calendar_limits import CALENDAR_COLUMNS
from imitant.policies.guard import Guard
from imitant.policies.policy import Policy


class FittedBuilding(Building):
    """Its episode is the days of its log, for training and for scoring alike. So its scores are estimates."""

    settings: FittedSettings
    scoring, controllers = "imitant.buildings.fitted.scoring", ("schedule", "timeclock")
    repeats_itself, default_episodes, cores = True, 1, 1

    def __init__(self, settings: FittedSettings, extra_setback: float = 0) -> None:
        """`extra_setback` is that of `describe`."""
        self.fit = fit = Fit.load(Path(settings.id))
        Environment.__init__(self, settings := settings.with_default_occupancy(fit.opening_hours))
        self.log_settings = fit.log_settings
        fingerprint = text_digest(digest(Path(settings.id)), settings.model_dump_json(), str(extra_setback))
        description = describe(settings, fit.history, fit.layout, fingerprint, extra_setback)
        self.interface = self._hide(description.interface)
        self.description = replace(description, interface=self.interface)
        self.plant, self.seen = Plant(self.description, fit.history), Circumstances.of(fit.history)
        continuous = () if settings.discrete else ("continuous_building",)
        self.traits = ("building", *continuous, "cost_building", "fitted_building")

    def close(self) -> None:
        Environment.close(self)

    def guard(self, trained: np.ndarray | None, interface: Interface | None = None) -> Guard:
        guard, limits = super().guard(trained, interface), self.description.actions.calendar_limits
        assert limits
        columns = [guard.interface.observation_names.index(name) for name in CALENDAR_COLUMNS]
        return replace(guard, calendar_limits=replace(limits, columns=columns))

    def _play_preview(self, policy: Policy, episodes: int) -> Trajectories:
        return super()._play_preview(policy if policy.guard else policy.guarded(self.guard(None)), episodes)

    def simulator(self, copies: int, seed: int) -> Simulator:
        return FittedSimulator(self.plant, self.fit.physics, self.seen, self.fit.history, copies, seed)

    def run(self, policy: Policy, rows: slice) -> EnsembleChunk:
        return play(self.plant, self.fit.physics, self.seen, self.fit.history, self.adapt_policy(policy), rows)

    @cached_property
    def as_it_is(self) -> EnsembleChunk:
        """All its days under `schedule`."""
        return self.run(self.controller("schedule"), slice(0, len(self.fit.history)))

    @cached_property
    def trial_gain(self) -> float:
        """What the timeclock would save in addition, as a share of the cost, if the trial schedule confirmed the fit
        for its deeper set-backs. It is an extrapolation, and never part of a saving."""
        costs = []
        for building in (self, FittedBuilding(self.settings, extra_setback=DEEPER)):
            timeclock = building.run(building.controller("timeclock"), slice(0, len(self.fit.history)))
            costs.append(self._sum_cost(timeclock))
        return max(0.0, (costs[0] - costs[1]) / (self._sum_cost(self.as_it_is) or np.inf))

    def _sum_cost(self, episode: Chunk) -> float:
        assert episode.readings
        return float(Accounts(self.description).cost(episode.readings).sum())

    def simulate(self, runs: Runs, on_progress: OnProgress = silent) -> list[Chunk]:
        episodes: list[Chunk] = []
        for policy, spec in runs:
            if isinstance(policy, OwnSchedules) and spec.period == self.description.period:
                episodes.append(self.as_it_is)
            else:
                episodes.append(self.run(policy.seeded(spec.seed), self.description.timetable.rows(spec.period)))
            on_progress(len(episodes) / len(runs))
        return episodes

    def adopt(self, log: Trajectories) -> Trajectories:
        """What was logged, on the log's own days. Steps with an unknown temperature are left out."""
        from imitant.buildings.fitted.from_log import read_history

        history, layout = read_history(log)
        description = describe(self.settings, history, layout, "")
        self.require_fit(description.interface, "The log")
        rows, actions = np.arange(0, len(history), description.interval), description.actions
        before = np.where(history.starts[:, None], np.nan, np.roll(history.temperature, 1, axis=0))[rows]
        midnights, step = np.array(layout.days, "M8[s]"), np.timedelta64(3600 // history.steps_per_hour, "s")
        steps = Trajectories(
            self.interface,
            Plant(description, history).observations(rows, before),
            self.description.actions.nearest(actions.channel_values(history.heating[rows], history.cooling[rows], {})),
            np.where(np.roll(history.starts[rows], -1), Ending.CUT, Ending.CONTINUES).astype(np.int8),
            episodes=np.zeros(len(rows), int),
            timestamps=midnights[rows // history.steps_per_day] + rows % history.steps_per_day * step,
            notes=log.notes,
            coverage=log.coverage,
            time_basis=log.time_basis,
        )
        return steps.select(np.isfinite(before).all(axis=1))
