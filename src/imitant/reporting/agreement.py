"""How often each learner does what the held-out part of the demonstrations did."""

from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np

from imitant.core.interface import AGREEMENT_TOLERANCE
from imitant.reporting.canvas import colour, panels
from imitant.reporting.document import Document
from imitant.reporting.results import Json, Results
from imitant.reporting.wording import MISSING, label, percent

MOST_ACTIONS = 6
REPEAT = "Repeat the last action"
_KEYS = "agreement", "agreement_on_changes"
_COLUMNS = ["All steps", "Steps where the action changes"]


def agreements(results: Results) -> dict[str, list[Json]]:
    """The evaluations of each learner that has any agreement, and then the control's."""
    found = {n: [run.evaluation for run in results.runs[n]] for n in results.learners if results.values(n, _KEYS[0])}
    return found | ({REPEAT: results.values(next(iter(found)), "repeat")[:1]} if found else {})


def add_agreement_table(document: Document, evaluations: Mapping[str, Sequence[Json]]) -> None:
    rows = [
        [label(name), *map(_share_of, _means(seeds, _KEYS), (seeds[0]["steps"], seeds[0]["changes"]), strict=True)]
        for name, seeds in evaluations.items()
    ]
    document.table(
        "Agreement with held-out logged actions. Whole numbers must be equal, others within "
        f"{AGREEMENT_TOLERANCE:g} standard deviations of the logged actions.",
        ["Policy", *_COLUMNS],
        rows,
    )


def add_agreement_figure(document: Document, evaluations: Mapping[str, Sequence[Json]]) -> None:
    figure, grid = panels(2, height=1 + 0.3 * len(evaluations), sharey=True)
    shares = zip(*(_means(seeds, _KEYS) for seeds in evaluations.values()), strict=True)
    for axes, title, column in zip(grid, _COLUMNS, shares, strict=True):
        colours = [colour("random" if name == REPEAT else name) for name in evaluations]
        bars = axes.barh([label(name) for name in evaluations], [100 * (x or 0) for x in column], 0.6, color=colours)
        axes.bar_label(bars, list(map(percent, column)), padding=3)
        axes.set(xlim=(0, 118), xticks=range(0, 101, 25), xlabel=f"agreement on {title.lower()} (%)")
    grid[0].invert_yaxis()
    document.figure("A policy has learned when to act only if it agrees where the action changes.", figure)


def add_errors(document: Document, evaluations: Mapping[str, Sequence[Json]]) -> None:
    """A row for each action, with the policies side by side."""
    rows: dict[str, list[str]] = {}
    evaluations = {name: seeds for name, seeds in evaluations.items() if seeds[0].get("errors")}
    for seeds in evaluations.values():
        for errors in islice(zip(*(seed.get("errors", ()) for seed in seeds), strict=True), MOST_ACTIONS):
            name = errors[0]["action"] + (f" ({errors[0]['unit']})" if errors[0]["unit"] else "")
            means = _means(errors, ("mean", "on_changes"))
            rows.setdefault(name, []).extend(MISSING if mean is None else f"{mean:.2f}" for mean in means)
    if rows and {len(cells) for cells in rows.values()} == {2 * len(evaluations)}:
        document.table(
            "The mean distance from the logged action, in its own unit.",
            ["Action", *["All steps", "At changes"] * len(evaluations)],
            [[name, *cells] for name, cells in rows.items()],
            groups=[("", 1), *((label(name), 2) for name in evaluations)],
        )


def _means(seeds: Sequence[Json], keys: Sequence[str]) -> list[float | None]:
    return [float(np.mean(values)) if (values := [s[key] for s in seeds if key in s]) else None for key in keys]


def _share_of(share: float | None, total: int) -> str:
    return MISSING if share is None else f"{percent(share)} ({round(share * total):,} of {total:,})"
