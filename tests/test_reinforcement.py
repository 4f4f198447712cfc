import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from imitant import ImitantError
from imitant.core.trajectories import Ending, Trajectories, discounted_sums
from imitant.tasks import open_environment
from imitant.training.replay import look_ahead
from tests.support import same_weights, score, trained

ON_POLICY = {"steps": 6000, "n_envs": 8, "n_steps": 32, "learning_rate": 0.005, "gamma": 0.5}
OFF_POLICY = {
    "steps": 2000,
    "learning_starts": 200,
    "batch_size": 64,
    "averaging": 0,
    "learning_rate": 0.005,
    "gamma": 0.5,
}


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, kind) for name in ("ppo", "a2c", "trpo") for kind in ("Discrete", "Continuous")),
        ("dqn", "Discrete"),
        *((name, "Continuous") for name in ("sac", "td3", "ddpg")),
    ],
)
def test_each_algorithm_learns_and_the_saved_policy_acts_as_sb3s_does(name, kind):
    task = open_environment(f"Match{kind}-v0")
    settings = {"ppo": ON_POLICY, "trpo": ON_POLICY, "a2c": ON_POLICY | {"n_steps": 2}}.get(name, OFF_POLICY)
    training = trained(name, task, **settings)
    assert score(training.policy, task) > 8  # of 10; random gets 5 or less
    if name == "sac":  # Its update is our own.
        return
    observations = np.linspace(-1, 1, 9, dtype=np.float32)[:, None]
    encoded, _ = training.trainer.learner.model.predict(training.policy.features(observations), deterministic=True)
    np.testing.assert_allclose(
        training.policy.predict(observations)[0],
        task.interface.legal(task.interface.encoding.decode(encoded)),
        atol=1e-4,
    )


@pytest.mark.parametrize(("name", "steps"), [("ppo", 60_000), ("dqn", 10_000)])
def test_a_reward_at_the_goal_reaches_back_to_the_start(name, steps):
    task = open_environment("Corridor-v0")
    settings = {"steps": steps, "gamma": 0.8} | ({"n_envs": 32} if name == "ppo" else {"target_update_interval": 128})
    assert trained(name, task, **settings).policy.predict(np.arange(1, 6))[0].tolist() == [1] * 5


def test_ppo_gives_up_on_no_taxi_passenger(taxi):
    assert score(trained("ppo", taxi, seed=12).policy, taxi) > 7.8


def test_the_seed_alone_decides_the_policy(cartpole):
    first, again, other = (trained("ppo", cartpole, seed=seed, steps=8000).policy for seed in (1, 1, 2))
    assert same_weights(first, again)
    assert not same_weights(first, other)


def test_an_algorithm_that_does_not_fit_is_refused(cartpole):
    with pytest.raises(ImitantError, match="sac does not fit CartPole-v1: it needs continuous actions"):
        trained("sac", cartpole)


@given(st.lists(st.tuples(st.floats(-9, 9), st.sampled_from([0, 0.5, 0.99, 1])), min_size=1, max_size=70))
def test_discounted_sums_obey_their_recurrence(rows):
    values, discounts = np.array(rows).T
    sums = discounted_sums(values, discounts)
    np.testing.assert_allclose(sums, values + discounts * np.append(sums[1:], 0), atol=1e-9)


def test_looking_ahead_stops_at_the_end_of_an_episode():
    blank, endings = np.zeros(4), np.int8([0, 0, Ending.TERMINATED, Ending.CUT])
    rewards, last, discounts = look_ahead(Trajectories(None, blank, blank, endings, np.array([1, 2, 4, 8])), 0.5, 2)
    assert (rewards.tolist(), last.tolist(), discounts.tolist()) == ([2, 4, 4, 8], [1, 2, 2, 3], [0.25, 0.25, 0.5, 0.5])


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_asking_for_a_missing_gpu_is_a_clear_error(cartpole):
    with pytest.raises(ImitantError, match="device = 'cuda': PyTorch finds no GPU"):
        trained("ppo", cartpole, device="cuda")
