"""The list on page one of what a building's figures assume."""

from imitant.buildings.report import date_in_words, facts, is_fitted, why_no_saving
from imitant.core.progress import counted
from imitant.reporting.results import Json, Results
from imitant.reporting.wording import listing, percent


def list_assumptions(results: Results) -> dict[str, str]:
    """Return sentences by topic. A topic of which the evaluation says nothing is left out."""
    details, fitted = facts(results), is_fitted(results)
    # An evaluation stored without `occupancy_threshold` does not say what it assumed.
    source = details.get("log", {}) if fitted or "occupancy_threshold" not in details else _describe_model(details)
    topics = {
        "Occupancy": " ".join(filter(None, [source.get("occupancy"), _describe_threshold(details, fitted)])),
        "Comfort band": _describe_band(details, fitted),
        "Tariff": f"{details['tariff']}." if "tariff" in details and not why_no_saving(results) else "",
        "Time zone": source.get("timezone"),
        "Pairing": source.get("pairing"),
        "Period": source.get("period"),
        "Set-points": source.get("setpoint_range"),
        "Trial": source.get("trial"),
        "Timeclock": _describe_timeclock(results),
        "Weather": "" if fitted else _describe_weather(details, bool(results.trained)),
        "Return": _describe_return(details),
    }
    return {topic: text[0].upper() + text[1:] for topic, text in topics.items() if text}


def _describe_model(details: Json) -> dict[str, str]:
    """Return for an EnergyPlus model the sentences that a fitted building has under `log`."""
    clock = "local time, with the model's daylight saving" if details["daylight_saving"] else "local standard time"
    pairing = "Each set-point drives the thermostat of the zone that it is named after, as the model defines it."
    if details["zone_groups"]:
        pairing += f" The zones of a group share theirs: {listing(details['zone_groups'])}."
    if details["is_preset"]:
        pairing = "The set-points are the schedules that Sinergym's id names, and drive the thermostats that use them."
    return {
        "occupancy": "The model's own schedules of people.",
        "timezone": f"Schedules and prices follow the weather file's {clock}.",
        "pairing": pairing,
    }


def _describe_threshold(details: Json, fitted: bool) -> str:
    if threshold := details.get("occupancy_threshold"):
        return f"A zone counts as empty up to {percent(threshold)} of its peak head count (occupancy_threshold)."
    return "A zone is occupied while anybody is in it." if threshold == 0 and not fitted else ""


def _describe_band(details: Json, fitted: bool) -> str:
    if not (bands := details.get("bands")):
        return ""
    default = "each zone's own set-points" + ", as the log shows them" * fitted
    winter, summer = (
        "{:g} to {:g} °C".format(*band) if band else default for band in (bands["winter"], bands["summer"])
    )
    dates = " to ".join(date_in_words(*day) for day in bands["summer_days"])
    band = winter if winter == summer else f"{summer} from {dates}, and otherwise {winter}"
    zone_count = len(details.get("zones_without_people", ()))
    always = f", and always in the {counted(zone_count, 'zone')} without people" if zone_count else ""
    return f"{band}. It counts while a zone is occupied{always}."


def _describe_timeclock(results: Results) -> str:
    if (lead := results.mean("timeclock", "lead_hours")) is None:
        return ""
    start = f"{lead:g} h before" if lead else "the start of"
    return f"It holds the band from {start} occupancy, as tuned, and is set back otherwise."


def _describe_weather(details: Json, has_training: bool) -> str:
    if "weathers" not in details:
        return ""
    training, scoring = details["weathers"]
    source = "that file" if training == scoring else training
    source = f"years made by reshuffling the days of {source} within each month" if details["reshuffled"] else source
    trained = f" Training and recording used {source}." if has_training and source != "that file" else ""
    return f"The figures are simulated, on {scoring}, and not measured in a real building.{trained}"


def _describe_return(details: Json) -> str:
    if details.get("objective") != "sinergym":
        return ""
    return (
        "The return is Sinergym's. It counts HVAC electricity, and comfort at all hours in "
        f"{listing(details['rewarded_zones'] or ['no conditioned zone'])}. It ignores gas, prices and every other "
        "zone, so a policy can gain by burning gas or by letting other zones drift."
    )
