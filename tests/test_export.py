"""A policy in a controller: faulty readings, constant columns, the dead band, and the data sheet."""

import hashlib
import json
import shutil
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from gymnasium.spaces import Box, Discrete
from pypdf import PdfReader

from benchmarks.onnx_year import Exported
from imitant import load_demonstrations, load_policy
from imitant.core.interface import Interface
from imitant.evaluation.evaluator import EvaluationSettings, evaluate
from imitant.policies.features import fit_features
from imitant.policies.guard import Guard
from imitant.policies.network import NetworkPolicy
from imitant.policies.onnx_export import write_onnx
from imitant.policies.policy import Actor
from imitant.policies.storage import save_policy
from imitant.tasks import open_environment
from tests.models import CHICAGO, OFFICE
from tests.projects import ROOT, pdf_text
from tests.support import episodes_of, greedy, trained


def run(path, rows, **inputs):
    session = onnxruntime.InferenceSession(path)
    values = session.run(None, {"observations": np.array(rows, np.float32)} | inputs)
    return dict(zip((output.name for output in session.get_outputs()), values, strict=True))


def require_test_vectors_hold(path):
    vectors = json.loads(onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map["imitant_test_vectors"])
    time = {"time": np.array(vectors.pop("time"))} if "time" in vectors else {}
    found = run(path, np.array(vectors.pop("observations"), float), **time)
    assert vectors["valid"] == [True] * 8 + [False] * 2
    assert found.keys() == vectors.keys()
    for name, values in found.items():
        np.testing.assert_allclose(values, vectors[name], atol=1e-3)


@pytest.fixture(scope="module")
def cloned():
    """From a log whose first column runs from 10 to 20, and whose second is always 3."""
    interface = Interface(Box(-np.inf, np.inf, (2,)), Box(-1, 1, (1,)), ("level", "spare"))
    seen = np.column_stack([np.tile(np.linspace(10, 20, 21), 10), np.full(210, 3)]).astype(np.float32)
    episodes = [
        (seen[first : first + 22], (seen[first : first + 21, :1] - 15) / 5, None) for first in range(0, 189, 21)
    ]
    return trained("bc", None, episodes_of(interface, episodes), updates=30).policy


def test_valid_is_false_for_a_reading_that_is_not_finite_or_a_span_beyond_training(cloned, tmp_path):
    save_policy(cloned, tmp_path / "policy")
    write_onnx(loaded := load_policy(tmp_path / "policy"), tmp_path / "policy.onnx")
    rows = [[0, 3], [30, 3], [15, 1e6], [-0.1, 3], [30.1, 3], [np.nan, 3], [-np.inf, 3], [15, np.nan]]
    found = run(tmp_path / "policy.onnx", rows)
    assert list(found) == ["actions", "valid"]
    assert found["valid"].tolist() == loaded.valid(rows).tolist() == [True] * 3 + [False] * 5
    assert np.isfinite(found["actions"]).all()
    require_test_vectors_hold(tmp_path / "policy.onnx")


def test_a_column_that_never_varied_has_no_effect(cloned, tmp_path):
    write_onnx(cloned, tmp_path / "policy.onnx")
    rows = [[12.0, spare] for spare in (3, 4, -500)]
    quick = Actor(cloned, deterministic=True).row_by_row()
    for actions in (cloned.predict(rows)[0], run(tmp_path / "policy.onnx", rows)["actions"], [*map(quick, rows)]):
        np.testing.assert_allclose(actions, cloned.act(np.float32([rows[0]] * 3), True), atol=1e-6)


def test_a_state_outside_a_discrete_space_is_not_valid(tmp_path):
    write_onnx(greedy(Interface(Discrete(3, start=1), Discrete(3)), np.eye(3)), tmp_path / "q.onnx")
    found = run(tmp_path / "q.onnx", [[3], [4], [0], [np.nan]])
    assert (found["actions"][0], found["valid"].tolist()) == (2, [True, False, False, False])


def test_ranges_are_those_of_all_the_training_and_not_of_its_first_moments(cartpole):
    short, long = (trained("ppo", cartpole, steps=steps, n_envs=2, n_steps=20).policy for steps in (40, 800))
    assert (np.ptp(long.guard.trained, axis=0) > np.ptp(short.guard.trained, axis=0)).any()


@pytest.fixture(scope="module")
def office():
    settings = {"period": ["05-31", "06-01"], "dead_band": 2, "comfort_summer": [22, 26], "control_minutes": 30}
    with open_environment({"id": OFFICE, "weather": CHICAGO} | settings) as building:
        yield building


@pytest.fixture(scope="module")
def wild(office):
    """Random weights, which run into the limits and the dead band all the time."""
    seen, rng = office.play(office.controller("schedule"), [0]).observations, np.random.default_rng(0)
    features = fit_features(office.interface, seen)
    layer = rng.normal(0, 0.2, (features.size, 10)), np.tile([0.6, -0.6], 5)
    policy = NetworkPolicy(office.interface, features, [layer], "gaussian")
    return policy.guarded(office.guard(np.array([seen.min(axis=0), seen.max(axis=0)], float))), seen


def test_limits_and_the_dead_band_are_the_same_in_simulation_predict_and_onnx(office, wild, tmp_path):
    policy, seen = wild
    write_onnx(policy, tmp_path / "policy.onnx")
    asked, predicted = policy.act(seen, True), policy.predict(seen)[0]
    assert (np.diff(asked)[:, ::2] < 2).any()
    np.testing.assert_allclose(predicted, [office.description.actions.values(row) for row in asked], atol=1e-4)
    np.testing.assert_allclose(run(tmp_path / "policy.onnx", seen)["setpoints"], predicted, atol=1e-4)
    players = policy, Exported(office.interface, tmp_path / "policy.onnx")
    scored, running = (evaluate(player, office, EvaluationSettings()).summary for player in players)
    for key in ("cost", "unmet_hours"):
        assert running[key] == pytest.approx(scored[key], rel=1e-3)


def test_a_faulty_reading_gives_the_comfort_band_of_the_month(office, wild, tmp_path):
    policy, seen = wild
    write_onnx(policy, tmp_path / "policy.onnx")
    names, rows = office.interface.observation_names, seen[[0, 0, -1, 0]]
    rows[:3, names.index("core_zn_air_temperature")] = np.nan, 0, -999
    rows[3, names.index("month")] = np.nan
    found = run(tmp_path / "policy.onnx", rows)
    assert not found["valid"].any()
    # Without the month, it is the band that suits both seasons.
    assert found["setpoints"].tolist() == [[21, 24] * 5, [21, 24] * 5, [22, 26] * 5, [22, 24] * 5]
    np.testing.assert_array_equal(found["actions"], found["setpoints"])
    np.testing.assert_array_equal(policy.predict(rows[1:3])[0], found["actions"][1:3])
    quick = Actor(policy, deterministic=True).row_by_row()
    np.testing.assert_array_equal([quick(row) for row in rows.tolist()], found["actions"])
    failed = evaluate(
        Exported(office.interface, tmp_path / "policy.onnx", (np.nan, [5, 6])), office, EvaluationSettings()
    )
    assert failed.summary["unmet_hours"] <= failed.summary["schedule_unmet_hours"]


def test_a_policy_from_a_log_falls_back_to_the_logs_comfort_in_the_logs_degrees(imitant, tmp_path):
    times = pd.date_range("2024-01-01", periods=24 * 14, freq="h")
    day = (times.hour >= 7) & (times.hour < 18)
    columns = {"zone": 66 + 4 * day + np.sin(np.arange(len(times))), "heat": 600 + 100 * day, "cool": 850 - 90 * day}
    pd.DataFrame(columns | {"fan": day.astype(int)}, times.rename("time")).to_csv("log.csv")
    roles = {"zone_temperature": {"zone": "°F"}, "heating_setpoint": {"heat": "0.1 °F"}}
    roles["cooling_setpoint"] = {"cool": "0.1 °F"}
    demos = load_demonstrations("log.csv", actions=["heat", "cool", "fan"], columns=roles)
    save_policy(trained("bc", None, demos, updates=30).policy, tmp_path / "policy.safetensors")
    imitant("export", "policy.safetensors", "--out", "policy.onnx")
    found = run("policy.onnx", [[50], [32]], time=np.zeros(2, np.int64))
    assert found["valid"].tolist() == [True, False]
    assert (found["actions"][1].tolist(), found["setpoints"][1].tolist()) == ([700, 760, 1], [70, 76])
    checksum = hashlib.sha256((tmp_path / "policy.onnx").read_bytes()).hexdigest()
    for text in (checksum[:16], "Every 60 minutes", "70 / 76", "zone °F 65 to 71 47 to 89", "at least 18 above"):
        assert text in pdf_text(tmp_path / "policy.datasheet.pdf")
    require_test_vectors_hold("policy.onnx")


def test_a_released_building_policy_no_longer_sets_back_on_a_faulty_reading(imitant, tmp_path):
    shutil.copy(ROOT / "tests/released/3fd10c5/policies/building.safetensors", "policy.safetensors")
    imitant("export", "policy.safetensors", "--out", "policy.onnx")
    healthy = load_policy("policy.safetensors").features.mean
    found = run("policy.onnx", np.where(np.eye(17), np.nan, healthy))
    assert not found["valid"].any()
    assert found["setpoints"].tolist() == [[21, 23.25]] * 17
    assert found["actions"].tolist() == [9] * 17
    assert "an assumed comfort band" in pdf_text(tmp_path / "policy.datasheet.pdf")
    require_test_vectors_hold("policy.onnx")


@pytest.mark.parametrize("columns", [58, 150])
def test_the_data_sheet_is_one_page_however_many_columns_there_are(imitant, tmp_path, columns):
    interface = Interface(Box(-1, 1, (columns,)), Discrete(2))
    seen = np.random.default_rng(0).normal(size=(9, columns))
    policy = NetworkPolicy(interface, fit_features(interface, seen), [(np.ones((columns, 2)), np.ones(2))], "softmax")
    guard = replace(Guard.around(interface, None), facts={"units": {"observation_0": "#panic()"}})
    save_policy(policy.guarded(guard), tmp_path / "policy.safetensors")
    imitant("export", "policy.safetensors", "--out", "policy.onnx")
    assert len(PdfReader("policy.datasheet.pdf").pages) == 1
    assert "observation_0 #panic()" in pdf_text(tmp_path / "policy.datasheet.pdf")
