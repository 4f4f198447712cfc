"""Readings that are physically impossible for the role of their column."""

from dataclasses import replace

import numpy as np

from imitant.buildings.logs.roles import METERS, implausible
from imitant.buildings.logs.runs import find_runs
from imitant.buildings.logs.units import Unit

POSSIBLE_RANGES = {
    "zone_temperature": (-30, 60),
    "heating_setpoint": (-101, 50),
    "cooling_setpoint": (2, 101),
    "setpoint": (2, 50),
    "outdoor_temperature": (-70, 60),
    "sun": (-50, 2000),
    "occupancy": (0, 1e5),
    "heating_mode": (-10, 100),
}
"""In °C, W/m² and people. The open end of a set-point's range admits the extreme value of a disabled side."""
MIN_DROPOUT_JUMPS = {"zone_temperature": 5.0, "outdoor_temperature": 8.0, "heating_setpoint": 5.0}
"""The jump in K into and out of a run of zeros that marks it as a dropout."""
MIN_SPIKE_JUMP = 10.0
MAX_ERROR_CODES = 3
MAX_POWER_RATIO = 50.0
"""A power above this multiple of the meter's 99th percentile is impossible."""


def find_impossible_values(values: np.ndarray, role: str, unit: Unit | None, seconds: float) -> np.ndarray:
    """Return a mask of the impossible readings among `values`, which are in `unit` and `seconds` apart.

    The mask is empty if the column as a whole does not fit `unit`, so that the wrong unit is reported instead.
    """
    if role in METERS:
        return _find_impossible_power(values, unit, seconds) if unit else np.zeros(len(values), bool)
    converted, (low, high) = unit.convert(values) if unit else values, POSSIBLE_RANGES[role]
    mask = (converted < low) | (converted > high)
    levels, counts = np.unique(values[mask], return_counts=True)
    is_code = np.isin(values, levels[np.argsort(-counts)[:MAX_ERROR_CODES]])
    if role in MIN_DROPOUT_JUMPS:
        rows = np.flatnonzero(np.isfinite(values) & ~mask)
        is_code[rows] = _find_dropouts(values[rows], converted[rows], role, seconds)
    remaining = converted[np.isfinite(converted) & ~is_code]
    if not remaining.size or (unit and implausible(remaining, role, unit)):
        return np.zeros(len(values), bool)
    return np.asarray(mask | is_code)


def _find_dropouts(values: np.ndarray, celsius: np.ndarray, role: str, seconds: float) -> np.ndarray:
    """Return a mask of the zeros, and of a zone's short spikes, that are discontinuous with both neighbours."""
    starts, lengths = find_runs(values)
    if len(starts) < 2:
        return np.zeros(len(values), bool)
    levels = celsius[starts]
    neighbors = np.pad(levels, 1, mode="reflect")
    before, after = levels - neighbors[:-2], levels - neighbors[2:]
    jumps = np.where(before * after > 0, np.minimum(np.abs(before), np.abs(after)), 0)
    is_dropout = ((values[starts] == 0) | (np.abs(levels) < 1e-3)) & (jumps > MIN_DROPOUT_JUMPS[role])
    if role == "heating_setpoint":  # A longer run of zeros means that heating is disabled.
        is_dropout &= lengths * seconds <= 3600
    if role == "zone_temperature":
        is_dropout |= (lengths <= 2) & (jumps > MIN_SPIKE_JUMP) & (np.abs(levels - np.median(celsius)) > MIN_SPIKE_JUMP)
    return np.repeat(is_dropout, lengths)


def _find_impossible_power(values: np.ndarray, unit: Unit, seconds: float) -> np.ndarray:
    if unit.reading == "cumulative":
        return _find_counter_faults(values)
    watts = replace(unit, reading="abs" * (unit.reading == "abs")).convert(values, seconds)
    magnitudes = np.abs(watts[np.isfinite(watts) & (watts != 0)])
    if not magnitudes.size:
        return np.zeros(len(values), bool)
    peak = np.quantile(magnitudes, 0.99, method="lower")
    too_high = watts > (1.5 * unit.rated_watts if unit.rated_watts else MAX_POWER_RATIO * peak)
    negative = watts < -0.05 * peak
    # Frequent violations come from a wrong unit or a signed meter, which the unit check reports.
    return np.asarray((too_high & (too_high.sum() < 0.02 * len(magnitudes))) | (negative & (negative.mean() <= 0.01)))


def _find_counter_faults(totals: np.ndarray) -> np.ndarray:
    """Return a mask of the readings that a running total leaves and returns from, and of a stall that it makes up."""
    rows = np.flatnonzero(np.isfinite(totals))
    starts, lengths = find_runs(totals[rows])
    mask, levels = np.zeros(len(totals), bool), totals[rows[starts]].astype(float)
    if len(levels) < 3:
        return mask
    before, level, after = levels[:-2], levels[1:-1], levels[2:]
    is_excursion = (after >= before) & ((level < before) | (level > after))
    mask[rows] = np.repeat(np.pad(is_excursion, 1), lengths)
    rows = rows[~mask[rows]]
    starts, lengths = find_runs(totals[rows])
    increments = np.diff(totals[rows[starts]].astype(float))
    if (increments > 0).any():
        is_stall = np.append(increments > 3 * np.quantile(increments[increments > 0], 0.99, method="lower"), False)
        mask[rows] = np.repeat(is_stall, lengths)
        mask[rows[starts]] = False
    return mask
