"""A saving from a log rests only on set-points, fuels and seasons for which the log is evidence."""

from datetime import date, timedelta

import numpy as np
import onnxruntime
import pytest

from imitant import load_demonstrations, load_policy
from imitant.buildings.fitted.describing import describe
from imitant.buildings.fitted.errors import compute_energy_errors
from imitant.buildings.fitted.from_log import read_history
from imitant.buildings.fitted.run import fit_building
from imitant.buildings.fitted.settings import FitSettings, FittedSettings
from imitant.buildings.fitted.support import check_energy_errors, find_season, why_no_saving
from imitant.buildings.programmes import Timeclock
from imitant.evaluation.evaluator import EvaluationSettings, evaluate
from imitant.policies.controls import ConstantPolicy
from imitant.policies.onnx_export import write_onnx
from imitant.policies.storage import save_policy
from imitant.tasks import open_environment
from tests.rooms import ROLES, SEASONS, room_log
from tests.support import trained

LOG = room_log(starts=SEASONS[:1], days=21)
"""21 °C from 05:00 to 22:00 and otherwise 17 °C, which the room does not quite fall to."""


def read_log(log, directory, **columns):
    log.to_csv(directory / "log.csv", index=False)
    return load_demonstrations(directory / "log.csv", **ROLES | {"columns": ROLES["columns"] | columns})


def describe_log(log, directory):
    settings = FittedSettings.parse({"id": "room.safetensors"}, "env")
    return describe(settings, *read_history(read_log(log, directory)), "")


def get_limits(log, directory, time):
    description = describe_log(log, directory)
    return [limit[log.Time == time].item() for limit in description.actions.get_step_limits(description.timetable)]


def get_evaluation(policy, building):
    return evaluate(policy, building, EvaluationSettings(stress_tests=False))


def with_room_celsius(log, night, day=21):
    """The room is at `day` after each step with the set-point 21 °C, and otherwise at `night`."""
    return log.assign(Room=1.8 * np.where(log["Heat SP"].shift(fill_value=0) > 69, day, night) + 32)


@pytest.fixture(scope="module")
def fit_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("evidence")
    fit_building(read_log(LOG, directory), FitSettings(updates=200), 0, ROLES).save(directory / "room.safetensors")
    return str(directory / "room.safetensors")


@pytest.mark.parametrize(
    ("night", "expected_floor"),
    [(17, 17), (19, 19), (21, 21), (14, 17)],
    ids=["reached", "not_reached", "local_thermostat", "plant_off"],
)
def test_a_setback_goes_no_lower_than_was_both_set_and_reached(tmp_path, night, expected_floor):
    limits = get_limits(with_room_celsius(LOG, night), tmp_path, "2023-01-11 06:00")
    assert limits == pytest.approx([expected_floor, 21], abs=0.01)


def test_a_ramped_recovery_is_no_evidence_for_a_single_large_one(tmp_path):
    log = room_log(lambda time: np.clip(time.hour + 15, 17, 21) if time.hour < 22 else 17, SEASONS[:1], 21)
    log["Room"] = log["Heat SP"].shift().bfill()
    assert get_limits(log, tmp_path, "2023-01-11 07:00") == pytest.approx([20, 21], abs=0.01)


def test_a_start_is_never_earlier_than_the_log_shows(tmp_path):
    log = with_room_celsius(LOG, 17)
    assert get_limits(log, tmp_path, "2023-01-11 04:30") == pytest.approx([17, 17], abs=0.01)
    actions = Timeclock(describe_log(log, tmp_path), lead=6).actions[:, 0]
    expected = (log.Time.dt.day_of_week < 5) & log.Time.dt.hour.between(5, 16)
    assert actions == pytest.approx(np.where(expected, 21, 17), abs=0.01)


def test_the_schedule_stays_at_hours_when_the_zone_ignored_its_setpoint(tmp_path):
    log = with_room_celsius(LOG, 17)
    log.loc[log.Time.dt.hour.between(5, 6), "Room"] = 1.8 * 17 + 32
    assert get_limits(log, tmp_path, "2023-01-11 05:30") == pytest.approx([21, 21], abs=0.01)
    assert get_limits(log, tmp_path, "2023-01-11 07:30") == pytest.approx([17, 21], abs=0.01)


def test_a_trial_widens_the_range(tmp_path):
    def get_setpoint(time):
        night = 14 if time.day % 7 == 3 else 17
        return 21 if (3 if time.day == 11 else 5) <= time.hour < 22 else night

    log = room_log(get_setpoint, SEASONS[:1], 21)
    log["Room"] = log["Heat SP"].shift().bfill()
    assert get_limits(log, tmp_path, "2023-01-18 03:30") == pytest.approx([14, 21], abs=0.01)


@pytest.mark.parametrize("discrete", [False, True])
def test_any_trained_policy_keeps_to_the_range_in_predict_and_onnx(fit_path, tmp_path, discrete):
    building = open_environment({"id": fit_path, "discrete": discrete})
    save_policy(trained("ppo", building, steps=256, curve_episodes=0).policy, tmp_path / "policy.safetensors")
    write_onnx(policy := load_policy(tmp_path / "policy.safetensors"), tmp_path / "policy.onnx")
    observations = building.play(policy, [0]).observations
    [exported] = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(
        ["setpoints"], {"observations": observations}
    )
    sampled = building.interface.actuator_values(policy.predict(observations, deterministic=False)[0])
    lower, upper = building.description.actions.get_step_limits(building.description.timetable)
    for setpoints in (exported, sampled):
        assert ((lower - 0.02 <= setpoints) & (setpoints <= upper + 0.02)).all()
    assert len(np.unique(sampled)) > 1
    assert "saving" in get_evaluation(policy, building).summary


def test_a_policy_outside_the_range_gets_no_saving(fit_path):
    building = open_environment(fit_path)
    summary = get_evaluation(ConstantPolicy(building.interface, np.float32([12])), building).summary
    assert "saving" not in summary
    assert "outside the range that the log shows" in summary["no_saving_because"]


def test_one_season_gets_a_figure_for_that_season_and_an_estimate_of_a_trial(fit_path):
    building = open_environment(fit_path)
    evaluation = get_evaluation(building.controller("timeclock"), building)
    assert evaluation.summary["saving_interval"][0] > 0.05
    assert evaluation.summary["saving_season"] == "9 January to 29 January"
    assert evaluation.summary["trial_could_add"] > 0.02


@pytest.mark.parametrize(
    ("first", "day_count", "expected"),
    [
        (date(2023, 11, 20), 70, (date(2000, 11, 20), date(2001, 1, 28))),
        (date(2023, 6, 1), 92, (date(2000, 6, 1), date(2000, 8, 31))),
        (date(2023, 1, 1), 300, None),
    ],
)
def test_find_season(first, day_count, expected):
    assert find_season([first + timedelta(offset) for offset in range(day_count)]) == expected


def test_energy_errors_match_a_hand_calculation():
    measured = np.column_stack([np.tile([0.0, 2.0], 12), np.full(24, 3.0)])
    predicted = np.column_stack([np.full(24, 1.0), np.full(24, 3.4)])
    expected = {"cv_rmse": 0.58**0.5 / 2, "daily_cv_rmse": 0.08**0.5 / 2, "nmbe": 0.1, "daily_r2": 0.92}
    assert compute_energy_errors(predicted, measured) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("gas_errors", "gas_kwh", "expected"),
    [
        ({"cv_rmse": 1.5}, 3, None),
        ({"nmbe": -0.15}, 3, "misses the gas of held-out days by -15%"),
        ({"daily_cv_rmse": 0.4}, 3, "daily gas of held-out days by 40%"),
        ({"daily_r2": 0.2}, 3, "explains only 20%"),
        ({"daily_cv_rmse": 0.8, "nmbe": 0.3, "daily_r2": 0.2}, 0.03, None),
    ],
)
def test_each_fuel_is_checked_on_daily_energy_and_bias(gas_errors, gas_kwh, expected):
    good = {"cv_rmse": 0.2, "daily_cv_rmse": 0.1, "nmbe": 0.01, "daily_r2": 0.9}
    errors = {f"fit_{key}": value for key, value in good.items()}
    errors |= {f"fit_{key}_gas": value for key, value in (good | gas_errors).items()}
    reasons = check_energy_errors(errors, np.array([1, gas_kwh, 0]))
    assert [expected in reason for reason in reasons] == [True] * bool(expected)


@pytest.mark.parametrize("fuel", ["electricity", "gas"])
def test_a_meter_of_noise_supports_no_saving(tmp_path, fuel):
    log = LOG.assign(Meter=LOG.Meter + 80 * (np.random.default_rng(0).random(len(LOG)) < 0.1))
    demos = read_log(log, tmp_path, **{"electricity": {}} | {fuel: {"Meter": "kW"}})
    assert fuel in why_no_saving(fit_building(demos, FitSettings(updates=40), 0, {}))


def test_a_cycling_plant_is_fitted_without_bias(tmp_path):
    pulses = np.diff(LOG.Meter.cumsum() // 12 * 12, prepend=0)
    fit = fit_building(read_log(LOG.assign(Meter=pulses), tmp_path), FitSettings(updates=150), 0, {})
    assert fit.errors["fit_cv_rmse"] > 0.3
    assert abs(fit.errors["fit_nmbe"]) < 0.05
    assert why_no_saving(fit) is None
