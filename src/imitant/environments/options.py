"""Whether the keyword arguments for `gymnasium.make` change the task that an id is registered for."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

NEUTRAL_OPTIONS = ("render_mode", "disable_env_checker")


def has_changed_options(spec: EnvSpec, options: Mapping[str, Any]) -> bool:
    """Return whether any of `options` differs from its registered value, or else from the constructor's default."""
    options = {key: value for key, value in options.items() if key not in NEUTRAL_OPTIONS}
    if not options:
        return False
    defaults = _get_constructor_defaults(spec) | spec.kwargs
    return not all(key in defaults and _is_equal(value, defaults[key]) for key, value in options.items())


def _get_constructor_defaults(spec: EnvSpec) -> dict[str, Any]:
    constructor: Any = load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
    try:
        parameters = inspect.signature(constructor).parameters
    except TypeError, ValueError:
        return {}
    return {name: one.default for name, one in parameters.items() if one.default is not inspect.Parameter.empty}


def _is_equal(first: Any, second: Any) -> bool:
    """Compare element by element, since YAML gives a list where a default is a tuple or an array."""
    try:
        return bool(np.array_equal(first, second))
    except TypeError, ValueError:
        return False
