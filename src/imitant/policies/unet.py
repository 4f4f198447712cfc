"""The diffuser's networks, as functions of a dictionary of weights.

They use only what NumPy and PyTorch have in common, so the same code trains in one and acts in the other.
`xp` is that library. Windows are indexed by batch, time and channel.
"""

from collections.abc import Mapping, Sequence
from typing import Any

type Array = Any
type Weights = Mapping[str, Array]

TIME_FREQUENCIES = (1.0, 2.0, 4.0, 8.0)


def shapes(
    columns: int, context: int, features: int, actions: int, widths: Sequence[int]
) -> dict[str, tuple[int, int]]:
    """The inputs and outputs of every layer."""
    embedding = 2 * widths[-1]
    layers = {
        "context0": (context + 2 * len(TIME_FREQUENCIES), embedding),
        "context1": (embedding, embedding),
        "enter": (3 * columns, widths[0]),
        "leave": (widths[0], columns),
        "inverse0": (features + columns, 128),
        "inverse1": (128, 128),
        "inverse2": (128, actions),
    }
    for level, width in enumerate(widths):
        for block in (f"down{level}", f"up{level}"):
            layers |= {f"{block}.first": (3 * width, width), f"{block}.last": (3 * width, width)}
            layers[f"{block}.film"] = embedding, 2 * width
        if level:
            layers |= {f"shrink{level}": (2 * widths[level - 1], width), f"grow{level}": (width, 2 * widths[level - 1])}
    return layers


def denoise(xp: Any, weights: Weights, windows: Array, level: Array, context: Array) -> Array:
    """The temporal U-Net. `level` is the noise level from 0 to 1, as a column."""
    clock = [wave(level * frequency) for frequency in TIME_FREQUENCIES for wave in (xp.sin, xp.cos)]
    embedding = _relu(_dense(weights, "context0", xp.concatenate([context, *clock], axis=1)))
    embedding = _relu(_dense(weights, "context1", embedding))

    def block(name: str, signal: Array) -> Array:
        film, width = _dense(weights, f"{name}.film", embedding)[:, None], signal.shape[2]
        hidden = _convolve(xp, weights, f"{name}.first", signal) * (1 + film[..., :width]) + film[..., width:]
        return signal + _convolve(xp, weights, f"{name}.last", _relu(hidden))

    skips = [block("down0", _convolve(xp, weights, "enter", windows))]
    while f"shrink{len(skips)}.weight" in weights:
        batch, length, width = skips[-1].shape
        halved = _dense(weights, f"shrink{len(skips)}", skips[-1].reshape(batch, length // 2, 2 * width))
        skips.append(block(f"down{len(skips)}", halved))
    signal = skips.pop()
    while skips:
        doubled = _dense(weights, f"grow{len(skips)}", block(f"up{len(skips)}", signal))
        signal = doubled.reshape(skips[-1].shape) + skips.pop()
    return _dense(weights, "leave", block("up0", signal))


def inverse_dynamics(xp: Any, weights: Weights, features: Array, moves: Array) -> Array:
    """The action, or its logits, that leads from an observation to the next one, given as the move to it."""
    hidden = _relu(_dense(weights, "inverse0", xp.concatenate([features, moves], axis=1)))
    return _dense(weights, "inverse2", _relu(_dense(weights, "inverse1", hidden)))


def signal_and_noise(xp: Any, level: Array) -> tuple[Array, Array]:
    """The cosine schedule (Nichol and Dhariwal, 2021): a noisy window is signal * window + noise * draw."""
    return xp.cos(level * xp.pi / 2), xp.sin(level * xp.pi / 2)


def _dense(weights: Weights, name: str, inputs: Array) -> Array:
    outputs = inputs.reshape(-1, inputs.shape[-1]) @ weights[f"{name}.weight"] + weights[f"{name}.bias"]
    return outputs.reshape(*inputs.shape[:-1], -1)


def _convolve(xp: Any, weights: Weights, name: str, signal: Array) -> Array:
    """Along time, with a kernel of three and zeros past the ends."""
    edge = xp.zeros_like(signal[:, :1])
    earlier, later = xp.concatenate([edge, signal[:, :-1]], axis=1), xp.concatenate([signal[:, 1:], edge], axis=1)
    return _dense(weights, name, xp.concatenate([earlier, signal, later], axis=2))


def _relu(values: Array) -> Array:
    return values.relu() if hasattr(values, "relu") else values.clip(0, None)
