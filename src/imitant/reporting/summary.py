"""The summary PDF, with the first thesis's comparisons across tasks, and metrics.json."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from imitant.buildings.report import add_building_summary, plot_savings
from imitant.core.files import write_json
from imitant.core.progress import counted
from imitant.reporting.canvas import colour, legend, panels
from imitant.reporting.criteria import BY_COST, BY_RETURN, Criterion
from imitant.reporting.document import Document
from imitant.reporting.provenance import add_provenance
from imitant.reporting.results import Json, merged_versions
from imitant.reporting.score_plot import marks_in_words, plot_success_rates, score_plot
from imitant.reporting.statistics import FEWEST_SEEDS, Comparison
from imitant.reporting.success import BY_SUCCESS
from imitant.reporting.verdict import too_few_seeds
from imitant.reporting.wording import MISSING, amount, label, listing, number, percent, signed, span, winner

type Digests = Mapping[str, dict[str, Any]]


def write_summary(digests: Digests, reports: Path) -> None:
    document = Document("Summary", counted(len(digests), "task") + ": " + ", ".join(digests))
    seeds = max((len(method["seeds"]) for d in digests.values() for method in d["methods"].values()), default=0)
    scored = {task: digest for task, digest in digests.items() if digest["environment"]}
    buildings = {task: digest for task, digest in scored.items() if _is_building(digest)}
    # That there are too few seeds is said once, for all tasks.
    few = seeds < FEWEST_SEEDS and any(digest["learners"] for digest in scored.values())
    document.terms({task: _verdict(digest, few) for task, digest in digests.items()}, stressed=True)
    if few:
        document.paragraph(too_few_seeds(seeds, "small differences may be chance"))
    _add_returns(document, {task: digest for task, digest in scored.items() if task not in buildings})
    add_building_summary(document, buildings)
    _add_scores(document, scored, seeds)
    _add_experiments(document, digests)
    _add_comparisons(document, scored)
    _add_curves(document, scored)
    tasks = {task: digest["parameters"].get("tasks", {}) for task, digest in digests.items()}
    hashes = {
        f"{task} demonstrations": d["hashes"]["demonstrations"]
        for task, d in digests.items()
        if "demonstrations" in d["hashes"]
    }
    add_provenance(document, tasks, hashes, merged_versions(digest["versions"] for digest in digests.values()))
    document.paragraph("Each task's own report has the settings of its methods and the hashes of its policies.")
    document.save(reports / "summary.pdf")
    metrics = {task: {name: m["metrics"] for name, m in digest["methods"].items()} for task, digest in digests.items()}
    write_json(reports / "metrics.json", metrics)


def _is_building(digest: Json) -> bool:
    return any("cost" in method["metrics"] for method in digest["methods"].values())


def _has_successes(digest: Json) -> bool:
    return any("successes" in method for method in digest["methods"].values())


def _get_criterion(digest: Json) -> Criterion:
    return BY_COST if _is_building(digest) else BY_SUCCESS if digest.get("is_decided_by_success") else BY_RETURN


def _format_cells(digest: Json, name: str) -> tuple[str, str]:
    if not (method := digest["methods"].get(name)):
        return "", ""
    if _has_successes(digest):
        return percent(method["metrics"].get("success_rate")), _score(method)
    return _score(method), percent(method["metrics"].get("failure_rate"))


def _verdict(digest: Json, few: bool) -> str:
    verdict = digest["verdict"]
    certainty = "" if few and verdict["for_want_of_seeds"] else verdict["certainty"]
    return " ".join(filter(None, [verdict["headline"], certainty, *verdict["worries"][:1]]))


def _score(method: Json) -> str:
    return number(float(np.mean(method["scores"])) if method["scores"] else None)


def _add_returns(document: Document, digests: Digests) -> None:
    if not digests:
        return
    names = dict.fromkeys(["expert", *(name for digest in digests.values() for name in digest["methods"])])
    rows = []
    for name in sorted(names, key=lambda name: (name == "random", name == "zero")):
        cells = [cell for digest in digests.values() for cell in _format_cells(digest, name)]
        rows += [[label(name), *cells]] * any(cells)
    titles = [("Success", "Return") if _has_successes(d) else ("Return", "Failed") for d in digests.values()]
    shares = listing(
        [
            word
            for title, word in (("Success", "succeeded"), ("Failed", "failed"))
            if any(title in pair for pair in titles)
        ],
        "or",
    )
    document.table(
        f"Returns, which are exact where the transition table is known, and the share of episodes that {shares}.",
        ["Policy", *(title for pair in titles for title in pair)],
        rows,
        groups=[("", 1), *((task, 2) for task in digests)],
    )


def _add_scores(document: Document, digests: Digests, seeds: int) -> None:
    if not digests:
        return
    rows = max(len(digest["methods"]) for digest in digests.values())
    figure, grid = panels(len(digests), height=0.8 + 0.18 * rows)
    for axes, (task, digest) in zip(grid, digests.items(), strict=True):
        methods, kept = digest["methods"], [digest["yardstick"], digest["verdict"]["policy"]]
        if savings := {name: m["savings"] for name, m in methods.items() if m["savings"] and name != "random"}:
            intervals = {name: methods[name]["metrics"].get("saving_interval") for name in savings}
            plot_savings(axes, savings, kept, {name: pair for name, pair in intervals.items() if pair})
        elif any(method.get("withheld") for method in methods.values()):
            # A return is mostly cost, which the log does not support.
            hours = {n: [m["metrics"]["unmet_hours"]] for n, m in methods.items() if "unmet_hours" in m["metrics"]}
            score_plot(axes, hours, kept, amount)
            axes.invert_xaxis()
            axes.set_xlabel("unmet hours")
        elif _has_successes(digest):
            rates = {name: np.mean(m["successes"], axis=1) for name, m in methods.items() if "successes" in m}
            plot_success_rates(axes, rates, {n: methods[n]["metrics"]["success_rate_interval"] for n in rates}, kept[0])
        else:
            bars = {name: method.get("return_interval", ()) for name, method in methods.items()}
            score_plot(axes, {name: method["scores"] for name, method in methods.items()}, kept, intervals=bars)
            axes.set_xlabel("return")
        axes.set_title(task)
        axes.locator_params("x", nbins=3)
    fitted = any("saving_interval" in m["metrics"] for digest in digests.values() for m in digest["methods"].values())
    estimates = " An estimated saving has its 90% interval." * fitted
    marks = marks_in_words(figure, seeds, "a 95% interval" * any(map(_has_successes, digests.values())))
    document.figure(f"Further right is better.{marks}{estimates}", figure)


def _add_experiments(document: Document, digests: Digests) -> None:
    rows = [
        [
            f"{task}, {method['title']}",
            f"{final['steps']:,.0f}",
            amount(final["seconds"]),
            *(number(final[key]) if key in final else "" for key in ("discriminator_loss", "generator_loss")),
            MISSING if method.get("withheld") else _score(method),
        ]
        for task, digest in digests.items()
        for method in digest["methods"].values()
        if (final := method.get("final"))
    ]
    if rows:
        document.heading("All experiments")
        header = ["Experiment", "Environment steps", "Seconds", "Discriminator loss", "Generator loss", "Return"]
        document.table("Every training at its end, averaged over seeds.", header, rows)


def _add_comparisons(document: Document, digests: Digests) -> None:
    """Learners against the expert, and given enough seeds against each other."""
    rows, kinds = [], {task: _get_criterion(digest) for task, digest in digests.items()}
    for task, digest in digests.items():
        form = kinds[task].form
        for pair in digest["comparisons"]:
            first, second = (digest["methods"][name]["title"] for name in pair["names"])
            result = Comparison(pair["difference"], pair["interval"])
            verdict = pair.get("verdict") or winner(result, first, second)
            tested = [span(result.interval, form), verdict] if result.interval else []
            if tested or pair["names"][1] == "expert":
                rows.append([f"{task}: {first}, {second}", signed(form(result.difference)), *tested])
    if rows:
        document.heading("Method against method")
        caption = " ".join(kind.meaning for kind in (BY_RETURN, BY_SUCCESS, BY_COST) if kind in kinds.values())
        header = ["Pair", "Difference", "95% interval", "Verdict"][: max(map(len, rows))]
        document.table(caption, header, [row + [""] * (len(header) - len(row)) for row in rows])


def _add_curves(document: Document, digests: Digests) -> None:
    curves = {task: {n: m["curve"] for n, m in d["methods"].items() if "curve" in m} for task, d in digests.items()}
    if not (curves := {task: found for task, found in curves.items() if found}):
        return
    figure, grid = panels(len(curves), height=2.0)
    for axes, (task, found) in zip(grid, curves.items(), strict=True):
        for name, curve in found.items():
            axes.plot(*curve, color=colour(name), label=label(name))
        axes.set(title=task, xlabel="epoch (% of the budget)", ylabel="return")
    document.figure("Periodic evaluations, averaged over seeds. On a building they are single weeks.", legend(figure))
