"""How alike two sets of rows are, by the distances between them."""

import numpy as np
import scipy  # It loads scipy.spatial, which takes half a second, only for a run that measures distances.


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.asarray(scipy.spatial.distance.cdist(first, second))


def energy_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Of two samples (Székely and Rizzo, 2013), as a share of the mean distance between their rows.

    It is 0 for equal samples, and 1 for two different points.
    """
    across, *within = (_distances(*pair).mean() for pair in ((first, second), (first, first), (second, second)))
    return float(1 - np.mean(within) / across) if across else 0.0


class Support:
    """The region that some points fill, each reaching as far as its own nearest neighbour."""

    def __init__(self, points: np.ndarray) -> None:
        self.points = np.unique(points, axis=0)
        spacing = np.sort(_distances(self.points, self.points), axis=1)[:, min(1, len(self.points) - 1)]
        self.reach = np.maximum(spacing, max(np.median(spacing), 1e-6))

    def strangeness(self, rows: np.ndarray) -> np.ndarray:
        """For each row, 0 within the nearest point's reach, and rising to 1 at twice that."""
        distances = _distances(rows, self.points)
        return np.asarray((distances.min(axis=1) / self.reach[distances.argmin(axis=1)] - 1).clip(0, 1))
