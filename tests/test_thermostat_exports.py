"""Exports of ecobee and Home Assistant, monthly files, and numbers with spaces between their thousands."""

import numpy as np
import pandas as pd
import pytest

from imitant import ImitantError, load_demonstrations
from imitant.buildings.fitted.from_log import read_history
from imitant.buildings.logs.proposal import propose
from imitant.core.settings import read_yaml
from imitant.datasets.importers.loading import read_fit_log
from imitant.datasets.importers.settings import DemoSettings

TIMES = pd.date_range("2024-01-01", periods=6 * 96, freq="15min")
RNG = np.random.default_rng(0)
ZONE, OUTDOOR = RNG.normal(21, 0.4, len(TIMES)).round(1), RNG.normal(3, 2, len(TIMES)).round(1)
SETPOINT = np.where((TIMES.hour >= 6) & (TIMES.hour < 22), 21, 18)


def get_proposed_columns(path, **settings):
    return read_yaml(propose(load_demonstrations(path, **settings)))["columns"]


def format_ecobee_report(rows):
    columns = {
        "Date": TIMES.strftime("%Y-%m-%d"),
        "Time": TIMES.strftime("%H:%M:%S"),
        "System Setting": np.where(TIMES.day == 3, "off", "heat"),
        "System Mode": np.where(SETPOINT > 20, "heatStage1On", "heatOff"),
        "Calendar Event": np.where(TIMES.day == 2, "hold", ""),
        "Program Mode": np.select([SETPOINT < 20, TIMES.hour == 12], ["Sleep", "Away"], "Home"),
        "Cool Set Temp (C)": 26,
        "Heat Set Temp (C)": SETPOINT,
        "Current Temp (C)": ZONE,
        "Outdoor Temp (C)": OUTDOOR,
        "Heat Stage 1 (sec)": np.where(SETPOINT > 20, 450, 0),
        "Thermostat Temperature (C)": ZONE + 1,
        "Living Room (C)": ZONE - 1,
    }
    header, *lines = pd.DataFrame(columns)[rows].to_csv(index=False).splitlines()
    titles = f"#,Thermostat,name,Home\n#,Start,date,{TIMES[rows][0]:%Y-%m-%d}\n\n"
    return f"{titles}{header}\n" + "".join(f"{line},\n" for line in lines)


@pytest.mark.parametrize("parts", [[slice(None)], [slice(300), slice(300, None)]])
def test_ecobee_report_is_fitted_with_the_proposed_roles(tmp_path, parts):
    (path := tmp_path / "report.csv").write_text("".join(map(format_ecobee_report, parts)))
    demos = load_demonstrations(path, actions=["Heat Set Temp (C)"])
    assert len(demos) == len(TIMES)
    assert '"Heat Stage 1 (sec)": "s at ? kW"' in propose(demos)
    columns = read_yaml(propose(demos))["columns"]
    assert {role: list(names) for role, names in columns.items()} == {
        "zone_temperature": ["Current Temp (C)"],
        "heating_setpoint": ["Heat Set Temp (C)"],
        "cooling_setpoint": ["Cool Set Temp (C)"],
        "outdoor_temperature": ["Outdoor Temp (C)"],
        "occupancy": ["Program Mode"],
        "heating_mode": ["System Setting"],
    }
    settings = DemoSettings.parse({"columns": columns | {"gas": {"Heat Stage 1": "s at 16 kW"}}})
    history, _ = read_history(read_fit_log(path, settings))
    np.testing.assert_array_equal(history.heating[:, 0], np.where(TIMES.day == 3, -np.inf, SETPOINT))
    assert np.isinf(history.cooling).all()
    np.testing.assert_allclose(history.energy[:-1, 1], np.where(SETPOINT > 20, 2, 0)[1:])


def build_entity_history(entity, states, **attributes):
    """Return the rows in which an entity's state or an attribute changes."""
    rows = pd.DataFrame({"state": states, **attributes}, range(len(TIMES)))
    changed = (rows.fillna(-1) != rows.fillna(-1).shift()).any(axis=1)
    rows.insert(1, "last_changed", TIMES.strftime("%Y-%m-%dT%H:%M:%S.000Z"))
    rows.insert(0, "entity_id", entity)
    return rows[changed]


def test_home_assistant_history_is_fitted_with_the_proposed_roles(tmp_path):
    mode = np.select([TIMES.day == 2, TIMES.day == 3], ["off", "heat_cool"], "heat")
    watts = np.where(SETPOINT > 20, RNG.uniform(500, 2000, len(TIMES)).round(1), 0)
    entities = [
        build_entity_history(
            f"climate.{name}",
            mode,
            current_temperature=ZONE - offset,
            hvac_action=np.where(watts, "heating", "idle"),
            target_temp_high=np.where(mode == "heat_cool", 25, np.nan),
            target_temp_low=np.where(mode == "heat_cool", 19, np.nan),
            temperature=np.where(mode == "heat", SETPOINT - offset, np.nan),
        )
        for name, offset in (("hall", 0), ("loft", 2))
    ]
    entities += [build_entity_history("sensor.outdoor_temperature", OUTDOOR)]
    entities += [build_entity_history("sensor.heat_pump_power", watts)]
    pd.concat(entities).to_csv(path := tmp_path / "history.csv", index=False)
    columns = get_proposed_columns(path, actions=["climate.hall"], timezone="UTC")
    assert {role: sorted(names) for role, names in columns.items()} == {
        "zone_temperature": ["climate.hall current_temperature", "climate.loft current_temperature"],
        "heating_setpoint": ["climate.hall target_temp_low", "climate.loft target_temp_low"],
        "cooling_setpoint": ["climate.hall target_temp_high", "climate.loft target_temp_high"],
        "setpoint": ["climate.hall temperature", "climate.loft temperature"],
        "outdoor_temperature": ["sensor.outdoor_temperature"],
        "heating_mode": ["climate.hall", "climate.loft"],
        "electricity": ["sensor.heat_pump_power"],
    }
    history, _ = read_history(read_fit_log(path, DemoSettings.parse({"columns": columns, "timezone": "UTC"})))
    expected = np.select([mode == "off", mode == "heat_cool"], [-np.inf, 19], SETPOINT - 2)
    np.testing.assert_array_equal(history.heating[:, 1], expected)
    np.testing.assert_array_equal(history.cooling[:, 0], np.where(mode == "heat_cool", 25, np.inf))
    np.testing.assert_allclose(history.energy[:-1, 0], watts[1:] / 4000, rtol=1e-5)


def test_attribute_of_a_single_entity_needs_no_prefix(tmp_path):
    hall = build_entity_history("climate.hall", "heat", current_temperature=ZONE, temperature=SETPOINT)
    outdoor = build_entity_history("sensor.outdoor", np.where(np.arange(len(TIMES)) == 9, "unavailable", OUTDOOR))
    pd.concat([hall, outdoor]).to_csv(tmp_path / "history.csv", index=False)
    demos = load_demonstrations(tmp_path / "history.csv", actions=["temperature"], timezone="UTC")
    np.testing.assert_array_equal(demos.named_columns()["temperature"], SETPOINT)
    np.testing.assert_allclose(demos.named_columns()["sensor.outdoor"][8:11], OUTDOOR[[8, 8, 10]], rtol=1e-6)


STORE = pd.DataFrame(
    np.column_stack([ZONE, SETPOINT, OUTDOOR, ZONE * 140, ZONE - 40, OUTDOOR + 1, ZONE / 100]).round(2),
    TIMES,
    ["east", "east_heating", "oat", "hvac_east", "freezer", "oat", "price_energy"],
)


@pytest.mark.parametrize("is_concatenated", [False, True])
def test_monthly_exports_with_a_repeated_name_are_one_log(tmp_path, is_concatenated):
    texts = [STORE[:100].to_csv(), STORE[100:].to_csv()]
    for index, text in enumerate(["".join(texts)] if is_concatenated else texts):
        (tmp_path / f"month{index}.csv").write_text(text)
    columns = load_demonstrations(tmp_path, actions=["east_heating"]).named_columns()
    np.testing.assert_allclose(columns["oat_1"], OUTDOOR, rtol=1e-6)
    np.testing.assert_allclose(columns["oat_2"], OUTDOOR + 1, atol=1e-5)
    assert get_proposed_columns(tmp_path, actions=["east_heating"]) == {
        "zone_temperature": {"east": "°C"},
        "heating_setpoint": {"east_heating": "°C"},
        "outdoor_temperature": {"oat_1": "°C"},
        "electricity": {"hvac_east": "W"},
    }
    with pytest.raises(ImitantError, match="oat_1"):
        load_demonstrations(tmp_path, actions=["east_heating"], columns={"outdoor_temperature": {"oat": "degC"}})


@pytest.mark.parametrize("mark", ["\u00a0", "\u202f", "\u2009", " ", "'"])
@pytest.mark.parametrize(("separator", "decimal", "unit"), [(",", ".", ""), (";", ",", ""), (";", ",", "\u00a0W")])
def test_thousands_may_be_separated_by_a_space(tmp_path, mark, separator, decimal, unit):
    watts = [950.5, 1234.5, 12345.125, 1234567.0] * 6
    cells = [f"{value:,}".replace(",", mark).replace(".", decimal) + unit for value in watts]
    log = pd.DataFrame({"Meter": cells, "Setpoint": SETPOINT[:24]}, TIMES[:24].rename("Time"))
    log.to_csv(tmp_path / "log.csv", sep=separator)
    assert load_demonstrations(tmp_path / "log.csv", actions=["Setpoint"]).observations[:, 0].tolist() == watts


def test_unused_point_of_a_directory_drops_no_rows(tmp_path):
    frame = pd.DataFrame({"Zone": ZONE, "Setpoint": SETPOINT}, TIMES.rename("Time"))
    frame.to_csv(tmp_path / "room.csv")
    pd.Series([400, "4..1"] * 50, frame.index[:100], name="CO2").to_csv(tmp_path / "CO2.csv")
    assert len(load_demonstrations(tmp_path, actions=["Setpoint"], observations=["Zone"])) == len(TIMES)


def test_space_in_the_timestamps_of_a_very_wide_table_is_not_its_separator(tmp_path):
    log = pd.DataFrame(RNG.normal(21, 1, (24, 600)).round(2), TIMES[:24].rename("Time")).add_prefix("Zone ")
    log.to_csv(tmp_path / "log.csv")
    demos = load_demonstrations(tmp_path / "log.csv", actions=["Zone 599"], observations=["Zone 0"])
    np.testing.assert_allclose(demos.observations[:, 0], log["Zone 0"], rtol=1e-6)
