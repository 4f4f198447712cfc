"""The models that EnergyPlus's wheel ships, variants of them, and EnergyPlus's own account of a run."""

import json
import re
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

WHEEL = Path(find_spec("pyenergyplus").origin).parent / "data"
OFFICE = "RefBldgSmallOfficeNew2004_Chicago.idf"
CHICAGO = "USA_IL_Chicago-OHare.Intl.AP.725300_TMY3.epw"
_RUN = (
    "import sys; from pyenergyplus.api import EnergyPlusAPI; api = EnergyPlusAPI(); "
    "sys.exit(api.runtime.run_energyplus(api.state_manager.new_state(), sys.argv[1:]))"
)


def energyplus(*arguments):
    subprocess.run([sys.executable, "-c", _RUN, *map(str, arguments)], check=True, capture_output=True)


@cache
def _converted(name):
    with TemporaryDirectory() as folder:
        energyplus("--convert-only", "-d", folder, WHEEL / "model" / name)
        return next(Path(folder).glob("*.epJSON")).read_text()


def shipped(name=OFFICE):
    return json.loads(_converted(name))


def saved(model, folder):
    (folder / "model.epJSON").write_text(json.dumps(model))
    return str(folder / "model.epJSON")


def with_run_period(model, **fields):
    """One run of the weather file, and none of the design days."""
    [control] = model["SimulationControl"].values()
    control |= {"run_simulation_for_sizing_periods": "No", "run_simulation_for_weather_file_run_periods": "Yes"}
    model["RunPeriod"] = {"Run": next(iter(model["RunPeriod"].values())) | fields}
    return model


def days(first, last, **fields):
    """The fields of a RunPeriod, from two pairs of a month and a day."""
    names = "begin_month", "begin_day_of_month", "end_month", "end_day_of_month"
    return dict(zip(names, (*first, *last), strict=True)) | fields


def read_objects(name=OFFICE):
    """Returns a shipped IDF's objects in file order, each as its type followed by its fields."""
    text = re.sub("!.*", "", (WHEEL / "model" / name).read_text(errors="replace"))
    return [[field.strip() for field in item.split(",")] for item in text.split(";") if item.strip()]


def select_objects(objects, object_type):
    return [item for item in objects if item[0].lower() == object_type.lower()]


def set_run_period(objects, begin=None, end=None, year="", weekday=None):
    """Keeps the first RunPeriod, from `begin` to `end` if they are given, and disables the design-day runs."""
    run_period = select_objects(objects, "RunPeriod")[0]
    if begin:
        run_period[2:9] = map(str, (*begin, year, *end, "", run_period[8] if weekday is None else weekday))
    select_objects(objects, "SimulationControl")[0][4:6] = "No", "Yes"
    return [item for item in objects if item[0].lower() != "runperiod"] + [run_period]


def write_idf(objects, path):
    path.write_text("".join(",\n".join(map(str, item)) + ";\n" for item in objects))
    return str(path)


def run_native(objects, directory, weather=CHICAGO, meters=(), variables=(), frequency="Timestep"):
    """Runs IDF `objects` with EnergyPlus alone, and returns its report. Column names are in lower case."""
    objects = [item for item in objects if not item[0].lower().startswith(("output:", "outputcontrol:files"))]
    objects += [["Output:Meter", name, frequency] for name in meters]
    objects += [["Output:Variable", "*", name, frequency] for name in variables]
    objects += [["OutputControl:Files", "Yes", *["No"] * 5]]
    energyplus("-w", WHEEL / "weather" / weather, "-d", directory, write_idf(objects, directory / "native.idf"))
    return pd.read_csv(directory / "eplusout.csv").rename(columns=lambda name: name.partition(" [")[0].lower())


def plain_run(model, folder, weather=CHICAGO, meters=(), variables=(), frequency="Timestep"):
    """What EnergyPlus reports when it runs a model with nothing of imitant's. Columns are in lower case."""
    model = {kind: objects for kind, objects in model.items() if not kind.startswith("Output")}
    model["Output:Meter"] = {name: {"key_name": name, "reporting_frequency": frequency} for name in meters}
    model["Output:Variable"] = {
        name: {"key_value": "*", "variable_name": name, "reporting_frequency": frequency} for name in variables
    }
    unwanted = {f"output_{kind}": "No" for kind in ("eso", "mtr", "eio", "tabular", "audit", "bnd", "mtd")}
    model["OutputControl:Files"] = {"Files": unwanted | {"output_csv": "Yes"}}
    energyplus("-w", WHEEL / "weather" / weather, "-d", folder, saved(model, folder))
    return pd.read_csv(folder / "eplusout.csv").rename(columns=lambda name: name.partition(" [")[0].lower())
