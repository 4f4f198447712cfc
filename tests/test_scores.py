"""Success, baselines, agreement and the episodes that policies are scored on."""

import itertools
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from imitant import ImitantError
from imitant.core.interface import Interface
from imitant.core.trajectories import Ending, Trajectories
from imitant.datasets.importers.settings import DemoSettings
from imitant.datasets.recording import record
from imitant.environments.named_policies import named_policy
from imitant.evaluation.agreement import agreement
from imitant.evaluation.controls import evaluate_controls
from imitant.evaluation.evaluator import EvaluationSettings, evaluate
from imitant.evaluation.success import summarise_successes
from imitant.policies.controls import ConstantPolicy
from imitant.tasks import open_environment
from imitant.training.inputs import gather_inputs
from imitant.training.method import choose_method
from tests.support import Scripted, trained
from tests.test_contract import task_of


class ScriptedInfoEnv(gym.Env):
    """Episode `i` of an instance has the rewards 1, `i` + 2, 0, and the infos `infos[i]`."""

    observation_space, action_space = Box(0, 99, (1,)), Box(-1, 1, (1,))

    def __init__(self, infos):
        self.infos, self.episode_index = infos, -1

    def reset(self, *, seed=None, options=None):
        self.episode_index, self.step_index = (self.episode_index + 1) % len(self.infos), -1
        return np.float32([self.episode_index]), {}

    def step(self, action):
        self.step_index += 1
        reward, info = (1, self.episode_index + 2, 0)[self.step_index], self.infos[self.episode_index][self.step_index]
        return np.float32([self.episode_index]), reward, self.step_index == 2, False, info


def evaluate_constant(task, action="0", **settings):
    return evaluate(named_policy(f"constant:{action}", task), task, EvaluationSettings(**settings)).to_json()


@pytest.mark.parametrize("convert", [bool, float, lambda flag: np.array([flag]), lambda flag: {"task": flag}])
@pytest.mark.parametrize(
    ("key", "success_step", "expected"),
    [
        ("is_success", None, [True, False, False]),
        ("is_success", "any", [True, True, False]),
        ("success", None, [True, True, False]),
        ("success", "last", [True, False, False]),
    ],
)
def test_success_is_read_from_info(key, success_step, expected, convert):
    infos = [[{key: convert(flag)} for flag in flags] for flags in ([0, 0, 1], [0, 1, 0], [0, 0, 0])]
    result = evaluate_constant(task_of(lambda: ScriptedInfoEnv(infos)), episodes=3, success_step=success_step)
    assert (result["successes"], result["success_rate"]) == (expected, np.mean(expected))
    assert result["max_reward_mean"] == 3


def test_an_episode_without_the_flag_fails_and_a_return_threshold_overrides_the_flag():
    task = task_of(lambda: ScriptedInfoEnv([[{}] * 3, [{}, {"is_success": True}, {}]]))
    assert evaluate_constant(task, episodes=2)["successes"] == [False, True]
    result = evaluate_constant(task, episodes=2, success=0)
    assert (result["success_rate"], "successes" in result) == (1, False)


def test_a_non_boolean_entry_is_not_a_success_flag():
    task = task_of(lambda: ScriptedInfoEnv([[{"success": 0.3}, {"success": "yes"}, {"success": 1}]]))
    assert "success_rate" not in evaluate_constant(task, episodes=2)


def test_success_interval_matches_tabulated_wilson_values():
    assert summarise_successes(np.arange(10) < 8)["success_rate_interval"] == pytest.approx([0.4902, 0.9433], abs=1e-4)
    assert summarise_successes(np.zeros(10, bool))["success_rate_interval"] == pytest.approx([0, 0.2775], abs=1e-4)


def test_imitation_learners_do_not_see_success():
    task = task_of(lambda: ScriptedInfoEnv([[{"is_success": True}] * 3]))
    policy = named_policy("zero", task)
    demos = record(policy, task, DemoSettings(episodes=2))
    inputs = gather_inputs(("demonstrations", "environment"), 0, task, demos)
    assert demos.measurements["is_success"].all()
    assert inputs.demonstrations.measurements == inputs.environment.rehearse(policy, 1, 0).measurements == {}


class StartStateEnv(gym.Env):
    """The return is the start state, which comes from `get_start`. Action 1 doubles the episode's length."""

    observation_space, action_space = Box(0, 99, (1,)), Discrete(2)

    def __init__(self, get_start):
        self.get_start, self.counter = get_start, itertools.count()

    def reset(self, *, seed=None, options=None):
        self.start, self.step_count = self.get_start(self, seed), 0
        return np.float32([self.start]), {}

    def step(self, action):
        self.step_count += 1
        np.random.random()  # noqa: NPY002
        return (
            np.float32([self.start]),
            self.start * (self.step_count == 1),
            self.step_count > 3 + 4 * action,
            False,
            {},
        )


SHARED_COUNTER = itertools.count()


def get_restarting_start(env, seed):
    if seed is not None:
        env.counter = itertools.count()
    return next(env.counter) % 5


@pytest.mark.parametrize("processes", [False, True])
@pytest.mark.parametrize(
    "get_start",
    [lambda env, _: next(env.counter) % 5, lambda *_: next(SHARED_COUNTER) % 5, get_restarting_start],
    ids=["instance", "module", "restarted_by_seed"],
)
def test_every_policy_meets_the_same_cycle_of_start_states(get_start, processes):
    task = task_of(lambda: StartStateEnv(get_start), 20, processes=processes)
    first, second = (evaluate_constant(task, action, episodes=7)["returns"] for action in "01")
    assert first == second == [(first[0] + index) % 5 for index in range(7)]


@pytest.mark.parametrize(
    "get_start",
    [lambda env, _: env.np_random.random(), lambda *_: np.random.random()],  # noqa: NPY002
    ids=["np_random", "global"],
)
def test_every_policy_meets_the_same_start_states_if_reset_ignores_its_seed(get_start):
    task = task_of(lambda: StartStateEnv(get_start), 20)
    first, second = (evaluate_constant(task, action, episodes=105)["returns"] for action in "01")
    assert first == second
    assert len(set(first)) == 105


class CountdownEnv(gym.Env):
    """Action 1 decrements a counter, and 0 ends the episode. The reward is 1 a step."""

    observation_space, action_space = Box(0, np.inf, (1,)), Discrete(2)

    def __init__(self, lengths=(2, 3, 5)):
        self.lengths = lengths

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.remaining = self.np_random.choice(self.lengths)
        return np.float32([self.remaining]), {}

    def step(self, action):
        self.remaining = (self.remaining - 1) * action
        return np.float32([self.remaining]), 1, self.remaining == 0, False, {}


def test_episodes_of_different_lengths_are_all_scored_whole():
    task = task_of(lambda: CountdownEnv((5, 1100, 11_500)))
    assert set(evaluate_constant(task, "1", episodes=6)["returns"]) == {5, 1100, 11_500}


def test_dagger_does_not_query_a_function_on_a_terminal_observation(imitant):
    Path("countdown_expert.py").write_text("def act(seen):\n    return ([1] * int(seen[0]))[0]")
    settings = ("expert=python:countdown_expert:act", "steps=60", "rounds=2", "updates=1", "curve_episodes=0")
    options = [part for setting in settings for part in ("--set", setting)]
    imitant("train", "dagger", "--env", task_of(CountdownEnv, 9).settings.id, "--out", "policy", *options)
    assert Path("policy").is_file()


def test_dagger_does_not_query_a_batched_expert_on_a_terminal_observation():
    task, queries = task_of(CountdownEnv, 9), []

    def select_actions(observations):
        queries.extend(observations[:, 0])
        return np.ones(len(observations), int)

    trained("dagger", task, expert=Scripted(task.interface, select_actions), steps=200, rounds=2, updates=1)
    assert min(queries) == 1


def test_stochastic_evaluation_samples_actions_reproducibly():
    task = open_environment({"id": "FrozenLake-v1", "options": {"is_slippery": False}})
    policy = trained("ppo", task, steps=64, n_envs=2, n_steps=32).policy
    greedy, first, second = (
        evaluate(policy, task, EvaluationSettings(episodes=20, deterministic=flag)).to_json()
        for flag in (True, False, False)
    )
    assert len(set(greedy["lengths"])) == 1 < len(set(first["lengths"]))
    assert first == second
    assert ("return_exact" in greedy, "return_exact" in first, first["deterministic"]) == (True, False, False)


@pytest.mark.parametrize(("sign", "expected"), [(-1, ["zero", "random"]), (1, ["random"])])
def test_zero_is_a_control_where_it_beats_random(sign, expected):
    class EffortEnv(ScriptedInfoEnv):
        def step(self, action):
            return np.float32([0]), sign * abs(action[0]), True, False, {}

    controls = evaluate_controls(task_of(lambda: EffortEnv([[]])), EvaluationSettings(episodes=3))
    assert list(controls) == expected


def test_zero_is_refused_for_discrete_actions(cartpole):
    with pytest.raises(ImitantError, match="needs continuous actions that include 0"):
        named_policy("zero", cartpole)


@pytest.mark.parametrize("scale", [0.03, 0.3])
def test_agreement_does_not_depend_on_the_action_bounds(scale):
    interface = Interface(Box(-1, 1, (1,)), Box(-1, 1, (1,)))
    actions = np.linspace(-scale, scale, 1001, dtype=np.float32)[:, None]
    demos = Trajectories.segment(interface, np.vstack([actions, [[0]]]), actions, None, Ending.TRUNCATED)
    # A uniform distribution has a standard deviation of scale / sqrt(3).
    zero_policy = ConstantPolicy(interface, np.zeros(1))
    assert agreement(zero_policy, demos)["agreement"] == pytest.approx(0.2 / np.sqrt(3), abs=0.002)
    assert agreement(Scripted(interface, lambda rows: rows + scale / 10), demos)["agreement"] == 1


@pytest.mark.parametrize(
    ("options", "is_tuned"),
    [({}, True), ({"sutton_barto_reward": False, "render_mode": None}, True), ({"sutton_barto_reward": True}, False)],
)
def test_settings_for_an_id_apply_only_with_default_options(options, is_tuned):
    task = open_environment({"id": "CartPole-v1", "options": options})
    assert (choose_method("gail", {}, task).settings.net_arch == [32, 32]) == is_tuned
    assert task.success_threshold == (475 if is_tuned else None)
