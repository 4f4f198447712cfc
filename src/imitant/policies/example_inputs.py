"""Inputs with which to check that an exported policy is wired up right."""

from collections.abc import Callable

import numpy as np

from imitant.policies.guard import Guard

ORDINARY, CANDIDATES = 8, 200
_MONDAY = np.datetime64("2024-01-01T00:00:00")


def example_inputs(guard: Guard, act: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Observations and times: eight made-up ones from the trained ranges that bring out different actions, and then
    the first again with a reading that is not a number, and with one that is far off. All are short to write down."""
    rng = np.random.default_rng(0)
    low, high = np.clip(guard.trained, *guard.limits)
    low = np.where(np.isfinite(low), low, np.minimum(high, 0))
    high = np.where(np.isfinite(high), high, low + 1)
    limits = np.where(np.isinf(guard.limits), 0.5, guard.limits)
    whole = (np.array([low, high]) % 1 == 0).all(axis=0) | (limits % 1 == 0).all(axis=0) & (high - low > 2)
    steps = np.where(whole, 1, 10 ** np.floor(np.log10(np.where(high > low, high - low, np.abs(high) + 1)) - 1))
    rows = np.round(rng.uniform(low, high, (CANDIDATES, len(low))) / steps) * steps
    rows = np.array([[float(f"{value:.12g}") for value in row] for row in rows.tolist()]) + 0.0
    times = _MONDAY + rng.integers(7 * 24, size=CANDIDATES) * np.timedelta64(1, "h")
    actions, chosen = act(rows, times).reshape(CANDIDATES, -1).astype(float), [0]
    while len(chosen) < ORDINARY:
        distances = np.abs(actions[:, None] - actions[chosen]).sum(axis=2).min(axis=1)
        distances[chosen] = -1
        chosen.append(int(distances.argmax()))
    rows, times = rows[[*chosen, 0, 0]], times[[*chosen, 0, 0]]
    checked = np.isfinite(guard.limits).all(axis=0)
    column = int(np.lexsort((whole, ~checked))[0])
    rows[-2:, column] = np.nan, -999 if guard.limits[0, column] > -999 or not checked[column] else -1e30
    return rows, times
