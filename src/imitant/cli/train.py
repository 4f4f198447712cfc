"""imitant train."""

from pathlib import Path
from typing import Any

from imitant.cli.assignments import METHOD, Assignments
from imitant.cli.outputs import require_room_for
from imitant.core.errors import ImitantError
from imitant.core.files import is_event_file, require_replaceable, require_vacant, write_json
from imitant.core.progress import say
from imitant.environments.environment import Environment
from imitant.environments.named_policies import named_policy
from imitant.evaluation.ablations import run_ablations
from imitant.pipeline.paths import EVENTS
from imitant.policies.storage import load_policy, save_policy
from imitant.training.ablation import TrainedRun
from imitant.training.inputs import gather_inputs
from imitant.training.method import choose_method, find_trainer, place_to_train
from imitant.training.run import run_training


def run(
    name: str, out: Path, env: str | None, data: list[Path] | None, seed: int, log: Path | None, texts: list[str]
) -> None:
    needs = find_trainer(name).needs
    sections = [METHOD, "env", *["demos"] * ("demonstrations" in needs), *["q_tables"] * ("q_tables" in needs)]
    given = Assignments(texts, sections)
    expert = given[METHOD].pop("expert", None) if "expert" in needs else None
    if "demonstrations" in needs and not data:
        raise ImitantError(f"{name} learns from demonstrations. Name them with --demos.")
    if data and not {"demonstrations", "q_tables"} & set(needs):
        raise ImitantError(f"{name} learns from the reward and has no use for --demos. To imitate, use bc or gail.")
    if data and data[1:] and "q_tables" in needs:
        raise ImitantError(f"{name} takes one Q-table dataset, and --demos was given {len(data)} times.")
    if "expert" in needs and not expert:
        raise ImitantError(f"{name} asks an expert for its actions. Name one with --set expert=POLICY.")
    _require_room(out, log)
    with given.open(env) as task, place_to_train(given[METHOD], task) as environment:
        method = choose_method(name, given[METHOD], environment)
        datasets = _datasets(needs, data, task or environment, seed, given)
        method = choose_method(name, given[METHOD], environment, log=datasets.get("demonstrations"))
        teacher = named_policy(str(expert), environment) if expert and environment else None
        inputs = gather_inputs(needs, seed, environment, expert=teacher, **datasets)
        training = run_training(method, inputs, task, log and log / EVENTS)
        scored_on = task or environment
        require_room_for("a policy file", out, load_policy)  # It may have been created during the training.
        save_policy(training.policy, out, scored_on.settings.id if scored_on else None)
        training.checkpoint.discard()
        record = training.to_json(method, seed)
        trained = TrainedRun(training.policy, record, training.trainer.artifacts(inputs), environment=task, **datasets)
        findings = run_ablations(trained, with_scores=bool(log))
    for note in findings["notes"]:
        say(note)
    if log:
        for path, content in ((log / "training.json", record | findings), (log / "timing.json", training.timing)):
            require_replaceable(path)
            write_json(path, content)
    say(f"Wrote {out}")


def _require_room(out: Path, log: Path | None) -> None:
    """Find out now, not after the training, that its results cannot be saved."""
    if log:
        names = (EVENTS, "training.json", "timing.json")
        if any(path.resolve().is_relative_to(out.resolve()) for path in (log, *(log / name for name in names))):
            raise ImitantError(f"--out {out} is where --log {log} goes. Name another file for the policy.")
        # An interrupted run leaves its curves, and the same command must be able to carry on.
        if not (log.is_dir() and [path.name for path in log.iterdir()] == [EVENTS] and is_event_file(log / EVENTS)):
            require_vacant(log)
    require_room_for("a policy file", out, load_policy)


def _datasets(
    needs: tuple[str, ...], path: list[Path] | None, environment: Environment | None, seed: int, given: Assignments
) -> dict[str, Any]:
    """Their readers are imported only where they are needed, since pandas alone takes half a second."""
    if path and "demonstrations" in needs:
        from imitant.datasets.importers.loading import read_demonstrations
        from imitant.datasets.importers.settings import DemoSettings
        from imitant.datasets.preparation import check_demonstrations
        from imitant.datasets.split import split

        settings = DemoSettings.parse(given["demos"], "demos")
        demos = read_demonstrations(path, environment, settings)
        check_demonstrations(demos, environment, settings)
        return dict(zip(("demonstrations", "held_out"), split(demos, settings.held_out), strict=True))
    if environment and "q_tables" in needs:
        from imitant.datasets.q_tables import QTables
        from imitant.methods.q_learning import gather_tables, table_settings

        schedule = table_settings(given["q_tables"], environment, "q_tables")
        return {"q_tables": QTables.load(path[0]) if path else gather_tables(schedule, environment, seed)}
    return {}
