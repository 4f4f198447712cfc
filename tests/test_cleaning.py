"""Building logs: dates, holes, episodes, resampling and rewards; and the split."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from imitant import ImitantError, load_demonstrations
from imitant.core.trajectories import Ending
from imitant.datasets.endings import settle_endings
from imitant.datasets.importers.settings import DemoSettings
from imitant.datasets.recording import record
from imitant.evaluation.agreement import agreement
from imitant.policies.controls import ConstantPolicy, RandomPolicy
from imitant.tasks import open_environment
from tests.support import unmarked

LOG = """timestamp,temp,power,action
2024-03-17 23:00,19,1000,0
2024-03-17 23:30,20,2000,1
2024-03-18 00:00,,3000,1
2024-03-18 00:30,25,4000,0
2024-03-18 05:00,22,5000,0
2024-03-18 05:30,22,6000,1
"""


@pytest.fixture
def load(tmp_path):
    def run(text=LOG, **settings):
        (tmp_path / "log.csv").write_text(text)
        return load_demonstrations(tmp_path / "log.csv", **{"missing": "fill"} | settings)

    return run


def test_holes_are_filled_or_dropped_on_request_and_counted(load):
    filled, dropped = load(), load(missing="drop")
    assert filled.observations[:, 0].tolist() == [19, 20, 20, 25, 22, 22]
    assert filled.notes == ("Filled 1 missing cell with the value above.",)
    assert dropped.observations[:, 1].tolist() == [1000, 2000, 4000, 5000, 6000]
    assert dropped.notes == ("Dropped 1 row with missing cells.",)
    assert load(missing="refuse", exclude=["Temp"]).interface.observation_names == ("power",)


def test_a_row_of_units_is_not_the_header(load):
    assert load(LOG.replace("action\n", "action\n,°C,W,-\n")).interface.observation_names == ("temp", "power")


@pytest.mark.parametrize(("unit", "lengths"), [("gap", [4, 2]), ("day", [2, 2, 2]), ("week", [2, 2, 2])])
def test_episodes_are_cut_by_time(load, unit, lengths):
    assert load(episodes_by=unit).episode_lengths.tolist() == lengths


def test_the_reward_comes_from_the_row_after_the_action(load):
    reward = {"power": ["power"], "temperature": ["temp"], "comfort": [20, 23]}
    load = partial(load, columns={"electricity": {"power": "W"}, "zone_temperature": {"temp": "degC"}})
    assert load(compute_reward=reward).rewards == pytest.approx([-0.1, -0.15, -1.2, -1.2, -0.3, -0.3])
    hourly = load(compute_reward=reward, resample="1h")
    assert hourly.rewards == pytest.approx([-0.25, -2.4, -0.6])
    assert (hourly.observations[:, 1].tolist(), hourly.actions.tolist()) == ([1000, 3000, 5000], [0, 1, 0])


def test_realigning_pairs_each_action_with_the_row_above(load):
    demos = load(realign=True)
    assert list(zip(demos.observations[:, 1], demos.actions, strict=True)) == [
        (1000, 1),
        (2000, 1),
        (3000, 0),
        (5000, 1),
    ]


def test_realigned_measurements_and_times_stay_with_their_observations(load):
    demos = load(realign=True, observations=["temp"], columns={"electricity": {"power": "W"}})
    assert demos.measurements["power"].tolist() == [1000, 2000, 3000, 5000]
    assert pd.DatetimeIndex(demos.timestamps).strftime("%H:%M").tolist() == ["23:00", "23:30", "00:00", "05:00"]


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%y %H:%M:%S",
        "%Y/%m/%d %H:%M",
        "%d %b %Y %H:%M",
        "%Y-%m-%dT%H:%M+01:00",
    ],
)
def test_dates_in_any_spelling(load, form):
    times = pd.date_range("2024-03-12 22:00", periods=4, freq="h")
    text = pd.DataFrame({"When": times.strftime(form), "temp": 20, "action": 0}).to_csv(index=False)
    np.testing.assert_array_equal(load(text, timestamp="when").timestamps, times)


def test_ambiguous_dates_are_not_guessed(load):
    text = "timestamp,temp,action\n01/02/2024 10:00,20,0\n01/02/2024 11:00,21,1\n"
    with pytest.raises(ImitantError, match=r"row 2, column timestamp.*demos.day_first"):
        load(text)
    assert load(text, day_first=True).timestamps[0] == np.datetime64("2024-02-01T10:00")


@pytest.mark.parametrize("name", ["CartPole-v1", "Taxi-v4", "Pendulum-v1", "MountainCar-v0"])
def test_ends_are_inferred_for_a_log_without_marks(name):
    task = open_environment(name)
    demos = record(RandomPolicy(task.interface), task, DemoSettings(episodes=8))
    inferred = settle_endings(unmarked(demos), task)
    np.testing.assert_array_equal(inferred.ends, demos.ends)
    # Only a time limit or a transition table tells how an episode ended.
    knowable = task.table is not None or not demos.terminated.any()
    np.testing.assert_array_equal(inferred.endings, demos.endings if knowable else demos.ends * Ending.UNKNOWN)


def test_agreement_by_hand(load):
    demos = load()  # actions 0 1 1 0, a gap, 0 1
    assert agreement(ConstantPolicy(demos.interface, np.array(1)), demos) == {
        "agreement": 3 / 4,
        "agreement_on_changes": 2 / 3,
        **{"steps": 4, "steps_matched": 3, "changes": 3, "changes_matched": 2},
    }
    assert agreement(None, demos) == {
        **{"agreement": 1 / 4, "agreement_on_changes": 0},
        **{"steps": 4, "steps_matched": 1, "changes": 3, "changes_matched": 0},
    }
