"""The frame around a stage: its settings come from its manifest, and its outputs appear only if that still holds."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from imitant.core.digests import digest, files_under, text_digest
from imitant.core.errors import ImitantError
from imitant.core.files import atomic
from imitant.core.program import program
from imitant.core.user_files import INPUTS, FileWatch
from imitant.pipeline.manifest import Manifest
from imitant.pipeline.ownership import claim, is_ours
from imitant.pipeline.params import Params
from imitant.pipeline.paths import MANIFESTS, PRIVATE, TaskPaths


class Stage:
    def __init__(self, name: str, task: str) -> None:
        self.task, self.paths = task, TaskPaths(task)
        self.manifest = Manifest.load(MANIFESTS / task / f"{name}.json")
        self.params, self.facts = Params(self.manifest.settings), self.manifest.facts
        self.resources = ExitStack()
        self.environments: list[Any] = []
        """Those that it opened, whose reading of files is checked at the end."""
        self.when_saved: list[Callable[[], None]] = []
        self.drafts = PRIVATE / "drafts" / text_digest(*sys.argv)

    def section(self, name: str) -> tuple[dict[str, Any], str]:
        return self.params.section(name, self.task)

    def draft(self, output: Path) -> Path:
        """Where to write an output, or a folder of them, for it to appear at `output` when the stage succeeds."""
        (self.drafts / output).parent.mkdir(parents=True, exist_ok=True)
        return self.drafts / output

    def require_unchanged(self) -> None:
        if changes := self.manifest.changes():
            raise ImitantError(f"{changes[0]} changed during this run, so the result would be stale. Run it again.")
        watched = {Path(name).absolute() for name in self.manifest.files}
        watches: list[FileWatch] = [environment.watch for environment in self.environments if environment.watch]
        for path in sorted(file for watch in watches for file in watch.files() - watched):
            if not path.is_relative_to(INPUTS.absolute()):
                raise ImitantError(
                    f"The environment or expert of {self.task} read {path}, which a short trial did not show, so a "
                    f"change to it would go unnoticed. Move it into {INPUTS}/, or add it to tasks.{self.task}.watch."
                )

    def publish(self) -> None:
        outputs = {draft.relative_to(self.drafts): draft for draft in files_under(self.drafts)}
        if theirs := [path for path in outputs if path.exists() and not is_ours(path)]:
            raise ImitantError(f"{theirs[0]} was put there during this run. Move it to another name, and run again.")
        for path, draft in outputs.items():
            claim(path, digest(draft))
            with atomic(path) as place:
                shutil.move(draft, place)
        for action in self.when_saved:
            action()


@contextmanager
def stage(name: str, task: str = "") -> Iterator[Stage]:
    """`name` is that of the stage's manifest."""
    with program():
        current = Stage(name, task)
        shutil.rmtree(current.drafts, ignore_errors=True)
        try:
            with current.resources:
                current.require_unchanged()
                yield current
                current.require_unchanged()
            current.publish()
        finally:
            shutil.rmtree(current.drafts, ignore_errors=True)
