"""The return below which an episode has failed, for an environment that does not report success."""

import numpy as np

FAILURE_MARGIN = 0.1
"""As a share of the distance between the baseline's score and the reference's."""
MIN_BASELINE_FAILURE_RATE = 0.9
"""With a lower rate, returns depend more on the episode than on the policy, and no threshold separates failures."""
MIN_CLUSTER_SIZE = 5
"""The number of returns that must lie above a gap for their range to mean anything."""


def compute_failure_threshold(
    reference_returns: np.ndarray, reference_score: float, baseline_returns: np.ndarray, baseline_score: float
) -> float | None:
    """Return a threshold below the reference's ordinary episodes and above the baseline's, or None if there is none.

    The reference's own failures are left out first, so that they cannot lower the threshold.
    """
    midpoint, margin = (reference_score + baseline_score) / 2, FAILURE_MARGIN * (reference_score - baseline_score)
    returns = np.sort(reference_returns[reference_returns > midpoint])[::-1]
    if margin <= 0 or len(reference_returns) < 2 or not len(returns):
        return None
    # A gap below the median that exceeds twice the margin and twice the range above it separates a failure mode.
    is_gap = -np.diff(returns) > 2 * np.maximum(margin, returns[0] - returns[:-1])
    is_gap[: max(MIN_CLUSTER_SIZE - 1, (len(returns) - 1) // 2)] = False
    if is_gap.any():
        returns = returns[: is_gap.argmax() + 1]
    threshold = max(midpoint, float(np.quantile(returns, 0.05)) - margin)
    return threshold if np.mean(baseline_returns < threshold) >= MIN_BASELINE_FAILURE_RATE else None
