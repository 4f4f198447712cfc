"""Decision Diffuser (Ajay et al., 2023): a conditional diffusion model of state windows, learned offline.

The network predicts the velocity of Salimans and Ho (2022), a mixture of the noise and the window. Unlike
the noise alone, it stays informative at the highest noise levels, which a four-step sampler depends on.
"""

from typing import Self

import numpy as np
import torch
from gymnasium.spaces import Discrete
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.settings import Fraction
from imitant.core.trajectories import Trajectories
from imitant.methods.diffuser.labels import (
    Bounds,
    constraint_labels,
    episode_labels,
    relative_labels,
    sampling_weights,
)
from imitant.policies.features import VectorFeatures, fit_features
from imitant.policies.planner import PlannerPolicy, SamplingSettings, StateChanges, WindowShape, label_inputs
from imitant.policies.unet import denoise, inverse_dynamics, shapes, signal_and_noise
from imitant.training.cloning import action_loss
from imitant.training.inputs import Inputs
from imitant.training.networks import Adam, start_torch
from imitant.training.trainer import MethodSettings, Trainer

ACTION_WEIGHT = 5.0
"""The weight in the loss of what the action is read from: the first move, and columns that repeat it."""
RAREST = 1e-4
"""Moves more extreme than this share of the log's are clipped."""
MOVE_NOISE = 0.1
"""Inverse dynamics learns from moves this much off, since planned ones will be."""


class DiffuserSettings(SamplingSettings, MethodSettings):
    updates: PositiveInt = 5000
    """The budget, in gradient steps."""
    batch_size: PositiveInt = 256
    """Windows in each."""
    learning_rate: PositiveFloat = 2e-3
    """The highest learning rate. It falls linearly to zero."""
    horizon: PositiveInt = 8
    """States in a window, the observed ones included."""
    history: PositiveInt = 1
    """Observed states at its start."""
    widths: list[PositiveInt] = Field([32, 64], min_length=1)
    """The U-Net's channels at each level. Each level halves the window."""
    label_dropout: Fraction = 0.25
    """How often a label is withheld, so that the model also learns to do without it."""
    constraints: dict[str, Bounds] = {}
    """Bounds on observation columns, as in `{observation_0: [0.2, null]}`. A new one needs retraining."""
    lookahead: PositiveInt = 200
    """The steps over which a constraint, or a building's reward, is judged."""
    conditions: list[str] | None = None
    """Columns that the controller cannot influence. With any, returns are labelled against windows that are
    alike in them, not by episode. By default a building's calendar, outdoor and solar columns."""

    @model_validator(mode="after")
    def _window_fits(self) -> Self:
        halvings = 2 ** (len(self.widths) - 1)
        if self.horizon % halvings or self.history >= self.horizon:
            raise ValueError(
                f"horizon = {self.horizon} must be a multiple of {halvings}, and exceed history = {self.history}"
            )
        return self


def _successors(demos: Trajectories) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's state, the one after it, and whether that one is known."""
    states, following = (array.reshape(len(demos), -1) for array in (demos.observations, demos.next_observations))
    dtype = np.result_type(states.dtype, np.float32)
    return states.astype(dtype), following.astype(dtype), demos.has_next


def _fit_moves(demos: Trajectories) -> StateChanges:
    states, following, known = _successors(demos)
    relative = ~np.isin(demos.interface.observation_columns, demos.interface.hidden_names)
    changes = (following - relative * states)[known]
    offset = np.median(changes, axis=0)
    scale = np.maximum(np.abs(changes - offset).mean(axis=0), 0.2 * changes.std(axis=0))
    scale = np.where(scale > 1e-30, scale, 1)
    limits = np.quantile(np.arcsinh((changes - offset) / scale), (RAREST, 1 - RAREST), axis=0)
    return StateChanges(*(array.astype(np.float32) for array in (offset, scale, relative, limits)))


class Windows:
    """The demonstrations as tensors, from which windows are cut on demand."""

    def __init__(
        self,
        demos: Trajectories,
        labels: np.ndarray,
        features: VectorFeatures,
        moves: StateChanges,
        device: torch.device,
    ) -> None:
        states, following, known = _successors(demos)
        lengths = demos.segment_lengths
        stops = np.repeat(np.cumsum(lengths), lengths)
        inputs = features(demos.observations, time=demos.timestamps)
        chances = known * sampling_weights(labels, inputs, demos)
        arrays = (
            inputs,
            moves.encode(states, following).clip(*moves.limits),
            demos.interface.encoding.encode(demos.actions),
            labels.astype(np.float32),
            np.cumsum(chances) / chances.sum(),
            stops - np.repeat(lengths, lengths),
            stops - ~known[stops - 1],
        )
        tensors = (torch.as_tensor(array, device=device) for array in arrays)
        self.features, self.moves, self.actions, self.labels, self.cumulative, self.firsts, self.stops = tensors

    def sample(self, size: int, shape: WindowShape) -> tuple[torch.Tensor, ...]:
        """The present rows, their histories, their future moves, and which of those lie in the episode."""
        rows = torch.searchsorted(
            self.cumulative, torch.rand(size, dtype=self.cumulative.dtype, device=self.cumulative.device), right=True
        )
        past = rows[:, None] + torch.arange(1 - shape.history, 1, device=rows.device)
        future = rows[:, None] + torch.arange(shape.horizon - shape.history, device=rows.device)
        history = self.features[past.maximum(self.firsts[rows, None])]
        stops = self.stops[rows, None]
        return rows, history, self.moves[future.minimum(stops - 1)], future < stops


class Diffuser(Trainer):
    settings_class = DiffuserSettings
    needs = ("demonstrations", "rewards")
    recipes = {"building": {"curve_episodes": 3, "lookahead": 16}, "LunarLander-v3": {"updates": 10_000}}

    @classmethod
    def unsupported(cls, interface: Interface) -> str | None:
        if isinstance(interface.observation_space, Discrete):
            return "it plans in continuous states, and these are numbered. Use hql, gail or bc."
        return None

    def __init__(self, settings: DiffuserSettings, inputs: Inputs) -> None:
        demos = inputs.demonstrations
        _require_labels(demos)
        device = start_torch(settings, inputs.seed, worth_a_gpu=True)
        self.settings, self.interface, self.updates = settings, inputs.interface, 0
        self.conditions = list(demos.interface.exogenous_names) if settings.conditions is None else settings.conditions
        returns = (
            relative_labels(demos, self.conditions, settings.lookahead) if self.conditions else episode_labels(demos)
        )
        labels = np.column_stack([returns, constraint_labels(demos, settings.constraints, settings.lookahead)])
        ranked = np.sort(returns if self.conditions else returns[demos.ends])
        best = float(ranked[int(0.9 * len(ranked)) :].mean())
        self.shape = WindowShape(settings.history, settings.horizon, len(settings.constraints), best)
        features = fit_features(inputs.interface, demos.observations, time=demos.timestamps)
        assert isinstance(features, VectorFeatures)
        self.features, self.moves = features, _fit_moves(demos)
        self.windows = Windows(demos, labels, features, self.moves, device)

        columns, context = len(self.moves.scale), settings.history * features.size + 3 * labels.shape[1]
        self.weights: dict[str, torch.Tensor] = {}
        layers = shapes(columns, context, features.size, inputs.interface.action_size, settings.widths)
        for name, size in layers.items():
            # Residual branches and the output start small, so that the network starts near the identity.
            gain = 0.1 if name.endswith(("last", "film", "leave")) else 1.0
            self.weights[f"{name}.weight"] = (torch.randn(size) * gain / size[0] ** 0.5).to(device).requires_grad_()
            self.weights[f"{name}.bias"] = torch.zeros(size[1], device=device, requires_grad=True)
        self.optimiser = Adam(self.weights.values(), decay=0.01, betas=(0.9, 0.99))
        loss_weights = np.ones((settings.horizon - settings.history, 1)) * np.where(
            self.moves.relative, 1, ACTION_WEIGHT
        )
        loss_weights[0] *= ACTION_WEIGHT
        self.loss_weights = torch.as_tensor(loss_weights / loss_weights.mean(), dtype=torch.float32, device=device)
        self.losses: list[tuple[float, float]] = []

    def advance(self, inputs: Inputs) -> None:
        settings, windows = self.settings, self.windows
        rows, history, moves, inside = windows.sample(settings.batch_size, self.shape)
        labels, level = windows.labels[rows], torch.rand(len(rows), 1, device=rows.device)
        known = (torch.rand_like(labels) >= settings.label_dropout).float()
        context = torch.cat([history.flatten(1), label_inputs(torch, labels, known)], dim=1)
        (signal, spread), draw = signal_and_noise(torch, level[..., None]), torch.randn_like(moves)
        noisy = torch.cat([history[..., : moves.shape[2]], signal * moves + spread * draw], dim=1)
        velocity = denoise(torch, self.weights, noisy, level, context)[:, settings.history :]
        denoising = (
            (velocity - (signal * draw - spread * moves)).square() * self.loss_weights * inside[..., None]
        ).mean()
        first_moves = moves[:, 0] + MOVE_NOISE * torch.randn_like(moves[:, 0])
        acting = action_loss(
            inverse_dynamics(torch, self.weights, history[:, -1], first_moves),
            windows.actions[rows],
            self.interface.encoding,
        )
        self.updates += 1
        self.optimiser.descend(denoising + acting, settings.learning_rate * min(self.updates / 50, 1 - self.done))
        self.losses = [*self.losses[-49:], (denoising.item(), acting.item())]
        self.done = self.updates / settings.updates

    def policy(self) -> PlannerPolicy:
        weights = {name: weight.numpy(force=True).copy() for name, weight in self.weights.items()}
        sampling = SamplingSettings.parse(self.settings.model_dump(include=set(SamplingSettings.model_fields)))
        return PlannerPolicy(self.interface, self.features, self.moves, self.shape, weights, sampling)

    def metrics(self, inputs: Inputs) -> dict[str, float]:
        if not self.losses:
            return {}
        denoising, acting = np.mean(self.losses, axis=0)
        return {"loss": denoising + acting, "denoising_loss": denoising, "action_loss": acting}

    def artifacts(self, inputs: Inputs) -> dict[str, np.ndarray]:
        labels = self.windows.labels[:, 0].contiguous().numpy(force=True)
        return {"return_labels": labels, "labelled_by_window": np.array([bool(self.conditions)])}


def _require_labels(demos: Trajectories) -> None:
    lacking = {
        "rewards (a `reward` column, or demos.compute_reward)": demos.rewards is None,
        "episode marks (an `episode` column, or demos.episodes_by)": demos.ends is None,
    }
    if names := [name for name, absent in lacking.items() if absent]:
        raise ImitantError(
            f"The diffuser learns which steps were good, and these logs have no {' and no '.join(names)}."
        )
    if not demos.has_next.any():
        raise ImitantError("The diffuser learns from runs of steps, and every episode of these logs has just one.")


TRAINER = Diffuser
