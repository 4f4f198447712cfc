"""Score any policy on the real task, on seeds that neither training nor recording can have used."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt

from imitant.core.errors import ImitantError
from imitant.core.progress import abridged, progress, say
from imitant.core.seeds import Purpose, episode_seeds
from imitant.core.settings import Settings
from imitant.core.trajectories import Trajectories
from imitant.environments.environment import Environment
from imitant.evaluation.returns import exact_return
from imitant.evaluation.stochastic import StochasticPolicy
from imitant.evaluation.success import get_episode_successes, summarise_successes
from imitant.policies.controls import ConstantPolicy, RandomPolicy
from imitant.policies.planner import PlannerPolicy, SamplingSettings
from imitant.policies.policy import Policy


class EvaluationSettings(Settings):
    episodes: int | None = Field(None, ge=1, le=1_000_000)
    """By default 100; on a building one, or three with noisy weather."""
    seed: NonNegativeInt = 0
    """The seed of the episodes. Every policy of a task meets the same ones."""
    deterministic: bool = True
    """With `false`, each policy samples its actions as it does in training. Not for a building."""
    success: float | None = None
    """The return that counts as a success; by default the environment decides, through `is_success` or `success` in
    its `info`, or else through its `reward_threshold`."""
    success_step: Literal["last", "any"] | None = None
    """Whether the flag in `info` must be true at an episode's `last` step or at `any` step. By default `last` for
    `is_success` and `any` for `success`."""
    unseen_weather: bool = False
    """On a building, also score the whole period in another climate, and with Sinergym's noise on the weather."""
    stress_tests: bool | None = None
    """On a building, also play a winter and a summer week with faulty sensors and in another climate. By default
    wherever a report is written."""
    diffuser: SamplingSettings | None = None
    """Settings for acting that replace a diffuser's own, with no retraining, as in `{target_return: 0.5}`."""

    def for_report(self) -> Self:
        return self.model_copy(update={"stress_tests": self.stress_tests is not False})


@dataclass
class Evaluation:
    seeds: list[int]
    episodes: Trajectories
    summary: dict[str, Any]
    """The headline figures."""
    details: dict[str, Any] = field(default_factory=dict)
    """What only a report draws."""

    def to_json(self) -> dict[str, Any]:
        returns, lengths = np.asarray(self.episodes.returns).tolist(), self.episodes.episode_lengths.tolist()
        return self.summary | self.details | {"seeds": self.seeds, "returns": returns, "lengths": lengths}


def evaluate(policy: Policy, environment: Environment, settings: EvaluationSettings, name: str = "") -> Evaluation:
    return next(evaluate_each({name or "the policy": policy}, environment, settings))


def evaluate_each(
    policies: Mapping[str, Policy], environment: Environment, settings: EvaluationSettings
) -> Iterator[Evaluation]:
    """In order. A building plays all of its policies at once, which keeps every core busy."""
    sampling = settings.diffuser.model_dump(exclude_unset=True) if settings.diffuser else None
    players = [one.tuned(sampling) if sampling and isinstance(one, PlannerPolicy) else one for one in policies.values()]
    if not settings.deterministic:
        if environment.scoring:
            raise ImitantError("evaluation.deterministic = false does not apply to a building. Remove that setting.")
        players = [one if isinstance(one, RandomPolicy | ConstantPolicy) else StochasticPolicy(one) for one in players]
    seeds = episode_seeds(Purpose.EVALUATION, settings.seed, settings.episodes or environment.default_episodes)
    if environment.scoring and players:
        with progress(f"Evaluating {abridged([*policies])} on {environment.settings.id}") as on_progress:
            scores = import_module(environment.scoring).score(players, environment, seeds, settings, on_progress)
        for player, score in zip(players, scores, strict=True):
            yield _evaluation(player, environment, settings, seeds, *score)
        return
    for name, player in zip(policies, players, strict=True):
        with progress(f"Evaluating {name} on {environment.settings.id}") as on_progress:
            episodes = environment.run_evaluation_episodes(player, seeds, on_progress)
        yield _evaluation(player, environment, settings, seeds, episodes, {}, {})


def _evaluation(
    policy: Policy,
    environment: Environment,
    settings: EvaluationSettings,
    seeds: list[int],
    episodes: Trajectories,
    extras: dict[str, Any],
    details: dict[str, Any],
) -> Evaluation:
    if not settings.deterministic:
        extras["deterministic"] = False
    if not environment.is_task(policy.task):
        extras["trained_on"] = policy.task
        say(f"This policy was trained on {policy.task}, which is another task.")
    if (exact := exact_return(policy, environment)) is not None and environment.table:
        extras |= {"return_exact": exact, "return_optimum": environment.table.optimal_return(environment.time_limit)}
    threshold = environment.success_threshold if settings.success is None else settings.success
    if settings.success is None and (successes := get_episode_successes(episodes, settings.success_step)):
        threshold = None
        extras |= summarise_successes(successes.flags) | {"success_key": successes.key, "success_step": successes.step}
        details = details | {"successes": successes.flags.tolist()}
    summary = summarise(np.asarray(episodes.returns).tolist(), episodes.episode_lengths.tolist(), threshold)
    if not environment.continuing:
        start_indices = np.cumsum(episodes.episode_lengths) - episodes.episode_lengths
        summary["max_reward_mean"] = float(np.maximum.reduceat(np.asarray(episodes.rewards), start_indices).mean())
    return Evaluation(seeds[: summary["episodes"]], episodes, summary | extras, details)


def summarise(returns: Sequence[float], lengths: Sequence[int], threshold: float | None) -> dict[str, Any]:
    """A single episode has no spread, so it is given none."""
    values = np.array(returns)
    if not np.isfinite(values).all():
        raise ImitantError("The environment gave a reward that is not a finite number, so there is no return.")
    summary = {"episodes": len(values), "return_mean": float(values.mean()), "length_mean": float(np.mean(lengths))}
    if len(values) > 1:
        spread = {"median": np.median(values), "std": values.std(ddof=1), "min": values.min(), "max": values.max()}
        summary |= {f"return_{name}": float(value) for name, value in (spread | {"range": np.ptp(values)}).items()}
    if threshold is not None:
        summary |= {"success_threshold": float(threshold)} | summarise_successes(values >= threshold)
    return summary
