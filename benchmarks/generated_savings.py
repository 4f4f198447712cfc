"""How true the savings from a log are, on generated buildings. Usage: FIRST_SEED COUNT

Each building's log is fitted, `model_based` is trained in the fit with default settings, and the policy file then
controls the building's own simulator over the logged days.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.generated_buildings import GeneratedBuilding
from imitant.buildings.fitted.run import fit_building
from imitant.buildings.fitted.settings import FitSettings
from imitant.datasets.importers.loading import read_fit_log
from imitant.datasets.importers.settings import DemoSettings
from imitant.evaluation.evaluator import EvaluationSettings, evaluate
from imitant.tasks import open_environment
from tests.support import trained


def write_fit(building: GeneratedBuilding, path: Path) -> None:
    log_path = path.with_suffix(".csv")
    building.make_log(building.simulate(building.get_logged_setpoints)).to_csv(log_path)
    log = read_fit_log(log_path, DemoSettings.parse(building.log_settings, "demos"))
    fit_building(log, FitSettings(), building.seed, building.log_settings).save(path)


def measure_saving(building: GeneratedBuilding, fit_path: Path) -> dict:
    """The summary of `model_based` in the fit, with its true saving and its true extra unmet hours."""
    with open_environment({"id": str(fit_path)} | building.task_settings) as fitted:
        policy = trained("model_based", fitted, seed=building.seed, curve_episodes=0).policy
        summary = evaluate(policy, fitted, EvaluationSettings(stress_tests=False)).summary
    baseline, actual = map(building.simulate, (building.get_logged_setpoints, building.make_controller(policy)))
    return summary | {
        "true_saving": 1 - actual.cost / baseline.cost,
        "extra_unmet_hours": actual.unmet_hours - baseline.unmet_hours,
    }


def format_result(building: GeneratedBuilding, result: dict) -> str:
    features = ", ".join([*building.features, building.ignoring]).strip(", ")
    text = (
        f"{building.seed}: {features}; occupancy {building.occupancy_source}, set-back {building.setback:g} K. "
        f"True {result['true_saving']:.2%}, {result['extra_unmet_hours']:+.0f} unmet hours. "
    )
    if "saving" not in result:
        return text + result["no_saving_because"]
    low, high = result["saving_interval"]
    verdict = "holds" if low <= result["true_saving"] <= high else "MISSES"
    return text + f"Estimate {result['saving']:.2%}, {low:.2%} to {high:.2%}: {verdict}."


def format_totals(results: list[dict]) -> str:
    rows = [[one["true_saving"], one["saving"], *one["saving_interval"]] for one in results if "saving" in one]
    truth, estimate, low, high = np.transpose(rows)
    extra_hours = [one["extra_unmet_hours"] for one in results if "saving" in one]
    return (
        f"{len(rows)} of {len(results)} have a figure, and {((low <= truth) & (truth <= high)).sum()} intervals hold. "
        f"{(low > 0).sum()} lower ends are positive, {((low > 0) & (truth < 0)).sum()} of them above a true loss. "
        f"Medians: true saving {np.median(truth):.1%}, error {np.median(abs(estimate - truth)):.1%}, "
        f"width {np.median(high - low):.1%}. {sum(hours > 30 for hours in extra_hours)} have over 30 extra unmet hours."
    )


def main(first_seed: int, count: int) -> None:
    results = []
    for building in map(GeneratedBuilding, range(first_seed, first_seed + count)):
        with tempfile.TemporaryDirectory() as directory:
            write_fit(building, path := Path(directory, "building.safetensors"))
            results.append(measure_saving(building, path))
        print(format_result(building, results[-1]), flush=True)
    print(format_totals(results))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
