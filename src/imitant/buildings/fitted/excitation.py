"""Set-points that vary on purpose, so that a log shows how the building answers. Comfort is kept throughout."""

import numpy as np

from imitant.buildings.actions import DEAD_BAND, comfort_edges
from imitant.buildings.timetable import Timetable

BLOCK_HOURS = 4
DEEPER = 4.0
"""The most degrees by which an empty zone is set back further than its own schedule ever has it."""
WARM_UP_HOURS = 2
"""For this long before a zone is occupied, it is never set back further than usual."""
RESOLUTION = 0.5
_SPELLS = np.array([0, 1, 2, 3, 4, 4, 4])
"""Noon on Friday to noon on Monday is one spell, so that a long set-back shows too."""


def varied_setpoints(timetable: Timetable, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Heating and cooling set-points for each step and zone.

    Spells from noon to noon take turns at having the building's own. A week has five, so a fortnight shows each hour
    of the week both ways, and the usual schedule can still be read from the log. In the other spells, an empty zone
    is mostly set back further, and for a few hours at a time one set-point or the other moves into the comfort band.
    """
    rng, per_hour, occupied = np.random.default_rng(seed), timetable.steps_per_hour, timetable.occupied
    clock, steps = timetable.clock, np.arange(len(timetable))
    spell = np.cumsum(np.diff(_SPELLS[clock["day_of_week"] - (clock["hour"] < 12)], prepend=-1) != 0)
    block = (steps + 2 * per_hour) // (BLOCK_HOURS * per_hour)
    soon = np.any([np.roll(occupied, -ahead, axis=0) for ahead in range(WARM_UP_HOURS * per_hour + 1)], axis=0)
    inwards = rng.uniform(-0.3, 1, (block[-1] + 1, 1)) + rng.uniform(-0.3, 0.3, (block[-1] + 1, occupied.shape[1]))
    heats = (rng.random(block[-1] + 1) < 0.5)[block, None]
    rests = ~soon & (rng.random(block[-1] + 1) < 0.9)[block, None]
    deeper = _rounded(DEEPER * rng.uniform(0.2, 1, spell[-1] + 1))[spell, None]
    moved = []
    low, high = comfort_edges(timetable)
    for sign, own, other, edge, chosen in (
        (1, timetable.heating, np.minimum(timetable.cooling, timetable.high), low, heats),
        (-1, timetable.cooling, np.maximum(timetable.heating, timetable.low), high, ~heats),
    ):
        in_use = np.isfinite(own)
        level = np.where(in_use, sign * own, 0)
        furthest = np.minimum(np.where(occupied, level + 2, sign * edge), sign * other - DEAD_BAND)
        room = (furthest - level).clip(0)
        raised = level + np.minimum(_rounded(inwards[block].clip(0) * room), room) * chosen
        varied = np.where(rests, level.min(axis=0, where=in_use, initial=np.inf) - deeper, raised)
        moved.append(np.where(in_use & (spell % 2 == 0)[:, None], sign * varied, own).astype(np.float32))
    return moved[0], moved[1]


def _rounded(degrees: np.ndarray) -> np.ndarray:
    return np.asarray(np.ceil(degrees / RESOLUTION) * RESOLUTION)
