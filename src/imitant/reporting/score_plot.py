"""Policies on one axis, whose scale is set by those that are close to each other."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from imitant.reporting.canvas import colour, scatter_offsets
from imitant.reporting.statistics import FEWEST_SEEDS, interval
from imitant.reporting.wording import label, number

FAR = 4.0
"""A policy is off the scale if it is this many times as far from the rest as they are from each other."""
NEAR = 0.01
"""It never is if it lies within this share of the whole range from them."""


def on_scale(means: Mapping[str, float], kept: Collection[str], finest: float = 0.0) -> list[str]:
    """The policies that are left when the far ones are dropped, one by one. `kept` never are, and nor is any
    for the sake of differences up to `finest`."""
    names = sorted(means, key=means.__getitem__)
    near = NEAR * (means[names[-1]] - means[names[0]])
    while len(names) > 2:
        for far, rest in ((names[0], names[1:]), (names[-1], names[:-1])):
            low, high = means[rest[0]], means[rest[-1]]
            gap = max(low - means[far], means[far] - high)
            if far not in kept and gap > near and gap > FAR * (high - low) > FAR * finest:
                names = rest
                break
        else:
            break
    return names


def score_plot(
    axes: Axes,
    scores: Mapping[str, Sequence[float]],
    kept: Sequence[str] = (),
    form: Callable[[float], str] = number,
    intervals: Mapping[str, Sequence[float]] | None = None,
    finest: float = 0.0,
) -> None:
    """A dot for each seed, over its interval. The first of `kept` is the yardstick, and gets a line."""
    means = {name: float(np.mean(values)) for name, values in scores.items()}
    bars = {name: interval(values) or () for name, values in scores.items()} | dict(intervals or {})
    shown = on_scale(means, kept, finest)
    extent = [value for name in shown for value in (*scores[name], *bars[name])]
    low, high = min(extent), max(extent)
    room = (high - low if high - low > finest else 4 * finest) or abs(high) / 10 or 1.0
    far = [means[name] for name in scores if name not in shown]
    low, high = min(low, (low + high - room) / 2), max(high, (low + high + room) / 2)
    left = low - room * (0.4 if min(far, default=low) < low else 0.1)
    right = high + room * (0.4 if max(far, default=high) > high else 0.1)
    for row, (name, values) in enumerate(scores.items()):
        ink = colour(name)
        if name in shown:
            axes.plot(bars[name], [row] * len(bars[name]), color=ink, linewidth=7, alpha=0.3, solid_capstyle="butt")
            size = 6.5 if len(values) == 1 else 4
            axes.plot(values, row + scatter_offsets(len(values), 0.15), "o", color=ink, markersize=size)
        else:
            edge, marker, shift, side = (left, "<", 10, "left") if means[name] < low else (right, ">", -10, "right")
            edge += np.sign(shift) * 0.025 * (right - left)
            axes.plot(edge, row, marker, color=ink, markersize=6)
            place = {"xytext": (0.7 * shift, 0), "textcoords": "offset points", "ha": side, "va": "center"}
            axes.annotate(form(means[name]), (edge, row), **place)  # type: ignore[arg-type]
    if kept and kept[0] in means:
        axes.axvline(means[kept[0]], color=colour(kept[0]), linestyle=":", linewidth=0.9)
    axes.set(xlim=(left, right), ylim=(len(scores) - 0.5, -0.5))
    axes.set_yticks(range(len(scores)), map(label, scores))


def plot_success_rates(
    axes: Axes, rates: Mapping[str, Sequence[float]], intervals: Mapping[str, Sequence[float]], reference: str
) -> None:
    """Draw a dot per seed over its interval, from 0 to 100%. A policy without rates gets an empty row."""
    for row, (name, values) in enumerate(rates.items()):
        bar, ink = np.multiply(intervals.get(name, ()), 100), colour(name)
        axes.plot(bar, [row] * len(bar), color=ink, linewidth=7, alpha=0.3, solid_capstyle="butt")
        if len(values):
            rows, size = row + scatter_offsets(len(values), 0.15), 6.5 if len(values) == 1 else 4
            axes.plot(np.multiply(values, 100), rows, "o", color=ink, markersize=size)
    if len(rates.get(reference, ())):
        axes.axvline(100 * float(np.mean(rates[reference])), color=colour(reference), linestyle=":", linewidth=0.9)
    axes.set(xlim=(-4, 104), ylim=(len(rates) - 0.5, -0.5), xlabel="success rate (%)")
    axes.set_yticks(range(len(rates)), map(label, rates))


def marks_in_words(figure: Figure, seeds: int, bar: str = "") -> str:
    """For the caption of a figure with score plots. `bar` says what the bars are, if not those of the seeds."""
    bar = bar or "the 95% interval of the mean" * (seeds >= FEWEST_SEEDS)
    arrows = any(line.get_marker() in ("<", ">") for axes in figure.axes for line in axes.lines)
    parts = [" Each dot is a seed." * (seeds > 1), f" A bar is {bar}." * bool(bar)]
    return "".join(parts) + " An arrow marks a policy that is off the scale." * arrows
