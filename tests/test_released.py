"""What users stored with each released main still opens, whole. tests/released has small files that each one wrote."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest

from imitant import ImitantError, load_demonstrations, load_policy
from imitant.buildings.occupancy_columns import get_occupancy_threshold
from imitant.core.trajectories import Ending
from imitant.datasets.importers.loading import read_demonstrations
from imitant.datasets.importers.matching import read_for
from imitant.datasets.importers.settings import DemoSettings
from imitant.datasets.q_tables import QTables
from imitant.datasets.store import read_store, write_demonstrations
from imitant.environments.named_policies import named_policy
from imitant.evaluation.evaluator import EvaluationSettings, evaluate
from imitant.pipeline.params import Params
from imitant.pipeline.validation import validate
from imitant.policies.onnx_export import write_onnx
from imitant.policies.storage import save_policy
from imitant.tasks import open_environment
from imitant.training.inputs import gather_inputs
from tests.models import OFFICE
from tests.offices import HOURLY_TWO_DAYS, write_guarded_office
from tests.projects import ROOT, pdf_text
from tests.support import trained

RELEASED = ROOT / "tests/released/3fd10c5"
LEGACY_OCCUPANCY = ROOT / "tests/released/5fb812e"
"""Two policies and a recording of each, with occupancy columns at a threshold of 0.15."""
ACTIONS = json.loads((RELEASED / "actions.json").read_text())


@pytest.mark.parametrize("name", ACTIONS)
def test_a_policy_acts_as_it_did_also_when_saved_again_or_exported(name, tmp_path):
    observations, expected = ACTIONS[name].values()
    save_policy(original := load_policy(RELEASED / f"policies/{name}.safetensors"), tmp_path / "again")
    for policy in (original, load_policy(tmp_path / "again")):
        state = None
        for observation, action in zip(observations, expected, strict=True):
            chosen, state = policy.predict(observation, state)
            np.testing.assert_allclose(chosen, action, rtol=1e-5, atol=1e-5)
    if name != "diffuser":
        write_onnx(original, tmp_path / "policy.onnx")
        inputs = {"observations": np.float32(observations).reshape(len(observations), -1)}
        [actions] = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(["actions"], inputs)
        np.testing.assert_allclose(actions, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("read", [read_store, load_demonstrations])
def test_recorded_demonstrations(read):
    demos = read(RELEASED / "recorded")
    table = np.loadtxt(RELEASED / "recorded/observations.csv", np.float32, delimiter=",", skiprows=1)
    np.testing.assert_array_equal(demos.observations, table)
    assert demos.returns.tolist() == [12] * 4
    assert demos.endings[demos.ends].tolist() == [Ending.TRUNCATED] * 4
    assert demos.has_next.all()


def test_a_split_log_gets_back_the_cuts_that_its_times_show():
    demos = read_store(RELEASED / "imported/train")
    assert (demos.interface.observation_names, demos.episodes) == (("=temp",), None)
    assert demos.observations[:, 0] == pytest.approx([20, 20.1, 20.3, 20.4, 20.5, 20.6, 20.8, 20.9])
    assert demos.segment_lengths.tolist() == [2, 4, 2]


def test_q_tables_still_train_hql():
    tables, lake = QTables.load(RELEASED / "q_tables.safetensors"), open_environment("FrozenLake-v1")
    assert (tables.tables.shape, tables.held_out.sum()) == ((5, 16, 4), 1)
    start = trained("hql", lake, q_tables=tables, updates=5, episodes=5, recent=0.2).trainer.gan.sample(1, 0)[0]
    np.testing.assert_allclose(start, tables.tables[-1], atol=1e-6)


def test_the_parameters_are_valid_and_keep_their_values():
    validate(params := Params(RELEASED / "params.yaml"))
    assert params.section("gail", "taxi")[0]["steps"] == 800_000


@pytest.fixture(scope="module")
def offices(tmp_path_factory):
    """At a threshold of 0, `office` has other values in its occupancy columns, and `guarded_office` other columns."""
    guarded_model = write_guarded_office(tmp_path_factory.mktemp("model"))
    with (
        open_environment({"id": OFFICE} | HOURLY_TWO_DAYS) as office,
        open_environment({"id": guarded_model} | HOURLY_TWO_DAYS) as guarded_office,
    ):
        yield {"office": office, "guarded_office": guarded_office}


def load_legacy_policy(name, building):
    return named_policy(str(LEGACY_OCCUPANCY / f"policies/{name}.safetensors"), building)


@pytest.mark.parametrize("name", ["office", "guarded_office"])
def test_legacy_policy_and_demonstrations_convert_to_the_same_episode(name, offices, tmp_path):
    building, directory = offices[name], LEGACY_OCCUPANCY / "demonstrations" / name
    stored, policy = read_store(directory), load_legacy_policy(name, building)
    assert (stored.interface.observation_names == building.interface.observation_names) == (name == "office")
    episode = building.play(policy, [0])
    np.testing.assert_allclose(episode.actions, stored.actions, atol=1e-4)
    assert not np.allclose(episode.observations, stored.observations, atol=1e-3)

    # `clip_actions` selects the importer, as an edit of the directory would.
    for settings in (DemoSettings(), DemoSettings(clip_actions=True)):
        demos = read_demonstrations(directory, building, settings)
        assert demos.interface == building.interface
        np.testing.assert_allclose(demos.observations, episode.observations, atol=1e-3)
        np.testing.assert_allclose(demos.final_observations, episode.final_observations, atol=1e-3)

    expert = gather_inputs(("environment", "expert"), 0, building, expert=policy).expert
    np.testing.assert_allclose(expert.predict(episode.observations)[0], stored.actions, atol=1e-4)
    write_demonstrations(episode, tmp_path / "new")
    with pytest.raises(ImitantError, match=r"occupancy_threshold = 0.15.*recorded with 0.*--env"):
        read_for(policy.interface, tmp_path / "new", DemoSettings())


def test_legacy_policy_is_scored_for_any_occupant(offices):
    building = offices["office"]
    summary = evaluate(load_legacy_policy("office", building), building, EvaluationSettings(stress_tests=True)).summary
    # 5fb812e gave these costs, and no unmet hour. The policy sets back at 18:00, and people stay until 22:00.
    assert summary["cost"] == pytest.approx(19.29286, rel=1e-4)
    assert summary["stress_tests"]["dead_occupancy"]["cost"] == pytest.approx(11.96174, rel=1e-4)
    assert summary["stress_tests"]["failed_sensor"]["cost"] == pytest.approx(27.69642, rel=1e-4)
    assert summary["unmet_hours"] > 2 * 4
    assert summary["fallback_hours"] == 0


def test_cloned_policy_records_the_threshold_of_its_inputs(offices, tmp_path):
    directory = LEGACY_OCCUPANCY / "demonstrations/guarded_office"
    shutil.copytree(directory, tmp_path / "bare", ignore=shutil.ignore_patterns("metadata.json"))
    cases = [(directory, offices["guarded_office"], 0), (directory, None, 0.15), (tmp_path / "bare", None, None)]
    for path, building, expected in cases:
        demos = read_demonstrations(path, None, DemoSettings())
        inputs = gather_inputs(("demonstrations",), 0, building, demos)
        assert get_occupancy_threshold(inputs.interface) == expected
        night_values = inputs.demonstrations.observations[:7, -10:-7]
        # Hours until occupied, from midnight: the first people come at 6:00, and over 15% of them at 7:00.
        assert night_values[:, 1].tolist() == ([6, 5, 4, 3, 2, 1, 0] if building else [6, 6, 5, 4, 3, 2, 1])


def test_data_sheet_states_the_legacy_threshold(imitant):
    imitant("export", LEGACY_OCCUPANCY / "policies/office.safetensors", "--out", "policy.onnx")
    assert "occupied while it has over 15% of its peak head count" in pdf_text("policy.datasheet.pdf")
