"""Weather with missing values or from the southern hemisphere, and the files that a model reads."""

import json

import numpy as np
import pytest

from imitant.buildings.energyplus.input_files import list_input_files, resolve_data_files
from imitant.buildings.energyplus.messages import EpisodeSpec
from imitant.buildings.stress import season_weeks
from imitant.buildings.weather import Weather
from imitant.tasks import open_environment
from tests.models import CHICAGO, OFFICE, WHEEL, read_objects, write_idf

SYDNEY = "AUS_NSW.Sydney.947670_IWEC.epw"


def read_air(weather):
    return np.array([row[6:10] for day in weather.days for row in day], dtype=float)


@pytest.mark.parametrize(("field", "code"), [(6, "99.9"), (7, "99.9"), (8, "999"), (9, "999999"), (9, "-1"), (7, "")])
def test_missing_value_is_reshuffled_as_the_last_valid_one(field, code):
    missing, repaired = (Weather.read(WHEEL / "weather" / CHICAGO) for _ in range(2))
    for day, hour in (9, 23), (20, 2), (30, 12):
        missing.days[day][hour][field] = code
        repaired.days[day][hour][field] = repaired.days[day][hour - 1][field]
    np.testing.assert_array_equal(read_air(missing.reshuffled(0)), read_air(repaired.reshuffled(0)))


def test_missing_temperatures_do_not_make_a_cold_climate_hot():
    weather = Weather.read(WHEEL / "weather" / CHICAGO)
    for row in (row for day in weather.days for row in day[::4]):
        row[6] = "99.9"
    assert "Miami" in weather.other_climate([])


@pytest.mark.parametrize(
    ("settings", "summer", "summer_month"),
    [
        ({"weather": CHICAGO}, ((6, 1), (9, 30)), 7),
        ({"weather": SYDNEY}, ((12, 1), (3, 31)), 1),
        ({"weather": SYDNEY, "summer": ["11-01", "02-15"]}, ((11, 1), (2, 15)), 1),
    ],
)
def test_default_summer_follows_the_latitude_of_the_weather(settings, summer, summer_month):
    with open_environment({"id": OFFICE} | settings) as office:
        description = office.description
    weeks = season_weeks(description)
    assert description.bands.summer_days == summer
    assert (weeks["summer"][0].month, weeks["winter"][0].month) == (summer_month, 8 - summer_month)


def test_other_climate_has_its_summer_in_the_summer_of_the_site():
    with open_environment({"id": OFFICE, "weather": SYDNEY, "period": ["01-17", "01-17"]}) as office:
        assert office.description.other_weather == CHICAGO
        spec = EpisodeSpec(0, office.description.period, "other_climate")
        [episode] = office.simulate([(office.controller("schedule"), spec)])
    assert episode.steps.observations[:, office.interface.observation_names.index("outdoor_temperature")].mean() > 18


def test_input_files_include_every_file_that_an_object_or_an_include_names(tmp_path):
    (tmp_path / "parts").mkdir()
    names = ["loads", "curve.prn", "glazing.w5", "chiller.cbor", "shade.csv", "parts/b.idf", "c.idf", "control.py"]
    for name in [*names, "unused.csv"]:
        (tmp_path / name).touch()
    (tmp_path / "model.idf").write_text("##include parts/a.idf\n! Schedule:File, Old, , unused.csv, 1, 0;")
    (tmp_path / "parts/a.idf").write_text(
        "##include b.idf\n##include c.idf\nschedule:file, A, ,\n loads,  !- File\n 1, 0;"
        "Table:Lookup, T, V, , , , , , curve.prn, 1, 1; Construction:WindowDataFile, W, glazing.w5;\n"
        "Chiller:Electric:ASHRAE205, C, chiller.cbor; Schedule:File:Shading, shade.csv;"
        "PythonPlugin:Instance, P, No, control, Controller;"
    )
    assert list_input_files(tmp_path / "model.idf") == {tmp_path / name for name in [*names, "parts/a.idf"]}

    model = {"Table:Lookup": {"T": {"external_file_name": "curve.prn"}, "Inline": {}}}
    (path := tmp_path / "model.epJSON").write_text(json.dumps(model))
    assert list_input_files(path) == {tmp_path / "curve.prn"}
    resolve_data_files(model, path)
    assert model["Table:Lookup"] == {"T": {"external_file_name": str(tmp_path / "curve.prn")}, "Inline": {}}


def test_fingerprint_changes_with_a_schedule_file_named_in_an_include(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/schedules.idf").write_text("Schedule:File, BLDG_EQUIP_SCH, , equipment.csv, 1, 0;")
    objects = [item for item in read_objects() if item[:2] != ["Schedule:Compact", "BLDG_EQUIP_SCH"]]
    write_idf(objects, path := tmp_path / "office.idf")
    path.write_text(path.read_text() + "##include parts/schedules.idf\n")
    fingerprints = set()
    for value in "1.0", "0.25":
        (tmp_path / "equipment.csv").write_text(f"{value}\n" * 8760)
        with open_environment({"id": str(path), "weather": CHICAGO}) as office:
            fingerprints.add(office.description.fingerprint)
            assert tmp_path / "equipment.csv" in office.files()
    assert len(fingerprints) == 2
