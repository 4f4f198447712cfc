"""Writes an edited model back as IDF, so that EnergyPlus reads its objects in the order of the user's file.

EnergyPlus keeps the order of an IDF and sorts an epJSON file by name. The order decides, among other things, which
EMS calling manager and which set-point manager runs last.
"""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from imitant.buildings.cache import recall, remember
from imitant.buildings.energyplus.installation import complaints, energyplus_version, in_own_process, run_energyplus
from imitant.core.errors import ImitantError

type Model = dict[str, dict[str, dict[str, Any]]]
"""The objects of epJSON, by type and then by name."""
type IdfObject = list[str]
"""The object type, followed by the fields."""

_GEOMETRY_RULES = {
    "starting_vertex_position": "UpperLeftCorner",
    "vertex_entry_direction": "Counterclockwise",
    "coordinate_system": "World",
}


def named(model: Model, kind: str) -> dict[str, dict[str, Any]]:
    """The objects of a type, by their names in capitals."""
    return {name.upper(): item for name, item in model.get(kind, {}).items()}


def remove_comments(text: str) -> str:
    return re.sub(r"!.*", "", text)


def parse_idf(text: str) -> list[IdfObject]:
    """Splits `text`, which has no comments, into objects."""
    return [[field.strip() for field in item.split(",")] for item in text.split(";") if item.strip()]


def format_idf(objects: list[IdfObject]) -> str:
    return "".join(",\n".join(fields) + ";\n" for fields in objects)


@dataclass(frozen=True)
class IdfSource:
    """An IDF file's objects in file order, and their conversion to epJSON. Neither is ever edited."""

    objects: list[IdfObject]
    model: Model

    def apply_edits(self, edited: Model, scratch: Path) -> list[IdfObject]:
        """Returns `edited` as IDF objects. Those of the file keep their position, and new ones are appended."""
        types = {object_type.upper(): object_type for object_type in self.model}
        changed: Model = {}
        for object_type, items in edited.items():
            original = self.model.get(object_type, {})
            if items == original:
                continue
            # The converter numbers the objects of a type that has no name field, so they are replaced as a whole.
            is_unnamed = f"{object_type} 1" in original
            changed[object_type] = {
                name: item for name, item in items.items() if is_unnamed or item != original.get(name)
            }
        encoded = _encode_objects(changed, scratch)
        indices = {tuple(fields[:2]): index for index, fields in enumerate(encoded)}
        pending = dict(enumerate(encoded))
        objects = []
        for fields in self.objects:
            object_type, name = types[fields[0].upper()], "".join(fields[1:2])
            if object_type not in edited:
                continue
            if object_type not in changed or (name in edited[object_type] and name not in changed[object_type]):
                objects.append(fields)
            elif replacement := pending.pop(indices.get((object_type, name), -1), None):
                objects.append(replacement)
        return objects + list(pending.values())


def _encode_objects(model: Model, scratch: Path) -> list[IdfObject]:
    """Converts a partial model to IDF with EnergyPlus, which alone knows the order of each type's fields."""
    required: Model = {
        "Version": {"Version": {"version_identifier": "{}.{}".format(*energyplus_version())}},
        "Building": {"Building": {}},
        "GlobalGeometryRules": {"Rules": _GEOMETRY_RULES},
    }
    epjson = json.dumps(required | {object_type: items for object_type, items in model.items() if items})
    if (cached := recall(epjson)) is None:
        with tempfile.TemporaryDirectory(dir=scratch) as directory:
            (path := Path(directory, "edits.epJSON")).write_text(epjson)
            if in_own_process(run_energyplus, "--convert-only", "-d", directory, path):
                raise ImitantError(f"EnergyPlus cannot convert the edited model to IDF. {complaints(path.parent)}")
            cached = {"idf": bytearray(path.with_suffix(".idf").read_bytes())}
        remember(cached, epjson)
    return [fields for fields in parse_idf(bytes(cached["idf"]).decode()) if fields[0] in model]
