import numpy as np
import pytest

from imitant.reporting.score_plot import on_scale
from imitant.reporting.statistics import (
    Sample,
    against,
    compare,
    compute_rate_interval,
    interquartile_interval,
    interquartile_mean,
    interval,
    share_interval,
)
from imitant.reporting.wording import amount, number, percent, span, winner
from tests.interval_coverage import SCENARIOS, simulate_coverage


def test_the_interquartile_mean_ignores_the_outer_quarters():
    assert interquartile_mean([-1000, 2, 4, 50]) == 3


def test_an_interval_takes_three_seeds_and_is_students():
    assert interval([1, 2]) is None
    # The standard error is the root of 2.5 / 5, and t is 2.776 at four degrees of freedom.
    assert interval([1, 2, 3, 4, 5]) == pytest.approx((3 - 1.963, 3 + 1.963), abs=1e-3)


def test_the_probability_of_improvement_counts_ties_as_a_half_and_takes_three_seeds():
    assert compare([1, 3, 3], [1, 2, 2]).probability == 6.5 / 9
    assert compare([900], [1]).probability is None


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ([900], [1], "too few seeds to tell"),
        ([7, 8, 9, 8, 7], [1], "too few seeds to tell"),
        ([8, 9], [1, 2], "too few seeds to tell"),
        ([1, 2, 3, 4], [6, 7, 8, 9], "B is better"),
        ([1, 3, 5, 7], [2, 4, 6, 8], "no clear difference"),
        ([5] * 6, [5] * 6, "no clear difference"),
    ],
)
def test_a_winner_is_named_only_on_evidence(first, second, words):
    assert winner(compare(first, second), "A", "B") == words


def test_five_seeds_reach_a_verdict_against_the_one_expert_unless_its_episodes_are_too_noisy():
    seeds = [7.86, 7.88, 7.87, 7.90, 7.89]
    assert winner(against(seeds, 7.93), "learner", "expert") == "expert is better"
    assert not against(seeds, 7.89).significant
    assert not against(Sample(seeds, np.add.outer(seeds, [-1, 1] * 50)), 7.93).significant


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("seed_count", [3, 5])
def test_intervals_cover_the_true_value_in_95_percent_of_trials(seed_count, scenario):
    """With 300 trials, 92% is 2.4 standard errors below 95%."""
    coverage = simulate_coverage(seed_count, scenario, trial_count=300)
    assert min(coverage.values()) >= 0.92, coverage
    assert coverage["mean"] < 0.995


def test_interquartile_interval_of_three_seeds_is_students():
    # The mean is 10 / 3, the standard error is the root of 31 / 9, and t is 4.303 at two degrees of freedom.
    assert interquartile_interval([1, 2, 7]) == pytest.approx((10 / 3 - 7.985, 10 / 3 + 7.985), abs=1e-3)


def test_episode_variance_counts_when_all_seeds_agree():
    # The differences are -1, 1, 1, 3: a standard error of the root of 2 / 3, and t is 3.182 at three degrees.
    first, second = Sample([11] * 3, [[-1, 11, 11, 23]] * 3), Sample([10] * 3, [[0, 10, 10, 20]] * 3)
    assert compare(first, second).interval == pytest.approx((1 - 2.598, 1 + 2.598), abs=1e-3)
    assert compare(first, second, is_paired=False).interval[1] > 10


def test_identical_episodes_have_no_winner_despite_rounding_or_an_exact_score():
    episodes = [[0.1, 0.2, 0.6]] * 3
    sample = Sample([0.3] * 3, episodes)
    assert compare(sample, Sample([0.1 + 0.2] * 3, episodes)).interval == (0, 0)
    assert compare(sample, Sample([0.4], episodes[:1], is_exact=True, is_fixed=True)).interval == (0, 0)


def test_single_sampled_episode_gives_no_verdict():
    comparison = compare(Sample([5] * 3, [[5]] * 3), Sample([1] * 3, [[1]] * 3))
    assert winner(comparison, "A", "B") == "too few episodes to tell"


def test_unanimous_success_rates_keep_their_uncertainty():
    always, never = (Sample([rate] * 3, [[rate] * 3] * 3, is_rate=True) for rate in (1, 0))
    assert compute_rate_interval(always) == pytest.approx((0.4385, 1), abs=1e-4)
    assert not compare(always, never).significant


def test_interval_with_equal_printed_ends_is_not_a_range():
    assert [span((2, 2.001)), span((2, 2.01))] == ["2.00 at both ends", "2.00 to 2.01"]


def test_a_share_has_wilsons_interval():
    assert share_interval(4, 6) == pytest.approx((0.300, 0.903), abs=1e-3)


def test_far_policies_do_not_set_the_scale():
    taxi = {"expert": 7.93, "ppo": 7.92, "gail": 7.86, "bc": -32, "random": -771}
    assert set(on_scale(taxi, ["expert"])) == {"expert", "ppo", "gail"}
    assert set(on_scale(taxi, ["expert", "bc"])) == {"expert", "ppo", "gail", "bc"}
    assert len(on_scale({"expert": 500, "bc": 500, "random": 24}, [])) == 3
    assert len(on_scale({"bc": 12.964, "timeclock": 12.962, "schedule": 0}, [], finest=0.1)) == 3


def test_numbers_are_printed_for_reading():
    printed = [
        *map(number, (-12886.14, 499.96, 7.931, 0.00123, -1e-9, 5)),
        *map(amount, (1096.75, 12.0, 0.26)),
        *map(percent, (0.088, 0.0004, 1)),
    ]
    expected = "-12,886 500.0 7.93 0.0012 0.0000 5 1,097 12 0.3 8.8% 0.04% 100%"
    assert " ".join(printed).replace("\N{MINUS SIGN}", "-") == expected
