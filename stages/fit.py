"""Fit a building to a task's log, if its id asks for that. Usage: fit.py TASK"""

import sys
from pathlib import Path

from imitant.core.digests import digest
from imitant.core.files import PLACEHOLDER
from imitant.pipeline.paths import FITTED
from imitant.pipeline.stage import stage

with stage("fit", sys.argv[1]) as current:
    building = current.draft(current.paths.fitted_building)
    for path in (building, schedule := building.with_name("trial_schedule.csv")):
        path.write_bytes(PLACEHOLDER)
    if "log" in current.facts:
        from imitant.buildings.fitted.run import fit_building, format_trial_schedule
        from imitant.buildings.fitted.settings import FitSettings, FittedSettings
        from imitant.datasets.importers.loading import read_fit_log
        from imitant.datasets.importers.settings import DemoSettings

        task = FittedSettings.parse(current.facts["building"] | {"id": str(building)}, f"tasks.{current.task}")
        settings, (reading, key) = FitSettings.parse(*current.section("fit")), current.section("demos")
        log = read_fit_log(list(map(Path, current.facts["log"])), DemoSettings.parse(reading, key))
        fit = fit_building(log, settings, 0, reading)
        fit.save(building)
        schedule.write_bytes(format_trial_schedule(fit, task))
    current.draft(FITTED / current.task).write_text(digest(building))
