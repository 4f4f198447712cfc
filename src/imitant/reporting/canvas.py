"""The look that every figure shares, and each method's one colour."""

import zlib
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from imitant.reporting.fonts import find_font_fallback

WIDTH = 6.6
LEGEND_ROW_HEIGHT = 0.17
"""In inches."""

# Okabe and Ito's palette, then Paul Tol's muted one: both survive colour blindness.
_COLOURS = {
    "expert": "#000000",
    "random": "#999999",
    "zero": "#665544",
    "bc": "#E69F00",
    "gail": "#0072B2",
    "hql": "#009E73",
    "ppo": "#D55E00",
    "dqn": "#56B4E9",
    "diffuser": "#CC79A7",
    "schedule": "#44AA99",
    "timeclock": "#332288",
    "rule": "#882255",
    "constant": "#999933",
}
SPARE_COLOURS = ("#AA4499", "#117733", "#CC6677", "#88CCEE", "#DDCC77")

matplotlib.rcParams.update(
    {
        "font.family": "STIXGeneral",
        "font.size": 8.5,
        "axes.titlesize": 8.5,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.useoffset": False,
        "axes.formatter.limits": (-5, 8),
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#EBEBEB",
        "legend.frameon": False,
        "lines.linewidth": 1.3,
        "lines.markersize": 4,
        "figure.constrained_layout.wspace": 0.05,
        "text.parse_math": False,
    }
)


def colour(name: str) -> str:
    return _COLOURS.get(name) or SPARE_COLOURS[zlib.crc32(name.encode()) % len(SPARE_COLOURS)]


def panels(count: int = 1, height: float = 2.2, across: int = 3, **options: Any) -> tuple[Figure, list[Axes]]:
    """A page-wide figure; `height` is that of one row of panels, in inches."""
    columns = min(count, across)
    rows = -(-count // columns)
    figure = Figure((WIDTH, height * rows), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for unused in grid[count:]:
        unused.remove()
    for axes in grid[:count]:
        axes.xaxis.set_major_locator(MaxNLocator(5))
    return figure, grid[:count]


def legend(figure: Figure) -> Figure:
    """One legend above the panels, where it covers no data."""
    entries = {
        text: handle for axes in figure.axes for handle, text in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        fallback = find_font_fallback(entries)
        lengths = [len(fallback.escape_missing(text)) + 8 for text in entries]
        columns = max(1, min(6, 110 * len(entries) // sum(lengths)))
        if fallback.missing_characters:
            # Escapes make the lengths very unequal, so the longest label decides, and each extra row adds height.
            columns = max(1, min(6, 110 // max(lengths)))
            figure.set_figheight(figure.get_figheight() + LEGEND_ROW_HEIGHT * ((len(entries) - 1) // columns))
        figure.legend(entries.values(), entries, loc="outside upper center", ncols=columns)
    return figure


def count_axis(axes: Axes, name: str = "x") -> None:
    getattr(axes, f"{name}axis").set_major_formatter(EngFormatter(sep=""))


def seed_curves(axes: Axes, histories: Sequence[pd.DataFrame], x: str, y: str, **style: object) -> None:
    """The mean over seeds at each epoch, over a faint line for each seed."""
    usable = [history.dropna(subset=y) for history in histories if y in history]
    if not usable:
        return
    for history in usable if len(usable) > 1 else ():
        axes.plot(history[x], history[y], color=style.get("color"), alpha=0.2, linewidth=0.6)
    mean = mean_history(usable)
    axes.plot(mean[x], mean[y], **style)  # type: ignore[arg-type]


def mean_history(histories: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Seeds can log at slightly different epochs, so each is interpolated to the first one's."""
    epochs = histories[0]["epoch"].to_numpy()

    def aligned(history: pd.DataFrame, column: str) -> np.ndarray:
        known = history.dropna(subset=column)
        return np.asarray(np.interp(epochs, known["epoch"], known[column]))

    means = {
        column: np.where(
            first.isna(), np.nan, np.mean([aligned(h, column) for h in histories if _has(h, column)], axis=0)
        )
        for column, first in histories[0].items()
        if first.notna().any()
    }
    return pd.DataFrame(means)


def _has(history: pd.DataFrame, column: object) -> bool:
    return column in history and bool(history[column].notna().any())


def scatter_offsets(count: int, width: float) -> np.ndarray:
    """Sideways offsets that keep equal values from hiding each other."""
    return np.linspace(-width, width, count) if count > 1 else np.zeros(1)
