"""The evidence behind a building's verdict: the sources of the saving, the worst zone, faults, and another climate."""

import calendar
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from imitant.buildings.report import FURTHER, costed, date_in_words, facts, is_fitted, is_withheld, yardstick
from imitant.buildings.report_fit import add_fit_errors
from imitant.buildings.report_verdict import FAULTS, stress_figure
from imitant.reporting.canvas import colour, legend, panels
from imitant.reporting.document import Document
from imitant.reporting.results import Results
from imitant.reporting.wording import amount, label, number, percent, phrase, signed, subject

MOST_ZONES = 5
BEST_HOURS = 6


def add_building_pages(document: Document, results: Results, best: str | None) -> None:
    """A section is left out if the building's evaluation does not have its figures."""
    names = [name for name in costed(results) if name != "random"]
    detailed = [name for name in dict.fromkeys([best, yardstick(results), "schedule"]) if name in names]
    found = facts(results)
    if is_fitted(results):
        add_fit_errors(document, results, detailed[0])
    estimated = [name for name in costed(results) if not is_withheld(results, name)]
    sources = [name for name in detailed if name in estimated]
    if "monthly" in found and "schedule" in sources[1:] and results.mean(sources[0], "saving"):
        _add_sources(document, results, sources[:-1])
    if "zones" in found:
        _add_zones(document, results, names, detailed[0])
    if found.get("weeks"):
        _add_weeks(document, results, detailed)
    if names := [name for name in names if name in estimated]:
        _add_faults(document, results, names)
        _add_climate(document, results, names)
        _add_further(document, results, estimated)


def _detail(results: Results, name: str, *path: str) -> Any:
    """A figure of the breakdown, averaged over seeds."""
    return np.mean([reduce(getitem, path, found) for found in results.values(name, "building")], axis=0)


def _add_sources(document: Document, results: Results, names: list[str]) -> None:
    document.heading(f"Where the {'estimated ' * is_fitted(results)}saving comes from")
    months = [calendar.month_name[month] for month in facts(results)["months"]]
    periods = [period for period in ("monthly", "hourly") if period in facts(results)]
    saved = {
        period: {n: _detail(results, "schedule", period, "cost") - _detail(results, n, period, "cost") for n in names}
        for period in periods
    }
    if (total := (by_month := saved["monthly"][names[0]]).sum()) > 0 and "hourly" in saved:
        windows = sum(np.roll(saved["hourly"][names[0]], -shift) for shift in range(BEST_HOURS))
        start, best, worst = int(np.argmax(windows)), int(by_month.argmax()), int(by_month.argmin())
        sentences = [
            f"{subject(names[0])} saves {'an estimated ' * is_fitted(results)}{amount(total)} in all.",
            f"Its best hours are {start:02}:00 to {(start + BEST_HOURS) % 24:02}:00, with {amount(np.max(windows))}.",
            f"Its best month is {months[best]}, with {amount(by_month[best])}." * (len(months) > 1),
            f"It loses most in {months[worst]}: {amount(-by_month[worst])}." * bool(by_month[worst] < -0.05 * total),
        ]
        document.paragraph(" ".join(filter(None, sentences)))
    figure, grid = panels(len(periods), height=2.0, width_ratios=[1, 1.4][: len(periods)])
    width = 0.8 / len(names)
    for axes, period in zip(grid, periods, strict=True):
        for index, (name, values) in enumerate(saved[period].items()):
            places = np.arange(len(values)) + 0.1 + (index + 0.5) * width
            axes.bar(places, values, width, color=colour(name), label=label(name))
        axes.axhline(0, color="black", linewidth=0.6)
        axes.grid(False, axis="x")
    grid[0].set_xticks(np.arange(len(months)) + 0.5, [month[: 1 if len(months) > 6 else 3] for month in months])
    grid[0].set(xlabel="month", ylabel="cost saved")
    for axes in grid[1:]:
        axes.set(xticks=range(0, 25, 3), xlim=(0, 24), xlabel="hour of the day")
    document.figure("The cost saved against the building's own schedules. Below zero is extra cost.", legend(figure))


def _add_zones(document: Document, results: Results, names: list[str], first: str) -> None:
    document.heading("Comfort, zone by zone")
    zones = list(facts(results)["zones"])
    unmet = {zone: {name: _detail(results, name, "zones", zone, "unmet_hours") for name in names} for zone in zones}
    ranked = sorted(zones, key=lambda zone: (-unmet[zone][first], -max(unmet[zone].values())))
    if not (worst := [zone for zone in ranked if any(unmet[zone].values())][:MOST_ZONES]):
        document.paragraph("No zone has an unmet hour under any of these controls.")
        return
    lead = f"The worst zone under {phrase(first)} is {worst[0]}. " if unmet[worst[0]][first] and zones[1:] else ""
    which = "each zone" if len(worst) == len(zones) else f"the worst {len(worst)} of {len(zones)} zones"
    rows = [[zone, *map(amount, unmet[zone].values())] for zone in worst]
    document.table(f"{lead}Unmet hours in {which}.", ["Zone", *map(label, names)], rows, strong=[0] * bool(lead))


def _add_weeks(document: Document, results: Results, names: list[str]) -> None:
    seasons = len(facts(results)["weeks"])
    figure, grid = panels(
        len(names) * seasons, height=1.05 + 0.5 / len(names), across=seasons, sharex="col", sharey=True
    )
    cells, felt = iter(grid), []
    for name in names:
        for column, week in enumerate(facts(results, name)["weeks"].values()):
            axes, days = next(cells), np.arange(len(week["temperature"])) / 24 / week["steps_per_hour"]
            low, high, heating, cooling = (np.array(week[key], float) for key in ("low", "high", "heating", "cooling"))
            # A zone that is only heated has a band without a top.
            high = np.where(np.isnan(high) & ~np.isnan(low), 99, high)
            axes.fill_between(days, low, high, step="post", color="#CFE5CF", label="comfort band", linewidth=0)
            axes.step(days, heating, where="post", color="#CC6677", linewidth=0.6, label="heating set-point")
            axes.step(days, cooling, where="post", color="#6699CC", linewidth=0.6, label="cooling set-point")
            axes.plot(days, week["temperature"], color="black", linewidth=0.9, label="zone temperature")
            axes.locator_params("x", integer=True, nbins=8)
            axes.margins(x=0)
            felt += [*week["temperature"], *(edge for edge in week["low"] + week["high"] if edge is not None)]
            axes.set_title(f"{label(name)}, {week['zone'][:40]}" * (column == 0), loc="left", fontsize=8, pad=2)
            if name == names[-1]:
                axes.set_xlabel(f"days from {date_in_words(*week['start'])}")
            if column == 0:
                axes.set_ylabel("°C")
    grid[0].set_ylim(min(felt) - 3, max(felt) + 3)
    seed = ", for the first seed" * (results.seeds > 1)
    weeks = " and a ".join(facts(results)["weeks"])
    document.figure(f"A {weeks} week in each policy's worst zone, or else the largest{seed}.", legend(figure))


def _add_faults(document: Document, results: Results, names: list[str]) -> None:
    tried = {
        name: [case for case in FAULTS if stress_figure(results, name, case, "cost") is not None] for name in names
    }
    if not (tried := {name: cases for name, cases in tried.items() if cases}):
        return
    cases, stress = next(iter(tried.values())), results.values(next(iter(tried)), "stress_tests")[0]
    rows = []
    for name in tried:
        (cost, hours), *faulty = (_stressed(results, name, case) for case in ("healthy", *cases))
        changes = [(signed(percent(c / cost - 1 if cost else None)), signed(amount(h - hours))) for c, h in faulty]
        rows.append([label(name), number(cost), amount(hours), *(cell for pair in changes for cell in pair)])
    document.heading("What a faulty sensor costs")
    meanings = {
        "failed_sensor": f"The failed sensor, in {stress['zone']}, reads NaN: the policy notices, and falls back.",
        "stuck_sensor": "The stuck one reads the middle of the comfort band, and is not noticed.",
        "dead_occupancy": "The dead occupancy signal says that nobody is there or coming, and is not noticed.",
    }
    document.table(
        f"Each fault lasts {_weeks_in_words(results)}. {' '.join(meanings[case] for case in cases)} Zone "
        "thermostats keep working throughout.",
        ["Policy", *["Cost", "Unmet hours"] * (1 + len(cases))],
        rows,
        groups=[("", 1), ("No fault", 2), *((case.replace("_", " ").capitalize(), 2) for case in cases)],
    )


def _stressed(results: Results, name: str, case: str) -> tuple[float, float]:
    return stress_figure(results, name, case, "cost") or 0.0, stress_figure(results, name, case, "unmet_hours") or 0.0


def _weeks_in_words(results: Results) -> str:
    return f"the {results.values(yardstick(results), 'stress_tests')[0]['days']} days drawn above"


def _add_climate(document: Document, results: Results, names: list[str]) -> None:
    found, cases = facts(results), ("healthy", "other_climate")
    weeks = [name for name in names if stress_figure(results, name, "other_climate", "cost") is not None]
    columns = {"return_noisy_weather": "Noisy weather", "return_other_climate": "Other climate"}
    columns = {key: title for key, title in columns.items() if results.values(names[0], key)}
    if weeks or columns:
        document.heading("In another climate")
    if weeks:
        rows = []
        for name in weeks:
            pairs = ((*_stressed(results, name, case), _stressed(results, "schedule", case)[0]) for case in cases)
            cells = [(number(cost), percent(1 - cost / own if own else None), amount(h)) for cost, h, own in pairs]
            rows.append([label(name), *cells[0], *cells[1]])
        plant = "sized for that climate" if found["resized"] else "as it was sized for its own"
        document.table(
            f"On {_weeks_in_words(results)}, not a whole year. The other weather is {found['other_weather']}, with "
            f"the plant {plant}. The task neither trains nor tunes on it.",
            ["Policy", *["Cost", "Saving", "Unmet hours"] * 2],
            rows,
            groups=[("", 1), ("Own weather", 3), ("Other climate", 3)],
        )
    if columns:
        columns = {"return_mean": "Own weather"} | columns
        document.table(
            "Returns over the whole period, on weather that no policy trained on.",
            ["Policy", *columns.values()],
            [[label(name), *(number(results.mean(name, key)) for key in columns)] for name in costed(results)],
        )


def _add_further(document: Document, results: Results, names: list[str]) -> None:
    found = facts(results)
    used = {key: column for key, column in FURTHER.items() if any(results.mean(name, key) for name in names)}
    caption = "Discomfort is the degree-hours outside the band, summed over the occupied zones."
    if "carbon_kg" in used and "carbon" in found:
        caption += f" Carbon assumes {found['carbon']}."
    if "electricity_bought_kwh" in used:
        caption += " The cost values HVAC electricity at the tariff, whether it was bought or generated on site."
    if found.get("objective") == "cost":
        used["return_mean"] = "Return", number
        penalties = "{} per m² for each degree-hour and {} per m² for each change".format(
            *map(np.format_float_positional, found["penalties"])
        )
        caption += f" The return, which training maximises, is minus the cost, less {penalties} of set-points."
    if used:
        document.heading("Further figures")
        rows = [[label(name), *(form(results.mean(name, key)) for key, (_, form) in used.items())] for name in names]
        document.table(caption, ["Policy", *(title for title, _ in used.values())], rows)
