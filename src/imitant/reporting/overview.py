"""The table and the figure of page one, for a task that is judged by its return."""

import numpy as np

from imitant.core.progress import counted
from imitant.reporting.canvas import colour, panels
from imitant.reporting.document import Document
from imitant.reporting.results import Results
from imitant.reporting.score_plot import marks_in_words, plot_success_rates, score_plot
from imitant.reporting.statistics import FEWEST_SEEDS, interval
from imitant.reporting.success import get_criterion, is_decided_by_success
from imitant.reporting.wording import number, percent, phrase, signed, span, standing

_SOURCES = {"demonstrations": "demonstrations", "expert": "the expert's answers", "q_tables": "Q-tables"}


def add_overview(document: Document, results: Results, best: str | None) -> None:
    names, exact = results.scored, all(results.values(name, "return_exact") for name in results.learners or ["random"])
    basis = "Exact\nreturn" if exact else "Mean\nreturn"
    columns = {"Policy": [results.title(name) for name in names]}
    if results.trained:
        columns["Learned from"] = [_learned_from(results, name) for name in names]
    success_intervals = {
        n: pair for n in names if results.has_successes and (pair := results.compute_success_interval(n))
    }
    if results.has_successes:
        columns["Success\nrate"] = [percent(results.get_success_rate(name)) for name in names]
        columns["95%\ninterval"] = [span(success_intervals.get(name), percent) for name in names]
    columns[basis] = [number(results.score(name)) for name in names]
    intervals = {n: interval(results.get_return_sample(n)) for n in results.learners if results.is_method(n)}
    tested = results.seeds >= FEWEST_SEEDS
    if tested and not results.has_successes:
        columns["95% interval"] = [span(intervals[name]) if name in intervals else "" for name in names]
    by_success, criterion = is_decided_by_success(results), get_criterion(results)
    if "expert" in names and results.learners and (not by_success or results.get_success_sample("expert")):
        leads = {name: criterion.compare(results, name, "expert") for name in results.learners}
        title = (
            "Against\nthe expert"
            if not results.has_successes
            else f"{'Success' if by_success else 'Return'} less\nthe expert's"
        )
        columns[title] = [signed(criterion.form(leads[n].difference)) if n in leads else "" for n in names]
        if tested:
            columns["Verdict"] = [standing(leads[name]) if name in leads else "" for name in names]
    caption = f"Over {counted(results.runs['random'][0].evaluation['episodes'], 'episode')} of the real task"
    caption += f" and {results.seeds} seeds." if results.seeds > 1 else "."
    if results.has_successes:
        caption += " Success is as the environment reports it"
        caption += ", and its interval does not cover other seeds." if results.trained and not tested else "."
    if (optimum := results.mean("random", "return_optimum")) is not None:
        caption += f" The optimum is {number(optimum)}."
    if not results.has_successes and (threshold := results.failure_threshold) is not None:
        columns["Failed\nepisodes"] = [percent(results.failed(name)) for name in names]
        caption += f" An episode has failed if its return is below {number(threshold)}."
    strong = [names.index(best)] if best else []
    document.table(caption, list(columns), zip(*columns.values(), strict=True), strong=strong)

    failures = not results.has_successes and any(results.failed(name) for name in names if name != "random")
    height = 0.7 + 0.4 * min(7, len(names))
    figure, grid = panels(1 + (failures or results.has_successes), height=height, sharey=True)
    kept = [results.reference, best or results.reference]
    return_axes = grid[-1] if results.has_successes else grid[0]
    if results.has_successes:
        rates = {name: [float(np.mean(flags)) for flags in results.list_successes(name)] for name in names}
        plot_success_rates(grid[0], rates, success_intervals, kept[0])
    bars_by_name = {name: pair or () for name, pair in intervals.items()}
    score_plot(return_axes, {name: results.scores(name) for name in names}, kept, intervals=bars_by_name)
    return_axes.set_xlabel(basis.lower().replace("\n", " "))
    if failures:
        shares = 100 * np.array([results.failed(name) for name in names], float)
        bars = grid[1].barh(range(len(names)), shares, 0.55, color=[colour(name) for name in names])
        grid[1].bar_label(bars, [percent(share / 100) for share in shares], padding=3)
        grid[1].set(xlabel="failed episodes (%)", xlim=(0, 1.18 * shares.max()))
    marks = marks_in_words(figure, results.seeds, "a 95% interval" * results.has_successes)
    document.figure(f"The dotted line marks {phrase(kept[0])}.{marks}", figure)


def _learned_from(results: Results, name: str) -> str:
    needs = (results.runs[name][0].training or {}).get("needs", ())
    return ", ".join(words for need, words in (_SOURCES | {"rewards": "true reward"}).items() if need in needs)
