"""Simulate how often each 95% interval of a report contains the true value. Usage: python -m tests.interval_coverage"""

import numpy as np
from scipy.special import ndtr

from imitant.reporting.statistics import Sample, compare, compute_rate_interval, interquartile_interval, interval

EPISODE_COUNT = 100
SCENARIOS = {"seeds dominate": (1.0, 1.0, 1.0), "episodes dominate": (0.02, 1.0, 0.1), "mixed": (0.15, 1.0, 1.0)}
"""The standard deviations of the seed effect, the episode effect and their interaction."""


def simulate_coverage(seed_count: int, scenario: str, trial_count: int) -> dict[str, float]:
    """Every policy has an expected return of 0. An episode succeeds if its return is above -1."""
    rng, deviations = np.random.default_rng(0), SCENARIOS[scenario]
    seed_sd, episode_sd, interaction_sd = deviations
    success_rate = ndtr(1 / np.linalg.norm(deviations))

    def sample_returns(row_count: int, shared: np.ndarray) -> np.ndarray:
        """Half of the episode effect's variance is `shared` between methods."""
        episode_effect = episode_sd * (shared + rng.normal(size=EPISODE_COUNT)) / np.sqrt(2)
        interaction = rng.normal(0, interaction_sd, (row_count, EPISODE_COUNT))
        return rng.normal(0, seed_sd, (row_count, 1)) * (row_count > 1) + episode_effect + interaction

    hits: dict[str, list[bool]] = {}
    for _ in range(trial_count):
        shared = rng.normal(size=EPISODE_COUNT)
        matrices = [sample_returns(row_count, shared) for row_count in (seed_count, seed_count, 1)]
        first, second, expert = (Sample(m.mean(axis=1), m, is_fixed=len(m) == 1) for m in matrices)
        rates = [Sample((m > -1).mean(axis=1), m > -1, is_rate=True) for m in matrices[:2]]
        intervals = {
            "mean": (interval(first), 0),
            "interquartile mean": (interquartile_interval(first), 0),
            "against the expert": (compare(first, expert).interval, 0),
            "two methods": (compare(first, second).interval, 0),
            "success rate": (compute_rate_interval(rates[0]), success_rate),
            "two success rates": (compare(*rates).interval, 0),
        }
        for name, ((low, high), expected) in intervals.items():
            hits.setdefault(name, []).append(low <= expected <= high)
    return {name: float(np.mean(values)) for name, values in hits.items()}


if __name__ == "__main__":
    for seed_count in 3, 5:
        for scenario in SCENARIOS:
            coverage = simulate_coverage(seed_count, scenario, 2000)
            print(f"{seed_count} seeds, {scenario}:", ", ".join(f"{k} {v:.1%}" for k, v in coverage.items()))
