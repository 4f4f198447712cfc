"""The policy that a name on the command line, or under `expert`, stands for."""

from pathlib import Path

import numpy as np

from imitant.core.errors import ImitantError
from imitant.core.interface import Interface
from imitant.core.spaces import shape, width
from imitant.environments.environment import Environment
from imitant.policies.controls import ConstantPolicy, RandomPolicy
from imitant.policies.foreign import FunctionPolicy, Sb3Policy
from imitant.policies.policy import Policy
from imitant.policies.storage import load_policy


def named_policy(name: str, environment: Environment) -> Policy:
    interface = environment.interface
    policy: Policy
    match name.split(":", 2):
        case ["random"]:
            return RandomPolicy(interface)
        case ["zero"] if not Path(name).is_file():
            if zero_policy := create_zero_policy(interface):
                return zero_policy
            raise ImitantError(
                f"`zero` needs continuous actions that include 0, and these are {interface.action_space}."
            )
        case [controller] if controller in environment.controllers:
            return environment.controller(controller)
        case ["constant", values]:
            return ConstantPolicy(interface, _constant(values, interface))
        case ["python", module, function]:
            environment.watch_files(module)
            policy = FunctionPolicy(interface, module, function, environment.native_actions)
            _ = policy.controller
            return policy
        case ["sb3", algorithm, path]:
            environment.watch_files()
            policy = Sb3Policy(interface, str(Path(path).resolve()), algorithm)
            environment.require_fit(policy.model_interface(), path)
            return policy
    if not Path(name).is_file():
        forms = ", ".join(["random", "zero", *environment.controllers, "constant:N", "python:MODULE:FUNCTION"])
        raise ImitantError(
            f"{environment.settings.id} has no `{name}`: it is neither a policy file nor one of {forms} and "
            "sb3:ALGORITHM:FILE."
        )
    policy = load_policy(name)
    environment.require_fit(policy.interface, name, policy.task)
    return policy


def create_zero_policy(interface: Interface) -> ConstantPolicy | None:
    """Return the policy whose action is always 0, or None if the actions are discrete or their bounds exclude 0."""
    space = interface.action_space
    action = np.zeros(shape(space), space.dtype)
    return ConstantPolicy(interface, action) if not interface.discrete_actions and space.contains(action) else None


def _constant(text: str, interface: Interface) -> np.ndarray:
    space = interface.action_space
    try:
        action = np.array(text.split(",")).astype(space.dtype).reshape(shape(space))
        if space.contains(action):
            return action
    except OverflowError, ValueError:
        pass
    form = "one number" if width(space) == 1 else f"{width(space)} numbers, with commas between them"
    raise ImitantError(f"constant:{text} is not an action of {space}. Give {form}.")
