"""Two properties of a task's observations, to which the off-policy generator adapts."""

from dataclasses import replace

import numpy as np

from imitant.core.trajectories import Trajectories
from imitant.policies.features import Features, VectorFeatures
from imitant.training.networks import dense, inputs_of


def subdue_spikes(features: VectorFeatures, observations: np.ndarray) -> VectorFeatures:
    """Scale a reading that mostly rests at one value, such as a contact force, by its range.

    By its deviation every spike would be huge, and the discriminator would know a few expert steps by them alone.
    """
    rows = observations.reshape(len(observations), -1).astype(float)
    ranges = np.ptp(rows, axis=0)
    spiky = ((rows == np.median(rows, axis=0)).mean(axis=0) > 0.5) & (ranges > 0)
    gain = features.gain.copy()
    gain[spiky] = np.minimum(gain[spiky], 1 / ranges[spiky])
    return replace(features, gain=gain)


def restlessness(steps: Trajectories, features: Features) -> float:
    """How far the observations move in a step: 0 if not at all, and about 1 if each is unrelated to the last."""
    inputs_t, inputs_tp1 = (
        dense(features, inputs_of(features, seen)) for seen in (steps.observations, steps.next_observations)
    )
    return float(np.square(inputs_tp1 - inputs_t).mean() / (2 * inputs_t.var(axis=0).mean() or 1))
