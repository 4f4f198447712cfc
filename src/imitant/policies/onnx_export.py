"""A policy without memory as an ONNX graph: raw observations in; deterministic actions out, and whether they are valid.

The graph is recorded while the policy's own NumPy code runs on stand-ins, so the two cannot drift apart.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from onnx import checker, helper

from imitant.core.checksums import BLANK_CHECKSUM, fill_checksum
from imitant.core.errors import ImitantError
from imitant.core.files import atomic, require_replaceable
from imitant.core.spaces import shape, width
from imitant.policies.example_inputs import example_inputs
from imitant.policies.features import CLIP, VectorFeatures
from imitant.policies.guard import Guard
from imitant.policies.policy import Policy
from imitant.policies.tracing import Graph, Value

OPSET, IR_VERSION = 17, 8


def require_exportable(policy: Policy, path: Path) -> None:
    if not policy.traceable:
        raise ImitantError(f"Only a feed-forward policy can be written as ONNX, and this is a {policy.kind}.")
    if path.suffix != ".onnx":
        raise ImitantError(f"--out {path}: a policy is exported as ONNX, so name a file that ends in .onnx.")
    require_replaceable(path)


def estimated_ranges(policy: Policy) -> np.ndarray | None:
    """For a policy whose file holds no trained ranges. A `Guard.around` them ends where its inputs are cut off."""
    if not isinstance(features := getattr(policy, "features", None), VectorFeatures):
        return None
    standardised = ~np.isin(features.gain, (0, 1))
    reach = np.divide(CLIP / 3, features.gain, out=np.full(len(features.gain), np.inf), where=standardised)
    return np.array([features.mean - reach, features.mean + reach])


def input_type(policy: Policy) -> np.dtype:
    """Single precision, unless the policy's readings need more."""
    features = getattr(policy, "features", None)
    return features.mean.dtype if isinstance(features, VectorFeatures) else np.dtype(np.float32)


def outputs(policy: Any, observations: Any, time: Any, xp: Any = np) -> dict[str, Any]:
    """What the ONNX file of a guarded policy computes."""
    guard: Guard = policy.guard
    chosen = policy.act(guard.admit(observations, xp), deterministic=True, xp=xp, time=time)
    actions = policy.interface.legal(guard.release(chosen, observations, xp), xp)
    found = {"actions": actions.astype(np.float32 if actions.dtype.kind == "f" else np.int64)}
    found |= {"setpoints": guard.setpoint_values(actions, xp)} if guard.setpoints else {}
    return found | {"valid": guard.valid(observations, xp)}


def write_onnx(policy: Policy, path: Path) -> dict[str, np.ndarray]:
    """Gives the test vectors, which the file holds too: its inputs and outputs by name."""
    require_exportable(policy, path)
    guard = policy.guard or Guard.around(policy.interface, estimated_ranges(policy))
    policy, graph, interface = policy.guarded(guard), Graph(), policy.interface
    inputs = {"observations": Value(graph, "observations", input_type(policy)), "time": Value(graph, "time", np.int64)}
    traced = outputs(policy, inputs["observations"], inputs["time"], graph)
    graph.nodes += [helper.make_node("Identity", [value.name], [name]) for name, value in traced.items()]
    sizes = {
        "observations": [width(interface.observation_space)],
        "actions": shape(interface.action_space),
        "setpoints": [len(guard.setpoints)],
    }
    if not interface.clock:
        del inputs["time"]
    ports = [[_port(name, value, sizes.get(name, ())) for name, value in side.items()] for side in (inputs, traced)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "policy", ports[0], ports[1], graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        doc_string=BLANK_CHECKSUM,
    )
    vectors = _test_vectors(policy, guard)
    listed = {name: np.where(np.isnan(a), np.array(None), a).tolist() for name, a in vectors.items()}
    properties = {"imitant": interface.to_json(), "imitant_guard": guard.to_json(), "imitant_test_vectors": listed}
    helper.set_model_props(model, {key: json.dumps(content) for key, content in properties.items()})
    checker.check_model(model)
    with atomic(path) as draft:
        draft.write_bytes(fill_checksum(model.SerializeToString()))
    return vectors


def _test_vectors(policy: Policy, guard: Guard) -> dict[str, np.ndarray]:
    def answers(rows: np.ndarray, times: np.ndarray) -> dict[str, np.ndarray]:
        return outputs(policy, rows.astype(input_type(policy)), times)

    rows, times = example_inputs(guard, lambda *inputs: answers(*inputs)["actions"])
    clock = {"time": times.astype(np.int64)} if policy.interface.clock else {}
    return {"observations": rows} | clock | answers(rows, times)


def _port(name: str, value: Value, sizes: Sequence[int]) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), ["batch", *sizes])
