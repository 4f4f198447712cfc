"""An on-policy algorithm of Stable-Baselines3, updated from our rollouts."""

import warnings
from typing import Any

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from sb3_contrib import TRPO
from stable_baselines3 import A2C, PPO

from imitant.core.interface import Interface
from imitant.core.settings import Fraction
from imitant.core.trajectories import Trajectories, discounted_sums
from imitant.policies.features import Features, IndexFeatures
from imitant.policies.network import NetworkPolicy
from imitant.training.fine_tuning import FineTuning, FineTuningSettings
from imitant.training.networks import Adam, NetworkSettings, export, inputs_of, network
from imitant.training.sb3_adapter import build, set_rate, unbounded

ALGORITHMS: dict[str, Any] = {"ppo": PPO, "a2c": A2C, "trpo": TRPO}
WARM_LOG_STD = -2.0
SB3_EPSILON = 1e-5

type Weights = dict[str, torch.Tensor]


class OnPolicySettings(FineTuningSettings, NetworkSettings):
    steps: PositiveInt = 500_000
    """The budget, in environment steps."""
    n_envs: PositiveInt = 32
    """Copies of the environment."""
    n_steps: int = Field(128, ge=2)
    """Steps of each copy between updates."""
    gamma: Fraction = 0.99
    """The discount."""
    gae_lambda: Fraction = 0.95
    """How far advantages look ahead before trusting the value network."""
    ent_coef: NonNegativeFloat = 0.0
    """The weight of the entropy bonus."""
    log_std_init: float = -0.5
    """The log of the first exploration noise, for continuous actions scaled to [-1, 1]."""
    log_std_final: float | None = None
    """Press the noise down to this by the end. Noise keeps a policy away from an optimum at a cliff's edge."""
    anneal: bool = True
    """Let the learning rate and the entropy bonus fall linearly to zero."""


class OnPolicyLearner:
    def __init__(
        self,
        name: str,
        settings: OnPolicySettings,
        interface: Interface,
        features: Features,
        seed: int,
        device: torch.device,
        arguments: dict[str, Any],
    ) -> None:
        self.settings, self.interface, self.features = settings, interface, features
        width = 1 if isinstance(features, IndexFeatures) else features.size
        policy_kwargs = {"net_arch": [], "ortho_init": False, "log_std_init": settings.log_std_init}
        if not arguments.get("use_rms_prop"):
            policy_kwargs |= {"optimizer_class": Adam, "optimizer_kwargs": {"eps": SB3_EPSILON}}
        with warnings.catch_warnings(action="ignore"):  # that small networks train faster on a CPU
            self.model = build(
                ALGORITHMS[name], interface, unbounded(width), seed=seed, device=device, n_steps=2,
                policy_kwargs=policy_kwargs, **arguments,
            )  # fmt: skip
        # Our own networks take the place of SB3's heads, so that a table is a lookup, not a product with a
        # one-hot vector, and so that cloning can share the actor.
        policy, shape = self.model.policy, settings.net_arch
        self.actor = network(features, shape, interface.action_size, settings.activation, 0.01).to(device)
        self.critic = network(features, shape, 1, settings.activation).to(device)
        policy.action_net, policy.value_net = self.actor, self.critic
        policy.optimizer = policy.optimizer_class(
            policy.parameters(), lr=settings.learning_rate, **policy.optimizer_kwargs
        )

    def begin_as(self, start: FineTuning) -> None:
        start.copy_into(self.actor, self.features, self.model.device)
        self.quieten()

    def quieten(self) -> None:
        """A policy that is already good has little to gain from wild exploration."""
        if not self.interface.discrete_actions:
            self.model.policy.log_std.data.clamp_(max=WARM_LOG_STD)

    def policy(self) -> NetworkPolicy:
        discrete = self.interface.discrete_actions
        noise = 0.0 if discrete else self.model.policy.log_std.exp().numpy(force=True)
        layers, activation = export(self.actor), self.settings.activation
        return NetworkPolicy(
            self.interface, self.features, layers, "softmax" if discrete else "gaussian", activation, noise
        )

    def weights(self) -> Weights:
        return {name: tensor.clone() for name, tensor in self.model.policy.state_dict().items()}

    def update(self, rollout: Trajectories, rewards: np.ndarray, done: float, behaviour: Weights | None = None) -> None:
        """One update on a rollout, with these rewards in place of its own.

        `behaviour` has the weights that played it, if they are not the current ones.
        """
        settings, model = self.settings, self.model
        inputs, actions = (
            inputs_of(self.features, rollout.observations),
            self.interface.encoding.encode(rollout.actions),
        )
        last_inputs = inputs_of(self.features, rollout.next_observations[rollout.breaks])
        tensors = [torch.as_tensor(array, device=model.device) for array in (inputs, actions, last_inputs)]
        with torch.no_grad():
            values, log_probs, _ = model.policy.evaluate_actions(*tensors[:2])
            if behaviour:
                current = self.weights()
                model.policy.load_state_dict(behaviour)
                log_probs = model.policy.evaluate_actions(*tensors[:2])[1]
                model.policy.load_state_dict(current)
            values_t = values.numpy(force=True)[:, 0]
            values_tp1 = np.roll(values_t, -1)
            values_tp1[rollout.breaks] = self.critic(tensors[2]).numpy(force=True)[:, 0]
        errors_t = rewards + settings.gamma * values_tp1 * ~rollout.terminated - values_t
        advantages = discounted_sums(errors_t, settings.gamma * settings.gae_lambda * ~rollout.breaks)

        buffer = model.rollout_buffer
        buffer.buffer_size, buffer.full, buffer.generator_ready = len(rollout), True, True
        buffer.observations, buffer.actions = inputs, actions.reshape(len(rollout), -1)
        buffer.values, buffer.log_probs = values_t, log_probs.numpy(force=True)
        buffer.advantages, buffer.returns = advantages.astype(np.float32), (advantages + values_t).astype(np.float32)
        left = 1 - done if settings.anneal else 1.0
        if isinstance(model, TRPO):  # It has no entropy term; this gives the same gradient.
            buffer.advantages -= np.float32(settings.ent_coef * left * advantages.std()) * buffer.log_probs
        set_rate(model, settings.learning_rate * left)
        model.ent_coef = settings.ent_coef * left
        self._train(len(rollout), left)
        if settings.log_std_final is not None and not self.interface.discrete_actions:
            ceiling = np.interp(done, (0, 1), (settings.log_std_init, settings.log_std_final))
            model.policy.log_std.data.clamp_(max=ceiling)

    def _train(self, rows: int, left: float) -> None:
        model = self.model
        saved = {key: getattr(model, key, None) for key in ("batch_size", "target_kl")}
        if saved["batch_size"]:
            # Resets make rollouts a little shorter than planned; equal minibatches avoid a tiny last one.
            model.batch_size = -(-rows // max(1, round(rows / saved["batch_size"])))
        if isinstance(model, TRPO):
            model.target_kl *= left  # its learning rate moves only the critic
        model.train()
        vars(model).update(saved)
