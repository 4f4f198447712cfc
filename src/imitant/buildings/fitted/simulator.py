"""A policy at work in a fitted building: whole episodes for scores, and many copies for training."""

from dataclasses import dataclass, replace

import numpy as np

from imitant.buildings.energyplus.messages import Chunk
from imitant.buildings.fitted.history import FUELS, History
from imitant.buildings.fitted.physics import Circumstances, Physics
from imitant.buildings.fitted.plant import Plant
from imitant.buildings.fitted.rollouts import RUN_DAYS, Rollout, all_conditions, side_by_side, stacked
from imitant.buildings.objective import Accounts, Peaks
from imitant.buildings.programmes import OwnSchedules, Programme
from imitant.buildings.readings import Readings
from imitant.core.errors import ImitantError
from imitant.core.trajectories import Ending, Trajectories
from imitant.environments.environment import Simulator
from imitant.policies.policy import Actor, Policy

NEAR_PEAK = 0.8
"""A training run is shorter than a month, so it pays a demand charge from this share of its month's logged peak."""


@dataclass(frozen=True)
class EnsembleChunk(Chunk):
    """An episode as the ensemble's mean has it."""

    member_energy: np.ndarray
    """The kWh by member, step and fuel."""


class ClosedLoop:
    """One actor that controls all the runs of a rollout. A policy in training has no guard yet, so `is_training`
    applies the calendar limits for it."""

    def __init__(self, plant: Plant, rollout: Rollout, is_training: bool = False) -> None:
        self.plant, self.rollout, self.step, self.is_training = plant, rollout, 0, is_training

    @property
    def observations(self) -> np.ndarray:
        rows = self.rollout.rows
        return self.plant.observations(rows[min(self.step, len(rows) - 1)], self.rollout.air)

    def carry_on(self, actor: Actor, actions: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The observations and the actions; and for each time step, the energy, temperatures and set-points."""
        decisions, steps = [], []
        for _ in range(actions):
            observations = self.observations
            drawn, outcomes = self._advance(actor, observations)
            decisions.append((observations, drawn))
            steps += outcomes
        return stacked(decisions), stacked(steps)

    def _advance(self, actor: Actor, observations: np.ndarray) -> tuple[np.ndarray, list[tuple[np.ndarray, ...]]]:
        description, policy, rows = self.plant.description, actor.policy, self.rollout.rows
        if isinstance(policy, Programme):
            drawn = policy.actions[rows[self.step]]
        else:
            drawn = actor(observations, np.full(rows.shape[1], self.step == 0))
        if not np.isfinite(drawn).all():
            raise ImitantError("The policy's actions are not finite. If it is in training, lower learning_rate.")
        limited = self.plant.limit_actions(drawn, rows[self.step]) if self.is_training else drawn
        values, outcomes, table = self.plant.values(limited), [], description.timetable
        for now in rows[self.step : self.step + description.interval]:
            own = isinstance(policy, OwnSchedules)
            setpoints = (table.heating[now], table.cooling[now]) if own else self.plant.setpoints(values, now)
            outcomes.append((self.rollout.step(*setpoints), self.rollout.air, *setpoints))
        self.step += description.interval
        return drawn, outcomes


def as_readings(rows: slice | np.ndarray, energy: np.ndarray, *by_zone: np.ndarray) -> Readings:
    """A log tells only of HVAC, so that is all that the building buys."""
    kwh = dict(zip(FUELS, energy.T.astype(float), strict=True))
    return Readings(rows, {"electricity": kwh[FUELS[0]], "gas": kwh[FUELS[1]]} | kwh, *by_zone)


def play(
    plant: Plant, physics: Physics, seen: Circumstances, history: History, policy: Policy, span: slice
) -> EnsembleChunk:
    description, (rows, counts) = plant.description, side_by_side(history, span)
    loop, actor, interval = ClosedLoop(plant, Rollout(physics, seen, rows)), Actor(policy, True), description.interval
    decisions, (energy, *by_zone) = loop.carry_on(actor, len(rows) // interval)
    energy = energy.transpose(1, 2, 0, 3)[:, counts.T]
    readings = as_readings(span, energy.mean(axis=0), *(part.swapaxes(0, 1)[counts.T] for part in by_zone))
    observations, actions = (part.swapaxes(0, 1)[counts[::interval].T] for part in decisions)
    final = plant.observations(np.array([span.stop - 1]), readings.temperature[-1:])
    episode = Trajectories.segment(
        description.interface,
        np.concatenate([observations, final]),
        description.interface.legal(actions),
        Accounts(description).rewards(readings).reshape(-1, interval).sum(axis=1),
        Ending.TRUNCATED,
        {f"{fuel}_kwh": readings.energy[fuel].reshape(-1, interval).sum(axis=1) for fuel in FUELS},
    )
    gaps = np.append(history.starts[span][interval::interval], False)
    return EnsembleChunk(episode.cut_after(gaps), readings, True, energy)


class FittedSimulator(Simulator):
    """Each copy runs for a few days from a day of the log, and then all start anew."""

    def __init__(
        self, plant: Plant, physics: Physics, seen: Circumstances, history: History, copies: int, seed: int
    ) -> None:
        super().__init__()
        self.plant, self.physics, self.seen, self.copies = plant, physics, seen, copies
        self.rng = np.random.default_rng(seed)
        self.actor: Actor | None = None
        self.firsts, self.length = history.runs_of(RUN_DAYS)
        self.known = all_conditions(physics, seen, history)
        months, kw = plant.description.timetable.months, np.nan_to_num(history.energy[:, 0]) * history.steps_per_hour
        self.peaks: Peaks = {month: NEAR_PEAK * kw[months == month].max() for month in np.unique(months).tolist()}
        self._start()

    def _start(self) -> None:
        """The copies start at different hours, so that a short rollout sees the whole day."""
        per_day, interval = self.plant.description.timetable.steps_per_day, self.plant.description.interval
        hours = np.arange(self.copies) * (per_day // interval) // self.copies * interval * (self.length > per_day)
        rows = self.rng.choice(self.firsts, self.copies) + hours + np.arange(self.length - hours.max())[:, None]
        self.loop = ClosedLoop(self.plant, Rollout(self.physics, self.seen, rows, self.known), is_training=True)
        self.accounts = Accounts(self.plant.description, self.peaks)

    def collect(self, policy: Policy, steps: int) -> Trajectories:
        self.actor = actor = Actor(policy.seeded(self.rng), deterministic=False, after=self.actor)
        parts, interval = [], self.plant.description.interval
        while steps:
            if self.loop.step == len(self.loop.rollout.rows):
                self._start()
            count = min(steps, (len(self.loop.rollout.rows) - self.loop.step) // interval)
            parts.append(self._piece(actor, count))
            steps -= count
        return replace(Trajectories.join(parts), interface=policy.interface)

    def _piece(self, actor: Actor, count: int) -> Trajectories:
        loop, first = self.loop, self.loop.step
        (observations, actions), (energy, *by_zone) = loop.carry_on(actor, count)
        readings = as_readings(loop.rollout.rows[first : loop.step], energy.mean(axis=1).swapaxes(0, 1), *by_zone)
        rewards = self.accounts.rewards(readings).reshape(count, -1, self.copies).sum(axis=1)
        endings = np.tile(np.where(np.arange(count) == count - 1, Ending.CUT, Ending.CONTINUES), self.copies)
        observations, actions = (np.concatenate(part.swapaxes(0, 1)) for part in (observations, actions))
        return Trajectories(
            self.plant.description.interface,
            observations,
            actions,
            endings.astype(np.int8),
            rewards.T.ravel(),
            None,
            loop.observations,
        )
