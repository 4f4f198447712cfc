"""Whether a log's timestamps are the building's local time."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from imitant.core.errors import ImitantError

if TYPE_CHECKING:
    from imitant.core.trajectories import Trajectories

LOCAL = "local"
"""The source of timestamps that state no zone."""
OFFSETS = "offsets"
"""The source of timestamps that each state the local time and its offset from UTC."""
UTC = "UTC"


@dataclass(frozen=True)
class TimeBasis:
    """What a log's timestamps were written in, and what they were converted to."""

    source: str = LOCAL
    """`LOCAL`, `OFFSETS`, `UTC`, or a fixed offset that a header states, such as `UTC+01:00`."""
    timezone: str | None = None
    """The value of `demos.timezone`."""

    @property
    def is_local(self) -> bool:
        return self.timezone is not None or self.source in (LOCAL, OFFSETS)

    def describe(self) -> str:
        if not self.is_local:
            return (
                f"The log's times are in {self.source}, and are not used as local time. "
                "Set demos.timezone to the building's zone to convert them."
            )
        if self.source == LOCAL:
            zone = f" in {self.timezone}" if self.timezone else ""
            return f"The log's times are taken as local time{zone}, as written."
        if self.timezone is None:
            return "The log's times are taken as local time, at the UTC offsets that they state."
        if self.source == self.timezone:
            return f"The log's times are in {self.source}, which demos.timezone gives as the building's zone."
        source = "their UTC offsets" if self.source == OFFSETS else self.source
        return f"The log's times were converted from {source} to {self.timezone}."


def describe_timezone(log: Trajectories) -> str:
    """Return one sentence that says how the log's timestamps were interpreted."""
    if log.timestamps is None:
        return "The log has no timestamps, and its calendar columns are taken as local time."
    return log.time_basis.describe()


def require_local_time(log: Trajectories) -> None:
    """Raise `ImitantError` if the log's timestamps are in UTC, or at a fixed offset, and were not converted."""
    if log.timestamps is not None and not log.time_basis.is_local:
        raise ImitantError(
            f"The log's times are in {log.time_basis.source}, and the time of day must be the building's local time. "
            "Set demos.timezone to the building's zone, such as America/Chicago, or to UTC if its clocks show UTC."
        )
