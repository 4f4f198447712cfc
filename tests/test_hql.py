import numpy as np
import pytest
import torch

from imitant.datasets.q_tables import QTables
from imitant.evaluation.returns import exact_return
from imitant.methods.hql.ablations import nearest_distance, spread
from imitant.methods.hql.table_gan import GanSettings, TableGan, convolutional_discriminator
from imitant.methods.q_learning import Learner, Schedule, gather_tables, table_settings
from imitant.tasks import open_environment
from tests.support import greedy, score, trained


def tables(environment, **settings):
    return gather_tables(table_settings(settings, environment, "q_tables"), environment, seed=0)


def test_one_step_of_q_learning_by_hand_bootstraps_at_a_time_limit():
    cliff = open_environment({"id": "CliffWalking-v1", "max_steps": 1})
    learner = Learner(Schedule(step_size=0.5, discount=0.9, exploration=0, initial_value=2), cliff.interface, 0)
    learner.run(cliff.make(), 1)
    assert learner.table[36] == pytest.approx([2 + 0.5 * (-1 + 0.9 * 2 - 2), 2, 2, 2])


@pytest.mark.parametrize("seed", [0, 6])
def test_q_learning_finds_taxis_optimum_from_every_start(taxi, seed):
    assert score(trained("q_learning", taxi, seed=seed).policy, taxi) == pytest.approx(7.93)


def test_q_learning_averages_out_the_rain():
    rainy = open_environment({"id": "Taxi-v4", "options": {"is_rainy": True}})
    assert score(trained("q_learning", rainy).policy, rainy) > 3  # The optimum is 3.95.
    assert table_settings({}, rainy, "q_tables").final_step_size < 0.1


def test_the_dataset_holds_copies_split_80_20_and_survives_its_file(taxi, tmp_path):
    dataset = tables(taxi, episodes=20)
    assert dataset.tables.shape == (20, 500, 6)
    assert dataset.held_out.sum() == 4
    assert np.diff(dataset.tables, axis=0).any(axis=(1, 2)).all()
    dataset.save(tmp_path / "tables")
    np.testing.assert_equal(vars(QTables.load(tmp_path / "tables")), vars(dataset))


def test_held_out_tables_are_no_near_copies_of_the_others(taxi):
    dataset = tables(taxi, episodes=100)
    learned, held_out = dataset.tables[~dataset.held_out], dataset.tables[dataset.held_out]
    assert nearest_distance(held_out, learned) > 3 * nearest_distance(learned[::4], learned[1::4])


def test_the_convolutional_discriminator_is_the_thesiss_and_fits_any_table():
    assert sum(weight.numel() for weight in convolutional_discriminator(500, 6).parameters()) == 106_497
    assert convolutional_discriminator(7, 3)(torch.zeros(2, 21)).shape == (2, 1)


def test_spread_and_distance_by_hand():
    pair = np.array([[[0.0, 0.0]], [[2.0, 2.0]]])
    assert spread(pair) == 1
    assert nearest_distance(pair[:1] + 0.5, pair) == 0.5


def test_fifty_real_tables_give_good_and_varied_synthetic_ones(taxi):
    training = trained("hql", taxi, q_tables=tables(taxi, keep=50))
    synthetic = training.trainer.gan.sample(20, seed=1)
    assert np.mean([exact_return(greedy(taxi.interface, t), taxi) >= 7.5 for t in synthetic]) >= 0.9
    figures = training.ablate()["ablations"][1]["values"]
    assert figures["Spread of the synthetic tables"] >= 0.5 * figures["Spread of the real tables"]
    assert score(training.policy, taxi) >= 7.8


@pytest.mark.parametrize(("generator", "discriminator"), [("neural", "convolutional"), ("q_learning", "perceptron")])
def test_it_solves_a_slippery_task_that_pays_only_at_the_goal_and_publishes_nothing(generator, discriminator):
    task = open_environment("Corridor-v0")
    settings = {"generator": generator, "discriminator": discriminator, "episodes": 300, "updates": 50}
    training = trained("hql", task, q_tables=tables(task, episodes=300), **settings)
    assert training.policy.predict(np.arange(1, 6))[0].tolist() == [1] * 5


def test_the_losses_are_the_cross_entropies_of_the_discriminators_logits():
    real = np.float32([[[0, 0]], [[2, 2]]])
    gan = TableGan(GanSettings(), real, torch.device("cpu"))
    # Standardised, the two tables are -1 and 1 in each cell, and these get logits of -2 and 2.
    gan.discriminator = torch.nn.Linear(2, 1, bias=False)
    torch.nn.init.ones_(gan.discriminator.weight)
    near, far = np.log1p(np.exp(-2)), np.log1p(np.exp(2))
    assert gan.losses(synthetic=real[:1], held_out=real[1:]) == pytest.approx(
        {
            "discriminator_loss": (3 * near + far) / 4,
            "generator_loss": far,
            "generated_loss": near,
            "held_out_loss": near,
        }
    )


def test_a_cell_that_has_converged_does_not_blow_up_the_held_out_loss():
    real = np.float32([[[5, 0]], [[5, 0]], [[5, 2]], [[5.000001, 2]]])
    gan, held_out = TableGan(GanSettings(), real, torch.device("cpu")), np.float32([[[-20, 2]]])
    assert gan.standardise(held_out).tolist() == [[-2, 1]]
    assert gan.losses(real, held_out)["held_out_loss"] < 2


def test_the_report_admits_when_the_gan_adds_nothing():
    cliff = open_environment({"id": "CliffWalking-v1", "max_steps": 100})
    notes = trained("hql", cliff, q_tables=tables(cliff, episodes=1000), episodes=20, updates=50).ablate()["notes"]
    assert "The GAN adds nothing over simpler starts: Q-learning from the mean real table" in notes[1]
