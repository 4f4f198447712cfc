"""Improve a building's timeclock month by month, and fit a network to the result.

A tuned timeclock is within a few percent of the best that a building's set-points can do, which is less than the
noise in PPO's returns. Trying whole settings on the same weather measures such gains exactly.
"""

from dataclasses import replace

from pydantic import PositiveFloat, PositiveInt

from imitant.buildings.building import Building, as_building
from imitant.buildings.monthly_timeclock import ROUNDS, MonthlySearch
from imitant.core.interface import Interface
from imitant.policies.features import fit_features
from imitant.policies.network import NetworkPolicy
from imitant.training.cloning import Cloning, Pairs, fit_metrics
from imitant.training.inputs import Inputs
from imitant.training.networks import NetworkSettings, export, network, start_torch
from imitant.training.trainer import Trainer

BATCH_SIZE = 512


class TimeclockSearchSettings(NetworkSettings):
    updates: PositiveInt = 1000
    """Gradient steps that fit the network to the best timeclock so far, after each round of trials."""
    learning_rate: PositiveFloat = 1e-2
    """Their first learning rate. It falls linearly to zero."""


class TimeclockSearch(Trainer):
    settings_class = TimeclockSearchSettings
    needs = ("environment", "rewards")
    recipes = {"building": {"curve_episodes": 3}}

    @classmethod
    def unsupported(cls, interface: Interface) -> str | None:
        if "price" in interface.exogenous_names and interface.action_meanings:
            return None
        return "it needs a building with the cost objective and discrete actions. Use ppo."

    def __init__(self, settings: TimeclockSearchSettings, inputs: Inputs) -> None:
        building, interface = as_building(inputs.environment.task), inputs.interface
        self.settings, self.interface, self.rounds = settings, interface, 1
        self.device = start_torch(settings, inputs.seed)
        self.search = MonthlySearch(building, inputs.seed, ROUNDS[0])
        inputs.environment.note_observations(self.search.episode.observations)
        blind = replace(interface, hidden_names=(*interface.hidden_names, *building.description.observations.sensors))
        self.features = fit_features(blind, self.search.episode.observations)
        self.actor = network(self.features, settings.net_arch, interface.action_size, settings.activation, 0.01)
        self._fit(building)

    def advance(self, inputs: Inputs) -> None:
        building = as_building(inputs.environment.task)
        self.search.try_changes(building, ROUNDS[self.rounds])
        self._fit(building)
        self.rounds += 1
        self.done = self.rounds / len(ROUNDS)

    def _fit(self, building: Building) -> None:
        self.pairs = Pairs(self.search.demonstration(building.description), self.features, self.device)
        cloning = Cloning(self.actor.to(self.device), self.pairs, BATCH_SIZE)
        for update in range(self.settings.updates):
            cloning.step(self.settings.learning_rate * (1 - update / self.settings.updates))
        self.steps = self.search.steps

    def policy(self) -> NetworkPolicy:
        return NetworkPolicy(self.interface, self.features, export(self.actor), "softmax", self.settings.activation)

    def metrics(self, inputs: Inputs) -> dict[str, float]:
        loss = fit_metrics(self.actor, self.pairs, self.interface)[0]
        return {"episode_return": float(self.search.returns.sum()), "loss": loss}


TRAINER = TimeclockSearch
