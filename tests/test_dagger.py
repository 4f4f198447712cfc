from pathlib import Path

import numpy as np

from imitant import load_policy
from tests.support import score, trained
from tests.test_trajectories import Alternating


def test_it_drives_the_taxi_where_cloning_fails_and_keeps_to_its_budget(taxi, taxi_expert):
    training = trained("dagger", taxi, expert=taxi_expert)
    assert score(training.policy, taxi) >= 7.8
    assert 29_000 < training.trainer.steps <= 30_000
    assert training.trainer.data.rewards is None


def test_an_expert_with_a_memory_is_asked_in_the_order_of_each_episode(cartpole):
    expert = Alternating(cartpole.interface)
    data = trained("dagger", cartpole, expert=expert, steps=300, rounds=10, updates=1).trainer.data
    episodes = np.split(data.actions, np.flatnonzero(data.terminated) + 1)
    assert len(episodes) > 3
    assert all(labels.tolist() == [step % 2 for step in range(len(labels))] for labels in episodes)


def test_the_users_function_can_be_the_expert(imitant, cartpole):
    Path("balancer.py").write_text("def act(s):\n    return s @ [0.3, 0.8, 8, 1.5] > 0")
    command = "train", "dagger", "--env", "CartPole-v1", "--out", "policy", "--set", "steps=3000", "--set", "rounds=3"
    assert "--set expert=POLICY" in imitant(*command, fails=True)
    imitant(*command, "--set", "expert=python:balancer:act")
    assert score(load_policy("policy"), cartpole) >= 475
