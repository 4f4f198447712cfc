"""What the summary, a comparison and metrics.json take from a task's results."""

from dataclasses import asdict
from itertools import combinations

import numpy as np

from imitant.buildings.report import BUILDING_METRICS, is_building, is_withheld, saving_interval, yardstick
from imitant.buildings.report_comparison import get_cost_sample, get_period_years
from imitant.reporting.canvas import mean_history
from imitant.reporting.criteria import BY_COST
from imitant.reporting.curves import mean_curve
from imitant.reporting.results import Json, Results
from imitant.reporting.statistics import interval
from imitant.reporting.success import get_criterion, is_decided_by_success
from imitant.reporting.verdict import Verdict


def digest(results: Results, verdict: Verdict) -> Json:
    scored = [name for name in results.scored if name in results.learners or name == "expert"]
    pairs = combinations(sorted(scored, key=lambda name: name == "expert"), 2)
    criterion = BY_COST if (building := is_building(results)) else get_criterion(results)
    return {
        "environment": results.environment,
        "verdict": asdict(verdict),
        "yardstick": yardstick(results) if building else results.reference if results.scored else None,
        "optimum": results.mean("random", "return_optimum"),
        "is_decided_by_success": is_decided_by_success(results),
        "period_years": get_period_years(results) if building else None,
        "learners": results.learners,
        "methods": {name: _method(results, name) for name in results.runs},
        "comparisons": [
            {"names": pair, "verdict": criterion.judge(results, *pair)} | asdict(criterion.compare(results, *pair))
            for pair in pairs
            if _comparable(results, pair)
        ],
        "parameters": results.parameters,
        "hashes": results.hashes,
        "versions": results.versions,
    }


def _comparable(results: Results, pair: tuple[str, str]) -> bool:
    """Logged episodes have a return, and neither a cost nor a success rate."""
    if is_decided_by_success(results):
        return all(results.get_success_sample(name) for name in pair)
    return not is_building(results) or all(results.values(n, "cost") and not is_withheld(results, n) for n in pair)


def _collect_samples(results: Results, name: str) -> Json:
    """Return what `imitant compare` needs for the variance over seeds and episodes."""
    returns, costs = results.get_return_sample(name), get_cost_sample(results, name)
    samples = {
        "is_fixed": name not in results.learners and name not in results.trained and not results.values(name, "logged"),
        "return_interval": interval(returns) if results.is_method(name) else None,
        "returns": returns.episodes,
        "successes": results.list_successes(name),
        "costs": costs.scores,
        "episode_costs": costs.episodes,
    }
    return {key: value for key, value in samples.items() if value}


def _method(results: Results, name: str) -> Json:
    runs, normalised = results.runs[name], results.normalised(name)
    metrics = {
        "success_rate": results.get_success_rate(name) if results.has_successes else results.mean(name, "success_rate"),
        "return_mean": results.mean(name, "return_mean"),
        "normalised_score": float(np.mean(normalised)) if normalised else None,
        "return_exact": results.mean(name, "return_exact"),
        "max_reward_mean": results.mean(name, "max_reward_mean"),
        "failure_rate": None if is_building(results) else results.failed(name),
        "agreement": None if results.environment else results.mean(name, "agreement"),
        **{key: results.mean(name, key) for key in BUILDING_METRICS},
    }
    found: Json = {
        "title": results.title(name),
        "metrics": {key: round(value, 6) for key, value in metrics.items() if value is not None},
        "seeds": [run.seed for run in runs],
        "scores": results.scores(name),
        "normalised": normalised,
        "savings": results.values(name, "saving"),
    }
    if is_withheld(results, name):
        found["metrics"] = {key: value for key, value in found["metrics"].items() if not key.startswith("saving")}
        found |= {"savings": [], "withheld": True}
    if bounds := saving_interval(results, name):
        found["metrics"]["saving_interval"] = np.round(bounds, 6).tolist()
    if success_bounds := results.compute_success_interval(name):
        found["metrics"]["success_rate_interval"] = np.round(success_bounds, 6).tolist()
    if results.scores(name):
        found |= _collect_samples(results, name)
    if runs[0].training:
        history = mean_history([run.history for run in runs])
        found["final"] = {key: float(column.dropna().iloc[-1]) for key, column in history.items()}
        if (curve := mean_curve([run.training or {} for run in runs]))[0]:
            found["curve"] = curve
    return found
