"""The models in EnergyPlus's wheel: python -m benchmarks.models every|plain|speed [MODEL...]

every   Each runs for three days in January and in July under set-points that it never has itself.
plain   A year of `schedule`, against EnergyPlus's own meters in a native run of the IDF file.
speed   The whole command that evaluates a year, against EnergyPlus alone, in processor time.
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, run

import numpy as np
import psutil

from imitant.buildings.energyplus.messages import EpisodeSpec
from imitant.evaluation.evaluator import EvaluationSettings, evaluate
from imitant.policies.controls import ConstantPolicy
from imitant.policies.storage import save_policy
from imitant.tasks import open_environment
from tests.models import CHICAGO, OFFICE, WHEEL, read_objects, run_native, select_objects, set_run_period
from tests.support import trained

DENVER = "USA_CO_Denver-Aurora-Buckley.AFB.724695_TMY3.epw"
HEATING, COOLING = 21.5, 23.5
SCHOOL = "RefBldgPrimarySchoolNew2004_Chicago.idf"
SIX = (
    OFFICE,
    "RefBldgStand-aloneRetailNew2004_Chicago.idf",
    "RefBldgQuickServiceRestaurantNew2004_Chicago.idf",
    "ASHRAE901_OfficeSmall_STD2019_Denver.idf",
    "ASHRAE901_RetailStandalone_STD2019_Denver.idf",
    "ASHRAE901_Warehouse_STD2019_Denver.idf",
)


def settings(name: str) -> dict[str, str]:
    return {"id": name, "weather": DENVER if "Denver" in name else CHICAGO}


def steady(building) -> np.ndarray:
    return np.array([COOLING if "cooling" in name else HEATING for name in building.interface.action_names], np.float32)


def every(name: str) -> str:
    """Temperatures follow only where the plant is on and large enough, so their share is never quite all."""
    with open_environment(settings(name) | {"period": ["01-01", "12-31"], "workers": 1}) as building:
        timetable, policy = building.description.timetable, ConstantPolicy(building.interface, steady(building))
        specs = [EpisodeSpec(0, (timetable.days[n], timetable.days[n + 2]), "scoring", True) for n in (16, 198)]
        runs = [episode.readings for episode in building.simulate([(policy, spec) for spec in specs])]
    obeyed, held = [], []
    for readings in runs:
        heats, cools = (np.isfinite(own[readings.rows]) for own in (timetable.heating, timetable.cooling))
        obeyed += [(readings.heating[heats] == HEATING).all(), (readings.cooling[cools] == COOLING).all()]
        off = heats & (readings.temperature < HEATING - 0.5) | cools & (readings.temperature > COOLING + 0.5)
        people = timetable.occupied[readings.rows] & ~timetable.occupied.all(axis=0) | timetable.occupied.all()
        held.append(1 - off[people].mean())
    verdict = "took" if all(obeyed) else "DID NOT TAKE"
    return f"{heats.shape[1]} zones {verdict} the set-points; within 0.5 K while occupied: {held[0]:.0%}, {held[1]:.0%}"


def plain_year(name: str) -> list[float]:
    """The kWh of electricity and gas. A model with several run periods gets one, of the whole year."""
    objects, meters = read_objects(name), ("Electricity:Facility", "NaturalGas:Facility")
    objects = set_run_period(objects, *[(1, 1), (12, 31)] if len(select_objects(objects, "RunPeriod")) > 1 else [])
    with tempfile.TemporaryDirectory() as folder:
        report = run_native(objects, Path(folder), settings(name)["weather"], meters, frequency="RunPeriod")
    return [report[meter.lower()].sum() / 3.6e6 for meter in meters]


def plain(name: str) -> str:
    with open_environment(settings(name)) as building:
        ours = evaluate(building.controller("schedule"), building, EvaluationSettings()).summary
    pairs = zip(("electricity_kwh", "gas_kwh"), plain_year(name), strict=True)
    return ", ".join(f"{key} {ours[key]:,.1f} against {kwh:,.1f} ({ours[key] / kwh - 1:+.4%})" for key, kwh in pairs)


def processor_seconds(work) -> float:
    """Of the processes that `work` starts. They are sampled, because the host does not wait for its episodes."""
    seconds = {}
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(work)
        while not job.done():
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    seconds[process.pid] = sum(process.cpu_times()[:2])
            time.sleep(0.05)
        job.result()
    return sum(seconds.values())


def speed(name: str) -> str:
    """The network is BC's copy of `schedule`, so that EnergyPlus has the same work. The cache is already filled."""
    with tempfile.TemporaryDirectory() as folder:
        with open_environment(settings(name)) as building:
            own = evaluate(building.controller("schedule"), building, EvaluationSettings()).episodes
            save_policy(trained("bc", building, own).policy, Path(folder, "network"))
        command = ["imitant", "evaluate", "--env", name, "--set", f"env.weather={settings(name)['weather']}"]
        alone = processor_seconds(lambda: plain_year(name))
        seconds = {
            Path(policy).name: processor_seconds(partial(run, [*command, policy], stdout=DEVNULL, check=True))
            for policy in ("schedule", f"{folder}/network")
        }
    ratios = (f"{policy} {taken:.1f} s ({taken / alone - 1:+.0%})" for policy, taken in seconds.items())
    return f"EnergyPlus alone {alone:.1f} s, {', '.join(ratios)}"


JOBS = {
    "every": (every, sorted(os.listdir(WHEEL / "model"))),
    "plain": (plain, SIX),
    "speed": (speed, (OFFICE, SCHOOL)),
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in JOBS:
        raise SystemExit(__doc__)
    job, names = JOBS[sys.argv[1]]
    for model_name in sys.argv[2:] or names:
        print(f"{model_name}: {job(model_name)}", flush=True)
