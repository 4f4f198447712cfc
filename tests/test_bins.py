import csv

import numpy as np
import onnxruntime
import pytest
from gymnasium.spaces import Box, Discrete

from imitant import ImitantError, load_policy
from imitant.core.interface import Interface
from imitant.core.trajectories import Ending, Trajectories
from imitant.datasets.q_tables import QTables
from imitant.methods.q_learning import gather_tables, table_settings
from imitant.policies.features import BinFeatures
from imitant.policies.onnx_export import write_onnx
from imitant.policies.storage import save_policy
from imitant.policies.table import lookup_table, table_policy, write_table
from imitant.tasks import open_environment
from imitant.training.baseline import Baseline
from imitant.training.binning import BinSettings, fit_edges, wished_bins
from imitant.training.monte_carlo import MonteCarloLearner
from imitant.training.q_lambda import Schedule, fill_gaps, lambda_returns
from tests.support import episodes_of, score, trained

ROOM = Interface(
    Box(-99, 99, (3,)),
    Discrete(2),
    ("hour", "wind", "outdoors"),
    action_meanings=({"heating": 15.0}, {"heating": 21.0}),
)
EDGES = {"outdoors": [10.5], "hour": [7.0, 19.0]}


def test_fitted_edges_are_round_and_never_on_a_value():
    assert fit_edges(np.linspace(-3.97, 4.03, 1001), 4) == pytest.approx([-2, 0, 2], abs=0.05)
    assert fit_edges(np.float32([0.1] * 9 + [0.3]), 4) == [0.2]
    assert fit_edges(np.arange(1.0, 13), 3) == [4.5, 8.5]
    assert fit_edges(np.array([0.0] * 90 + [*range(1, 11)]), 4) == [0.5]
    assert fit_edges(np.ones(5), 4) == []


def test_columns_are_chosen_by_name_or_pattern():
    assert wished_bins(BinSettings(), ROOM) == {"hour": 4, "wind": 4, "outdoors": 4}
    assert wished_bins(BinSettings(bins={"out*": 3, "*_occupied": 2, "hour": [7]}), ROOM) == {
        "outdoors": 3,
        "hour": [7],
    }
    with pytest.raises(ImitantError, match="Did you mean 'hour'"):
        wished_bins(BinSettings(bins={"huor": 3}), ROOM)
    with pytest.raises(ImitantError, match="cannot cover all 20 observation columns"):
        wished_bins(BinSettings(), Interface(Box(-1, 1, (20,)), Discrete(2)))
    with pytest.raises(ImitantError, match="rising numbers"):
        BinSettings.parse({"bins": {"hour": [19, 7]}})


def test_targets_follow_the_rewards_as_far_as_the_traces_say():
    blank, endings = np.zeros(4), np.int8([0, 0, Ending.TERMINATED, Ending.CUT])
    steps = Trajectories(None, blank, blank, endings, np.array([1.0, 2, 4, 8]))
    targets = lambda_returns(steps, np.array([1, 0.5, 1, 1]), np.full(4, 20.0), discount=0.5)
    assert targets.tolist() == [1 + 0.5 * 8, 2 + 0.5 * (0.5 * 4 + 0.5 * 20), 4, 8 + 0.5 * 20]


def test_the_csv_the_policy_file_and_onnx_all_give_the_tables_action(tmp_path):
    table = np.eye(2)[[0, 1, 0, 0, 0, 0]]
    save_policy(table_policy(ROOM, BinFeatures(ROOM, EDGES), table), tmp_path / "policy")
    policy = load_policy(tmp_path / "policy")
    write_table(policy, tmp_path / "table.csv")
    header, *rows = csv.reader((tmp_path / "table.csv").read_text().splitlines())
    assert header == ["outdoors_from", "outdoors_below", "hour_from", "hour_below", "action", "heating"]
    assert [row for row in rows if row[-1] == "21.0"] == [["", "10.5", "7.0", "19.0", "1", "21.0"]]
    assert len(rows) == 6
    seen = np.float32([[7, 50, 10], [6.9, 0, 10], [19, 0, 10], [12, 0, 10.5]])
    assert policy.predict(seen)[0].tolist() == [1, 0, 0, 0]
    write_onnx(policy, tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    assert session.run(["actions"], {"observations": seen})[0].tolist() == [1, 0, 0, 0]


def test_export_takes_numbered_states_but_no_network_and_overwrites_no_other_file(tmp_path, taxi, cartpole_demos):
    policy = trained("q_learning", taxi, episodes=5).policy
    header, rows = lookup_table(policy)
    assert (header, rows[7]) == (["observation", "action"], [7, policy.predict(7)[0]])
    (tmp_path / "log.csv").write_text("time,action\n")
    with pytest.raises(ImitantError, match="imitant did not write it"):
        write_table(policy, tmp_path / "log.csv")
    with pytest.raises(ImitantError, match=r"Export this one as \.onnx"):
        lookup_table(trained("bc", None, cartpole_demos, updates=1).policy)


def test_q_learning_uses_the_edges_that_it_is_given(taxi):
    task = open_environment("MatchDiscrete-v0")
    policy = trained("q_learning", task, steps=5000, n_steps=8, discount=0, bins={"observation": [0]}).policy
    assert lookup_table(policy)[1] == [["", 0, 3], [0, "", 4]]
    with pytest.raises(ImitantError, match="needs no bins"):
        trained("q_learning", taxi, bins={"observation": 4})


def test_hql_balances_cartpole_from_a_dataset_that_carries_its_bins(cartpole, taxi, tmp_path):
    gather_tables(table_settings({"held_out": 0}, cartpole, "q_tables"), cartpole, seed=0).save(tmp_path / "tables")
    dataset = QTables.load(tmp_path / "tables")
    assert score(trained("hql", cartpole, q_tables=dataset, updates=200).policy, cartpole) >= 475
    with pytest.raises(ImitantError, match="made for other observations"):
        trained("hql", taxi, q_tables=dataset)


@pytest.mark.parametrize("generator", ["neural", "q_learning"])
def test_the_report_sets_binned_tables_against_the_controls(generator):
    task, small = open_environment("MatchDiscrete-v0"), {"steps": 3000, "n_steps": 8, "discount": 0}
    dataset = gather_tables(table_settings(small, task, "q_tables"), task, seed=0)
    found = trained("hql", task, q_tables=dataset, updates=50, generator=generator, **small).ablate()["ablations"]
    assert "Distance from a held-out table to the nearest real one" in found[1]["values"]
    if generator == "neural":
        assert found[-1]["values"]["from the mean real table"] > 9


def test_whole_episodes_credit_each_action_once_with_the_return():
    features, schedule = BinFeatures(ROOM, {"hour": [12.0]}), Schedule(step_size=0.5)
    learner = MonteCarloLearner(schedule, ROOM, features, 0, np.zeros((2, 2)))
    morning, evening = [6, 0, 0], [18, 0, 0]
    episodes = [
        (np.float32([morning, evening, morning, morning]), np.array([0, 1, 0]), np.array([1.0, 1, 8])),
        (np.float32([morning, morning]), np.array([1]), np.array([2.0])),
    ]
    learner.update_from_episodes(episodes_of(ROOM, episodes))
    # The morning's values rise to the mean of 10 and 2, and then each goes half of the way to its own return.
    assert learner.table.tolist() == [[8, 4], [10, 10]]


def test_a_coarse_table_drives_the_mountain_car_up_by_the_short_way():
    task = open_environment("MountainCar-v0")
    # Always pushing the way that the car rolls scores -119.
    assert score(trained("q_learning", task, steps=300_000).policy, task, episodes=30) > -112


def test_the_baseline_foretells_the_readings_part_of_a_target_and_not_the_actions():
    rng, baseline = np.random.default_rng(0), Baseline(actions=2)
    actions, weather = rng.integers(2, size=5000), rng.normal(10, 2, 5000)
    # The second action was mostly tried in warmer weather, and the second reading never changes.
    readings = np.column_stack([weather + actions, np.full(5000, 7.0)])
    assert not baseline(np.zeros(5000, int), actions, readings, 3 * readings[:, 0] + 50 * actions).any()
    asked = np.array([[readings[:, 0].mean() + 1, 7]] * 3)
    assert baseline(np.array([0, 0, 1]), np.array([0, 1, 0]), asked, np.zeros(3)) == pytest.approx([3, 3, 0], abs=0.01)


def test_a_bin_with_an_untried_action_borrows_from_those_that_differ_in_one_column():
    table = np.array([[-9.0, -1], [-1, -2], [0, 0], [0, -3], [-2, -4], [0, 0]])
    assert fill_gaps(table, EDGES, 0).tolist() == [[-9, -1], [-1, -2], [-5, -1.5], [-5.5, -2.5], [-2, -4], [-2, -4]]
    assert fill_gaps(np.array([[-9.0, -1], *[[0, 0]] * 5]), EDGES, 0).tolist() == [[-9, -1]] * 6
