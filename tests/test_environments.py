import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import given
from hypothesis import strategies as st

from imitant import ImitantError
from imitant.core.interface import Interface
from imitant.core.seeds import Purpose, episode_seeds
from imitant.datasets.endings import follows_table
from imitant.environments.table import TableEnv, TransitionTable
from imitant.evaluation.evaluator import EvaluationSettings, evaluate, summarise
from imitant.evaluation.returns import exact_return
from imitant.policies.controls import ConstantPolicy, RandomPolicy
from imitant.tasks import open_environment
from tests.support import greedy


def test_exact_returns_by_hand():
    # One state. Action 0 pays 1 and goes on; action 1 ends with 4 half of the time, and else pays 0 and goes on.
    table = TransitionTable(
        start=np.array([1.0]),
        probability=np.array([[[1, 0], [0.5, 0.5]]]),
        next_state=np.zeros((1, 2, 2), int),
        reward=np.array([[[1, 0], [4, 0]]]),
        terminated=np.array([[[False, False], [True, False]]]),
    )
    assert table.expected_return(np.array([[1, 0]]), horizon=3) == 3
    assert table.expected_return(np.array([[0, 1]]), horizon=2) == 3
    assert table.optimal_return(horizon=3) == 4


def test_taxis_optimum(taxi, taxi_expert):
    assert taxi.table.optimal_return(200) == pytest.approx(7.93)
    assert exact_return(taxi_expert, taxi) == pytest.approx(7.93)


def test_the_exact_return_agrees_with_the_stock_environment_where_there_is_chance():
    lake = open_environment("FrozenLake-v1")
    summary = evaluate(ConstantPolicy(lake.interface, np.array(1)), lake, EvaluationSettings(episodes=3000)).summary
    assert summary["return_mean"] == pytest.approx(summary["return_exact"], abs=0.012)


def test_single_steps_from_a_table_average_its_exact_return_and_end_at_the_time_limit():
    table = open_environment({"id": "Taxi-v4", "options": {"is_rainy": True}}).table
    env, rng, total = TableEnv(table, time_limit=5), np.random.default_rng(0), 0
    for seed in range(4000):
        env.reset(seed=seed)
        steps = [env.step(action) for action in rng.integers(6, size=5)]
        assert [step[3] for step in steps] == [False] * 4 + [True]
        total += sum(step[1] for step in steps)
    assert total / 4000 == pytest.approx(table.expected_return(np.full((500, 6), 1 / 6), 5), abs=0.5)
    # On the slippery lake, going down from the start leads there, to the right, or nowhere.
    lake = TableEnv(open_environment("FrozenLake-v1").table, 100)
    arrivals = [(lake.reset(seed=seed), lake.step(1))[1][0] for seed in range(3000)]
    assert np.bincount(arrivals) / 3000 == pytest.approx([1 / 3, 1 / 3, 0, 0, 1 / 3], abs=0.03)


def test_a_preview_is_played_again_only_for_a_policy_that_would_act_otherwise():
    with open_environment({"id": "Corridor-v0", "max_steps": 20}) as task:
        values = np.tile([0.0, 1.0], (6, 1))
        first = task.preview(greedy(task.interface, values), 3)
        values[5] = 1, 0  # The episode is over in the last cell.
        assert task.preview(greedy(task.interface, 2 * values), 3) is first
        values[3] = 1, 0
        assert task.preview(greedy(task.interface, values), 3).returns.tolist() == [0, 0, 0]
        values[3] = 0, 1
        np.testing.assert_array_equal(task.preview(greedy(task.interface, values), 3).observations, first.observations)


def test_a_table_that_is_not_the_whole_truth_is_not_used():
    assert open_environment({"id": "Taxi-v4", "options": {"fickle_passenger": True}}).table is None


@given(st.integers(0, 2**33), st.sampled_from(Purpose))
def test_each_purpose_draws_its_seeds_from_a_range_of_its_own(seed, purpose):
    seeds = episode_seeds(purpose, seed, 50)
    assert {value // 2**29 for value in seeds} == {purpose}
    assert len(set(seeds)) == 50
    assert episode_seeds(purpose, seed, 60)[:50] == seeds


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1", "Blackjack-v1"])
def test_rollouts_hold_only_real_steps_in_order(name):
    task = open_environment({"id": name, "max_steps": 15})
    with task.simulator(4, seed=0) as simulator:
        rollout = simulator.collect(RandomPolicy(task.interface), 100)
    going = np.flatnonzero(~rollout.breaks)
    np.testing.assert_array_equal(rollout.next_observations[going], rollout.observations[going + 1])
    assert rollout.breaks[rollout.terminated].all()
    assert np.diff(np.flatnonzero(rollout.breaks), prepend=-1).max() <= 15
    if name == "CartPole-v1":
        assert (rollout.rewards == 1).all()
        assert all(total == length for total, length in simulator.finished)
    if name == "Pendulum-v1":
        assert not rollout.terminated.any()
        assert {length for _, length in simulator.finished} == {15}
    if task.table:
        assert follows_table(task.table, rollout.observations, rollout.actions)[going].all()


def test_an_environment_without_a_time_limit_gets_one():
    task = open_environment("Corridor-v0")
    episode = task.play(ConstantPolicy(task.interface, np.array(0)), [0])
    assert (len(episode), episode.terminated.any()) == (1000, False)


def test_episode_statistics_by_hand():
    summary = summarise([100, 200, 600], [1, 2, 3], threshold=200)
    assert [summary[f"return_{key}"] for key in ("mean", "median", "min", "max", "range")] == [300, 200, 100, 600, 500]
    assert summary["return_std"] == pytest.approx(np.sqrt(70_000))
    assert summary["success_rate"] == pytest.approx(2 / 3)


def test_a_policy_from_a_log_that_lacked_some_actions_still_fits():
    car, unbounded = open_environment("MountainCar-v0"), Box(-np.inf, np.inf, (2,))
    car.require_fit(Interface(unbounded, Discrete(2)), "mine")
    for interface in (Interface(unbounded, Discrete(4)), Interface(Box(-1, 1, (2,)), Discrete(2))):
        with pytest.raises(ImitantError, match=r"against Discrete\(3\)"):
            car.require_fit(interface, "mine")


def test_a_policy_for_another_task_is_refused(cartpole, taxi):
    with pytest.raises(ImitantError, match=r"mine does not fit CartPole-v1: Discrete\(500\) against Box"):
        cartpole.require_fit(taxi.interface, "mine")
