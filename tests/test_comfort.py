"""Unmet hours, compared with EnergyPlus's own output variables, and what a raised `occupancy_threshold` buys."""

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

from imitant.buildings.energyplus.messages import EpisodeSpec
from imitant.buildings.measures import UNMET_TOLERANCE, measure
from imitant.buildings.programmes import Timeclock
from imitant.evaluation.evaluator import EvaluationSettings, evaluate, evaluate_each
from imitant.reporting.results import Results, Run
from imitant.reporting.task_report import write_report
from imitant.tasks import open_environment
from tests.models import CHICAGO, OFFICE, WHEEL, energyplus
from tests.offices import HOURLY_TWO_DAYS

WAREHOUSE = "ASHRAE901_Warehouse_STD2019_Denver.idf"
UNMET_VARIABLES = [
    *(f"Facility {mode} Setpoint Not Met While Occupied Time" for mode in ("Heating", "Cooling")),
    *(f"Zone {mode} Setpoint Not Met Time" for mode in ("Heating", "Cooling")),
]


def run_native(model_name, directory):
    """Simulate 1 to 4 January of the IDF without imitant, with the reporting tolerance set to `UNMET_TOLERANCE`."""
    lines = (WHEEL / "model" / model_name).read_text(encoding="latin-1").splitlines()
    objects = [text.strip() for text in "".join(line.partition("!")[0] for line in lines).split(";")]
    replaced_types = "output", "runperiod,", "simulationcontrol"
    objects = [text for text in objects if text and not text.lower().startswith(replaced_types)]
    objects += [
        "SimulationControl, Yes, Yes, Yes, No, Yes",
        "RunPeriod, January, 1, 1, , 1, 4, , Sunday, No, No, No, Yes, Yes",
        f"OutputControl:ReportingTolerances, {UNMET_TOLERANCE}, {UNMET_TOLERANCE}",
        "OutputControl:Files, Yes",
        *(f"Output:Variable, *, {name}, Timestep" for name in UNMET_VARIABLES),
    ]
    (directory / "model.idf").write_text(";\n".join([*objects, ""]))
    energyplus("-w", WHEEL / "weather" / CHICAGO, "-d", directory, directory / "model.idf")
    return pd.read_csv(directory / "eplusout.csv")


@pytest.mark.parametrize(("model_name", "has_storage_zones"), [(OFFICE, False), (WAREHOUSE, True)])
def test_unmet_hours_match_energyplus_at_every_step(model_name, has_storage_zones, tmp_path):
    native = run_native(model_name, tmp_path)
    with open_environment({"id": model_name, "weather": CHICAGO, "period": ["01-01", "01-04"]}) as building:
        spec = EpisodeSpec(0, building.description.period, "scoring", metered=True)
        [episode] = building.simulate([(building.controller("schedule"), spec)])
    by_step = measure(episode.readings, building.description).by_step

    expected = native.filter(like="While Occupied").max(axis=1)
    assert expected.sum() > 0
    np.testing.assert_allclose(by_step["unmet_hours"], expected, atol=1e-6)
    # Nobody works in the warehouse's two storage zones.
    expected_without_people = native.filter(like="STORAGE").max(axis=1).fillna(0)
    assert (expected_without_people.sum() > 0) == has_storage_zones
    np.testing.assert_allclose(by_step["unmet_hours_without_people"], expected_without_people, atol=1e-6)


def test_raised_threshold_reports_the_figures_of_the_default_one(tmp_path):
    settings = {"id": OFFICE} | HOURLY_TWO_DAYS | {"period": ["01-20", "01-21"]}
    with open_environment(settings | {"occupancy_threshold": 0.15}) as relaxed:
        policies = {name: relaxed.controller(name) for name in ("schedule", "timeclock")}
        evaluations = dict(zip(policies, evaluate_each(policies, relaxed, EvaluationSettings()), strict=True))
    timeclock, summary = policies["timeclock"], evaluations["timeclock"].summary
    with open_environment(settings) as strict:
        unchanged, corrected = (
            evaluate(policy, strict, EvaluationSettings()).summary
            for policy in (timeclock, Timeclock(strict.description, timeclock.lead, timeclock.deep))
        )
    assert summary["unmet_hours"] == 0
    assert summary["unmet_hours_any_occupant"] == unchanged["unmet_hours"] > 8
    assert abs(corrected["saving"]) > 0.01
    assert summary["saving_any_occupant"] == pytest.approx(corrected["saving"], abs=1e-6)
    assert summary["saving"] > summary["saving_any_occupant"] + 0.05
    assert evaluations["schedule"].summary["saving_any_occupant"] == 0
    assert "saving_any_occupant" not in corrected

    runs = {name: [Run(evaluation.to_json())] for name, evaluation in evaluations.items()}
    write_report(Results("office", OFFICE, runs, [], None, {}, {}, {}), "", tmp_path / "report.pdf")
    first_page = " ".join(PdfReader(tmp_path / "report.pdf").pages[0].extract_text().split())
    first_page = first_page.replace("\N{MINUS SIGN}", "-")
    assert "ignore people up to 15% of a zone's peak head count" in first_page
    assert f"it has {unchanged['unmet_hours']:.1f} unmet hours".replace(".0", "") in first_page
    assert f"leaves a saving of {corrected['saving']:.1%}".replace(".0%", "%") in first_page
