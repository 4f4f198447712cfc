"""The `study` section of params.yaml: what to run."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PositiveInt, Strict

from imitant.core.errors import ImitantError, suggest
from imitant.core.settings import Settings, as_section
from imitant.pipeline.params import Params
from imitant.training.catalogue import method_names, require_method

LISTED_METHODS = ("bc", "gail", "hql", "diffuser", "ppo", "dqn")
"""Those with a list of their own under `study`, and a stage in dvc.yaml. Any other runs as a variant."""
_FIXED_SECTIONS = ("study", "tasks", "expert", "demos", "fit", "q_tables", "evaluation")
RESERVED = frozenset(
    [
        "summary",
        "tasks",
        "plots",
        "study",
        "expert",
        "demos",
        "q_tables",
        "evaluation",
        "evaluations",
        "datasets",
        "timings",
        "data_efficiency",
        "random",
        "zero",
        "schedule",
        "timeclock",
        "rule",
        "constant",
        "repeat",
    ]
)


def _usable(name: str) -> str:
    """Names become parts of paths, stage names, shell commands and `dvc exp run -S` keys."""
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,31}", name):
        raise ValueError("a name is up to 32 of a-z, 0-9 and _, and starts with a letter")
    if name in RESERVED:
        raise ValueError("imitant uses that name for something else; choose another")
    return name


def _distinct(items: list[Any]) -> list[Any]:
    if any(item in items[:position] for position, item in enumerate(items)):
        raise ValueError("list each entry once")
    return items


def _wrap_in_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Name = Annotated[str, AfterValidator(_usable)]
Names = Annotated[list[Name], AfterValidator(_distinct)]
Seed = Annotated[int, Strict(), Field(ge=0, lt=2**32)]


class Variant(Settings):
    name: Name
    """Its name in reports, and the section that holds its settings."""
    method: str
    task: Name


class DataEfficiency(Settings):
    method: str
    task: Name
    sizes: list[PositiveInt] = Field(min_length=1)
    """Numbers of demonstrated episodes; on a building of weeks, and for HQL of real tables."""


class Study(Settings):
    """Every further key is a method, with the list of tasks that it runs on."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Names]

    seeds: Annotated[list[Seed], Field(min_length=1), AfterValidator(_distinct)]
    tasks: Annotated[Names, Field(min_length=1)]
    experts: Names
    logs: dict[Name, Annotated[list[Path], BeforeValidator(_wrap_in_list), Field(min_length=1)]]
    variants: list[Variant]
    data_efficiency: list[DataEfficiency]

    @property
    def methods(self) -> dict[str, list[str]]:
        return self.__pydantic_extra__

    def runs(self, task: str) -> dict[str, str]:
        """The method behind each name that is trained on a task."""
        plain = {method: method for method, tasks in self.methods.items() if task in tasks}
        return plain | {variant.name: variant.method for variant in self.variants if variant.task == task}


def read_study(params: Params) -> Study:
    """Raise unless every name in params.yaml refers to something."""
    study = Study.parse(params.content.get("study"), "study")
    _check_names(params, study)
    return study


def _check_names(params: Params, study: Study) -> None:
    for method in study.methods.keys() - set(LISTED_METHODS):
        remedy = (
            "Run it under study.variants."
            if method in method_names()
            else suggest(method, [*LISTED_METHODS, *Study.model_fields])
        )
        raise ImitantError(f"study.{method} = {study.methods[method]}: the pipeline has no such list. {remedy}")
    # The settings of a variant or task that is switched off may stay in the file.
    known = [*_FIXED_SECTIONS, *method_names(), *(variant.name for variant in study.variants)]
    defined = as_section(params.content.get("tasks"), "tasks") | dict.fromkeys(study.logs)
    for section, entries in params.content.items():
        if section not in known and not any(str(section).startswith(f"{method}_") for method in method_names()):
            raise ImitantError(f"{section} is not a section of params.yaml. {suggest(str(section), known)}")
        for task in as_section(entries, section).keys() - defined.keys() if section != "study" else ():
            raise ImitantError(f"{section}.{task}: there is no such task under `tasks`. {suggest(str(task), defined)}")
    lists = {"experts": study.experts, "logs": list(study.logs)} | study.methods
    lists |= {"variants": [v.task for v in study.variants], "data_efficiency": [d.task for d in study.data_efficiency]}
    for key, tasks in lists.items():
        for task in set(tasks) - set(study.tasks):
            raise ImitantError(f"study.{key} has {task!r}, and study.tasks does not. Add it there, or remove it here.")
    for task in set(study.experts) & set(study.logs):
        raise ImitantError(
            f"{task!r} is in both study.experts and study.logs. A task has one source of demonstrations."
        )
    for variant in study.variants:
        require_method(variant.method, "study.variants.method")
        if variant.name == "fit":
            raise ImitantError("study.variants: imitant uses the name 'fit' for something else. Choose another.")
        if (
            variant.name in LISTED_METHODS
            or sum((v.name, v.task) == (variant.name, variant.task) for v in study.variants) > 1
        ):
            raise ImitantError(f"study.variants: the name {variant.name!r} is taken. Try {variant.method}_2.")
    for task in study.tasks:
        if task not in study.logs and params.is_fitted(task):
            raise ImitantError(f"tasks.{task}.id = 'fitted' is a building fitted to a log. Name one under study.logs.")
        if task not in study.logs and not params.section("tasks", task)[0]:
            raise ImitantError(f"tasks.{task} names no environment. Give it an `id`, or give it logs under study.logs.")
    for entry in study.data_efficiency:
        require_method(entry.method, "study.data_efficiency.method")
