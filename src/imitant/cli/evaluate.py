"""imitant evaluate."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from imitant.cli.assignments import METHOD, Assignments
from imitant.cli.outputs import require_room_for_pdf
from imitant.core.errors import ImitantError
from imitant.core.files import require_writable
from imitant.core.progress import say
from imitant.core.trajectories import Trajectories
from imitant.datasets.split import split
from imitant.environments.environment import Environment
from imitant.environments.named_policies import named_policy
from imitant.evaluation.agreement import agreement
from imitant.evaluation.evaluator import EvaluationSettings, evaluate_each
from imitant.evaluation.pictures import require_video, write_video
from imitant.policies.policy import Policy
from imitant.policies.storage import load_policy

type Json = dict[str, Any]


def run_evaluate(
    names: Sequence[str],
    env: str | None,
    log: Sequence[Path] | None,
    episodes: int | None,
    seed: int,
    video: Path | None,
    report: Path | None,
    texts: list[str],
) -> Json:
    """The figures of one policy, or those of several by their names."""
    given, names = Assignments(texts, [METHOD, "env", "evaluation", *["demos"] * bool(log)]), [*dict.fromkeys(names)]
    settings = EvaluationSettings.parse(given.with_options("evaluation", episodes=episodes, seed=seed), "evaluation")
    if video and names[1:]:
        raise ImitantError("--video films one policy. Name only one.")
    if report:
        require_room_for_pdf(report, "--report")
        settings = settings.for_report()
    with given.open(env) as environment:
        if not environment and (not log or video or episodes):
            raise ImitantError("Playing episodes needs --env. Without a simulator, name only a log, with --demos.")
        if video and environment:
            require_video(environment, video)
            require_writable(video)
        players = {
            name: (named_policy(name, environment) if environment else load_policy(name)).tuned(given[METHOD])
            for name in names
        }
        shown: dict[str, Json] = {name: {} for name in names}
        details: dict[str, Json] = {name: {} for name in names}
        description = None
        if log:
            for name, player in players.items():
                part, compared, description = _held_out(player, log, environment, given)
                adapted = environment.adapt_policy(player) if environment else player
                details[name] = agreement(adapted, part) | {"repeat": agreement(None, part)}
                shown[name] = {"compared": compared} | _agreement_shown(details[name])
        if environment:
            for name, evaluation in zip(players, evaluate_each(players, environment, settings), strict=True):
                shown[name], details[name] = evaluation.summary | shown[name], evaluation.to_json() | details[name]
                if video:
                    write_video(evaluation, environment, video)
        if report:
            from imitant.cli.report import report_on

            report_on(details, environment, settings, description, given.sections, report)
    return shown if names[1:] else shown[names[0]]


def _held_out(
    policy: Policy, path: Sequence[Path], environment: Environment | None, given: Assignments
) -> tuple[Trajectories, str, Json]:
    """The part that training with the same settings holds out, that in words, and the log's description."""
    # The readers are slow to import.
    from imitant.datasets.importers.loading import read_demonstrations
    from imitant.datasets.importers.matching import read_for
    from imitant.datasets.importers.settings import DemoSettings
    from imitant.datasets.preparation import check_demonstrations, describe_split

    settings = DemoSettings.parse(given["demos"], "demos")
    demos = (
        read_demonstrations(path, environment, settings) if environment else read_for(policy.interface, path, settings)
    )
    findings = check_demonstrations(demos, environment, settings)
    part = split(demos, settings.held_out)[1]
    words = "the held-out part (demos.held_out=0 takes the whole log)" if part else "the whole log"
    return part or demos, words, describe_split(demos, part, findings, environment, settings.reference_return)


def _agreement_shown(result: Json) -> Json:
    say(
        "It matches {steps_matched:,} of {steps:,} steps and {changes_matched:,} of {changes:,} changes.".format(
            **result
        )
    )
    control = {"repeat_agreement": result["repeat"]["agreement"]} if "agreement" in result["repeat"] else {}
    return {key: value for key, value in result.items() if key != "repeat"} | control
