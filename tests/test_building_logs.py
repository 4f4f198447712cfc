"""A building's trends in each layout and spelling, their roles and units, and a policy that knows the time."""

from datetime import datetime

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from imitant import ImitantError, load_demonstrations, load_policy
from imitant.buildings.logs.roles import quantities
from imitant.core.settings import read_yaml
from imitant.datasets.importers.settings import DemoSettings
from imitant.datasets.recording import record
from imitant.datasets.split import split
from imitant.datasets.store import read_store, write_demonstrations
from imitant.policies.onnx_export import write_onnx
from imitant.policies.storage import save_policy
from imitant.tasks import open_environment
from imitant.training.method import choose_method
from tests.support import FIVE_ZONE, trained


def room(times, choose=None):
    """A heated room under a timeclock, or under `choose`."""
    rng, zone, power, rows = np.random.default_rng(0), 17.0, 0.0, []
    for step, time in enumerate(times):
        outdoor = 3 + 4 * np.sin(step / 7.6) + rng.normal(0, 0.3)
        setpoint = (
            choose([zone, outdoor, power], time) if choose else 21 if time.weekday() < 5 and 7 <= time.hour < 18 else 16
        )
        rows.append([zone, outdoor, power, setpoint])
        power = np.clip((setpoint - zone + 0.08 * (zone - outdoor)) / 0.25, 0, 12)
        zone += 0.25 * power - 0.08 * (zone - outdoor) + rng.normal(0, 0.05)
    return pd.DataFrame(rows, times.rename("Time"), ["Zone", "Outdoor", "kW", "Setpoint"]).round(2)


# Over the night in which the clock was set back.
ZONED = room(pd.date_range("2024-10-29", periods=8 * 48, freq="30min", tz="America/Chicago"))
WEEK = room(pd.date_range("2024-01-15", periods=7 * 48, freq="30min"))


@pytest.fixture
def load(tmp_path):
    def run(log, **settings):
        (tmp_path / "log.csv").write_text(log if isinstance(log, str) else log.to_csv())
        return load_demonstrations(tmp_path / "log.csv", **{"actions": ["Setpoint"]} | settings)

    return run


def assert_same(demos, log):
    for name in ("Zone", "Outdoor", "kW", "Setpoint"):
        np.testing.assert_allclose(demos.named_columns()[name.lower()], log[name], rtol=1e-6)
    np.testing.assert_array_equal(demos.timestamps, log.index.tz_localize(None))
    assert demos.segment_lengths.tolist() == [len(log)]


def spelled(log, form):
    return log.set_axis(log.index.strftime(form))


def changes(column):
    return column[column.diff() != 0]


def folder_of_points(path):
    path.mkdir()
    forms = {"Zone": "%d-%b-%y %I:%M:%S %p %Z", "Outdoor": "%m/%d/%Y %H:%M", "kW": "%Y-%m-%dT%H:%M%z"}
    for name, form in forms.items():
        spelled(ZONED[name], form).rename("Value").to_frame().assign(Status="{ok}").to_csv(path / f"{name}.csv")
    changes(ZONED.Setpoint).tz_convert("UTC")[::-1].rename("Present value").to_csv(path / "Setpoint.csv", sep=";")


def monthly_exports(path):
    path.mkdir()
    ZONED[:200].to_csv(path / "october.csv")
    ZONED[150:].to_csv(path / "november.csv")


def workbook(path):
    with path.open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as writer:
        pd.DataFrame({"Exported by": ["Ana"]}).to_excel(writer, sheet_name="Notes")
        ZONED.tz_localize(None).to_excel(writer, sheet_name="Trends", startrow=2, startcol=1)


LAYOUTS = {
    "offsets": ZONED.to_csv,
    "short offsets": lambda path: path.write_text(ZONED.to_csv().replace("-05:00", "-05").replace("-06:00", "-06")),
    "no offsets": ZONED.tz_localize(None).to_csv,
    "zone names": spelled(ZONED, "%b %d, %Y %I:%M %p %Z").to_csv,
    "newest first": ZONED[::-1].to_csv,
    "newest first without offsets": ZONED[::-1].tz_localize(None).to_csv,
    "unsorted": ZONED.sample(frac=1, random_state=0).to_csv,
    "overlapping exports": pd.concat([ZONED[:300], ZONED[100:]]).tz_localize(None).to_csv,
    "date and time apart": spelled(ZONED, "%d.%m.%Y").rename_axis("Date").assign(Time=ZONED.index.time).to_csv,
    "long": ZONED.melt(var_name="Point", value_name="Value", ignore_index=False).to_csv,
    "set-point on change": ZONED.assign(Setpoint=changes(ZONED.Setpoint)).to_csv,
    "each with its own times": lambda path: pd.concat(
        [changes(ZONED[name]).reset_index() if name == "Setpoint" else ZONED[name].reset_index() for name in ZONED],
        axis=1,
    ).to_csv(path, index=False),
    "exports end to end": lambda path: path.write_text(f"{ZONED[:99].to_csv()}End of report\n{ZONED[90:].to_csv()}"),
    "Java's dates": spelled(ZONED, "%a %b %d %H:%M:%S %Z %Y").to_csv,
    "a city after the offset": lambda path: path.write_text(ZONED.to_csv().replace(":00,", ":00 Chicago,")),
    "long, in other words": ZONED.melt(var_name="Datenpunkt", value_name="Messwert", ignore_index=False).to_csv,
    "folder of points": folder_of_points,
    "monthly exports": monthly_exports,
    "workbook": workbook,
    "Parquet": lambda path: ZONED.reset_index().to_parquet(path),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_steps_through_a_change_of_the_clock(tmp_path, layout):
    LAYOUTS[layout](tmp_path / "log")
    assert_same(load_demonstrations(tmp_path / "log", actions=["Setpoint"]), ZONED)


def test_an_hour_that_comes_twice_is_two_steps_and_one_that_is_skipped_is_no_gap(load):
    assert len(load(ZONED, resample="1h")) == len(ZONED) // 2
    spring = room(pd.date_range("2024-03-30", periods=96, freq="30min", tz="Europe/Madrid"))
    assert_same(load(spring), spring)
    assert_same(load(spring.tz_convert("UTC").tz_localize(None), utc=True, timezone="Europe/Madrid"), spring)


def test_energyplus_ends_its_days_at_24(load):
    demos = load("Date/Time,Zone [C](Hourly),Setpoint\n 12/30  23:00:00,20.5,21\n 12/30  24:00:00,20.1,16\n", year=2023)
    assert demos.timestamps.tolist() == [datetime(2023, 12, 30, 23), datetime(2023, 12, 31)]


def test_what_is_ambiguous_is_refused_with_its_cause(load, tmp_path):
    with pytest.raises(ImitantError, match="row 2 and row 338 are both for 2024-01-15 00:00:00, and differ"):
        load(pd.concat([WEEK, WEEK + 1]))
    (folder := tmp_path / "points").mkdir()
    WEEK.Zone.tz_localize("UTC").to_csv(folder / "Zone.csv")
    WEEK.Setpoint.to_csv(folder / "Setpoint.csv")
    with pytest.raises(ImitantError, match=r"in UTC and others state no zone.*demos.timezone"):
        load_demonstrations(folder, actions=["Setpoint"])


def test_no_row_has_a_reading_from_after_its_action(tmp_path):
    """Each value is the second at which it was logged."""
    rng = np.random.default_rng(0)
    points = {"Quick": np.arange(0, 9e4, 60) + 13, "Slow": np.arange(0, 9e4, 300) + rng.integers(20, size=300)}
    points["Setpoint"] = np.arange(0, 9e4, 3000) + rng.integers(2000, size=30)
    for name, seconds in points.items():
        pd.Series(seconds, pd.to_datetime(1.7e9 + seconds, unit="s"), name="Value").to_csv(tmp_path / f"{name}.csv")
    demos = load_demonstrations(tmp_path, actions=["Setpoint"])
    changed = np.flatnonzero(np.diff(demos.actions[:, 0])) + 1
    assert demos.actions[changed, 0].tolist() == points["Setpoint"][1:].tolist()
    assert (demos.observations[changed] <= demos.actions[changed]).all()
    assert (demos.observations[changed] > demos.actions[changed] - 620).all()


def with_zone(rows, value):
    log = WEEK.astype({"Zone": object})
    log.iloc[rows, 0] = value
    return log


@pytest.mark.parametrize("value", [-999, 32767, None, "No Data", "Comm Fail"])
def test_short_holes_are_filled_and_long_ones_cut(load, value):
    demos = load(with_zone([10, 11, *range(100, 200)], value))
    assert demos.segment_lengths.tolist() == [100, 136]
    assert demos.observations[9:12, 0].tolist() == pytest.approx([WEEK.Zone.iloc[9]] * 3)
    assert "Zone 100" in demos.notes[-1]
    assert demos.coverage[0] == {
        **{"name": "Zone", "readings": 234, "filled": 2, "lost": 100},
        "spans": [["2024-01-15T00:00", "2024-01-17T01:30"], ["2024-01-19T04:00", "2024-01-21T23:30"]],
    }


def test_a_stuck_sensor_is_a_hole_and_plant_at_rest_is_not(load):
    assert load(with_zone(range(100, 200), 19.37)).segment_lengths.tolist() == [101, 136]
    assert len(load(with_zone(range(100, 200), 19.37), missing_values=[])) == len(WEEK)
    power = (WEEK.kW * 100).mask(WEEK.index.day == 17, 0).mask(WEEK.index.hour == 9, 999)
    np.testing.assert_allclose(load(WEEK.assign(kW=power)).observations[:, 2], power, rtol=1e-6)


def test_a_point_that_covers_almost_nothing_does_not_cost_the_rest(load):
    demos = load(WEEK.assign(Trial=WEEK.Zone[:9]))
    assert_same(demos, WEEK)
    assert "Left out Trial" in demos.notes[0]


IMPERIAL = pd.DataFrame(
    {"Zone": WEEK.Zone * 1.8 + 32, "OAT": WEEK.Outdoor * 1.8 + 32, "Meter": 500 + WEEK.kW.cumsum() / 2}
).assign(Setpoint=(WEEK.Setpoint * 1.8 + 32) * 10)
REWARD = {"power": ["Meter"], "temperature": ["Zone"], "comfort": [20, 23.5]}


def test_the_proposed_roles_give_physical_quantities_that_outlast_the_store(load, imitant, tmp_path):
    load(IMPERIAL)
    proposed = read_yaml(
        imitant("inspect", "log.csv", "--set", "demos.actions=[Setpoint]", "--json")["proposed_settings"]
    )
    write_demonstrations(load(IMPERIAL, observations=["Zone", "OAT"], **proposed), tmp_path / "store")
    found = quantities(read_store(tmp_path / "store"))
    np.testing.assert_allclose(found["zone_temperature"]["zone"], WEEK.Zone, atol=1e-4)
    np.testing.assert_allclose(found["outdoor_temperature"]["oat"], WEEK.Outdoor, atol=1e-4)
    np.testing.assert_allclose(found["setpoint"]["setpoint"], WEEK.Setpoint, atol=1e-4)
    np.testing.assert_allclose(found["electricity"]["meter"][1:], 1000 * WEEK.kW[1:], atol=1e-4)


def test_energy_of_an_interval_is_summed_over_a_longer_step(load):
    demos = load(WEEK.assign(kW=WEEK.kW / 2), resample="1h", columns={"electricity": {"kW": "kWh"}})
    expected = 1000 * WEEK.kW.to_numpy()[1:-1].reshape(-1, 2).mean(axis=1)
    np.testing.assert_allclose(quantities(demos)["electricity"]["kw"][1:], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("zone", "meter", "message"),
    [
        (None, "cumulative kWh", "The unit of Zone is not known"),
        ("degC", "cumulative kWh", "Zone runs from .* implausible for zone_temperature in °C"),
        ("degF", "kWh", "it only ever rises"),
        ("kW", "kWh", "'kW' is not a unit for this role"),
    ],
)
def test_no_comfort_band_or_price_meets_a_doubtful_unit(load, zone, meter, message):
    with pytest.raises(ImitantError, match=message):
        load(
            IMPERIAL, compute_reward=REWARD, columns={"zone_temperature": {"Z*": zone}, "electricity": {"Meter": meter}}
        )


def test_units_in_headers_give_the_reward_of_a_metric_log(load):
    metric = WEEK.rename(columns={"Zone": "Zone [°C]", "kW": "Meter (kW)"})
    imperial = WEEK.assign(Zone=IMPERIAL.Zone, kW=WEEK.kW * 1000).rename(
        columns={"Zone": "Zone (°F)", "kW": "Meter (W)"}
    )
    expected = -0.5 * (0.1 * WEEK.kW + (20 - WEEK.Zone).clip(0)).to_numpy()
    for log in (metric, imperial):
        np.testing.assert_allclose(load(log, compute_reward=REWARD).rewards[:-1], expected[1:], atol=1e-5)


def test_a_buildings_log_gets_a_buildings_defaults(load):
    demos = load(WEEK.assign(Feedback=WEEK.Setpoint.shift(fill_value=16)))
    assert (demos.interface.hidden_names, demos.interface.exogenous_names) == (("feedback",), ("outdoor",))
    assert choose_method("diffuser", {}, None, log=demos).settings.lookahead == 16


def test_a_status_beside_its_command_is_named_and_stops_nothing(load, imitant):
    assert load(WEEK.assign(Status=WEEK.Setpoint), observations=["Zone", "Status"]).interface.hidden_names == ()
    assert load(WEEK.assign(Status=WEEK.Setpoint)).interface.hidden_names == ("status",)
    findings = imitant("inspect", "log.csv", "--set", "demos.actions=[Setpoint]", "--json")["findings"]
    assert [(finding["code"], "status" in finding["message"]) for finding in findings] == [("echo", True)]


def test_a_recorded_building_has_its_roles(tmp_path):
    with open_environment({"id": FIVE_ZONE, "period": ["07-01", "07-01"]}) as building:
        recorded = record(building.controller("rule"), building, DemoSettings())
    write_demonstrations(recorded, tmp_path)
    found = quantities(load_demonstrations(tmp_path))
    assert [role for role in found if not found[role]] == ["setpoint", "heating_mode"]
    [watts] = found["electricity"].values()
    np.testing.assert_allclose(watts[1:], 4000 * recorded.measurements["hvac_electricity_kwh"][:-1])


def test_whole_days_from_all_over_the_log_are_held_out(load):
    parts = split(load(room(pd.date_range("2024-01-01", periods=30 * 48, freq="30min")), episodes_by="week"), 0.2)
    training, held_out = (pd.DatetimeIndex(part.timestamps).day for part in parts)
    assert held_out.value_counts().tolist() == [48] * 6
    assert not set(training) & set(held_out)
    assert set((held_out - 1) // 10) == {0, 1, 2}


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clock")
    room(pd.date_range("2024-01-01", periods=28 * 48, freq="30min")).to_csv(folder / "log.csv")
    demos = load_demonstrations(folder / "log.csv", actions=["Setpoint"])
    save_policy(trained("bc", None, demos).policy, folder / "policy")
    return folder


def test_a_policy_from_a_log_keeps_its_schedule_in_closed_loop(learned):
    policy, times = load_policy(learned / "policy"), pd.date_range("2024-02-05", periods=7 * 48, freq="30min")
    played = room(times, lambda seen, time: policy.predict(seen, time=time)[0][0])
    assert (played.Setpoint == room(times).Setpoint).mean() > 0.98
    assert (played.Setpoint[room(times).Setpoint == 21] == 21).mean() > 0.95


def test_the_time_is_local_however_it_is_given_and_is_required(learned):
    policy, seen = load_policy(learned / "policy"), [16, 3, 4]
    morning = pd.Timestamp("2024-02-06 07:00", tz="Asia/Tokyo")
    for time in (morning, pd.Series([morning]), "2024-02-06T07:00+09:00", np.datetime64("2024-02-06T07:00")):
        assert policy.predict(seen, time=time)[0] == 21
    assert policy.predict([seen] * 2, time=["2024-02-06 06:00", "2024-02-10 09:00"])[0].tolist() == [[16], [16]]
    for time, message in ((None, "needs the local time"), (7, "not a local date"), (pd.NaT, "not a local date")):
        with pytest.raises(ImitantError, match=message):
            policy.predict(seen, time=time)


def test_onnx_takes_the_time_in_seconds(learned):
    write_onnx(policy := load_policy(learned / "policy"), learned / "policy.onnx")
    seen, times = WEEK.to_numpy(np.float32)[:, :3], WEEK.index.to_numpy("M8[s]")
    session = onnxruntime.InferenceSession(learned / "policy.onnx")
    actions = session.run(["actions"], {"observations": seen, "time": times.astype(np.int64)})[0]
    np.testing.assert_array_equal(actions, policy.predict(seen, time=times)[0])


def test_the_diffuser_sees_the_clock_too(load):
    columns = {"zone_temperature": {"Zone": "°C"}}
    demos = load(WEEK, compute_reward=REWARD | {"power": ["kW"]}, columns=columns, episodes_by="day")
    training = trained("diffuser", None, demos, updates=2, widths=[8])
    assert training.policy.predict([16, 3, 4], time="2024-02-06 07:00")[0].shape == (1,)
    assert training.ablate()


def test_evaluation_against_a_log_needs_no_environment_and_gives_counts_and_degrees(learned, imitant, tmp_path):
    held_out = imitant("evaluate", learned / "policy", "--demos", learned / "log.csv", "--json")
    assert 5 * 47 < held_out["steps"] < 6 * 48
    # Another export: other columns, in another order, and two degrees warmer by day.
    WEEK.assign(Fan="On", Setpoint=WEEK.Setpoint.replace(21, 23)).iloc[:, ::-1].to_csv(tmp_path / "new.csv")
    result = imitant("evaluate", learned / "policy", "--demos", "new.csv", "--set", "demos.held_out=0", "--json")
    assert [result[key] for key in ("steps", "steps_matched", "changes", "changes_matched")] == [335, 225, 10, 5]
    assert result["errors"] == [{"action": "setpoint", "unit": None, "mean": pytest.approx(220 / 335), "on_changes": 1}]
    assert "--demos" in imitant("evaluate", learned / "policy", fails=True)


def test_states_of_another_export_get_the_policys_numbers(load, imitant, tmp_path):
    modes = np.select([WEEK.Zone < 17, WEEK.Zone < 20], ["Heat", "Auto"], "Vent")
    save_policy(
        trained("bc", None, load(WEEK.assign(Mode=modes), actions=["Mode"]), updates=300).policy, tmp_path / "p"
    )
    WEEK.assign(Mode=modes)[modes != "Auto"].to_csv(tmp_path / "new.csv")
    assert imitant("evaluate", "p", "--demos", "new.csv", "--json")["agreement"] > 0.95


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M", "%d.%m.%Y %H:%M"])
def test_readings_that_run_through_midnight_say_whether_the_day_comes_first(load, form):
    early = WEEK.set_axis(WEEK.index - pd.Timedelta(days=13))
    assert np.array_equal(load(early.to_csv(date_format=form)).timestamps, early.index)


def test_totals_below_a_log_are_no_readings(load):
    demos = load(WEEK.to_csv() + "Total,6000,900,1200,5800\nAverage:,18,3,4,17\n")
    assert np.array_equal(demos.observations, load(WEEK).observations)


@pytest.mark.parametrize("minutes", [10, 30, 60])
@pytest.mark.parametrize("unit", ["kWh", "coming kWh"])
@pytest.mark.parametrize("resample", [None, "1h"])
def test_a_meter_keeps_its_energy_on_any_step(tmp_path, minutes, unit, resample):
    times = pd.date_range(WEEK.index[0], WEEK.index[-1], freq=f"{minutes}min", name="Time")
    kilowatts = np.random.default_rng(0).uniform(5.9, 6.1, len(times))
    pd.Series(kilowatts * minutes / 60, times, name="Meter").to_csv(tmp_path / "Meter.csv")
    WEEK.drop(columns="kW").to_csv(tmp_path / "room.csv")
    roles = {"electricity": {"Meter": unit}}
    demos = load_demonstrations(tmp_path, actions=["Setpoint"], columns=roles, resample=resample)
    assert np.nanmean(quantities(demos)["electricity"]["meter"]) == pytest.approx(6000, rel=0.01)
