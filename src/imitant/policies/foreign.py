"""A user's own controller behind the policy interface. Both kinds run the user's code."""

import pickle
from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Dict

from imitant.core.errors import ImitantError, suggest
from imitant.core.interface import Interface
from imitant.core.spaces import batch_shape, bounds, flatten, row_space, shape, sizes, unflatten
from imitant.policies.policy import Context, Policy

SB3_CLASSES = {
    **{name.lower(): f"stable_baselines3.{name}" for name in ("PPO", "A2C", "DQN", "SAC", "TD3", "DDPG")},
    **{name.lower(): f"sb3_contrib.{name}" for name in ("TRPO", "TQC", "QRDQN", "ARS", "CrossQ")},
    **{name.lower(): f"sb3_contrib.{name}" for name in ("MaskablePPO", "RecurrentPPO")},
}


class ForeignPolicy(Policy):
    def __init__(self, interface: Interface, source: str, name: str) -> None:
        super().__init__(interface)
        self.source, self.name = source, name

    def __getstate__(self) -> dict[str, Any]:
        """A simulation process loads the controller for itself."""
        return {key: value for key, value in vars(self).items() if key != "controller"}

    def __copy__(self) -> ForeignPolicy:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def _native(self, row: np.ndarray) -> Any:
        """An observation as the environment gave it. It is a copy, which the controller may change."""
        return unflatten(self.interface.nested_observations or self.interface.observation_space, row)


class FunctionPolicy(ForeignPolicy):
    """The function `name` of the module `source`, which maps one observation to one action."""

    # We cannot tell whether it keeps state, so it is treated as if it did.
    plays_alone = True

    def __init__(self, interface: Interface, source: str, name: str, action_space: Any = None) -> None:
        """`action_space` is the environment's own, which may be nested."""
        super().__init__(interface, source, name)
        self.action_space = action_space

    @cached_property
    def controller(self) -> Callable[[Any], Any]:
        try:
            function: Callable[[Any], Any] = getattr(import_module(self.source), self.name)
        except Exception as error:
            raise ImitantError(f"Cannot load {self.source}:{self.name}: {error}. Put its module in inputs/.") from None
        return function

    def step(self, observations: np.ndarray, state: Any, context: Context) -> tuple[np.ndarray, None]:
        return np.array([self._action(observation) for observation in observations]), None

    def _action(self, observation: np.ndarray) -> np.ndarray:
        space, controller = self.interface.action_space, self.controller
        try:
            action = controller(self._native(observation))
        except Exception as error:
            raise ImitantError(f"{self.source}:{self.name} raised {type(error).__name__}: {error}") from None
        try:
            flat = flatten(self.action_space, action) if isinstance(action, dict | tuple) else action
            values = np.asarray(flat, dtype=float).reshape(shape(space))
        except ImitantError, LookupError, TypeError, ValueError:
            values = np.full(shape(space), np.nan)
        low, high = bounds(space)
        legal = np.isfinite(values).all()
        if self.interface.discrete_actions:
            legal &= ((values.ravel() >= low) & (values.ravel() <= high) & (values.ravel() % 1 == 0)).all()
        if not legal:
            raise ImitantError(f"{self.source}:{self.name} returned {action!r}, which is not an action of {space}.")
        return values.astype(space.dtype) if self.interface.discrete_actions else values


class Sb3Policy(ForeignPolicy):
    """The model that the Stable-Baselines3 algorithm `name` saved at `source`. Loading it unpickles it."""

    def __init__(self, interface: Interface, source: str, name: str) -> None:
        super().__init__(interface, source, name.lower().replace("_", "").replace("ppolstm", "recurrentppo"))
        if self.name not in SB3_CLASSES:
            raise ImitantError(f"Stable-Baselines3 has no algorithm {name!r}. {suggest(self.name, SB3_CLASSES)}")
        # Both variants are PPO to their users, so the file decides which it is.
        if self.name == "ppo":
            self.name = self._variant_of_ppo()
        self.remembers, self.uses_masks = self.name == "recurrentppo", self.name == "maskableppo"

    def _variant_of_ppo(self) -> str:
        from stable_baselines3.common.save_util import load_from_zip_file

        try:
            module = (load_from_zip_file(self.source, device="cpu")[0] or {})["policy_class"].__module__
        except Exception:  # Loading it for real will say why.
            return "ppo"
        return "maskableppo" if "maskable" in module else "recurrentppo" if "recurrent" in module else "ppo"

    @cached_property
    def controller(self) -> tuple[Any, Any]:
        """The model, and the VecNormalize that it was trained behind, if any."""
        import_module("torch").set_num_threads(1)  # On a few rows at a time, threads only wait for each other.
        library, name = SB3_CLASSES[self.name].split(".")
        try:
            model = getattr(import_module(library), name).load(self.source, device="cpu")
        except Exception as error:
            raise ImitantError(f"Cannot load {self.source} as a model of {name}: {error}") from None
        return model, self._statistics(model)

    def _statistics(self, model: Any) -> Any:
        """A model's file does not say whether it was trained behind VecNormalize, but its last observation shows it.

        Such a model keeps that observation both raw and scaled. An off-policy model keeps two in any case: without
        VecNormalize, the "raw" one is that of the step before.
        """
        raw, seen = model._last_original_obs, model._last_obs
        if raw is None or seen is None or not _distance(raw, seen):
            return None
        path, space = Path(self.source), model.observation_space
        certain = not hasattr(model, "replay_buffer") or _looks_scaled(raw, seen, space)
        found = _statistics_files(path)
        if not found and not certain:
            return None
        if len(found) != 1:
            raise ImitantError(
                f"{path} was trained on observations that VecNormalize scaled, and needs its statistics. Beside it "
                f"are {', '.join(p.name for p in found) or 'none'}. Save them there as {path.stem}.pkl."
            )
        try:
            statistics = pickle.loads(found[0].read_bytes())
            if statistics.observation_space.shape == space.shape:
                explains = _distance(statistics.normalize_obs(raw), seen) < _distance(raw, seen)
                return statistics if certain or explains else None
        except Exception as error:
            raise ImitantError(f"{found[0]} does not hold the statistics of a VecNormalize: {error}") from None
        if certain:
            raise ImitantError(f"{found[0]} holds the statistics of other observations than those of {path}.")
        return None

    def model_interface(self) -> Interface:
        """What the model takes and gives, with its actions as `step` hands them on."""
        model, own = self.controller[0], self.interface
        theirs = Interface.of(model.observation_space, model.action_space)
        actions = theirs.action_space
        if type(actions) is type(own.action_space) and actions.shape == own.action_space.shape:
            alike = np.array_equal(sizes(actions), sizes(own.action_space)) if own.discrete_actions else self._rescales
            actions = own.action_space if alike else actions
        return Interface(theirs.observation_space, actions, theirs.observation_names)

    @cached_property
    def _rescales(self) -> bool:
        """Whether the model acts from -1 to 1 or from 0 to 1, as behind RescaleAction, and the task does not."""
        theirs = np.array(bounds(row_space(self.controller[0].action_space, "actions")))
        own = np.array(bounds(self.interface.action_space))
        unit = (theirs[1] == 1).all() and ((theirs[0] == -1).all() or (theirs[0] == 0).all())
        return bool(unit and np.isfinite(own).all() and not np.array_equal(theirs, own))

    def step(self, observations: np.ndarray, state: Any, context: Context) -> tuple[np.ndarray, Any]:
        (model, statistics), space = self.controller, self.interface.action_space
        seen: Any = observations
        if isinstance(model.observation_space, Dict):
            rows = [self._native(row) for row in observations]
            seen = {key: np.array([row[key] for row in rows]) for key in model.observation_space}
        # Its memory is a pair of arrays by layer and episode; ours has the episode first.
        memory = None if state is None else tuple(np.ascontiguousarray(part) for part in np.moveaxis(state, 0, 2))
        masks = {"action_masks": context.masks} if self.uses_masks else {}
        actions, memory = model.predict(
            statistics.normalize_obs(seen) if statistics else seen,
            memory,
            context.starts,
            context.deterministic,
            **masks,
        )
        rows_of_actions, (low, high) = np.reshape(actions, (len(observations), -1)), bounds(space)
        if self.interface.discrete_actions:
            rows_of_actions = rows_of_actions.astype(np.int64) + low  # It counts every space from 0.
        elif self._rescales:
            least = model.action_space.low.ravel()
            rows_of_actions = low + (rows_of_actions - least) / (1 - least) * (high - low)
        return rows_of_actions.reshape(batch_shape(space)), np.moveaxis(memory, 2, 0) if self.remembers else None


def _statistics_files(model: Path) -> list[Path]:
    """The files beside a model that may hold its VecNormalize. Those that bear its name come before any other."""
    folder = model.parent
    named = {*folder.glob(f"*{model.stem}*.pkl"), *model.with_suffix("").glob("*.pkl")}
    # Stable-Baselines3's own checkpoints are NAME_N_steps.zip and NAME_vecnormalize_N_steps.pkl.
    named |= {p for p in folder.glob("*_vecnormalize_*.pkl") if p.stem.replace("_vecnormalize", "") == model.stem}
    return sorted([path for path in named if "buffer" not in path.stem] or folder.glob("*[nN]orm*.pkl"))


def _parts(batch: Any) -> dict[str, np.ndarray]:
    return batch if isinstance(batch, dict) else {"": batch}


def _distance(first: Any, second: Any) -> float:
    return float(sum(np.abs(part.astype(float) - _parts(second)[key]).sum() for key, part in _parts(first).items()))


def _looks_scaled(raw: Any, seen: Any, space: Any) -> bool:
    """Whether `seen` cannot have come straight from the environment that gave `raw`: by its type, or by its bounds."""
    for key, part in _parts(seen).items():
        unscaled, own = _parts(raw)[key], space[key] if key else space
        if part.dtype != unscaled.dtype or (unscaled[0] in own and part[0] not in own):
            return True
    return False
