"""How well a fit foretells the days that it did not learn from, beside two simpler ways of doing so."""

import numpy as np

from imitant.buildings.fitted.history import FUELS, History, bridged
from imitant.buildings.fitted.physics import Circumstances, Physics
from imitant.buildings.fitted.rollouts import Rollout, stacked
from imitant.core.sampling import spread

FUEL_SUFFIXES = ("", *(fuel.removeprefix("hvac") for fuel in FUELS[1:]))
"""The suffix of each fuel's error keys. Electricity has none."""
HELD_OUT = 0.2
LAGS = 3
MOST_ROWS = 20_000
RIDGE = 1e-4

type Forecast = tuple[np.ndarray, np.ndarray]
"""Temperatures and energy, by step of the day and by day."""


def select_held_out_days(history: History) -> np.ndarray:
    """A mask of the days that a fit does not learn from."""
    return spread(history.days, round(HELD_OUT * history.days))


def held_out_errors(history: History, physics: Physics) -> dict[str, float]:
    """Each day is foretold from midnight, given its weather and set-points and nothing that it measured."""
    held_out = select_held_out_days(history)
    rows = np.flatnonzero(held_out) * history.steps_per_day + np.arange(history.steps_per_day)[:, None]
    outcomes = bridged(np.column_stack([history.temperature, history.energy]))
    zones, earlier = history.temperature.shape[1], (rows - history.steps_per_day) % len(history)
    forecasts = {
        "fit": _rolled_out(history, physics, rows),
        "arx": tuple(np.split(_arx(history, outcomes, rows, ~held_out), [zones], axis=2)),
        "yesterday": (outcomes[earlier, :zones], history.energy[earlier]),
    }
    errors = {}
    for name, (temperature, energy) in forecasts.items():
        errors[f"{name}_error_24h_kelvin"] = _root_mean_square(temperature - history.temperature[rows])
        for index, suffix in enumerate(FUEL_SUFFIXES):
            figures = compute_energy_errors(energy[..., index], history.energy[rows, index])
            errors |= {f"{name}_{figure}{suffix}": value for figure, value in figures.items()}
    return errors


def compute_energy_errors(predicted: np.ndarray, measured: np.ndarray) -> dict[str, float]:
    """Hourly and daily CV(RMSE), NMBE and the daily R² of one fuel. Empty if the fuel was not used.

    Both arrays are kWh by step of the day and by day. A step that is NaN in either does not count.
    NMBE is positive where the prediction is too high.
    """
    measured = np.where(np.isnan(predicted), np.nan, measured)
    if not np.nansum(measured) > 0:
        return {}
    residuals, mean = predicted - measured, float(np.nanmean(measured, dtype=float))
    step_counts = np.isfinite(measured).sum(axis=0)
    daily_residuals = np.nansum(residuals, axis=0, dtype=float) / step_counts.clip(1)
    daily_mse = float(np.average(daily_residuals**2, weights=step_counts))
    daily_means = np.nansum(measured, axis=0, dtype=float) / step_counts.clip(1)
    daily_variance = float(np.average((daily_means - mean) ** 2, weights=step_counts))
    return {
        "cv_rmse": _root_mean_square(residuals.reshape(24, -1, residuals.shape[1]).mean(axis=1)) / mean,
        "daily_cv_rmse": daily_mse**0.5 / mean,
        "nmbe": float(np.nanmean(residuals, dtype=float)) / mean,
        "daily_r2": 1 - daily_mse / max(daily_variance, (1e-3 * mean) ** 2),
    }


def _root_mean_square(errors: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean(errors.astype(float) ** 2)))


def _rolled_out(history: History, physics: Physics, rows: np.ndarray) -> Forecast:
    rollout = Rollout(physics, Circumstances.of(history), rows)
    steps = [(rollout.step(history.heating[now], history.cooling[now]).mean(axis=0), rollout.air) for now in rows]
    energy, temperature = stacked(steps)
    return temperature, energy


def _arx(history: History, outcomes: np.ndarray, rows: np.ndarray, learned: np.ndarray) -> np.ndarray:
    """A linear model of each step's outcomes, from those of the last few, the set-points, the weather and the clock."""
    sides = np.column_stack([history.heating, history.cooling])
    working = history.occupied.mean(axis=1)
    given = np.column_stack(
        [np.where(np.isfinite(sides), sides, 0), np.isfinite(sides), *history.weather.values(), working]
    )
    given = np.column_stack([given, np.roll(given, 1, axis=0), np.eye(24)[history.clock["hour"]]])
    is_usable = learned.repeat(history.steps_per_day) & np.isfinite(history.temperature).all(axis=1)
    is_metered = is_usable & np.isfinite(history.energy).all(axis=1)
    fitted = np.flatnonzero(is_metered if is_metered.any() else is_usable)
    fitted = fitted[:: len(fitted) // MOST_ROWS + 1]
    inputs = np.column_stack([*(outcomes[fitted - lag] for lag in range(1, LAGS + 1)), given[fitted]])
    mean, deviation = inputs.mean(axis=0), np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), np.inf)
    scaled, level = (inputs - mean) / deviation, outcomes[fitted].mean(axis=0)
    square = scaled.T @ scaled + RIDGE * len(fitted) * np.eye(len(mean))
    weights = np.linalg.solve(square, scaled.T @ (outcomes[fitted] - level))
    past = [outcomes[np.maximum(rows[0] - lag, 0)] for lag in range(LAGS, 0, -1)]
    for now in rows:
        past.append((np.column_stack([*past[: -LAGS - 1 : -1], given[now]]) - mean) / deviation @ weights + level)
    return np.array(past[LAGS:])
