"""The time zone that a table states for its timestamps in a header, a unit row, a column or a title row."""

import re

from imitant.core.errors import ImitantError
from imitant.core.timezones import UTC
from imitant.datasets.importers.tables import Table

_UTC_LABEL = re.compile(
    r"(?<![a-z])(?:utc|gmt|zulu|coordinated universal time|universal time|greenwich mean time)(?![a-z])"
    r"(?:\s*(?P<sign>[+-])\s*(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?(?![\d-]))?",
    re.IGNORECASE,
)
_Z_SUFFIX = re.compile(r"[(\[ _]Z[)\]]?$|ssZ\b", re.IGNORECASE)
_ZONE_COLUMN = re.compile(r"tz|time[ _]?zone|zeitzone", re.IGNORECASE)
_WINDOWS_ZONE = re.compile(r"\((?:UTC|GMT)(?:[+-]\d\d:\d\d)?\) +(?!Coordinated)[A-Z][a-z]+")
"""A display name such as `(UTC+01:00) Amsterdam, Berlin`, whose offset holds in winter only."""
_LOCAL_LABEL = re.compile(r"(?<![a-z])(?:lo[ck]al|ortszeit|bst|dst|daylight|sommerzeit)", re.IGNORECASE)
_EXPORT_TIME = re.compile(r"\d:\d\d(?::\d\d(?:\.\d+)?)?\s*(?:[ap]m\s*)?\(?(?:utc|gmt)[\d:+-]*", re.IGNORECASE)
"""A single timestamp in a title, such as the time of the export. Its zone need not be that of the rows."""


def find_stated_zone(table: Table, columns: list[int]) -> str | None:
    """Return `UTC` or a fixed offset such as `UTC+01:00`, if the table states one for the timestamps in `columns`.

    The columns' own headers take precedence over the title rows.
    """
    labels = [table.labels[column] for column in columns]
    header = " ".join([*labels, *(table.units[label] for label in labels if table.units[label] not in label)])
    if _LOCAL_LABEL.search(_split_words(header)):
        return None
    if zones := _find_zones(header) or ({UTC} if any(map(_Z_SUFFIX.search, labels)) else set()):
        return _require_one(zones, table)
    zone_columns = (index for index, label in enumerate(table.labels) if _ZONE_COLUMN.fullmatch(label))
    if zones := {zone for index in zone_columns for cell in table.first_cells(index) for zone in _find_zones(cell)}:
        # Other offsets in the rows state the local time.
        return UTC if zones == {UTC} else None
    if table.titles and any(table.holds(i, "time") and _find_zones(label) for i, label in enumerate(table.labels)):
        return None  # The titles refer to that other column of timestamps.
    titles = [_EXPORT_TIME.sub("", " ".join(row)) for row in table.titles]
    zones = {zone for title in titles if not _LOCAL_LABEL.search(title) for zone in _find_zones(title)}
    return _require_one(zones, table) if zones else None


def parse_offset(zone: str) -> int:
    """Return the seconds by which a zone such as `UTC` or `UTC-05:00` is ahead of UTC."""
    if not (match := _UTC_LABEL.fullmatch(zone)):
        raise ImitantError(f"{zone!r} is not UTC or an offset from it, such as UTC+01:00.")
    seconds = 3600 * int(match["hours"] or 0) + 60 * int(match["minutes"] or 0)
    return -seconds if match["sign"] == "-" else seconds


def _find_zones(text: str) -> set[str]:
    text = _split_words(_WINDOWS_ZONE.sub("", text)).replace("\N{MINUS SIGN}", "-")
    offsets = {parse_offset(match[0]) for match in _UTC_LABEL.finditer(text)}
    return {
        f"UTC{'-' if seconds < 0 else '+'}{abs(seconds) // 3600:02}:{abs(seconds) // 60 % 60:02}" if seconds else UTC
        for seconds in offsets
    }


def _split_words(text: str) -> str:
    """Separate the words of `TimeUTC`, `UTCTime` and `utctime`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:(?<=utc|gmt)(?=time|date)|(?<=time|date|tamp)(?=utc|gmt))", " ", text)


def _require_one(zones: set[str], table: Table) -> str:
    if len(zones) > 1:
        raise ImitantError(
            f"{table.path} states several time zones: {', '.join(sorted(zones))}. Keep only that of its timestamps."
        )
    return zones.pop()
