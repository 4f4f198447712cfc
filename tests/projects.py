"""A copy of the project, with a configuration small enough to run in a test."""

import copy
import json
import re
import shutil
import subprocess
import warnings
from contextlib import chdir, contextmanager
from pathlib import Path

from dvc.repo import Repo
from pypdf import PdfReader
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[1]
PARTS = (
    "src",
    "stages",
    "inputs",
    "dvc.yaml",
    "Snakefile",
    "profiles",
    ".dvcignore",
    ".gitignore",
    ".dvc/config",
    ".dvc/.gitignore",
)


def params(**study):
    """The shipped parameters, with nothing to run but `study`, and with budgets of a second or so."""
    content = YAML(typ="safe").load(ROOT / "params.yaml")
    content["study"] = {key: type(value)() for key, value in content["study"].items()} | {"seeds": [0]} | study
    content["tasks"]["five_zone"]["period"] = ["05-30", "06-02"]
    small = {"n_envs": 2, "n_steps": 96, "steps": 600, "curve_episodes": 0}
    content["expert"] |= {"taxi": {"method": "q_learning", "episodes": 1500}, "five_zone": small}
    content["gail"]["five_zone"] |= small | {"curve_episodes": 1, "steps": 300}
    content["gail"]["taxi"] |= {"steps": 100_000, "curve_episodes": 3}
    content["bc"]["taxi"] |= {"updates": 50, "curve_episodes": 3}
    content["bc"]["five_zone"] |= {"updates": 100, "curve_episodes": 0}
    content["demos"]["taxi"]["episodes"] = 30
    content["q_tables"]["taxi"] = {"episodes": 300, "keep": 30}
    content["hql"]["taxi"] |= {"episodes": 100, "updates": 50, "curve_episodes": 3}
    content["ppo"]["taxi"] = {"steps": 30_000, "curve_episodes": 3}
    content["evaluation"]["taxi"]["episodes"] = 10
    return content


class Project:
    def __init__(self, folder, content):
        self.folder = folder
        for part in PARTS:
            (folder / part).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if (ROOT / part).is_dir() else shutil.copy)(ROOT / part, folder / part)
        self.write(content)
        self.run("git", "init", "--quiet")
        self.run("git", "config", "user.name", "test")
        self.run("git", "config", "user.email", "test@example.com")
        self.commit()

    def copy(self, folder):
        """An independent project in the same state, so that no test depends on what another did."""
        twin = copy.deepcopy(self)
        twin.folder = Path(shutil.copytree(self.folder, folder / "project", symlinks=True))
        return twin

    def put(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).unlink(missing_ok=True)
        (self.folder / name).write_text(text)

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--message", "Test")

    def write(self, content):
        self.params = content
        YAML(typ="safe").dump(json.loads(json.dumps(content)), self.folder / "params.yaml")

    def run(self, *command, fails=False):
        done = subprocess.run(command, cwd=self.folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert bool(done.returncode) == fails, done.stdout
        return done.stdout

    def repro(self):
        """The stages that ran, beside the one that always does."""
        return set(re.findall(r"Running stage '(.*)'", self.run("dvc", "repro"))) - {"sources"}

    def stale(self):
        """The stages that DVC finds out of date once the manifests are written anew."""
        with self.with_fresh_manifests() as repo:
            return set(repo.status()) - {"sources"}

    @contextmanager
    def with_fresh_manifests(self):
        """DVC as a library, which saves the second that its command takes to start."""
        with chdir(self.folder), warnings.catch_warnings(action="ignore", category=DeprecationWarning), Repo() as repo:
            repo.reproduce("sources")
            yield repo

    @property
    def metrics(self):
        return json.loads((self.folder / "reports/metrics.json").read_text())

    def report(self, name):
        return pdf_text(self.folder / f"reports/{name}.pdf")


def pdf_text(path):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(path).pages).split())
