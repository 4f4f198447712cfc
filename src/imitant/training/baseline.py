"""A control variate for a binned table: the part of a target that the readings foretold before the action."""

import numpy as np

MEMORY = 0.998
"""The weight that an observation keeps for each later one in its bin."""
FURTHEST = 3
"""A reading counts as at most this many standard deviations from its mean."""


class Baseline:
    """A ridge regression of the targets in each bin, on readings and actions. Only the readings' part is used."""

    def __init__(self, actions: int) -> None:
        self.one_hot = np.eye(actions)
        self.moments: dict[int, np.ndarray] = {}
        """For each bin, the weighted products of the action's one-hot columns, the readings and the target."""

    def __call__(
        self, states: np.ndarray, actions: np.ndarray, readings: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """How far earlier steps put each target above its action's mean. These steps are then learned from."""
        rows = np.column_stack([self.one_hot[actions], readings, targets])
        predicted = np.zeros(len(targets))
        for state in np.unique(states).tolist():
            own = states == state
            if state in self.moments:
                predicted[own] = self._predict(self.moments[state], readings[own])
            self.moments[state] = MEMORY ** own.sum() * self.moments.get(state, 0) + rows[own].T @ rows[own]
        return predicted

    def _predict(self, moments: np.ndarray, readings: np.ndarray) -> np.ndarray:
        actions = len(self.one_hot)
        counts, sums = np.diag(moments)[:actions], moments[:actions, actions:]
        total, means = counts.sum(), sums.sum(axis=0)[:-1] / counts.sum()
        covariance = (moments[actions:, actions:] - sums.T @ (sums / counts.clip(1e-300)[:, None])) / total
        varies = np.flatnonzero(np.diag(covariance)[:-1] > 1e-10 * means**2)
        deviations = np.sqrt(np.diag(covariance)[varies])
        correlation = covariance[np.ix_(varies, varies)] / np.outer(deviations, deviations)
        # The penalty weighs as much as one step for each reading, so that a few steps predict little.
        penalty = np.eye(len(varies)) * len(varies) / total
        weights = np.linalg.solve(correlation + penalty, covariance[varies, -1] / deviations)
        return np.asarray(((readings - means)[:, varies] / deviations).clip(-FURTHEST, FURTHEST) @ weights)
