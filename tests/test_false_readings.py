"""Dead meters and impossible values are missing readings, and a fit loses only the readings that are missing."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from imitant import ImitantError, load_demonstrations
from imitant.buildings.fitted.from_log import read_history
from imitant.buildings.logs.roles import quantities
from imitant.datasets.importers.loading import read_fit_log
from imitant.datasets.importers.settings import DemoSettings

ROLES = {
    "zone_temperature": {"Zone": "degC"},
    "heating_setpoint": {"Heat": "degC"},
    "cooling_setpoint": {"Cool": "degC"},
    "outdoor_temperature": {"OAT": "degC"},
    "electricity": {"Chiller": "kW"},
    "gas": {"Boiler": "kW"},
}


@cache
def simulate_year(seed=0, shutdown=(), vary_setpoints=False):
    """Return an hourly log of a zone with a boiler and a chiller, which are off on the `shutdown` days of the year."""
    rng, times = np.random.default_rng(seed), pd.date_range("2023-01-01", periods=365 * 24, freq="h", name="Time")
    days = np.arange(len(times)) / 24
    outdoor = 12 - 13 * np.cos((days - 20) / 58.1) - 4 * np.cos((days - 0.125) * 2 * np.pi)
    outdoor += np.interp(days, np.arange(366), rng.normal(0, 3, 366))
    is_open = (times.day_of_week < 5) & (times.hour >= 7) & (times.hour < 18)
    offsets = rng.uniform(-1.5, 1.5, len(times) // 6).repeat(6) * vary_setpoints
    heating, cooling = np.where(is_open, 21, 17) + offsets, np.where(is_open, 24, 28) + offsets
    air, mass, heat, rows = 20.0, 20.0, 0.0, []
    for day, ambient, low, high in zip(days.tolist(), outdoor.tolist(), heating, cooling, strict=True):
        rows.append((air, low, high, ambient, max(-heat, 0) / 3, max(heat, 0)))
        free = air + 0.06 * (ambient - air) + 0.3 * (mass - air) + 0.3
        heat = 0.0 if int(day) in shutdown else 4 * (min(max(free, low), high) - free)
        air, mass = free + heat / 4, mass + 0.05 * (air - mass)
    log = pd.DataFrame(rows, times, ["Zone", "Heat", "Cool", "OAT", "Chiller", "Boiler"])
    return log.assign(Zone=log.Zone + rng.normal(0, 0.1, len(log))).round(2)


YEAR = simulate_year()
MONTH = YEAR[: 28 * 24]


@pytest.fixture
def read_log(tmp_path):
    def read(log, roles=None, **settings):
        log.to_csv(tmp_path / "log.csv")
        return read_fit_log(tmp_path / "log.csv", DemoSettings.parse({"columns": ROLES | (roles or {})} | settings))

    return read


def overwrite_days(log, column, first_day, day_count, value):
    log = log.copy()
    log.iloc[24 * first_day : 24 * (first_day + day_count), log.columns.get_loc(column)] = value
    return log


def get_missing_days(demos, name):
    """Return the indices of the days on which a column has no reading."""
    return np.flatnonzero(np.isnan(demos.named_columns()[name]).reshape(-1, 24).all(axis=1)).tolist()


@pytest.mark.parametrize(("seed", "vary_setpoints"), [(0, True), (1, True), (2, False)])
def test_idle_seasons_and_shutdowns_are_not_outages(read_log, seed, vary_setpoints):
    shutdown = (*range(30, 37), *range(200, 210), *range(357, 365))
    assert read_log(simulate_year(seed, shutdown, vary_setpoints)).notes == ()


@pytest.mark.parametrize(
    ("column", "first_day", "day_count", "value", "vary_setpoints"),
    [
        ("Boiler", 10, 3, 0, True),
        ("Boiler", 0, 60, 0, False),
        ("Boiler", 40, 10, 0.31, False),
        ("Chiller", 190, 21, 0, True),
    ],
)
def test_dead_meter_loses_only_its_own_readings(read_log, column, first_day, day_count, value, vary_setpoints):
    log = simulate_year(vary_setpoints=vary_setpoints)
    demos = read_log(overwrite_days(log, column, first_day, day_count, value))
    assert len(demos) == len(log)
    missing, outage = set(get_missing_days(demos, column.lower())), set(range(first_day, first_day + day_count))
    assert outage <= missing <= {*range(first_day - 3, first_day + day_count + 3)}
    assert not log[column].to_numpy().reshape(-1, 24)[list(missing - outage)].any()
    assert f"of {column} as missing: a dead meter" in demos.notes[0]
    assert np.isnan(read_history(demos)[0].energy[:-1]).any(axis=0).sum() == 1


def test_meter_that_dies_in_its_idle_season_is_missing_once_the_plant_runs(read_log):
    missing = get_missing_days(read_log(overwrite_days(YEAR, "Boiler", 150, 215, 0)), "boiler")
    assert set(range(320, 364)) <= set(missing)
    assert not set(range(170, 240)) & set(missing)


def test_cycling_plant_frozen_at_full_power_is_dead_but_a_constant_fan_is_not(read_log):
    staged = MONTH.assign(Boiler=(MONTH.Boiler / 4).round() * 4, Chiller=(MONTH.Heat > 20) * 2.0)
    log = overwrite_days(overwrite_days(staged, "Boiler", 10, 5, staged.Boiler.max()), "Chiller", 20, 4, 2.0)
    demos = read_log(log)
    assert get_missing_days(demos, "boiler") == list(range(10, 15))
    assert get_missing_days(demos, "chiller") == []


def test_standby_power_on_idle_days_is_not_an_outage_but_is_one_in_winter(read_log):
    log = YEAR.assign(Chiller=(YEAR.Chiller + YEAR.Boiler / 3 + 0.05).round(2), Boiler=0.0)
    assert read_log(log).notes == ()
    assert get_missing_days(read_log(overwrite_days(log, "Chiller", 10, 5, 0.05)), "chiller") == list(range(10, 15))


def test_alternating_boilers_are_not_outages(read_log):
    is_lead = YEAR.index.month != 2
    log = YEAR.assign(Boiler=YEAR.Boiler * is_lead, Spare=YEAR.Boiler * ~is_lead)
    assert read_log(log, {"gas": {"Boiler": "kW", "Spare": "kW"}}).notes == ()


def test_running_total_may_rest_in_summer_but_not_in_winter(read_log):
    roles = {"gas": {"Boiler": "cumulative kWh"}}
    assert read_log(YEAR.assign(Boiler=YEAR.Boiler.cumsum() + 1000), roles).notes == ()
    dead = overwrite_days(YEAR, "Boiler", 10, 5, 0)
    assert get_missing_days(read_log(dead.assign(Boiler=dead.Boiler.cumsum()), roles), "boiler") == list(range(10, 15))


def test_running_total_that_drops_out_or_stalls_gives_no_spike(read_log):
    total = MONTH.Boiler.cumsum() + 5000
    total.iloc[100], total.iloc[300:320] = 0, total.iloc[299]
    watts = quantities(read_log(MONTH.assign(Boiler=total), {"gas": {"Boiler": "cumulative kWh"}}))["gas"]["boiler"]
    assert np.flatnonzero(np.isnan(watts)).tolist() == [0, 100, 101, *range(300, 321)]
    np.testing.assert_allclose(watts[np.isfinite(watts)], 1000 * MONTH.Boiler[np.isfinite(watts)], atol=2)


def test_dead_meter_is_reported_for_training_and_kept_on_request(read_log, tmp_path):
    log = overwrite_days(MONTH, "Boiler", 18, 10, 0)
    assert read_log(log, missing_values=[]).notes == ()
    demos = load_demonstrations(tmp_path / "log.csv", actions=["Heat"], columns=ROLES)
    assert "a dead meter, which read 0 for 10 days" in demos.notes[0]
    assert demos.timestamps.max() < np.datetime64("2023-01-19")


@pytest.mark.parametrize(
    ("column", "code"),
    [
        *(("Zone", code) for code in (-127, -3.4e38, 1e308, 0, 85, 45)),
        *(("OAT", code) for code in (-127, 850)),
        *(("Cool", code) for code in (0, 255)),
        ("Heat", 0),
    ],
)
def test_impossible_value_is_filled_like_an_empty_cell(read_log, column, code):
    expected = MONTH[column].mask(np.isin(np.arange(len(MONTH)), (100, 300)))
    demos = read_log(MONTH.assign(**{column: expected.fillna(code)}))
    np.testing.assert_allclose(demos.named_columns()[column.lower()], expected.ffill(), rtol=1e-6)
    assert f"Took 2 readings of {column} as missing" in demos.notes[0]


@pytest.mark.parametrize("code", [-50, 1e7, np.nan])
def test_missing_meter_reading_is_not_filled_in_a_fit(read_log, code):
    expected = MONTH.Boiler.mask(np.arange(len(MONTH)) == 100)
    demos = read_log(MONTH.assign(Boiler=expected.fillna(code)))
    np.testing.assert_allclose(demos.named_columns()["boiler"], expected, rtol=1e-6)


def test_frequent_error_code_is_missing_but_wrong_unit_is_refused(read_log):
    assert len(read_log(overwrite_days(MONTH, "Zone", 5, 10, 85))) == 18 * 24
    with pytest.raises(ImitantError, match="implausible for outdoor_temperature"):
        read_log(YEAR.assign(OAT=(1.8 * YEAR.OAT + 32).round()))


def test_outdoor_temperature_may_pass_through_zero(read_log):
    assert (MONTH.OAT.round() == 0).any()
    assert read_log(MONTH.assign(OAT=MONTH.OAT.round())).notes == ()


@pytest.mark.parametrize("actions", [None, ["Heat"], ["Valve"]])
def test_column_without_a_role_drops_no_rows_from_a_fit(read_log, actions):
    unused = MONTH.Zone.where(MONTH.index.day > 14)
    log = MONTH.assign(CO2=unused, Valve=unused, reward=unused, Alarm=["4..2", 7] * (len(MONTH) // 2))
    history, _ = read_history(read_log(log, actions=actions))
    np.testing.assert_array_equal(history.cooling[:, 0], MONTH.Cool)


@pytest.mark.parametrize(
    ("unit", "full_load"),
    [("s at 20 kW", 3600), ("min at 20000 W", 60), ("hours at 68.2428 kBtu/h", 1), ("% at 20 kW", 100)],
)
def test_run_time_with_a_rated_power_is_energy(read_log, unit, full_load):
    demos = read_log(MONTH.assign(Boiler=MONTH.Boiler / 20 * full_load), {"gas": {"Boiler": unit}})
    np.testing.assert_allclose(quantities(demos)["gas"]["boiler"], 1000 * MONTH.Boiler, rtol=1e-5)


@pytest.mark.parametrize(
    ("unit", "message"),
    [("s", "as in 's at 12 kW'"), (None, "as in 's at 12 kW'"), ("min at 20 kW", "longer than the interval")],
)
def test_run_time_without_a_rated_power_or_in_the_wrong_unit_is_refused(read_log, unit, message):
    with pytest.raises(ImitantError, match=message):
        read_log(MONTH.assign(Boiler=MONTH.Boiler * 180), {"gas": {"Boiler": unit}})
