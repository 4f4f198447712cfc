"""Tune an optimal-start policy in a fitted building, by an evolution strategy on the `cost` objective.

The policy switches, so the objective has no useful gradient. Pairs of opposite trials on the same few days give one
for its smoothed form, and the building is quick enough for thousands of such pairs.

Only discomfort beyond that of the building's own schedules is punished. A zone that they leave uncomfortable has a
plant that cannot cope, and the search would otherwise spend energy on curing it by way of its neighbours.
"""

from collections.abc import Sequence

import numpy as np

from imitant.buildings.description import BuildingDescription
from imitant.buildings.fitted.history import History
from imitant.buildings.fitted.physics import Circumstances, Physics
from imitant.buildings.fitted.plant import Plant
from imitant.buildings.fitted.rollouts import Rollout, stacked
from imitant.buildings.objective import excess
from imitant.buildings.optimal_start import CHARGING, DEPTH, LEAD, SETBACK, SHORTFALL, WEIGHTS, Wiring

PAIRS, RUNS, TRIAL_DAYS = 10, 12, 3
"""A generation has so many pairs of trials. All are judged on the same runs, of so many days each."""
PEAK_DAY_COUNT = 6
"""Two more runs end on one of this many days with the highest power, and on one of the coldest. They count only for
the peak."""
PEAK_PENALTY = 0.5
"""Exceeding the peak limit by 1% weighs as much as this many percent of the cost."""
SPREAD, RATE = 0.5, 0.35
"""The first size of a trial's change, and of a step, in units of each weight's scale."""
CAUTION = 1.0
"""A trial counts for its mean gain over the present policy, less this many deviations between the members."""
RESERVE = 0.85
"""The share of the plant's fitted capacity that the policy may count on."""
TOLERANCE = 0.2
"""Kelvin outside the band that go unpunished. A fit errs by that much, and no energy should be spent on its errors."""
OWN_SHARE = 0.5
"""How far a set-point's own weights vary, against those that all heating or all cooling set-points share."""

_SCALES = np.empty((WEIGHTS, 1), np.float32)
_SCALES[LEAD], _SCALES[CHARGING], _SCALES[[SHORTFALL, DEPTH, SETBACK], 0] = 0.2, 0.6, (0.2, 0.6, 1.0)


def opening_weights(weights: np.ndarray) -> np.ndarray:
    """A search must start where precooling and preheating have some effect, or it would never learn of them."""
    weights = weights.copy()
    weights[LEAD.start] = weights[LEAD.start].clip(max=1.5)
    weights[CHARGING.start], weights[DEPTH], weights[SETBACK] = 0.5, 1.0, weights[SETBACK].clip(0.5)
    return weights


def bolder(weights: np.ndarray) -> np.ndarray:
    """With later starts and more precooling than a cautious search would risk."""
    weights = weights.copy()
    weights[LEAD.start] -= 0.2
    weights[DEPTH] *= 1.3
    return weights


class Search:
    def __init__(
        self,
        description: BuildingDescription,
        history: History,
        physics: Physics,
        seed: Sequence[int],
        peak_kw: float,
        other_kw: np.ndarray | float = 0.0,
    ) -> None:
        """`history` has the rows of the description's timetable.

        Args:
            peak_kw: The limit on the building's electric power.
            other_kw: The power that is not HVAC's, at each step.
        """
        self.description, self.rng = description, np.random.default_rng(seed)
        self.plant, self.wiring = Plant(description, history), Wiring.of(description)
        self.seen, self.physics = Circumstances.of(history), physics.derated(RESERVE)
        self.firsts, self.length = history.runs_of(TRIAL_DAYS)
        self.peak_kwh = peak_kw / history.steps_per_hour
        self.available_kwh = np.broadcast_to((peak_kw - other_kw) / history.steps_per_hour, len(history))
        last_days = self.firsts[:, None] + np.arange(self.length - history.steps_per_day, self.length)
        self.peak_firsts = [
            self.firsts[np.argsort(-np.nan_to_num(values, nan=-np.inf)[last_days].max(axis=1))[:PEAK_DAY_COUNT]]
            for values in (history.energy[:, 0] - self.available_kwh, -history.weather["outdoor_temperature"])
        ]
        self.moments = np.zeros((2, WEIGHTS, len(self.wiring.signs) + 2))
        """Adam's averages of the gradient and of its square. The first two columns are for the shared weights."""
        self.generations = self.steps = 0
        self.loss = np.nan
        """The cost and penalties of a day, among those of the last generation."""

    def improve(self, weights: np.ndarray, done: float) -> np.ndarray:
        """One generation. `done` runs from 0 to 1, and narrows the search."""
        cools = (self.wiring.signs < 0).astype(int)
        noise = self.rng.standard_normal((PAIRS, *self.moments.shape[1:]))

        def spread(change: np.ndarray) -> np.ndarray:
            return np.asarray(_SCALES * (change[..., cools] + OWN_SHARE * change[..., 2:]), np.float32)

        changes = spread(noise) * np.float32(SPREAD * (1 - 0.7 * done))
        cost, penalties = self.losses(np.concatenate([weights + changes, weights - changes, weights[None]]))
        # Shared weights answer for every zone's comfort, and a set-point's own for that of its zones alone.
        answerable = np.column_stack([np.ones((len(self.plant.zones_of), 2)), self.plant.zones_of > 0])
        losses = cost[..., None] + penalties @ answerable
        self.loss = float(losses[-1, :, 0].mean()) * self.description.timetable.steps_per_day / (RUNS * self.length)
        gains = losses[-1] - losses[:-1]
        cautious = gains.mean(axis=1) - CAUTION * gains.std(axis=1)
        differences = cautious[:PAIRS] - cautious[PAIRS:]
        gradient = (noise * differences[:, None]).mean(axis=0)
        self.moments += np.array([0.3, 0.05])[:, None, None] * ([gradient, gradient**2] - self.moments)
        self.generations += 1
        self.steps += len(cost) * (RUNS + len(self.peak_firsts)) * self.length
        size = np.sqrt(self.moments[1] / (1 - 0.95**self.generations))
        return weights + spread(self.moments[0] / (size + 1e-12)) * np.float32(RATE * (1.05 - done))

    def losses(self, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each trial and member, over some days drawn from all the year: the cost, and each zone's penalties."""
        settings, table, plant = self.description.settings, self.description.timetable, self.plant
        draws = (np.arange(RUNS) + self.rng.random(RUNS)) / RUNS
        firsts = [*self.firsts[(draws * len(self.firsts)).astype(int)], *map(self.rng.choice, self.peak_firsts)]
        rows, run_count = firsts + np.arange(self.length)[:, None], len(firsts)
        # One more trial has the building's own set-points in place of those that its weights give.
        trials, own = np.concatenate([trials, trials[:1]]), (table.heating[rows], table.cooling[rows])
        plan = self.wiring.plan(plant.given[rows.ravel()], trials)
        sensed = self.wiring.temperatures[plant.temperature_columns]
        rollout, outcomes = Rollout(self.physics, self.seen, rows), []
        slack = np.where(table.occupied[rows], np.float32(TOLERANCE), np.inf)
        low, high = table.low[rows] - slack, table.high[rows] + slack
        discomfort = np.zeros((), np.float32)
        for step, now in enumerate(rows):
            if step % self.description.interval == 0:
                present = {name: part[..., step * run_count : (step + 1) * run_count, :] for name, part in plan.items()}
                values = plant.limit_actions(self.wiring.setpoints(present, rollout.air @ sensed, trials), now)
            heating, cooling = plant.setpoints(values, now)
            heating[-1], cooling[-1] = own[0][step], own[1][step]
            outcomes.append((rollout.step(heating, cooling), heating[:-1, :RUNS], cooling[:-1, :RUNS]))
            outside = excess(rollout.state[0], low[step], high[step])
            discomfort = discomfort + np.maximum(outside[:-1] - outside[-1], 0)
        energy, heating, cooling = stacked(outcomes)
        # What the building's own set-points draw in the fit is always allowed, since the fit errs about both alike.
        allowed_kwh = np.maximum(self.available_kwh[rows][:, None], energy[:, -1, ..., 0])
        peak_excess = (energy[:, :-1, ..., 0] - allowed_kwh[:, None]).max(axis=(0, 3)).clip(0) / (
            self.peak_kwh or np.inf
        )
        energy, discomfort = energy[:, :-1, :, :RUNS], discomfort[:, :, :RUNS]
        cost = np.einsum("tpmrf,trf->pm", energy, plant.prices[rows[:, :RUNS]], dtype=float)
        cost += PEAK_PENALTY * np.abs(cost[-1]) * peak_excess
        months = self.length / table.steps_per_day / 30
        cost += settings.tariff.demand_charge * months * table.steps_per_hour * energy[..., 0].max(axis=0).sum(axis=-1)
        moves = np.maximum(*(np.abs(np.diff(side, axis=0)) for side in (heating, cooling))).clip(max=1).sum(axis=(0, 2))
        penalties = settings.discomfort_price * discomfort.sum(axis=2) / table.steps_per_hour
        areas = [zone.area for zone in self.description.zones]
        return cost, (penalties + settings.change_price * moves[:, None]) * areas
