"""Strict decoding of users' text files. chardet detects the encoding, from the whole file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import chardet

from imitant.core.errors import ImitantError

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def detect_encoding(path: Path) -> str:
    """Return the name of the file's encoding: UTF-8, UTF-16 or Windows-1252."""
    content = path.read_bytes()
    result = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS, no_match_encoding=None)
    if result["encoding"] is None:
        raise ImitantError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return result["encoding"]


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Open a file for reading. A byte that is invalid in `encoding` raises `ImitantError`."""
    try:
        with path.open(encoding=encoding) as file:
            yield file
    except UnicodeDecodeError as error:
        context = error.object[max(error.start - 30, 0) : error.start].splitlines()[-1:] or [b""]
        raise ImitantError(
            f"{path} is not valid {encoding}: it has the byte 0x{error.object[error.start]:02x} after "
            f"{repr(context[0]).removeprefix('b')}. Correct that byte, or export the file again as UTF-8."
        ) from None
