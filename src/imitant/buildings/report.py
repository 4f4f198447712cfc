"""Page one of a building's report, as an engineer reads it: money, energy, comfort, and what they assume."""

import calendar
import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from imitant.reporting.canvas import panels
from imitant.reporting.document import Document
from imitant.reporting.results import Json, Results
from imitant.reporting.score_plot import marks_in_words, score_plot
from imitant.reporting.statistics import FEWEST_SEEDS
from imitant.reporting.wording import MISSING, amount, number, percent, phrase, span

type Column = tuple[str, Callable[[float | None], str]]
"""Its title, and how to print a value."""

FUELS: dict[str, Column] = {
    "hvac_electricity_kwh": ("Electricity\n(kWh)", amount),
    "hvac_gas_kwh": ("Gas\n(kWh)", amount),
    "hvac_other_fuels_kwh": ("Other fuels\n(kWh)", amount),
}
HEADLINE: dict[str, Column] = {
    "cost": ("Cost", number),
    "saving": ("Saving", percent),
    **FUELS,
    "peak_kw": ("Peak\n(kW)", amount),
    "unmet_hours": ("Unmet\nhours", amount),
    "unmet_hours_without_people": ("Unmet, zones\nwithout people", amount),
    "saving_any_occupant": ("Saving, for\nany occupant", percent),
    "unmet_hours_any_occupant": ("Unmet, for\nany occupant", amount),
    "setpoint_changes_per_day": ("Set-point\nchanges a day", amount),
}
FURTHER: dict[str, Column] = {
    "occupied_degree_hours": ("Discomfort\n(K·h)", amount),
    "carbon_kg": ("HVAC\ncarbon (kg)", amount),
    "electricity_kwh": ("All electricity\n(kWh)", amount),
    "electricity_generated_kwh": ("Generated\n(kWh)", amount),
    "electricity_bought_kwh": ("Bought\n(kWh)", amount),
    "gas_kwh": ("All gas\n(kWh)", amount),
}
BUILDING_METRICS = (*HEADLINE, *FURTHER)
"""The figures of a building that go into metrics.json."""
WITHHELD_METRICS = ("cost", "saving", "saving_any_occupant", *FUELS, "peak_kw")
"""What a report omits for a policy with `no_saving_because`: from costs side by side, the saving would follow."""
FINEST_SAVING, FINEST_HOURS = 0.1, 5.0
"""The least differences, in percentage points and unmet hours, that a figure spreads over its width."""


def costed(results: Results) -> list[str]:
    return [name for name in results.runs if results.values(name, "cost")]


def is_building(results: Results) -> bool:
    return bool(costed(results))


def is_fitted(results: Results) -> bool:
    """Whether the building was fitted to a log, so that every figure is an estimate."""
    keys = "saving_interval", "no_saving_because", "fit_error_24h_kelvin"
    return any(results.values(name, key) for name in results.runs for key in keys)


def why_no_saving(results: Results) -> list[str]:
    """The sentences that say why the log of a fitted building cannot support a saving, if it cannot."""
    reasons = [reason for name in ("timeclock", "schedule") for reason in results.values(name, "no_saving_because")]
    return re.split(r"(?<=\.) ", reasons[0]) if reasons else []


def is_withheld(results: Results, name: str) -> bool:
    """Whether the log supports no cost or saving for this policy, or for any."""
    return bool(results.values(name, "no_saving_because") or why_no_saving(results))


def get_reported_metric(results: Results, name: str, key: str) -> float | None:
    return None if key in WITHHELD_METRICS and is_withheld(results, name) else results.mean(name, key)


def yardstick(results: Results) -> str:
    """The best simple control."""
    return next(name for name in ("timeclock", "schedule", *results.controls) if results.values(name, "cost"))


def facts(results: Results, name: str | None = None) -> Json:
    """The breakdown of a policy's first seed. What it says of the building is the same for all."""
    found: list[Json] = [*results.values(name or yardstick(results), "building"), {}]
    return found[0]


def saving_interval(results: Results, name: str) -> list[float] | None:
    pairs = results.values(name, "saving_interval")
    return np.mean(pairs, axis=0).tolist() if pairs and not is_withheld(results, name) else None


def date_in_words(month: int, day: int) -> str:
    return f"{day} {calendar.month_name[month]}"


def period_in_words(results: Results) -> str:
    days = facts(results).get("days")
    return "the period" if not days else "a year" if days in (365, 366) else f"{days} days" if days > 1 else "one day"


def add_building_overview(document: Document, results: Results, best: str | None) -> None:
    names, fitted = costed(results), is_fitted(results)
    columns = {"Policy": [results.title(name) for name in names]}
    for key, (title, form) in HEADLINE.items():
        values = [get_reported_metric(results, name, key) for name in names]
        is_optional = key in (*FUELS, "unmet_hours_without_people")
        if any(values if is_optional else (value is not None for value in values)):
            columns["Estimated\nsaving" if fitted and key == "saving" else title] = list(map(form, values))
        if key == "saving" and any(saving_interval(results, name) for name in names):
            pairs = (saving_interval(results, name) for name in names)
            columns["90% interval"] = [span(pair, percent) if pair and any(pair) else "" for pair in pairs]
    if facts(results).get("objective") == "sinergym":
        columns["Sinergym's\nreturn"] = [number(results.score(name)) for name in names]
    document.table(
        _write_overview_caption(results),
        list(columns),
        zip(*columns.values(), strict=True),
        strong=[names.index(best)] if best else [],
    )
    shown, kept = [name for name in names if name != "random"], [yardstick(results), best or ""]
    shown = [name for name in shown if not is_withheld(results, name)] or shown
    savings = {n: shares for n in shown if (shares := results.values(n, "saving")) and not is_withheld(results, n)}
    figure, grid = panels(1 + (len(savings) == len(shown)), height=1.1 + 0.25 * len(shown), sharey=True)
    if len(grid) > 1:
        plot_savings(grid[0], savings, kept, {n: pair for n in shown if (pair := saving_interval(results, n))})
    score_plot(
        grid[-1], {name: results.values(name, "unmet_hours") for name in shown}, kept, amount, finest=FINEST_HOURS
    )
    grid[-1].set_xlabel("unmet hours, fewer is better")
    grid[-1].set_xlim(left=max(grid[-1].get_xlim()[0], -0.05 * grid[-1].get_xlim()[1]))
    bar = "the saving's 90% interval" * (fitted and len(grid) > 1)
    if "episode_costs" in facts(results) and results.seeds >= FEWEST_SEEDS:
        bar = "the 95% interval over seeds, in these episodes of noisy weather"
    words = marks_in_words(figure, results.seeds, bar)
    document.figure(f"The dotted line marks {phrase(kept[0])}.{words}", figure)


def _write_overview_caption(results: Results) -> str:
    fitted = is_fitted(results)
    sentences = [f"{'Estimates from the fitted building' if fitted else 'Totals'} for {period_in_words(results)}."]
    if not why_no_saving(results):
        sentences.append(
            "Cost, kWh and peak are those of the log's meters, which may include loads other than HVAC."
            if fitted
            else "Cost and kWh are those of HVAC, and the peak is the whole building's."
        )
        sentences.append("The saving is against Schedule, the building as it is.")
    sentences.append("An hour is unmet if any occupied zone is over 0.5 K outside the comfort band.")
    if get_reported_metric(results, yardstick(results), "saving_any_occupant") is not None:
        sentences.append(
            "The saving for any occupant is what remains if the set-points also hold the band, with the timeclock's "
            "lead, while people are present below the threshold. The unmet hours beside it are without that correction."
        )
    return " ".join(sentences)


def plot_savings(
    axes: Axes, savings: Mapping[str, Sequence[float]], kept: Sequence[str], intervals: Mapping[str, Sequence[float]]
) -> None:
    points, bars = ({name: [100 * x for x in xs] for name, xs in side.items()} for side in (savings, intervals))
    score_plot(axes, points, kept, lambda value: percent(value / 100), bars, FINEST_SAVING)
    axes.set_xlabel("estimated saving (%)" if intervals else "saving (%)")


def add_building_summary(document: Document, digests: Mapping[str, Json]) -> None:
    """The rows of every building in the study's summary."""
    keys = ["cost", "saving", "peak_kw", "unmet_hours", "setpoint_changes_per_day"]
    all_metrics = [method["metrics"] for digest in digests.values() for method in digest["methods"].values()]
    if any("unmet_hours_any_occupant" in metrics for metrics in all_metrics):
        keys[-1:-1] = "saving_any_occupant", "unmet_hours_any_occupant"
    rows = []
    for task, digest in digests.items():
        for name, method in digest["methods"].items():
            if "cost" in (metrics := method["metrics"]) and name != "random":
                omitted = () if "saving" in metrics else WITHHELD_METRICS
                cells = [MISSING if key in omitted else HEADLINE[key][1](metrics.get(key)) for key in keys]
                if any(pair := metrics.get("saving_interval", ())):
                    cells[1] += f", an estimate ({span(pair, percent)})"
                rows.append([f"{task}, {method['title']}", *cells])
    if rows:
        header = ["Building and policy", *(HEADLINE[key][0] for key in keys)]
        caption = "HVAC cost, its saving against the building's own schedules, and comfort."
        if any("saving_interval" in metrics for metrics in all_metrics):
            caption += " An estimate is a share of the metered cost, which may include loads other than HVAC."
        document.table(caption, header, rows)
