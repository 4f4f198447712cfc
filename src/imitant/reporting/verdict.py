"""The sentences that open a report: which policy, how good, how sure, and what should worry the reader."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from imitant.core.progress import counted
from imitant.reporting.results import Results
from imitant.reporting.statistics import FEWEST_SEEDS, Comparison, share_interval
from imitant.reporting.success import format_points, is_decided_by_success
from imitant.reporting.wording import label, listing, number, percent, phrase, span, subject

_HARMLESS = ("These columns never change", "Gaps in time")
"""Findings about the data that change nothing in how far a result can be trusted."""


@dataclass(frozen=True)
class Verdict:
    policy: str | None
    """The one that it is about."""
    headline: str
    certainty: str = ""
    worries: list[str] = field(default_factory=list)
    """The gravest first."""
    for_want_of_seeds: bool = False
    """Whether `certainty` says only that there are too few seeds."""

    @property
    def text(self) -> str:
        return " ".join(filter(None, [self.headline, self.certainty, *self.worries[:1]]))


def too_few_seeds(seeds: int, what: str = "no winner is named") -> str:
    trainings = "one training" if seeds == 1 else f"{seeds} trainings"
    return f"That rests on {trainings} of each method, so {what}; a verdict takes {FEWEST_SEEDS} seeds."


def data_findings(results: Results, grave: bool) -> list[str]:
    messages = [finding["message"] for finding in (results.demonstrations or {}).get("findings", ())]
    return [message for message in messages if message.startswith(_HARMLESS) != grave]


def other_tasks(results: Results) -> list[str]:
    trained_on = {name: tasks[0] for name in results.runs if (tasks := results.values(name, "trained_on"))}
    return [f"{subject(name)} was trained on {task}, which is another task." for name, task in trained_on.items()]


def return_verdict(results: Results) -> Verdict:
    """For a task that is judged by its success rate if the environment reports one, and then by its return."""

    def get_rank(name: str) -> tuple[float, float]:
        return results.get_success_rate(name) or 0.0, results.score(name)

    candidates = results.learners or [name for name in ["expert"] if results.scores(name)]
    control = max(results.controls, key=get_rank)
    if not candidates:
        return Verdict(None, f"No policy was learned. {subject(control)} {_describe_score(results, control)}.")
    ranked = sorted(candidates, key=get_rank, reverse=True)
    best = ranked[0]
    level = [name for name in ranked if _format_scores(results, name) == _format_scores(results, best)]
    yardsticks = [name for name in ("expert", control) if name not in level and results.scores(name)]
    score = _describe_score(results, best, is_plural=len(level) > 1 and get_rank(best) > get_rank(control))
    returns = listing([f"{number(results.score(name))} for {_phrase(results, name)}" for name in yardsticks])
    rates = [f"{percent(r)} for {phrase(n)}" for n in yardsticks if (r := results.get_success_rate(n)) is not None]
    scale = listing(rates) if rates else returns
    if get_rank(best) <= get_rank(control):
        headline = f"No learner beats {phrase(control)}: the best, {phrase(best)}, {score} against {scale}."
    else:
        who = listing([subject(best), *map(phrase, level[1:])])
        if len(level) > 1:
            who += " both" if len(level) == 2 else " all"
        elif len(ranked) > 1 and not rates:
            score = score.replace("scores", "scores highest,")
        headline = f"{who} {score}, against {scale}."
    if rates:
        headline += f" The return is {number(results.score(best))}, against {returns}."
    worries = [*data_findings(results, grave=True), *other_tasks(results), *_return_worries(results, ranked)]
    return Verdict(best, headline, _certainty(results, ranked, yardsticks), worries, results.seeds < FEWEST_SEEDS)


def _format_scores(results: Results, name: str) -> tuple[str, str]:
    return percent(results.get_success_rate(name)), number(results.score(name))


def _describe_score(results: Results, name: str, is_plural: bool = False) -> str:
    suffix = "" if is_plural else "s"
    if (rate := results.get_success_rate(name)) is None:
        return f"score{suffix} {number(results.score(name))}"
    bounds = span(results.compute_success_interval(name), percent)
    return f"succeed{suffix} in {percent(rate)} of episodes (95% interval {bounds})"


def _phrase(results: Results, name: str) -> str:
    if results.values(name, "is_declared"):
        return "the reference return"
    return "the logged episodes" if results.values(name, "logged") else phrase(name)


def _certainty(results: Results, ranked: list[str], yardsticks: list[str]) -> str:
    best, others, by_success = ranked[0], ranked[1:], is_decided_by_success(results)
    compare, form = (results.compare_successes, format_points) if by_success else (results.against, number)
    yardstick = next(name for name in yardsticks if not by_success or results.get_success_sample(name))
    rival = yardstick if results.trained else [*others, yardstick][0]
    comparison, sample = compare(best, rival), results.get_return_sample(best)
    episodes = counted(len(results.values(best, "returns")[0]), "episode")
    if comparison.lacks_episodes:
        return f"That rests on {episodes}, which is too few to say how sure it is."
    if comparison.interval is None:
        return too_few_seeds(results.seeds, *["another seed may do otherwise"] * (not others))
    metric = "" if not results.has_successes else ", in success rate," if by_success else ", in return,"
    lead = f"{phrase(best)} is{metric} {_lead(comparison, _phrase(results, rival), form)}"
    if not results.trained:
        # Policy files stay as they are, so their only noise is that of the episodes.
        if not by_success and sample.is_exact and results.get_return_sample(rival).is_exact:
            return "These returns are exact, since the task's transition table is known."
        return f"Over {episodes} {lead}."
    ahead = [label(name) for name in others if (c := compare(best, name)).significant and c.difference > 0]
    close = [label(name) for name in others if label(name) not in ahead]
    rivals = [f"clearly ahead of {listing(ahead)}"] if ahead else []
    rivals += [f"not clearly ahead of {listing(close, 'or')}"] if close else []
    rest = f"; it is {', but '.join(rivals)}" if rivals else ""
    return f"Over {results.seeds} seeds {lead}{rest}."


def _lead(comparison: Comparison, other: str, form: Callable[[float], str]) -> str:
    assert comparison.interval
    if not any(comparison.interval):
        return f"exactly level with {other}"
    if not comparison.significant:
        bounds = span(comparison.interval, form)
        return f"not clearly different from {other} (95% interval of the difference: {bounds})"
    side, (low, high) = "above" if comparison.difference > 0 else "below", sorted(np.abs(comparison.interval))
    if form(low) == form(high):
        return f"{side} {other} by {form(low)}, with a 95% interval narrower than that rounding"
    return f"{side} {other} by {span((low, high), form)} (95% interval)"


def _return_worries(results: Results, ranked: list[str]) -> list[str]:
    best, worries = ranked[0], []
    if results.scores("expert") and results.score("expert") <= results.score("random"):
        worries.append("The expert is no better than random, so to be like it is not to be good.")
    if not results.has_successes and (failing := [name for name in ranked if results.failed(name)]):
        first, *rest = sorted(failing, key=lambda name: (name != best, -(results.failed(name) or 0)))
        shares = [f"{subject(first)} fails in {percent(results.failed(first))} of its episodes"]
        worries.append(listing(shares + [f"{phrase(n)} in {percent(results.failed(n))}" for n in rest]) + ".")
    needs = {name: (results.runs[name][0].training or {}).get("needs", ()) for name in ranked}
    imitators = [name for name in ranked if needs[name] and "rewards" not in needs[name]]
    if imitators and _format_scores(results, imitators[0]) != _format_scores(results, best):
        rate, score = _format_scores(results, imitators[0])
        score = f"{rate} success and a return of {score}" if results.has_successes else score
        worries.append(
            f"{subject(best)} learned from the true reward; without it the best is {phrase(imitators[0])}, at {score}."
        )
    return worries


def agreement_verdict(results: Results) -> Verdict:
    """For a log without a simulator."""
    caveat = "There is no simulator, so no return was measured: agreement with the log is not performance."
    worries = data_findings(results, grave=True)
    if (demos := results.demonstrations) and (points := demos.get("log", {}).get("coverage")):
        worst = max(points, key=lambda point: point.get("lost", 0))
        if worst.get("lost", 0) > demos["steps"]:
            worries.insert(0, f"Most of the log is unused: {worst['name']} has no reading in {worst['lost']:,} rows.")
    if not (compared := [name for name in results.learners if results.values(name, "agreement")]):
        return Verdict(None, "No policy was held against held-out steps of the log.", caveat, worries)
    best = max(compared, key=lambda name: [results.mean(name, k) or 0 for k in ("agreement_on_changes", "agreement")])
    control = results.values(best, "repeat")[0]
    steps = f"{percent(results.mean(best, 'agreement'))} of the {results.values(best, 'steps')[0]:,} held-out steps"
    if "agreement" in control:
        steps += f", where merely repeating the last action matches {percent(control['agreement'])}"
    who = subject(best) + " follows the log best: it" * bool(compared[1:])
    if not (changes := control["changes"]):
        worries.append(
            "The held-out steps show no change of action, so they cannot tell whether it has learned when to act."
        )
        return Verdict(best, f"{who} matches {steps}.", caveat, worries)
    matched = round(results.mean(best, "changes_matched") or 0)
    likely = span(share_interval(matched, changes), lambda share: f"{share:.0%}")
    headline = (
        f"{who} matches {matched:,} of the {changes:,} held-out changes of action (95% interval {likely}), and {steps}."
    )
    if matched < changes / 2:
        worries.insert(0, "It misses most of the changes, so it has not learned when to act.")
    return Verdict(best, headline, caveat, worries)
