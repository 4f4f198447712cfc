from dataclasses import replace

import numpy as np
import pytest

from imitant import load_demonstrations
from imitant.datasets.findings import examine
from imitant.datasets.importers.settings import DemoSettings
from imitant.datasets.recording import record
from imitant.policies.controls import RandomPolicy
from imitant.tasks import open_environment
from tests.support import FIVE_ZONE, unmarked


def codes(demos, environment=None):
    return {finding.code for finding in examine(demos, environment, DemoSettings())} - {"coverage"}


def logged_late(demos):
    """Each row gets the observation that followed its action."""
    return replace(unmarked(demos), observations=demos.next_observations, rewards=None)


@pytest.fixture(scope="module")
def building():
    with open_environment({"id": FIVE_ZONE, "period": ["05-28", "06-04"]}) as environment:
        yield environment


def test_good_sets_raise_nothing(cartpole, cartpole_demos, taxi, taxi_demos):
    assert codes(cartpole_demos, cartpole) == codes(cartpole_demos) == codes(taxi_demos, taxi) == set()


def test_late_observations_are_found(cartpole_demos, taxi, taxi_demos):
    assert "shifted" in codes(logged_late(cartpole_demos))
    assert "shifted" in codes(logged_late(taxi_demos), taxi)


def test_a_set_point_that_rarely_changes_is_no_shift_but_one_that_comes_early_is(building):
    demos = record(building.controller("rule"), building, DemoSettings())
    assert codes(demos, building) == set()
    assert "shifted" in codes(logged_late(demos))


def test_random_actions_are_uninformative_and_their_echo_gives_a_shift_away(building):
    demos = record(RandomPolicy(building.interface), building, DemoSettings())
    assert codes(replace(demos, rewards=None)) == {"uninformative"}
    assert codes(logged_late(demos)) == {"shifted"}
    assert "columns" in codes(
        replace(demos, observations=np.roll(demos.observations, 1, axis=1), rewards=None), building
    )


def test_returns_no_better_than_random(cartpole, cartpole_demos):
    assert codes(replace(cartpole_demos, rewards=cartpole_demos.rewards / 50), cartpole) == {"uninformative"}


def test_thin_coverage(cartpole_demos):
    times = np.datetime64("2024-01-01T00:00") + np.array([0, 1, 2, 2, 3, 9, 10], "m8[m]")
    demos = cartpole_demos.select(np.arange(len(cartpole_demos)) < 7)
    messages = [
        f.message for f in examine(replace(demos, actions=demos.actions * 0, timestamps=times), None, DemoSettings())
    ]
    assert messages[1:] == [
        "The action never changes.",
        "Gaps in time: 1.",
        "Timestamps that repeat or go backwards: 1.",
    ]
    assert "few episodes" in messages[0]


@pytest.mark.parametrize(("exclude", "warned"), [([], True), (["valve"], False)])
def test_a_column_that_repeats_the_last_action_is_named(tmp_path, exclude, warned):
    level = np.sin(np.arange(200) / 5)
    action = (level > 0).astype(int)
    rows = np.column_stack([level, np.roll(action, 1), action])
    np.savetxt(tmp_path / "log.csv", rows, "%g", ",", header="level,valve,action", comments="")
    findings = examine(load_demonstrations(tmp_path / "log.csv", exclude=exclude), None, DemoSettings())
    assert any("repeat the action of the row above: valve" in finding.message for finding in findings) == warned
