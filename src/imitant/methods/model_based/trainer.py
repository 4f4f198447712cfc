"""Tune an optimal-start policy in a fitted building.

Given an EnergyPlus model, the method makes its own fit: from a year of varied set-points at first, and then also from
what each round's policy really did. So the fit becomes exact where the optimiser goes, and the policy that is saved is
the cheapest that kept comfort and the peak there, of all that were run. The timeclock is one of them.
"""

from dataclasses import replace

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveInt

from imitant.buildings.baselines import (
    TRAINING_PEAK_RATIO,
    get_schedule_totals,
    get_violations,
    training_year,
    tuned_timeclock,
)
from imitant.buildings.building import Building, as_building
from imitant.buildings.description import BuildingDescription
from imitant.buildings.energyplus.messages import Chunk
from imitant.buildings.fitted.building import FittedBuilding
from imitant.buildings.fitted.excitation import varied_setpoints
from imitant.buildings.fitted.fitting import HORIZONS, Fitting
from imitant.buildings.fitted.history import History
from imitant.buildings.fitted.search import Search, bolder, opening_weights
from imitant.buildings.measures import MOST_CHANGES, measure
from imitant.buildings.optimal_start import OptimalStart, Wiring, timeclock_weights
from imitant.buildings.programmes import Programme, actions_for
from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.training.inputs import Inputs
from imitant.training.trainer import MethodSettings, Trainer

FITTED_ROUNDS = 10
"""In a fitted building, the generations are shared among this many rounds."""
STEERING = 2.0
"""After each round the price of discomfort falls by this factor if comfort was kept, and otherwise rises by it."""


class ModelBasedSettings(MethodSettings):
    generations: PositiveInt = 150
    """Steps of the search for a policy. On an EnergyPlus model, each round after the first takes half as many."""
    rounds: PositiveInt = 3
    """On an EnergyPlus model: how often to fit, search, and try the result for a year."""
    updates: PositiveInt = 600
    """On an EnergyPlus model: gradient steps of the first fit. Each later one takes half as many."""
    extra_unmet_hours: NonNegativeInt = 20
    """The unmet hours a year that the policy may have beyond those of `schedule`."""


class ModelBased(Trainer):
    settings_class = ModelBasedSettings
    needs = ("environment", "rewards")
    recipes = {"building": {"curve_episodes": 3}}

    @classmethod
    def unsupported(cls, interface: Interface) -> str | None:
        if "price" not in interface.exogenous_names:
            return "it needs a building with the cost objective. Use ppo."
        return "it chooses set-points freely. With discrete actions, use timeclock_search." * interface.discrete_actions

    def __init__(self, settings: ModelBasedSettings, inputs: Inputs) -> None:
        building = as_building(inputs.environment.task)
        self.settings, self.interface, self.seed, self.rounds = settings, inputs.interface, inputs.seed, 0
        self.wiring = Wiring.of(building.description)
        self.best = timeclock_weights(self.wiring, tuned_timeclock(building))
        self.weights = opening_weights(self.best)
        self.figures: dict[str, float] = {}
        self.best_rank: tuple[float, ...] = (np.inf,)
        self.schedule = get_schedule_totals(building, training_year(building.description, 0))
        if not isinstance(building, FittedBuilding):
            self._explore(building, inputs)
        elif building.fit.scale.any():
            inputs.environment.note_observations(building.plant.observations(slice(None), building.seen.state[:, 0]))
        else:
            raise ImitantError("The log of this fitted building has no power, so there is no cost to lower.")

    def advance(self, inputs: Inputs) -> None:
        building, self.rounds = as_building(inputs.environment.task), self.rounds + 1
        if isinstance(building, FittedBuilding):
            self._search_fitted(building)
            self.done = self.rounds / FITTED_ROUNDS
        else:
            loss = self._fit_and_search(building.description)
            self._try_for_a_year(building, inputs)
            self.figures, self.done = self.figures | {"fit_loss": loss}, self.rounds / self.settings.rounds

    def _search_fitted(self, building: FittedBuilding) -> None:
        """The policy that is kept is the best, over all the log's days, of the timeclock and each round's result."""
        fit, peak_kw = building.fit, TRAINING_PEAK_RATIO * self.schedule["peak_kw"]
        search = Search(building.description, fit.history, fit.physics, (self.seed, self.rounds), peak_kw)
        for done in np.array_split(np.linspace(0, 1, self.settings.generations), FITTED_ROUNDS)[self.rounds - 1]:
            self.weights = search.improve(self.weights, done)
        candidates = [self.best] * (self.rounds == 1) + [self.weights] * (self.rounds > FITTED_ROUNDS // 2)
        for weights in candidates:
            policy = OptimalStart(self.interface, self.wiring, weights).guarded(building.guard(None))
            self._keep_if_better(weights, building.run(policy, slice(0, len(fit.history))), building.description)
        self.steps, self.figures = self.steps + search.steps, {"loss": search.loss}

    def _keep_if_better(
        self, weights: np.ndarray, episode: Chunk, description: BuildingDescription
    ) -> tuple[float, float]:
        """Rank by excess unmet hours, peak and set-point changes, and then by cost. Returns the first two."""
        assert episode.readings
        totals = measure(episode.readings, description).totals
        extra_hours = self.settings.extra_unmet_hours * len(description.timetable.days) / 365
        violations = get_violations(totals, self.schedule, extra_hours)
        if (
            rank := (*violations, max(MOST_CHANGES, totals["setpoint_changes_per_day"]), totals["cost"])
        ) < self.best_rank:
            self.best, self.best_rank, self.figures = weights, rank, _figures(episode, description)
        return violations

    def _explore(self, building: Building, inputs: Inputs) -> None:
        """Log a year of varied set-points and a year of the timeclock, and begin a fit to them."""
        torch.set_num_threads(self.settings.threads)
        description, year = building.description, training_year(building.description, 0)
        varied = Programme(description, actions_for(description, *varied_setpoints(description.timetable, self.seed)))
        episodes = building.simulate([(varied, training_year(description, self.seed + 1)), (self.policy(), year)])
        self.histories = [self._history(episode, description, inputs) for episode in episodes]
        self.strictness, self.peak_kw = 1.0, TRAINING_PEAK_RATIO * self.schedule["peak_kw"]
        self._keep_if_better(self.best, episodes[1], description)
        readings = episodes[1].readings
        assert readings
        self.other_kw = (readings.bought - readings.energy["hvac_electricity"]) * description.timetable.steps_per_hour
        self.fitting = Fitting(History.join(self.histories), self.seed)

    def _fit_and_search(self, description: BuildingDescription) -> float:
        """Gives the fit's last loss. A later round does only the second half of each, from where the last one ended."""
        start = 0.0 if self.rounds == 1 else 0.5
        updates, generations = (int(n * (1 - start)) or 1 for n in (self.settings.updates, self.settings.generations))
        horizons = HORIZONS[int(start * len(HORIZONS)) :]
        *_, loss = self.fitting.run(History.join(self.histories), updates, horizons=horizons)
        price = description.settings.discomfort_price * self.strictness
        priced = replace(description, settings=description.settings.model_copy(update={"discomfort_price": price}))
        search = Search(
            priced, self.histories[-1], self.fitting.physics, (self.seed, self.rounds), self.peak_kw, self.other_kw
        )
        for done in np.linspace(start, 1, generations):
            self.weights = search.improve(self.weights, done)
        return loss

    def _try_for_a_year(self, building: Building, inputs: Inputs) -> None:
        """Run a bolder policy and the search's own in EnergyPlus. The second steers the price of discomfort,
        and the search's limit on the peak."""
        trials, year = (bolder(self.weights), self.weights), training_year(building.description, 0)
        episodes = building.simulate([(OptimalStart(self.interface, self.wiring, one), year) for one in trials])
        for weights, episode in zip(trials, episodes, strict=True):
            self.histories.append(self._history(episode, building.description, inputs))
            excess_hours, excess_kw = self._keep_if_better(weights, episode, building.description)
        self.strictness *= STEERING if excess_hours else 1 / STEERING
        self.peak_kw -= excess_kw

    def _history(self, episode: Chunk, description: BuildingDescription, inputs: Inputs) -> History:
        """Also counts the episode's steps, and shows its observations to the guard."""
        self.steps += len(episode.steps)
        inputs.environment.note_observations(episode.steps.observations)
        return History.of_episode(description, episode)

    def policy(self) -> OptimalStart:
        return OptimalStart(self.interface, self.wiring, self.best)

    def metrics(self, inputs: Inputs) -> dict[str, float]:
        return self.figures


def _figures(episode: Chunk, description: BuildingDescription) -> dict[str, float]:
    assert episode.readings
    totals = measure(episode.readings, description).totals
    figures = {"episode_return": np.asarray(episode.steps.returns).item(), "cost": totals["cost"]}
    return figures | {"unmet_hours": totals["unmet_hours"], "changes_per_day": totals["setpoint_changes_per_day"]}


TRAINER = ModelBased
