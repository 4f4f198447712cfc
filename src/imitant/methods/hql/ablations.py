"""Whether HQL's synthetic tables are any good, and whether the GAN beats simpler ways to use the real ones."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from imitant.methods.q_learning import AnyLearner, new_learner, table_features
from imitant.policies.controls import RandomPolicy
from imitant.policies.table import table_policy
from imitant.training.ablation import Curves, Heatmaps, Result, Table, TrainedRun
from imitant.training.inputs import TrainingEnvironment
from imitant.training.q_lambda import Schedule

CURVE_POINTS = 40
SAMPLES_WITH_BINS, SAMPLES_ON_A_BUILDING = 10, 3
"""With bins a score takes long episodes, so there are only this many points on a curve, and synthetic tables scored."""
GOOD = 0.9995
"""A table is good if it closes this share of the gap between a random policy and the best return seen."""
SYNTHETIC = "from synthetic tables"


def ablate(run: TrainedRun) -> Iterator[Result]:
    settings, synthetic = run.log["settings"], run.artifacts["synthetic"]
    real = run.q_tables.tables[run.artifacts["learned_from"]]
    yield from likeness(real, synthetic, run.q_tables.tables[run.artifacts["held_out"]], int(run.q_tables.steps[-1]))
    if settings["generator"] == "q_learning":
        yield "The generator was plain Q-learning, so the discriminator had no effect on the policy."
    elif run.score and run.environment:
        starts = {
            SYNTHETIC: run.artifacts["start"],
            "from scratch" if settings["initial_value"] else "from zero": None,
            "from the mean real table": real.mean(axis=0),
            "from the last real table": real[-1],
        }
        schedule = Schedule.parse({key: settings[key] for key in Schedule.model_fields})
        learners = {
            label: new_learner(schedule, run.environment, run.q_tables.bins, run.log["seed"] + 2**32, table)
            for label, table in starts.items()
        }
        yield from against_controls(learners, synthetic, run)


def spread(tables: np.ndarray) -> float:
    """The root-mean-square distance of tables from their mean, per cell."""
    return float(np.sqrt(tables.var(axis=0, dtype=float).mean()))


def nearest_distance(tables: np.ndarray, others: np.ndarray) -> float:
    """How far a table is from the nearest of the others, on average, in the units of `spread`."""
    distances = cdist(tables.reshape(len(tables), -1), others.reshape(len(others), -1))
    return float(distances.min(axis=1).mean() / np.sqrt(tables[0].size))


def likeness(real: np.ndarray, synthetic: np.ndarray, held_out: np.ndarray, cost: int) -> list[Result]:
    pictures = {"first real": real[0], "last real": real[-1], "synthetic 1": synthetic[0], "synthetic 2": synthetic[-1]}
    stride = len(real[0]) // 1000 + 1
    figures = {
        "Real tables learned from": len(real),
        "Environment steps that the real tables cost": cost,
        "Spread of the real tables": spread(real),
        "Spread of the synthetic tables": spread(synthetic),
        "Distance from a synthetic table to the nearest real one": nearest_distance(synthetic, real),
    }
    if len(held_out):
        figures["Distance from a held-out table to the nearest real one"] = nearest_distance(held_out, real)
    images = {label: table[::stride].astype(float).round(2).tolist() for label, table in pictures.items()}
    return [
        Heatmaps("Real and synthetic Q-tables", images, ("action", "state")),
        Table("How alike the tables are (root mean square over cells)", figures),
    ]


def learning_curve(learner: AnyLearner, run: TrainedRun, points: int) -> tuple[list[int], list[float]]:
    """Return against environment steps, sampled densely at the start."""
    assert run.score
    assert run.environment
    steps, returns = [0], [run.score(learner.policy())]
    with TrainingEnvironment(run.environment, run.log["seed"], reveals_rewards=True) as environment:
        for piece in np.unique(np.geomspace(1, learner.pieces, points).round()):
            learner.learn_until(piece / learner.pieces, environment)
            steps.append(learner.steps)
            returns.append(run.score(learner.policy()))
    return steps, returns


def against_controls(learners: dict[str, AnyLearner], synthetic: np.ndarray, run: TrainedRun) -> list[Result]:
    """`learners` holds fresh ones: the hybrid, under `SYNTHETIC`, and its controls."""
    assert run.score
    assert run.environment
    interface, bins, points = run.environment.interface, run.q_tables.bins, CURVE_POINTS
    if bins is not None:
        points = SAMPLES_ON_A_BUILDING if run.environment.continuing else SAMPLES_WITH_BINS
        synthetic = synthetic[:points]
    curves = {label: learning_curve(learner, run, points) for label, learner in learners.items()}
    best, floor = max(returns[-1] for _, returns in curves.values()), run.score(RandomPolicy(interface))
    # A sampled return is too rough for the finer threshold.
    level = floor + (GOOD if run.environment.table else 0.95) * (best - floor)
    costs = {
        label: next((step for step, value in zip(*curve, strict=True) if value >= level), np.inf)
        for label, curve in curves.items()
    }
    features = table_features(interface, bins)
    good = sum(run.score(table_policy(interface, features, table)) >= level for table in synthetic)
    as_good = [label for label, cost in costs.items() if label != SYNTHETIC and cost <= costs[SYNTHETIC]]
    verdict = (
        f"The GAN adds nothing over simpler starts: Q-learning {' and '.join(as_good)} reaches a return of "
        f"{level:.3g} in no more steps than from synthetic tables."
        if as_good
        else f"From synthetic tables, Q-learning reaches a return of {level:.3g} in fewer steps than every control."
    )
    if np.isinf(costs[SYNTHETIC]):
        verdict = f"The GAN adds nothing: from its tables Q-learning never reaches {level:.3g}, which a control does."
    table = {f"Q-learning {label}": "never" if np.isinf(cost) else cost for label, cost in costs.items()}
    return [
        f"{good} of {len(synthetic)} synthetic tables, unfiltered, score {level:.3g} or more before any learning.",
        verdict,
        Curves("Q-learning from each start", curves, ("environment steps", "return")),
        Table(f"Environment steps to a return of {level:.3g}", table),
        Table("Return before any learning", {label: returns[0] for label, (_, returns) in curves.items()}),
    ]
