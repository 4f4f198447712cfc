"""Repair of a truncated dvc.lock. DVC writes that file in place, and cannot start while it is invalid.

This runs before every `dvc` command, so an intact file is recognised with the standard library alone.
"""

import fcntl
import os
import re
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

_LAST_LINE_OF_OUTPUT = re.compile(rb"\n +(size|nfiles|isexec): (\d+|true)\n? *\Z")
_STAGE_START = re.compile(rb"^  [^\s:]", re.MULTILINE)
_MERGE_CONFLICT = re.compile(rb"^<{7} ", re.MULTILINE)


def repair_lock_file(directory: Path) -> None:
    """Remove the incomplete last entry from the dvc.lock of the imitant project that contains `directory`.

    A file that is valid, or invalid for another reason, is left alone. So is one that DVC is writing.
    """
    root = next((path for path in (directory, *directory.parents) if (path / ".dvc").is_dir()), None)
    if not root or not (root / "stages/sources.py").is_file() or not (lock_path := root / "dvc.lock").is_file():
        return
    content = lock_path.read_bytes()
    if _LAST_LINE_OF_OUTPUT.search(content[-100:]) or _MERGE_CONFLICT.search(content):
        return
    # A partial last line can be valid YAML with a wrong value, such as `hash: m`.
    if content.endswith(b"\n") and _is_valid(content):
        return
    if (repaired := _remove_last_entry(content)) is None:
        return
    (backup_directory := root / ".dvc/tmp").mkdir(exist_ok=True)
    with (backup_directory / "lock").open("a") as repository_lock:
        try:
            fcntl.flock(repository_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        if lock_path.read_bytes() != content:
            return
        backup_paths = (backup_directory / f"cut{index or ''}.lock" for index in count())
        (backup_path := next(path for path in backup_paths if not path.exists())).write_bytes(content)
        if repaired:
            os.truncate(lock_path, len(repaired))
        else:
            lock_path.unlink()
    print(
        f"dvc.lock was cut short. Its incomplete entry is removed, and the original is {backup_path.relative_to(root)}."
        " The next run restores the finished stages.",
        file=sys.stderr,
    )


def _remove_last_entry(content: bytes) -> bytes | None:
    """The valid prefix before the last stage: empty if no stage is complete, None if the fault lies earlier."""
    offsets = [match.start() for match in _STAGE_START.finditer(content)]
    if offsets and _is_valid(prefix := content[: offsets[-1]]):
        return prefix
    header = b"schema: '2.0'\nstages:\n"
    return b"" if len(offsets) <= 1 and header.startswith(content[: len(header)]) else None


def _is_valid(content: bytes) -> bool:
    from dvc.schema import COMPILED_LOCKFILE_SCHEMA
    from ruamel.yaml import YAML, YAMLError
    from voluptuous import Invalid

    try:
        COMPILED_LOCKFILE_SCHEMA(YAML(typ="safe").load(content) or {})
    except YAMLError, Invalid:
        return False
    return True


def main() -> None:
    """The entry point of `./run` and of imitant_lock_repair.pth. After an OSError, DVC reports the invalid file."""
    with suppress(OSError):
        repair_lock_file(Path.cwd())


if __name__ == "__main__":
    main()
