"""A task's results, as a report takes them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from imitant.reporting.failures import compute_failure_threshold
from imitant.reporting.statistics import Comparison, Interval, Sample, compare, compute_rate_interval
from imitant.reporting.wording import label

type Json = dict[str, Any]


def merged_versions(parts: Iterable[dict[str, list[str]]]) -> dict[str, list[str]]:
    pairs = sorted({(package, number) for part in parts for package, numbers in part.items() for number in numbers})
    return {package: [number for other, number in pairs if other == package] for package, _ in pairs}


@dataclass(frozen=True)
class Run:
    """One seed of one method. A control has only an evaluation."""

    evaluation: Json
    seed: int = 0
    training: Json | None = None
    timing: Json | None = None
    frames: Path | None = None
    policy_hash: str | None = None
    """The hash of the file, for a policy file that is evaluated outside the pipeline."""

    @property
    def score(self) -> float | None:
        """The exact return where there is one, and else the mean of the episodes."""
        score: float | None = self.evaluation.get("return_exact", self.evaluation.get("return_mean"))
        return score

    @property
    def history(self) -> pd.DataFrame:
        assert self.training
        assert self.timing
        return pd.DataFrame(self.training["history"]).assign(seconds=self.timing["clock"])


def logged_run(demonstrations: Json) -> Run:
    """The episodes of a log that has returns, which stand in for the expert's."""
    if (reference := demonstrations.get("reference_return")) is not None:
        scores = {"return_mean": reference, "return_exact": reference, "returns": [reference], "lengths": [0]}
        return Run(scores | {"episodes": 1, "logged": True, "is_declared": True})
    figures = {key: demonstrations[key] for key in ("returns", "lengths", "return_mean")}
    return Run(figures | {"episodes": len(figures["returns"]), "logged": True})


@dataclass(frozen=True)
class Results:
    task: str
    environment: str | None
    runs: dict[str, list[Run]]
    """By name: the expert, the learners, and then the controls."""
    learners: list[str]
    demonstrations: Json | None
    data_efficiency: dict[str, list[Json]]
    parameters: Json
    hashes: dict[str, str]

    def scores(self, name: str) -> list[float]:
        return [run.score for run in self.runs.get(name, ()) if run.score is not None]

    def score(self, name: str) -> float:
        return float(np.mean(self.scores(name)))

    def values(self, name: str, key: str) -> list[Any]:
        """A figure of the evaluation, for each seed that has it."""
        return [run.evaluation[key] for run in self.runs.get(name, ()) if run.evaluation.get(key) is not None]

    def mean(self, name: str, key: str) -> float | None:
        return float(np.mean(values)) if (values := self.values(name, key)) else None

    def is_method(self, name: str) -> bool:
        """Whether `name` stands for a training method, whose result varies with the seed, and not a fixed policy."""
        return name in self.learners and (name in self.trained or len(self.runs[name]) > 1)

    def get_return_sample(self, name: str) -> Sample:
        episodes = self.values(name, "returns")
        # A building without noisy weather is simulated once, since every episode would be the same.
        is_deterministic = bool(self.values(name, "cost")) and len(episodes[0]) == 1
        is_exact = is_deterministic or len(self.values(name, "return_exact")) == len(self.runs[name])
        return Sample(self.scores(name), episodes, is_exact, is_fixed=not self.is_method(name))

    def list_successes(self, name: str) -> list[list[bool]]:
        """Return each seed's per-episode success flags. Empty for logged episodes, or if the environment has none.

        An environment may report the flag only on success, so an evaluation without flags never succeeded.
        """
        if not self.has_successes or self.values(name, "logged"):
            return []
        evaluations = [run.evaluation for run in self.runs.get(name, ())]
        return [one.get("successes") or [False] * len(one["returns"]) for one in evaluations]

    def get_success_sample(self, name: str) -> Sample | None:
        if not (episodes := self.list_successes(name)):
            return None
        return Sample(np.mean(episodes, axis=1), episodes, is_fixed=not self.is_method(name), is_rate=True)

    def get_success_rate(self, name: str) -> float | None:
        sample = self.get_success_sample(name)
        return sample.mean if sample else None

    def compute_success_interval(self, name: str) -> Interval | None:
        """Return the 95% interval of `success_rate`: over the episodes, and over the seeds if there are enough."""
        sample = self.get_success_sample(name)
        if not sample and (thresholds := self.values(name, "success_threshold")):
            episodes = np.array(self.values(name, "returns")) >= thresholds[0]
            sample = Sample(episodes.mean(axis=1), episodes, is_rate=True)
        return compute_rate_interval(sample) if sample else None

    @property
    def has_successes(self) -> bool:
        """Whether the environment reports success, which then leads the report."""
        return any(self.values(name, "successes") for name in self.runs)

    def against(self, name: str, other: str) -> Comparison:
        """The difference in return between two learners, or a learner and the expert or a control."""
        return self._compare(name, other, self.get_return_sample(name), self.get_return_sample(other))

    def compare_successes(self, name: str, other: str) -> Comparison:
        first, second = self.get_success_sample(name), self.get_success_sample(other)
        assert first
        assert second
        return self._compare(name, other, first, second)

    def _compare(self, name: str, other: str, first: Sample, second: Sample) -> Comparison:
        if (policy_hash := self.runs[name][0].policy_hash) and policy_hash == self.runs[other][0].policy_hash:
            # Two copies of one file can score differently only in an environment that ignores its seed.
            return Comparison(0.0, (0.0, 0.0))
        return compare(first, second, is_paired=not (self.values(name, "logged") or self.values(other, "logged")))

    @cached_property
    def failure_threshold(self) -> float | None:
        """The return below which an episode has failed: the user's `success`, or else one that separates the
        reference's episodes from the baseline's. An environment's own threshold can be above what the optimum gets."""
        if (given := self.parameters.get("evaluation", {}).get("success")) is not None:
            return float(given)
        if self.has_successes or not self.scores("random"):
            return None
        returns = {name: np.ravel(self.values(name, "returns")) for name in self.scored}
        if set(np.concatenate(list(returns.values()))) == {0, 1}:
            return 1.0
        # Without an expert, the best policy may fail in every episode. It counts only if it solves the task.
        reference, solved_score = self.reference, self.mean("random", "success_threshold")
        if reference != "expert" and (solved_score is None or self.score(reference) < solved_score):
            return None
        baseline = max((name for name in ("random", "zero") if name in returns), key=self.score)
        return compute_failure_threshold(
            returns[reference], self.score(reference), returns[baseline], self.score(baseline)
        )

    def failed(self, name: str) -> float | None:
        """The share of its episodes that failed: by the environment's success flag, or else by their return."""
        if successes := self.list_successes(name):
            return float(np.logical_not(successes).mean())
        if self.failure_threshold is None or not (returns := self.values(name, "returns")):
            return None
        return float((np.ravel(returns) < self.failure_threshold).mean())

    @property
    def reference(self) -> str:
        """The policy that shows what can be had: the expert, or else the best one."""
        return "expert" if self.scores("expert") else max(self.scored, key=self.score)

    @property
    def controls(self) -> list[str]:
        return [name for name in self.runs if name != "expert" and name not in self.learners]

    @property
    def seeds(self) -> int:
        return max(map(len, self.runs.values()), default=0)

    def title(self, name: str) -> str:
        """A policy's name in a table, which for the expert says what it is."""
        if name != "expert":
            return label(name)
        if self.values(name, "is_declared"):
            return "Reference return"
        method = self.parameters.get("expert", {}).get("method")
        return "Logged episodes" if self.values(name, "logged") else f"Expert ({label(method)})" if method else "Expert"

    def normalised(self, name: str) -> list[float]:
        """0 for random and 1 for the expert, for each seed. Empty without an expert that differs from random."""
        expert, random = self.scores("expert"), self.scores("random")
        if not expert or not random or np.isclose(expert[0], random[0]):
            return []
        return [(score - random[0]) / (expert[0] - random[0]) + 0.0 for score in self.scores(name)]

    @property
    def trained(self) -> dict[str, list[Run]]:
        return {name: runs for name, runs in self.runs.items() if runs[0].training}

    @property
    def versions(self) -> dict[str, list[str]]:
        """For each package, the versions that the policies were trained with."""
        logs = [run.training["versions"] for runs in self.trained.values() for run in runs if run.training]
        return merged_versions({package: [number] for package, number in log.items()} for log in logs)

    @property
    def scored(self) -> list[str]:
        return [name for name in self.runs if self.scores(name)]
