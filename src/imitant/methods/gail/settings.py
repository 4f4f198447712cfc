"""GAIL's settings, and which generator they call for."""

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from imitant.core.settings import Fraction
from imitant.environments.environment import Environment
from imitant.methods.gail.discriminator import DiscriminatorSettings
from imitant.training.on_policy import OnPolicySettings

ON_POLICY_ONLY = {"averaging", "ent_coef", "gae_lambda", "log_std_final", "log_std_init", "n_epochs"}


class GailSettings(DiscriminatorSettings, OnPolicySettings):
    warm_start: bool = True
    """Start from behavioural cloning, and keep cloning between rounds so that the start is not lost.
    `start_from` takes its place."""
    generator: Literal["ppo", "trpo", "sac"] = "ppo"
    """The algorithm that updates the policy. Where the actions are continuous, outside buildings, the default is
    `sac`, unless you set `averaging`, `ent_coef`, `gae_lambda`, `n_epochs` or a `log_std`, which it has no use for."""
    averaging: Fraction = 0.4
    """The last share of the rounds, whose weights are averaged into the saved policy."""
    steps: PositiveInt = 400_000
    """The budget, in environment steps."""
    n_envs: PositiveInt = 64
    """Copies of the environment."""
    n_steps: int = Field(64, ge=2)
    """Steps of each copy in a round."""
    gamma: float = Field(0.97, ge=0, lt=1)
    """The discount."""
    gae_lambda: float = Field(0.9, ge=0, le=1)
    """How far advantages look ahead before trusting the value network."""
    learning_rate: PositiveFloat = 3e-3
    """The generator's learning rate."""
    ent_coef: NonNegativeFloat = 0.0
    """The weight of the entropy bonus."""
    batch_size: int = Field(1024, ge=2)
    """Steps in each gradient step of the generator."""
    n_epochs: PositiveInt = 4
    """The generator's passes over each round."""
    gradient_steps: PositiveInt = 160
    """With `sac`, its gradient steps in each round."""
    critic_arch: list[PositiveInt] = [128, 128]
    """With `sac`, the widths of the two critics' hidden layers."""
    patience: NonNegativeInt = 2
    """With `sac`, end once the policy is close to the expert, and this many rehearsals in a row have neither failed
    nor come closer. 0 spends the whole budget."""


def goes_off_policy(environment: Environment, values: dict[str, Any]) -> bool:
    """Whether the generator is `sac`, by the user's choice or by default."""
    if "generator" in values:
        return bool(values["generator"] == "sac")
    return not (environment.interface.discrete_actions or environment.continuing or ON_POLICY_ONLY & values.keys())
