"""imitant init."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from imitant.core.digests import files_under
from imitant.core.errors import ImitantError
from imitant.core.files import atomic_folder
from imitant.core.progress import say
from imitant.core.user_files import PACKAGE
from imitant.pipeline.paths import PRIVATE

# The wheel carries the repository's own files; a checkout has them beside src/.
SHIPPED = PACKAGE.with_name("imitant_project")
TEMPLATE = SHIPPED if SHIPPED.is_dir() else PACKAGE.parents[1]
PIPELINE_FILES = ("dvc.yaml", "Snakefile", "stages")
"""These belong to one version of the library."""
USER_FILES = ("params.yaml", "profiles", "inputs/README.md", ".dvcignore", ".gitignore")


def create(folder: Path) -> None:
    with atomic_folder(folder) as draft:
        _copy((*USER_FILES, *PIPELINE_FILES), draft)
        _run(draft, "git", "init")
        _run(draft, sys.executable, "-m", "dvc", "init")
        for key in ("analytics", "check_update"):
            _run(draft, sys.executable, "-m", "dvc", "config", f"core.{key}", "false")
        _run(draft, "git", "add", "--all")
    say(f"Made a project in {folder}. There, edit params.yaml and run `dvc repro`.")


def refresh(folder: Path) -> None:
    if not (folder / "stages/sources.py").is_file() or (folder / "src/imitant").exists():
        raise ImitantError(f"{folder} is not a project that `imitant init` made, so there is nothing to refresh.")
    if uncommitted := _run(folder, "git", "status", "--porcelain", "--", *PIPELINE_FILES):
        raise ImitantError(
            f"Refreshing replaces these files. Commit them first, so that git keeps them:\n{uncommitted}"
        )
    _require_committed(folder)
    _copy(PIPELINE_FILES, folder)
    with (folder / ".gitignore").open("a+") as ignored:
        ignored.seek(0)
        if f"/{PRIVATE}/" not in ignored.read().split():
            ignored.write(f"\n/{PRIVATE}/\n")
    say(f"Renewed {', '.join(PIPELINE_FILES)} in {folder}. `git diff` shows what changed.")


def _require_committed(project_directory: Path) -> None:
    """Refuse to replace content that HEAD lacks. `git status` omits ignored files and the targets of symlinks."""
    entries = _run(project_directory, "git", "ls-tree", "-r", "HEAD", "--", *PIPELINE_FILES).splitlines()
    committed_hashes = {entry.split()[2] for entry in entries}
    for source in (path for name in PIPELINE_FILES for path in files_under(TEMPLATE / name)):
        target = project_directory / source.relative_to(TEMPLATE)
        if not target.is_file() or target.read_bytes() == source.read_bytes():
            continue
        if _run(project_directory, "git", "hash-object", str(target.absolute())) not in committed_hashes:
            raise ImitantError(f"Refreshing replaces {target}, whose content is not in git. Commit it or move it.")


def _copy(names: tuple[str, ...], folder: Path) -> None:
    for name in names:
        source, target = TEMPLATE / name, folder / name
        target.parent.mkdir(exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
        else:
            shutil.copy(source, target)


def _run(folder: Path, *command: str) -> str:
    variables = os.environ | {"DVC_NO_ANALYTICS": "1"}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise ImitantError(f"`{' '.join(command)}` failed: {done.stderr}")
    return done.stdout.rstrip()
