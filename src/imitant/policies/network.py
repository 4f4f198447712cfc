"""A feed-forward policy, run in NumPy: far quicker than PyTorch on one observation."""

from collections.abc import Sequence
from typing import Any, Literal, Self, get_args

import numpy as np

from imitant.core.encodings import IndexEncoding, ScaledEncoding
from imitant.core.interface import Interface
from imitant.core.spaces import shape
from imitant.policies.features import Features, IndexFeatures, VectorFeatures, features_from_arrays
from imitant.policies.guard import RowFunction
from imitant.policies.policy import Context, MemorylessPolicy

type Activation = Literal["tanh", "relu"]
type Head = Literal["softmax", "greedy", "gaussian", "tanh", "tanh_gaussian"]
"""What the last layer's outputs are.

softmax: the logits of the actions. greedy: their values, with `noise` the chance of a random one.
gaussian: the mean action, with `noise` its deviation. tanh: the same, before squashing.
tanh_gaussian: the means and then the log deviations, before squashing.
"""


class NetworkPolicy(MemorylessPolicy):
    kind, traceable = "network", True

    def __init__(
        self,
        interface: Interface,
        features: Features,
        layers: Sequence[tuple[np.ndarray, np.ndarray]],
        head: Head,
        activation: Activation = "tanh",
        noise: np.ndarray | float = 0.0,
    ) -> None:
        """Each layer is a weight matrix, inputs by outputs, and a bias."""
        super().__init__(interface)
        if head not in get_args(Head.__value__) or activation not in get_args(Activation.__value__):
            raise ValueError(f"no network has the head {head!r} and the activation {activation!r}")
        self.features, self.head, self.activation = features, head, activation
        self.layers = [(_own(weight), _own(bias)) for weight, bias in layers]
        self.noise = _own(np.atleast_1d(noise))

    def outputs(self, observations: Any, xp: Any = np, time: Any = None) -> Any:
        """The forward pass. ONNX export traces it, with `xp` a graph in place of NumPy."""
        inputs, (weight, bias) = self.features(observations, xp, time), self.layers[0]
        table = isinstance(self.features, IndexFeatures)
        values = (xp.take(weight, inputs, axis=0) if table else inputs.dot(weight)) + bias
        for weight, bias in self.layers[1:]:
            values = (xp.tanh(values) if self.activation == "tanh" else xp.maximum(values, 0)).dot(weight) + bias
        return values

    def act(self, observations: Any, deterministic: bool, xp: Any = np, time: Any = None) -> Any:
        return self._choose(self.outputs(observations, xp, time), deterministic, xp)

    def step(self, observations: np.ndarray, state: Any, context: Context) -> tuple[np.ndarray, None]:
        return self.act(observations, context.deterministic, time=context.time), None

    def quick_step(self, deterministic: bool) -> RowFunction | None:
        """Between a simulator's steps the caches are cold, and each NumPy call costs more than its arithmetic.

        So this second forward pass works in place, with each bias as a last row of weights that meets a
        constant input of 1. A test holds it equal to `outputs`.
        """
        if not isinstance(self.features, VectorFeatures):
            return None
        inputs = [np.ones(len(weight) + 1, dtype=np.float32) for weight, _ in self.layers]
        *hidden, last = (np.vstack(layer) for layer in self.layers)
        stages = list(zip(inputs, hidden, (buffer[:-1] for buffer in inputs[1:]), strict=False))
        write, squash = self.features.writer(inputs[0][:-1]), self.activation == "tanh"
        encoding = self.interface.encoding
        picks_best = deterministic and isinstance(encoding, IndexEncoding)
        choices = list(encoding.decode(np.arange(encoding.size))) if picks_best else []
        is_mean = deterministic and self.head == "gaussian" and shape(self.interface.action_space) == (encoding.size,)
        scale = (encoding.reach, encoding.centre) if is_mean and isinstance(encoding, ScaledEncoding) else None

        def choose(row: Sequence[float]) -> np.ndarray:
            write(row)
            for values, weight, following in stages:
                values.dot(weight, following)
                if squash:
                    np.tanh(following, following)
                else:
                    np.maximum(following, 0, out=following)
            outputs = inputs[-1].dot(last)
            if scale:
                return np.asarray(outputs * scale[0] + scale[1])
            return choices[outputs.argmax()] if picks_best else self._choose(outputs[None], deterministic)[0]

        return choose

    def _choose(self, outputs: Any, deterministic: bool, xp: Any = np) -> Any:
        return self.interface.encoding.decode(self._best(outputs, xp) if deterministic else self._draw(outputs), xp)

    def _best(self, outputs: Any, xp: Any = np) -> Any:
        encoding = self.interface.encoding
        return xp.tanh(outputs[:, 0 : encoding.size]) if self.head.startswith("tanh") else encoding.best(outputs, xp)

    def _draw(self, outputs: np.ndarray) -> np.ndarray:
        match self.head:
            case "softmax":
                return self._best(outputs + self.rng.gumbel(size=outputs.shape))
            case "greedy":
                explore = self.rng.random(len(outputs)) < self.noise
                return np.where(explore, self.interface.encoding.sample(self.rng, len(outputs)), self._best(outputs))
            case "tanh_gaussian":
                mean, log_deviation = np.split(outputs, 2, axis=1)
                return np.tanh(self.rng.normal(mean, np.exp(log_deviation.clip(-20, 2))))
            case _:
                return self._best(outputs) + self.noise * self.rng.standard_normal(outputs.shape)

    def to_arrays(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        tensors, features = self.features.to_arrays()
        for index, (weight, bias) in enumerate(self.layers):
            tensors |= {f"layer{index}.weight": weight, f"layer{index}.bias": bias}
        description = {"layers": len(self.layers), "activation": self.activation, "head": self.head}
        return tensors | {"noise": self.noise}, description | {"features": features}

    @classmethod
    def from_arrays(cls, interface: Interface, tensors: dict[str, np.ndarray], description: dict[str, Any]) -> Self:
        features = features_from_arrays(interface, tensors, description["features"])
        layers = [(tensors[f"layer{i}.weight"], tensors[f"layer{i}.bias"]) for i in range(description["layers"])]
        return cls(interface, features, layers, description["head"], description["activation"], tensors["noise"])


def _own(array: np.ndarray) -> np.ndarray:
    """A copy that further training cannot change."""
    return np.array(array, dtype=np.float32, order="C")
