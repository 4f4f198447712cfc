"""The verdict on a building: whether a learner beats the timeclock, how surely, and at what risk."""

import re

import numpy as np

from imitant.buildings.measures import MOST_CHANGES
from imitant.buildings.report import (
    costed,
    facts,
    is_fitted,
    is_withheld,
    period_in_words,
    saving_interval,
    why_no_saving,
    yardstick,
)
from imitant.buildings.report_comparison import (
    MIN_MARGIN,
    SPARE_HOURS,
    assess_policy,
    compare_episode_costs,
    cost_comparison,
    find_violations,
    get_metric,
    get_period_years,
)
from imitant.buildings.report_fit import is_poor_fit
from imitant.core.progress import counted
from imitant.reporting.results import Results
from imitant.reporting.statistics import Comparison
from imitant.reporting.verdict import Verdict, data_findings, other_tasks, too_few_seeds
from imitant.reporting.wording import amount, listing, number, percent, phrase, span, subject

MANY_HOURS = 300
"""Unmet hours a year that are too many for any control."""
SMALLEST_MARGIN = 0.0005
"""A cost that is lower by a smaller share is the same."""
FAULTS = {
    "failed_sensor": "a failed zone sensor",
    "stuck_sensor": "a stuck zone sensor",
    "dead_occupancy": "a dead occupancy signal",
}


def building_verdict(results: Results) -> Verdict:
    control, candidates = yardstick(results), [name for name in costed(results) if name not in results.controls]
    learners = [name for name in candidates if name != "expert"] or candidates
    best = min(learners, key=lambda name: _rank(results, name), default=None)
    findings = data_findings(results, grave=True)
    if reasons := why_no_saving(results):
        # What the fit says of risks is no better founded than its saving.
        remedy = "To learn more, run the trial schedule that the fit wrote, and fit the longer log."
        headline = "The log cannot support a figure for the saving, so none is given."
        return Verdict(best, headline, reasons[0], [*reasons[1:], remedy, *findings])
    has_estimate = best is not None and not is_withheld(results, best)
    name = best if best and has_estimate else control
    worries = [*findings, *other_tasks(results), *_worries(results, name)]
    worries += _describe_cheaper_policies(results, candidates, name)
    worries += _describe_withheld(results, [other for other in costed(results) if other != best])
    relaxation = _describe_relaxation(results, name)
    if not best or not has_estimate:
        opening = _describe_withheld(results, [best]) if best else ["No policy was learned."]
        headline = " ".join([*opening, f"{subject(control)} {_achieves(results, control)}.", *relaxation])
        return Verdict(best, headline, _describe_saving_interval(results, control), worries)
    objections = _list_objections(results, best, control)
    learners = [learner for learner in learners if not is_withheld(results, learner)]
    headline = " ".join([_headline(results, best, control, learners), *objections, *relaxation])
    certainty, want_of_seeds = _certainty(results, best, control)
    return Verdict(best, headline, certainty, [text for text in worries if text not in objections], want_of_seeds)


def stress_figure(results: Results, name: str, case: str, key: str) -> float | None:
    """Averaged over seeds."""
    cases = [found[case] for found in results.values(name, "stress_tests") if case in found]
    return float(np.mean([figures[key] for figures in cases])) if cases else None


def _rank(results: Results, name: str) -> tuple[bool, bool, bool, bool, float]:
    """Order policies by: has an estimate, beats the yardstick, is comfortable, keeps the peak, and then cost.

    Uncomfortable policies are ordered by their unmet hours, and not by peak or cost.
    """
    violations, withheld = find_violations(results, name), is_withheld(results, name)
    is_uncomfortable = bool(violations.keys() - {"peak_kw"})
    value = get_metric(results, name, "unmet_hours" if is_uncomfortable or withheld else "cost")
    return withheld, not _beats(results, name, yardstick(results)), is_uncomfortable, bool(violations), value


def _beats(results: Results, name: str, control: str) -> bool:
    return not is_withheld(results, name) and assess_policy(results, name, control).beats_rival


def _saving(results: Results, name: str) -> str:
    if (saving := results.mean(name, "saving")) is None:
        return f"costs {number(results.mean(name, 'cost'))}"
    share = "an estimated " * is_fitted(results) + percent(abs(saving))
    basis = "the metered cost" if is_fitted(results) else "the HVAC cost"
    basis += f" from {seasons[0]}" if (seasons := results.values(name, "saving_season")) else ""
    return f"saves {share} of {basis}" if saving >= 0 else f"adds {share} to {basis}"


def _achieves(results: Results, name: str) -> str:
    return f"{_saving(results, name)}, with {amount(results.mean(name, 'unmet_hours'))} unmet hours"


def _headline(results: Results, best: str, control: str, learners: list[str]) -> str:
    assessment = assess_policy(results, best, control)
    figures = f"{_achieves(results, best)}, against "
    if control != "schedule" and (saving := results.mean(control, "saving")) is not None:
        figures += f"{'a saving of ' * (get_metric(results, best, 'saving') < 0)}{percent(saving)} and "
    figures += f"{amount(results.mean(control, 'unmet_hours'))} for {phrase(control)}."
    if assessment.beats_rival:
        level = [name for name in learners if name != best and _achieves(results, name) == _achieves(results, best)]
        level = [name for name in level if _beats(results, name, control)]
        who, beats = listing([subject(best), *map(phrase, level)]), "beat" if level else "beats"
        beats = f"{'are' if level else 'is'} estimated to beat" if is_fitted(results) else beats
        return f"{who} {beats} {phrase(control)}: {'each' if level else 'it'} {figures}"
    is_open = assessment.matters and not assessment.violations
    if best == "expert":
        return f"The expert {'is not shown to' if is_open else 'does not'} beat {phrase(control)}: it {figures}"
    predicate = "beats"
    if is_open:
        predicate = "clearly beats" if cost_comparison(results, best, control).interval else "is shown to beat"
    expert_beats = "expert" in costed(results) and _beats(results, "expert", control)
    aside = f", though the expert {'is estimated to' if is_fitted(results) else 'does'}" * expert_beats
    who = f"the best, {phrase(best)}," if learners[1:] else phrase(best)
    return f"No learner {predicate} {phrase(control)}{aside}: {who} {figures}"


def _list_objections(results: Results, name: str, control: str) -> list[str]:
    """Return the sentences that say why a policy that is cheaper than `control` does not beat it."""
    assessment = assess_policy(results, name, control)
    if assessment.margin <= SMALLEST_MARGIN:
        return []
    size = f"A lead of under {100 * MIN_MARGIN:g} percentage point is too small to matter."
    return [size] * (not assessment.matters) + list(find_violations(results, name).values())


def _describe_relaxation(results: Results, name: str) -> list[str]:
    """Return the sentence that says what a raised `occupancy_threshold` bought, if it was raised."""
    saving, hours = (results.mean(name, f"{key}_any_occupant") for key in ("saving", "unmet_hours"))
    if hours is None:
        return []
    threshold = percent(facts(results)["occupancy_threshold"])
    remainder = "" if saving is None else f", and holding the band for them leaves a saving of {percent(saving)}"
    return [
        f"These figures ignore people up to {threshold} of a zone's peak head count: for any occupant it has "
        f"{amount(hours)} unmet hours{remainder}."
    ]


def _describe_cheaper_policies(results: Results, candidates: list[str], best: str) -> list[str]:
    """Return the violations of the candidates that cost less than `best`, which say why they are not preferred."""
    cheaper = [name for name in candidates if get_metric(results, name, "cost") < get_metric(results, best, "cost")]
    estimated = [name for name in cheaper if not is_withheld(results, name)]
    return [sentence for name in estimated for sentence in find_violations(results, name).values()]


def _describe_withheld(results: Results, names: list[str]) -> list[str]:
    """Return a sentence for each distinct `no_saving_because` among the policies in `names`."""
    phrases_by_reason: dict[str, list[str]] = {}
    for name in names:
        for reason in results.values(name, "no_saving_because")[:1]:
            # The sentences after the first give a remedy, which does not apply to a control.
            text = re.split(r"(?<=\.) ", reason)[0] if name in results.controls else reason
            phrases_by_reason.setdefault(text, []).append(phrase(name))
    return [
        f"No cost or saving is given for {listing(phrases, 'or')}. {reason}"
        for reason, phrases in phrases_by_reason.items()
    ]


def _describe_saving_interval(results: Results, name: str) -> str:
    if not (pair := saving_interval(results, name)) or not any(pair):
        return ""
    control = yardstick(results)
    overlaps = name != control and pair[0] <= get_metric(results, control, "saving")
    doubt = ", so it may save nothing" if pair[0] <= 0 else f", which reaches down to that of {phrase(control)}"
    doubt *= pair[0] <= 0 or overlaps
    return f"The building was fitted to a log, and the saving's 90% interval is {span(pair, percent)}{doubt}."


def _describe_difference(comparison: Comparison, control: str) -> str:
    """Word the interval of a cost comparison. Ends that print the same are given once."""
    assert comparison.interval
    low, high = comparison.interval
    ends, side = sorted((abs(low), abs(high))), "less" if low > 0 else "more"
    if percent(ends[1]) == percent(0):
        return f"the same as {phrase(control)}"
    if not comparison.significant:
        return f"between {percent(abs(high))} less and {percent(abs(low))} more than {phrase(control)} (95% interval)"
    if percent(ends[0]) == percent(ends[1]):
        return f"{percent(ends[0])} {side} than {phrase(control)}, with a 95% interval narrower than that rounding"
    return f"{span(ends, percent)} {side} than {phrase(control)} (95% interval)"


def _certainty(results: Results, best: str, control: str) -> tuple[str, bool]:
    """The sentence, and whether it says only that there are too few seeds."""
    comparison, fit_sentence = cost_comparison(results, best, control), _describe_saving_interval(results, best)
    if comparison.interval:
        sentence = f"Over {len(results.runs[best])} seeds it costs {_describe_difference(comparison, control)}."
    elif comparison.lacks_episodes:
        count = counted(len(facts(results, best)["episode_costs"]), "episode")
        sentence = f"That rests on {count} of noisy weather, which is too few to say how sure it is."
    elif results.is_method(best):
        size = abs(comparison.difference)
        doubt = f"the {percent(size)} between their costs" if size > SMALLEST_MARGIN else "it"
        sentence = too_few_seeds(len(results.runs[best]), f"{doubt} may be chance")
        if not fit_sentence:
            return sentence, True
    elif episodes := compare_episode_costs(results, best, control):
        count = counted(len(facts(results, best)["episode_costs"]), "episode")
        sentence = f"That rests on {count} of noisy weather, which is too few to say how sure it is."
        if episodes.interval:
            sentence = f"Over {count} of noisy weather it costs {_describe_difference(episodes, control)}."
    else:
        exact = f"That is one simulation of {period_in_words(results)}: exact for its weather, with no interval."
        sentence = "" if is_fitted(results) else exact
    return " ".join(filter(None, [fit_sentence, sentence])), False


def _worries(results: Results, name: str) -> list[str]:
    """The gravest first."""
    who, found, years = subject(name), facts(results, name), get_period_years(results)
    unmet, own = (get_metric(results, side, "unmet_hours") for side in (name, "schedule"))
    changes, fallback = (get_metric(results, name, key) for key in ("setpoint_changes_per_day", "fallback_hours"))
    seen = "weathers" in found and not found["reshuffled"] and len(set(found["weathers"])) == 1
    costs = {get_metric(results, side, "cost") for side in costed(results)}
    checks = [
        (
            "random" in costed(results) and len(costs) == 1,
            "Even random set-points cost the same, so the plant does not answer to them in this period.",
        ),
        *((True, sentence) for sentence in find_violations(results, name).values()),
        (
            changes > MOST_CHANGES,
            f"{who} changes a zone's set-points {amount(changes)} times a day, which wears plant.",
        ),
        (
            fallback > 0.01 * 8760 * years,
            f"For {amount(fallback)} hours its readings were far outside its training, so the fallback ran.",
        ),
        (
            is_poor_fit(results, name),
            "The fit misses held-out days by more than a good one would, so treat its estimates with care.",
        ),
        (
            seen and not is_fitted(results),
            "This task trains on the weather that it scores on, so these scores are not on unseen weather.",
        ),
        (
            own + SPARE_HOURS * years >= unmet > MANY_HOURS * years,
            f"Comfort is poor under any of these controls: the building as it is has {amount(own)} unmet hours.",
        ),
    ]
    healthy, failed = (stress_figure(results, name, case, "cost") or 0.0 for case in ("healthy", "failed_sensor"))
    extra = failed / healthy - 1 if healthy > 0 else 0.0
    later = [
        (extra > 0.25, f"A failed zone sensor adds {percent(extra)} to the cost for as long as it lasts."),
        (is_fitted(results), "Savings estimated in this way were checked in simulation, and not in a real building."),
    ]
    stress = [*_fault_worry(results, name), *_climate_worry(results, name)]
    return [*(text for holds, text in checks if holds), *stress, *(text for holds, text in later if holds)]


def _fault_worry(results: Results, name: str) -> list[str]:
    healthy = stress_figure(results, name, "healthy", "unmet_hours") or 0.0
    added = {case: (stress_figure(results, name, case, "unmet_hours") or 0.0) - healthy for case in FAULTS}
    days = next((found["days"] for found in results.values(name, "stress_tests")), 0)
    if not (grave := sorted((case for case in FAULTS if added[case] > max(1, days / 3)), key=lambda c: -added[c])):
        return []
    first, *rest = grave
    costs = [f"{FAULTS[first].capitalize()} would add {amount(added[first])} unmet hours in {days} days"]
    return [listing(costs + [f"{FAULTS[case]} {amount(added[case])}" for case in rest]) + "."]


def _climate_worry(results: Results, name: str) -> list[str]:
    control = yardstick(results)
    costs, hours = (
        [stress_figure(results, n, "other_climate", key) for n in (name, control)] for key in ("cost", "unmet_hours")
    )
    is_cheaper = assess_policy(results, name, control).margin > SMALLEST_MARGIN
    if not is_cheaper or not costs[0] or not costs[1]:
        return []
    faults = ["dearer"] * (costs[0] > costs[1] * (1 + SMALLEST_MARGIN))
    faults += ["less comfortable"] * ((hours[0] or 0) > 1.05 * (hours[1] or 0) + 1)
    return [f"In another climate it is {listing(faults)} than {phrase(control)}."] if faults else []
