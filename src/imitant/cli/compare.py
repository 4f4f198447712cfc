"""imitant compare."""

import json
from contextlib import suppress
from io import StringIO
from pathlib import Path
from typing import Any

import pandas as pd
from dvc.api import DVCFileSystem
from dvc.exceptions import DvcException

from imitant.cli.outputs import require_room_for_pdf
from imitant.core.errors import ImitantError
from imitant.core.progress import say
from imitant.pipeline.paths import MANIFESTS, STAGES
from imitant.reporting.comparison import write_comparison
from imitant.reporting.summary import Digests

WORKSPACE = "workspace"


def run(names: list[str], out: Path) -> None:
    require_room_for_pdf(out, "--out")
    names = list(dict.fromkeys(names if len(names) > 1 else [*names, WORKSPACE]))
    say(write_comparison({name: _read(name) for name in names}, out))
    say(f"Wrote {out}")


def _read(name: str) -> tuple[dict[str, Any], Digests]:
    try:
        files = DVCFileSystem(rev=None if name == WORKSPACE else name)
        tasks = json.loads(files.read_text("reports/metrics.json"))
        digests = {task: json.loads(files.read_text(f"reports/tasks/{task}/digest.json")) for task in tasks}
        for task, digest in digests.items():
            _add_episode_returns(files, task, digest)
            digest["environment_files"] = _read_environment_files(files, task)
    except (DvcException, OSError) as error:
        raise ImitantError(
            f"Cannot read the results of {name!r}: {error}. Name an experiment from `dvc exp show`, or a git revision "
            "that has dvc.lock; its reports must be in the cache (`dvc pull`)."
        ) from None
    # Those that the results were made with. params.yaml may have been edited since, and leaves out the defaults.
    parameters: dict[str, Any] = {"study": {task: {"learners": d["learners"]} for task, d in digests.items()}}
    for task, digest in digests.items():
        parameters["study"][task]["seeds"] = next((digest["methods"][n].get("seeds") for n in digest["learners"]), None)
        for section, values in digest["parameters"].items():
            parameters.setdefault(section, {})[task] = values
    return parameters, digests


def _add_episode_returns(files: DVCFileSystem, task: str, digest: dict[str, Any]) -> None:
    """Fill in `returns` from episodes.csv, for a digest that was stored without them."""
    if methods := {name: m for name, m in digest["methods"].items() if m["scores"] and "returns" not in m}:
        text = files.read_text(f"reports/tasks/{task}/episodes.csv", encoding="utf-8")
        table = pd.read_csv(StringIO(text), dtype={"method": str}, keep_default_na=False, float_precision="round_trip")
        for name, method in methods.items():
            by_seed = table[table["method"] == name].groupby("seed", sort=False)["return"]
            method["returns"] = [returns.tolist() for _, returns in by_seed]


def _read_environment_files(files: DVCFileSystem, task: str) -> dict[str, str]:
    """Return the hashes of the user's files that the task's environment reads; empty if no manifest is stored."""
    with suppress(DvcException, OSError):
        manifest = json.loads(files.read_text((MANIFESTS / task / "controls.json").as_posix()))
        return {path: value for path, value in manifest["files"].items() if not Path(path).is_relative_to(STAGES)}
    return {}
