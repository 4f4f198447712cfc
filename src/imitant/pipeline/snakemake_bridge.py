"""The bridge from DVC's graph to Snakemake's jobs.

Only Snakemake's main process talks to DVC, one call at a time. Each stage becomes three jobs: `prepare`
decides, once its inputs are final, whether the stage must run, and writes the script that does it; the
script runs wherever the executor puts it; `commit` records the outputs in the cache, and then in dvc.lock.
"""

import atexit
import fcntl
import gc
import json
import logging
import re
import shlex
import shutil
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from imitant.core.errors import ImitantError
from imitant.core.files import atomic
from imitant.core.program import collect_garbage_rarely
from imitant.core.progress import say
from imitant.pipeline.lock_repair import repair_lock_file
from imitant.pipeline.manifest import Manifest
from imitant.pipeline.params import Params
from imitant.pipeline.paths import MANIFESTS
from imitant.pipeline.stage_scripts import (
    LOG_HEADER,
    RESTORED_MESSAGE,
    build_script,
    get_commands,
    require_replaceable_log,
)
from imitant.tasks import is_building

WORK = Path(".snakemake/imitant")
PLAN = WORK / "jobs.json"
LOGS = Path("logs")
_TRAINING = ("expert", "train", "data_efficiency")
_SIMULATING = (*_TRAINING, "evaluate", "controls")
BUILDING_WEIGHT = 10
"""About how much longer a stage takes that simulates a building."""
SECONDS_BETWEEN_LOCKS = 120
"""DVC rewrites all of dvc.lock to change one stage. What a killed run had not yet written is in the run cache."""


@dataclass(frozen=True)
class Job:
    stage: str
    rule: str
    upstream: list[str]
    torch_threads: int
    simulates_building: bool
    gpus: int
    priority: int

    def threads(self, cores: int) -> int:
        """A building's processes fill two cores only part of the time, so on two it leaves room for another stage."""
        return max(self.torch_threads, 2 if self.simulates_building and cores > 2 else 1)

    @property
    def memory(self) -> int:
        """In MB."""
        return 4000 if self.simulates_building else 2000

    def file(self, kind: str) -> str:
        return str(LOGS / f"{self.stage}.log" if kind == "log" else WORK / f"{self.stage}.{kind}")

    @property
    def awaited(self) -> list[str]:
        return [str(WORK / f"{stage}.done") for stage in self.upstream]


def saved_jobs() -> list[Job]:
    """The main process's plan, for a cluster node, which reads the Snakefile again."""
    return [Job(**job) for job in json.loads(PLAN.read_text())]


def drop_default_rate_limit(scheduler: Any) -> None:
    """Under a limit, each job that ends makes Snakemake wake once more a second, for as long as other jobs wait.

    The default, 100 jobs a second, is one that our jobs never reach. A user's lower limit stays.
    """
    if (limit := scheduler.job_rate_limiter) and limit.max_jobs >= 100 * limit.timespan:
        scheduler.job_rate_limiter = None


class Bridge:
    def __init__(self) -> None:
        collect_garbage_rarely()
        atexit.register(gc.freeze)  # Python would search DVC and Snakemake for garbage as it ends, for half a second.
        from dvc.repo import Repo

        WORK.parent.mkdir(exist_ok=True)
        self.claim = WORK.with_suffix(".lock").open("w")
        try:
            fcntl.flock(self.claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SystemExit("error: Snakemake is already running in this project.") from None
        logging.getLogger("dvc").setLevel(logging.ERROR)
        repair_lock_file(Path.cwd())
        self.repo, self.turn = Repo(), threading.Lock()
        self.graph = self.repo.index.graph
        self.stages = {stage.addressing: stage for stage in self.graph}
        self.locked: dict[str, Any] = {}
        """What dvc.lock said of each stage that has been prepared."""
        self.inputs: dict[str, list[Any]] = {}
        self.unwritten: list[Any] = []
        self.last_written = time.monotonic()
        atexit.register(self.write_lock)

    def plan(self) -> list[Job]:
        """The stale stages and all that follow them. Markers of earlier runs count for nothing."""
        from networkx import ancestors

        shutil.rmtree(WORK, ignore_errors=True)
        WORK.mkdir()
        first = self._run_first()
        with self._turn():
            stale = {stage for stage in self.graph if stage not in first and _is_stale(stage)}
        # DVC's edges point from a stage to those that it depends on.
        pending = stale.union(*(ancestors(self.graph, stage) for stage in stale))
        self._require_replaceable_logs(pending)
        rule_names = _assign_rule_names(sorted(stage.addressing for stage in pending))
        settings = {stage: _settings(stage) for stage in pending}
        simulating = (stage for stage in pending if _runs(stage, _SIMULATING))
        buildings = {stage for stage in simulating if is_building(settings[stage])}
        jobs = [
            Job(
                stage.addressing,
                rule_names[stage.addressing],
                sorted(earlier.addressing for earlier in self.graph[stage] if earlier in pending),
                settings[stage].get("threads", 1),
                stage in buildings,
                int(settings[stage].get("device") == "cuda" and _runs(stage, _TRAINING)),
                # The stage with the most work waiting for it goes first.
                sum(BUILDING_WEIGHT if later in buildings else 1 for later in {stage, *ancestors(self.graph, stage)}),
            )
            for stage in sorted(pending, key=str)
        ]
        PLAN.write_text(json.dumps([asdict(job) for job in jobs]))
        return jobs

    def _run_first(self) -> list[Any]:
        """Bring up to date, here and now, what decides which other stages are stale."""
        from dvc.exceptions import DvcException
        from networkx import dfs_postorder_nodes

        # The output of a `dvc add` is the user's own file. It is recorded as it is, and never removed.
        added = [stage for stage in self.graph if stage.is_data_source or not stage.cmd]
        with self._turn():
            try:
                for stage in added:
                    if any(self.graph.predecessors(stage)) and stage.reproduce():
                        stage.dump(update_pipeline=False)
            except DvcException as error:
                raise SystemExit(f"error: {error}") from None
        LOGS.mkdir(exist_ok=True)
        names = ["sources", *(name for name in self.stages if name.startswith("fit@")), "check"]
        # They may depend on a stage of the user's, such as one that writes into inputs/.
        ordered = dict.fromkeys(stage for name in names for stage in dfs_postorder_nodes(self.graph, self.stages[name]))
        stages = [stage for stage in ordered if stage not in added]
        self._require_replaceable_logs(stages)
        for name in (stage.addressing for stage in stages):
            script = WORK / f"{name}.sh"
            self.prepare(name, str(script))
            done = subprocess.run(["bash", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
            (log_path := LOGS / f"{name}.log").parent.mkdir(parents=True, exist_ok=True)
            log_path.write_text(done.stdout)
            if done.returncode:
                raise SystemExit(done.stdout.removeprefix(LOG_HEADER).strip())
            self.commit(name)
        return [*added, *stages]

    def _require_replaceable_logs(self, stages: Iterable[Any]) -> None:
        try:
            for stage in stages:
                require_replaceable_log(stage, LOGS / f"{stage.addressing}.log")
        except ImitantError as error:
            raise SystemExit(f"error: {error}") from None

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self.turn, self.repo.lock, self.repo.scm_context(autostage=False, quiet=True):
            try:
                yield
            finally:
                # DVC's hash database belongs to the thread that opened it.
                self.repo.state.close()

    def prepare(self, name: str, script: str) -> None:
        from dvc.stage.cache import RunCacheNotFoundError
        from dvc.stage.serialize import to_single_stage_lockfile

        stage = self.stages[name]
        Path(script).parent.mkdir(parents=True, exist_ok=True)
        with self._turn():
            self.locked[name] = None if stage.cmd_changed else to_single_stage_lockfile(stage)
            # Snakemake deletes a job's log, so a stage that need not run repeats its last one.
            log = LOGS / f"{name}.log"
            command = f"cat {shlex.quote(shutil.copy(log, script + '.log'))}" if log.exists() else "true"
            if stage.frozen:
                if stage.changed():
                    self._record(stage)
            elif stage.changed():
                stage.remove_outs()
                try:
                    self.repo.stage_cache.restore(stage)
                    self._record(stage)
                    command = shlex.join(["printf", r"%s\n", LOG_HEADER, RESTORED_MESSAGE])
                except RunCacheNotFoundError:
                    self.inputs[name] = _input_hashes(stage)
                    command = build_script(stage)
                    say(f"Stage {name} is ready to run; its log is {log}")
        Path(script).write_text(f"{command}\n")

    def commit(self, name: str) -> None:
        stage = self.stages[name]
        with self._turn():
            if name in self.inputs:
                if self.inputs[name] != _input_hashes(stage):
                    raise RuntimeError(
                        f"The inputs of {name} changed while it ran, so its outputs are stale. Run again."
                    )
                self._record(stage)
        if time.monotonic() - self.last_written > SECONDS_BETWEEN_LOCKS:
            self.write_lock()

    def _record(self, stage: Any) -> None:
        from dvc.stage.serialize import to_single_stage_lockfile

        # As in DVC, the run cache could not restore an output that has `cache: false`.
        stage.save(run_cache=all(out.use_cache or out.is_metric or out.is_plot for out in stage.outs))
        stage.commit()
        if to_single_stage_lockfile(stage) != self.locked[stage.addressing]:
            self.unwritten.append(stage)

    def write_lock(self) -> None:
        """DVC would write it in place, and a kill or a full disk would leave half a file."""
        from dvc.dvcfile import Lockfile

        if not self.unwritten:
            return
        with self._turn():
            for lock in {Path(stage.path).with_suffix(".lock") for stage in self.unwritten}:
                stages = [stage for stage in self.unwritten if Path(stage.path).parent == lock.parent]
                with atomic(lock) as draft:
                    if lock.exists():
                        shutil.copy(lock, draft)
                    Lockfile(self.repo, str(draft)).dump_stages(stages)
            self.unwritten, self.last_written = [], time.monotonic()


def _is_stale(stage: Any) -> bool:
    """As `stage.changed()`, which would rewrite DVC's file of locks twelve times for each stage."""
    always = not stage.frozen and (stage.is_callback or stage.always_changed)
    watched = stage.outs if stage.frozen else [*stage.deps, *stage.outs]
    return bool(always or stage.changed_stage() or any(item.status() for item in watched))


def _runs(stage: Any, scripts: tuple[str, ...]) -> bool:
    return any(f"stages/{script}.py" in command for script in scripts for command in get_commands(stage))


def _assign_rule_names(stage_names: list[str]) -> dict[str, str]:
    """An identifier for each stage, such that none of its three rules has the name of another rule."""
    rule_names, reserved = {}, {"all"}
    for stage_name in stage_names:
        name = re.sub(r"\W|^(?=\d)", "_", stage_name)
        while reserved & (variants := {name, f"prepare_{name}", f"commit_{name}"}):
            name += "_"
        rule_names[stage_name] = name
        reserved |= variants
    return rule_names


def _input_hashes(stage: Any) -> list[Any]:
    return [dependency.get_hash() for dependency in stage.deps]


def _settings(stage: Any) -> dict[str, Any]:
    """The stage's own settings, of all its sections. A stage that the user added has none."""
    paths = [path for path in (Path(d.def_path) for d in stage.deps) if path.parent.parent == MANIFESTS]
    contents = [(Params(Manifest.load(path).settings).content, path.parent.name) for path in paths]
    return {
        k: v for content, task in contents for section in content.values() for k, v in section.get(task, {}).items()
    }
