"""Fit an ensemble to a history, by gradients through rollouts of some hours."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import huber_loss, smooth_l1_loss

from imitant.buildings.fitted.history import FUELS, History
from imitant.buildings.fitted.physics import CAPACITIES, FAR, RATING, Circumstances, Physics, initial_weights
from imitant.buildings.fitted.rollouts import greatest_efforts, replayed_states

MEMBERS = 5
ROWS = 1536
"""The steps that each member sees in an update."""
HORIZONS = (2, 4, 8, 16)
"""The hours of a rollout, in each quarter of the updates."""
RATE = 0.02
TRIAL_UPDATES = 60
BEYOND_SEEN, LEAST_EFFORT = 1.2, 2.0
"""A plant is credited with at most this many times the greatest effort that the log shows, or so many kelvin an hour.
More would let a policy count on a recovery that nobody has seen."""
BUSY_DAYS = 0.1
"""The share of a log's days, those with the highest peaks, from which the plant's rating is judged."""
DOUBTS = (0.003, 0.1)
"""The least and the greatest penalty of a member on energy that it puts down to the weather alone. A log in which
the set-points never vary cannot tell that energy from the thermostats' own, so the members are made to disagree.
The same penalty applies to a plant efficiency that depends on the calendar, which a fixed schedule confounds with the
cost of recovering from a set-back."""
OUTLIER_ERROR = 2.0
"""Energy errors beyond this multiple of the fuel's root mean square enter the loss linearly."""
SIMPLICITY = 0.5
"""The penalty on the networks' squared weights, times the misfit and over the days of the log. Without it they learn
a short or noisy log by heart."""
_NETWORKS = ("calendar_in", "calendar_out", "weather_in", "weather_by_time", "weather_out", "strain")


class Fitting:
    """It can carry on with a longer history."""

    def __init__(self, history: History, seed: int, days: np.ndarray | None = None) -> None:
        """Gradients do not lead from one kind of thermostat to the other, so each gets a short trial on `days`."""
        self.scale = np.sqrt(np.nanmean(history.energy**2, axis=0, dtype=float)).astype(np.float32)
        self.steps_per_hour, seen, trials = history.steps_per_hour, Circumstances.of(history), []
        for firm in (True, False):
            self.rng = np.random.default_rng(seed)
            self.weights = initial_weights(seen, MEMBERS, self.rng, firm)
            losses = list(self.run(history, TRIAL_UPDATES, days, HORIZONS[:1]))
            trials.append((np.mean(losses[TRIAL_UPDATES // 2 :]), self.weights))
        self.weights = min(trials, key=lambda trial: trial[0])[1]

    @property
    def physics(self) -> Physics:
        return Physics(self.weights, self.scale, self.steps_per_hour)

    def run(
        self, history: History, updates: int, days: np.ndarray | None = None, horizons: Sequence[int] = HORIZONS
    ) -> Iterator[float]:
        """Yield each update's loss. It learns the outcomes of `days`; by default of all."""
        measured, whole = Circumstances.of(history), history
        seen = Circumstances(*map(torch.tensor, vars(measured).values()))
        learned = np.ones(history.days, bool) if days is None else days
        unseen = np.where(learned, 0, np.nan).repeat(history.steps_per_day)[:, None].astype(np.float32)
        history = replace(history, temperature=history.temperature + unseen, energy=history.energy + unseen)
        # Each member trusts each day to another degree: the Bayesian bootstrap.
        trust = self.rng.exponential(size=(MEMBERS, history.days)) * learned
        weights = {
            name: torch.tensor(array, requires_grad=True)
            for name, array in self.weights.items()
            if name not in (*CAPACITIES, RATING)
        }
        optimiser = torch.optim.Adam(weights.values(), RATE, betas=(0.9, 0.98), fused=True)
        for horizon, share in zip(horizons, np.array_split(range(updates), len(horizons)), strict=True):
            length = horizon * history.steps_per_hour
            if horizon > HORIZONS[0]:
                # Measured temperatures carry the trace of all that the physics lacks. A fit whose masses follow them
                # learns to lean on its own past, and then cools too far in a long set-back.
                self.weights = {name: tensor.numpy(force=True) for name, tensor in weights.items()}
                seen.state[:, 1:] = torch.as_tensor(replayed_states(self.physics, measured, history)[:, 1:])
            chances = np.cumsum(trust.repeat(history.steps_per_day, axis=1) * _may_start(history, length), axis=1)
            for update in share.tolist():
                starts = [np.searchsorted(c, self.rng.random(ROWS // length) * c[-1], "right") for c in chances]
                physics = Physics(weights, torch.as_tensor(self.scale), history.steps_per_hour, torch)
                loss = self._loss(physics, history, seen, np.arange(length)[:, None, None] + starts)
                misfit = loss.item() / MEMBERS
                loss = loss + SIMPLICITY * misfit / learned.sum() * sum(
                    weights[name].square().sum() for name in _NETWORKS
                )
                optimiser.param_groups[0]["lr"] = RATE * min((update + 1) / 20, 1, 1.5 * (1 - update / updates))
                optimiser.zero_grad()
                loss.backward()
                torch.nn.utils.clip_grad_norm_(weights.values(), 5.0)
                optimiser.step()
                yield misfit
        self.weights = {name: tensor.numpy(force=True) for name, tensor in weights.items()}
        if horizons[-1] == HORIZONS[-1]:
            *efforts, peaks = greatest_efforts(self.physics, measured, whole)
            ceilings = (np.float32(BEYOND_SEEN) * np.array(efforts)).clip(LEAST_EFFORT / history.steps_per_hour)
            self.weights |= dict(zip(CAPACITIES, ceilings, strict=True)) | {RATING: plant_rating(whole, peaks)}

    def _loss(self, physics: Physics, history: History, seen: Circumstances, rows: np.ndarray) -> torch.Tensor:
        conditions = physics.conditions(seen, torch.as_tensor(rows))
        heating, cooling = (torch.as_tensor(side[rows].clip(-FAR, FAR)) for side in (history.heating, history.cooling))
        by_step = {name: part.unbind() for name, part in conditions.items()}
        state, outcomes = physics.start(seen, rows[0]), []
        for step in range(len(rows)):
            now = {name: parts[step] for name, parts in by_step.items()}
            air_before = state[0]
            state, heated, cooled = physics.step(state, now, heating[step], cooling[step])
            outcomes.append((air_before, state[0], heated, cooled))
        air_before, air, heated, cooled = map(torch.stack, zip(*outcomes, strict=True))
        scale = torch.as_tensor(np.where(self.scale > 0, self.scale, 1))
        missed = (air - torch.as_tensor(history.temperature[rows])).nan_to_num()
        energy = physics.energy(conditions, heated, cooled, heating - air_before)
        wrong = ((energy - torch.as_tensor(history.energy[rows])) / scale).nan_to_num()
        hourly = wrong.reshape(-1, history.steps_per_hour, *wrong.shape[1:]).mean(1)
        doubt = torch.as_tensor(np.geomspace(*DOUBTS, MEMBERS, dtype=np.float32))[:, None, None]
        return MEMBERS * (
            smooth_l1_loss(missed, torch.zeros_like(missed), beta=0.3)
            + 1.5 * _compute_energy_loss(hourly)
            + 1.5 * _compute_energy_loss(hourly.mean(0, keepdim=True))
            + 3 * (doubt * conditions["by_weather"] / scale).mean()
            + (doubt * physics.weights["calendar_out"][..., -2 * len(FUELS) :].square()).sum() / MEMBERS
        )


def _compute_energy_loss(errors: torch.Tensor) -> torch.Tensor:
    """Root mean square of `errors` (time, member, case, fuel), averaged over members and fuels.

    Its minimum is at the mean energy. That of an absolute error is at the median, which is 0 for a cycling plant.
    """
    squares = 2 * huber_loss(errors, torch.zeros_like(errors), reduction="none", delta=OUTLIER_ERROR)
    return (squares.mean((0, 2)) + 1e-4).sqrt().mean()


def plant_rating(history: History, fitted_peaks: np.ndarray) -> np.ndarray:
    """The most kWh of each fuel that the plant can draw in a step.

    A plant that runs flat out has the same peak on all its busiest days, and that peak is its rating. The more those
    peaks differ, the more it may have in hand. So the rating lies as far above the highest as the lowest lies below.

    A fit whose own peak under the logged set-points is above the meter's asks for more than the plant gave. That is
    a sign of a limit too, so the excess comes off what the plant has in hand.
    """
    peaks = np.fmax.reduce(history.energy.reshape(history.days, history.steps_per_day, -1), axis=1)
    highest, busy = np.nanquantile(peaks, [1, 1 - BUSY_DAYS], axis=0, method="lower")
    in_hand = (highest - busy - (fitted_peaks - highest).clip(0)).clip(0)
    return np.asarray(highest + in_hand, np.float32)


def _may_start(history: History, length: int) -> np.ndarray:
    """Whether a rollout can begin at each step: the temperatures before it are known, and no gap falls within it."""
    stretch = np.cumsum(history.starts)
    known = np.isfinite(np.roll(history.temperature, 1, axis=0)).mean(axis=1) > 0.5
    return np.asarray(known & ~history.starts & (stretch == np.append(stretch[length - 1 :], [0] * (length - 1))))
