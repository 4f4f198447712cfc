"""Perceptrons in NumPy, with their gradients written out.

On networks this small, PyTorch spends most of a gradient step on its own bookkeeping.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

type Layers = list[tuple[np.ndarray, np.ndarray]]

BETAS = (0.9, 0.999)
EPSILON = 1e-8
STEPS_BETWEEN_FLUSHES = 100


class Perceptrons:
    """Several networks of one shape that see the same inputs. Arrays go by member, row and column.

    All their weights lie in one vector, so that Adam and a target network take a few operations each.
    """

    def __init__(
        self, sizes: Sequence[int], members: int, activation: str, rng: np.random.Generator, output_gain: float = 1.0
    ) -> None:
        self.sizes, self.members, self.activation, self.steps = list(sizes), members, activation, 0
        count = members * sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(sizes))
        self.weights, self.gradient, self.momentum, self.square = (np.zeros(count, np.float32) for _ in range(4))
        self._view()
        for weight, bias in self.layers:
            bound = weight.shape[1] ** -0.5 * (output_gain if weight is self.layers[-1][0] else 1)
            weight[:], bias[:] = (rng.uniform(-bound, bound, part.shape) for part in (weight, bias))

    def _view(self) -> None:
        self.layers, self.layer_gradients = self._as_layers(self.weights), self._as_layers(self.gradient)
        self.activations: list[np.ndarray] = []
        self._zeros: dict[tuple[int, ...], np.ndarray] = {}

    def _as_layers(self, vector: np.ndarray) -> Layers:
        shapes = [(self.members, rows, fan_out) for fan_in, fan_out in pairwise(self.sizes) for rows in (fan_in, 1)]
        parts = np.split(vector, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
        arrays = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
        return list(zip(arrays[::2], arrays[1::2], strict=True))

    def __setstate__(self, state: dict) -> None:
        """A pickle turns views into copies."""
        vars(self).update(state)
        self._view()

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """The outputs. What the next `backward` needs is kept."""
        self.activations = [inputs]
        for weight, bias in self.layers[:-1]:
            values = self.activations[-1] @ weight
            values += bias
            self.activations.append(self._activate(values))
        weight, bias = self.layers[-1]
        return np.asarray(self.activations[-1] @ weight + bias)

    def _activate(self, values: np.ndarray) -> np.ndarray:
        if self.activation == "tanh":
            return np.tanh(values, out=values)
        if values.shape not in self._zeros:  # NumPy is several times slower against a scalar.
            self._zeros[values.shape] = np.zeros_like(values)
        return np.maximum(values, self._zeros[values.shape], out=values)

    def backward(self, slopes: np.ndarray) -> None:
        """Set `gradient` from a loss's slopes at the last outputs."""
        ones = np.ones((1, slopes.shape[1]), np.float32)
        for index in reversed(range(len(self.layers))):
            of_weight, of_bias = self.layer_gradients[index]
            np.matmul(self.activations[index].mT, slopes, out=of_weight)
            np.matmul(ones, slopes, out=of_bias)
            if index:
                slopes = self._through(index, slopes)

    def input_slopes(self, slopes: np.ndarray, columns: slice) -> np.ndarray:
        """The loss's slopes at some columns of the last inputs, summed over the members."""
        for index in range(len(self.layers) - 1, 0, -1):
            slopes = self._through(index, slopes)
        return np.asarray((slopes @ self.layers[0][0][:, columns].mT).sum(axis=0))

    def _through(self, index: int, slopes: np.ndarray) -> np.ndarray:
        """Back through a layer, and the activation before it."""
        weight, values = self.layers[index][0].mT, self.activations[index]
        earlier = np.einsum("mri,mic->mrc", slopes, weight) if weight.shape[1] == 1 else slopes @ weight
        earlier *= 1 - values * values if self.activation == "tanh" else values > 0
        return np.asarray(earlier)

    def descend(self, rate: float) -> None:
        """One step of Adam (Kingma and Ba, 2015), which uses `gradient` up."""
        self.steps += 1
        # The moments are kept as plain discounted sums, and their factors go into the step size.
        first, second = ((1 - beta) / (1 - beta**self.steps) for beta in BETAS)
        work = self.gradient
        self.momentum *= BETAS[0]
        self.momentum += work
        self.square *= BETAS[1]
        self.square += np.square(work, out=work)
        np.sqrt(self.square, out=work)
        work += EPSILON / second**0.5
        np.divide(self.momentum, work, out=work)
        work *= rate * first / second**0.5
        self.weights -= work
        if self.steps % STEPS_BETWEEN_FLUSHES == 0:  # A dead unit's moments would become subnormal, which is slow.
            for moment in (self.momentum, self.square):
                moment[np.abs(moment) < 1e-25] = 0

    def follow(self, leader: Perceptrons, share: float) -> None:
        """Move this share of the way to another's weights."""
        self.weights += share * (leader.weights - self.weights)
