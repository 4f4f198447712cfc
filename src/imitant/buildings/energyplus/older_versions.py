"""Decides whether a model of an older EnergyPlus means the same in the version in use, by comparing their schemas.

idfkit supplies the schemas. It is imported only when such a model is met.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, cycle, islice, repeat
from typing import Any, Self

from imitant.buildings.energyplus.idf import IdfObject, Model

type Version = tuple[int, int]
type Changes = dict[str, str]
"""What has changed, by object type."""

_REPORT_PREFIXES = ("OUTPUT:", "OUTPUTCONTROL:", "LIFECYCLECOST:", "FUELFACTORS")


def is_report(object_type: str) -> bool:
    """Whether the type only shapes EnergyPlus's reports, so that an older model can run without it."""
    return object_type.upper().startswith(_REPORT_PREFIXES) and object_type.upper() != "OUTPUT:DIAGNOSTICS"


@dataclass(frozen=True)
class _ObjectSchema:
    name: str
    fields: list[str]
    extensible_fields: list[str]
    definitions: dict[str, dict[str, Any]]
    """The JSON schema of each field."""
    field_types: dict[str, str]
    """`a` for a text and `n` for a number."""

    @classmethod
    def parse(cls, name: str, schema: Mapping[str, Any]) -> Self:
        layout, definitions = schema["legacy_idd"], dict[str, dict[str, Any]]()
        for field, definition in next(iter(schema["patternProperties"].values()))["properties"].items():
            definitions |= definition["items"]["properties"] if "items" in definition else {field: definition}
        types = {field: info.get("field_type", "a") for field, info in layout.get("field_info", {}).items()}
        return cls(name, layout["fields"], layout.get("extensibles", []), definitions, types)

    def iterate_fields(self) -> Iterator[str]:
        return chain(self.fields, cycle(self.extensible_fields))

    def list_choices(self, field: str) -> set[str]:
        """Returns the words that `field` accepts, in upper case. It is empty for free text and plain numbers."""
        definition = self.definitions.get(field, {})
        options = [definition, *definition.get("anyOf", ())]
        return {word.upper() for option in options for word in option.get("enum", ()) if isinstance(word, str)} - {""}


class SchemaComparison:
    def __init__(self, old: Any, new: Any) -> None:
        self.old, self.new = old, new
        self.type_names = [{name.upper(): name for name in schema.object_types} for schema in (old, new)]

    @classmethod
    def load(cls, old: Version, new: Version) -> Self | None:
        """Returns None if `old` is not older than `new`, or if either has no schema."""
        import idfkit

        known = {version[:2]: version for version in idfkit.ENERGYPLUS_VERSIONS}
        if old >= new or old not in known or new not in known:
            return None
        return cls(idfkit.get_schema(known[old]), idfkit.get_schema(known[new]))

    def find_idf_changes(self, objects: list[IdfObject]) -> Changes:
        changes: Changes = {}
        for object_type, items in _group_by_type(objects).items():
            if schemas := self._compare_type(object_type, changes):
                old, new = schemas
                for item in items:
                    values = zip(old.iterate_fields(), chain(new.iterate_fields(), repeat("")), item, strict=False)
                    self._compare_values(old, new, values, changes)
        return changes

    def find_epjson_changes(self, model: Model) -> Changes:
        changes: Changes = {}
        for object_type, items in model.items():
            if schemas := self._compare_type(object_type.upper(), changes):
                values = ((field, field, str(value)) for item in items.values() for field, value in _flatten(item))
                self._compare_values(*schemas, values, changes)
        return changes

    def _compare_type(self, object_type: str, changes: Changes) -> tuple[_ObjectSchema, _ObjectSchema] | None:
        """Returns both schemas if the type's fields have kept their positions, and otherwise records the change."""
        old_name, new_name = (names.get(object_type) for names in self.type_names)
        if old_name is None or object_type == "VERSION":
            return None  # EnergyPlus itself reports a type that it does not know.
        if new_name is None:
            changes[old_name] = "removed or renamed"
            return None
        old = _ObjectSchema.parse(old_name, self.old.get_object_schema(old_name))
        new = _ObjectSchema.parse(new_name, self.new.get_object_schema(new_name))
        if _has_moved_fields(old, new):
            changes[old_name] = "fields inserted, removed or moved"
            return None
        return old, new

    @staticmethod
    def _compare_values(
        old: _ObjectSchema, new: _ObjectSchema, values: Iterator[tuple[str, str, str]], changes: Changes
    ) -> None:
        """`values` yields a field's old name, its new name and its value."""
        for old_field, new_field, value in values:
            if not value or old_field not in old.field_types:
                continue
            choices = new.list_choices(new_field)
            old_unit = old.definitions.get(old_field, {}).get("units")
            new_unit = new.definitions.get(new_field, {}).get("units")
            if new_field not in new.field_types:
                changes.setdefault(old.name, f"{old_field} was removed or renamed")
            elif choices and value.upper() in old.list_choices(old_field) - choices:
                changes.setdefault(old.name, f"{old_field} no longer accepts {value}")
            elif old.field_types[old_field] != new.field_types[new_field] and old_field != new_field:
                changes.setdefault(old.name, f"{old_field} is now {new_field}")
            elif old_field != new_field and old_unit and new_unit and old_unit != new_unit:
                changes.setdefault(old.name, f"{old_field} is now {new_field}, in {new_unit}")


def _has_moved_fields(old: _ObjectSchema, new: _ObjectSchema) -> bool:
    """Appending a field or renaming one in place moves nothing."""
    count = len(old.fields) + 2 * len(old.extensible_fields)
    old_fields, new_fields = (list(islice(schema.iterate_fields(), count)) for schema in (old, new))
    old_names, new_names = ({*schema.fields, *schema.extensible_fields} for schema in (old, new))
    return any(
        old_field != new_field and (old_field in new_names or new_field in old_names)
        for old_field, new_field in zip(old_fields, new_fields, strict=False)
    )


def _group_by_type(objects: list[IdfObject]) -> dict[str, list[list[str]]]:
    groups: dict[str, list[list[str]]] = {}
    for object_type, *fields in objects:
        groups.setdefault(object_type.upper(), []).append(fields)
    return groups


def _flatten(item: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for field, value in item.items():
        if isinstance(value, list):
            yield from (pair for group in value for pair in group.items())
        else:
            yield field, value
