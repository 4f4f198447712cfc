"""Verdicts on made-up results whose right answer is plain, and whole reports from `imitant evaluate`."""

import re
from datetime import date, timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from pypdf import PdfReader

from imitant.buildings.report_verdict import building_verdict
from imitant.buildings.stress import season_weeks
from imitant.buildings.timetable import SeasonalBands
from imitant.core.files import require_replaceable
from imitant.policies.features import fit_features
from imitant.policies.network import NetworkPolicy
from imitant.policies.storage import save_policy
from imitant.reporting.canvas import panels
from imitant.reporting.comparison import write_comparison
from imitant.reporting.digest import digest
from imitant.reporting.document import Document
from imitant.reporting.results import Results, Run
from imitant.reporting.summary import write_summary
from imitant.reporting.task_report import write_report
from imitant.reporting.verdict import agreement_verdict, return_verdict
from imitant.tasks import open_environment
from tests.models import CHICAGO, OFFICE
from tests.projects import pdf_text

TRAINED = {"needs": ["demonstrations"]}


def results_of(evaluations, environment="Task-v0", training=TRAINED):
    """From each policy's evaluations, one for each seed."""
    learners = [name for name in evaluations if name not in ("expert", "schedule", "timeclock", "random", "zero")]
    runs = {
        name: [Run(evaluation, seed, training if name in learners else None) for seed, evaluation in enumerate(seeds)]
        for name, seeds in evaluations.items()
    }
    return Results("task", environment, runs, learners, None, {}, {}, {})


def played(*returns, **figures):
    return {"returns": returns, "lengths": [1] * len(returns), "return_mean": np.mean(returns)} | figures


def test_the_verdict_names_the_best_and_the_failures_that_a_mean_hides():
    good, bad = played(*[8] * 10), played(*[8] * 8, -200, -200)
    results = results_of({"expert": [good], "bc": [bad], "gail": [played(*[7] * 10)], "random": [played(*[-792] * 10)]})
    assert (results.failure_threshold, results.failed("bc"), results.failed("gail")) == (-72, 0.2, 0)
    assert return_verdict(results).text.replace("\N{MINUS SIGN}", "-") == (
        "GAIL scores highest, 7.00, against 8.00 for the expert and -792.0 for a random policy. That rests on one "
        "training of each method, so no winner is named; a verdict takes 3 seeds. BC fails in 20% of its episodes."
    )


def test_with_five_seeds_the_verdict_says_how_sure_it_is():
    def exact(*scores):
        return [played(0, 0, return_exact=score) for score in scores]

    learners = {"gail": exact(5, 6, 7, 8, 9), "hql": exact(4, 5, 7, 8, 9), "bc": exact(1, 1, 2, 2, 2)}
    verdict = return_verdict(results_of({"expert": exact(10)} | learners | {"random": exact(0)}))
    assert verdict.certainty == (
        "Over 5 seeds GAIL is below the expert by 1.04 to 4.96 (95% interval); it is clearly ahead of BC, "
        "but not clearly ahead of HQL."
    )
    worse = results_of({"bc": exact(-1), "random": exact(0)})
    assert return_verdict(worse).headline.startswith("No learner beats a random policy")


def test_a_policy_that_misses_the_changes_of_a_log_is_not_praised_for_its_agreement():
    figures = {"agreement": 0.99, "agreement_on_changes": 1 / 6, "changes_matched": 1, "steps": 500}
    text = agreement_verdict(results_of({"bc": [figures | {"repeat": {"agreement": 0.98, "changes": 6}}]}, None)).text
    for part in ("1 of the 6 held-out changes", "3% to 56%", "no return was measured", "not learned when to act"):
        assert part in text


def year(cost, unmet=10, **figures):
    totals = {"cost": cost, "saving": 1 - cost / 1000, "unmet_hours": unmet, "setpoint_changes_per_day": 2}
    return played(-cost, episodes=1) | totals | figures


CONTROLS = {"schedule": [year(1000, peak_kw=100)], "timeclock": [year(900, peak_kw=100)]}


@pytest.mark.parametrize(
    ("policies", "opening", "worry"),
    [
        ({"bc": [year(850)], "gail": [year(880)]}, "BC beats the timeclock: it saves 15% of the HVAC cost", "exact"),
        ({"bc": [year(950)], "gail": [year(920)]}, "No learner beats the timeclock: the best, GAIL, saves 8%", ""),
        ({"bc": [year(900)]}, "No learner beats the timeclock", ""),
        ({"bc": [year(700, unmet=41)]}, "No learner beats the timeclock", "31 more hours unmet"),
        ({"bc": [year(700, unmet_hours_without_people=31)]}, "No learner beats", "zones without people drift"),
        ({"bc": [year(700, unmet=41)], "gail": [year(890, unmet=40)]}, "GAIL beats the timeclock", ""),
        ({"bc": [year(891)]}, "No learner beats the timeclock: BC saves 10.9%", "too small to matter"),
        ({"bc": [year(897, peak_kw=128)]}, "No learner beats", "to matter. BC raises the building's peak by 28%."),
        ({"bc": [year(700, peak_kw=106)]}, "No learner beats", "raises the building's peak by 6%"),
        ({"bc": [year(700, peak_kw=106)], "gail": [year(880, peak_kw=105)]}, "GAIL beats", "BC raises the"),
        ({"expert": [year(850)], "bc": [year(1100)]}, "No learner beats the timeclock, though the expert does", ""),
        ({"expert": [year(895)], "bc": [year(1100)]}, "No learner beats the timeclock: BC adds 10%", ""),
        ({"bc": [year(cost) for cost in (850, 860, 880, 910, 930)]}, "No learner clearly beats the timeclock", ""),
        ({"bc": [year(cost) for cost in (850, 860, 870, 880, 890)]}, "BC beats", "costs 1.2% to 5.5% less"),
        ({"bc": [year(cost) for cost in (896.4, 896.41, 896.42)]}, "No learner beats", "it costs 0.4% less than"),
        ({"bc": [year(900)] * 3}, "No learner beats", "it costs the same as the timeclock"),
        ({"bc": [year(850, setpoint_changes_per_day=30)]}, "BC beats", "30 times a day"),
    ],
)
def test_the_first_sentence_says_whether_a_learner_beats_the_timeclock(policies, opening, worry):
    text = building_verdict(results_of(policies | CONTROLS, training=None)).text
    assert text.startswith(opening)
    assert worry in text


def test_single_training_seed_does_not_establish_a_method():
    verdict = building_verdict(results_of({"bc": [year(850)]} | CONTROLS))
    assert verdict.headline.startswith("No learner is shown to beat the timeclock: BC saves 15%")
    assert "a verdict takes 3 seeds" in verdict.certainty
    assert building_verdict(results_of({"bc": [year(850)] * 3} | CONTROLS)).headline.startswith("BC beats")


@pytest.mark.parametrize(
    ("costs", "opening"), [([840, 851, 859], "BC beats"), ([750, 850, 950], "No learner is shown")]
)
def test_policy_file_on_noisy_weather_is_compared_over_episodes(costs, opening):
    timeclock = year(900, building={"episode_costs": [890, 900, 910]})
    evaluations = CONTROLS | {"timeclock": [timeclock], "bc": [year(850, building={"episode_costs": costs})]}
    assert building_verdict(results_of(evaluations, training=None)).headline.startswith(opening)


def test_summary_and_comparison_name_no_winner_for_a_small_margin_or_a_high_peak(tmp_path):
    def make_digest(**methods):
        results = results_of(methods | CONTROLS | {"random": [year(2000)]}, training=None)
        return digest(results, building_verdict(results))

    office = make_digest(
        bc=[year(850)] * 3, gail=[year(853)] * 3, sac=[year(700, peak_kw=128)] * 3, ppo=[year(880)] * 3
    )
    write_summary({"office": office}, tmp_path)
    text = pdf_text(tmp_path / "summary.pdf")
    assert "office BC beats the timeclock" in text
    for pair, verdict in (
        ("BC, GAIL", "too small"),
        ("BC, SAC", "SAC is cheaper, with a higher peak"),
        ("BC, PPO", "BC is"),
    ):
        assert re.search(rf"{pair} \S+ \S+ at both ends {verdict}", text)

    variant = make_digest(bc=[year(700, peak_kw=128)] * 3, gail=[year(850)] * 3)
    write_comparison({"main": ({}, {"office": office}), "variant": ({}, {"office": variant})}, tmp_path / "c.pdf")
    text = pdf_text(tmp_path / "c.pdf")
    assert "BC on office costs 17.6% less" in text
    assert "the clearest of 2 changes: variant is cheaper, with a higher peak" in text
    assert "too small to matter" in text
    assert "is better" not in text


FIT_ERRORS = {"fit_error_24h_kelvin": 0.31, "arx_error_24h_kelvin": 0.6, "fit_cv_rmse": 0.46, "fit_daily_cv_rmse": 0.15}


def write_fitted_report(directory, shared=None, **overrides):
    """Return the PDF's text. `shared` is added to every evaluation, and `overrides` to those of single policies."""
    evaluations = {"bc": [year(850, saving_interval=[0.11, 0.18])]} | CONTROLS | {"random": [year(1234)]}
    evaluations = {
        name: [evaluation | FIT_ERRORS | (shared or {}) | overrides.get(name, {})]
        for name, [evaluation] in evaluations.items()
    }
    for [evaluation] in evaluations.values():
        if "no_saving_because" in evaluation:
            del evaluation["saving"]
    write_report(results_of(evaluations, training=None), "", directory / "report.pdf")
    return pdf_text(directory / "report.pdf").replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "/")


def test_a_saving_from_a_log_is_an_estimate_with_its_interval_and_evidence_or_is_not_given(tmp_path):
    text = write_fitted_report(tmp_path)
    for part in ("BC is estimated to beat", "saves an estimated 15% of the metered cost", "interval is 11% to 18%"):
        assert part in text
    for part in ("0.31 K 0.60 K good", "46% / not judged", "Daily electricity, as CV(RMSE) 15% / good"):
        assert part in text
    assert "misses held-out days" not in text
    text = write_fitted_report(tmp_path, {"no_saving_because": "Its set-points never moved."})
    assert "so none is given. Its set-points never moved." in text
    assert "saves" not in text
    assert "850" not in text


def test_fitted_margin_within_its_interval_and_biased_gas_are_reported(tmp_path):
    text = write_fitted_report(tmp_path, {"fit_nmbe_gas": -0.06}, bc={"saving_interval": [0.09, 0.21]})
    for part in ("No learner is shown to beat", "reaches down to that of the timeclock", "misses held-out days"):
        assert part in text
    assert "Bias in gas, as NMBE -6% / poor: the limit is ±5%" in text


def test_reason_of_one_policy_withholds_only_that_policy(tmp_path):
    reason = {"no_saving_because": "It leaves the logged range."}
    text = write_fitted_report(tmp_path, random=reason)
    assert "BC is estimated to beat" in text
    assert "No cost or saving is given for a random policy. It leaves the logged range." in text
    assert "1,234" not in text
    text = write_fitted_report(tmp_path, bc=reason, timeclock={"saving_season": "1 June to 9 July"})
    assert "10% of the metered cost from 1 June to 9 July" in text
    assert "given for BC. It leaves the logged range. The timeclock saves an estimated 10%" in text
    assert "850" not in text
    assert "18%" not in text


def test_page_one_holds_every_assumption_of_a_log_however_long(tmp_path):
    topics = "occupancy", "timezone", "pairing", "period", "setpoint_range", "trial"
    log = {topic: f"Sentence on {topic}{', which goes on at length' * 25}, ends {topic}." for topic in topics}
    write_fitted_report(tmp_path, {"building": {"log": log, "tariff": "0.10 a kWh"}})
    first_page, second_page = (
        " ".join(page.extract_text().split()) for page in PdfReader(tmp_path / "report.pdf").pages
    )
    for part in ("BC is estimated to beat", "Tariff 0.10 a kWh.", *(f"ends {topic}." for topic in topics)):
        assert part in first_page
    assert second_page.startswith("The evidence for the fit")


def test_users_text_stays_text(tmp_path):
    text = '#panic("x") $a$ *é* <b> @c \\ "q"'
    document = Document(text, text)
    document.verdict(text)
    document.terms({text: "meaning"})
    document.bullets([text])
    document.table(text, [text], [[text]], strong=[0], groups=[(text, 1)])
    figure, [axes] = panels()
    axes.set_title("$\\notlatex$")
    document.figure(text, figure)
    document.save(tmp_path / "report.pdf")
    assert pdf_text(tmp_path / "report.pdf").count(text) >= 10


def compared(path, before, after):
    def experiment(rate, scores):
        method = {"scores": scores, "curve": [[0, 100], [0, scores[0]]], "metrics": {"failure_rate": rate / 10}}
        return {"gail": {"taxi": {"rate": rate, "steps": 5}}}, {"taxi": {"methods": {"gail": method}}}

    write_comparison({"main": experiment(1, before), "fast": experiment(2, after)}, path)
    return pdf_text(path)


def test_a_comparison_gives_each_difference_with_its_interval(tmp_path):
    text = compared(tmp_path / "c.pdf", [1, 1, 1, 1], [3, 3, 3, 3])
    for part in (
        "GAIL on taxi scores 2.00 more: fast is better",
        "gail.taxi.rate 1 2",
        "2.00 at both ends",
        "P(better)",
    ):
        assert part in text
    assert "failed episodes of GAIL on taxi rise from 10% to 20%" in text
    assert "steps" not in text
    require_replaceable(tmp_path / "c.pdf")


def test_a_comparison_of_single_seeds_claims_nothing(tmp_path):
    text = compared(tmp_path / "c.pdf", [1], [3])
    assert text.count("may be chance") == 1
    assert "better" not in text


def test_evaluate_reports_on_several_policies_without_a_project(imitant):
    found = imitant("evaluate", "constant:0", "constant:4", "--env", "Taxi-v4", "--report", "r.pdf", "--json")
    assert [round(figures["return_exact"]) for figures in found.values()] == [-200, -2000]
    text = pdf_text("r.pdf").replace("\N{MINUS SIGN}", "-")
    assert "constant:0 scores highest, -200.0, against -771.1 for a random policy. These returns are exact" in text
    assert "ends in .pdf" in imitant("evaluate", "random", "--env", "Taxi-v4", "--report", "r.txt", fails=True)


def test_a_buildings_report_says_what_each_fault_costs(imitant, tmp_path):
    """The policy heats more as occupancy comes nearer, and looks at nothing else."""
    settings = {"weather": CHICAGO, "period": ["01-17", "01-17"], "control_minutes": 60}
    with open_environment({"id": OFFICE} | settings) as office:
        names = office.interface.observation_names
        features = fit_features(office.interface, np.zeros((1, len(names)), np.float32), standardise=False)
        weight = np.zeros((features.size, 10))
        weight[names.index("core_zn_hours_until_occupied"), ::2] = -0.25
        policy = NetworkPolicy(office.interface, features, [(weight, np.tile([0.75, 0], 5))], "gaussian")
        save_policy(policy.guarded(office.guard(None)), tmp_path / "mine.safetensors")
    options = [word for key, value in settings.items() for word in ("--set", f"env.{key}={value}")]
    found = imitant("evaluate", "mine.safetensors", "--env", OFFICE, *options, "--report", "r.pdf", "--json")
    stress = found["stress_tests"]
    assert stress["healthy"] == stress["stuck_sensor"] == {key: found[key] for key in ("cost", "unmet_hours")}
    # The fallback holds the band all day, and without occupancy it never heats.
    assert stress["failed_sensor"]["unmet_hours"] <= found["schedule_unmet_hours"]
    assert stress["dead_occupancy"]["unmet_hours"] > found["unmet_hours"] + 1
    assert stress["other_climate"]["cost"] != found["cost"]
    first = " ".join(PdfReader("r.pdf").pages[0].extract_text().split())
    for part in ("the timeclock", "Gas (kWh)", "Schedule", "0.30 on weekdays", "A dead occupancy signal would add"):
        assert part in first
    for part in ("Occupancy The model's own", "anybody is in it", "Comfort band", "local standard time", "Pairing"):
        assert part in first
    for part in ("Where the saving comes from", "What a faulty sensor costs", "Miami"):
        assert part in pdf_text("r.pdf")


def test_the_weeks_of_a_log_with_gaps_are_whole_runs_of_days():
    firsts = {date(2023, 1, 13): 4, date(2023, 4, 10): 9, date(2023, 7, 10): 14}
    days = [first + timedelta(n) for first, length in firsts.items() for n in range(length)]
    log = SimpleNamespace(timetable=SimpleNamespace(days=days), bands=SeasonalBands(None, None, ((6, 1), (9, 30))))
    assert season_weeks(log) == {
        "winter": (date(2023, 4, 10), date(2023, 4, 16)),
        "summer": (date(2023, 7, 15), date(2023, 7, 21)),
    }
