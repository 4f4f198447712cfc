import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest
from stable_baselines3 import PPO
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from imitant import load_demonstrations, load_policy
from imitant.core.files import atomic, atomic_folder
from imitant.datasets.store import write_demonstrations
from tests.projects import ROOT
from tests.support import score
from tests.test_findings import logged_late

CARTPOLE = "--env", "CartPole-v1"


def test_from_a_controller_to_demonstrations_to_a_clone_to_a_score(imitant):
    Path("my_controller.py").write_text("def act(s):\n    print('noise')\n    return s @ [0.3, 0.8, 8, 1.5] > 0")
    imitant("record", "python:my_controller:act", *CARTPOLE, "--episodes", 3, "--out", "demos")
    summary = imitant("inspect", "demos", *CARTPOLE, "--json")
    assert (summary["steps"], summary["episodes"], summary["findings"][0]["code"]) == (1500, 3, "coverage")
    imitant("train", "bc", "--demos", "demos", "--out", "bc.safetensors", "--set", "updates=300")
    assert imitant("evaluate", "bc.safetensors", *CARTPOLE, "--episodes", 5, "--json")["return_mean"] >= 475
    assert imitant("evaluate", "python:my_controller:act", *CARTPOLE, "--episodes", 1, "--json")["return_mean"] == 500


def test_evaluate_gives_the_exact_return_and_a_video(imitant):
    result = imitant("evaluate", "constant:0", "--env", "Taxi-v4", "--json")
    assert (result["episodes"], result["return_mean"], result["return_exact"]) == (100, -200, pytest.approx(-200))
    steps = imitant("evaluate", "constant:1", *CARTPOLE, "--episodes", 1, "--video", "fall.mp4", "--json")[
        "length_mean"
    ]
    assert len(imageio.imread("fall.mp4")) == steps + 1


def test_a_users_sb3_model_can_be_recorded(imitant):
    model = PPO("MlpPolicy", "CartPole-v1", seed=0, device="cpu")
    model.save("model.zip")
    imitant("record", "sb3:ppo:model.zip", *CARTPOLE, "--episodes", 2, "--out", "demos")
    demos = load_demonstrations("demos")
    np.testing.assert_array_equal(demos.actions, model.predict(demos.observations, deterministic=True)[0])


def test_curves_reach_tensorboard_and_weights_and_biases(imitant, monkeypatch, tmp_path):
    for name, value in {"MODE": "offline", "DIR": tmp_path, "CACHE_DIR": tmp_path, "ERROR_REPORTING": "false"}.items():
        monkeypatch.setenv(f"WANDB_{name}", str(value))
    settings = "--set", "episodes=100", "--set", "wandb_project=test"
    imitant("train", "q_learning", "--env", "tests.support:Corridor-v0", "--out", "q", "--log", "log", *settings)
    curve = EventAccumulator("log").Reload().Scalars("evaluation_return")
    assert [point.step for point in curve] == list(range(0, 101, 10))
    assert curve[-1].value == 1
    assert b"evaluation_return" in next(tmp_path.glob("wandb/offline-run-*/*.wandb")).read_bytes()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train gial --out p", "Did you mean 'gail'?"),
        ("train gail --env CartPole-v1 --out p", "Name them with --demos"),
        ("train ppo --out p", "ppo needs a simulator"),
        (
            "train ppo --env CartPole-v1 --out p --set step=5",
            "step = 5: there is no such setting. Did you mean 'steps'?",
        ),
        ("train ppo --env CartPole-v1 --out p --set steps", "write it as KEY=VALUE"),
        ("train ppo --env CartPole-v1 --out p --set env.period=1", "env.period = 1: there is no such setting"),
        ("train hql --env Pendulum-v1 --out p", "it needs discrete actions"),
        ("train ppo --env CartPole-v1 --out mine/notes.txt", "exists and is not a policy file"),
        ("record random --env CartPole-v1 --out mine", "already exists"),
        ("evaluate constant:2 --env CartPole-v1", "constant:2 is not an action of Discrete(2)"),
        ("evaluate absent.safetensors --env CartPole-v1", "neither a policy file nor"),
        ("evaluate random --env CartPole-v1 --set target_return=1", "no settings to change"),
        ("inspect absent", "does not exist"),
    ],
)
def test_bad_input_gets_a_message_and_loses_nothing(imitant, command, message):
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("precious")
    assert message in imitant(*command.split(), fails=True)
    assert [(str(path), path.read_text()) for path in Path().rglob("*") if path.is_file()] == [
        ("mine/notes.txt", "precious")
    ]


def test_training_stops_on_shifted_logs_until_they_are_realigned(imitant, cartpole, cartpole_demos):
    write_demonstrations(logged_late(cartpole_demos), Path("late"))
    command = "train", "bc", "--demos", "late", "--out", "bc", "--set", "updates=300"
    assert "Set demos.realign=true" in imitant(*command, fails=True)
    imitant(*command, "--set", "demos.realign=true")
    assert score(load_policy("bc"), cartpole) >= 475


@pytest.mark.parametrize("writer", [atomic, atomic_folder])
def test_a_write_that_fails_leaves_nothing(tmp_path, writer):
    def fill_the_disk():
        with writer(tmp_path / "output") as draft:
            (draft / "part" if draft.is_dir() else draft).write_text("half")
            Path("/dev/full").write_text("the rest")

    with pytest.raises(OSError, match="No space left"):
        fill_the_disk()
    assert not list(tmp_path.iterdir())


def test_a_killed_training_resumes_but_never_with_other_settings(tmp_path, cartpole):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "IMITANT_CHECKPOINT_SECONDS": "0.5"}
    command = ["imitant", "train", "ppo", *CARTPOLE, "--out", str(tmp_path / "policy"), "--set"]
    with subprocess.Popen([*command, "steps=120000"], env=environment) as process:
        while not list(tmp_path.glob("imitant/checkpoints/*.pickle")):
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGKILL)
    assert not (tmp_path / "policy").exists()
    other, same = (
        subprocess.run([*command, budget], env=environment, capture_output=True, text=True, check=True).stderr
        for budget in ("steps=9000", "steps=120000")
    )
    assert "resuming" not in other
    assert "resuming from a checkpoint" in same
    assert "\x1b" not in same
    assert same.splitlines()[-1].startswith("Wrote ")
    assert score(load_policy(tmp_path / "policy"), cartpole) >= 475
    assert not list(tmp_path.glob("imitant/checkpoints/*.pickle"))


def test_init_fills_the_folder_that_the_shell_is_in(imitant):
    imitant("init", ".")
    stages = subprocess.check_output(["dvc", "stage", "list", "--name-only"], text=True).split()
    assert {"gail@taxi-0", "report@five_zone", "summary"} <= set(stages)


@pytest.mark.parametrize(
    "command",
    [
        "evaluate random --env CartPole-v1 --episodes 1 --video mine.gif",
        "evaluate random --env CartPole-v1 --episodes 1 --video mine.mp4",
        "export policy --out mine.onnx",
    ],
)
def test_a_command_replaces_its_own_output_but_no_file_of_the_users(imitant, command):
    shutil.copy(ROOT / "tests/released/3fd10c5/policies/bc.safetensors", "policy")
    for _ in range(2):
        imitant(*command.split())
    (output := Path(command.split()[-1])).write_text("precious")
    assert "imitant did not write it" in imitant(*command.split(), fails=True)
    assert output.read_text() == "precious"


def test_doctor_really_simulates(imitant):
    assert "EnergyPlus: ok, simulated a day of 96 steps" in imitant("doctor")


def test_refresh_renews_the_pipeline_but_never_over_uncommitted_edits(imitant):
    imitant("init", "mine")
    fresh = Path("mine/dvc.yaml").read_text()
    for name in ("dvc.yaml", "params.yaml"):
        Path("mine", name).write_text("edited")
    assert "Commit them first" in imitant("init", "mine", "--refresh", fails=True)
    author = "-c", "user.name=test", "-c", "user.email=test@example.com"
    subprocess.run(["git", *author, "commit", "-qam", "Edit"], cwd="mine", check=True)
    imitant("init", "mine", "--refresh")
    assert (Path("mine/dvc.yaml").read_text(), Path("mine/params.yaml").read_text()) == (fresh, "edited")
    assert "not a project" in imitant("init", ".", "--refresh", fails=True)


def test_cloning_from_our_own_store_imports_neither_pandas_nor_pytorchs_compiler(cartpole_demos, tmp_path):
    write_demonstrations(cartpole_demos, tmp_path / "demos")
    code = "import sys; from imitant.cli.app import app; app(standalone_mode=False); print(*sys.modules)"
    arguments = "train", "bc", "--demos", "demos", "--set", "updates=2", "--out", "bc.safetensors"
    loaded = subprocess.check_output([sys.executable, "-c", code, *arguments], cwd=tmp_path, text=True).split()
    assert {"torch", "pandas", "torch._dynamo"} & set(loaded) == {"torch"}
