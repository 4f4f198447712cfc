"""The Decision Diffuser's policy: denoise a window of future states, then ask which action leads there."""

import copy
from dataclasses import asdict, dataclass, fields, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.settings import Fraction, Settings
from imitant.policies.features import VectorFeatures, features_from_arrays
from imitant.policies.policy import Context, Policy
from imitant.policies.unet import Weights, denoise, inverse_dynamics, signal_and_noise


class SamplingSettings(Settings):
    """What can be changed after training."""

    target_return: Fraction | None = None
    """The return to ask for, as a rank from the data's worst (0) to its best (1). By default its best tenth's."""
    guidance: NonNegativeFloat = 1.2
    """The weight of the return's guidance term. At 1 the plan is just conditioned on it."""
    constraint_guidance: NonNegativeFloat = 4.0
    """The weight of each constraint's term. 0 switches the constraints off."""
    temperature: Fraction = 0.2
    """The size of the noise that a plan starts from."""
    sampling_steps: PositiveInt = 4
    """Denoising steps for a plan."""
    replan_every: PositiveInt = 1
    """Actions taken from one plan, up to its length."""


@dataclass(frozen=True)
class StateChanges:
    """Future states, each written as the change, or move, from the state before it.

    One step changes a state by a few percent of its spread, and that change is what reveals the action.
    Noise of the state's own size would bury it. A column that repeats the action is kept as it is.
    """

    offset: np.ndarray
    scale: np.ndarray
    relative: np.ndarray
    """1 for a column that is written as a change, 0 for one that is written as a value."""
    limits: np.ndarray
    """The lowest and highest usual move of each column. Guidance overshoots, so plans are held within them."""

    def encode(self, states: np.ndarray, following: np.ndarray) -> np.ndarray:
        return np.asarray(np.arcsinh((following - self.relative * states - self.offset) / self.scale), np.float32)

    def decode(self, states: np.ndarray, moves: np.ndarray) -> np.ndarray:
        return np.asarray(np.sinh(moves) * self.scale + self.offset + self.relative * states)


@dataclass(frozen=True)
class WindowShape:
    history: int
    horizon: int
    constraints: int
    best_return: float
    """The label of the best tenth of the data."""


@dataclass(frozen=True)
class Memory:
    history: np.ndarray
    """The features of the last observations, by episode, time and column."""
    plan: np.ndarray
    """The moves that are still to be made."""
    steps: int

    def __getitem__(self, episodes: np.ndarray) -> Self:
        return replace(self, history=self.history[episodes], plan=self.plan[episodes])


def label_inputs(xp: Any, labels: Any, known: Any) -> Any:
    """A label that is dropped looks different from every value that it can have."""
    return xp.concatenate([known * (2 * labels - 1), known * (2 * labels - 1) ** 3, known], axis=1)


class PlannerPolicy(Policy):
    kind = "diffuser"

    def __init__(
        self,
        interface: Interface,
        features: VectorFeatures,
        moves: StateChanges,
        shape: WindowShape,
        weights: Weights,
        sampling: SamplingSettings,
    ) -> None:
        super().__init__(interface)
        self.features, self.moves, self.shape, self.weights, self.sampling = features, moves, shape, weights, sampling

    def tuned(self, values: dict[str, Any], where: str = "") -> Self:
        twin = copy.copy(self)
        twin.sampling = SamplingSettings.parse(self.sampling.model_dump() | values, where)
        return twin

    def step(self, observations: np.ndarray, state: Any, context: Context) -> tuple[np.ndarray, Memory]:
        features = self.features(observations, time=context.time)
        fresh = np.repeat(features[:, None], self.shape.history, axis=1)
        memory = state or Memory(fresh, np.empty((len(features), 0)), 0)
        if len(memory.history) != len(features):
            raise ImitantError(
                f"The state is for {len(memory.history)} episodes, and got {len(features)} observations."
            )
        history = np.concatenate([memory.history[:, 1:], features[:, None]], axis=1)
        restarting = np.zeros(len(features), dtype=bool) if context.starts is None else context.starts
        history[restarting] = fresh[restarting]
        plan = memory.plan
        if restarting.any() or not plan.shape[1]:
            # The same observations must give the same actions, so the noise follows from the step.
            rng = np.random.default_rng(memory.steps) if context.deterministic else self.rng
            plan = self.plan(history, rng, shared_noise=context.deterministic)[:, : self.sampling.replan_every]
        outputs = inverse_dynamics(np, self.weights, features, plan[:, 0])
        actions = self.interface.encoding.decode(self.interface.encoding.best(outputs))
        return actions, replace(memory, history=history, plan=plan[:, 1:], steps=memory.steps + 1)

    def plan(self, history: np.ndarray, rng: np.random.Generator, shared_noise: bool = True) -> np.ndarray:
        """The moves of the window's future, by DDIM (Song et al., 2021) with classifier-free guidance."""
        shape, sampling, batch = self.shape, self.sampling, len(history)
        columns = len(self.moves.scale)
        # The passes: no label, the return, and the return with each constraint.
        known = np.zeros((2 + shape.constraints, 1 + shape.constraints), dtype=np.float32)
        known[1:, 0], known[2:, 1:] = 1, np.eye(shape.constraints)
        target = shape.best_return if sampling.target_return is None else sampling.target_return
        labels = np.array([[target, *[1] * shape.constraints]], dtype=np.float32)
        others = [sampling.constraint_guidance] * shape.constraints
        mixture = np.array([1 - sampling.guidance, sampling.guidance - sum(others), *others], dtype=np.float32)
        past = np.tile(history.reshape(batch, -1), (len(known), 1))
        context = np.concatenate([past, label_inputs(np, labels, known).repeat(batch, axis=0)], axis=1)

        noise = rng.standard_normal((1 if shared_noise else batch, shape.horizon, columns), dtype=np.float32)
        windows = np.broadcast_to(sampling.temperature * noise, (batch, shape.horizon, columns)).copy()
        for level, lower in pairwise(np.linspace(1, 0, sampling.sampling_steps + 1, dtype=np.float32)):
            windows[:, : shape.history] = history[..., :columns]
            levels = np.full((len(context), 1), level)
            velocities = denoise(np, self.weights, np.tile(windows, (len(known), 1, 1)), levels, context)
            velocity = np.tensordot(mixture, velocities.reshape(len(known), *windows.shape), axes=1)
            signal, spread = signal_and_noise(np, level)
            clean = (signal * windows - spread * velocity).clip(*self.moves.limits)
            draw = (windows - signal * clean) / spread
            signal, spread = signal_and_noise(np, lower)
            windows = signal * clean + spread * draw
        return windows[:, shape.history :]

    def planned_states(self, observations: np.ndarray, time: np.ndarray | None = None) -> np.ndarray:
        """The states that the policy plans after a run of `history` observations."""
        states = [observations[-1].ravel()]
        for move in self.plan(self.features(observations, time=time)[None], np.random.default_rng(0))[0]:
            states.append(self.moves.decode(states[-1], move))
        return np.array(states)

    def to_arrays(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        tensors, features = self.features.to_arrays()
        tensors |= dict(self.weights) | {f"moves.{name}": array for name, array in vars(self.moves).items()}
        return tensors, {"shape": asdict(self.shape), "sampling": self.sampling.model_dump(), "features": features}

    @classmethod
    def from_arrays(cls, interface: Interface, tensors: dict[str, np.ndarray], description: dict[str, Any]) -> Self:
        features = features_from_arrays(interface, tensors, description["features"])
        assert isinstance(features, VectorFeatures)
        moves = StateChanges(*(tensors[f"moves.{item.name}"] for item in fields(StateChanges)))
        weights = {name: array for name, array in tensors.items() if name.endswith((".weight", ".bias"))}
        sampling = SamplingSettings.parse(description["sampling"])
        return cls(interface, features, moves, WindowShape(**description["shape"]), weights, sampling)
