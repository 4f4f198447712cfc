"""Find the files and packages that a user's environment or expert uses, by running it for a moment.

Each trial has a process of its own, so that it imports afresh. Its result is kept for as long as nothing that
it found has changed.
"""

import pickle
import subprocess
import sys
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from imitant.core.digests import digests, files_under, text_digest
from imitant.core.errors import ImitantError
from imitant.core.files import read_json, write_json
from imitant.core.program import program
from imitant.core.sources import DECIDING, versions
from imitant.core.user_files import INPUTS, PACKAGE
from imitant.pipeline.paths import PRIVATE
from imitant.tasks import open_environment, task_settings


@dataclass(frozen=True)
class Uses:
    files: set[Path] = field(default_factory=set)
    packages: set[str] = field(default_factory=set)

    def __or__(self, other: Uses) -> Uses:
        return Uses(self.files | other.files, self.packages | other.packages)


def probe(values: Any, where: str, logs: Collection[Path], expert: str = "") -> Uses:
    """For a task's settings and, if one is named, its expert. Files among `logs` count only if they are read."""
    settings = task_settings(values, where)
    if ":" not in settings.id and not expert.startswith(("python:", "sb3:")):
        return Uses(settings.files)
    found = _remembered(
        pickle.dumps((values, where, expert)), text_digest(repr(settings), expert), frozenset(settings.files)
    )
    files, read = ({Path(name).absolute() for name in found[key]} for key in ("files", "read"))
    return Uses(files - (set(logs) - read - settings.files), set(found["packages"]))


@cache
def _remembered(request: bytes, name: str, named: frozenset[Path]) -> dict[str, Any]:
    note = PRIVATE / "probes" / f"{name}.json"
    with suppress(ImitantError, OSError, KeyError):
        if (found := read_json(note))["state"] == _state(found, named):
            return dict(found)
    # What it wrote the first time, such as a cache, it will read from then on.
    for _ in range(2):
        if subprocess.run([sys.executable, "-P", "-m", __name__, note], input=request, check=False).returncode:
            raise SystemExit(1)
        if not (found := read_json(note))["wrote"]:
            break
    write_json(note, found | {"state": _state(found, named)})
    return dict(found)


def _state(found: dict[str, Any], named: frozenset[Path]) -> str:
    files = {
        *named,
        *files_under(INPUTS.absolute()),
        *files_under(PACKAGE),
        *(Path(n).absolute() for n in found["files"]),
    }
    packages = {*found["packages"], *(name for names in DECIDING.values() for name in names)}
    return text_digest(repr(digests(files, Path.cwd())), repr(versions(packages)), *sys.path)


def _trial(values: Any, where: str, expert: str) -> dict[str, Any]:
    from imitant.environments.named_policies import named_policy

    with open_environment(values, where) as environment:
        policy = environment.adapt_policy(named_policy(expert, environment)) if expert else None
        observations, state = environment.sample_observations(), None
        if policy and not policy.uses_masks:
            for observation in observations:
                state = policy.predict(observation, state)[1]
        watch = environment.watch
        assert watch
        names = {
            key: sorted(digests(paths, Path.cwd()))
            for key, paths in (("files", environment.files()), ("read", watch.read))
        }
        return names | {"packages": sorted(watch.packages()), "wrote": bool(watch.written)}


if __name__ == "__main__":
    with program():
        write_json(Path(sys.argv[1]), _trial(*pickle.load(sys.stdin.buffer)))
