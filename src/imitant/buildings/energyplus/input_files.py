"""The other files that a model reads: includes, and the data files that its objects name."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from imitant.buildings.energyplus.idf import Model, parse_idf, remove_comments
from imitant.core.errors import ImitantError

FILE_FIELDS = {
    "Schedule:File": "file_name",
    "Schedule:File:Shading": "file_name",
    "Construction:WindowDataFile": "file_name",
    "Chiller:Electric:ASHRAE205": "representation_file_name",
    "Table:IndependentVariable": "external_file_name",
    "Table:Lookup": "external_file_name",
}
"""The field that names a data file, by object type."""
_CODE_TYPES = ("ExternalInterface:FunctionalMockupUnitImport", "PythonPlugin:Instance", "PythonPlugin:SearchPaths")
_DEFAULT_WINDOW_FILE = "Window5DataFile.dat"
_INCLUDE = re.compile(r"^[ \t]*##include[ \t]+([^!\n]*?)[ \t]*(?:!.*)?$", re.MULTILINE | re.IGNORECASE)
_READING_OBJECT = re.compile(
    rf"(?:^|(?<=;))\s*(?:{'|'.join([*FILE_FIELDS, *_CODE_TYPES])})\s*,[^;]*;", re.IGNORECASE | re.MULTILINE
)


def read_text(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace")


def expand_includes(path: Path, included: set[Path] | None = None, parents: tuple[Path, ...] = ()) -> str:
    """Returns the text of `path` with every ##include replaced, and adds the included files to `included`."""
    if path in parents:
        raise ImitantError(f"{path.name} includes itself. Remove that ##include.")

    def read_include(line: re.Match[str]) -> str:
        if not (target := _find_file(line[1], path.parent, *(parent.parent for parent in parents[:1]))):
            raise _report_missing(path, "includes", line[1])
        if included is not None:
            included.add(target)
        return expand_includes(target, included, (*parents, path))

    return _INCLUDE.sub(read_include, read_text(path))


def resolve_data_files(model: Model, path: Path) -> None:
    """Replaces the name of each data file in `model`, which was read from `path`, by its absolute path."""
    for object_type, field in FILE_FIELDS.items():
        for name, item in model.get(object_type, {}).items():
            file_name = item.get(field) or (_DEFAULT_WINDOW_FILE if object_type.startswith("Construction") else "")
            if not file_name and object_type.startswith("Table:"):
                continue
            if not (target := _find_file(file_name, path.parent)):
                noun = "schedule" if object_type.startswith("Schedule:") else object_type
                raise _report_missing(path, f"reads its {noun} {name!r} from", file_name)
            item[field] = str(target)


def list_input_files(path: Path) -> set[Path]:
    """Returns the files that the model at `path` reads, without starting EnergyPlus.

    A faulty model yields those that could be found. Its error is reported when it is loaded.
    """
    files: set[Path] = set()
    if not path.is_file():
        return files
    with suppress(ImitantError, AttributeError, ValueError):
        objects = list(_list_reading_objects(path, files))
        names = {field for fields in objects for field in fields[1:]}
        types = {fields[0].upper() for fields in objects}
        if "CONSTRUCTION:WINDOWDATAFILE" in types:
            names.add(_DEFAULT_WINDOW_FILE)
        if "PYTHONPLUGIN:INSTANCE" in types:
            plugin_fields = {field for fields in objects if fields[0].upper().startswith("PYTHON") for field in fields}
            names |= {
                str(Path(directory, f"{module}.py")) for directory in {"", *plugin_fields} for module in plugin_fields
            }
        files |= {target for name in names if (target := _find_file(name, path.parent))}
    return files


def _list_reading_objects(path: Path, included: set[Path]) -> Iterator[list[str]]:
    """Yields the type and the text fields of each object that can name a file."""
    if path.suffix.lower() != ".epjson":
        yield from parse_idf("".join(_READING_OBJECT.findall(remove_comments(expand_includes(path, included)))))
        return
    model = json.loads(read_text(path))
    for object_type in (*FILE_FIELDS, *_CODE_TYPES):
        for item in model.get(object_type, {}).values():
            groups = [item, *item.get("py_search_paths", ())]
            yield [object_type, *(value for group in groups for value in group.values() if isinstance(value, str))]


def _find_file(name: str, *directories: Path) -> Path | None:
    """Searches `directories`, and then the working directory."""
    relative = name.strip("\"'").replace("\\", "/")
    candidates = (directory / relative for directory in (*directories, Path()))
    return next((candidate.resolve() for candidate in candidates if candidate.is_file()), None)


def _report_missing(path: Path, use: str, name: str) -> ImitantError:
    return ImitantError(f"{path.name} {use} {name}, and there is no such file. Put it beside the model.")
