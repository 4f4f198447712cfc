"""When one policy beats another on a building: by a margin that matters, established, and at no lower standard."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from imitant.buildings.report import facts, is_fitted, saving_interval
from imitant.reporting.results import Results
from imitant.reporting.statistics import Comparison, Sample, against, compare
from imitant.reporting.wording import amount, listing, percent, phrase, subject, winner

MIN_MARGIN = 0.01
"""The smallest difference in cost that matters, as a fraction of the cost of `schedule`."""
MAX_PEAK_INCREASE = 0.05
"""The fraction by which a policy's `peak_kw` may exceed that of `schedule`."""
SPARE_HOURS = 30
"""Unmet hours a year, beyond those of `schedule`, that still count as equally comfortable."""
VIOLATION_LABELS = {
    "unmet_hours": "less comfort",
    "unmet_hours_without_people": "more unmet hours without people",
    "peak_kw": "a higher peak",
}


@dataclass(frozen=True)
class Assessment:
    """A policy compared with a rival."""

    margin: float
    """The rival's cost minus the policy's, as a fraction of the cost of `schedule`."""
    is_established: bool
    violations: list[str]
    """The keys of `VIOLATION_LABELS` in which the policy is worse than `schedule` allows."""

    @property
    def matters(self) -> bool:
        return round(self.margin, 9) >= MIN_MARGIN

    @property
    def beats_rival(self) -> bool:
        return self.matters and self.is_established and not self.violations


def get_metric(results: Results, name: str, key: str) -> float:
    """Return the mean over seeds, or 0 if the policy's evaluation lacks `key`."""
    return results.mean(name, key) or 0.0


def get_period_years(results: Results) -> float:
    return float(facts(results).get("days", 365) / 365)


def get_cost_sample(results: Results, name: str) -> Sample:
    episodes = [details["episode_costs"] for details in results.values(name, "building") if "episode_costs" in details]
    return Sample(results.values(name, "cost"), episodes or None, is_fixed=name not in results.learners)


def compare_costs(costs: Sample, rival_costs: Sample) -> Comparison:
    """Return the share of the rival's cost that a policy saves."""
    factor = -1 / (abs(rival_costs.mean) or 1)
    return compare(costs.scale(factor), rival_costs.scale(factor))


def cost_comparison(results: Results, name: str, other: str) -> Comparison:
    """The share of the other's cost that a policy saves."""
    costs = replace(get_cost_sample(results, name), is_fixed=False)
    return compare_costs(costs, get_cost_sample(results, other))


def compare_episode_costs(results: Results, name: str, rival: str) -> Comparison | None:
    """Compare two fixed policies over paired episodes of noisy weather. Return None if the weather has no noise."""
    costs, rival_costs = (facts(results, side).get("episode_costs") for side in (name, rival))
    if not costs or not rival_costs:
        return None
    return against(np.subtract(rival_costs, costs) / (np.mean(rival_costs) or 1), 0.0)


def assess_policy(results: Results, name: str, rival: str) -> Assessment:
    if results.is_method(name) or results.is_method(rival):
        pair = (name, rival) if results.is_method(name) else (rival, name)
        is_significant = cost_comparison(results, *pair).significant
    else:
        episodes = compare_episode_costs(results, name, rival)
        is_significant = episodes is None or episodes.significant
    metrics, schedule = collect_metrics(results, name), collect_metrics(results, "schedule")
    uncertainty, years = get_fit_uncertainty(results, name), get_period_years(results)
    return assess_metrics(metrics, get_metric(results, rival, "cost"), schedule, years, is_significant, uncertainty)


def collect_metrics(results: Results, name: str) -> dict[str, float]:
    return {key: get_metric(results, name, key) for key in ("cost", *VIOLATION_LABELS)}


def assess_metrics(
    metrics: Mapping[str, float],
    rival_cost: float,
    schedule: Mapping[str, float],
    years: float,
    is_significant: bool,
    fit_uncertainty: float,
) -> Assessment:
    """Apply the conditions for beating a rival to a policy's `metrics`, given those of `schedule` over `years`."""
    margin = (rival_cost - metrics["cost"]) / (abs(schedule.get("cost") or rival_cost) or 1)
    return Assessment(margin, is_significant and margin > fit_uncertainty, [*find_excesses(metrics, schedule, years)])


def get_fit_uncertainty(results: Results, name: str) -> float:
    """Return the distance from the policy's saving to the lower end of its interval; 0 on an EnergyPlus model."""
    if interval := saving_interval(results, name):
        return get_metric(results, name, "saving") - interval[0]
    return np.inf if is_fitted(results) else 0.0


def find_excesses(metrics: Mapping[str, float], schedule: Mapping[str, float], years: float) -> dict[str, float]:
    """Return the excesses over `schedule` that are beyond their limits: in hours, or for `peak_kw` as a fraction."""
    excesses = {key: metrics.get(key, 0.0) - schedule.get(key, 0.0) for key in VIOLATION_LABELS}
    excesses["peak_kw"] = round(excesses["peak_kw"] / (schedule.get("peak_kw") or np.inf), 9)
    limits = dict.fromkeys(excesses, SPARE_HOURS * years) | {"peak_kw": MAX_PEAK_INCREASE}
    return {key: excess for key, excess in excesses.items() if excess > limits[key]}


def find_violations(results: Results, name: str) -> dict[str, str]:
    """Return a sentence for each key of `VIOLATION_LABELS` in which the policy is worse than `schedule` allows."""
    metrics, schedule = collect_metrics(results, name), collect_metrics(results, "schedule")
    violations, excesses = {}, find_excesses(metrics, schedule, get_period_years(results))
    for key, predicate in (
        ("unmet_hours", "costs comfort: it leaves"),
        ("unmet_hours_without_people", "lets zones without people drift: there it leaves"),
    ):
        if key in excesses:
            hours = f"{amount(excesses[key])} more hours unmet than {phrase('schedule')}"
            violations[key] = f"{subject(name)} {predicate} {hours}."
    if "peak_kw" in excesses:
        predicate = "is estimated to raise the metered peak" if is_fitted(results) else "raises the building's peak"
        violations["peak_kw"] = f"{subject(name)} {predicate} by {percent(excesses['peak_kw'])}."
    return violations


def judge_pair(results: Results, first: str, second: str) -> str:
    """Return the verdict on two policies for a table's cell."""
    comparison = cost_comparison(results, first, second)
    if not comparison.significant:
        return winner(comparison, results.title(first), results.title(second))
    cheaper, rival = (first, second) if comparison.difference > 0 else (second, first)
    return describe_assessment(assess_policy(results, cheaper, rival), results.title(cheaper))


def describe_assessment(assessment: Assessment, title: str) -> str:
    """Return the verdict on the policy called `title`, whose cost is significantly below its rival's."""
    if not assessment.matters:
        return "too small to matter"
    if not assessment.is_established:
        return "within the fit's uncertainty"
    if assessment.violations:
        return f"{title} is cheaper, with {listing([VIOLATION_LABELS[key] for key in assessment.violations])}"
    return f"{title} is better"
