"""Every method that has a network, on a real GPU."""

import numpy as np
import pytest
import torch

from imitant import load_policy
from imitant.datasets.recording import record
from imitant.datasets.settings import DatasetSettings
from imitant.policies.storage import save_policy
from imitant.tasks import open_environment
from imitant.training import checkpoints
from imitant.training.inputs import gather_inputs
from imitant.training.loop import train
from imitant.training.method import choose_method
from tests.support import Scripted, balance, score, trained
from tests.test_checkpoints import TINY, interrupt
from tests.test_hql import tables
from tests.test_reinforcement import OFF_POLICY, ON_POLICY

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

EXPERTS = {"Discrete": lambda seen: 3 + (seen[:, 0] > 0), "Continuous": lambda seen: 12 + 1.5 * seen}
SETTINGS = {
    **dict.fromkeys(("ppo", "trpo"), ON_POLICY),
    **dict.fromkeys(("dqn", "sac", "td3", "ddpg"), OFF_POLICY),
    "a2c": ON_POLICY | {"n_steps": 2},
    "bc": {"updates": 300},
    "diffuser": {"updates": 300},
    "gail": {"steps": 10_000},
}


def match(kind):
    task = open_environment(f"Match{kind}-v0")
    return task, record(Scripted(task.interface, EXPERTS[kind]), task, DatasetSettings(episodes=30))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, kind) for name in ("ppo", "a2c", "trpo", "bc", "gail", "diffuser") for kind in EXPERTS),
        ("dqn", "Discrete"),
        *((name, "Continuous") for name in ("sac", "td3", "ddpg")),
    ],
)
def test_it_learns_there_and_its_saved_policy_scores_the_same(name, kind, tmp_path):
    task, demos = match(kind)
    policy = trained(name, task, demos, device="cuda", **SETTINGS[name]).policy
    save_policy(policy, tmp_path / "policy")
    assert score(load_policy(tmp_path / "policy"), task) == score(policy, task) > 8  # of 10; random gets 5 or less


@pytest.mark.parametrize("name", ["ppo", "sac", "td3", "gail"])
def test_a_learner_there_begins_as_the_saved_policy(name, tmp_path):
    task, demos = match("Continuous")
    save_policy(trained("bc", task, demos, updates=300).policy, tmp_path / "start")
    training = trained(name, task, demos, device="cuda", start_from=tmp_path / "start", **SETTINGS[name])
    assert score(training.snapshots[0], task) > 9


def test_dagger_learns_there(cartpole):
    method = choose_method("dagger", {"device": "cuda", "steps": 3000, "rounds": 3}, cartpole)
    inputs = gather_inputs(method.trainer.needs, 0, cartpole, expert=Scripted(cartpole.interface, balance))
    assert score(train(method, inputs).policy, cartpole) > 475


@pytest.mark.parametrize("discriminator", ["convolutional", "perceptron"])
def test_hql_learns_there(discriminator):
    task = open_environment("Corridor-v0")
    settings = {"device": "cuda", "discriminator": discriminator, "episodes": 300, "updates": 50}
    training = trained("hql", task, q_tables=tables(task, episodes=300), **settings)
    assert training.policy.predict(np.arange(1, 6))[0].tolist() == [1] * 5


@pytest.mark.parametrize("name", ["bc", "diffuser", "gail", "dqn"])
def test_a_training_there_resumes(name, monkeypatch, cartpole, cartpole_demos):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN", 0)
    method = choose_method(name, TINY[name] | {"device": "cuda"}, cartpole)
    with pytest.raises(KeyboardInterrupt):
        train(method, gather_inputs(method.trainer.needs, 0, cartpole, cartpole_demos), on_row=interrupt)
    training = train(method, gather_inputs(method.trainer.needs, 0, cartpole, cartpole_demos))
    assert (training.restarts, training.history[-1]["epoch"]) == (1, 100)


def test_the_diffuser_goes_there_unasked_and_the_seed_alone_decides_its_policy(cartpole, cartpole_demos):
    first, again = (trained("diffuser", cartpole, cartpole_demos, updates=50).trainer.weights for _ in range(2))
    assert all(first[name].is_cuda and torch.equal(first[name], again[name]) for name in first)
