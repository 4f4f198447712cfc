"""What `model_based` really saves in EnergyPlus, and how true the claims of a fit are. Usage: [SEED] [BUILDING...]

model    It is given the EnergyPlus model.
year     It is given a fit of a year's log of `schedule`.
weeks    The log has two weeks of the trial schedule in each season.
noisy    The year's log again, with noisy and rounded sensors, and with holes.
days     BC and GAIL from four working days of `model_based`, one in each season.
speed    Steps a second in that year's fit, against EnergyPlus's.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from imitant.buildings.fitted.excitation import varied_setpoints
from imitant.buildings.fitted.run import fit_building
from imitant.buildings.fitted.settings import FitSettings
from imitant.buildings.optimal_start import OptimalStart, Wiring, timeclock_weights
from imitant.buildings.programmes import Programme, Timeclock, actions_for
from imitant.datasets.recording import record
from imitant.datasets.settings import DatasetSettings
from imitant.datasets.store import write_demonstrations
from imitant.evaluation.evaluator import EvaluationSettings, evaluate
from imitant.policies.storage import load_policy
from imitant.tasks import open_environment
from tests.support import trained

CHICAGO = "USA_IL_Chicago-OHare.Intl.AP.725300_TMY3.epw"
BUILDINGS = {
    "small_office": ("RefBldgSmallOfficeNew2004_Chicago.idf", CHICAGO),
    "retail": ("RefBldgStand-aloneRetailNew2004_Chicago.idf", CHICAGO),
    "medium_office": ("RefBldgMediumOfficeNew2004_Chicago.idf", CHICAGO),
    "denver_office": ("ASHRAE901_OfficeSmall_STD2019_Denver.idf", "USA_CO_Denver-Aurora-Buckley.AFB.724695_TMY3.epw"),
    "strip_mall": ("RefBldgStripMallNew2004_Chicago.idf", "USA_FL_Tampa.Intl.AP.722110_TMY3.epw"),
    # Of these, only the warehouse led to a change. The strip mall served only for the interval's lower end.
    "restaurant": (
        "RefBldgQuickServiceRestaurantNew2004_Chicago.idf",
        "USA_AZ_Phoenix-Sky.Harbor.Intl.AP.722780_TMY3.epw",
    ),
    "warehouse": ("RefBldgWarehouseNew2004_Chicago.idf", "USA_NJ_Newark.Intl.AP.725020_TMY3.epw"),
    "fresno_retail": ("ASHRAE901_RetailStandalone_STD2019_Denver.idf", "USA_CA_Fresno.Air.Terminal.723890_TMY3.epw"),
}
SEASONS = (14, 105, 196, 287)
"""The days of the year on which the four fortnights begin."""


def scored(policy, building) -> dict:
    return evaluate(policy, building, EvaluationSettings(stress_tests=False)).summary


def in_words(score: dict) -> str:
    return (
        "saves {saving:.2%}, {unmet_hours:.0f} unmet hours against {schedule_unmet_hours:.0f}, "
        "{setpoint_changes_per_day:.1f} changes a day, a peak of {peak_kw:.1f} kW against {schedule_peak_kw:.1f}"
    ).format(**score)


def year_log(building, seed: int):
    return record(building.controller("schedule"), building, DatasetSettings(seed=seed))


def weeks_log(building, seed: int):
    description = building.description
    varied = Programme(description, actions_for(description, *varied_setpoints(description.timetable, seed)))
    log = record(varied, building, DatasetSettings(seed=seed))
    day = np.arange(len(log)) * 365 // len(log)
    return log.select(np.any([(first <= day) & (day < first + 14) for first in SEASONS], axis=0))


def degraded(log, seed: int):
    """Zones read 0.2 K off at random and in half degrees, meters 5%, and a hole of four hours comes every third day."""
    rng, observations = np.random.default_rng(seed), log.observations.copy()
    zones = [name.endswith("_air_temperature") for name in log.interface.observation_names]
    observations[:, zones] = np.round(2 * rng.normal(observations[:, zones], 0.2)) / 2
    meters = {name: kwh * rng.normal(1, 0.05, len(log)) for name, kwh in log.measurements.items()}
    kept = rng.random(365 * 6) > 1 / 18
    return replace(log, observations=observations, measurements=meters).select(kept.repeat(len(log) // len(kept)))


def from_model(building, seed: int) -> str:
    started, training = time.perf_counter(), trained("model_based", building, seed=seed)
    seconds = time.perf_counter() - started
    return f"{in_words(scored(training.policy, building))}, after {seconds:.0f} s"


def imitant(*arguments) -> str:
    command = [sys.executable, "-c", "from imitant.cli.app import app; app()", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def from_log(log, building, seed: int) -> str:
    """By the three commands that a user types, and timed from the CSV files to the PDF."""
    with tempfile.TemporaryDirectory() as folder:
        csv, fit, saved, pdf = (Path(folder, name) for name in ("log", "fit.safetensors", "p.safetensors", "p.pdf"))
        write_demonstrations(log, csv)
        before = os.times()
        imitant("fit", "--demos", csv, "--out", fit, "--seed", seed)
        imitant("train", "model_based", "--env", fit, "--out", saved, "--seed", seed)
        claim = json.loads(imitant("evaluate", saved, "--env", fit, "--report", pdf, "--json"))
        *_, user, system, seconds = np.subtract(os.times(), before)
        with open_environment(str(fit)) as fitted:
            policy, clock = load_policy(saved), scored(fitted.controller("timeclock"), fitted)
    took = f"from log to PDF in {seconds:.0f} s ({user + system:.0f} s of CPU)"
    truth = scored(policy, building)
    errors = "{fit_error_24h_kelvin:.2f} K, CV(RMSE) {fit_cv_rmse:.0%} hourly and {fit_daily_cv_rmse:.0%} daily".format(
        **claim
    )
    if "saving" not in claim:
        return f"{in_words(truth)}; {errors}; {took}; no figure: {claim['no_saving_because']}"
    low, high = claim["saving_interval"]
    verdict = "holds" if low <= truth["saving"] <= high else "MISSES"
    return (
        f"{in_words(truth)}; claimed {low:.1%} to {high:.1%} ({verdict}; timeclock {clock['saving']:.1%}); "
        f"{errors}; {took}"
    )


def from_four_days(building, seed: int, expert=None) -> str:
    log = record(expert or trained("model_based", building, seed=seed).policy, building, DatasetSettings(seed=seed))
    day, names = np.arange(len(log)) * 365 // len(log), log.interface.observation_names
    weekday, hour = (log.observations[:, names.index(name)] for name in ("day_of_week", "hour"))
    wednesdays = np.unique(day[(weekday == 2) & (hour == 12)])
    demos = log.select(np.isin(day, wednesdays[np.searchsorted(wednesdays, SEASONS)]))
    return "; ".join(
        f"{name} {in_words(scored(trained(name, building, demos, seed).policy, building))}" for name in ("bc", "gail")
    )


def speed(building, seed: int) -> str:
    started = time.perf_counter()
    log = year_log(building, seed)
    theirs = len(log) / (time.perf_counter() - started)
    with tempfile.TemporaryDirectory() as folder:
        fit_building(log, FitSettings(updates=4), seed, {}).save(path := Path(folder, "fit.safetensors"))
        with open_environment(str(path)) as fitted:
            wiring = Wiring.of(fitted.description)
            policy = OptimalStart(fitted.interface, wiring, timeclock_weights(wiring, Timeclock(fitted.description, 1)))
            simulator, started = fitted.simulator(1024, seed), time.process_time()
            ours = len(simulator.collect(policy, 576)) / (time.process_time() - started)
    return f"{ours:,.0f} steps a second in 1,024 copies, against {theirs:,.0f}: {ours / theirs:.0f} times"


JOBS = {
    "timeclock": lambda building, seed: in_words(scored(building.controller("timeclock"), building)),
    "model": from_model,
    "year": lambda building, seed: from_log(year_log(building, seed), building, seed),
    "weeks": lambda building, seed: from_log(weeks_log(building, seed), building, seed),
    "noisy": lambda building, seed: from_log(degraded(year_log(building, seed), seed), building, seed),
    "days": from_four_days,
    "speed": speed,
}


def main(arguments: list[str]) -> None:
    seed = int(next((word for word in arguments if word.isdigit()), 1))
    for name in [word for word in arguments if word in BUILDINGS] or BUILDINGS:
        with open_environment(dict(zip(("id", "weather"), BUILDINGS[name], strict=True))) as building:
            for job in [word for word in arguments if word in JOBS] or JOBS:
                print(f"{name}, {job}: {JOBS[job](building, seed)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
