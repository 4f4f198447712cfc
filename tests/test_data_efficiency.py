"""A method's score against the amount of data."""

from functools import partial

import pytest

from imitant.datasets.split import thin
from imitant.evaluation.data_efficiency import score_by_size
from imitant.evaluation.evaluator import EvaluationSettings
from imitant.training.inputs import gather_inputs
from imitant.training.method import choose_method


@pytest.mark.parametrize(("keep_every", "unit"), [(1, "episodes"), (20, "fiftieths of the recording")])
def test_sizes_count_episodes_or_else_blocks(cartpole, cartpole_demos, keep_every, unit):
    method, demos = choose_method("bc", {"updates": 1}, cartpole), thin(cartpole_demos, keep_every, 0)
    gather = partial(gather_inputs, method.trainer.needs, 0, cartpole, demonstrations=demos)
    curve = score_by_size(method, gather, cartpole, [1, 3], EvaluationSettings(episodes=1))
    assert (curve["unit"], curve["sizes"]) == (unit, [1, 3])
