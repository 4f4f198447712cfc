from dataclasses import replace
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from imitant import ImitantError
from imitant.core.interface import Interface
from imitant.datasets.recording import record
from imitant.datasets.settings import DatasetSettings
from imitant.methods.gail import off_policy
from imitant.methods.gail.likeness import Support, energy_distance
from imitant.methods.gail.readings import restlessness, subdue_spikes
from imitant.methods.gail.rehearsals import Rehearsal, Rehearsals
from imitant.policies.features import fit_features
from imitant.tasks import open_environment
from imitant.training.method import choose_method
from tests.support import Scripted, episodes_of, same_weights, trained

SMALL = {"n_envs": 8, "gradient_steps": 32, "batch_size": 64, "net_arch": [32], "critic_arch": [32, 32], "gamma": 0.9}
SMALL |= {"discriminator_updates": 2, "learning_rate": 0.005, "discriminator_learning_rate": 0.01, "warm_start": False}


class Ledge(gym.Env):
    """A walker drifts towards an edge at 1, where the episode ends. The reward is noise, set by `salt`."""

    observation_space, action_space, salt = gym.spaces.Box(-3, 3, (1,)), gym.spaces.Box(-1, 1, (1,)), 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-0.05, 0.05, 1)
        return self.place.astype(np.float32), {}

    def step(self, action):
        self.place = (self.place + 0.1 + 0.2 * action).clip(-2, 2)
        return self.place.astype(np.float32), np.sin(self.salt * self.place[0]), self.place[0] > 1, False, {}


gym.register("Ledge-v0", Ledge, max_episode_steps=40)
EXPERTS = {"stays": lambda seen: (-1.5 - 2 * seen).clip(-1, 1), "falls": lambda seen: np.full_like(seen, 0.3)}


@pytest.fixture(scope="module")
def ledge():
    return open_environment("Ledge-v0")


def shown(ledge, expert, **settings):
    return record(Scripted(ledge.interface, EXPERTS[expert]), ledge, DatasetSettings(episodes=20, **settings))


@pytest.mark.parametrize("keep_every", [1, 5])
@pytest.mark.parametrize("expert", EXPERTS)
def test_it_survives_or_falls_as_the_expert_does_with_or_without_marks(ledge, expert, keep_every):
    demos = shown(ledge, expert, keep_every=keep_every)
    played = ledge.preview(trained("gail", ledge, demos, steps=9000, **SMALL).policy, 5)
    assert played.episode_lengths.mean() == pytest.approx(shown(ledge, expert).episode_lengths.mean(), abs=2)


def test_a_long_budget_ends_early_and_the_reward_has_no_say(ledge, monkeypatch):
    monkeypatch.setattr(off_policy, "FEWEST_BETWEEN_REHEARSALS", 0)
    demos, runs = shown(ledge, "stays"), []
    for salt in (1, 1000):
        monkeypatch.setattr(Ledge, "salt", salt)
        noisy = replace(demos, rewards=np.sin(salt * demos.rewards))
        runs.append(trained("gail", ledge, noisy, **SMALL | {"warm_start": True, "patience": 2}))
    assert runs[0].trainer.steps < 30_000
    assert runs[0].history[-1]["epoch"] == 100
    assert same_weights(runs[0].policy, runs[1].policy)
    assert "whose rehearsal was most like" in " ".join(runs[0].ablate()["notes"])


def test_rehearsals_fit_in_the_budget(ledge):
    assert 2500 < trained("gail", ledge, shown(ledge, "stays"), steps=3000, **SMALL).trainer.steps <= 3000


def test_the_generator_follows_from_the_actions_and_from_the_users_settings(ledge, cartpole):
    def chosen(task, **values):
        settings = choose_method("gail", values, task).settings
        return settings.generator, settings.gamma

    assert chosen(ledge) == chosen(ledge, generator="default") == ("sac", 0.98)
    assert chosen(ledge, generator="ppo") == chosen(ledge, n_epochs=3) == ("ppo", 0.95)
    assert chosen(cartpole) == ("ppo", 0.97)
    with pytest.raises(ImitantError, match="'sac' needs continuous actions"):
        chosen(cartpole, generator="sac")


def test_a_termination_pays_the_absorbing_states_reward_for_ever():
    rewards = partial(off_policy.off_policy_rewards, np.log([1.0, 3.0]), np.array([False, True]), gamma=0.9)
    assert rewards(np.log(1 / 3), weight=0) == pytest.approx([np.log(2), np.log(4) + 9 * np.log(2)])
    assert rewards(np.log(1 / 3), weight=0.5) == pytest.approx([np.log(2), np.log(4) + 9 * np.log(2 / 3**0.5)])
    # Where the expert terminates as often as the policy, ending is worth as much as going on.
    assert rewards(0.0, weight=0.5) == pytest.approx([np.log(2), 10 * np.log(4)])


def test_distances_by_hand():
    pair = np.array([[0.0], [2.0]])
    assert (energy_distance(pair, pair), energy_distance(pair, pair + 4)) == (0, 1 - 1 / 4)
    assert Support(pair).strangeness(np.array([[1.0], [5.0], [-9.0]])).tolist() == [0, 0.5, 1]


def test_a_failure_outweighs_a_closer_gait_and_keeps_the_training_going(ledge):
    demos = shown(ledge, "stays")
    rehearsals = Rehearsals(demos, fit_features(ledge.interface, demos.observations))
    rehearsals.held += [Rehearsal(None, *figures) for figures in [(1, 0.02, 0), (2, 0.01, 0.125), (3, 0.019, 0)]]
    assert rehearsals.best.steps == 3
    assert (rehearsals.settled(2), rehearsals.settled(1), rehearsals.settled(0)) == (False, True, False)


def test_a_reading_that_mostly_rests_is_scaled_by_its_range():
    rows = np.float32([[0, -1, 5], [0, 1, 5], [0, -1, 5], [8, 1, 5]])
    features = fit_features(Interface(gym.spaces.Box(-9, 9, (3,)), Ledge.action_space), rows)
    assert subdue_spikes(features, rows).gain.tolist() == [1 / 8, 1, 1]


@pytest.mark.parametrize(("places", "expected"), [([0, 0, 1, 1, 1], 0.5), ([0, 1, 0, 1, 0], 2), ([1] * 5, 0)])
def test_restlessness_is_a_steps_mean_square_over_twice_the_variance(ledge, places, expected):
    steps = episodes_of(ledge.interface, [(np.float32(places)[:, None], np.zeros((4, 1), np.float32), np.zeros(4))])
    assert restlessness(steps, fit_features(ledge.interface, steps.observations)) == pytest.approx(expected)


def test_a_plateau_far_from_the_expert_does_not_end_the_training(ledge):
    demos = shown(ledge, "stays")
    rehearsals = Rehearsals(demos, fit_features(ledge.interface, demos.observations))
    rehearsals.held += [Rehearsal(None, steps, 0.3, 0) for steps in range(4)]
    assert not rehearsals.settled(2)
