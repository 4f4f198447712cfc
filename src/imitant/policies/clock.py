"""The local time as a network's inputs: the time of day, and the day of the week."""

from datetime import datetime
from typing import Any

import numpy as np

from imitant.core.errors import ImitantError

_MINUTES = np.arange(24 * 60)
_ANGLES = np.outer(_MINUTES, [1, 2]) * 2 * np.pi / len(_MINUTES)
# Waves follow what changes smoothly. A schedule switches, so there is also a ramp up through each hour.
_RAMPS = np.clip((_MINUTES[:, None] + 15 - np.arange(1, 25) * 60) / 30, -1, 1)
_BY_MINUTE = np.column_stack([1.5 * np.sin(_ANGLES), 1.5 * np.cos(_ANGLES), _RAMPS / 2]).astype(np.float32)
_BY_DAY = np.column_stack([np.eye(7), np.where(np.arange(7) < 5, -1, 1)]).astype(np.float32)
_THURSDAY = 3
"""The day of the week on which 1970 began."""


def clock_inputs(seconds: Any, xp: Any = np) -> Any:
    """From the seconds since 1970 on the local clock."""
    minutes = seconds // 60
    by_day = xp.take(_BY_DAY, (minutes // len(_MINUTES) + _THURSDAY) % 7, axis=0)
    return xp.concatenate([xp.take(_BY_MINUTE, minutes % len(_MINUTES), axis=0), by_day], axis=1)


def local_seconds(times: np.ndarray) -> np.ndarray:
    return times.astype("datetime64[s]").astype(np.int64)


def local_times(time: Any, rows: int) -> np.ndarray:
    """A time for each of some rows, from what a user passes. One with a zone counts as its own clock shows it."""
    try:
        # NumPy would turn times with a zone into UTC.
        plain = isinstance(getattr(time, "dtype", None), np.dtypes.DateTime64DType)
        items = np.atleast_1d(np.asarray(time, None if plain else object))
        if items.dtype.kind != "M":
            moments = [datetime.fromisoformat(item) if isinstance(item, str) else item for item in items]
            items = np.array([m if isinstance(m, np.datetime64) else m.replace(tzinfo=None) for m in moments], "M8[s]")
        if not np.isnat(items).any():
            return np.broadcast_to(items, rows)
    except AttributeError, TypeError, ValueError:
        pass
    raise ImitantError(
        f"time = {time!r:.80} is not a local date and time, such as datetime.now() or '2024-03-13 08:00', nor one "
        f"for each of the {rows:,} observations."
    )
