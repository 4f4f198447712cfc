"""A SHA-256 inside a file's metadata, which proves that imitant wrote the file and that nobody modified it since.

A writer puts `BLANK_CHECKSUM` into uncompressed metadata, and passes the finished bytes to `fill_checksum`.
"""

import hashlib
import re

_PREFIX = "Written by imitant with checksum "
BLANK_CHECKSUM = _PREFIX + "0" * 64
_CHECKSUM_PATTERN = re.compile(_PREFIX.encode() + rb"[0-9a-f]{64}")


def fill_checksum(content: bytes) -> bytes:
    """Replace each `BLANK_CHECKSUM` by the digest of `content`. The length stays, so offsets remain valid."""
    return content.replace(BLANK_CHECKSUM.encode(), (_PREFIX + hashlib.sha256(content).hexdigest()).encode())


def has_checksum(content: bytes) -> bool:
    return _CHECKSUM_PATTERN.search(content) is not None


def verify_checksum(content: bytes) -> bool:
    """Whether `content` is exactly what `fill_checksum` returned."""
    match = _CHECKSUM_PATTERN.search(content)
    return match is not None and fill_checksum(content.replace(match[0], BLANK_CHECKSUM.encode())) == content
