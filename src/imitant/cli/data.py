"""imitant inspect, and imitant export of demonstrations."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from imitant.buildings.logs.proposal import propose
from imitant.cli.assignments import Assignments
from imitant.core.errors import ImitantError
from imitant.core.files import require_vacant
from imitant.core.progress import abridged, say
from imitant.core.trajectories import Trajectories
from imitant.datasets.findings import examine
from imitant.datasets.importers.loading import read_demonstrations, read_fit_log
from imitant.datasets.importers.minari_sets import write_minari
from imitant.datasets.importers.settings import DemoSettings
from imitant.datasets.preparation import describe
from imitant.environments.gym_task import GymTask


def run_inspect(path: Path, env: str | None, texts: list[str]) -> dict[str, Any]:
    given = Assignments(texts, ["env", "demos"])
    settings = DemoSettings.parse(given["demos"], "demos")
    with given.open(env) as environment:
        demos = read_demonstrations(path, environment, settings)
        description = describe(demos, examine(demos, environment, settings))
    if demos.timestamps is not None:
        description |= {
            "first": str(demos.timestamps.min().astype("M8[s]")),
            "last": str(demos.timestamps.max().astype("M8[s]")),
        }
    if names := demos.interface.observation_names:
        description["observations"] = abridged(names, 30)
    if not environment and (proposal := propose(demos)):
        description["proposed_settings"] = proposal
        with suppress(ImitantError):
            demos = read_fit_log(path, DemoSettings.parse(given["demos"] | YAML(typ="safe").load(proposal), "demos"))
    if not environment and (opening_hours := _propose_occupancy(demos)):
        description["proposed_occupancy"] = opening_hours
    return description


def _propose_occupancy(log: Trajectories) -> str | None:
    """The task's setting `occupancy` as YAML, for a log that can be fitted and has no occupancy column."""
    if not any("role" in info for info in log.interface.column_info):
        return None
    # These are slow to import.
    from imitant.buildings.fitted.from_log import read_history
    from imitant.buildings.fitted.occupancy import propose_opening_hours

    with suppress(ImitantError):
        history, layout = read_history(log)
        if not layout.has_occupancy:
            return f"{propose_opening_hours(history)}  # from the set-points: correct it to when people are present"
    return None


def run_export(source: Path, out: Path, env: str | None, texts: list[str]) -> None:
    given = Assignments(texts, ["env", "demos"])
    require_vacant(out)
    with given.open(env) as environment:
        demos = read_demonstrations(source, environment, DemoSettings.parse(given["demos"], "demos"))
    write_minari(demos, out, environment.spec if isinstance(environment, GymTask) else None)
    say(f"Wrote {out}")
