"""The controls that every score stands beside."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from imitant.environments.environment import Environment
from imitant.environments.named_policies import create_zero_policy
from imitant.environments.probes import UnfinishedEpisodeError
from imitant.evaluation.evaluator import EvaluationSettings, evaluate, evaluate_each
from imitant.policies.controls import ConstantPolicy, RandomPolicy


def evaluate_controls(
    environment: Environment, settings: EvaluationSettings, known: Mapping[str, dict[str, Any]] | None = None
) -> dict[str, dict[str, Any]]:
    """The simple controllers that the environment offers, and a random policy. The `known` are not played again.

    `zero`, the zero action, is among them if it scores above the random policy.
    """
    controls = import_module(environment.scoring).controls(environment) if environment.scoring else {}
    controls["random"], results = RandomPolicy(environment.interface), dict(known or {})
    missing = {name: policy for name, policy in controls.items() if name not in results}
    for name, evaluation in zip(missing, evaluate_each(missing, environment, settings), strict=True):
        results[name] = evaluation.to_json()
    for name, policy in controls.items():
        if isinstance(policy, ConstantPolicy):
            results[name]["action"] = policy.action.tolist()
    if "zero" not in results and (zero := _evaluate_zero_action(environment, settings)):
        metrics = [key for key in ("return_mean", "success_rate") if key in zero]
        if any(zero[key] > results["random"].get(key, 0) for key in metrics):
            results["zero"] = zero
    names = [name for name in controls if name != "random"] + ["zero"] * ("zero" in results) + ["random"]
    return {name: results[name] for name in names} | results


def _evaluate_zero_action(environment: Environment, settings: EvaluationSettings) -> dict[str, Any] | None:
    """Return None where there is no zero action, or where its episodes do not end."""
    if environment.scoring or not (policy := create_zero_policy(environment.interface)):
        return None
    try:
        return evaluate(policy, environment, settings, "zero").to_json()
    except UnfinishedEpisodeError:
        return None
