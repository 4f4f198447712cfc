"""The scores that differ between two experiments, each with its statistical test and its verdict."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np

from imitant.buildings.report import WITHHELD_METRICS
from imitant.buildings.report_comparison import VIOLATION_LABELS, assess_metrics, compare_costs, describe_assessment
from imitant.buildings.settings import parse_day
from imitant.reporting.comparability import has_costs
from imitant.reporting.results import Json
from imitant.reporting.statistics import Comparison, Sample, compare
from imitant.reporting.success import format_points
from imitant.reporting.wording import number, percent, winner


@dataclass(frozen=True)
class Metric:
    title: str
    format_value: Callable[[float], str]
    format_difference: Callable[[float], str]


SUCCESS = Metric("Success rate", percent, format_points)
RETURN = Metric("Return", number, number)
COST = Metric("Cost", number, percent)


@dataclass(frozen=True)
class Change:
    """One metric of one method. Each pair holds the baseline's value, and then the experiment's."""

    experiment: str
    task: str
    method: str
    metric: Metric
    samples: tuple[Sample, Sample]
    metrics: tuple[Json, Json]
    comparison: Comparison
    """The difference is positive if the experiment is ahead. For `COST` it is the share that the experiment saves."""
    verdict: str
    obstacle: str
    """Why no test applies, whatever the number of seeds. Empty if one does."""
    is_comparable: bool
    is_control: bool
    is_withheld: bool
    """Whether the log of a fitted building supports no cost on either side."""


def find_changes(
    task: str, names: tuple[str, str], digests: tuple[Json, Json], is_comparable: bool
) -> Iterator[Change]:
    """`names` and `digests` are those of the baseline and of the experiment."""
    is_building = all(map(has_costs, digests))
    for name in digests[1]["methods"]:
        if name not in digests[0]["methods"]:
            continue
        methods = [digest["methods"][name] for digest in digests]
        is_withheld = is_building and any(_is_withheld(digest, name) for digest in digests)
        omitted = WITHHELD_METRICS if is_withheld else ()
        old, new = ({key: value for key, value in m["metrics"].items() if key not in omitted} for m in methods)
        for metric in (COST,) if is_building else (SUCCESS, RETURN):
            before, after = (_get_sample(digest, name, metric) for digest in digests)
            if not before or not after:
                continue
            is_equal = len(before.scores) == len(after.scores) and np.allclose(before.scores, after.scores, 1e-7, 0)
            if is_equal and all(old.get(key) == new.get(key) for key in VIOLATION_LABELS):
                continue
            comparison = compare_costs(after, before) if metric is COST else compare(after, before)
            obstacle = _find_obstacle(digests, name, metric, is_withheld) if is_comparable else "different evaluations"
            if obstacle:
                comparison, verdict = Comparison(comparison.difference), obstacle
            elif metric is COST and comparison.significant:
                verdict = _judge_costs(names, digests, name, cheaper_index=int(comparison.difference > 0))
            else:
                verdict = winner(comparison, names[1], names[0])
            is_control = name != "expert" and name not in digests[1].get("learners", [name])
            yield Change(
                names[1], task, name, metric, (before, after), (old, new), comparison, verdict, obstacle,
                is_comparable, is_control, is_withheld,
            )  # fmt: skip


def _get_sample(digest: Json, name: str, metric: Metric) -> Sample | None:
    method = digest["methods"][name]
    metrics, is_fixed = method["metrics"], method.get("is_fixed", False)
    if metric is SUCCESS:
        episodes = method.get("successes")
        return Sample(np.mean(episodes, axis=1), episodes, is_fixed=is_fixed, is_rate=True) if episodes else None
    if metric is RETURN:
        is_exact = "return_exact" in metrics
        return Sample(method["scores"], method.get("returns"), is_exact, is_fixed) if method["scores"] else None
    if "cost" not in metrics:
        return None
    # A digest without `costs` has each seed's saving against `schedule`.
    costs = method.get("costs") or [metrics["cost"]]
    if "costs" not in method and len(method["savings"]) > 1:
        ratios = 1 - np.array(method["savings"])
        costs = metrics["cost"] * ratios / ratios.mean()
    return Sample(costs, method.get("episode_costs"), is_fixed=is_fixed)


def _get_schedule_metrics(digest: Json) -> Json:
    return dict(digest["methods"].get("schedule", {}).get("metrics", {}))


def _is_withheld(digest: Json, name: str) -> bool:
    method = digest["methods"][name]
    lacks_saving = "saving" not in method["metrics"] and _get_schedule_metrics(digest).get("cost", 0) > 0
    return bool(method.get("withheld") or lacks_saving)


def _find_obstacle(digests: tuple[Json, Json], name: str, metric: Metric, is_withheld: bool) -> str:
    if is_withheld:
        return "not supported by the log"
    old, new = (_get_policy_identity(digest, name) for digest in digests)
    if old[0] and old == new:
        return "identical policies"
    methods = [digest["methods"][name] for digest in digests]
    if metric is COST and any(len(m.get("returns", [[]])[0]) > 1 and "episode_costs" not in m for m in methods):
        return "no cost per episode"
    return ""


def _get_policy_identity(digest: Json, name: str) -> tuple[set[str], Json | None]:
    """Return the hashes of the method's policy files, and the settings that change how they act."""
    hashes = {value for key, value in digest.get("hashes", {}).items() if key.startswith(f"{name}, seed ")}
    return hashes, digest.get("parameters", {}).get("evaluation", {}).get("diffuser")


def _judge_costs(names: tuple[str, str], digests: tuple[Json, Json], name: str, cheaper_index: int) -> str:
    digest = digests[cheaper_index]
    metrics, rival = (digests[index]["methods"][name]["metrics"] for index in (cheaper_index, 1 - cheaper_index))
    uncertainty = metrics["saving"] - metrics["saving_interval"][0] if "saving_interval" in metrics else 0.0
    years = digests[0].get("period_years") or digests[1].get("period_years") or _compute_period_years(digest)
    assessment = assess_metrics(metrics, rival["cost"], _get_schedule_metrics(digest), years, True, uncertainty)
    return describe_assessment(assessment, names[cheaper_index])


def _compute_period_years(digest: Json) -> float:
    """Return the length of the task's `period`, for a digest that has no `period_years`. The default is a year."""
    if not (period := digest["parameters"].get("tasks", {}).get("period")):
        return 1.0
    first, last = (date(2000, *parse_day(day)) for day in period)
    return min(((last - first).days % 366 + 1) / 365, 1.0)
