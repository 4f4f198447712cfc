"""From an IDF or epJSON file to a model: the objects of epJSON, by type and then by name."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from imitant.buildings.cache import recall, remember
from imitant.buildings.energyplus.idf import IdfSource, Model, format_idf, parse_idf, remove_comments
from imitant.buildings.energyplus.input_files import expand_includes, read_text, resolve_data_files
from imitant.buildings.energyplus.installation import (
    complaints,
    energyplus_version,
    in_own_process,
    own_installation,
    run_energyplus,
)
from imitant.buildings.energyplus.older_versions import Changes, SchemaComparison, is_report
from imitant.core.errors import ImitantError

_TEMPLATE = re.compile(r"(?:^|;)\s*(HVACTemplate:[\w:]+)\s*,", re.IGNORECASE)
_VERSION = re.compile(r"(?:^|;)\s*Version\s*,\s*([\d.]+)", re.IGNORECASE)
_SET_EPLUS_PATH = "or set EPLUS_PATH to a full installation of EnergyPlus, whose tools imitant then uses"


def load_model(path: Path, scratch: Path) -> tuple[Model, IdfSource | None]:
    """A model for the EnergyPlus in use, which runs from any folder, and its source if that is an IDF file."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        source = None if path.suffix.lower() == ".epjson" else _read_idf(path, Path(folder))
    model = json.loads(json.dumps(source.model)) if source else _read_epjson(path)
    resolve_data_files(model, path)
    if source and "RunPeriod" in model:
        names = [fields[1] for fields in source.objects if fields[0].upper() == "RUNPERIOD"]
        model["RunPeriod"] = {name: model["RunPeriod"][name] for name in names}
    return model, source


def _read_epjson(path: Path) -> Model:
    try:
        model = json.loads(read_text(path))
        fields = [dict(item) for objects in model.values() for item in objects.values()]
    except (AttributeError, TypeError, ValueError) as error:
        raise ImitantError(f"{path.name} is not an epJSON model ({error}). An IDF file must end in .idf.") from None
    version = _version(next((str(item["version_identifier"]) for item in fields if "version_identifier" in item), ""))
    if version != energyplus_version():
        update = "Convert it to IDF, and update that with EnergyPlus's IDFVersionUpdater"
        changes = _load_comparison(path, version, update).find_epjson_changes(model)
        _refuse_changed_objects(path, version, changes, update)
        model = {object_type: items for object_type, items in model.items() if object_type not in changes}
        model["Version"] = {"Version 1": {"version_identifier": "{}.{}".format(*energyplus_version())}}
    if template := next((kind for kind in model if kind.startswith("HVACTemplate:")), None):
        raise _has_templates(path, template, "Convert it to IDF, and run EnergyPlus's ExpandObjects on that")
    return dict(model)


def _read_idf(path: Path, folder: Path) -> IdfSource:
    text, draft = remove_comments(expand_includes(path)), folder / "in.idf"
    if macro := re.search(r"^\s*(##\w+)", text, re.MULTILINE):
        raise ImitantError(f"{path.name} has the macro {macro[1]}. Run EnergyPlus's EPMacro on it, and use out.idf.")
    key = text, str(energyplus_version()), str(own_installation())
    if known := recall(*key):
        return IdfSource(parse_idf(known["idf"].tobytes().decode()), json.loads(known["model"].tobytes()))
    draft.write_text(text, "utf-8")
    stated = _VERSION.search(text)
    _update(path, draft, version := _version(stated[1] if stated else ""))
    if template := _TEMPLATE.search(text):
        own = own_installation()
        if not (own and (own / "ExpandObjects").is_file()):
            remedy = f"Run EnergyPlus's ExpandObjects on it and use expanded.idf, {_SET_EPLUS_PATH}"
            raise _has_templates(path, template[1], remedy)
        _run_tool(own / "ExpandObjects", draft, folder / "expanded.idf").replace(draft)
    if in_own_process(run_energyplus, "--convert-only", "-d", folder, draft) or not (folder / "in.epJSON").exists():
        written_for = "" if version == energyplus_version() else ", which is written for {}.{}".format(*version)
        raise ImitantError(f"EnergyPlus cannot read {path.name}{written_for}. {complaints(folder)}")
    idf, converted = remove_comments(read_text(draft)), read_text(folder / "in.epJSON")
    remember({"idf": bytearray(idf.encode()), "model": bytearray(converted.encode())}, *key)
    return IdfSource(parse_idf(idf), json.loads(converted))


def _version(text: str) -> tuple[int, int]:
    """A model that states no version is taken to have the one in use, as EnergyPlus does."""
    numbers = [*map(int, re.findall(r"\d+", text)), 0]
    return (numbers[0], numbers[1]) if len(numbers) > 1 else energyplus_version()


def _update(path: Path, draft: Path, version: tuple[int, int]) -> None:
    """Bring the draft to the version in use, by the user's transition programs as far as there are any."""
    own = own_installation()
    while version != energyplus_version():
        pattern = "PreProcess/IDFVersionUpdater/Transition-V{}-{}-0-to-V*".format(*version)
        if not own or not (program := next(own.glob(pattern), None)):
            draft.write_text(_relabel_idf(path, remove_comments(read_text(draft)), version), "utf-8")
            return
        _run_tool(program, draft, draft.with_suffix(".idfnew"), str(draft)).replace(draft)
        version = _version(program.name.rpartition("-to-")[2])


def _relabel_idf(path: Path, text: str, version: tuple[int, int]) -> str:
    """Returns `text` with the version in use and without reports that have changed. Any other change is an error."""
    update, objects = f"Update it with EnergyPlus's IDFVersionUpdater, {_SET_EPLUS_PATH}", parse_idf(text)
    changes = _load_comparison(path, version, update).find_idf_changes(objects)
    _refuse_changed_objects(path, version, changes, update)
    dropped = {"VERSION", *map(str.upper, changes)}
    kept = [fields for fields in objects if fields[0].upper() not in dropped]
    return format_idf([["Version", "{}.{}".format(*energyplus_version())], *kept])


def _load_comparison(path: Path, version: tuple[int, int], update: str) -> SchemaComparison:
    if not (comparison := SchemaComparison.load(version, energyplus_version())):
        raise _other_version(path, version, update)
    return comparison


def _refuse_changed_objects(path: Path, version: tuple[int, int], changes: Changes, update: str) -> None:
    if listed := [f"{name} ({change})" for name, change in sorted(changes.items()) if not is_report(name)]:
        raise _other_version(path, version, f"These of its objects have changed since: {'; '.join(listed)}. {update}")


def _run_tool(program: Path, draft: Path, result: Path, *arguments: str) -> Path:
    """These tools look for EnergyPlus's data dictionaries in the folder where they run."""
    for dictionary in (*program.parent.glob("*.idd"), *program.parent.glob("Report Variables*.csv")):
        if not (link := draft.with_name(dictionary.name)).exists():
            link.symlink_to(dictionary)
    run = subprocess.run([program, *arguments], cwd=draft.parent, capture_output=True, text=True, errors="replace")
    if run.returncode or not result.is_file():
        raise ImitantError(f"{program} failed on the model. It said:\n{(run.stdout + run.stderr).strip()[-1000:]}")
    return result


def _other_version(path: Path, version: tuple[int, int], update: str) -> ImitantError:
    theirs, ours = ("{}.{}".format(*pair) for pair in (version, energyplus_version()))
    remedy = update if version < energyplus_version() else f"Set EPLUS_PATH to an installation of EnergyPlus {theirs}"
    return ImitantError(f"{path.name} is written for EnergyPlus {theirs}, and this is {ours}. {remedy}.")


def _has_templates(path: Path, kind: str, remedy: str) -> ImitantError:
    return ImitantError(f"{path.name} has {kind} objects, which EnergyPlus cannot simulate as they are. {remedy}.")
