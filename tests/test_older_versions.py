"""Models that are written for an EnergyPlus before 25.1."""

import subprocess
import sys

import pytest

from imitant import ImitantError
from imitant.buildings.energyplus.model_file import load_model
from imitant.tasks import open_environment
from tests.models import CHICAGO, WHEEL, read_objects, saved, select_objects, set_run_period, shipped, write_idf

MINIMAL = [["Building", "Box"], ["GlobalGeometryRules", "UpperLeftCorner", "Counterclockwise", "World"]]


def load_objects(version, objects, directory):
    write_idf([["Version", version], *MINIMAL, *objects], path := directory / "old.idf")
    return load_model(path, directory)[0]


def test_unchanged_older_model_has_the_results_of_a_current_one(tmp_path):
    objects, energies = set_run_period(read_objects(), (1, 9), (1, 9)), []
    for version in "25.1", "24.1":
        select_objects(objects, "Version")[0][1] = version
        with open_environment({"id": write_idf(objects, tmp_path / "office.idf"), "weather": CHICAGO}) as office:
            energies.append(office.play(office.controller("schedule"), [0]).measurements["gas_kwh"].tolist())
    assert energies[0] == energies[1]


def test_error_names_each_changed_object_type(tmp_path):
    objects = [
        ["People", "Staff", "Room", "On", "People", 1, "", "", 0.3, "", "Activity", "", "No", "ZoneAveraged"],
        ["DistrictHeating", "Supply", "In", "Out", 1000],
        ["InternalMass", "Desk", "Wood", "Room", 10],
        ["Zone", "Room"],
    ]
    expected = (
        r"written for EnergyPlus 9.5, and this is 25.1. These of its objects have changed since: "
        r"DistrictHeating \(removed or renamed\); InternalMass \(fields inserted, removed or moved\); "
        r"People \(mean_radiant_temperature_calculation_type no longer accepts ZoneAveraged\)\. Update it"
    )
    with pytest.raises(ImitantError, match=expected):
        load_objects("9.5", objects, tmp_path)


def test_renamed_field_and_changed_report_are_no_obstacle(tmp_path):
    people = ["People", "Staff", "Room", "On", "People", 1, "", "", 0.3, "", "Activity"]
    model = load_objects("9.5", [people, ["OutputControl:Files", *["No"] * 31]], tmp_path)
    assert model["People"]["Staff"]["zone_or_zonelist_or_space_or_spacelist_name"] == "Room"
    assert "OutputControl:Files" not in model


def test_number_in_a_field_that_became_a_schedule_is_a_change(tmp_path):
    equipment = ["ZoneHVAC:EquipmentList", "List", "SequentialLoad", "ZoneHVAC:IdealLoadsAirSystem", "Ideal", 1, 1]
    assert "ZoneHVAC:EquipmentList" in load_objects("9.1", [equipment], tmp_path)
    with pytest.raises(ImitantError, match=r"ZoneHVAC:EquipmentList \(zone_equipment_sequential_cooling_fraction is"):
        load_objects("9.1", [[*equipment, 0.5]], tmp_path)


def test_older_epjson_is_checked_by_the_same_rule(tmp_path):
    model = shipped() | {"Version": {"Version 1": {"version_identifier": "24.1"}}}
    saved(model, tmp_path)
    assert load_model(tmp_path / "model.epJSON", tmp_path)[0]["Zone"] == model["Zone"]
    model["Version"]["Version 1"]["version_identifier"] = "23.1"
    saved(model, tmp_path)
    with pytest.raises(ImitantError, match="changed since: Coil:Cooling:DX:SingleSpeed"):
        load_model(tmp_path / "model.epJSON", tmp_path)


def test_newer_model_is_refused(tmp_path):
    with pytest.raises(ImitantError, match=r"Set EPLUS_PATH to an installation of EnergyPlus 26\.1"):
        load_objects("26.1", [], tmp_path)


def test_current_model_does_not_import_idfkit(tmp_path):
    script = (
        "import sys, pathlib; from imitant.buildings.energyplus.setup import load_model; "
        "load_model(*map(pathlib.Path, sys.argv[1:])); sys.exit('idfkit' in sys.modules)"
    )
    model = WHEEL / "model/RefBldgWarehouseNew2004_Chicago.idf"
    subprocess.run([sys.executable, "-c", script, model, tmp_path], check=True)
