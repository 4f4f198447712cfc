"""Check all of params.yaml before anything is trained."""

from contextlib import nullcontext
from difflib import get_close_matches
from typing import Any

from imitant.core.errors import ImitantError, suggest
from imitant.datasets.importers.settings import DemoSettings
from imitant.environments.environment import Environment
from imitant.environments.named_policies import named_policy
from imitant.evaluation.evaluator import EvaluationSettings
from imitant.methods.q_learning import table_settings
from imitant.pipeline.params import Params
from imitant.pipeline.study import Study, read_study
from imitant.tasks import open_environment
from imitant.training.catalogue import method_names
from imitant.training.method import Method, choose_method, find_trainer, place_to_train


def validate(params: Params) -> None:
    """Raise on the first fault."""
    study = read_study(params)
    for task in study.tasks:
        values, key = params.section("tasks", task)
        with open_environment(values, key) if values else nullcontext() as environment:
            _check_task(params, study, task, environment)


def _method(name: str, values: dict[str, Any], key: str, task: Environment | None) -> Method:
    with place_to_train(values, task, key) as environment:
        return choose_method(name, values, environment, key)


def _check_task(params: Params, study: Study, task: str, environment: Environment | None) -> None:
    EvaluationSettings.parse(*params.section("evaluation", task))
    demonstrated = task in study.experts or task in study.logs
    if demonstrated:
        demos = DemoSettings.parse(*params.section("demos", task))
    for path in study.logs.get(task, ()):
        if not path.exists():
            raise ImitantError(f"study.logs.{task} = {str(path)!r}: there is no such file or folder.")
    if task in study.experts and environment:
        _check_expert(params, task, environment, demos)
    runs = study.runs(task)
    for name, method in runs.items():
        chosen = _method(method, *params.section(name, task), environment)
        needs = chosen.trainer.needs
        if not demonstrated and "demonstrations" in needs:
            raise ImitantError(f"{name} on {task} needs demonstrations. Add {task} to study.experts or study.logs.")
        if (
            getattr(chosen.settings, "warm_start", False)
            and not getattr(chosen.settings, "start_from", None)
            and "bc" not in runs.values()
        ):
            raise ImitantError(
                f"{name}.{task}.warm_start = True starts from behavioural cloning, so the report must show BC beside "
                f"it. Add {task} to study.bc, or switch the warm start off."
            )
        if "expert" in needs and task not in study.experts:
            raise ImitantError(f"{name} on {task} asks an expert for its actions. Add {task} to study.experts.")
        if "q_tables" in needs and environment:
            values, key = params.section("q_tables", task)
            table_settings(values, environment, key)
    for method in (entry.method for entry in study.data_efficiency if entry.task == task):
        if (
            runs.get(method) != method
            or not environment
            or not {"demonstrations", "q_tables"} & {*find_trainer(method).needs}
        ):
            raise ImitantError(
                f"study.data_efficiency has {method} on {task}. That takes a simulator, and a method that learns "
                f"from data and lists {task} under study."
            )


def _check_expert(params: Params, task: str, environment: Environment, demos: DemoSettings) -> None:
    name, values, key = params.expert(task)
    if unused := demos.model_fields_set & {"mask", "only_successful", "min_return", "reference_return"}:
        raise ImitantError(f"demos.{task}.{min(unused)} applies only to a task in study.logs. Remove it.")
    if name in method_names():
        if {"demonstrations", "q_tables", "expert"} & {*_method(name, values, key, environment).trainer.needs}:
            raise ImitantError(f"{key}.method = {name!r}: an expert learns from the reward alone. Use ppo, for one.")
        return
    try:
        named_policy(name, environment)
    except ImitantError as error:
        nearest = get_close_matches(name, method_names(), n=1)
        raise ImitantError(f"{key}.method = {name!r}: {suggest(name, nearest) if nearest else error}") from None
    if values:
        raise ImitantError(
            f"{key}.method = {name!r} is not trained, so it takes no settings. Remove {', '.join(values)}."
        )
    if demos.expert_share < 1:
        raise ImitantError(f"demos.{task}.expert_share needs the checkpoints of a trained expert, and {name} has none.")
