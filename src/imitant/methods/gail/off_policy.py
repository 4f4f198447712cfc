"""GAIL's off-policy generator: Soft Actor-Critic on a replay buffer, which the latest discriminator relabels."""

import copy
from dataclasses import replace

import numpy as np

from imitant.core.interface import Interface
from imitant.core.trajectories import Trajectories
from imitant.methods.gail.absorbing import TerminationRates, UnknownEndings, absorbing_logit
from imitant.methods.gail.discriminator import Discriminator
from imitant.methods.gail.generator import Generator
from imitant.methods.gail.readings import restlessness, subdue_spikes
from imitant.methods.gail.rehearsals import Rehearsals
from imitant.methods.gail.settings import GailSettings
from imitant.policies.features import Features, VectorFeatures
from imitant.policies.network import NetworkPolicy
from imitant.training.fine_tuning import ANCHOR_WEIGHT
from imitant.training.inputs import Inputs
from imitant.training.networks import inputs_of
from imitant.training.replay import Replay, Transitions
from imitant.training.soft_actor_critic import Entropy, SoftActorCritic

RANDOM_STEPS = 2000
BUFFER_SIZE = 1_000_000
LOOK_AHEAD, SLOW = 3, 0.2
"""Rewards summed before bootstrapping, where the observations move slowly. Elsewhere the later of them would owe
too much to an old policy's actions."""
TAU = 0.02
FIRST_ENT_COEF, ENTROPY_PER_ACTION = 0.02, -1.5
RECENT_STEPS = 20_000
"""Half of the steps that the discriminator sees are among this many of the newest."""
EXPERT_SHARE = 0.1
"""Of each batch."""
EARLY_STEPS = 80_000
"""Over these first steps the horizon grows to its full length."""
FIRST_HORIZON = 1 / 3
ABSORBING_WEIGHT = 0.35
"""It too grows over the early steps, or a policy that cannot walk yet would learn to stand."""
WARM_ANCHOR = 2.0
RATE_MEMORY = 0.98
AVERAGING_PACE = 0.012
"""How far the averaged actor follows the latest one in a round."""
START_OBSERVATIONS = 50
REHEARSAL_EPISODES = 8
CONFIRMING_EPISODES = 16
"""A policy that seems the best so far plays these too, since a rare failure would not show in the first few."""
STEPS_PER_REHEARSED_STEP, FEWEST_BETWEEN_REHEARSALS = 5, 5000


def off_policy_rewards(
    logits_t: np.ndarray, terminated_t: np.ndarray, absorbing: np.ndarray | float, gamma: float, weight: float
) -> np.ndarray:
    """GAIL's -log(1 - D), with all of an absorbing state's future paid on the way into it.

    The absorbing state is as likely the expert's as the step that led to it, moved by a logit: `absorbing` has
    one for each termination, or one for all. That logit is also paid itself, times `weight`, since a reward that
    cannot go below zero makes a fall cheap wherever the discriminator already pays little.
    """
    rewards_t = np.logaddexp(0, logits_t)
    each_later_step = np.logaddexp(0, logits_t[terminated_t] + absorbing) + weight * absorbing
    rewards_t[terminated_t] += gamma / (1 - gamma) * each_later_step
    return np.asarray(rewards_t)


class OffPolicyGenerator(Generator):
    def __init__(self, settings: GailSettings, inputs: Inputs) -> None:
        super().__init__(settings, inputs, max(2, min(RANDOM_STEPS, settings.steps // 10) // settings.n_envs))
        interface, demos, task = inputs.interface, inputs.demonstrations, inputs.environment.task
        self.rates = TerminationRates(demos, demos.endings_known or task.continuing, RATE_MEMORY, settings.label_noise)
        self.discriminator = Discriminator(settings, interface, self.features, self.device)
        slow = restlessness(self.first, self._fit_features(interface, self.first.observations)) < SLOW
        capacity = min(BUFFER_SIZE, 2 * settings.steps)
        self.replay = Replay(capacity, self.features, 1.0, LOOK_AHEAD if slow else 1, self.device)
        self.replay.add(self.first)
        entropy = Entropy(FIRST_ENT_COEF, ENTROPY_PER_ACTION * interface.action_size, in_values=False)
        hidden = settings.net_arch, settings.critic_arch
        self.sac = SoftActorCritic(interface, self.features, hidden, settings.activation, entropy, TAU, inputs.seed)
        if fine_tuning := self.start_from(inputs):
            self.sac.clone(fine_tuning.labelled)
        elif settings.warm_start:
            self.sac.clone(demos)
        self.average = copy.deepcopy(self.sac.actor)
        # An episode of a continuing task is too costly to rehearse.
        self.rehearsals = None if task.continuing else Rehearsals(demos, self.features)
        self.unknown = None
        if self.rates.expert is None:
            self.unknown = UnknownEndings(demos, task.start_observations(START_OBSERVATIONS), self.features)
        self.rehearsal_due = 0
        self.fails = False
        """Whether any rehearsal has failed."""

    def _fit_features(self, interface: Interface, observations: np.ndarray) -> Features:
        features = super()._fit_features(interface, observations)
        return subdue_spikes(features, observations) if isinstance(features, VectorFeatures) else features

    def advance(self, inputs: Inputs) -> None:
        settings, environment = self.settings, inputs.environment
        # The last rehearsal, too, has to fit in the budget.
        reserve = min(REHEARSAL_EPISODES * environment.task.time_limit, settings.steps // 10) if self.rehearsals else 0
        ending = self.steps + reserve + settings.n_envs * settings.n_steps > settings.steps
        if self.rehearsals and (ending or self.steps >= self.rehearsal_due):
            self._rehearse(inputs, self.rehearsals)
            ending = self.steps + reserve > settings.steps or ending or self.rehearsals.settled(settings.patience)
        elif not ending:
            self._learn(inputs)
        self.done = 1.0 if ending else self.steps / settings.steps

    def _learn(self, inputs: Inputs) -> None:
        settings, replay, left = self.settings, self.replay, 1 - self.done
        rollout = inputs.environment.collect(self.sac.policy(), settings.n_envs, settings.n_steps)
        self.steps += len(rollout)
        replay.add(rollout)
        self.rates.count(rollout)

        half = settings.discriminator_updates * settings.discriminator_batch_size
        own = replay.take(np.append(replay.rows(half), replay.rows(half, RECENT_STEPS)))
        self.generated = self.generated.replaced(own.inputs, own.actions)
        self.accuracies.append(self.discriminator.learn(self.expert, self.generated, pace=max(left, 0.1)))

        anchor = WARM_ANCHOR * settings.warm_start
        if self.fine_tuning:
            anchor = ANCHOR_WEIGHT * self.fine_tuning.grip(self.done)
        rate = settings.learning_rate * (left if settings.anneal else 1)
        self.sac.update(self._batches(), settings.batch_size, rate, anchor)
        self.average.follow(self.sac.actor, AVERAGING_PACE)

    def _batches(self) -> Transitions:
        """The transitions of a round's gradient steps, with the discriminator's rewards."""
        settings, score = self.settings, self.discriminator.score
        grown = min(1, self.replay.added / min(EARLY_STEPS, settings.steps / 4))
        gamma = max(0, 1 - (1 - settings.gamma) / FIRST_HORIZON ** (1 - grown))

        def relabel(inputs: np.ndarray, actions: np.ndarray, terminated: np.ndarray) -> np.ndarray:
            absorbing = self._absorbing(inputs[terminated])
            return off_policy_rewards(score(inputs, actions), terminated, absorbing, gamma, ABSORBING_WEIGHT * grown**2)

        count = settings.gradient_steps * settings.batch_size
        drawn = self.replay.relabelled(self.replay.rows(count), relabel, gamma)
        # The expert's steps draw the policy to its gait. Its next observations may not be known, but they are the
        # expert's too, so any of its observations will do for their value.
        shown = np.flatnonzero(self.sac.rng.random(count) < EXPERT_SHARE)
        if shown.size:
            inputs, actions = (tensor.numpy(force=True) for tensor in self.expert.draw(len(shown)))
            drawn.inputs[shown], drawn.actions[shown], drawn.next_inputs[shown] = inputs, actions, inputs[::-1]
            drawn.rewards[shown, 0] = relabel(inputs, actions, np.zeros(len(shown), bool))
            drawn.terminated[shown], drawn.discounts[shown] = 0, gamma
        return drawn

    def _absorbing(self, last_inputs: np.ndarray) -> np.ndarray | float:
        if self.unknown:
            return absorbing_logit(0, 1, self.settings.label_noise) * self.unknown.strangeness(last_inputs)
        return self.rates.logit or 0.0

    def _rehearse(self, inputs: Inputs, rehearsals: Rehearsals) -> None:
        policy = self.sac.policy(self.average)
        episodes = self._play(inputs, policy, REHEARSAL_EPISODES)
        interval = max(FEWEST_BETWEEN_REHEARSALS, int(STEPS_PER_REHEARSED_STEP * len(episodes)))
        rehearsal = rehearsals.judge(policy, episodes, self._failures(inputs, episodes), self.steps)
        room = self.settings.steps - self.steps >= CONFIRMING_EPISODES * inputs.environment.task.time_limit
        if room and self.fails and rehearsals.is_promising(rehearsal):
            episodes = Trajectories.join([episodes, self._play(inputs, policy, CONFIRMING_EPISODES)])
            rehearsal = rehearsals.judge(policy, episodes, self._failures(inputs, episodes), self.steps)
        self.fails |= rehearsal.failures > 0
        rehearsals.held.append(rehearsal)
        self.rehearsal_due = self.steps + interval

    def _play(self, inputs: Inputs, policy: NetworkPolicy, count: int) -> Trajectories:
        """Whole episodes, or as many as the budget has room for. They are learned from too."""
        room = (self.settings.steps - self.steps) // inputs.environment.task.time_limit
        episodes = inputs.environment.rehearse(policy, max(1, min(count, room)), self.steps)
        self.steps += len(episodes)
        self.replay.add(replace(episodes, interface=policy.interface))
        return episodes

    def _failures(self, inputs: Inputs, episodes: Trajectories) -> float:
        count, demos = len(episodes.episode_lengths), inputs.demonstrations
        if self.unknown:
            last_inputs = inputs_of(self.features, episodes.observations)[episodes.terminated]
            return float(self.unknown.strangeness(last_inputs).sum() / count)
        return float(max(0, episodes.terminated.sum() / count - demos.terminated.sum() / len(demos.episode_lengths)))

    def policy(self) -> NetworkPolicy:
        """The best of the rehearsed policies at the end, and until then the moving average of the actor."""
        return self.rehearsals.best.policy if self.rehearsals and self.done >= 1 else self.sac.policy(self.average)

    def artifacts(self) -> dict[str, np.ndarray]:
        if not self.rehearsals:
            return {}
        figures = [(one.steps, one.distance, one.failures, one.cost) for one in self.rehearsals.held]
        return dict(zip(("steps", "distances", "failures", "costs"), np.array(figures).T.copy(), strict=True))
