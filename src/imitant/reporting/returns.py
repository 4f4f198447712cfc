"""The final evaluation in detail: over episodes, over seeds, and against the amount of data."""

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.ticker import NullLocator

from imitant.buildings.report import is_withheld
from imitant.reporting.canvas import colour, legend, panels
from imitant.reporting.criteria import Criterion
from imitant.reporting.document import Document
from imitant.reporting.results import Results
from imitant.reporting.statistics import FEWEST_SEEDS, interquartile_interval, interquartile_mean
from imitant.reporting.wording import fraction, label, number, percent, signed, span, subject

MOST_DOTS = 200


def episode_table(results: Results) -> pd.DataFrame:
    rows = [
        (name, run.seed, index, value, length)
        for name in results.scored
        if not results.values(name, "is_declared")
        for run in results.runs[name]
        for index, (value, length) in enumerate(zip(run.evaluation["returns"], run.evaluation["lengths"], strict=True))
    ]
    return pd.DataFrame(rows, columns=["method", "seed", "episode", "return", "length"])


def add_episodes(document: Document, results: Results, best: str | None) -> None:
    """The second thesis's table, for the policies that played more than one episode."""
    pooled = {str(name): rows["return"] for name, rows in episode_table(results).groupby("method", sort=False)}
    pooled = {name: values for name, values in pooled.items() if len(values) > len(results.runs[name])}
    if not pooled.keys() - {"random", "zero"}:
        return
    document.heading("Episodes of the final evaluation")
    spread = {"Mean": np.mean, "Median": np.median, "SD": pd.Series.std, "Min": np.min, "Max": np.max, "Range": np.ptp}
    columns = {"Policy": list(map(label, pooled))}
    columns |= {title: [number(float(of(values))) for values in pooled.values()] for title, of in spread.items()}
    is_stochastic = False in results.values("random", "deterministic")
    caption = f"Episode returns with {'sampled' if is_stochastic else 'deterministic'} actions"
    caption += ", pooled over seeds" * (results.seeds > 1) + "."
    if results.has_successes:
        columns["Success"] = [percent(results.get_success_rate(name)) for name in pooled]
        evaluations = (run.evaluation for runs in results.runs.values() for run in runs)
        if source := next((evaluation for evaluation in evaluations if "success_key" in evaluation), None):
            step = "its last" if source["success_step"] == "last" else "any"
            caption += f" An episode is a success if the environment reports {source['success_key']} at {step} step."
    elif (threshold := results.mean("random", "success_threshold")) is not None:
        columns["Success"] = [percent((values >= threshold).mean()) for values in pooled.values()]
        whose = "" if threshold == results.failure_threshold else ", as the environment defines it"
        caption += f" A success is a return of at least {number(threshold)}{whose}."
    if results.normalised("random"):
        columns["Normalised"] = [fraction(float(np.mean(results.normalised(name)))) for name in pooled]
        caption += " The normalised score runs from random (0) to the expert (1)."
    document.table(caption, list(columns), zip(*columns.values(), strict=True))
    # A random policy would squeeze every other distribution into a line.
    shown = {name: values for name, values in pooled.items() if name != "random"}
    if np.ptp(np.concatenate(list(shown.values()))):
        _add_distributions(document, shown)
    if best and (frames := results.runs[best][0].frames):
        document.figure(f"{subject(best)} in the first episode, from start to end.", frames)


def _add_distributions(document: Document, returns: dict[str, pd.Series]) -> None:
    figure, [axes] = panels(height=0.55 + 0.22 * len(returns))
    axes.boxplot(
        list(returns.values()), orientation="horizontal", tick_labels=[label(name) for name in returns],
        showfliers=False, whis=(0, 100), widths=0.6, medianprops={"color": "black"},
    )  # fmt: skip
    for row, (name, values) in enumerate(returns.items(), start=1):
        dots = values.iloc[:: len(values) // MOST_DOTS + 1]
        heights = row + np.random.default_rng(0).uniform(-0.2, 0.2, len(dots))
        axes.plot(dots, heights, ".", color=colour(name), alpha=0.5, markersize=3)
    axes.invert_yaxis()
    axes.set_xlabel("episode return")
    document.figure("The distribution of returns: episodes, quartiles and range.", figure)


def add_seeds(document: Document, results: Results, criterion: Criterion) -> None:
    scores = {name: results.scores(name) for name in results.learners if len(results.scores(name)) >= FEWEST_SEEDS}
    scores = {name: values for name, values in scores.items() if not is_withheld(results, name)}
    if not scores:
        return
    document.heading("Over seeds")
    rows = [
        [
            label(name),
            *map(number, (min(values), max(values), float(interquartile_mean(values)))),
            span(interquartile_interval(results.get_return_sample(name))),
        ]
        for name, values in scores.items()
    ]
    caption = "The return of each seed. The interval covers the seeds and the episodes."
    caption += " All seeds share one set of demonstrations." * bool(results.demonstrations)
    document.table(caption, ["Method", "Worst seed", "Best seed", "Interquartile mean", "95% interval"], rows)
    if pairs := {(a, b): criterion.compare(results, a, b) for a, b in combinations(scores, 2)}:
        document.table(
            f"{criterion.meaning} The verdict is a t-test at 5% over seeds and episodes, for each pair alone.",
            ["First, second", "Difference", "95% interval", "P(first is ahead)", "Verdict"],
            [
                [
                    f"{label(a)}, {label(b)}",
                    signed(criterion.form(c.difference)),
                    span(c.interval, criterion.form),
                    percent(c.probability),
                    criterion.judge(results, a, b),
                ]
                for (a, b), c in pairs.items()
            ],
        )


def add_data_efficiency(document: Document, results: Results) -> None:
    if not results.data_efficiency:
        return
    document.heading("How much data is needed")
    units = list(dict.fromkeys(curves[0]["unit"] for curves in results.data_efficiency.values()))
    figure, grid = panels(len(units), height=2.0, sharey=True)
    for axes, unit in zip(grid, units, strict=True):
        ticks = set()
        for name, curves in results.data_efficiency.items():
            if curves[0]["unit"] == unit:
                sizes, returns = curves[0]["sizes"], np.array([curve["returns"] for curve in curves])
                axes.plot(sizes, returns.mean(axis=0), "o-", color=colour(name), label=label(name))
                axes.fill_between(sizes, returns.min(axis=0), returns.max(axis=0), color=colour(name), alpha=0.15, lw=0)
                ticks |= set(sizes)
        for name in ("expert", "random"):
            for score in results.scores(name):
                axes.axhline(score, color=colour(name), linestyle=":", label=label(name))
        axes.set(xscale="log", xlabel=f"{unit} trained on")
        axes.set_xticks(sorted(ticks), map(str, sorted(ticks)))
        axes.xaxis.set_minor_locator(NullLocator())
    grid[0].set_ylabel("return")
    document.figure("Score against the amount of data: the mean over seeds, and their range.", legend(figure))
