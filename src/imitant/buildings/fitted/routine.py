"""A building's routine, as its log shows it: when it is occupied, and which set-points it usually has."""

import numpy as np
import pandas as pd

NEIGHBOURS = 9
"""A day's routine is read from this many days of its kind around it, so that it can change with the season."""
OFTEN = 0.1
"""A time of the week has at least the head count that it reached on this share of its days."""
ROUTINE_SHARE, TRIAL_SHARE = 0.8, 0.45
"""The share of a log's set-points that are the usual ones: above the first in normal operation, and between the two
during a trial."""

type Clock = dict[str, np.ndarray]


def _by_day(values: np.ndarray, clock: Clock) -> np.ndarray:
    days = int(((clock["hour"] == 0) & (clock["minute"] == 0)).sum())
    return values.reshape(days, -1, *values.shape[1:])


def _closed(occupied: np.ndarray) -> np.ndarray:
    """For each day, whether nobody came to the zones that are ever empty."""
    return np.asarray(~occupied[..., ~occupied.all(axis=(0, 1))].any(axis=(1, 2)))


def _get_quantile(days: np.ndarray, share: float, rounding: np.ufunc) -> np.ndarray:
    """Along the first axis, ignoring NaN, with its rank rounded by `rounding`. Much quicker than `np.nanquantile`."""
    ranks = rounding(share * (np.isfinite(days).sum(axis=0, keepdims=True) - 1)).astype(int).clip(0)
    return np.take_along_axis(np.sort(days, axis=0), ranks, axis=0)


def plan_occupancy(sensed: np.ndarray, clock: Clock) -> np.ndarray:
    """The sensed occupancy, raised to what is usual at that time of the week, except on days when nobody came.

    A controller cannot know in advance that a room will stay empty for an hour, so such an hour counts as occupied.
    `sensed` is a fraction of the peak by step and zone. A missing reading takes the usual value, or else 1.
    """
    days, weekdays = _by_day(sensed, clock), _by_day(clock["day_of_week"], clock)[:, 0]
    is_open, planned = ~_closed(days != 0), days.copy()
    for weekday in np.unique(weekdays[is_open]):
        usual = _get_quantile(days[weekdays == weekday], 1 - OFTEN, np.ceil)
        selected = is_open & (weekdays == weekday)
        planned[selected] = np.fmax(days[selected], usual)
    return np.nan_to_num(planned.reshape(sensed.shape), nan=1)


def get_baseline_setpoints(
    heating: np.ndarray, cooling: np.ndarray, occupied: np.ndarray, clock: Clock
) -> list[np.ndarray]:
    """The set-points of `schedule` and of the comfort band: the logged ones, without the variations of a trial.

    In a log of normal operation, those are the set-points that are stricter than usual on isolated days.
    """
    usual = usual_setpoints(heating, cooling, occupied, clock)
    usual_share = (np.isclose(heating, usual[0], atol=0.05) & np.isclose(cooling, usual[1], atol=0.05)).mean()
    if usual_share <= ROUTINE_SHARE:
        return usual if usual_share > TRIAL_SHARE else [heating, cooling]
    baseline = []
    for sign, logged, typical in zip((1, -1), (heating, cooling), usual, strict=True):
        days = _by_day(logged, clock)
        repeat_count = sum(np.isclose(days, np.roll(days, shift, axis=0), atol=0.05) for shift in (-2, -1, 1, 2))
        is_variation = (sign * logged > sign * typical) & (np.reshape(repeat_count, logged.shape) < 2)
        baseline.append(np.where(is_variation, typical, logged))
    return baseline


def usual_setpoints(heating: np.ndarray, cooling: np.ndarray, occupied: np.ndarray, clock: Clock) -> list[np.ndarray]:
    """The commonest value at each time on days of the same kind. Where none recurs, the median of all working days."""
    weekdays, closed = _by_day(clock["day_of_week"], clock)[:, 0], _closed(_by_day(occupied, clock))
    found = []
    for logged in (heating, cooling):
        # A set-point that a switch has put out of force is no part of the routine, and stays out of force.
        days = _by_day(np.where(np.isfinite(logged), logged, np.nan), clock)
        usual = np.full_like(days, np.nan)
        for kind in np.unique(kinds := 2 * weekdays + closed):
            usual[kinds == kind] = _commonest(days[kinds == kind], days)
        # A trial only tightens an occupied zone's set-points, and mostly relaxes an empty one's. That settles a tie.
        prefers_lower = _by_day(occupied, clock) == (logged is heating)
        for kinds in (2 * weekdays.clip(4) + closed, closed, closed * 0):
            for alike in (kinds == kind for kind in np.unique(kinds) if np.isnan(usual[kinds == kind]).any()):
                lower, upper = (_get_quantile(days[alike], 0.5, rounding) for rounding in (np.floor, np.ceil))
                median = np.where(prefers_lower[alike], lower, upper)
                usual[alike] = np.where(np.isnan(usual[alike]), median, usual[alike])
        absent = np.float32(-np.inf if logged is heating else np.inf)
        values = pd.DataFrame(usual.reshape(logged.shape)).ffill().bfill().to_numpy(np.float32)
        found.append(np.where(np.isinf(logged) | np.isnan(values), absent, values))
    return found


def _commonest(days: np.ndarray, everything: np.ndarray) -> np.ndarray:
    """NaN where no value recurs. A tie goes to the value that the whole log has most often."""
    values, counts = np.unique(everything, return_counts=True)
    count = min(NEIGHBOURS, len(days))
    firsts = (np.arange(len(days)) - count // 2).clip(0, len(days) - count)
    near = days[firsts + np.arange(count)[:, None]]
    votes = np.array([(np.abs(near - one) < 0.05).sum(axis=0) for one in near])
    best = (votes + (counts / everything.size / 2)[np.searchsorted(values, near)]).argmax(axis=0)[None]
    enough = np.take_along_axis(votes, best, axis=0)[0] >= max(2, count / 3)
    return np.where(enough, np.take_along_axis(near, best, axis=0)[0], np.nan)
