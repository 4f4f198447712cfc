"""From a log to a fitted building's file, and to the trial schedule that would widen the log's evidence."""

import csv
import io
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from imitant.buildings.fitted.describing import describe
from imitant.buildings.fitted.errors import held_out_errors, select_held_out_days
from imitant.buildings.fitted.fit import Fit
from imitant.buildings.fitted.fitting import Fitting
from imitant.buildings.fitted.from_log import read_history
from imitant.buildings.fitted.settings import FitSettings, FittedSettings
from imitant.buildings.fitted.support import trial_schedule
from imitant.buildings.logs.roles import quantities
from imitant.buildings.logs.zone_columns import ZoneColumns
from imitant.core.progress import progress
from imitant.core.timezones import describe_timezone
from imitant.core.trajectories import Trajectories


def fit_building(log: Trajectories, settings: FitSettings, seed: int, log_settings: dict[str, Any]) -> Fit:
    history, layout = read_history(log)
    held_out = select_held_out_days(history)
    torch.set_num_threads(1)
    with threadpool_limits(1, "blas"), progress("Fitting the building") as on_progress:
        fitting = Fitting(history, seed, ~held_out)
        for update, _ in enumerate(fitting.run(history, settings.updates, ~held_out)):
            on_progress((update + 1) / settings.updates)
        errors = held_out_errors(history, fitting.physics)
    assumptions = {"timezone": describe_timezone(log), "pairing": ZoneColumns(log, quantities(log)).describe_pairing()}
    return Fit(history, layout, fitting.weights, fitting.scale, errors, log_settings, assumptions)


def format_trial_schedule(fit: Fit, settings: FittedSettings) -> bytes:
    """The content of the trial schedule's CSV file."""
    description, text = (
        describe(settings.model_copy(update={"discrete": False}), fit.history, fit.layout, ""),
        io.StringIO(),
    )
    csv.writer(text).writerows(trial_schedule(description, fit))
    return text.getvalue().encode("utf-8-sig")
