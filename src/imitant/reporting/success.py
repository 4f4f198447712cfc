"""Comparing policies by the success that the environment reports."""

from imitant.reporting.criteria import BY_RETURN, Criterion
from imitant.reporting.results import Results
from imitant.reporting.wording import percent, winner


def format_points(difference: float) -> str:
    """Format a difference between two rates, in percentage points."""
    return percent(difference).replace("%", "\N{NO-BREAK SPACE}pp")


def is_decided_by_success(results: Results) -> bool:
    """Whether the success rates tell the policies apart. If they are all equal, the return decides."""
    names = [name for name in results.runs if name not in results.controls and results.get_success_sample(name)]
    names += results.controls if len(names) < 2 else []
    return len({round(rate, 9) for name in names if (rate := results.get_success_rate(name)) is not None}) > 1


def _judge_successes(results: Results, first: str, second: str) -> str:
    return winner(results.compare_successes(first, second), results.title(first), results.title(second))


BY_SUCCESS = Criterion(
    Results.compare_successes,
    format_points,
    "A difference in percentage points (pp) is the first's success rate less the second's.",
    _judge_successes,
)


def get_criterion(results: Results) -> Criterion:
    """Return the criterion of a task that is not a building."""
    return BY_SUCCESS if is_decided_by_success(results) else BY_RETURN
