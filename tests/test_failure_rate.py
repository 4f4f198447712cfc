"""The share of failed episodes."""

import numpy as np
import pytest

from tests.test_reports import played, results_of


def get_failure_rates(**evaluations):
    results = results_of({name: [evaluation] for name, evaluation in evaluations.items()})
    return [results.failed(name) for name in evaluations]


@pytest.mark.parametrize(("success", "failure", "random"), [(1, 0, 0), (-110, -200, -200), (8, -200, -770)])
def test_failures_of_the_expert_do_not_lower_the_threshold(success, failure, random):
    expert = played(*[success] * 88, *[failure] * 12)
    rates = get_failure_rates(expert=expert, bc=played(*[failure] * 100), random=played(*[random] * 100))
    assert rates == [0.12, 1, 1]


def test_the_success_flag_decides_whatever_the_return():
    rates = get_failure_rates(
        expert=played(5, 5, successes=[True, False]), bc=played(9, 9, successes=[False, False]), random=played(0, 0)
    )
    assert rates == [0.5, 1, 1]


def test_a_policy_is_not_its_own_reference_unless_it_solves_the_task():
    assert get_failure_rates(bc=played(60, 61), random=played(20, 21)) == [None, None]
    assert get_failure_rates(bc=played(500, 499), random=played(20, 21, success_threshold=475)) == [0, 1]
    assert get_failure_rates(bc=played(1, 1, 1, 0), random=played(0, 0, 0, 1)) == [0.25, 0.75]


def test_doing_nothing_fails_even_where_it_is_far_above_random():
    rates = get_failure_rates(expert=played(-4, -5), zero=played(-12, -11), random=played(-400, -410))
    assert rates == [0, 1, 1]


def test_there_is_no_failure_rate_where_the_start_state_decides_the_return():
    returns = np.linspace(0, 100, 50)
    assert get_failure_rates(expert=played(*returns + 10), random=played(*returns)) == [None, None]
