"""A task's environment, expert and datasets, as a stage finds them."""

from collections.abc import Collection
from typing import Any

from imitant.datasets.q_tables import QTables
from imitant.environments.environment import Environment
from imitant.environments.named_policies import named_policy
from imitant.pipeline.stage import Stage
from imitant.policies.policy import Policy
from imitant.tasks import open_environment


def open_task(stage: Stage) -> Environment | None:
    """A task with no settings has no simulator."""
    values, key = stage.section("tasks")
    if not values:
        return None
    environment = stage.resources.enter_context(open_environment(values, key))
    stage.environments.append(environment)
    return environment


def expert_policy(stage: Stage, environment: Environment) -> Policy:
    return named_policy(stage.facts.get("expert") or str(stage.paths.policy("expert")), environment)


def datasets(stage: Stage, needs: Collection[str], environment: Environment | None) -> dict[str, Any]:
    """The stored data that a method with these needs learns from."""
    found: dict[str, Any] = {}
    if "demonstrations" in needs:
        from imitant.datasets.store import read_store

        for name, folder in (("demonstrations", "train"), ("held_out", "held_out")):
            part = read_store(stage.paths.demonstrations / folder)
            found[name] = (environment.adapt_demonstrations(part) if environment else part) or None
    if "q_tables" in needs and environment and stage.facts.get("gathers_q_tables"):
        from imitant.methods.q_learning import gather_tables, table_settings

        values, key = stage.section("q_tables")
        found["q_tables"] = gather_tables(table_settings(values, environment, key), environment, seed=0)
    elif "q_tables" in needs:
        found["q_tables"] = QTables.load(stage.paths.q_tables)
    return found
