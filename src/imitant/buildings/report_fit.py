"""The section of a fitted building's report that gives the fit's errors on held-out days."""

from collections.abc import Callable
from dataclasses import dataclass

from imitant.reporting.document import Document
from imitant.reporting.results import Results
from imitant.reporting.wording import MISSING, percent, signed

MODEL_TITLES = {"fit": "This fit", "arx": "A linear ARX model", "yesterday": "Yesterday's values"}
FUEL_SUFFIXES = {"electricity": "", "gas": "_gas", "other fuels": "_other_fuels"}


@dataclass(frozen=True)
class ErrorMetric:
    title: str
    format_value: Callable[[float], str]
    limit: float | None = None
    """The greatest absolute value of a good fit. None for a metric that is shown and not judged."""

    def is_poor(self, value: float) -> bool:
        return self.limit is not None and abs(value) > self.limit


ERROR_METRICS = {
    "error_24h_kelvin": ErrorMetric("Zone temperatures, 24 hours ahead", "{:.2f} K".format, 0.5),
    **{
        key + suffix: metric
        for fuel, suffix in FUEL_SUFFIXES.items()
        for key, metric in {
            "cv_rmse": ErrorMetric(f"Hourly {fuel}, as CV(RMSE)", percent),
            "daily_cv_rmse": ErrorMetric(f"Daily {fuel}, as CV(RMSE)", percent, 0.15),
            "nmbe": ErrorMetric(f"Bias in {fuel}, as NMBE", lambda value: signed(percent(value)), 0.05),
        }.items()
    },
}
"""By the key in an evaluation, after its prefix from `MODEL_TITLES`."""


def is_poor_fit(results: Results, name: str) -> bool:
    return any(metric.is_poor(results.mean(name, f"fit_{key}") or 0) for key, metric in ERROR_METRICS.items())


def add_fit_errors(document: Document, results: Results, name: str) -> None:
    """`name` is any policy: each one's evaluation repeats the fit's errors."""
    models = [model for model in MODEL_TITLES if any(results.values(name, f"{model}_{key}") for key in ERROR_METRICS)]
    rows = []
    for key, metric in ERROR_METRICS.items():
        if (error := results.mean(name, f"fit_{key}")) is None:
            continue
        errors = (results.mean(name, f"{model}_{key}") for model in models)
        verdict = "not judged"
        if metric.limit is not None:
            limit = metric.format_value(metric.limit).replace("+", "±")
            verdict = f"{'poor' if metric.is_poor(error) else 'good'}: the limit is {limit}"
        rows.append([metric.title, *(MISSING if e is None else metric.format_value(e) for e in errors), verdict])
    if rows:
        document.heading("The evidence for the fit")
        document.table(
            "Errors on days of the log that were held out of the fit. Hourly errors are large for any plant that "
            "cycles. A good fit is needed for a true saving, and does not prove one.",
            ["Error in", *(MODEL_TITLES[model] for model in models), "Verdict"],
            rows,
        )
