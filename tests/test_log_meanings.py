"""The meaning of a log's words, and the pairing of its columns with zones."""

import numpy as np
import pandas as pd
import pytest

from imitant import ImitantError, load_demonstrations
from imitant.buildings.logs.pairing import match_columns
from imitant.buildings.logs.roles import quantities
from imitant.buildings.logs.zone_columns import ZoneColumns
from imitant.datasets.importers.loading import read_fit_log
from imitant.datasets.importers.matching import read_for
from imitant.datasets.importers.settings import DemoSettings
from imitant.datasets.store import read_store, write_demonstrations

ROW_COUNT = 48
TIMES = pd.date_range("2024-01-15", periods=ROW_COUNT, freq="h", name="Time")
ROOM = pd.DataFrame({"Room": np.random.default_rng(0).normal(21, 0.5, ROW_COUNT).round(1), "SP": 21.0}, TIMES)
ROLES = {"zone_temperature": {"Room": "degC"}, "setpoint": {"SP": "degC"}}


def repeat_cells(cells):
    return (list(cells) * ROW_COUNT)[:ROW_COUNT]


@pytest.fixture
def read_zones(tmp_path):
    def read(log, columns, **settings):
        log.to_csv(tmp_path / "log.csv")
        demos = read_fit_log(tmp_path / "log.csv", DemoSettings.parse({"columns": columns} | settings))
        return ZoneColumns(demos, quantities(demos))

    return read


@pytest.mark.parametrize(
    ("cells", "states", "expected"),
    [
        (["Occupied", "Not occupied"], {}, [1, 0]),
        (["UNOCC", "Occ", "Bypass"], {}, [0, 1, 1]),
        (["Away", "Home", "Sleep"], {}, [0, 1, 1]),
        (["not_home", "home"], {}, [0, 1]),
        (["Occupied"], {}, [1]),
        ([3, "Not occupied", "Occupied", 2], {}, [3, 0, 1, 2]),
        (["Occupied", "Standby", "Unoccupied"], {"Standby": 1}, [1, 1, 0]),
        (["Belegt", "Frei", "Störung"], {"Belegt": 1, "frei": "unoccupied", "STÖRUNG": None}, [1, 0, 0]),
        (["Open", "Closed"], {"Open": 0, "Closed": 1}, [0, 1]),
        ([1, 2, 3], {1: 1, 2: 0, 3: 1}, [1, 0, 1]),
        ([True, False], {True: 0, False: 1}, [0, 1]),
    ],
)
def test_occupancy_words_are_mapped_by_meaning(read_zones, cells, states, expected):
    zones = read_zones(ROOM.assign(Occ=repeat_cells(cells)), ROLES | {"occupancy": ["Occ"]}, states={"Occ": states})
    assert zones.occupancy()[:, 0].tolist() == repeat_cells(expected)


@pytest.mark.parametrize(
    ("cells", "states", "heats", "cools"),
    [
        (["Heat", "Cool", "Off", "heat_cool", "auxHeatOnly"], {}, [1, 0, 0, 1, 1], [0, 1, 0, 1, 0]),
        (["heat", "off"], {}, [1, 0], [0, 0]),
        (["On", "Off"], {}, [1, 0], [0, 1]),
        ([1, 0], {}, [1, 0], [0, 1]),
        ([0, 1, 2], {0: "off", 1: "heat", 2: "cool"}, [0, 1, 0], [0, 0, 1]),
        (["Heizen", "Aus", "Auto"], {"Heizen": "heat", "Aus": "off"}, [1, 0, 1], [0, 0, 1]),
    ],
)
def test_mode_disables_the_other_setpoints(read_zones, cells, states, heats, cools):
    log = ROOM.assign(Mode=repeat_cells(cells))
    zones = read_zones(log, ROLES | {"heating_mode": ["Mode"]}, states={"Mode": states})
    assert zones.setpoints("heating_setpoint")[:, 0].tolist() == repeat_cells(np.where(heats, 21, -np.inf))
    assert zones.setpoints("cooling_setpoint")[:, 0].tolist() == repeat_cells(np.where(cools, 21, np.inf))


@pytest.mark.parametrize(
    ("role", "unit", "cells", "states", "message"),
    [
        ("occupancy", None, ["Occupied", "Standby"], {}, r'demos.states: \{"X": \{"standby": \?\}\}'),
        ("occupancy", None, ["Belegt", "Frei"], {}, r'"belegt": \?, "frei": \?'),
        ("occupancy", "on/off", [1, 2], {}, r'"1": \?, "2": \?'),
        ("heating_mode", None, ["Summer", "Winter"], {}, "heat, cool, off or auto"),
        ("heating_mode", None, [0, 1, 1, 2], {}, r'"2": \?'),
        ("heating_mode", None, [0, 1, 2], {1: "heat", 2: "cool"}, r'"0": \?'),
        ("heating_mode", None, ["A", "B"], {"A": 1, "B": 2}, "write heat, cool, off or auto"),
        ("cooling_setpoint", "degC", [24, "Off"], {}, r'"off": \?'),
        ("cooling_setpoint", "degC", ["Comfort", "Eco"], {}, r'"comfort": \?'),
        ("gas", "kW", ["On", "Off"], {}, "on/off at 12 kW"),
        ("gas", "on/off at 9 kW", ["heating", "cooling", "idle"], {}, r'"cooling": \?, "heating": \?'),
    ],
)
def test_unknown_words_are_refused_with_the_setting(read_zones, role, unit, cells, states, message):
    with pytest.raises(ImitantError, match=message):
        read_zones(ROOM.assign(X=repeat_cells(cells)), ROLES | {role: {"X": unit}}, states={"X": states})


@pytest.mark.parametrize("cells", [[24, "Off"], ["Comfort", "Off"]])
def test_states_give_a_setpoint_its_temperature(read_zones, cells):
    roles, states = ROLES | {"cooling_setpoint": {"X": "degC"}}, {"X": {"Comfort": 24, "Off": 35.5}}
    zones = read_zones(ROOM.assign(X=repeat_cells(cells)), roles, states=states)
    assert zones.setpoints("cooling_setpoint")[:, 0].tolist() == repeat_cells([24, 35.5])


def test_status_with_a_rated_power_is_a_power(read_zones):
    zones = read_zones(ROOM.assign(X=repeat_cells(["heating", "idle"])), ROLES | {"gas": {"X": "on/off at 9 kW"}})
    assert zones.found["gas"]["x"].tolist() == repeat_cells([9000, 0])


def test_mapped_states_survive_the_store(tmp_path):
    ROOM.assign(Mode=repeat_cells([0, 1, 2])).to_csv(tmp_path / "log.csv")
    settings = {"columns": ROLES | {"heating_mode": ["Mode"]}, "states": {"Mode": {0: "off", 1: "heat", 2: "cool"}}}
    demos = load_demonstrations(tmp_path / "log.csv", actions=["SP"], **settings)
    write_demonstrations(demos, tmp_path / "store")
    for overrides in ({}, {"clock": False}, settings):
        stored = load_demonstrations(tmp_path / "store", **overrides)
        assert quantities(stored)["heating_mode"]["mode"].tolist() == repeat_cells([2, 1, 0])


def test_alphabetical_states_of_a_stored_policy_or_log_keep_their_meaning(tmp_path):
    ROOM.assign(Occ=repeat_cells(["Away", "Vacant", "Home"])).to_csv(tmp_path / "log.csv")
    write_demonstrations(load_demonstrations(tmp_path / "log.csv", actions=["SP"]), tmp_path / "store")
    metadata = tmp_path / "store" / "metadata.json"
    metadata.write_text(metadata.read_text().replace('"name": "occ"', '"name": "occ", "role": "occupancy"'))
    stored = read_store(tmp_path / "store")
    assert stored.observations[:, 1].tolist() == repeat_cells([1, 0, 2])
    assert quantities(stored)["occupancy"]["occ"].tolist() == repeat_cells([0, 0, 1])
    for path in ("log.csv", "store"):
        demos = read_for(stored.interface, tmp_path / path, DemoSettings.parse({"columns": {"occupancy": ["Occ"]}}))
        np.testing.assert_array_equal(demos.observations, stored.observations)


def test_policy_maps_the_states_of_a_new_log_without_the_setting(tmp_path):
    ROOM.assign(Occ=repeat_cells(["Frei", "Belegt", "Pause"]), CO2=np.nan).to_csv(tmp_path / "log.csv")
    states = {"Occ": {"Belegt": 1, "Frei": 0, "Pause": 1}}
    demos = load_demonstrations(tmp_path / "log.csv", actions=["SP"], observations=["Room", "Occ"], states=states)
    assert read_for(demos.interface, tmp_path / "log.csv", DemoSettings()).observations[:, 1].tolist() == repeat_cells(
        [0, 1, 1]
    )


def test_misspelled_column_of_states_is_refused(tmp_path):
    ROOM.assign(Presence="Belegt").to_csv(tmp_path / "log.csv")
    with pytest.raises(ImitantError, match=r"no column 'Presense' for demos\.states"):
        load_demonstrations(tmp_path / "log.csv", actions=["SP"], states={"Presense": {"Belegt": 1}})


@pytest.mark.parametrize(
    ("zones", "columns", "expected"),
    [
        ("Office temp|Store temp", "Store heat SP|Office heat SP", [1, 0]),
        ("east|west", "west_heating|east_heating", [1, 0]),
        ("T1|T2|T10", "SP10|SP01|SP02", [1, 2, 0]),
        ("Zone A (°C)|Zone C (°C)", "C OCC-C|A OCC-C", [1, 0]),
        ("VAV-1_ZN-T|VAV-2_ZN-T", "VAV-2_ACTHTGSP|VAV-1_ACTHTGSP", [1, 0]),
        ("Büro Istwert|Lager Istwert", "Sollwert Lager|Sollwert Büro", [1, 0]),
        ("OfficeTemp|storetemp", "storeheatsp|OfficeHeatSP", [1, 0]),
        ("Floor 1 room 2|Floor 2 room 1", "Floor 2 room 1 SP|Floor 1 room 2 SP", [1, 0]),
        ("Floor 1 east|Floor 1 west|Floor 2 east", "Floor 2 SP|Floor 1 SP", [1, 1, 0]),
        ("Office|Office 2", "Office 2 SP|Office SP", [1, 0]),
        ("Office|Lab|Store", "Heat SP|Lab heat SP", [0, 1, 0]),
        ("Office|Store", "AHU-1 heat SP", [0, 0]),
        ("AHU1 room A|AHU1 room B", "AHU1 SP", [0, 0]),
        ("sensor_temp_1|sensor_temp_2", "setpoint_heat", [0, 0]),
        ("sensor.living_room_temperature", "climate.hall temperature", [0]),
        ("Office temp|Store temp", "Office heat SP", [0, None]),
        ("Büro Istwert|Lager Istwert", "Sollwert Lager", [None, 0]),
        ("Office|Store", "SP 1|SP 2", [None, None]),
        ("Room 1|Room 2", "AHU 1 SP", [None, None]),
        ("Zone 1|Zone 2", "Zone 3 SP", [None, None]),
        ("Zone 11|Zone 12", "SP 21|SP 22", [None, None]),
        ("South office|Store", "North office SP|Store SP", [None, 1]),
        ("South office|Store", "North office SP", [None, None]),
    ],
)
def test_columns_are_matched_to_zones_by_name(zones, columns, expected):
    zones, columns = zones.split("|"), columns.split("|")
    matches, _ = match_columns({name: name for name in columns}, {name: name for name in zones})
    assert [matches.get(zone) for zone in zones] == [None if index is None else [columns[index]] for index in expected]


@pytest.mark.parametrize("seed", range(3))
def test_pairing_does_not_depend_on_the_column_order(read_zones, seed):
    numbers = range(1, 13)
    columns = {f"Zone {n} temp": ROOM.Room for n in numbers} | {f"Zone {n} heat SP": 10.0 + n for n in numbers}
    columns |= {f"Zone {n} people": n for n in numbers}
    log = pd.DataFrame(columns).sample(frac=1, axis=1, random_state=seed)
    roles = {"zone_temperature": {"* temp": "degC"}, "heating_setpoint": {"* SP": "degC"}, "occupancy": ["* people"]}
    zones = read_zones(log, roles)
    expected = np.array([int(zone.split("_")[1]) for zone in zones.temperatures])
    np.testing.assert_array_equal(zones.setpoints("heating_setpoint")[0], expected + 10)
    np.testing.assert_array_equal(zones.occupancy()[0], expected)
    assert zones.describe_pairing().endswith("; the pairing of 8 more zones is not listed.")


THREE_ZONES = pd.DataFrame({"Office": ROOM.Room, "Lab": ROOM.Room, "Store": ROOM.Room, "SP 1": 20.0, "SP 2": 22.0})
THREE_ZONE_ROLES = {
    "zone_temperature": dict.fromkeys(("Office", "Lab", "Store"), "degC"),
    "heating_setpoint": {"*SP*": "degC"},
}


@pytest.mark.parametrize(
    ("log", "zones", "message"),
    [
        (THREE_ZONES, {}, 'which zones SP 1, SP 2 .*demos.zones: {"Office": \\["SP 1"\\]}'),
        (THREE_ZONES.drop(columns="SP 2").rename(columns={"SP 1": "Lab SP"}), {}, "named after Office, Store"),
        (THREE_ZONES, {"Office": ["SP 1"], "Lab": ["SP 2"]}, "named after Store"),
        (THREE_ZONES, {"*": ["SP *"]}, "which can have one"),
        (THREE_ZONES, {"Ofice": ["SP 1"]}, "demos.zones names 'Ofice'"),
    ],
)
def test_unsettled_pairing_is_refused(read_zones, log, zones, message):
    with pytest.raises(ImitantError, match=message):
        read_zones(log, THREE_ZONE_ROLES, zones=zones)


def test_setting_pairs_zones_and_survives_the_store(read_zones, tmp_path):
    pairing = {"Office": "SP 2", "Lab": ["SP 2"], "Store": ["SP 1"]}
    zones = read_zones(THREE_ZONES, THREE_ZONE_ROLES, zones=pairing)
    assert zones.setpoints("heating_setpoint")[0].tolist() == [22, 22, 20]
    assert list(zones.groups().values()) == [["office", "lab"]]
    assert zones.describe_pairing() == "SP 2 serves Office, Lab; SP 1 serves Store."
    settings = {"actions": ["SP 1", "SP 2"], "columns": THREE_ZONE_ROLES, "zones": pairing}
    write_demonstrations(load_demonstrations(tmp_path / "log.csv", **settings), tmp_path / "store")
    stored = read_fit_log(tmp_path / "store", DemoSettings())
    assert ZoneColumns(stored, quantities(stored)).describe_pairing() == zones.describe_pairing()


def test_zone_without_its_own_columns_is_unconditioned_and_always_occupied(read_zones):
    log = THREE_ZONES.drop(columns="SP 2").rename(columns={"SP 1": "SP"}).assign(**{"Lab occupied": 0})
    zones = read_zones(log, THREE_ZONE_ROLES | {"occupancy": ["Lab occupied"]}, zones={"Store": []})
    assert zones.setpoints("heating_setpoint")[0].tolist() == [20, 20, -np.inf]
    assert zones.occupancy()[0].tolist() == [1, 0, 1]
