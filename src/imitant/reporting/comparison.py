"""One PDF for several experiments: what was changed, and what difference it made."""

import json
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from imitant.buildings.report_comparison import VIOLATION_LABELS
from imitant.core.progress import counted
from imitant.reporting.canvas import colour, legend, panels
from imitant.reporting.changes import COST, RETURN, SUCCESS, Change, find_changes
from imitant.reporting.comparability import find_evaluation_differences, has_costs
from imitant.reporting.document import Document
from imitant.reporting.score_plot import marks_in_words, score_plot
from imitant.reporting.statistics import FEWEST_SEEDS, MIN_EPISODES, compute_rate_interval, interval
from imitant.reporting.summary import Digests
from imitant.reporting.wording import MISSING, amount, label, listing, number, percent, phrase, signed, span

_NOT_METHODS = ("study.", "tasks.", "demos.", "q_tables.", "evaluation.")
LINES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (1, 3)))
MOST_PANELS = 9
HARMS: dict[str, tuple[str, Callable[[float], str], float]] = {
    "failure_rate": ("failed episodes", percent, 0.01),
    "unmet_hours": ("unmet hours", amount, 1.0),
    "unmet_hours_without_people": ("unmet hours without people", amount, 1.0),
    "peak_kw": ("peak kW", amount, 0.0),
}
"""What a better score can hide: its name, how to print it, and the least rise that is worth a sentence."""


def write_comparison(experiments: Mapping[str, tuple[dict[str, Any], Digests]], path: Path) -> str:
    """Each experiment has its parameters and its tasks' digests. The first is the baseline. Return the verdict."""
    baseline, *others = experiments
    changes: list[Change] = []
    mismatches, shared_digests = [], []
    for name in others:
        for task, after in experiments[name][1].items():
            if before := experiments[baseline][1].get(task):
                shared_digests.append(after)
                if differences := find_evaluation_differences(task, before, after):
                    mismatches.append(
                        f"There is no verdict on {task} in {name}: its evaluation differs from that of {baseline} in "
                        f"{listing(differences)}."
                    )
                changes += find_changes(task, (baseline, name), (before, after), is_comparable=not differences)
    if comparable := [change for change in changes if change.is_comparable]:
        sentences = [*_describe_main_change(comparable), *_describe_harms(comparable)[:1], *mismatches]
    else:
        sentences = mismatches or [_describe_no_change(shared_digests)]
    document = Document("Comparison", f"{counted(len(others), 'experiment')} against {baseline}")
    document.verdict(verdict := " ".join(sentences))
    for metric in SUCCESS, RETURN, COST:
        if rows := [change for change in changes if change.metric is metric]:
            _add_table(document, rows, baseline)
    if plotted := [change for change in changes if not change.is_withheld]:
        _add_figure(document, plotted, baseline)
    _add_parameters(document, {name: _flatten(parameters) for name, (parameters, _) in experiments.items()})
    methods = {
        name: {(task, method): found for task, d in digests.items() for method, found in d["methods"].items()}
        for name, (_, digests) in experiments.items()
    }
    _add_curves(document, methods)
    document.save(path)
    return verdict


def _describe_no_change(digests: Sequence[dict[str, Any]]) -> str:
    kinds = {has_costs(digest) for digest in digests}
    metrics = ["score"] * (kinds != {True}) + ["cost", "peak", "count of unmet hours"] * (True in kinds)
    return f"No {listing(metrics, 'or')} that the experiments share has changed."


def _describe_main_change(changes: Sequence[Change]) -> list[str]:
    def get_priority(change: Change) -> tuple[bool, bool, bool, float]:
        size = abs(change.samples[1].mean - change.samples[0].mean) / (max(abs(s.mean) for s in change.samples) or 1)
        return not change.is_control, change.comparison.significant, change.metric is SUCCESS, size

    change = max(changes, key=get_priority)
    result, who = change.comparison, f"In {change.experiment}, {phrase(change.method)} on {change.task}"
    if change.is_withheld:
        return [f"{who} changed, but the log supports no figure for its cost."]
    before, after = (sample.mean for sample in change.samples)
    direction = "more" if after >= before else "less"
    if change.metric is SUCCESS:
        text = f"{who} succeeds in {percent(after)} of episodes, against {percent(before)}"
    elif change.metric is COST:
        hours = [amount(metrics.get("unmet_hours")) for metrics in change.metrics]
        size = f"{percent(abs(result.difference))} {direction}" if result.difference else "the same"
        text = f"{who} costs {size}, with {hours[1]} unmet hours against {hours[0]}"
    else:
        text = f"{who} scores {number(abs(after - before))} {direction}"
    text += f", the {'clearest' if result.significant else 'largest'} of {len(changes)} changes" * (len(changes) > 1)
    if result.interval:
        of_saving = " of the saving:" * (change.metric is COST)
        bounds = span(result.interval, change.metric.format_difference)
        return [f"{text}: {change.verdict} (95% interval{of_saving} {bounds})."]
    if change.obstacle:
        return [f"{text}.", f"There is no verdict: {change.obstacle}."]
    if result.lacks_episodes:
        return [f"{text}.", f"That may be chance; a verdict takes {MIN_EPISODES} episodes."]
    seeds = counted(min(len(sample.scores) for sample in change.samples), "seed")
    return [f"{text}.", f"With {seeds} a side that may be chance; a verdict takes {FEWEST_SEEDS}."]


def _describe_harms(changes: Sequence[Change]) -> list[str]:
    sentences = []
    for change in changes:
        for key, (words, form, margin) in HARMS.items():
            before, after = (metrics.get(key) for metrics in change.metrics)
            if before is None or after is None or change.is_control or change.obstacle:
                continue
            if after > 1.05 * before + margin:
                rise = f"rise from {form(before)} to {form(after)}"
                sentences.append(
                    f"In {change.experiment}, the {words} of {phrase(change.method)} on {change.task} {rise}."
                )
    return sentences


def _add_table(document: Document, changes: Sequence[Change], baseline: str) -> None:
    """All of `changes` have the same metric."""
    metric, results = changes[0].metric, [change.comparison for change in changes]
    columns = {
        "Experiment": [f"{change.experiment}: {change.task}, {label(change.method)}" for change in changes],
        metric.title: [
            MISSING if c.is_withheld else " → ".join(metric.format_value(s.mean) for s in c.samples) for c in changes
        ],
        "Saving" if metric is COST else "Difference": [
            MISSING if c.is_withheld else signed(metric.format_difference(c.comparison.difference)) for c in changes
        ],
    }
    caption = f"Changes in {metric.title.lower()}, from {baseline} to the experiment."
    if any(result.interval for result in results):
        columns["95% interval"] = [span(result.interval, metric.format_difference) for result in results]
        columns["P(cheaper)" if metric is COST else "P(better)"] = [percent(result.probability) for result in results]
        caption += " An interval covers the seeds and the episodes, for each row alone."
    if any(result.interval for result in results) or any(change.obstacle for change in changes):
        columns["Verdict"] = [change.verdict for change in changes]
    for key, (words, form, _) in HARMS.items():
        pairs: list[list[Any]] = [[metrics.get(key) for metrics in change.metrics] for change in changes]
        if (
            (key in VIOLATION_LABELS) == (metric is COST)
            and metric is not SUCCESS
            and any(None not in pair and any(pair) for pair in pairs)
        ):
            columns[words[0].upper() + words[1:]] = ["" if None in p else " → ".join(map(form, p)) for p in pairs]
    document.table(caption, list(columns), zip(*columns.values(), strict=True))


def _add_figure(document: Document, changes: Sequence[Change], baseline: str) -> None:
    groups: dict[tuple[str, str, str], list[Change]] = {}
    for change in sorted(changes, key=lambda change: change.is_control):
        groups.setdefault((change.task, change.method, change.metric.title), []).append(change)
    shown = list(islice(groups.values(), MOST_PANELS))
    figure, grid = panels(len(shown), height=1.15 + 0.25 * max(map(len, shown)))
    has_bars = False
    for axes, group in zip(grid, shown, strict=True):
        samples = {baseline: group[0].samples[0]} | {change.experiment: change.samples[1] for change in group}
        bars = {n: compute_rate_interval(s) if s.is_rate else interval(s) or () for n, s in samples.items()}
        has_bars |= any(bars.values())
        score_plot(axes, {name: list(sample.scores) for name, sample in samples.items()}, list(samples), intervals=bars)
        axes.set_yticks(range(len(samples)), list(samples))
        axes.set(title=f"{group[0].task}, {label(group[0].method)}", xlabel=group[0].metric.title.lower())
        axes.locator_params("x", nbins=3)
    seeds = max(len(sample.scores) for change in changes for sample in change.samples)
    marks = marks_in_words(figure, seeds, "the 95% interval of the mean" * has_bars)
    document.figure(f"The dotted line marks {baseline}.{marks}", figure)


def _flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= _flatten(value, f"{prefix}{key}.")
        elif value is not None:
            flat[f"{prefix}{key}"] = json.dumps(value, ensure_ascii=False, default=str)
    return flat


def _add_parameters(document: Document, parameters: Mapping[str, dict[str, str]]) -> None:
    # A method that only one side ran is named under `study`, and its settings differ from nothing.
    sections = [
        {".".join(key.split(".")[:2]) for key in values if not key.startswith(_NOT_METHODS)}
        for values in parameters.values()
    ]
    unshared = tuple(f"{section}." for section in set.union(*sections) - set.intersection(*sections))
    keys = sorted({key for values in parameters.values() for key in values if not key.startswith(unshared)})
    rows = [[key, *(values.get(key, MISSING) for values in parameters.values())] for key in keys]
    if rows := [row for row in rows if len(set(row[1:])) > 1]:
        document.table("Parameters that differ.", ["Parameter", *parameters], rows, prose=True)
    else:
        document.paragraph("The parameters are the same, so any difference comes from the code or the data.")


def _add_curves(document: Document, methods: Mapping[str, dict[tuple[str, str], Any]]) -> None:
    curves: dict[tuple[str, str], dict[str, Any]] = {}
    for name, found in methods.items():
        for key, method in found.items():
            if "curve" in method:
                curves.setdefault(key, {})[name] = method["curve"]
    changed = [
        key for key, found in curves.items() if len(found) < len(methods) or len(set(map(str, found.values()))) > 1
    ]
    styles = dict(zip(methods, cycle(LINES), strict=False))
    for first in range(0, len(changed), 6):
        figure, grid = panels(len(changed[first : first + 6]), height=2.0, across=2)
        for name, style in styles.items():
            grid[0].plot([], [], color="black", linestyle=style, label=name)
        for axes, (task, method) in zip(grid, changed[first:], strict=False):
            for name, curve in curves[task, method].items():
                axes.plot(*curve, color=colour(method), linestyle=styles[name])
            axes.set(title=f"{task}, {label(method)}", xlabel="epoch (% of the budget)", ylabel="return")
        document.figure("Periodic evaluations that changed, averaged over seeds.", legend(figure))
