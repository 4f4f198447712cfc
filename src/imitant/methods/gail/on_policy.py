"""GAIL's on-policy generators, PPO and TRPO, which are paid the discriminator's logit."""

import numpy as np

from imitant.core.trajectories import Trajectories
from imitant.methods.bc import Bc, BcSettings
from imitant.methods.gail.absorbing import TerminationRates, share_a_time_limit
from imitant.methods.gail.discriminator import Discriminator
from imitant.methods.gail.generator import Generator
from imitant.methods.gail.settings import GailSettings
from imitant.policies.network import NetworkPolicy
from imitant.training.cloning import Cloning, Pairs
from imitant.training.inputs import Inputs, TrainingEnvironment
from imitant.training.method import with_recipes
from imitant.training.networks import WeightAverage
from imitant.training.on_policy import OnPolicyLearner, Weights

RATE_MEMORY = 0.7
"""The weight that the policy's termination rate keeps from one round to the next."""
WARM_PACE = 0.1
"""After a warm start, the share of their learning rates at which the generator and cloning carry on."""
ANCHOR_STEPS = 16


def imitation_rewards(
    logits_t: np.ndarray, terminated_t: np.ndarray, absorbing: float | None, gamma: float
) -> np.ndarray:
    """Rewards on the scale of a logit, with all of an absorbing state's future paid on the way into it.

    The absorbing state remembers how unusual its last step was, or a crash would be as good as a landing.
    Where the expert's endings are unknown, it is worth as much as an average step, which favours nothing.
    """
    absorbing_reward = logits_t.mean() if absorbing is None else absorbing + logits_t
    return np.asarray((1 - gamma) * logits_t + gamma * terminated_t * absorbing_reward)


class OnPolicyGenerator(Generator):
    def __init__(self, settings: GailSettings, inputs: Inputs) -> None:
        super().__init__(settings, inputs, settings.n_steps)
        demos = inputs.demonstrations
        known = demos.endings_known or share_a_time_limit(demos) or inputs.environment.task.continuing
        self.rates = TerminationRates(demos, known, RATE_MEMORY, settings.label_noise)
        self.average = WeightAverage()
        self.playing: tuple[NetworkPolicy, Weights] | None = None
        """The policy whose rollout is under way in the background, and its weights."""

        self.warm = bool(settings.warm_start or settings.start_from)
        pace = WARM_PACE if self.warm else 1.0
        paced = settings.model_copy(update={"learning_rate": settings.learning_rate * pace})
        arguments: dict[str, float] = {"n_epochs": settings.n_epochs}
        if settings.generator == "trpo":
            arguments = {"n_critic_updates": settings.n_epochs, "target_kl": 0.03 * pace}
        arguments["batch_size"] = settings.batch_size
        self.learner = OnPolicyLearner(
            settings.generator, paced, inputs.interface, self.features, inputs.seed, self.device, arguments
        )
        self.discriminator = Discriminator(settings, inputs.interface, self.features, self.device)
        self.cloning = self._warm_start(inputs) if settings.warm_start and not settings.start_from else None
        if fine_tuning := self.start_from(inputs):
            self.learner.begin_as(fine_tuning)

    def _warm_start(self, inputs: Inputs) -> Cloning:
        recipe = BcSettings.parse(with_recipes(Bc.recipes, {}, inputs.environment.task, "bc"))
        cloning = Cloning(self.learner.actor, self.expert, recipe.batch_size, recipe.weight_decay)
        for update in range(recipe.updates):
            cloning.step(recipe.learning_rate * (1 - update / recipe.updates))
        self.anchor_rate = recipe.learning_rate * WARM_PACE
        self.learner.quieten()
        return cloning

    def _collect(self, environment: TrainingEnvironment) -> tuple[Trajectories, Weights | None]:
        """A rollout, and the weights that played it if they are an update old.

        After a warm start, a simulator with processes of its own plays the next rollout during the update, however
        many cores there are. From scratch the policy moves too fast for that: the discriminator would lag behind.
        """
        settings, current = self.settings, self.learner.policy()
        policy, behaviour = self.playing or (current, None)
        rollout = environment.collect(policy, settings.n_envs, settings.n_steps)
        if self.warm and environment.prefetch(current, settings.n_steps):
            self.playing = current, self.learner.weights()
        return rollout, behaviour

    def advance(self, inputs: Inputs) -> None:
        settings, left = self.settings, 1 - self.done
        rollout, behaviour = self._collect(inputs.environment)
        self.generated = Pairs(rollout, self.features, self.device)
        self.accuracies.append(self.discriminator.learn(self.expert, self.generated, pace=max(left, 0.1)))
        logits = self.discriminator.logits(self.generated.inputs, self.generated.actions).numpy(force=True)

        self.rates.count(rollout)
        absorbing = self.rates.logit
        if absorbing is not None and not self.rates.expert:
            absorbing = min(absorbing, logits.min())
        rewards = imitation_rewards(logits, rollout.terminated, absorbing, settings.gamma)
        self.learner.update(rollout, rewards, self.done, behaviour)

        if self.cloning:
            for _ in range(ANCHOR_STEPS):
                self.cloning.step(self.anchor_rate * left)
        if self.fine_tuning:
            self.fine_tuning.anchor(self.done, len(rollout))
        self.steps += len(rollout)
        self.done = self.steps / settings.steps
        if self.done > 1 - settings.averaging:
            self.average.add(self.learner.policy())

    def policy(self) -> NetworkPolicy:
        """The two players circle their equilibrium, so the mean of late rounds is closer to it than the last."""
        return self.average.policy or self.learner.policy()
