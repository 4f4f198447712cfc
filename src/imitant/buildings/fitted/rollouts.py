"""Many runs of a fitted building at once, each from another step of its history."""

from collections.abc import Iterator, Sequence

import numpy as np

from imitant.buildings.fitted.history import History
from imitant.buildings.fitted.physics import Circumstances, Conditions, Physics

CELLS = 2**16
"""The conditions of about this many steps and zones are worked out together."""
MOST_KNOWN = 2**20
"""The most steps times zones whose conditions are kept in memory, at about 100 bytes each."""
RUN_DAYS, WARM_UP_DAYS = 5, 2


class Rollout:
    """Every member of the ensemble follows the same set-points. `rows` has the axes (step, run).

    `known` is what `all_conditions` gives, for a caller that comes back to the same rows many times.
    """

    def __init__(
        self, physics: Physics, seen: Circumstances, rows: np.ndarray, known: Conditions | None = None
    ) -> None:
        self.physics, self.rows = physics.tiled(rows.shape[1]), rows
        air, masses = physics.start(seen, rows[:1])
        self.state = air, np.ascontiguousarray(masses)
        self.conditions = _looked_up(known, rows) if known else _worked_out(physics, seen, rows)

    @property
    def air(self) -> np.ndarray:
        """The zones' temperatures, as the ensemble's mean."""
        return np.asarray(self.state[0].mean(axis=-3))

    def step(self, heating: np.ndarray, cooling: np.ndarray) -> np.ndarray:
        """Each member's kWh, by run and fuel. The set-points may have axes of cases before (run, zone)."""
        self.state, *self.efforts, energy = self.physics.rated_step(
            self.state, next(self.conditions), heating[..., None, :, :], cooling[..., None, :, :]
        )
        return np.asarray(energy)


def _worked_out(physics: Physics, seen: Circumstances, rows: np.ndarray) -> Iterator[Conditions]:
    together = max(1, CELLS // (rows.shape[1] * max(physics.zones, 16)))
    for first in range(0, len(rows), together):
        found = physics.conditions(seen, rows[first : first + together, None])
        parts = map(np.ascontiguousarray, found.values())
        yield from (dict(zip(found, values, strict=True)) for values in zip(*parts, strict=True))


def _looked_up(known: Conditions, rows: np.ndarray) -> Iterator[Conditions]:
    return ({name: part.take(now, axis=1) for name, part in known.items()} for now in rows)


def all_conditions(physics: Physics, seen: Circumstances, history: History) -> Conditions | None:
    """Those of every step of a history, by member and step. None if they would take too much memory."""
    if len(history) * physics.zones > MOST_KNOWN:
        return None
    days = list(_worked_out(physics, seen, np.arange(len(history)).reshape(history.days, -1)))
    return {name: np.concatenate([day[name] for day in days], axis=1) for name in days[0]}


def stacked(steps: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """From some arrays for each step, each of them over all the steps."""
    return [np.array(parts) for parts in zip(*steps, strict=True)]


def side_by_side(history: History, span: slice) -> tuple[np.ndarray, np.ndarray]:
    """Rows for a `Rollout` that covers a span in runs of some days, and for each whether it counts.

    Each run starts early where it can, so that the masses are as the policy leaves them, and not as they were logged.
    Taking the rows that count, run after run, gives the span in order.
    """
    length, lead = RUN_DAYS * history.steps_per_day, WARM_UP_DAYS * history.steps_per_day
    runs = []
    for stretch in history.stretches:
        begin, end = max(stretch.start, span.start), min(stretch.stop, span.stop)
        runs += [
            (max(first - lead, stretch.start), first, min(first + length, end)) for first in range(begin, end, length)
        ]
    start, first, stop = np.array(runs).T
    rows = start + np.arange((stop - start).max())[:, None]
    return np.minimum(rows, stop - 1), (first <= rows) & (rows < stop)


def replayed_states(physics: Physics, seen: Circumstances, history: History) -> np.ndarray:
    """The state before each step, as the ensemble has it under the history's own set-points."""
    rows, counts = side_by_side(history, slice(0, len(history)))
    rollout, states = Rollout(physics, seen, rows), np.empty_like(seen.state)
    for now, counted in zip(rows, counts, strict=True):
        masses = rollout.state[1].mean(axis=1)
        states[now[counted]] = np.stack([rollout.air, *masses], axis=1)[counted]
        rollout.step(history.heating[now], history.cooling[now])
    return states


def greatest_efforts(physics: Physics, seen: Circumstances, history: History) -> list[np.ndarray]:
    """Each member's greatest in any step of the history: degrees of heating and of cooling by zone, and kWh by fuel."""
    rows, _ = side_by_side(history, slice(0, len(history)))
    rollout, steps = Rollout(physics, seen, rows), []
    for now in rows:
        energy = rollout.step(history.heating[now], history.cooling[now])
        steps.append([part.max(axis=1, keepdims=True) for part in (*rollout.efforts, energy)])
    return [part.max(axis=0) for part in stacked(steps)]
