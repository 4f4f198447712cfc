"""`schedule` and policies against native EnergyPlus runs of the same IDF file."""

import numpy as np
import pytest

from imitant.buildings.energyplus.hot_water import FuelAllocation, allocate_hot_water
from imitant.buildings.energyplus.messages import EpisodeSpec
from imitant.buildings.periods import own_period
from imitant.buildings.programmes import Programme
from imitant.policies.controls import ConstantPolicy
from imitant.tasks import open_environment
from tests.models import CHICAGO, days, read_objects, run_native, select_objects, set_run_period, write_idf

KWH = 3.6e6
MONDAY = 1, 9


def read_office(begin=MONDAY, end=MONDAY, year=2017):
    return set_run_period(read_objects(), begin, end, year, weekday="")


def open_building(objects, directory, **settings):
    return open_environment({"id": write_idf(objects, directory / "model.idf"), "weather": CHICAGO} | settings)


def simulate_policy(building, policy):
    [episode] = building.simulate([(policy, EpisodeSpec(0, building.description.period, "scoring", metered=True))])
    return episode


def simulate_schedule(building):
    return simulate_policy(building, building.controller("schedule"))


def replay_schedule(building):
    """Simulates a policy that sets the set-points of the model's own schedules."""
    return simulate_policy(building, Programme(building.description, building.controller("schedule").actions))


def test_ems_calling_managers_run_in_file_order(tmp_path):
    objects = [
        *read_office(),
        ["EnergyManagementSystem:Actuator", "Fans", "HVACOperationSchd", "Schedule:Compact", "Schedule Value"],
        ["EnergyManagementSystem:ProgramCallingManager", "Z_First", "BeginTimestepBeforePredictor", "RunFans"],
        ["EnergyManagementSystem:ProgramCallingManager", "A_Second", "BeginTimestepBeforePredictor", "StopFans"],
        ["EnergyManagementSystem:Program", "RunFans", "SET Fans = 1"],
        ["EnergyManagementSystem:Program", "StopFans", "IF Hour < 6", "SET Fans = 0", "ENDIF"],
    ]
    expected = run_native(objects, tmp_path, meters=["Electricity:Facility"])["electricity:facility"] / KWH
    with open_building(objects, tmp_path) as office:
        schedule, replay = simulate_schedule(office), replay_schedule(office)
    np.testing.assert_allclose(schedule.readings.energy["electricity"], expected, rtol=1e-9)
    assert replay.readings.energy["electricity"].sum() == pytest.approx(expected.sum(), rel=1e-3)


def test_schedule_file_path_may_contain_idf_delimiters(tmp_path):
    (directory := tmp_path / "a, b; c!").mkdir()
    (directory / "lights.csv").write_text("0\n" * 8760)
    objects = [item for item in read_office() if item[:2] != ["Schedule:Compact", "BLDG_LIGHT_SCH"]]
    objects.append(["Schedule:File", "BLDG_LIGHT_SCH", "", "lights.csv", 1, 0])
    with open_building(objects, directory, observe={"lights": "InteriorLights:Electricity"}) as office:
        steps = simulate_schedule(office).steps
    assert not steps.observations[1:, steps.interface.observation_names.index("lights")].any()


def add_baseboard(objects):
    """Heats one zone from the service water loop."""
    for item in objects:
        if item[1:2] == ["SWHSys1 Demand Branches"]:
            item.insert(3, "Baseboard Branch")
        if item[0].startswith("Connector:") and item[1].startswith("SWHSys1 Demand"):
            item.insert(3, "Baseboard Branch")
        if item[:2] == ["ZoneHVAC:EquipmentList", "Perimeter_ZN_3 Equipment"]:
            item[5:7] = 2, 2
            item += ["ZoneHVAC:Baseboard:Convective:Water", "Baseboard", 1, 1]
    objects += [
        ["Branch", "Baseboard Branch", "", "ZoneHVAC:Baseboard:Convective:Water", "Baseboard", "In", "Out"],
        ["ZoneHVAC:Baseboard:Convective:Water", "Baseboard", "ALWAYS_ON", "In", "Out", "HeatingDesignCapacity",
         "autosize", "", "", 200, 0.0002],
    ]  # fmt: skip
    return objects


def replace_tank_with_boiler(objects):
    [tank] = select_objects(objects, "WaterHeater:Mixed")
    nodes = [field for field in tank if field.endswith("Node")]
    boiler = ["Boiler:HotWater", tank[1], "NaturalGas", 20000, 0.8, "", "", "autosize", 0, 1, 1, *nodes]
    others = [[boiler[0] if field == tank[0] else field for field in item] for item in objects if item is not tank]
    return [*others, boiler]


@pytest.mark.parametrize(
    ("has_boiler", "heats_zone", "has_draw"),
    [(False, True, False), (False, True, True), (False, False, True), (True, True, True), (True, False, True)],
)
def test_hvac_energy_includes_space_heat_and_excludes_domestic_hot_water(tmp_path, has_boiler, heats_zone, has_draw):
    objects = add_baseboard(read_office()) if heats_zone else read_office()
    select_objects(objects, "WaterUse:Equipment")[0][3] = 3e-5 * has_draw
    objects = replace_tank_with_boiler(objects) if has_boiler else objects
    variables = "Water Use Connections Plant Hot Water Energy", "Heating Coil NaturalGas Energy"
    native = run_native(objects, tmp_path, meters=["NaturalGas:Facility"], variables=variables)
    draw, furnaces, gas = (native.filter(like=name.lower()).sum().sum() / KWH for name in (*variables, "Gas:Facility"))
    with open_building(objects, tmp_path) as office:
        actual = simulate_schedule(office).readings.energy["hvac_gas"]
    assert gas - furnaces > 10
    assert actual.min() > -1e-9
    assert actual.sum() == pytest.approx(gas - draw / 0.8 if heats_zone else furnaces, rel=0.01 if has_draw else 1e-9)


def test_all_fuel_counts_where_a_shared_tank_also_gets_solar_heat():
    def describe_loop(name, supplier, consumers):
        sides = {f"{name} supply": [supplier], f"{name} demand": consumers}
        for side, components in sides.items():
            fields = [{"component_object_type": object_type, "component_name": "A"} for object_type in components]
            model["Branch"][side] = {"components": fields}
            model["BranchList"][side] = {"branches": [{"branch_name": side}]}
        fields = "plant_side_branch_list_name", "demand_side_branch_list_name"
        model["PlantLoop"][name] = dict(zip(fields, sides, strict=True))

    tank = {"heater_fuel_type": "Propane", "heater_thermal_efficiency": 0.5, "heater_maximum_capacity": 9000}
    model = {"Branch": {}, "BranchList": {}, "PlantLoop": {}, "WaterHeater:Mixed": {"A": tank}}
    describe_loop("house", "WaterHeater:Mixed", ["Coil:Heating:Water", "WaterUse:Connections"])
    assert list(allocate_hot_water(model)["Propane"].domestic.values()) == [2]
    describe_loop("roof", "WaterHeater:Mixed", ["SolarCollector:FlatPlate:Water"])
    assert allocate_hot_water(model) == {"Propane": FuelAllocation(shared=[("Water Heater Propane Energy", "A")])}


def add_operative(objects, *fields):
    return objects + [
        ["ZoneControl:Thermostat:OperativeTemperature", thermostat[1], *(fields or ("Constant", 0.5))]
        for thermostat in select_objects(objects, "ZoneControl:Thermostat")
    ]


def share_thermostat(objects):
    """Replaces the zones' thermostats by one for a ZoneList."""
    thermostats = select_objects(objects, "ZoneControl:Thermostat")
    zones, shared = [item[2] for item in thermostats], [thermostats[0][0], "Shared", "All", *thermostats[0][3:]]
    return [*(item for item in objects if item not in thermostats), ["ZoneList", "All", *zones], shared]


def add_mixed_variants(objects):
    """Gives each of the five zones another kind of thermostat."""
    overcooled, cutout, faulty, staged, comfort = select_objects(objects, "ZoneControl:Thermostat")
    cutout += [""] * (12 - len(cutout)) + [1]
    for people in select_objects(objects, "People"):
        people[11:] = (
            3.82e-8,
            "No",
            "EnclosureAveraged",
            "",
            "WORK_EFF_SCH",
            "ClothingInsulationSchedule",
            "",
            "CLOTHING_SCH",
            "AIR_VELO_SCH",
            "Fanger",
        )
    added = [
        ["Schedule:Constant", "Humidity", "", 20],
        ["ZoneControl:Thermostat:TemperatureAndHumidity", overcooled[1], "Humidity", "Overcool", "Constant", 1.5],
        ["FaultModel:ThermostatOffset", "Drift", faulty[1], "", "", 1.5],
        ["ZoneControl:Thermostat:StagedDualSetpoint", "Staged", staged[2], 1, "HTGSETP_SCH", 0.6, 0, "", "", "",
         1, "CLGSETP_SCH", 0.6, 0],
        ["Schedule:Compact", "Daytime", "", "Through: 12/31", "For: AllDays", "Until: 12:00", 0, "Until: 16:00", 4,
         "Until: 24:00", 0],
        ["Schedule:Constant", "Cool", "", -0.1],
        ["Schedule:Constant", "Warm", "", 0.5],
        ["ThermostatSetpoint:ThermalComfort:Fanger:DualSetpoint", "Votes", "Cool", "Warm"],
        ["ZoneControl:Thermostat:ThermalComfort", "Comfort", comfort[2], "PeopleAverage", "", 15, 30, "Daytime",
         "ThermostatSetpoint:ThermalComfort:Fanger:DualSetpoint", "Votes"],
    ]  # fmt: skip
    return objects + added


THERMOSTATS = {
    "operative for a zone list": lambda objects: add_operative(share_thermostat(objects)),
    "adaptive": lambda objects: add_operative(objects, "Constant", 0.5, "", "AdaptiveASH5590PercentUpperLine"),
    "mixed": add_mixed_variants,
}


@pytest.mark.parametrize("variant", THERMOSTATS)
def test_repeating_the_scheduled_setpoints_changes_nothing(tmp_path, variant):
    day = (7, 10) if variant != "operative for a zone list" else MONDAY
    objects = THERMOSTATS[variant](read_office(day, day))
    variables = ["Zone Operative Temperature", "Zone Thermostat Cooling Setpoint Temperature"]
    native = run_native(objects, tmp_path, meters=["Electricity:Facility"], variables=variables)
    with open_building(objects, tmp_path) as office:
        schedule, replay = simulate_schedule(office), replay_schedule(office)
        raised = np.array([22.5, 29] * 5, np.float32)
        held = simulate_policy(office, ConstantPolicy(office.interface, raised)).readings
        description = office.description
    for episode in schedule, replay:
        electricity = episode.readings.energy["electricity"]
        assert electricity.sum() == pytest.approx(native["electricity:facility"].sum() / KWH, rel=1e-5)
        np.testing.assert_allclose(episode.readings.heating, description.timetable.heating)
        np.testing.assert_allclose(episode.readings.cooling, description.timetable.cooling)
    np.testing.assert_allclose(schedule.steps.actions, replay.steps.actions)
    assert (held.heating == 22.5).all()
    assert (held.cooling == 29).all()
    high = schedule.readings.get_band(description.timetable)[1]
    if variant == "mixed":
        assert (held.temperature[90, 1:4] > schedule.readings.temperature[90, 1:4] + 1).all()
        assert high[80, 4] == pytest.approx(native[f"perimeter_zn_4:{variables[1].lower()}"][80])
        assert high[80, 4] != 24 == high[60, 4]
        return
    operative = native.filter(regex="_zn.*operative").to_numpy()
    np.testing.assert_allclose(schedule.readings.temperature, operative, atol=1e-4)
    if variant == "adaptive":
        assert high[90] == pytest.approx(27.5, abs=1.5)
        assert (held.get_band(description.timetable)[1][90] <= high[90]).all()
    else:
        assert held.temperature[70] == pytest.approx(22.5, abs=0.1)


def test_zone_with_only_a_staged_thermostat_is_controlled(tmp_path):
    objects = share_thermostat(read_office())
    objects[-1] = ["ZoneControl:Thermostat:StagedDualSetpoint", "Staged", "All", 1, "HTGSETP_SCH", 0.6, 0, "", "", ""]
    objects[-1] += [1, "CLGSETP_SCH", 0.6, 0]
    # Sizing needs an ordinary thermostat in at least one zone.
    objects += select_objects(read_objects(), "ZoneControl:Thermostat")[:1]
    with open_building(objects, tmp_path) as office:
        assert len(office.interface.action_names) == 10
        schedule, replay = simulate_schedule(office).readings, replay_schedule(office).readings
    assert replay.energy["hvac_gas"].sum() == pytest.approx(schedule.energy["hvac_gas"].sum(), rel=1e-5)


def test_head_counts_in_spaces_match_energyplus(tmp_path):
    objects = [item for item in read_office() if item[0] != "People"]
    for surface in select_objects(objects, "BuildingSurface:Detailed"):
        if surface[4] == "Core_ZN":
            surface[5] = "Open"
    objects += [
        ["Space", "Open", "Core_ZN", "", "", 120],
        ["Space", "Meeting", "Core_ZN", 3, 45, 15],
        ["Space", "Booth", "Perimeter_ZN_1", 3, 15, 5],
        ["SpaceList", "Rooms", "Meeting", "Booth"],
        ["ZoneList", "Pair", "Core_ZN", "Perimeter_ZN_2"],
        ["InternalMass", "Table", "InteriorFurnishings", "", "Meeting", 10],
        ["InternalMass", "Desk", "InteriorFurnishings", "", "Booth", 10],
    ]
    groups = [
        ("Open", "People/Area", "", 0.05, ""),
        ("Meeting", "Area/Person", "", "", 2),
        ("Rooms", "People", 7, "", ""),
        ("Rooms", "People/Area", "", 0.3, ""),
        ("Pair", "People", 11, "", ""),
        ("Perimeter_ZN_3", "People/Area", "", 0.1, ""),
    ]
    objects += [
        ["People", f"Group {index}", target, "ALWAYS_ON", *count, 0.3, "", "ACTIVITY_SCH"]
        for index, (target, *count) in enumerate(groups)
    ]
    native = run_native(objects, tmp_path, variables=["Zone People Occupant Count"])
    with open_building(objects, tmp_path) as office:
        zones = office.description.zones
    expected = [native[f"{zone.name.lower()}:zone people occupant count"].max() for zone in zones[:4]]
    assert [zone.people["ALWAYS_ON"] for zone in zones[:4]] == pytest.approx(expected)
    assert zones[0].area == 135


@pytest.mark.parametrize(
    ("begin", "end", "weekday", "expected"),
    [
        ((6, 1), (6, 2), None, ("2017-06-01", "2017-06-02")),
        ((1, 1), (1, 2), "Thursday", ("2015-01-01", "2015-01-02")),
        ((2, 29), (3, 1), None, ("2012-02-29", "2012-03-01")),
        ((12, 1), (2, 29), "Tuesday", ("2015-12-01", "2016-02-29")),
    ],
)
def test_run_period_without_a_year_gets_the_year_of_energyplus(begin, end, weekday, expected):
    period = own_period([days(begin, end, day_of_week_for_start_day=weekday)])
    assert tuple(map(str, period)) == expected


def test_first_run_period_of_the_file_sets_the_calendar(tmp_path):
    objects = read_office((6, 1), (6, 2), year="")
    native = run_native(objects, tmp_path, variables=["Site Day Type Index"], frequency="Daily")
    objects.append(["RunPeriod", "A later one", 1, 1, "", 1, 2, "", "Tuesday"])
    with open_building(objects, tmp_path, period=["06-01", "06-02"]) as office:
        weekdays = office.description.timetable.clock["day_of_week"][::144]
    assert (weekdays + 2).tolist() == native["environment:site day type index"].tolist() == [5, 6]


@pytest.mark.parametrize("control_minutes", [10, 60])
def test_observed_energy_is_the_total_since_the_last_observation(tmp_path, control_minutes):
    objects, coil = read_office(), "PSZ-AC:2_HeatC"
    observe = {
        "gas": ["Heating Coil NaturalGas Energy", coil],
        "lights": ["Zone Lights Electricity Energy", "Core_ZN"],
        "meter": "Heating:NaturalGas",
        "power": ["Heating Coil NaturalGas Rate", coil],
    }
    variables = [source[0] for source in observe.values() if isinstance(source, list)]
    native = run_native(objects, tmp_path, meters=["Heating:NaturalGas"], variables=variables)
    with open_building(objects, tmp_path, observe=observe, control_minutes=control_minutes) as office:
        episode = simulate_schedule(office)
    for name, source in observe.items():
        column = source if isinstance(source, str) else f"{source[1]}:{source[0]}"
        steps = native[column.lower()].to_numpy().reshape(-1, control_minutes // 10)
        actual = episode.steps.next_observations[:, office.interface.observation_names.index(name)]
        np.testing.assert_allclose(actual, steps[:, -1] if name == "power" else steps.sum(axis=1), rtol=1e-6)
    assert episode.readings.energy["hvac_gas"].sum() == pytest.approx(native["heating:naturalgas"].sum() / KWH)
