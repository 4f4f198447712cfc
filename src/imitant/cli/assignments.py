"""`--set KEY=VALUE`, sorted into the sections of params.yaml."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from imitant.core.errors import ImitantError
from imitant.core.settings import read_yaml
from imitant.environments.environment import Environment
from imitant.tasks import open_environment

METHOD = ""
"""The section of the keys that have no prefix."""
_PREFIXES = ("env", "demos", "q_tables", "evaluation")


def _assign_value(values: dict[str, Any], key: str, value: Any, text: str) -> None:
    """Merge mappings, and refuse a second, different value for `key`."""
    if isinstance(values.get(key), dict) and isinstance(value, dict):
        for nested_key, nested_value in value.items():
            _assign_value(values[key], nested_key, nested_value, text)
    elif values.setdefault(key, value) is not value and values[key] != value:
        raise ImitantError(f"--set {text}: {key} was already set to {values[key]!r}. Give it one value.")


class Assignments:
    def __init__(self, texts: Sequence[str] | None, allowed: Sequence[str]) -> None:
        self.sections: dict[str, dict[str, Any]] = {section: {} for section in allowed}
        for text in texts or ():
            key, equals, value = text.partition("=")
            if not equals:
                raise ImitantError(f"--set {text}: write it as KEY=VALUE.")
            path = key.strip().split(".")
            section = path.pop(0) if len(path) > 1 and path[0] in _PREFIXES else METHOD
            if section not in allowed:
                kinds = " and ".join(f"{name}.KEY" if name else "the method's own" for name in allowed)
                raise ImitantError(f"--set {text}: this command has no use for {key}. Its settings are {kinds}.")
            values = self.sections[section]
            for part in path[:-1]:
                values = values.setdefault(part, {})
                if not isinstance(values, dict):
                    raise ImitantError(f"--set {text}: {part} was already set to {values!r}.")
            _assign_value(values, path[-1], read_yaml(value), text)

    def __getitem__(self, section: str) -> dict[str, Any]:
        return self.sections.get(section, {})

    def with_options(self, section: str, **options: Any) -> dict[str, Any]:
        """A section, over the command's own options where they were given."""
        for key in options.keys() & self[section].keys() & {"episodes", "seed"}:
            if options[key] and options[key] != self[section][key]:
                raise ImitantError(f"--{key} {options[key]} and --set {section}.{key} differ. Give one of them.")
        return {key: value for key, value in options.items() if value is not None} | self[section]

    def open(self, env: str | None) -> AbstractContextManager[Environment | None]:
        if env and self["env"].get("id", env) != env:
            raise ImitantError(f"--env {env} and --set env.id={self['env']['id']} differ. Give one of them.")
        values = self.with_options("env", id=env)
        return open_environment(values) if values else nullcontext()
