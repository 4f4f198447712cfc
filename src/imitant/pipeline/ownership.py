"""Which files under data/ and reports/ imitant wrote. No other may be replaced or removed.

DVC deletes a stage's outputs before it runs, so dvc.yaml lists them file by file, and a file of the user's
beside them is safe. One in an output's very place is found here, before any stage has run.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from imitant.core.digests import digest, files_under, text_digest
from imitant.core.errors import ImitantError
from imitant.core.files import is_event_file, read_json, write_json
from imitant.pipeline.paths import DATA, EVENTS, MANIFESTS, PRIVATE, REPORTS

LEDGER = PRIVATE / "written"
"""An empty file for each version of each output, named after its path and content."""
_MANIFEST_PREFIXES = (f"{MANIFESTS}/", "data/sources/")
"""Only imitant's stages depend on a manifest. The second prefix occurs in the dvc.lock of older projects."""


def claim(path: Path, content: str) -> None:
    """Note that a file with this digest, at this path, is ours."""
    LEDGER.mkdir(parents=True, exist_ok=True)
    (LEDGER / text_digest(str(path), content)).touch()


def is_ours(path: Path) -> bool:
    return (path.name == EVENTS and is_event_file(path)) or (LEDGER / text_digest(str(path), digest(path))).exists()


def protect_and_tidy(study: Any) -> None:
    """Stop if a stage would replace a file of the user's. Remove the reports that no stage writes any more."""
    outputs, user_outputs = _declared_outputs(study)
    if unknown := [path for path in outputs if os.path.lexists(path) and not is_ours(path)]:
        _claim_what_dvc_knows(unknown)
    if theirs := [str(path) for path in unknown if not is_ours(path)]:
        raise ImitantError(
            f"The pipeline would replace {', '.join(theirs[:5])}, which imitant did not write, or which was edited "
            "since. Move it to another name, or delete it, and run again."
        )
    for path in set(files_under(REPORTS)) - outputs:
        if is_ours(path) and user_outputs.isdisjoint((path, *path.parents)):
            path.unlink()
            with suppress(OSError):
                os.removedirs(path.parent)


def _declared_outputs(study: Any) -> tuple[set[Path], set[Path]]:
    """Those of imitant's stages, and those of the stages that the user added.

    Asking DVC takes a second, so its answer is kept until dvc.yaml or the study changes.
    """
    note, key = PRIVATE / "outputs.json", text_digest(digest(Path("dvc.yaml")), digest(Path(__file__)), repr(study))
    if not note.exists() or read_json(note)["key"] != key:
        from dvc.repo import Repo

        names: dict[str, list[str]] = {"outputs": [], "user_outputs": []}
        with Repo() as repo:
            for stage in repo.index.stages:
                is_builtin = _is_builtin_stage(stage.cmd, [dependency.def_path for dependency in stage.deps])
                names["outputs" if is_builtin else "user_outputs"] += [os.path.relpath(o.fs_path) for o in stage.outs]
        _claim_what_dvc_knows([])
        write_json(note, {"key": key} | names)
    names = read_json(note)
    outputs = {
        path for path in map(Path, names["outputs"]) if path.is_relative_to(DATA) or path.is_relative_to(REPORTS)
    }
    return outputs, set(map(Path, names["user_outputs"]))


def _is_builtin_stage(command: Any, dependency_paths: list[str]) -> bool:
    """The user's own stage may also run a script in stages/."""
    return "stages/" in str(command) and any(path.startswith(_MANIFEST_PREFIXES) for path in dependency_paths)


def _claim_what_dvc_knows(outputs: list[Path]) -> None:
    """Our stages' outputs in dvc.lock, and those of `outputs` that DVC restored from its cache or a remote."""
    from dvc.dvcfile import Lockfile
    from dvc.repo import Repo

    with Repo() as repo:
        cache = repo.cache.local
        locked = Lockfile(repo, "dvc.lock").load().get("stages", {}).values()
        builtin = (s for s in locked if _is_builtin_stage(s["cmd"], [entry["path"] for entry in s.get("deps", ())]))
        for out in (out for stage in builtin for out in stage.get("outs", ())):
            claim(Path(out["path"]), out["md5"])
            if out["md5"].endswith(".dir") and cache.exists(out["md5"]):
                for member in json.loads(Path(cache.oid_to_path(out["md5"])).read_bytes()):
                    claim(Path(out["path"], member["relpath"]), member["md5"])
        for path in outputs:
            if path.is_file() and cache.exists(digest(path)):
                claim(path, digest(path))
