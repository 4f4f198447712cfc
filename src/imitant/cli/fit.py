"""imitant fit."""

from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from imitant.buildings.fitted.fit import Fit
from imitant.buildings.fitted.occupancy import describe_occupancy, knows_occupancy, propose_opening_hours
from imitant.buildings.fitted.run import fit_building, format_trial_schedule
from imitant.buildings.fitted.settings import FitSettings, FittedSettings
from imitant.buildings.fitted.support import why_no_saving
from imitant.cli.assignments import METHOD, Assignments
from imitant.cli.outputs import require_room_for
from imitant.core.errors import ImitantError
from imitant.core.files import atomic
from imitant.core.progress import say
from imitant.datasets.importers.loading import read_fit_log
from imitant.datasets.importers.settings import DemoSettings
from imitant.tasks import is_fitted


def run(path: Path, out: Path, seed: int, texts: list[str]) -> dict[str, Any]:
    given = Assignments(texts, [METHOD, "demos", "env"])
    settings, reading = FitSettings.parse(given[METHOD], ""), DemoSettings.parse(given["demos"], "demos")
    building = FittedSettings.parse(given["env"] | {"id": str(out)}, "env")
    if not is_fitted(out):
        raise ImitantError(f"--out {out}: a fitted building is known by its ending. Name a .safetensors file.")
    require_room_for("a fitted building", out, Fit.load)
    log = read_fit_log(path, reading)
    for note in log.notes:
        say(note)
    fit = replace(fit_building(log, settings, seed, given["demos"]), opening_hours=given["env"].get("occupancy"))
    require_room_for("a fitted building", out, Fit.load)  # It may have been created during the fit.
    fit.save(out)
    say(f"Wrote {out}")
    result: dict[str, Any] = {"days": fit.history.days, "zones": len(fit.layout.zones)} | fit.errors
    schedule = _write_new_trial_schedule(fit, building, out)
    advice = f"Run {schedule} for two weeks in each season, and fit the longer log."
    if reason := why_no_saving(fit):
        say(f"No saving can be estimated. {advice}")
        result["no_saving_because"] = reason
    else:
        say(f"Policies will keep to the set-points that the log shows. A trial can widen that range. {advice}")
    if not knows_occupancy(building, fit.layout):
        say(f"{describe_occupancy(building, fit.layout)} The set-points suggest {propose_opening_hours(fit.history)}")
    return result | {"trial_schedule": str(schedule)}


def _write_new_trial_schedule(fit: Fit, settings: FittedSettings, fit_path: Path) -> Path:
    """An earlier schedule may have the engineer's notes in it, so one with other content gets no replacement."""
    content = format_trial_schedule(fit, settings)
    paths = (fit_path.with_name(f"{fit_path.stem}_trial{number or ''}.csv") for number in count())
    path = next(path for path in paths if not path.exists() or (path.is_file() and path.read_bytes() == content))
    with atomic(path) as temporary_path:
        temporary_path.write_bytes(content)
    return path
