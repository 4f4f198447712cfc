"""Checks on a command's output files, made before its work so that none of it is lost."""

from collections.abc import Callable
from pathlib import Path

from imitant.core.checksums import has_checksum
from imitant.core.errors import ImitantError
from imitant.core.files import require_replaceable, require_writable


def require_room_for_pdf(path: Path, option: str) -> None:
    if path.suffix != ".pdf":
        raise ImitantError(f"{option} {path}: name a file that ends in .pdf.")
    require_replaceable(path)
    require_writable(path)


def require_room_for(what: str, out: Path, load: Callable[[Path], object]) -> None:
    """Only a file of the same kind, which `load` accepts, may be replaced, and only while its checksum holds.

    A file from a release without checksums is identified by imitant's metadata alone, which `load` requires.
    """
    if out.exists():
        try:
            load(out)
        except ImitantError:
            raise ImitantError(f"--out {out} exists and is not {what}. Remove it or name another.") from None
        if has_checksum(out.read_bytes()):
            require_replaceable(out)
    require_writable(out)
