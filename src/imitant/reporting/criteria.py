"""What two policies are compared by: their return, or on a building their cost."""

from collections.abc import Callable
from dataclasses import dataclass

from imitant.buildings.report_comparison import cost_comparison, judge_pair
from imitant.reporting.results import Results
from imitant.reporting.statistics import Comparison
from imitant.reporting.wording import number, percent, winner


@dataclass(frozen=True)
class Criterion:
    compare: Callable[[Results, str, str], Comparison]
    form: Callable[[float], str]
    """How a difference is printed."""
    meaning: str
    """What a difference is, for a caption."""
    judge: Callable[[Results, str, str], str]
    """Returns the verdict on two policies, for a table's cell."""


def _judge_returns(results: Results, first: str, second: str) -> str:
    return winner(results.against(first, second), results.title(first), results.title(second))


BY_RETURN = Criterion(Results.against, number, "A difference is the first's return less the second's.", _judge_returns)
BY_COST = Criterion(
    cost_comparison,
    percent,
    "On a building, a difference is the share of the second's cost that the first saves.",
    judge_pair,
)
