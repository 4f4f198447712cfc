"""A model's calendar and schedules, as EnergyPlus itself reads them.

EnergyPlus runs the model without its building, which takes well under a second for a year. So every kind of
schedule, holidays, daylight saving and leap years mean here exactly what they mean in the simulation.
"""

import json
import re
import tempfile
from array import array
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from imitant.buildings.cache import recall, remember
from imitant.buildings.energyplus.edits import for_period, without_reports, write_model
from imitant.buildings.energyplus.exchange import WEATHER_RUN, reader
from imitant.buildings.energyplus.idf import IdfSource, Model
from imitant.buildings.energyplus.installation import (
    complaints,
    energyplus_version,
    in_own_process,
    load_api,
    new_state,
    run_energyplus,
)
from imitant.buildings.periods import Period
from imitant.buildings.zones import DUAL_SETPOINT, STAGED_CONTROL_TYPE
from imitant.core.digests import digest
from imitant.core.errors import ImitantError

_KEPT = re.compile(r"Version|Timestep|GlobalGeometryRules|Site:Location|RunPeriod.*|Schedule(?!:File:Shading).*")
_DAILY = ("calendar_year", "month", "day_of_month", "day_of_week", "holiday_index", "daylight_savings_time_indicator")


@dataclass(frozen=True)
class Survey:
    days: tuple[date, ...]
    weekdays: np.ndarray
    """For each day, from 0 for Monday."""
    holidays: np.ndarray
    daylight_saving: np.ndarray
    schedules: dict[str, np.ndarray]
    """The value at each time step."""
    steps_per_hour: int


def schedule_types(model: Model) -> dict[str, str]:
    """The type of each schedule that has a value at every time, by its name in capitals."""
    kinds = ("Schedule:Compact", "Schedule:Constant", "Schedule:Year", "Schedule:File")
    return {name.upper(): kind for kind in kinds for name in model.get(kind, {})}


def survey(
    model: Model, source: IdfSource | None, weather: Path, period: Period, schedules: Collection[str], scratch: Path
) -> Survey:
    names = sorted(schedules)
    if STAGED_CONTROL_TYPE in names:
        constant = {STAGED_CONTROL_TYPE: {"hourly_value": DUAL_SETPOINT}}
        model = model | {"Schedule:Constant": model.get("Schedule:Constant", {}) | constant}
    if absent := [name for name in names if name not in schedule_types(model)]:
        raise ImitantError(f"The model uses the schedule {absent[0]!r} and does not define it. Add it.")
    kept = {kind: items for kind, items in model.items() if _KEPT.fullmatch(kind)}
    kept["Building"] = {"Building": {"minimum_number_of_warmup_days": 1}}
    bare = without_reports(for_period(kept, period))
    files = [weather, *(Path(schedule["file_name"]) for schedule in bare.get("Schedule:File", {}).values())]
    order = [fields[:2] for fields in source.objects if fields[0].upper().startswith("RUNPERIOD")] if source else None
    key = json.dumps([bare, order, names, energyplus_version()]), *map(digest, files)
    if (found := recall(*key)) is None:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            found = in_own_process(_run, write_model(bare, source, Path(folder)), weather, names, Path(folder))
        remember(found, *key)
    days, values = found["days"], found["values"]
    return Survey(
        days=tuple(date(*row[:3]) for row in days.tolist()),
        weekdays=(days[:, 3] - 2) % 7,
        holidays=days[:, 4] > 0,
        daylight_saving=days[:, 5] > 0,
        schedules=dict(zip(names, values, strict=True)),
        steps_per_hour=values.shape[1] // (24 * len(days)),
    )


def _run(model: Path, weather: Path, names: list[str], folder: Path) -> dict[str, np.ndarray]:
    api, state = load_api(), new_state()
    exchange = api.exchange
    sensors: list[Callable[[], float]] = []
    days, values = [], array("d")
    steps = steps_per_day = 0

    def read(_: object) -> None:
        nonlocal steps, steps_per_day
        if not sensors:
            if exchange.warmup_flag(state) or exchange.kind_of_sim(state) != WEATHER_RUN:
                return
            handles = [exchange.get_variable_handle(state, "Schedule Value", name) for name in names]
            sensors.extend(reader(exchange.api.getVariableValue, state, handle) for handle in handles)
            steps_per_day = 24 * exchange.num_time_steps_in_hour(state)
        if steps % steps_per_day == 0:
            days.append([getattr(exchange, name)(state) for name in _DAILY])
        values.fromlist([sensor() for sensor in sensors])
        steps += 1

    for name in names:
        exchange.request_variable(state, "Schedule Value", name)
    api.runtime.callback_end_zone_timestep_after_zone_reporting(state, read)
    if run_energyplus("-w", weather, "-d", folder, model, state=state) or not days:
        raise ImitantError(f"EnergyPlus cannot run the model's schedules with {weather.name}. {complaints(folder)}")
    return {"days": np.array(days, int), "values": np.reshape(values, (-1, len(names))).T.astype(np.float32)}
