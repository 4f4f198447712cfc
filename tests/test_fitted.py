"""A building fitted to its log: its errors, its claims, its file, and the methods that run in it."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imitant import ImitantError, load_demonstrations, load_policy
from imitant.buildings.fitted.excitation import varied_setpoints
from imitant.buildings.fitted.fitting import plant_rating
from imitant.buildings.fitted.from_log import read_history
from imitant.buildings.fitted.routine import usual_setpoints
from imitant.buildings.fitted.run import fit_building
from imitant.buildings.fitted.scoring import saving_interval
from imitant.buildings.fitted.settings import FitSettings
from imitant.buildings.fitted.simulator import NEAR_PEAK
from imitant.buildings.optimal_start import WEIGHTS, OptimalStart, Wiring, timeclock_weights
from imitant.buildings.programmes import Timeclock
from imitant.datasets.importers.settings import DemoSettings
from imitant.datasets.recording import record
from imitant.datasets.store import write_demonstrations
from imitant.evaluation.evaluator import EvaluationSettings, evaluate
from imitant.policies.onnx_export import write_onnx
from imitant.policies.storage import save_policy
from imitant.tasks import open_environment
from tests.models import CHICAGO, OFFICE
from tests.projects import Project, params
from tests.rooms import OPTIONS, ROLES, SEASONS, at_work, room_log, true_cost
from tests.support import trained

LOG = room_log()


def read(log, folder, **settings):
    log.to_csv(folder / "log.csv", index=False)
    return load_demonstrations(folder / "log.csv", **ROLES | settings)


def summary(policy, building):
    return evaluate(policy, building, EvaluationSettings(stress_tests=False)).summary


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    fit_building(read(LOG, folder), FitSettings(updates=300), 0, ROLES).save(folder / "room.safetensors")
    return folder / "room.safetensors"


@pytest.fixture(scope="module")
def room(path):
    return open_environment(str(path))


@pytest.fixture(scope="module")
def expert(room):
    return trained("model_based", room, generations=40).policy


@pytest.fixture(scope="module")
def office():
    with open_environment({"id": OFFICE, "weather": CHICAGO, "period": ["07-03", "07-16"]}) as building:
        yield building


@pytest.fixture(scope="module")
def office_log(office):
    return record(office.controller("schedule"), office, DemoSettings())


def test_a_steps_outcome_is_the_row_below_in_degrees_celsius_and_kwh(tmp_path):
    history, layout = read_history(read(LOG, tmp_path))
    assert (history.days, history.steps_per_hour, layout.zones, len(history.stretches)) == (28, 2, ("room",), 4)
    assert history.heating[9:11, 0] == pytest.approx([17, 21])
    assert history.temperature[10, 0] == pytest.approx((LOG.Room[11] - 32) / 1.8)
    assert history.energy[10].tolist() == pytest.approx([LOG.Meter[11] / 2, 0, 0])
    assert np.isnan(history.temperature[7 * 48 - 1, 0]), "the next row is three months later"
    assert np.isposinf(history.cooling).all()


def test_a_finer_log_is_averaged_over_quarters_of_an_hour(tmp_path):
    fine = LOG[: 7 * 48].set_index("Time").resample("5min").bfill().reset_index()
    history = read_history(read(fine, tmp_path, missing_values=[]))[0]
    assert history.steps_per_hour == 4
    assert np.nansum(history.energy) == pytest.approx(LOG.Meter[: 7 * 48].sum() / 2, rel=1e-3)


def test_it_foretells_held_out_days_better_than_a_linear_model_and_yesterday(room):
    errors = room.fit.errors
    for figure, limit in (("error_24h_kelvin", 0.25), ("cv_rmse", 0.2)):
        assert errors[f"fit_{figure}"] < min(limit, errors[f"arx_{figure}"], errors[f"yesterday_{figure}"])


def test_the_interval_holds_the_true_saving_of_a_schedule_that_the_log_never_had(room, expert):
    played = room.play(expert, [0])
    chosen = dict(zip(LOG.Time, played.actions[:, 0], strict=True))
    really = room_log(chosen.get)
    truth, claim = 1 - true_cost(really) / true_cost(LOG), summary(expert, room)
    assert played.actions.min() >= 17
    assert 0.1 < claim["saving_interval"][0] < truth < claim["saving_interval"][1]
    assert (really.Room.shift(-1)[really.Occupied] < 1.8 * 20.5 + 32).sum() / 2 <= 3
    assert claim["cost"] < summary(room.controller("timeclock"), room)["cost"]
    assert claim["schedule_cost"] == pytest.approx(true_cost(LOG), rel=0.03)


def test_a_recovery_from_a_longer_set_back_draws_no_more_than_the_heater_can(room, expert):
    assert summary(expert, room)["peak_kw"] == pytest.approx(LOG.Meter.max(), rel=0.01)


def test_a_plant_whose_busiest_days_differ_has_power_in_hand_unless_the_fit_overstates_them(room):
    history = room.fit.history
    daily_peaks = np.arange(1, history.days + 1).repeat(history.steps_per_day)
    ratings = plant_rating(replace(history, energy=daily_peaks[:, None]), np.array([[20], [28], [30], [40]]))
    assert ratings.ravel().tolist() == [28 + (28 - 25), 31, 29, 28]


def test_a_fan_that_always_draws_its_rating_does_not_hold_back_a_gas_heater(tmp_path):
    columns = ROLES["columns"] | {"electricity": {"Fan": "kW"}, "gas": {"Meter": "kW"}}
    fit = fit_building(read(LOG.assign(Fan=1.5), tmp_path, columns=columns), FitSettings(updates=150), 0, {})
    assert fit.errors["fit_error_24h_kelvin"] < 0.25


def test_it_spends_nothing_on_comfort_that_the_logged_schedule_never_gave(tmp_path):
    log = room_log(lambda time: 21 if at_work(time) else 12)
    assert (log.Room.shift(-1)[log.Occupied] < 1.8 * 20.5 + 32).sum() / 2 > 20
    fit_building(read(log, tmp_path), FitSettings(updates=300), 0, ROLES).save(tmp_path / "late.safetensors")
    late = open_environment({"id": str(tmp_path / "late.safetensors"), "tariff": {"periods": []}})
    played = late.play(trained("model_based", late, generations=40).policy, [0])
    really = room_log(dict(zip(log.Time, played.actions[:, 0], strict=True)).get)
    assert really.Meter.sum() < 1.01 * log.Meter.sum()


def test_an_interval_by_hand():
    days, own = [date(2023, 1, 1) + timedelta(n) for n in range(365)], np.ones((2, 365))
    saving, (low, high) = saving_interval(own, own * [[0.89], [0.91]], days)
    assert saving == pytest.approx(0.1)
    assert [high - saving, saving - low] == pytest.approx([np.hypot(1.645 * 0.01 * 2**0.5, 0.02 + 0.016)] * 2)


@pytest.mark.parametrize(
    ("log", "exclude", "reason"),
    [
        (room_log(lambda time: 21 + (time.month == 7)), [], "hardly ever moved"),
        (room_log(starts=SEASONS[:1], days=10), [], "meter readings for 10 days"),
        (LOG, ["Meter"], "no power"),
    ],
)
def test_a_log_that_cannot_support_a_saving_gets_a_reason_and_a_schedule_in_its_band(imitant, log, exclude, reason):
    log.drop(columns=exclude).to_csv("log.csv", index=False)
    columns = {role: units for role, units in ROLES["columns"].items() if not units.keys() & set(exclude)}
    options = *OPTIONS[:2], "--set", f"demos.columns={columns}", "--set", "updates=4"
    result = imitant("fit", "--demos", "log.csv", "--out", "room.safetensors", *options, "--json")
    assert reason in result["no_saving_because"]
    scored = imitant("evaluate", "timeclock", "--env", "room.safetensors", "--json")
    assert reason in scored["no_saving_because"]
    assert not {"saving", "saving_interval"} & scored.keys()
    trial = pd.read_csv(result["trial_schedule"])
    times = pd.to_timedelta(trial["from"] + ":00") + pd.to_timedelta(
        7 * (trial.week - 1) + trial.day.map(lambda day: "MoTuWeThFrSaSu".index(day[:2]) // 2), "D"
    )
    setpoints = (
        trial.iloc[:, -1].set_axis(times).reindex(pd.timedelta_range(0, periods=14 * 24, freq="h"), method="ffill")
    )
    working = (setpoints.index.days % 7 < 5) & setpoints.index.components.hours.between(8, 16).to_numpy()
    assert setpoints[working].min() >= 21
    assert setpoints.max() - setpoints.min() > 3


def test_the_usual_schedule_can_be_read_from_a_fortnight_of_trials(office):
    table = office.description.timetable
    rows = slice(table.steps_per_day - table.steps_per_hour, -table.steps_per_hour)
    varied = varied_setpoints(table, 0)
    assert (varied[0] != table.heating).mean() > 0.2
    assert ((varied[0] >= table.low) & (varied[1] <= table.high) & (varied[1] >= varied[0] + 1))[table.occupied].all()
    days = table.at(rows)
    usual = usual_setpoints(varied[0][rows], varied[1][rows], days.occupied, days.clock)
    assert np.mean((usual[0] == days.heating) & (usual[1] == days.cooling), where=days.occupied) > 0.95


@pytest.mark.parametrize(
    ("log", "change", "message"),
    [
        (LOG[: 3 * 48], {}, "A fit needs 5"),
        (LOG[::4], {}, "every 120 minutes"),
        (LOG, {"zone_temperature": {}}, "role zone_temperature"),
        (LOG, {"heating_setpoint": {}}, "role of a set-point"),
        (LOG.assign(Cool=60.0), {"cooling_setpoint": {"Cool": "degF"}}, "heating_mode"),
    ],
)
def test_a_log_that_cannot_be_fitted_is_refused_with_its_cause(tmp_path, log, change, message):
    with pytest.raises(ImitantError, match=message):
        read_history(read(log, tmp_path, columns=ROLES["columns"] | change))


def test_no_file_of_another_kind_is_replaced_or_taken_for_a_building(imitant, expert, tmp_path):
    save_policy(expert, tmp_path / "policy.safetensors")
    assert "is not a fitted building" in imitant("fit", "--demos", "x", "--out", "policy.safetensors", fails=True)
    assert "is not a fitted building" in imitant("evaluate", "schedule", "--env", "policy.safetensors", fails=True)
    assert np.array_equal(load_policy("policy.safetensors").weights, expert.weights)


def test_training_copies_get_the_steps_and_rewards_that_a_score_does(room, expert):
    simulator = room.simulator(1, 0)
    simulator.firsts = np.array([0])
    simulator._start()
    explored, scored = simulator.collect(expert, 60), room.run(expert, slice(0, 60)).steps
    assert explored.observations == pytest.approx(scored.observations, abs=1e-4)
    assert explored.rewards == pytest.approx(scored.rewards, abs=1e-4)


def test_each_training_copy_pays_the_demand_charge_on_what_it_adds_to_most_of_the_logged_peak(path, room, expert):
    tariff = {
        "electricity": 0.1,
        "periods": [{"price": 0.3, "hours": [14, 19], "days": "weekdays"}],
        "demand_charge": 10,
    }
    charged = open_environment({"id": str(path), "tariff": tariff})
    rewards = []
    for building in (room, charged):
        simulator = building.simulator(2, 0)
        simulator.firsts = np.array([0])
        simulator._start()
        rewards.append(sum(simulator.collect(expert, 48).rewards.reshape(2, -1).sum(axis=1) for _ in range(2)))
    assert rewards[0] - rewards[1] == pytest.approx([10 * (1 - NEAR_PEAK) * 12] * 2, rel=1e-3)


def test_the_log_itself_serves_as_demonstrations_in_its_fitted_building(imitant, path, room):
    options = "--env", path, "--demos", path.with_name("log.csv"), "--set", "steps=3000"
    imitant("train", "gail", *options, "--out", "gail.safetensors")
    result = summary(load_policy("gail.safetensors"), room)
    assert abs(result["saving"]) < 0.02
    assert result["setpoint_changes_per_day"] < 2.5


def test_a_method_for_discrete_actions_runs_in_it(imitant, path):
    options = "--env", path, "--set", "env.discrete=true"
    imitant("train", "q_learning", *options, "--set", "steps=20000", "--out", "table.safetensors")
    learned, random = (imitant("evaluate", name, *options, "--json") for name in ("table.safetensors", "random"))
    assert learned["return_mean"] > random["return_mean"]


def test_a_recording_gives_a_building_whose_policies_fit_the_model(office, office_log, tmp_path):
    write_demonstrations(office_log, tmp_path / "log", OFFICE)
    fit_building(load_demonstrations(tmp_path / "log"), FitSettings(updates=4), 0, {}).save(tmp_path / "f.safetensors")
    fitted = open_environment(str(tmp_path / "f.safetensors"))
    office.require_fit(fitted.interface, "The fit")
    used = office_log.measurements["hvac_electricity_kwh"].sum()
    assert np.nansum(fitted.fit.history.energy[:, 0]) == pytest.approx(used, rel=0.01)
    ours, theirs = fitted.description.timetable, office.description.timetable
    hour = theirs.steps_per_hour  # The model's clock is on daylight saving time.
    assert np.array_equal(ours.occupied[hour:], theirs.occupied[:-hour])
    assert np.array_equal(ours.low[hour:][ours.occupied[hour:]], theirs.low[:-hour][theirs.occupied[:-hour]])


@given(st.integers(0, 2**32 - 1), st.floats(0.1, 30))
def test_whatever_its_weights_an_occupied_zones_setpoints_lie_in_the_band(office, office_log, seed, size):
    table, wiring = office.description.timetable, Wiring.of(office.description)
    weights = np.random.default_rng(seed).normal(0, size, (WEIGHTS, 10))
    setpoints = OptimalStart(office.interface, wiring, weights).act(office_log.observations, True)
    heating, cooling = setpoints[:, ::2], setpoints[:, 1::2]
    assert ((table.low <= heating) & (heating + 1 <= cooling + 1e-5) & (cooling <= table.high))[table.occupied].all()


@pytest.mark.parametrize("deep", [True, False])
def test_the_policy_can_be_a_timeclock(office, office_log, deep):
    clock, wiring = Timeclock(office.description, 1.5, deep), Wiring.of(office.description)
    same = OptimalStart(office.interface, wiring, timeclock_weights(wiring, clock))
    assert same.act(office_log.observations, True)[:-40] == pytest.approx(clock.actions[:-40])


def test_on_a_model_it_beats_the_timeclock_and_its_export_and_its_clone_act_alike(tmp_path):
    with open_environment({"id": OFFICE, "weather": CHICAGO, "period": ["07-10", "07-12"]}) as building:
        policy = trained("model_based", building, rounds=2, updates=60, generations=20).policy
        ours, clock = summary(policy, building), summary(building.controller("timeclock"), building)
        assert ours["cost"] < clock["cost"]
        assert ours["unmet_hours"] <= ours["schedule_unmet_hours"] + 1
        demos = record(policy, building, DemoSettings())
        clone = trained("bc", building, demos, updates=600).policy
        assert summary(clone, building)["setpoint_changes_per_day"] < ours["setpoint_changes_per_day"] + 2
    for one in (policy, clone):
        save_policy(one, tmp_path / "policy.safetensors")
        write_onnx(one := load_policy(tmp_path / "policy.safetensors"), tmp_path / "policy.onnx")
        session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
        [actions] = session.run(["actions"], {"observations": demos.observations})
        assert actions == pytest.approx(one.predict(demos.observations)[0])
        assert np.isin(actions, demos.actions).all()


def test_the_pipeline_goes_from_a_log_to_a_report_and_another_tariff_needs_no_other_fit(tmp_path):
    variant = {"name": "model_based", "method": "model_based", "task": "room"}
    content = params(tasks=["room"], logs={"room": "inputs/room.csv"}, variants=[variant])
    content["tasks"]["room"], content["demos"]["room"] = {"id": "fitted"}, ROLES
    content |= {"fit": {"room": {"updates": 150}}, "model_based": {"room": {"generations": 20, "curve_episodes": 0}}}
    project = Project(tmp_path, content)
    project.put("inputs/room.csv", LOG.to_csv(index=False))
    assert "fit@room" in project.repro()
    figures = project.metrics["room"]["model_based"]
    assert figures["saving_interval"][0] < figures["saving"] < figures["saving_interval"][1]
    assert "estimate" in project.report("room")
    assert not project.stale()
    content["tasks"]["room"]["tariff"] = {"electricity": 0.2}
    project.write(content)
    assert "controls@room" in (stale := project.stale())
    assert "fit@room" not in stale
