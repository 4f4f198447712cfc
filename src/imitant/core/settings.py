"""Validated settings, with errors that name the key, the value and the remedy."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError

from imitant.core.errors import ImitantError, suggest

DEFAULT = "default"
"""A value that leaves its setting as if it were not there. It keeps the key in the file for `dvc exp run -S`."""

Fraction = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """Base of every settings class. A field's docstring is its entry in docs/settings.md."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_not_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and bool not in (annotation, *get_args(annotation)):
            raise ValueError("this setting is not a switch, so true and false mean nothing to it")
        return value

    @classmethod
    def parse(cls, values: Any, where: str = "") -> Self:
        """Validate `values`, which the user wrote under the key `where`."""
        try:
            return cls.model_validate(as_section(values, where))
        except ValidationError as error:
            raise ImitantError("\n".join(cls._explain(item, where) for item in error.errors())) from None

    @classmethod
    def _explain(cls, error: ErrorDetails, where: str) -> str:
        path = [str(part) for part in error["loc"]]
        key = ".".join(filter(None, [where, *path]))
        reason = error["msg"].removeprefix("Value error, ")
        if error["type"] == "missing":
            return f"{key} is missing. Add it."
        if not path:
            return f"{key or 'settings'}: {reason}."
        if error["type"] == "extra_forbidden":
            reason = "there is no such setting. " + suggest(path[-1], cls._names_under(path[:-1]))
        return f"{key} = {error['input']!r}: {reason[0].lower()}{reason[1:]}" + "." * (reason[-1] not in ".?")

    @classmethod
    def _names_under(cls, path: list[str]) -> list[str]:
        for position, part in enumerate(path):
            annotation = cls.model_fields[part].annotation if part in cls.model_fields else None
            for kind in (annotation, *get_args(annotation)):
                if isinstance(kind, type) and issubclass(kind, Settings):
                    return kind._names_under(path[position + 1 :])
        return list(cls.model_fields)


def as_section(values: Any, where: str) -> dict[str, Any]:
    """A mapping of settings. An empty section of a YAML file reads as None."""
    if values is not None and not isinstance(values, Mapping):
        raise ImitantError(f"{where} = {values!r}: expected settings, as in `{{key: value}}`, or `{{}}`.")
    return {key: value for key, value in (values or {}).items() if value != DEFAULT}


def read_yaml(source: Path | str) -> Any:
    """Parse a file, or a text, as YAML 1.2: the dialect of DVC, in which 1e-3 is a number."""
    try:
        return YAML(typ="safe", pure=True).load(source)
    except YAMLError as error:
        raise ImitantError(f"{source} is not valid YAML: {error}") from None
