"""Which hours of a log count as occupied, and which set-points are its comfort band."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

from imitant import ImitantError, load_demonstrations, load_policy
from imitant.buildings.fitted.describing import describe
from imitant.buildings.fitted.from_log import read_history
from imitant.buildings.fitted.occupancy import is_inverted, propose_opening_hours
from imitant.buildings.fitted.settings import FittedSettings
from imitant.evaluation.evaluator import EvaluationSettings, evaluate
from imitant.tasks import open_environment
from tests.projects import ROOT
from tests.rooms import OPTIONS, ROLES, SEASONS, at_work, room_log

RELEASED = ROOT / "tests/released/5fb812e/fitted"
WITHOUT_OCCUPANCY = ROLES["columns"] | {"occupancy": {}}
OPENING_HOURS = [{"days": "weekdays", "hours": [8, 17]}]


def read_log_history(log, directory, columns=ROLES["columns"]):
    log.to_csv(directory / "log.csv", index=False)
    return read_history(load_demonstrations(directory / "log.csv", **ROLES | {"columns": columns}))


def get_timetable(log, directory, columns=ROLES["columns"], **settings):
    settings = FittedSettings.parse({"id": "room.safetensors"} | settings, "env")
    return describe(settings, *read_log_history(log, directory, columns), "").timetable


def get_summary(policy, building):
    return evaluate(policy, building, EvaluationSettings(stress_tests=False)).summary


def is_open(time):
    """Closed on 16 January, and from noon on the 20th."""
    is_closed = time.date() == date(2023, 1, 16) or (time.date() == date(2023, 1, 20) and time.hour >= 12)
    return at_work(time) and not is_closed


@pytest.fixture(scope="module")
def holiday_log():
    log = room_log(lambda time: 21 if is_open(time) else 16, SEASONS[:1], 28)
    return log.assign(Occupied=log.Time.map(is_open))


@pytest.mark.parametrize("settings", [{}, {"occupancy": "always"}])
def test_without_occupancy_no_hour_is_empty_and_the_band_is_the_logged_setpoints(holiday_log, tmp_path, settings):
    table = get_timetable(holiday_log, tmp_path, WITHOUT_OCCUPANCY, **settings)
    assert table.occupied.all()
    assert table.low[:, 0] == pytest.approx((holiday_log["Heat SP"] - 32) / 1.8, abs=1e-4)


def test_opening_hours_mark_the_occupied_steps(holiday_log, tmp_path):
    table = get_timetable(holiday_log, tmp_path, WITHOUT_OCCUPANCY, occupancy=OPENING_HOURS)
    np.testing.assert_array_equal(table.occupied[:, 0], holiday_log.Time.map(at_work))


@pytest.mark.parametrize("columns", [ROLES["columns"], WITHOUT_OCCUPANCY])
def test_a_holiday_and_an_early_closing_require_no_comfort_setpoint(holiday_log, tmp_path, columns):
    table = get_timetable(
        holiday_log, tmp_path, columns, **{"occupancy": OPENING_HOURS} if not columns["occupancy"] else {}
    )
    np.testing.assert_array_equal(table.occupied[:, 0] & (table.low[:, 0] > 20), holiday_log.Occupied)


def test_an_occupancy_column_marks_a_holiday_as_empty(holiday_log, tmp_path):
    assert not get_timetable(holiday_log, tmp_path).occupied[holiday_log.Time.dt.day == 16].any()


@pytest.mark.parametrize(("threshold", "expected"), [(0, True), (0.15, False)])
def test_one_person_on_one_evening_counts_unless_the_threshold_is_raised(holiday_log, tmp_path, threshold, expected):
    is_visit = holiday_log.Time == "2023-01-25 20:00"
    log = holiday_log.assign(Occupied=40 * holiday_log.Occupied + is_visit)
    columns = ROLES["columns"] | {"occupancy": {"Occupied": "people"}}
    assert get_timetable(log, tmp_path, columns, occupancy_threshold=threshold).occupied[is_visit, 0] == expected


def test_an_occupancy_column_that_is_never_on_marks_no_hour_as_empty(holiday_log, tmp_path):
    assert get_timetable(holiday_log.assign(Occupied=0), tmp_path).occupied.all()


def test_a_threshold_without_head_counts_is_refused(holiday_log, tmp_path):
    with pytest.raises(ImitantError, match="needs head counts"):
        get_timetable(holiday_log, tmp_path, WITHOUT_OCCUPANCY, occupancy_threshold=0.2)


@pytest.mark.parametrize("inverted", [False, True])
def test_an_inverted_occupancy_flag_is_detected(holiday_log, tmp_path, inverted):
    history, _ = read_log_history(holiday_log.assign(Occupied=holiday_log.Occupied ^ inverted), tmp_path)
    assert is_inverted(history) == inverted


@pytest.mark.parametrize(
    ("get_setpoint", "expected"),
    [
        (lambda time: 21 if at_work(time) else 16, OPENING_HOURS),
        (lambda time: 21 - 3 * (time.month > 1), "always"),
        (lambda time: 17 + 4 * (time.day_of_year * time.hour**2 % 11 < 5), "always"),
        (
            lambda time: (
                21
                if time.weekday() < 6 and 6.5 <= time.hour + time.minute / 60 < 18 - 6 * (time.weekday() == 5)
                else 16
            ),
            [{"days": "weekdays", "hours": [6.5, 18]}, {"days": ["saturday"], "hours": [6.5, 12]}],
        ),
    ],
)
def test_proposed_opening_hours_follow_the_setpoints(tmp_path, get_setpoint, expected):
    history, _ = read_log_history(room_log(get_setpoint, SEASONS[:1], 49), tmp_path, WITHOUT_OCCUPANCY)
    assert YAML(typ="safe").load(propose_opening_hours(history)) == {"occupancy": expected}


def test_opening_hours_from_inspect_can_be_given_to_fit_and_stay_in_its_file(imitant, holiday_log):
    holiday_log.drop(columns="Occupied").to_csv("log.csv", index=False)
    proposal = imitant("inspect", "log.csv", *OPTIONS[:2], "--json")["proposed_occupancy"]
    occupancy = json.dumps(YAML(typ="safe").load(proposal)["occupancy"])
    settings = f"demos.columns={WITHOUT_OCCUPANCY}", f"env.occupancy={occupancy}", "updates=4"
    imitant("fit", "--demos", "log.csv", "--out", "room.safetensors", *OPTIONS[:2], *(f"--set={s}" for s in settings))
    stored, overridden = (open_environment({"id": "room.safetensors"} | s) for s in ({}, {"occupancy": "always"}))
    assert stored.description.timetable.occupied.sum() == 20 * 9 * 2
    assert overridden.description.timetable.occupied.all()


def test_a_version_1_fit_with_inferred_occupancy_gives_no_saving_from_a_setback():
    building = open_environment(str(RELEASED / "occupancy_inferred.safetensors"))
    assert building.description.timetable.occupied.all()
    assert get_summary(building.controller("timeclock"), building)["saving"] == 0
    assert "saving" not in get_summary(load_policy(RELEASED / "occupancy_inferred_policy.safetensors"), building)


def test_a_version_1_fit_keeps_its_occupancy_column_and_its_predictions():
    building = open_environment(str(RELEASED / "occupancy_column.safetensors"))
    times = pd.concat([pd.date_range(start, periods=48 * 7, freq="30min").to_series() for start in SEASONS])
    np.testing.assert_array_equal(building.description.timetable.occupied[:, 0], times.map(at_work))
    summary = get_summary(load_policy(RELEASED / "occupancy_column_policy.safetensors"), building)
    assert summary["cost"] == pytest.approx(161.0397, rel=1e-4)
    assert "outside the range that the log shows" in summary["no_saving_because"]
    assert get_summary(building.controller("timeclock"), building)["saving"] > 0.1
