"""The verdicts of `imitant compare`, and reports that lead with success, on synthetic evaluations."""

import json
from dataclasses import replace

import numpy as np
import pytest

from imitant.buildings.report import is_building
from imitant.buildings.report_verdict import building_verdict
from imitant.reporting.changes import find_changes
from imitant.reporting.comparability import find_evaluation_differences
from imitant.reporting.comparison import write_comparison
from imitant.reporting.digest import digest
from imitant.reporting.summary import write_summary
from imitant.reporting.task_report import write_report
from imitant.reporting.verdict import Verdict, return_verdict
from tests.projects import pdf_text
from tests.test_reports import CONTROLS, played, results_of, year

RANDOM = {"random": [played(0, 1, 0, 1)]}


def make_digest(evaluations, hashes=None, **parameters):
    results = replace(results_of(evaluations, training=None), parameters=parameters, hashes=hashes or {})
    verdict = building_verdict(results) if is_building(results) else return_verdict(results)
    return json.loads(json.dumps(digest(results, verdict)))


def make_success_evaluation(success_count, score):
    successes = [True] * success_count + [False] * (20 - success_count)
    metrics = {"episodes": 20, "success_rate": success_count / 20, "max_reward_mean": 0.5}
    return played(*[score] * 20, successes=successes, **metrics)


def compare_digests(directory, before, after):
    return write_comparison({"main": ({}, {"task": before}), "new": ({}, {"task": after})}, directory / "c.pdf")


def list_verdicts(before, after):
    return [change.verdict for change in find_changes("task", ("main", "new"), (before, after), is_comparable=True)]


@pytest.mark.parametrize(
    ("returns", "expected"), [((-1, 11, 11, 23), "no clear difference"), ((1, 11.1, 10.9, 21), "new is better")]
)
def test_winner_requires_a_difference_beyond_the_episode_variance(returns, expected):
    before = make_digest({"bc": [played(0, 10, 10, 20)] * 3} | RANDOM)
    assert list_verdicts(before, make_digest({"bc": [played(*returns)] * 3} | RANDOM)) == [expected]


def test_identical_policy_files_have_no_winner():
    hashes = {f"bc, seed {seed}": f"hash{seed}" for seed in range(3)}
    before, after = (make_digest({"bc": [played(*[score] * 4)] * 3} | RANDOM, hashes) for score in (1, 2))
    assert list_verdicts(before, after) == ["identical policies"]
    results = results_of({"a": [played(2, 2, 2, 2)], "b": [played(1, 1, 1, 1)]} | RANDOM, training=None)
    assert results.against("a", "b").significant
    copies = {name: [replace(results.runs[name][0], policy_hash="same")] for name in "ab"}
    assert not replace(results, runs=results.runs | copies).against("a", "b").significant


def test_different_evaluations_get_no_verdict_and_no_interval(tmp_path):
    before = make_digest({"bc": [played(1, 1, 1, 1)] * 3} | RANDOM)
    after = make_digest({"bc": [played(2, 2, 2, 2)] * 3} | RANDOM, evaluation={"seed": 1})
    assert compare_digests(tmp_path, before, after) == (
        "There is no verdict on task in new: its evaluation differs from that of main in evaluation.task.seed."
    )
    text = pdf_text(tmp_path / "c.pdf")
    assert "1.00 → 2.00 +1.00 different evaluations" in text
    assert "better" not in text


@pytest.mark.parametrize(
    ("controls", "parameters", "expected"),
    [
        (RANDOM, {"evaluation": {"seed": 0, "episodes": 4}, "tasks": {"processes": True, "options": {}}}, []),
        (
            RANDOM,
            {"tasks": {"options": {"gravity": 3}, "max_steps": 9}},
            ["tasks.task.options", "tasks.task.max_steps"],
        ),
        ({"random": [played(0, 1)]}, {}, ["the number of episodes"]),
        ({"random": [played(0, 2, 0, 2)]}, {}, ["the environment's data or code, which changed the score of random"]),
    ],
)
def test_evaluation_differences_of_a_gymnasium_task(controls, parameters, expected):
    assert find_evaluation_differences("task", make_digest(RANDOM), make_digest(controls, **parameters)) == expected


def test_changed_environment_file_is_a_different_evaluation():
    before, after = (make_digest(RANDOM) | {"environment_files": {"inputs/env.py": value}} for value in "ab")
    assert find_evaluation_differences("task", before, after) == ["inputs/env.py"]


@pytest.mark.parametrize(
    ("settings", "schedule_cost", "expected"),
    [
        ({"discomfort_price": 1, "control_minutes": 60, "workers": 2, "tariff": {}}, 1000, []),
        ({"tariff": {"gas": 9}}, 1000, ["tasks.task.tariff"]),
        ({"occupancy_threshold": 0.2}, 1000, ["tasks.task.occupancy_threshold"]),
        ({}, 1001, ["the environment's data or code, which changed the score of schedule"]),
    ],
)
def test_evaluation_differences_of_a_building(settings, schedule_cost, expected):
    after = make_digest(CONTROLS | {"schedule": [year(schedule_cost, peak_kw=100)]}, tasks=settings)
    assert find_evaluation_differences("task", make_digest(CONTROLS), after) == expected


def test_log_without_a_simulator_has_no_scores_to_compare(tmp_path):
    results = results_of({"bc": [{"agreement": 0.9}]}, environment=None, training=None)
    stored = digest(results, Verdict("bc", ""))
    assert compare_digests(tmp_path, stored, stored) == "No score that the experiments share has changed."


def test_building_with_only_another_return_has_not_changed(tmp_path):
    before, after = (make_digest({"bc": [year(850) | played(score)] * 3} | CONTROLS) for score in (-900, -870))
    expected = "No cost, peak or count of unmet hours that the experiments share has changed."
    assert compare_digests(tmp_path, before, after) == expected


@pytest.mark.parametrize(
    ("evaluation", "expected"),
    [
        (year(800) | played(-2000), "new is better"),
        (year(900) | played(-1), "main is better"),
        (year(845), "too small to matter"),
        (year(800, unmet=41), "new is cheaper, with less comfort"),
        (year(800, peak_kw=106), "new is cheaper, with a higher peak"),
        (year(800, saving_interval=[0.14, 0.26]), "within the fit's uncertainty"),
        (year(800, no_saving_because="It leaves the logged range."), "not supported by the log"),
    ],
)
@pytest.mark.parametrize("omitted_keys", [(), ("costs", "is_fixed")], ids=["current", "without per-seed costs"])
def test_building_is_judged_by_cost_and_comfort(evaluation, expected, omitted_keys):
    digests = [make_digest({"bc": [one] * 3} | CONTROLS) for one in (year(850), evaluation)]
    for stored in digests:
        stored["methods"]["bc"] = {k: v for k, v in stored["methods"]["bc"].items() if k not in omitted_keys}
    assert list_verdicts(*digests) == [expected]


def test_building_comparison_includes_the_variance_of_noisy_weather():
    before, after = (
        make_digest({"bc": [year(np.mean(costs), building={"episode_costs": costs})] * 3} | CONTROLS)
        for costs in ([850, 850, 850], [700, 800, 900])
    )
    assert list_verdicts(before, after) == ["no clear difference"]


def test_success_outranks_return_in_a_comparison(tmp_path):
    random = {"random": [make_success_evaluation(0, 0)]}
    before, after = (make_digest({"bc": [make_success_evaluation(*pair)] * 3} | random) for pair in ((18, 1), (4, 50)))
    assert compare_digests(tmp_path, before, after).startswith(
        "In new, BC on task succeeds in 20% of episodes, against 90%, the clearest of 2 changes: main is better"
    )


def test_success_leads_the_report_and_reaches_the_metrics(tmp_path):
    scores = {"expert": (20, 9), "bc": (18, 5), "gail": (4, 8), "zero": (2, 1), "random": (0, 2)}
    evaluations = {name: [make_success_evaluation(*pair)] for name, pair in scores.items()}
    verdict = write_report(results_of(evaluations, training=None), "", tmp_path / "report.pdf")
    assert verdict.headline == (
        "BC succeeds in 90% of episodes (95% interval 69.9% to 97.2%), against 100% for the expert and 10% for a zero "
        "action. The return is 5.00, against 9.00 for the expert and 1.00 for a zero action."
    )
    assert verdict.certainty.startswith("Over 20 episodes BC is, in success rate, above GAIL")
    assert "BC 90% 69.9% to 97.2% 5.00" in pdf_text(tmp_path / "report.pdf")
    write_summary({"task": make_digest(evaluations)}, tmp_path)
    metrics = json.loads((tmp_path / "metrics.json").read_text())["task"]
    assert (metrics["bc"]["success_rate"], metrics["zero"]["max_reward_mean"]) == (0.9, 0.5)
    assert metrics["bc"]["success_rate_interval"] == pytest.approx([0.699, 0.972], abs=1e-3)
    assert "Zero action 10% 1.00" in pdf_text(tmp_path / "summary.pdf")


def test_policy_without_success_flags_never_succeeded():
    stored = make_digest({"bc": [make_success_evaluation(10, 1)], "random": [played(*[0] * 20)]})
    assert "against 0% for a random policy" in stored["verdict"]["headline"]
    assert stored["methods"]["random"]["metrics"]["success_rate_interval"] == pytest.approx([0, 0.161], abs=1e-3)


def test_return_decides_between_equal_success_rates():
    scores = {"bc": (20, 5), "gail": (20, 8), "random": (0, 2)}
    verdict = return_verdict(
        results_of(
            {name: [make_success_evaluation(*pair)] * (1 if name == "random" else 3) for name, pair in scores.items()}
        )
    )
    assert verdict.policy == "gail"
    assert "in return, above a random policy by 6.00" in verdict.certainty
    assert verdict.certainty.endswith("it is clearly ahead of BC.")
