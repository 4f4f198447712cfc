"""A task's PDF: page one for whoever must decide, and then the evidence."""

from pathlib import Path

from imitant.buildings.report import add_building_overview, is_building
from imitant.buildings.report_assumptions import list_assumptions
from imitant.buildings.report_pages import add_building_pages
from imitant.buildings.report_verdict import building_verdict
from imitant.core.files import atomic_folder, write_json
from imitant.core.progress import counted
from imitant.reporting.ablations import add_ablations
from imitant.reporting.agreement import add_agreement_figure, add_agreement_table, add_errors, agreements
from imitant.reporting.criteria import BY_COST
from imitant.reporting.digest import digest
from imitant.reporting.document import Document
from imitant.reporting.log_pages import add_log
from imitant.reporting.overview import add_overview
from imitant.reporting.provenance import add_provenance
from imitant.reporting.results import Results
from imitant.reporting.returns import add_data_efficiency, add_episodes, add_seeds, episode_table
from imitant.reporting.success import get_criterion
from imitant.reporting.training import add_training
from imitant.reporting.verdict import Verdict, agreement_verdict, data_findings, return_verdict
from imitant.reporting.wording import label, number


def write_task_report(results: Results, reports: Path) -> None:
    """The PDF, and what summaries and comparisons are made from."""
    verdict = write_report(results, f"Task {results.task}", reports / f"{results.task}.pdf")
    with atomic_folder(reports / "tasks" / results.task) as folder:
        write_json(folder / "digest.json", digest(results, verdict))
        episode_table(results).to_csv(folder / "episodes.csv", index=False)


def write_report(results: Results, title: str, path: Path) -> Verdict:
    document = Document(title, results.environment or "Logs without a simulator")
    verdict, building = _add_page_one(document, results), is_building(results)
    if building:
        add_building_pages(document, results, verdict.policy)
    add_episodes(document, results, verdict.policy)
    add_seeds(document, results, BY_COST if building else get_criterion(results))
    _add_demonstrations(document, results)
    add_data_efficiency(document, results)
    add_training(document, results, "weeks" if building else "episodes")
    add_ablations(document, results)
    add_provenance(document, results.parameters, results.hashes, results.versions)
    document.save(path)
    return verdict


def _add_page_one(document: Document, results: Results) -> Verdict:
    building = is_building(results)
    verdict = (building_verdict if building else return_verdict if results.environment else agreement_verdict)(results)
    document.verdict(verdict.text)
    if results.environment:
        (add_building_overview if building else add_overview)(document, results, verdict.policy)
    elif compared := agreements(results):
        add_agreement_table(document, compared)
        add_agreement_figure(document, compared)
    said = {label(name): " ".join(runs[0].evaluation.get("notes", ())) for name, runs in results.runs.items()}
    notes = [text if name in text else f"{name}: {text}" for name, text in said.items() if text]
    if caveats := [*verdict.worries[1:], *notes]:
        document.heading("Before you rely on it", level=2)
        document.bullets(caveats)
    if building and (assumptions := list_assumptions(results)):
        document.heading("What was assumed", level=2)
        document.terms(assumptions, compact=True)
    document.end_page(shrink_to_fit=building)
    return verdict


def _add_demonstrations(document: Document, results: Results) -> None:
    if not (demos := results.demonstrations):
        return
    document.heading("The demonstrations")
    episodes = f" in {counted(demos['episodes'], 'episode')}" if demos["episode_marks"] else ""
    sentences = [f"They have {counted(demos['steps'], 'step')}{episodes}; {demos['held_out_steps']:,} are held out."]
    sentences += [f"Their mean return is {number(demos['return_mean'])}."] if "returns" in demos else []
    document.paragraph(" ".join([*sentences, *demos["notes"], *data_findings(results, grave=False)]))
    if compared := agreements(results):
        if results.environment:
            add_agreement_table(document, compared)
        add_errors(document, compared)
    add_log(document, demos)
