"""Seeds, experiments, remotes and Snakemake, on a user's logs."""

import os
import re
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from snakemake.scheduling.job_scheduler import JobRateLimiter
from snakemake.settings.types import MaxJobsPerTimespan

from imitant.pipeline.snakemake_bridge import drop_default_rate_limit
from tests.projects import Project, params, pdf_text


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    content = params(tasks=["plant"], logs={"plant": "my logs/export.csv"}, bc=["plant"])
    content["demos"]["plant"] = {"actions": ["valve"], "missing": "drop"}
    content["bc"]["plant"] = {"updates": 100}
    project = Project(tmp_path_factory.mktemp("project"), content)
    temperature = 21 + np.sin(np.arange(600) / 5)
    table = pd.DataFrame({'Temp "#1" $é': temperature, "valve": (temperature < 21).astype(int), "spare": 1})
    table.iloc[7, 0] = None
    (project.folder / "my logs").mkdir()
    table.to_csv(project.folder / "my logs/export.csv", index=False)
    project.repro()
    project.commit()
    return project


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy(tmp_path)


def test_logs_without_a_simulator_get_agreement_and_no_return(project):
    assert list(project.metrics["plant"]["bc"]) == ["agreement"]
    assert project.metrics["plant"]["bc"]["agreement"] > 0.95
    report = project.report("plant")
    for text in ("no return was measured", "Repeat the last action", "Dropped 1 row", "never change: spare"):
        assert text in report


def test_the_logs_are_a_dependency(project):
    path = project.folder / "my logs/export.csv"
    path.write_text(path.read_text() + "21.5,0,1\n")
    assert project.stale() == {"check", "import_logs@plant"}


def test_snakemake_runs_only_an_added_seed_and_removing_it_again_trains_nothing(project):
    project.params["study"]["seeds"] = [0, 1]
    project.write(project.params)
    ran = set(re.findall(r"Stage (.*) is ready to run", project.run("snakemake", "--cores", "2")))
    assert ran == {"sources", "check", "bc@plant-1", "evaluate_bc@plant-1", "curve_bc@plant", "report@plant", "summary"}
    assert project.stale() == set()
    assert "bc, seed 1" in project.report("plant")
    project.params["study"]["seeds"] = [0]
    project.write(project.params)
    assert project.repro() <= {"check", "curve_bc@plant", "report@plant", "summary"}
    assert "bc, seed 1" not in project.report("plant")


@pytest.mark.parametrize(("limit", "stays"), [("100/1s", False), ("10/1s", True), ("100/1m", True)])
def test_only_snakemakes_default_rate_limit_is_dropped(limit, stays):
    scheduler = SimpleNamespace(job_rate_limiter=JobRateLimiter(MaxJobsPerTimespan.parse_choice(limit)))
    drop_default_rate_limit(scheduler)
    assert bool(scheduler.job_rate_limiter) == stays


def test_a_failed_snakemake_job_stays_stale_and_the_run_cache_then_restores_it(project):
    before = project.metrics
    script = project.folder / "stages/train.py"
    source = script.read_text()
    script.write_text("raise SystemExit('broken')")
    assert "broken" in project.run("snakemake", "--cores", "2", fails=True)
    assert "bc@plant-0" in project.stale()
    assert "import_logs@plant" not in project.stale()
    script.write_text(source)
    project.run("snakemake", "--cores", "2")
    assert "Restored from the run cache" in (project.folder / "logs/bc@plant-0.log").read_text()
    assert "> sh stages/python.sh stages/sources.py" in (project.folder / "logs/sources.log").read_text()
    assert project.stale() == set()
    assert project.metrics == before


def test_a_queued_experiment_runs_its_own_copy_of_the_code(project):
    module = project.folder / "src/imitant/methods/bc.py"
    source = module.read_text()
    project.run("dvc", "exp", "run", "--queue", "--name", "brief", "-S", "bc.plant.updates=1")
    module.write_text("raise SystemExit('the workspace copy ran')")
    project.run("dvc", "queue", "start", "-j", "2")
    deadline = time.monotonic() + 400
    while (
        not re.search("Success|Failed", status := project.run("dvc", "queue", "status")) and time.monotonic() < deadline
    ):
        time.sleep(3)
    project.run("dvc", "queue", "stop")
    module.write_text(source)
    assert "Success" in status
    assert "brief" in project.run("dvc", "exp", "show", "--only-changed", "--md")
    project.run("imitant", "compare", "HEAD", "brief")
    assert "bc.plant.updates 100 1" in pdf_text(project.folder / "reports/comparison.pdf")


def test_a_second_clone_pulls_every_result(project, tmp_path):
    project.run("dvc", "remote", "add", "--default", "shared", str(tmp_path / "remote"))
    project.commit()
    project.run("dvc", "push")
    project.run("git", "clone", ".", str(tmp_path / "clone"))
    project.run("dvc", "--cd", str(tmp_path / "clone"), "pull")
    assert (tmp_path / "clone/reports/plant.pdf").read_bytes() == (project.folder / "reports/plant.pdf").read_bytes()
    assert "Running stage 'bc" not in project.run("dvc", "--cd", str(tmp_path / "clone"), "repro")


@pytest.mark.parametrize("runner", [("dvc", "repro"), ("snakemake", "--cores", "2")])
def test_the_users_files_survive_wherever_they_lie_and_however_they_are_tracked(project, runner):
    log = (project.folder / "my logs/export.csv").read_text()
    folders = {
        path.relative_to(project.folder) for top in ("data", "reports") for path in (project.folder / top).glob("**/")
    }
    mine = [f"{folder}/notes.txt" for folder in (*folders, "data/checked")] + [
        "inputs/old/log.csv",
        "data/sources/log.csv",
    ]
    for name in mine:
        project.put(name, log)
    project.put("inputs/log.csv", "as it was added")
    project.run("dvc", "add", "inputs/log.csv", "inputs/old")
    edited = dict.fromkeys(("inputs/log.csv", "inputs/old/log.csv", "data/sources/log.csv"), log + "21.5,0,1\n")
    for name, text in edited.items():
        project.put(name, text)
    project.params["study"]["logs"]["plant"] = "data/sources/log.csv"
    project.write(project.params)
    project.run(*runner)
    assert "600 steps" in project.report("plant")
    assert project.stale() == set()
    project.run("dvc", "checkout", "--force")
    expected = dict.fromkeys(mine, log) | edited
    assert {name: (project.folder / name).read_text() for name in expected} == expected


@pytest.mark.parametrize(
    ("runner", "name"),
    [
        (("dvc", "repro"), "reports/plant.pdf"),
        (("snakemake", "-c1"), "data/plant/datasets/demonstrations/train/actions.csv"),
    ],
)
def test_a_file_of_the_users_in_the_very_place_of_an_output_stops_the_run(project, runner, name):
    project.put(name, "with my notes on it")
    assert f"would replace {name}" in project.run(*runner, fails=True)
    assert (project.folder / name).read_text() == "with my notes on it"


def test_on_a_cluster_only_a_training_on_cuda_asks_for_a_gpu_and_the_login_node_needs_none(tmp_path, monkeypatch):
    content = params(tasks=["taxi"], ppo=["taxi"])
    content["ppo"]["taxi"]["device"] = "cuda"
    project = Project(tmp_path, content)
    project.put("bin/sbatch", "")
    (tmp_path / "bin/sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    plan = project.run("snakemake", "--dry-run", "--cores", "2", "--workflow-profile", "none")
    assert re.findall(r"rule (\w+):(?:\n .*)*gpu=1", plan) == ["ppo_taxi_0"]
