"""Whether the diffuser does what it is asked, follows its plans, and beats cloning the same logs."""

from collections.abc import Iterator

import numpy as np

from imitant.core.trajectories import Trajectories
from imitant.methods import bc  # noqa: F401 - so that the evaluation gets the user's settings for it
from imitant.policies.planner import PlannerPolicy
from imitant.policies.policy import Policy
from imitant.training.ablation import Curves, Result, Table, TrainedRun
from imitant.training.inputs import gather_inputs
from imitant.training.loop import train
from imitant.training.method import choose_method

REQUESTS = (0.0, 0.25, 0.5, 0.75, 1.0)
BEST_SHARE = 0.25
STEPS_SHOWN = 80


def ablate(run: TrainedRun) -> Iterator[Result]:
    policy, demos = run.policy, run.held_out or run.demonstrations
    assert isinstance(policy, PlannerPolicy)
    assert demos
    if run.score and run.environment:
        yield from against_cloning(policy, run)
        yield from plans_against_episode(policy, run.environment.preview(policy, 1), "an episode of its own")
    else:
        yield from plans_against_episode(policy, next(demos.segments()), "a logged episode")


def plans_against_episode(policy: PlannerPolicy, episode: Trajectories, whose: str) -> list[Result]:
    """Plans made along an episode, for the two columns that the actions move most smoothly."""
    rows, times = episode.observations.reshape(len(episode), -1)[:STEPS_SHOWN], episode.timestamps
    past, ahead = policy.shape.history, policy.shape.horizon - policy.shape.history
    steps: list[float | None] = []
    plans = []
    for start in range(past - 1, len(rows) - ahead, ahead):
        steps += [*range(start, start + ahead + 1), None]
        seen = slice(start - past + 1, start + 1)
        plans.append(policy.planned_states(episode.observations[seen], None if times is None else times[seen]))
    if not plans:
        return []
    names = policy.interface.observation_columns
    roughness = np.diff(rows, axis=0).std(axis=0) / np.maximum(rows.std(axis=0), 1e-12)
    # Columns that no action moves come last, and after them those that never change.
    roughness[np.ptp(rows, axis=0) == 0] += 1e6
    roughness[np.isin(names, [*policy.interface.exogenous_names, *policy.interface.hidden_names])] += 1e3
    results: list[Result] = []
    for column in roughness.argsort().tolist()[:2]:
        planned = [value for plan in plans for value in (*plan[:, column].tolist(), None)]
        curves = {"planned": (steps, planned), "actual": (list(range(len(rows))), rows[:, column].tolist())}
        results.append(Curves(f"Planned against actual {names[column]}, in {whose}", curves, ("step", names[column])))
    return results


def against_cloning(policy: PlannerPolicy, run: TrainedRun) -> list[Result]:
    """These use the evaluator's quick estimate, not the final evaluation."""
    assert run.score
    assert run.demonstrations
    labels, relative = run.artifacts["return_labels"], run.artifacts["labelled_by_window"].all()
    curves = {"achieved": (REQUESTS, [run.score(policy.tuned({"target_return": request})) for request in REQUESTS])}
    if not relative and (returns := run.demonstrations.returns) is not None:
        curves["requested"] = REQUESTS, np.quantile(returns, REQUESTS).tolist()
    # Among whole episodes each counts once, however long it is.
    threshold = np.quantile(labels if relative else labels[run.demonstrations.ends], 1 - BEST_SHARE)
    best = run.demonstrations.select(labels >= threshold)
    scores = {
        "Diffuser": run.score(policy),
        "BC on the same data": run.score(_cloned(run.demonstrations, run)),
        f"BC on its best quarter of {'windows' if relative else 'episodes'}": run.score(_cloned(best, run)),
    }
    quick = ", ".join(f"{name} {score:,.1f}" for name, score in scores.items())
    return [
        f"In a quick evaluation on the episodes of the training curve: {quick}.",
        Curves("Requested against achieved return", curves, ("target_return", "return")),
        Table("Return in a quick evaluation, on the episodes of the training curve", scores),
    ]


def _cloned(demos: Trajectories, run: TrainedRun) -> Policy:
    method = choose_method("bc", run.settings_of.get("bc"), run.environment, "bc")
    training = train(method, gather_inputs(method.trainer.needs, run.log["seed"], run.environment, demos))
    training.checkpoint.discard()
    return training.policy
