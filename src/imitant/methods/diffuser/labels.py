"""What the diffuser is conditioned on: for each step, a return and the constraints met, all from 0 to 1."""

from collections.abc import Mapping

import numpy as np
from scipy.spatial import KDTree

from imitant.core.errors import ImitantError, suggest
from imitant.core.trajectories import Trajectories

type Bounds = tuple[float | None, float | None]

PEERS = 12
"""A window is measured against this many that begin in like conditions."""
BANDS = 32
"""Starts are alike in a constraint if they lie in the same of this many bands of distance from its bounds."""
MOST_AXES = 8
"""Neighbours are sought along this many principal axes. With more, a tree's search tends to quadratic time."""


def mean_ahead(values: np.ndarray, demos: Trajectories, steps: int) -> np.ndarray:
    """For each row, the mean over that row and the following ones of its segment, `steps` at most."""
    rows, lengths = np.arange(len(demos)), demos.segment_lengths
    stops = np.minimum(rows + steps, np.repeat(np.cumsum(lengths), lengths))
    sums = np.concatenate([[0], np.cumsum(values, dtype=float)])
    return np.asarray((sums[stops] - sums[rows]) / (stops - rows))


def ranks(values: np.ndarray) -> np.ndarray:
    """For each value, the share of the others that are no greater."""
    greater = len(values) - np.searchsorted(np.sort(values), values, side="right")
    return np.asarray(1 - greater / max(len(values) - 1, 1))


def episode_labels(demos: Trajectories) -> np.ndarray:
    """The rank of each row's episode by return. On a linear scale, one disaster would squeeze the rest together."""
    assert demos.returns is not None
    return np.asarray(ranks(demos.returns)[demos.episode_numbers])


def relative_labels(demos: Trajectories, columns: list[str], steps: int) -> np.ndarray:
    """The reward over the next steps, scaled from the worst to the best of windows in like conditions.

    Unscaled, a building's return would say little more than that the weather was mild.
    """
    assert demos.rewards is not None
    rewards = mean_ahead(demos.rewards, demos, steps)
    rows = demos.observations.reshape(len(demos), -1)
    conditions = rows[:, [column_of(demos, name, "conditions") for name in columns]].astype(float)
    conditions /= np.where(np.ptp(conditions, axis=0) > 0, conditions.std(axis=0), 1)
    peers = np.column_stack([rewards, rewards[_neighbours(conditions)]])
    gap = np.ptp(peers, axis=1)
    return np.where(gap > 0, (rewards - peers.min(axis=1)) / np.maximum(gap, 1e-12), 1.0)


def constraint_labels(demos: Trajectories, constraints: Mapping[str, Bounds], steps: int) -> np.ndarray:
    """For each row and constraint, how far inside the bounds the coming steps get, ranked among like starts.

    Whether the constraint holds would not do: no run that starts outside keeps it, so nothing would show the
    way back. Depth counts only up to a safe margin, so that deeper is not better for ever.
    """
    rows, labels = demos.observations.reshape(len(demos), -1), np.empty((len(demos), len(constraints)))
    for index, (name, (low, high)) in enumerate(constraints.items()):
        values = rows[:, column_of(demos, name, "constraints")].astype(float)
        depths = np.minimum(values - (-np.inf if low is None else low), (np.inf if high is None else high) - values)
        if depths.max() < 0:
            raise ImitantError(
                f"constraints.{name} = {[low, high]} never holds in the demonstrations, where it runs from "
                f"{values.min():g} to {values.max():g}. The diffuser can only do what it has seen done."
            )
        shortfalls = np.maximum(np.median(depths[depths >= 0].clip(max=np.ptp(values))) - depths, 0)
        gains = (shortfalls - mean_ahead(shortfalls, demos, steps)).round(9)
        bands = np.searchsorted(np.quantile(shortfalls, np.linspace(0, 1, BANDS + 1)[1:-1]), shortfalls)
        for band in np.unique(bands):
            labels[bands == band, index] = ranks(gains[bands == band])
    return labels


def sampling_weights(labels: np.ndarray, inputs: np.ndarray, demos: Trajectories) -> np.ndarray:
    """How often to learn from each row.

    Rows with a high return count more, and a long episode of dithering less than its length. So do the few
    rows where a constraint's label cannot be guessed from the state: only there does the label decide the way.
    """
    weights = (0.15 + labels[:, 0] ** 2) / np.sqrt(np.repeat(demos.segment_lengths, demos.segment_lengths))
    if labels.shape[1] > 1:
        surprise = labels[:, 1:] - labels[:, 1:][_neighbours(inputs)].mean(axis=1)
        weights *= 0.005 + np.square(surprise).mean(axis=1)
    return np.asarray(weights)


def _neighbours(points: np.ndarray) -> np.ndarray:
    if points.shape[1] > MOST_AXES:
        points = points @ np.linalg.eigh(np.cov(points.T, bias=True))[1][:, -MOST_AXES:]
    return np.asarray(KDTree(points).query(points, min(PEERS, len(points)))[1].reshape(len(points), -1))


def column_of(demos: Trajectories, name: str, setting: str) -> int:
    names = demos.interface.observation_columns
    if name not in names:
        raise ImitantError(f"{setting} has {name!r}, which is not an observation column. {suggest(name, names)}")
    return names.index(name)
