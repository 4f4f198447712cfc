"""Atomic output: a file or folder appears whole, or not at all."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from imitant.core.checksums import has_checksum, verify_checksum
from imitant.core.digests import cache_folder
from imitant.core.errors import ImitantError

PLACEHOLDER = b"Nothing belongs here in this run, but DVC expects the file.\n"


def require_vacant(folder: Path) -> None:
    """Refuse to write a folder over something that the user may want to keep."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise ImitantError(f"{folder} already exists and is not an empty folder. Remove it or name another.")


def require_replaceable(path: Path) -> None:
    """Refuse to overwrite `path` unless its embedded checksum, or `register_output`, proves that imitant wrote it."""
    if not path.exists():
        return
    if path.is_file():
        content = path.read_bytes()
        if verify_checksum(content) or os.path.exists(_get_registry_path(path, content)):
            return
        if has_checksum(content):
            raise ImitantError(f"{path} exists, and was modified after imitant wrote it. Remove it or name another.")
    raise ImitantError(
        f"{path} exists, and imitant did not write it, or cannot verify that it is unmodified. "
        "Remove it or name another."
    )


def register_output(path: Path, content: bytes) -> None:
    """Record that imitant wrote `content` to `path`, for a format that has no metadata to hold a checksum."""
    with suppress(OSError):  # Without the record, the file is only harder to overwrite.
        (registry_path := _get_registry_path(path, content)).parent.mkdir(parents=True, exist_ok=True)
        registry_path.touch()


def _get_registry_path(path: Path, content: bytes) -> Path:
    return cache_folder() / "outputs" / hashlib.sha256(os.fsencode(path.resolve()) + b"\0" + content).hexdigest()


def require_known_version(path: Path, found: int, newest: int) -> None:
    if found > newest:
        raise ImitantError(f"{path} has format version {found}, newer than {newest}. Upgrade imitant to read it.")


def require_writable(path: Path) -> None:
    """Find out before a long job, not after it, that its output cannot be written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=path.parent).close()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to create a file or folder at; it becomes `path` if the block succeeds."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
        draft = Path(scratch, path.name)
        yield draft
        draft.replace(path)


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that becomes `folder` if the block succeeds."""
    require_vacant(folder)
    if not folder.exists():
        with atomic(folder) as draft:
            draft.mkdir()
            yield draft
        return
    # A shell may be standing in it, so it is filled, not replaced.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
        yield Path(scratch).absolute()
        entries = list(Path(scratch).iterdir())
        if conflicts := [folder / entry.name for entry in entries if os.path.lexists(folder / entry.name)]:
            raise ImitantError(f"{conflicts[0]} was created while this command ran. Move it, and run again.")
        for entry in entries:
            entry.rename(folder / entry.name)


def is_placeholder(path: Path) -> bool:
    return path.stat().st_size == len(PLACEHOLDER) and path.read_bytes() == PLACEHOLDER


def is_event_file(path: Path) -> bool:
    """Whether `path` starts with the record that a training writes first, or is empty because it was killed before."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(64)
    return not header or header[21:36] == b"\x1a\rbrain.Event:2"


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ImitantError(f"{path} is not valid JSON: {error}") from None
