"""How training went, by the protocols of the two theses, with the methods side by side."""

from collections.abc import Mapping, Sequence
from itertools import batched

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from imitant.reporting.canvas import colour, count_axis, legend, mean_history, panels, scatter_offsets, seed_curves
from imitant.reporting.document import Document
from imitant.reporting.results import Json, Results, Run
from imitant.reporting.wording import amount, label, number

TABLE_COLUMNS = {
    "discriminator_loss": "D loss",
    "generator_loss": "G loss",
    "loss": "Loss",
    "evaluation_return": "Return",
}
METHODS_IN_A_TABLE = 6
DIAGNOSTICS = {
    "loss": {"loss": "training data", "held_out_loss": "held-out real data", "generated_loss": "generated data"},
    "accuracy": {"held_out_accuracy": "held-out real data", "generated_accuracy": "generated data"},
    "agreement": {"agreement": "held-out real data"},
}
_SERIES_COLOURS = {"training data": "#555555", "held-out real data": "#117733", "generated data": "#CC6677"}

type Histories = Mapping[str, Sequence[pd.DataFrame]]


def add_training(document: Document, results: Results, sample: str = "episodes") -> None:
    """`sample` is what a periodic evaluation plays."""
    histories = {name: [run.history for run in runs] for name, runs in results.trained.items()}
    if not histories:
        return
    document.heading("Training")
    over = f" Tables and lines are means over {results.seeds} seeds." if results.seeds > 1 else ""
    document.paragraph(f"An epoch is 1% of a training's budget.{over}")
    means = {name: mean_history(group) for name, group in histories.items()}
    for names in batched(means, METHODS_IN_A_TABLE, strict=False):
        _add_epochs(document, {results.title(name): means[name] for name in names})
    _add_evaluations(document, results.trained, sample)
    _add_diagnostics(document, histories)
    _add_effort(document, histories)


def _add_epochs(document: Document, histories: Mapping[str, pd.DataFrame]) -> None:
    groups, header, columns = [("", 1)], ["Epoch"], [[*map(str, range(0, 101, 10)), "Steps", "Seconds"]]
    for title, history in histories.items():
        tenths = history.groupby(history["epoch"] // 10).head(1)
        tenths = tenths.set_index(tenths["epoch"] // 10).reindex(range(11))
        keys, last = [key for key in TABLE_COLUMNS if key in history], history.iloc[-1]
        cells = [["" if pd.isna(value) else number(value) for value in tenths[key]] for key in keys] or [[""] * 11]
        columns += [[*column, "", ""] for column in cells[:-1]]
        columns.append([*cells[-1], f"{last['steps']:,.0f}", amount(last["seconds"])])
        header += [TABLE_COLUMNS[key] for key in keys] or [""]
        groups.append((title, len(cells)))
    legends = {
        "D loss": " D is the discriminator and G the generator.",
        "Return": " The return is that of the periodic evaluation.",
    }
    caption = "Every ten epochs, and the environment steps and time of the whole training."
    caption += "".join(text for title, text in legends.items() if title in header)
    document.table(caption, header, zip(*columns, strict=True), groups=groups, strong=[10])


def _add_evaluations(document: Document, trained: Mapping[str, list[Run]], sample: str) -> None:
    if not (evaluated := {name: runs for name, runs in trained.items() if _periodic(runs[0])}):
        return
    figure, grid = panels(len(evaluated), height=1.5, across=5, sharey=True)
    for axes, (name, runs) in zip(grid, evaluated.items(), strict=True):
        _plot_evaluations(axes, name, runs)
    means = [np.mean(row["returns"]) for runs in evaluated.values() for run in runs for row in _periodic(run)]
    if room := 0.15 * np.ptp(means):
        grid[0].set_ylim(max(min(means) - room, grid[0].get_ylim()[0]), max(means) + room)
    grid[0].set_ylabel("return")
    document.figure(f"The periodic evaluations: their {sample} as dots, and their mean as a line.", figure)


def _periodic(run: Run) -> list[Json]:
    return list((run.training or {})["evaluations"])


def _plot_evaluations(axes: Axes, name: str, runs: list[Run]) -> None:
    epochs, returns = [], []
    for run in runs:
        for evaluation in _periodic(run):
            returns += (shown := evaluation["returns"][: max(3, 100 // len(runs))])
            epochs += list(evaluation["epoch"] + scatter_offsets(len(shown), 2))
    axes.plot(epochs, returns, ".", color=colour(name), alpha=0.35, markersize=2.5)
    seed_curves(axes, [run.history for run in runs], "epoch", "evaluation_return", color=colour(name))
    axes.set(title=label(name), xlabel="epoch", xticks=(0, 50, 100))


def _add_diagnostics(document: Document, histories: Histories) -> None:
    plots = [
        (name, title, series)
        for title, series in DIAGNOSTICS.items()
        for name, group in histories.items()
        if any(key in group[0] for key in series)
    ]
    if not plots:
        return
    figure, grid = panels(len(plots), height=1.6 if len(plots) <= 4 else 1.35, across=3 if len(plots) in (5, 6) else 4)
    for axes, (name, title, series) in zip(grid, plots, strict=True):
        for key, text in series.items():
            seed_curves(axes, histories[name], "epoch", key, color=_SERIES_COLOURS[text], label=text, linewidth=1)
        adversarial = title != "agreement" and "generated_loss" in histories[name][0]
        axes.set(title=f"{label(name)}: {'D ' * adversarial}{title}", xticks=(0, 50, 100))
    document.figure("Losses and their diagnostics, against the epoch.", legend(figure))


def _add_effort(document: Document, histories: Histories) -> None:
    wanted = [
        ("steps", "episode_return", "environment steps", "training episode return"),
        ("steps", "episode_length", "environment steps", "training episode length"),
        ("seconds", "steps", "wall time (s)", "environment steps"),
    ]
    stepping = {name: group for name, group in histories.items() if group[0]["steps"].any()}
    if not (plots := [plot for plot in wanted if any(plot[1] in group[0] for group in stepping.values())]):
        return
    figure, grid = panels(len(plots), height=1.8)
    for axes, (x, y, x_label, y_label) in zip(grid, plots, strict=True):
        for name, group in stepping.items():
            seed_curves(axes, group, x, y, color=colour(name), label=label(name))
        axes.set(xlabel=x_label, title=y_label)
        count_axis(axes, "x" if x == "steps" else "y")
    document.figure("Training episodes include exploration. Wall time leaves out the evaluations.", legend(figure))
