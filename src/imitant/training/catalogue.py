"""The methods, found by name. Nothing lists them, and nothing is imported to find them."""

import pkgutil
from pathlib import Path

from imitant import methods
from imitant.core.errors import ImitantError, suggest


def method_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(methods.__path__))


def method_file(name: str, part: str = "trainer") -> Path | None:
    """The file of a method's `trainer`, or of its `ablations` or `policy` if it has them."""
    for folder in map(Path, methods.__path__):
        for path in (folder / name / f"{part}.py", *[folder / f"{name}.py"] * (part == "trainer")):
            if path.is_file():
                return path
    return None


def method_module(name: str, part: str = "trainer") -> str | None:
    if not (path := method_file(name, part)):
        return None
    return f"imitant.methods.{name}.{part}" if path.parent.name == name else f"imitant.methods.{name}"


def require_method(name: str, where: str = "METHOD") -> None:
    if name not in method_names():
        raise ImitantError(f"{where} = {name!r}: there is no such method. {suggest(str(name), method_names())}")
