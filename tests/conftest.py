import json
import os

import numpy as np
import pytest
from hypothesis import settings
from typer.testing import CliRunner

from imitant.cli.app import app
from imitant.core.program import collect_garbage_rarely
from imitant.datasets.importers.settings import DemoSettings
from imitant.datasets.recording import record
from imitant.tasks import open_environment
from tests.support import Scripted, balance

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_configure():
    """Two workers fill two cores, so BLAS threads would only spin, in each of the hundreds of processes."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    collect_garbage_rarely()


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["DVC_SITE_CACHE_DIR"] = str(tmp_path_factory.mktemp("dvc"))


@pytest.fixture(scope="session")
def cartpole():
    return open_environment("CartPole-v1")


@pytest.fixture(scope="session")
def taxi():
    return open_environment("Taxi-v4")


@pytest.fixture(scope="session")
def cartpole_demos(cartpole):
    return record(Scripted(cartpole.interface, balance), cartpole, DemoSettings(episodes=5))


@pytest.fixture(scope="session")
def taxi_expert(taxi):
    table, values = taxi.table, np.zeros(500)
    for _ in range(50):
        action_values = table.reward[..., 0] + np.where(table.terminated[..., 0], 0, values[table.next_state[..., 0]])
        values = action_values.max(axis=1)
    return Scripted(taxi.interface, action_values.argmax(axis=1).take)


@pytest.fixture(scope="session")
def taxi_demos(taxi, taxi_expert):
    return record(taxi_expert, taxi, DemoSettings(episodes=50))


@pytest.fixture
def imitant(tmp_path, monkeypatch):
    """Run a command in a scratch folder. Gives its JSON if it has any, or with `fails` its error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.stderr if fails else json.loads(result.stdout) if "--json" in arguments else result.stdout

    return run
