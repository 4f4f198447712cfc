"""Readings that are numbers and yet no measurements: a logger's code for "none", and a sensor that is stuck."""

import numpy as np

SENTINELS = (-99, -99.9, -99.99, -127, -999, -999.9, -999.99, -9999, -9999.9, -99999, -32767, -32768, -3276.8, -327.68)
HIGH_SENTINELS = (999, 999.9, 9999, 9999.9, 99999, 32767, 3276.7, 327.67, 65535, 6553.5, 655.35)
STUCK_HOURS = 6.0
STUCK_RATIO = 5.0
"""A sensor is stuck if it keeps one value this many times as long as it hardly ever does otherwise."""
FEWEST_LEVELS = 10
"""A column with fewer different values is a state or a set-point, which may well stay as it is."""
MIN_OVERFLOW = 1e30
"""Controllers report a fault as the largest float, about ±3.4e38."""
_ALL = np.array([*SENTINELS, *HIGH_SENTINELS], np.float32)


def sentinels(values: np.ndarray) -> np.ndarray:
    """True for a code such as -999 that lies far from the column's other readings. A power of 999 W does not."""
    overflows = np.abs(values) >= MIN_OVERFLOW
    suspects = np.isin(np.where(overflows, 0, values).astype(np.float32), _ALL)
    if not suspects.any():
        return np.asarray(overflows)
    rest = values[~suspects & ~overflows & np.isfinite(values)]
    if not rest.size:
        return np.asarray(overflows | (suspects & (values < 0)))
    low, high = rest.min(), rest.max()
    below = values < (low - (high - low) if low < 0 else 0)
    return np.asarray(overflows | (suspects & (below | ((values > 3 * abs(high)) & (high > low)))))


def stuck(values: np.ndarray, seconds: float, is_temperature: bool, setpoints: np.ndarray) -> np.ndarray:
    """True where a sensor that usually moves has repeated itself for many hours. The first of the readings stands.

    Plant rests at nothing, at its limit, or at a level that recurs, and a zone can rest at one of `setpoints`.
    """
    firsts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    lengths, levels = np.diff(firsts, append=len(values)), values[firsts]
    long = (lengths * seconds >= STUCK_HOURS * 3600) & (lengths >= 12)
    known = np.isfinite(levels)
    if not long.any() or long[known].mean() > 0.2 or len(np.unique(levels[known])) < FEWEST_LEVELS:
        return np.zeros(len(values), bool)
    same, times = np.unique(levels[long], return_counts=True)
    rests = np.isin(levels, [*same[times > 2], *setpoints])
    if not is_temperature:
        rests |= np.isin(levels, (0, levels[known].min(), levels[known].max()))
    dead = long & ~rests & (lengths > STUCK_RATIO * np.quantile(lengths[known & ~long], 0.99))
    mask = np.repeat(dead, lengths)
    mask[firsts[dead & (levels != 0)]] = False
    return mask
