"""Work out each stage's manifest from params.yaml, the code and the user's files."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from imitant.core.digests import digest, digests, files_under, text_digest
from imitant.core.sources import deciding_packages, used_by, versions
from imitant.core.user_files import PACKAGE, named_files
from imitant.pipeline.manifest import Manifest
from imitant.pipeline.params import Params
from imitant.pipeline.paths import STAGES, TaskPaths
from imitant.pipeline.probe import Uses, probe
from imitant.pipeline.study import Study
from imitant.tasks import is_building, unused_code
from imitant.training.catalogue import method_file, method_names

_library_digest = cache(digest)


def manifests(params: Params, study: Study) -> dict[str, Manifest]:
    """By their names in dvc.yaml."""
    found = {
        f"{task}/{name}": manifest for task in study.tasks for name, manifest in _TaskStages(params, study, task).all()
    }
    # The check is of everything, so it depends on everything.
    everything = _manifest("check", params, {}, Uses(), [method_file(name) for name in method_names()], [])
    files = {name: value for manifest in found.values() for name, value in manifest.files.items()}
    packages = {name: value for manifest in found.values() for name, value in manifest.versions.items()}
    found["check"] = replace(everything, files=everything.files | files, versions=everything.versions | packages)
    found["summary"] = _manifest("summary", Params({}), {"tasks": study.tasks}, Uses(), [], [])
    return found


def _manifest(
    script: str, params: Params, facts: dict[str, Any], uses: Uses, plugins: list[Any], unused: list[Path]
) -> Manifest:
    """`plugins` are the files that the script loads by name, so that no import shows them."""
    path = (STAGES / f"{script}.py").absolute()
    code = used_by(path, *filter(None, plugins), leave_out=unused) - {path}
    return Manifest(
        params.to_text(),
        facts,
        {str(file.relative_to(PACKAGE)): _library_digest(file) for file in sorted(code)},
        digests({path, *uses.files}, Path.cwd()),
        versions(deciding_packages(code) | uses.packages),
    )


class _TaskStages:
    def __init__(self, params: Params, study: Study, task: str) -> None:
        self.params, self.study, self.task = params, study, task
        self.values, self.key = params.section("tasks", task)
        self.logs = [file.absolute() for paths in study.logs.values() for path in paths for file in files_under(path)]
        self.fit = self._fit() if params.is_fitted(task) else None

    def _fit(self) -> Manifest:
        """Of the task's own settings it takes only those that the trial schedule needs, so another tariff needs no
        other fit."""
        log = self.study.logs[self.task]
        band = ("comfort_winter", "comfort_summer", "summer", "dead_band", "occupancy", "occupancy_threshold")
        facts = {"log": list(map(str, log)), "building": {key: self.values[key] for key in band if key in self.values}}
        uses = Uses({file.absolute() for path in log for file in files_under(path)})
        return _manifest("fit", self.params.only(self.task, "demos", "fit"), facts, uses, [], unused_code(True, False))

    def all(self) -> Iterator[tuple[str, Manifest]]:
        study, task = self.study, self.task
        yield "controls", self._stage("controls", ["evaluation"], scores=True)
        if task in study.logs:
            log = Uses({file.absolute() for path in study.logs[task] for file in files_under(path)})
            yield "fit", self.fit or _manifest("fit", Params({}), {}, Uses(), [], [PACKAGE])
            yield "import_logs", self._stage("import_logs", ["demos"], {"log": list(map(str, study.logs[task]))}, log)
        if task in study.methods.get("hql", ()):
            yield "q_tables", self._stage("q_tables", ["q_tables"])
        if task in study.experts:
            yield from self._expert()
        for name, method in study.runs(task).items():
            yield from self._learner(name, method)
        for entry in study.data_efficiency:
            if entry.task == task:
                stage = self._training("data_efficiency", entry.method, entry.method, ["evaluation"], scores=True)
                yield f"data_efficiency.{entry.method}", stage
        shown = self.params.only(task, "tasks", "expert", "demos", "q_tables", "evaluation").content
        settings = Params({"study": self.params.content["study"]} | shown)
        yield "report", _manifest("report", settings, {}, Uses(), [], [])

    def _expert(self) -> Iterator[tuple[str, Manifest]]:
        name = self.params.expert(self.task)[0]
        if name in method_names():
            yield "expert", self._training("expert", "expert", name, [])
        else:
            yield "expert", _manifest("expert", Params({}), {}, Uses(), [], unused_code(False, False))
        facts, uses = self._given_expert()
        yield "record", self._stage("record", ["demos"], facts, uses, [method_file(name, "policy")])
        yield "evaluate.expert", self._evaluation(name, facts, uses)
        yield "curve.expert", _manifest("curve", Params({}), {"seeds": [0]}, Uses(), [], [])

    def _given_expert(self) -> tuple[dict[str, Any], Uses]:
        """What playing the expert takes. A trained one is a file of another stage's."""
        name = self.params.expert(self.task)[0]
        if self.task not in self.study.experts or name in method_names() or not self.values:
            return {}, Uses()
        return {"expert": name}, probe(self.values, self.key, self.logs, name) | Uses(
            named_files(name.split(":", 2)[-1])
        )

    def _learner(self, name: str, method: str) -> Iterator[tuple[str, Manifest]]:
        yield f"train.{name}", self._training("train", name, method, [])
        yield f"evaluate.{name}", self._evaluation(method, self._tables(name), Uses())
        yield f"curve.{name}", _manifest("curve", Params({}), {"seeds": self.study.seeds}, Uses(), [], [])

    def _tables(self, name: str) -> dict[str, Any]:
        """A variant may need Q-tables on a task that has no stage for them, and then gathers its own."""
        own = name not in (*self.study.methods, "expert") and self.task not in self.study.methods.get("hql", ())
        return {"gathers_q_tables": True} if own else {}

    def _training(self, script: str, name: str, method: str, sections: list[str], scores: bool = False) -> Manifest:
        values = self.params.section(name, self.task)[0]
        facts, uses = {"method": method} | self._tables(name), Uses(named_files(values))
        if other := values.get("train_in"):
            uses |= probe(other, f"{name}.{self.task}.train_in", self.logs)
        # What a method needs is known only once it is imported, so a variant depends on all that it might.
        if name not in (*self.study.methods, "expert"):
            given = self._given_expert()
            facts, uses = facts | given[0], uses | given[1]
        return self._stage(script, [name, *sections], facts, uses, [method_file(method)], scores, is_building(other))

    def _evaluation(self, method: str, facts: dict[str, Any], uses: Uses) -> Manifest:
        """Ablations get the user's settings for the methods that they import."""
        plugins = [method_file(method, part) for part in ("ablations", "policy") if method in method_names()]
        imported = used_by(*filter(None, plugins), leave_out=[PACKAGE])
        others = [name for name in method_names() if method_file(name) in imported]
        return self._stage("evaluate", ["evaluation", *others], facts, uses, plugins, scores=True)

    def _stage(
        self,
        script: str,
        sections: list[str],
        facts: dict[str, Any] | None = None,
        uses: Uses | None = None,
        plugins: list[Any] | None = None,
        scores: bool = False,
        trains_in_building: bool = False,
    ) -> Manifest:
        """The manifest of a stage that opens the task's environment."""
        facts, plugins = facts or {}, plugins or []
        if facts.get("gathers_q_tables"):
            sections, plugins = [*sections, "q_tables"], [*plugins, method_file("q_learning")]
        uses = (uses or Uses()) | (probe(self.values, self.key, self.logs) if self.values else Uses())
        if self.fit:  # Its file is not there yet, or is about to change. What it is made from stands for it.
            facts = facts | {"fit": text_digest(repr(self.fit))}
            uses = replace(uses, files=uses.files - {TaskPaths(self.task).fitted_building.absolute()})
        # A log without a simulator may be a building's, whose policy then gets a building's guard.
        building = is_building(self.values) or trains_in_building or not self.values
        unused = [PACKAGE / "methods", *unused_code(building, scores)]
        return _manifest(script, self.params.only(self.task, "tasks", *sections), facts, uses, plugins, unused)
