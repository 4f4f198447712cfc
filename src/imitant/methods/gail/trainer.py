"""Generative Adversarial Imitation Learning (Ho and Ermon, 2016).

A discriminator learns to tell the expert's steps from the policy's, and a generator learns the policy from
the discriminator's verdicts.
"""

from typing import Any

import numpy as np

from imitant.core.errors import ImitantError
from imitant.environments.environment import Environment
from imitant.methods.gail.off_policy import OffPolicyGenerator
from imitant.methods.gail.on_policy import OnPolicyGenerator
from imitant.methods.gail.settings import GailSettings, goes_off_policy
from imitant.policies.network import NetworkPolicy
from imitant.training.cloning import Pairs
from imitant.training.inputs import Inputs
from imitant.training.networks import classification_loss
from imitant.training.trainer import Trainer

AGREEMENT_ROWS = 4096


class Gail(Trainer):
    settings_class = GailSettings
    needs = ("environment", "demonstrations")
    recipes = {
        "continuous_actions": {"n_epochs": 8, "discriminator_updates": 16, "gamma": 0.95},
        # Tables for the policy, the values and the discriminator.
        "discrete_observations": {
            "net_arch": [], "discriminator_arch": [], "learning_rate": 0.1, "discriminator_learning_rate": 0.1,
            "steps": 800_000, "n_envs": 256, "n_steps": 32, "batch_size": 4096, "discriminator_batch_size": 2048,
        },
        # A set-point acts within the hour, and a step costs as much as a hundred of CartPole's.
        "building": {
            "steps": 70_000, "n_envs": 12, "n_steps": 128, "gamma": 0.7, "gae_lambda": 0.7, "batch_size": 384,
            "n_epochs": 6, "discriminator_updates": 16, "curve_episodes": 3,
        },
        # Its simulator is nearly free, so the networks are the cost.
        "CartPole-v1": {
            "steps": 200_000, "net_arch": [32, 32], "discriminator_arch": [32, 32], "learning_rate": 0.005,
            "discriminator_learning_rate": 0.005,
        },
        # Ten episodes show ten of its many starts. A smooth discriminator leads back to them from the others,
        # where a cloned policy crashes and has too little noise left to find out why.
        "LunarLander-v3": {"warm_start": False, "steps": 1_200_000, "gradient_penalty": 0.02},
        # Whenever the generator is `sac`. A steep discriminator would learn a few demonstrations by heart.
        "off_policy": {
            "generator": "sac", "steps": 500_000, "n_envs": 16, "n_steps": 16, "batch_size": 128, "gamma": 0.98,
            "learning_rate": 0.001, "net_arch": [128, 128], "activation": "relu", "discriminator_learning_rate": 0.002,
            "discriminator_updates": 6, "discriminator_batch_size": 128, "gradient_penalty": 0.15, "interpolate": True,
            "free_tilt": 0.98,
        },
        # Three readings and one torque need little of it.
        "off_policy Pendulum-v1": {"steps": 50_000, "critic_arch": [64, 64], "gradient_steps": 96},
    }  # fmt: skip

    @classmethod
    def traits(cls, environment: Environment, values: dict[str, Any]) -> tuple[str, ...]:
        if not goes_off_policy(environment, values):
            return environment.traits
        if environment.interface.discrete_actions:
            space = environment.interface.action_space
            raise ImitantError(f"gail's generator = 'sac' needs continuous actions, and these are {space}. Use ppo.")
        return (*environment.traits, "off_policy", f"off_policy {environment.traits[-1]}")

    def __init__(self, settings: GailSettings, inputs: Inputs) -> None:
        self.generator = (OffPolicyGenerator if settings.generator == "sac" else OnPolicyGenerator)(settings, inputs)
        features, device = self.generator.features, self.generator.device
        self.held_out = Pairs(inputs.held_out, features, device) if inputs.held_out else None
        self.steps = self.generator.steps

    def advance(self, inputs: Inputs) -> None:
        self.generator.advance(inputs)
        self.steps, self.done = self.generator.steps, self.generator.done

    def policy(self) -> NetworkPolicy:
        return self.generator.policy()

    def metrics(self, inputs: Inputs) -> dict[str, float]:
        generator, logits = self.generator, self.generator.discriminator.logits
        real, fake = (logits(*pairs.spread()) for pairs in (generator.expert, generator.generated))
        tensors = {
            "discriminator_loss": (classification_loss(real, 1.0) + classification_loss(fake, 0.0)) / 2,
            "generator_loss": classification_loss(fake, 1.0),
            "generated_loss": classification_loss(fake, 0.0),
            "generated_accuracy": (fake <= 0).float().mean(),
        }
        metrics = {name: value.item() for name, value in tensors.items()}
        if self.held_out and (steps := inputs.held_out):
            unseen, rows = logits(*self.held_out.spread()), slice(None, None, len(steps) // AGREEMENT_ROWS + 1)
            chosen = self.policy().predict(steps.observations[rows])[0]
            metrics["held_out_loss"] = classification_loss(unseen, 1.0).item()
            metrics["held_out_accuracy"] = (unseen > 0).float().mean().item()
            metrics["agreement"] = float(np.mean(inputs.interface.agree(chosen, steps.actions[rows])))
        return metrics

    def artifacts(self, inputs: Inputs) -> dict[str, np.ndarray]:
        generator = self.generator
        found = {"last_accuracies": list(generator.accuracies), "endings_known": [generator.rates.expert is not None]}
        return {name: np.array(values) for name, values in found.items()} | generator.artifacts()


TRAINER = Gail
