"""Statistics over seeds and episodes (Agarwal et al., 2021). The episodes of one seed are not independent runs.

All seeds of a method are evaluated on the same episodes, so a mean has two errors: that of the seeds and that of the
episodes. Each gets its own Student half-width, and the two are added in quadrature. One pooled number of degrees of
freedom would undercover with three seeds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy  # It loads scipy.stats, which takes a second, only if there are seeds to compare.

FEWEST_SEEDS = 3
"""For an interval, and so for a verdict."""
MIN_EPISODES = 3
"""The minimum episode count for an interval of a score that is not exact."""
CONFIDENCE = 0.95
RELATIVE_TOLERANCE = 1e-9
"""A difference below this fraction of the scores is floating-point error."""

type Interval = tuple[float, float]
type Scores = Sequence[float] | np.ndarray


@dataclass(frozen=True)
class Sample:
    """The values of one metric for a method or a single policy."""

    scores: Scores
    """One value per training seed."""
    episodes: Sequence[Sequence[float]] | np.ndarray | None = None
    """The per-episode values, of shape (seeds, episodes). None if the metric has no sampling error."""
    is_exact: bool = False
    """Whether `scores` are exact expectations, and not the means of `episodes`."""
    is_fixed: bool = False
    """Whether this is a single policy, such as the expert, which has no variance over training seeds."""
    is_rate: bool = False
    """Whether each value of `episodes` is 0 or 1."""

    @property
    def mean(self) -> float:
        return float(np.mean(self.scores))

    @property
    def sampled_episodes(self) -> np.ndarray | None:
        return None if self.is_exact or self.episodes is None else np.asarray(self.episodes, float)

    def scale(self, factor: float) -> Sample:
        episodes = None if self.episodes is None else np.multiply(self.episodes, factor)
        return replace(self, scores=np.multiply(self.scores, factor), episodes=episodes)


@dataclass(frozen=True)
class Comparison:
    difference: float
    interval: Interval | None = None
    probability: float | None = None
    """That a run of the first beats a run of the second, with ties counting a half."""
    lacks_episodes: bool = False
    """Whether `interval` is None because there are fewer than `MIN_EPISODES` episodes."""

    @property
    def significant(self) -> bool:
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]


def interquartile_mean(scores: Scores, axis: int = -1) -> np.ndarray:
    return np.asarray(scipy.stats.trim_mean(np.asarray(scores), 0.25, axis=axis))


def interquartile_interval(scores: Sample | Scores) -> Interval | None:
    """Yuen's interval of the trimmed mean, from the winsorized variance, widened by the error of the episodes."""
    sample = _to_sample(scores)
    if interval(sample) is None:
        return None
    values = np.sort(sample.scores)
    trimmed_count = len(values) // 4
    kept_count = len(values) - 2 * trimmed_count
    winsorized = values.clip(values[trimmed_count], values[-1 - trimmed_count])
    variance = winsorized.var() * len(values) / (kept_count * (kept_count - 1))
    seed_half_width = _compute_half_width(variance, kept_count - 1)
    if kept_count <= 3:  # With two or three values left, Yuen's interval alone undercovers.
        seed_half_width = max(seed_half_width, _compute_welch_half_width([values]))
    half_width = _add_episode_error(seed_half_width, _list_episodes(sample), is_paired=False)
    center = float(interquartile_mean(values))
    return center - half_width, center + half_width


def interval(scores: Sample | Scores) -> Interval | None:
    """The interval of the mean; None if there are too few seeds or episodes for one."""
    return against(scores, 0.0).interval


def share_interval(hits: float, total: int) -> Interval:
    """Wilson's interval of a proportion. `hits` is fractional if it is a mean over seeds."""
    z_squared = float(scipy.special.ndtri((1 + CONFIDENCE) / 2)) ** 2
    center = (hits + z_squared / 2) / (total + z_squared)
    half_width = float(np.sqrt(z_squared * (hits * (total - hits) / total + z_squared / 4))) / (total + z_squared)
    return 0.0 if hits == 0 else center - half_width, 1.0 if hits == total else center + half_width


def compute_rate_interval(sample: Sample) -> Interval:
    """Return Wilson's interval over the episodes, extended to cover the training seeds if there are enough."""
    episode_count = np.shape(np.asarray(sample.episodes))[1]
    low, high = share_interval(sample.mean * episode_count, episode_count)
    if sample.is_fixed or not (bounds := interval(sample)):
        return low, high
    # Rates near 0 or 1 are skewed over seeds, where Student's interval undercovers unless it is taken of their logits.
    logits = scipy.special.logit((np.multiply(sample.scores, episode_count) + 0.5) / (episode_count + 1))
    half_width = _compute_welch_half_width([logits])
    ends = scipy.special.expit([logits.mean() - half_width, logits.mean() + half_width])
    return float(max(min(low, bounds[0], ends[0]), 0.0)), float(min(max(high, bounds[1], ends[1]), 1.0))


def compare(first: Sample | Scores, second: Sample | Scores, is_paired: bool = True) -> Comparison:
    """Compare two means: by Welch's t-test over the seeds, with the error of the episodes added.

    `is_paired` says that both sides were evaluated on the same episodes, in the same order.
    """
    samples = [_to_sample(first), _to_sample(second)]
    is_paired = is_paired and _have_equal_episode_counts(*samples)
    if is_paired and samples[0].is_exact != samples[1].is_exact:
        # An exact score against a sampled one would differ even for identical policies.
        samples = [replace(s, scores=np.mean(np.asarray(s.episodes), axis=1), is_exact=False) for s in samples]
    margins = np.subtract.outer(samples[0].scores, samples[1].scores).astype(float)
    tolerance = RELATIVE_TOLERANCE * max(np.abs(sample.scores).max() for sample in samples)
    margins[np.abs(margins) <= tolerance] = 0.0
    difference = float(margins.mean()) if abs(margins.mean()) > tolerance else 0.0
    seed_scores, episodes = [sample.scores for sample in samples if not sample.is_fixed], _list_episodes(*samples)
    if any(len(scores) < FEWEST_SEEDS for scores in seed_scores):
        return Comparison(difference)
    if any(matrix.shape[1] < MIN_EPISODES for matrix in episodes):
        return Comparison(difference, lacks_episodes=True)
    half_width = _add_episode_error(_compute_welch_half_width(seed_scores), episodes, is_paired)
    half_width = half_width if half_width > tolerance else 0.0
    low, high = difference - half_width, difference + half_width
    if is_paired and all(sample.is_rate for sample in samples):
        # Rates that never disagree have no sample variance, so one disagreement in each direction is added.
        adjusted = np.append(episodes[0].mean(axis=0) - episodes[1].mean(axis=0), [1.0, -1.0])
        center, half_width = float(adjusted.mean()), _compute_welch_half_width([adjusted])
        low, high = max(min(low, center - half_width), -1.0), min(max(high, center + half_width), 1.0)
    return Comparison(difference, (low, high), float((np.sign(margins).mean() + 1) / 2) if seed_scores else None)


def against(scores: Sample | Scores, fixed: float) -> Comparison:
    """Against an exact value, by the one-sample t-test."""
    return compare(scores, Sample([fixed], is_fixed=True))


def _to_sample(scores: Sample | Scores) -> Sample:
    return scores if isinstance(scores, Sample) else Sample(scores)


def _list_episodes(*samples: Sample) -> list[np.ndarray]:
    return [matrix for sample in samples if (matrix := sample.sampled_episodes) is not None]


def _have_equal_episode_counts(first: Sample, second: Sample) -> bool:
    if first.episodes is None or second.episodes is None:
        return False
    return len(first.episodes[0]) == len(second.episodes[0])


def _compute_half_width(variance: float, degrees_of_freedom: float) -> float:
    return float(scipy.special.stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2) * np.sqrt(variance))


def _compute_welch_half_width(samples: Sequence[Scores]) -> float:
    """For a sum or difference of the means of independent `samples`, after Welch and Satterthwaite."""
    sizes = np.array([len(sample) for sample in samples])
    variances = np.array([np.var(sample, ddof=1) / len(sample) for sample in samples])
    if not variances.any():
        return 0.0
    return _compute_half_width(variances.sum(), 1 / ((variances / variances.sum()) ** 2 / (sizes - 1)).sum())


def _add_episode_error(seed_half_width: float, episodes: Sequence[np.ndarray], is_paired: bool) -> float:
    """Return the half-width over seeds and episodes. `episodes` has a (seeds, episodes) matrix per sampled side."""
    means = [matrix.mean(axis=0) for matrix in episodes]
    means = [means[0] - means[1]] if is_paired and means else means
    if not (episode_half_width := _compute_welch_half_width(means)):
        return seed_half_width
    # The interaction of seed and episode is part of both variances, and must count once.
    variance = sum(values.var(ddof=1) / len(values) for values in means)
    remainder = max(0.0, 1 - sum(map(_compute_interaction_variance, episodes)) / variance)
    return max(episode_half_width, float(np.hypot(seed_half_width, episode_half_width * np.sqrt(remainder))))


def _compute_interaction_variance(matrix: np.ndarray) -> float:
    """Return what the residuals of a two-way analysis of variance add to the variance of the mean of `matrix`."""
    seed_count, episode_count = matrix.shape
    if seed_count == 1:
        return 0.0
    residuals = matrix - matrix.mean(axis=0) - matrix.mean(axis=1, keepdims=True) + matrix.mean()
    return float((residuals**2).sum() / ((seed_count - 1) * (episode_count - 1)) / matrix.size)
