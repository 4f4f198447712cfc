"""A Q-table as a policy, and a table's policy as a CSV file that an engineer can type into a controller."""

import csv
import io
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from imitant.core.errors import ImitantError
from imitant.core.files import atomic, register_output, require_replaceable
from imitant.core.interface import Interface
from imitant.policies.features import BinFeatures, IndexFeatures
from imitant.policies.network import NetworkPolicy
from imitant.policies.policy import Context, Policy


def table_policy(interface: Interface, features: IndexFeatures, table: np.ndarray) -> NetworkPolicy:
    """The policy that takes the action with the highest value in each of the table's rows."""
    layer = table, np.zeros(table.shape[1])
    return NetworkPolicy(replace(interface, joint_actions=True), features, [layer], "greedy")


def lookup_table(policy: Policy) -> tuple[list[str], list[list[Any]]]:
    """The header and a row for each state: its observation or its bins' edges, and the action with what it sets."""
    features, interface = getattr(policy, "features", None), policy.interface
    if not isinstance(features, IndexFeatures) or policy.remembers:
        raise ImitantError(
            "Only a policy over numbered or binned observations is a table, such as one of hql or q_learning. "
            "Export this one as .onnx."
        )
    if isinstance(features, BinFeatures):
        header = [f"{name}_{side}" for name in features.edges for side in ("from", "below")]
        spans = [list(zip(["", *edges], [*edges, ""], strict=True)) for edges in features.edges.values()]
        states = [[edge for span in cell for edge in span] for cell in product(*spans)]
        observations = features.examples()
    else:
        header, observations = list(interface.observation_columns), features.numbering.decode(np.arange(features.size))
        states = observations.reshape(features.size, -1).tolist()
    actions = interface.legal(policy.step(observations, None, Context())[0])
    parts = [states, actions.reshape(len(actions), -1).tolist()]
    header += interface.action_columns
    if interface.action_meanings:
        parts.append(interface.actuator_values(actions).tolist())
        header += interface.actuators
    return header, [[cell for part in row for cell in part] for row in zip(*parts, strict=True)]


def write_table(policy: Policy, path: Path) -> None:
    header, rows = lookup_table(policy)
    csv.writer(buffer := io.StringIO()).writerows([header, *rows])
    content = buffer.getvalue().encode()
    if path.is_file() and path.read_bytes() == content:
        return
    require_replaceable(path)
    with atomic(path) as temporary_path:
        temporary_path.write_bytes(content)
    register_output(path, content)
