"""How much data a method needs: its score against the size of its data set."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from imitant.core.trajectories import Trajectories
from imitant.datasets.q_tables import QTables
from imitant.datasets.split import BLOCKS
from imitant.environments.environment import Environment
from imitant.evaluation.evaluator import EvaluationSettings, evaluate
from imitant.training.inputs import Inputs
from imitant.training.loop import train
from imitant.training.method import Method


def score_by_size(
    method: Method, gather: Callable[..., Inputs], task: Environment, sizes: Sequence[int], settings: EvaluationSettings
) -> dict[str, Any]:
    """`gather` gives the method's inputs, with any that it is handed in place of its own.

    Sizes beyond what the training part holds are cut down to it.
    """
    whole, tabled = gather(), "q_tables" in method.trainer.needs
    if tabled:
        unit, available = "real tables", int((~whole.q_tables.held_out).sum())
    else:
        in_blocks = task.continuing or whole.demonstrations.episodes is None
        pieces = _pieces(whole.demonstrations, whole.held_out, in_blocks)
        unit, available = "fiftieths of the recording" if in_blocks else "episodes", int(pieces[-1]) + 1
    used, scores = sorted({min(size, available) for size in sizes}), []
    plain = settings.model_copy(update={"unseen_weather": False, "stress_tests": False})
    for size in used:
        if tabled:
            inputs = gather(q_tables=_fewer_tables(whole.q_tables, size))
        else:
            kept = (2 * np.arange(size) + 1) * available // (2 * size)
            inputs = gather(demonstrations=whole.demonstrations.select(np.isin(pieces, kept)))
        training = train(method, inputs)
        summary = evaluate(training.policy, task, plain, f"{method.name} from {size} {unit}").summary
        training.checkpoint.discard()
        scores.append(summary.get("return_exact", summary["return_mean"]))
    return {"unit": unit, "sizes": used, "returns": scores}


def _pieces(demos: Trajectories, held_out: Trajectories | None, in_blocks: bool) -> np.ndarray:
    """The episode of each row, or its block: a continuing task and steps without episode marks have no episodes."""
    if not in_blocks:
        return demos.episode_numbers
    share = len(demos) / (len(demos) + len(held_out or ()))
    return np.arange(len(demos)) * max(1, min(len(demos), round(BLOCKS * share))) // len(demos)


def _fewer_tables(tables: QTables, size: int) -> QTables:
    """Evenly spaced, up to the last one."""
    usable = np.flatnonzero(~tables.held_out)
    kept = usable[np.arange(1, size + 1) * len(usable) // size - 1]
    return QTables(tables.tables[kept], tables.steps[kept], tables.held_out[kept], tables.bins)
