"""What a reader must know to judge a GAIL policy."""

from collections.abc import Iterator

import numpy as np

from imitant.training.ablation import Curves, Result, TrainedRun

SATURATED = 0.95


def ablate(run: TrainedRun) -> Iterator[Result]:
    if start := run.log["settings"]["start_from"]:
        yield f"GAIL carried on from {start}, so only what it gains over that policy is its own."
    elif run.log["settings"]["warm_start"]:
        yield "The warm start was on: GAIL began as behavioural cloning, so only what it gains over BC is its own."
    else:
        yield "The warm start was off: GAIL learned from scratch."
    if (accuracy := run.artifacts["last_accuracies"].mean()) > SATURATED:
        yield (
            f"The discriminator saturated: at the end it told {accuracy:.0%} of steps apart, which leaves the "
            "policy little to learn from. Try more demonstrations, more steps, or a gradient_penalty."
        )
    if not run.artifacts["endings_known"].all():
        yield "The log does not show how its episodes end, so ending was " + (
            "penalised only in states unlike any of the expert's."
            if run.log["settings"]["generator"] == "sac"
            else "neither rewarded nor penalised."
        )
    if "costs" in run.artifacts:
        yield from rehearsals(run.artifacts)


def rehearsals(found: dict[str, np.ndarray]) -> Iterator[Result]:
    from imitant.methods.gail.rehearsals import NEGLIGIBLE  # It loads PyTorch, which nothing else here needs.

    steps, best = found["steps"], found["costs"].argmin()
    yield (
        f"Training ended after {steps[-1]:,.0f} steps. It saved the policy of step {steps[best]:,.0f}, whose "
        "rehearsal was most like the demonstrations. The reward had no part in either choice."
    )
    if (failures := found["failures"][best]) >= NEGLIGIBLE:
        yield f"In that rehearsal about {failures:.0%} of episodes still ended unlike the expert's. Try more steps."
    series = {"energy distance": found["distances"], "share of episodes that failed": found["failures"]}
    curves = {label: (steps.tolist(), values.tolist()) for label, values in series.items()}
    yield Curves("Rehearsals against the demonstrations", curves, ("environment steps", "0 is the expert"))
