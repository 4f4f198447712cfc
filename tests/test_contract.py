"""An environment that bends Gymnasium's contract gets plain stepping's result, or a line that names its fault."""

import itertools
import json
import os
import random
import subprocess
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control.cartpole import CartPoleEnv
from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv, generate_random_map
from gymnasium.spaces import Box, Discrete

from imitant import ImitantError, load_policy
from imitant.environments.batches import LoopBatch, NativeBatch
from imitant.evaluation.evaluator import EvaluationSettings, evaluate
from imitant.policies.controls import ConstantPolicy, RandomPolicy
from imitant.policies.storage import save_policy
from imitant.tasks import open_environment
from imitant.training.run import curve_returns
from tests.support import greedy, trained

ENGINE = {"position": 0.0, "instances": 0}
MAPS = itertools.count()


def task_of(entry_point, limit=None, **settings):
    name = f"Contract{len(gym.registry)}-v0"
    gym.register(name, entry_point, max_episode_steps=limit)
    return open_environment({"id": name} | settings)


class Walk(gym.Env):
    """Moves by its action, and pays its position. It has one habit, which is a slip or is merely unusual."""

    observation_space, action_space = Box(-99, 99, (1,)), Box(0, 1, (1,))

    def __init__(self, habit=""):
        self.habit, self.state = habit, ENGINE if habit == "shares an engine" else {}
        self.buffer, self.steps, self.episodes = np.zeros(1, np.float32), 0, 0
        if habit == "allows one instance":
            assert not ENGINE["instances"], "the port is taken"
            ENGINE["instances"] += 1

    def close(self):
        ENGINE["instances"] = 0

    def reset(self, *, seed=None, options=None):
        self.state["position"], self.episodes = (
            float(self.episodes * (self.habit == "counts episodes")),
            self.episodes + 1,
        )
        first = np.array([0]) if self.habit == "resets with integers" else self.look()
        return first if self.habit == "old reset" else (first, {})

    def look(self):
        self.buffer[0] = self.state["position"]
        return self.buffer if self.habit == "reuses its array" else self.buffer.copy()

    def step(self, action):
        self.state["position"] += float(action[0])
        self.steps += 1
        seen, reward, late = self.look(), self.state["position"], self.steps > 300
        if self.habit == "alters its action":
            action *= 100
        if self.habit == "raises" and late:
            raise KeyError("valve")
        seen = {"nan observation": seen * np.nan, "wrong shape": np.zeros(2)}.get(self.habit, seen) if late else seen
        reward = {"array reward": np.array([reward]), "nan reward": np.nan if late else 0}.get(self.habit, reward)
        return (seen, reward, False, {}) if self.habit == "old step" else (seen, reward, False, False, {})


def half(task):
    return ConstantPolicy(task.interface, np.float32([0.5]))


@pytest.mark.parametrize(
    ("habit", "processes"),
    [
        *(
            (habit, False)
            for habit in ("resets with integers", "reuses its array", "alters its action", "array reward")
        ),
        *((habit, processes) for habit in ("shares an engine", "allows one instance") for processes in (False, True)),
    ],
)
def test_an_unusual_habit_changes_no_result(habit, processes):
    with task_of(lambda: Walk(habit), 4, processes=processes) as task, task.simulator(3, seed=0) as simulator:
        rollout = simulator.collect(half(task), 6)
        episodes = task.play(half(task), range(3))
        later = simulator.collect(half(task), 6)
    assert episodes.returns.tolist() == [5, 5, 5]
    assert episodes.observations[:, 0].tolist() == [0, 0.5, 1, 1.5] * 3
    for steps in (episodes, rollout, later):
        assert set(steps.actions[:, 0]) == {0.5}
        np.testing.assert_array_equal(steps.next_observations, steps.observations + 0.5)
        np.testing.assert_array_equal(steps.rewards, steps.next_observations[:, 0])


@pytest.mark.parametrize("processes", [False, True])
def test_an_environment_that_carries_state_between_episodes_gives_the_result_of_one_copy(processes):
    task = task_of(lambda: Walk("counts episodes"), 4, processes=processes)
    assert task.play(half(task), range(3)).returns.tolist() == [5, 9, 13]


def test_an_environment_that_draws_from_the_global_generators_runs_in_many_copies_and_repeats_itself():
    task = task_of(lambda: gym.wrappers.TransformReward(Walk(), lambda _: random.random() + np.random.rand()), 4)  # noqa: NPY002
    assert type(task.simulator(2, seed=0)) is LoopBatch
    first, again = (task.play(half(task), range(3)).returns for _ in range(2))
    assert len({*first}) == len({*first, *again}) == 3


@pytest.mark.parametrize("name", ["LunarLander-v3", "Acrobot-v1", "Blackjack-v1"])
def test_gymnasiums_own_environments_are_found_independent(name):
    assert type(open_environment(name).simulator(2, seed=0)) is LoopBatch


def test_a_process_for_each_copy_gives_the_same_policy_and_uses_other_processes():
    policies = [
        trained("ppo", open_environment({"id": "Acrobot-v1", "processes": p}), steps=600, n_envs=2).policy
        for p in (False, True)
    ]
    np.testing.assert_array_equal(policies[0].layers[0][0], policies[1].layers[0][0])
    task = task_of(lambda: gym.wrappers.TransformReward(Walk(), lambda _: os.getpid()), 1, processes=True)
    assert len({os.getpid(), *curve_returns(half(task), task, 3)}) == 4


@pytest.mark.parametrize("processes", [False, True])
@pytest.mark.parametrize(
    ("habit", "message"),
    [
        ("old reset", "only an observation from `reset`. That is the old gym API"),
        ("old step", "four values from `step`. That is the old gym API"),
        ("nan reward", "gave a reward that is not finite: nan"),
        ("nan observation", "gave an observation that is not finite: observation = nan"),
        ("wrong shape", r"gave the observation array\(\[0., 0.\]\), which is not in Box"),
        ("raises", r"failed in `step` with KeyError at test_contract.py:\d+: 'valve'"),
    ],
)
def test_a_slip_stops_the_run_with_one_line_that_blames_the_environment(habit, message, processes):
    with pytest.raises(ImitantError, match=rf"^[^\n]*The environment Contract\d+-v0 [^\n]*{message}[^\n]*$"):
        trained("ppo", task_of(lambda: Walk(habit), 20, processes=processes), steps=5000, n_envs=2)


def test_a_diverged_policy_is_not_the_environments_fault():
    task = task_of(Walk, 4)
    with pytest.raises(ImitantError, match="Training diverged"):
        task.simulator(2, seed=0).collect(ConstantPolicy(task.interface, np.float32([np.nan])), 3)


@pytest.mark.parametrize("wrapper", [gym.wrappers.NormalizeObservation, gym.wrappers.NormalizeReward])
def test_running_statistics_are_refused_by_name(wrapper):
    with pytest.raises(ImitantError, match=f"{wrapper.__name__} keeps running statistics"):
        task_of(lambda: wrapper(Walk()), 4)


class Lake(FrozenLakeEnv):
    """`twist` changes what `step` gives and leaves the table as it was."""

    def __init__(self, twist=lambda lake, outcome: outcome, **options):
        super().__init__(**options)
        self.twist, self.age = twist, 0

    def step(self, action):
        self.age, self.action = self.age + 1, action
        return self.twist(self, super().step(action))


def toll(condition):
    return lambda lake, outcome: (outcome[0], outcome[1] - condition(lake), *outcome[2:])


class Steady(FrozenLakeEnv):
    """Never slips, though its table says that it does."""

    def step(self, action):
        _, self.s, reward, ended = self.P[self.s][action][1]
        return self.s, reward, ended, False, {}


@pytest.mark.parametrize(
    ("entry_point", "trusted"),
    [
        (Lake, True),
        (lambda: Lake(is_slippery=False), True),
        (lambda: Lake(toll(lambda lake: lake.s == 13 and lake.action == 1)), False),
        (lambda: Lake(toll(lambda lake: lake.age > 2000)), False),
        (Steady, False),
        (
            lambda: FrozenLakeEnv(desc=generate_random_map(6, seed=next(MAPS))),
            False,
        ),
    ],
)
def test_a_table_is_used_only_if_stepping_and_a_second_copy_bear_it_out(entry_point, trusted):
    task = task_of(entry_point, 50)
    summary = evaluate(RandomPolicy(task.interface), task, EvaluationSettings(episodes=2)).summary
    assert (task.table is not None, "return_exact" in summary) == (trusted, trusted)


class HeavyPole(CartPoleEnv):
    def __init__(self):
        super().__init__()
        self.gravity = 20


@pytest.mark.parametrize(("entry_point", "batch"), [(CartPoleEnv, NativeBatch), (HeavyPole, LoopBatch)])
def test_an_environments_batched_form_is_used_only_if_it_plays_alike(entry_point, batch):
    name = f"Batched{entry_point.__name__}-v0"
    gym.register(name, entry_point, max_episode_steps=50, vector_entry_point=gym.spec("CartPole-v1").vector_entry_point)
    assert type(open_environment(name).simulator(2, seed=0)) is batch


class Year(gym.Env):
    """Pays 1 a step, and ends itself after `length`. With `falls`, action 0 ends it at once."""

    observation_space, action_space = Box(0, np.inf, (1,)), Discrete(2)

    def __init__(self, length=1500, terminates=False, falls=False):
        self.length, self.terminates, self.falls = length, terminates, falls

    def reset(self, *, seed=None, options=None):
        self.hour = 0
        return np.float32([0]), {}

    def step(self, action):
        self.hour += 1
        over = self.hour == self.length
        return (
            np.float32([self.hour]),
            1,
            (over and self.terminates) or (self.falls and not action),
            over and not self.terminates,
            {},
        )


def held(task):
    return evaluate(ConstantPolicy(task.interface, np.array(1)), task, EvaluationSettings(episodes=2)).summary


@pytest.mark.parametrize(
    ("options", "length"),
    [
        ({}, 1500),
        ({"terminates": True}, 1500),
        ({"falls": True}, 1500),
        ({"terminates": True, "falls": True}, 1500),
        ({"length": 1000}, 1000),
        ({"max_episode_steps": 70}, 70),
    ],
)
def test_an_environment_that_ends_itself_is_played_to_its_end(options, length):
    summary = held(task_of(Year, options=options))
    assert (summary["return_mean"], "episodes_stopped" in summary) == (length, False)


def test_training_sees_all_of_a_long_episode():
    task = task_of(Year)
    with task.simulator(2, seed=0) as simulator:
        assert simulator.collect(RandomPolicy(task.interface), 1600).observations.max() == 1499


@pytest.mark.parametrize("length", [-1, 5_000_000])
def test_an_episode_whose_end_is_not_found_needs_max_steps(length, monkeypatch):
    monkeypatch.setattr("imitant.environments.probes.LONGEST_EPISODE", 3000)
    with pytest.raises(ImitantError, match=r"had not ended after 1,000 steps. Set max_steps"):
        held(task_of(Year, options={"length": length}))
    assert held(task_of(Year, options={"length": length}, max_steps=1200))["return_mean"] == 1200


def test_what_an_environment_prints_stays_out_of_the_json(tmp_path):
    (tmp_path / "noisy.py").write_text(
        "import atexit, ctypes, os, gymnasium\natexit.register(print, 'at the end')\n"
        "print('Python'); os.system('echo a program'); ctypes.CDLL(None).puts(b'compiled code')\n"
        "gymnasium.register('Noisy-v0', 'gymnasium.envs.classic_control:CartPoleEnv', max_episode_steps=5)"
    )
    command = ["imitant", "evaluate", "random", "--env", "noisy:Noisy-v0", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["return_mean"] == 5
    assert all(text in done.stderr for text in ("Python", "a program", "compiled code", "at the end"))


def test_a_policy_file_with_nan_weights_is_damaged(taxi, tmp_path):
    save_policy(greedy(taxi.interface, np.zeros((500, 6))), path := tmp_path / "policy")
    path.write_bytes(path.read_bytes()[:-100] + b"\xff" * 100)
    with pytest.raises(ImitantError, match=r"is damaged.*not finite"):
        load_policy(path)


def test_a_policy_for_another_task_is_refused_or_named_as_such(imitant):
    imitant("train", "ppo", "--env", "tests.support:MatchContinuous-v0", "--set", "steps=100", "--out", "policy")
    other = "evaluate", "policy", "--env", task_of(Walk, 4).settings.id, "--episodes", 1, "--json"
    assert "it was trained on tests.support:MatchContinuous-v0, with Box(-1.0" in imitant(*other, fails=True)
    assert imitant(*other, "--set", "env.accept_other_tasks=true")["trained_on"] == "tests.support:MatchContinuous-v0"
    assert "trained_on" not in imitant("evaluate", "policy", "--env", "MatchContinuous-v0", "--json")


def test_a_function_may_change_the_observation_that_it_is_given(imitant):
    Path("meddler.py").write_text("def act(seen):\n    seen *= 0\n    return 1")
    imitant("record", "python:meddler:act", "--env", "CartPole-v1", "--episodes", 1, "--out", "demos")
    assert np.loadtxt("demos/observations.csv", delimiter=",", skiprows=1).all()
