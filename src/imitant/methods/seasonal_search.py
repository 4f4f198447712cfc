"""Learn one continuous action for each season of a building, by compass search on the reward.

A set-point's cost comes at once and its benefit over many hours, as the walls warm up. Step-by-step
exploration sees mostly the cost, so PPO learns to let a zone coast. Holding each trial for whole weeks,
and repeating the same weeks, measures the real balance with no noise from the weather.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from pydantic import PositiveInt

from imitant.buildings.building import as_building
from imitant.buildings.periods import in_season
from imitant.core.interface import Interface
from imitant.core.seeds import Purpose, episode_seeds
from imitant.policies.features import CALENDAR, VectorFeatures
from imitant.policies.network import NetworkPolicy
from imitant.training.inputs import Inputs
from imitant.training.trainer import MethodSettings, Trainer

MONTHS = np.arange(1, 13)


class SeasonalSearchSettings(MethodSettings):
    rounds: PositiveInt = 7
    """The first scans each actuator's range. The others try a step up and down, half as long each time."""
    weeks: PositiveInt = 6
    """Weeks, spread over the period, on which each trial is judged."""


class SeasonalSearch(Trainer):
    settings_class = SeasonalSearchSettings
    needs = ("environment", "rewards")
    recipes = {"building": {"curve_episodes": 3}}

    @classmethod
    def unsupported(cls, interface: Interface) -> str | None:
        if "month" in interface.exogenous_names and not interface.discrete_actions:
            return None
        return "it needs a building with continuous actions. Use ppo."

    def __init__(self, settings: SeasonalSearchSettings, inputs: Inputs) -> None:
        self.settings, self.interface, self.rounds = settings, inputs.interface, 0
        self.month = inputs.interface.observation_names.index("month")
        summer = as_building(inputs.environment.task).description.bands.summer_days
        self.season_of = in_season(MONTHS, np.full(12, 15), summer).astype(int)
        self.levels = np.zeros((2, inputs.interface.action_size))

    def advance(self, inputs: Inputs) -> None:
        building, size = as_building(inputs.environment.task), self.interface.action_size
        seeds = episode_seeds(Purpose.TRAINING, inputs.seed, self.settings.weeks)
        weeks = [replace(week, seed=s) for week, s in zip(building.sample_weeks(len(seeds)), seeds, strict=False)]
        # A set-point that the zone never reaches changes nothing, so small steps alone can stall.
        steps = np.array([0, 1, -1]) / 2 ** (self.rounds + 1) if self.rounds else np.array([0, 0.5, -0.5, 1, -1])
        moves = np.concatenate([np.zeros((1, size)), *(step * np.eye(size) for step in steps[1:])])
        episodes = building.simulate(list(product([self._acting(self.levels + move) for move in moves], weeks)))
        # A trial moves both seasons at once, since each is judged on its own steps.
        returns = np.zeros((len(moves), 2))
        for index, episode in enumerate(chunk.steps for chunk in episodes):
            seasons = self.season_of[episode.observations[:, self.month].astype(int) - 1]
            returns[index // len(weeks)] += np.bincount(seasons, episode.rewards, minlength=2)
            self.steps += len(episode)
        for actuator in range(size):
            trials = [0, *range(1 + actuator, len(moves), size)]
            self.levels[:, actuator] += steps[returns[trials].argmax(axis=0)]
        self.levels = self.levels.clip(-1, 1)
        self.rounds += 1
        self.done = self.rounds / self.settings.rounds

    def policy(self) -> NetworkPolicy:
        return self._acting(self.levels)

    def _acting(self, levels: np.ndarray) -> NetworkPolicy:
        """A single layer that looks only at the month."""
        blind = np.zeros(len(self.interface.observation_names), dtype=np.float32)
        by_month = np.linalg.solve(CALENDAR["month"][MONTHS], levels[self.season_of])
        layer = np.vstack([np.zeros((len(blind), levels.shape[1])), by_month]), np.zeros(levels.shape[1])
        return NetworkPolicy(self.interface, VectorFeatures(blind, blind, {"month": self.month}), [layer], "gaussian")


TRAINER = SeasonalSearch
