"""JSON Schemas of messages, as protobuf maps them to JSON."""

from typing import Any

from google.protobuf.descriptor import Descriptor, EnumDescriptor
from google.protobuf.descriptor import FieldDescriptor as Field

from feed_server.api.http.comments import comment
from feed_server.api.http.requests import is_map

Schema = dict[str, Any]

_NUMBER: Schema = {"anyOf": [{"type": "number"}, {"type": "string", "enum": ["NaN", "Infinity", "-Infinity"]}]}
_SCALARS: dict[int, Schema] = {
    Field.CPPTYPE_BOOL: {"type": "boolean"},
    Field.CPPTYPE_STRING: {"type": "string"},
    Field.CPPTYPE_INT32: {"type": "integer", "format": "int32"},
    Field.CPPTYPE_UINT32: {"type": "integer", "format": "uint32", "minimum": 0},
    # A JSON number can't hold these.
    Field.CPPTYPE_INT64: {"type": "string", "format": "int64", "pattern": "^-?[0-9]{1,19}$"},
    Field.CPPTYPE_UINT64: {"type": "string", "format": "uint64", "pattern": "^[0-9]{1,20}$"},
    Field.CPPTYPE_FLOAT: _NUMBER,
    Field.CPPTYPE_DOUBLE: _NUMBER,
}
_WELL_KNOWN: dict[str, Schema] = {
    "google.protobuf.Timestamp": {"type": "string", "format": "date-time"},
    "google.protobuf.Duration": {"type": "string", "pattern": r"^-?[0-9]+(\.[0-9]+)?s$"},
}


class Schemas:
    """Builds schemas, and collects in `named` the definitions that they refer to."""

    def __init__(self) -> None:
        self.named: dict[str, Schema] = {}

    def of_message(self, message: Descriptor) -> Schema:
        if message.full_name in _WELL_KNOWN:
            return _WELL_KNOWN[message.full_name]
        name = _name(message)
        if name not in self.named:
            # Named before its fields are, since one of them may lead back to it.
            self.named[name] = {}
            self.named[name] = self.of_fields(message, list(message.fields))
        return reference(name)

    def of_fields(self, message: Descriptor, fields: list[Field]) -> Schema:
        return {
            "type": "object",
            "description": comment(message.file, message.full_name),
            "properties": {each.json_name: self.of_field(each) | {"description": about(each)} for each in fields},
            "additionalProperties": False,
        }

    def of_field(self, field: Field) -> Schema:
        if field.message_type and is_map(field):
            return {"type": "object", "additionalProperties": self._of_item(field.message_type.fields_by_name["value"])}
        return {"type": "array", "items": self._of_item(field)} if field.is_repeated else self._of_item(field)

    def _of_item(self, field: Field) -> Schema:
        if field.message_type:
            return self.of_message(field.message_type)
        if field.enum_type:
            return self._of_enum(field.enum_type)
        if field.type == Field.TYPE_BYTES:
            return {"type": "string", "format": "byte"}
        return _SCALARS[field.cpp_type]

    def _of_enum(self, enum: EnumDescriptor) -> Schema:
        names = [value.name for value in enum.values]
        lines = [f"- `{name}`: {comment(enum.file, f'{enum.full_name}.{name}')}" for name in names]
        description = "\n".join([comment(enum.file, enum.full_name), "", *lines])
        self.named[_name(enum)] = {"type": "string", "enum": names, "description": description}
        return reference(_name(enum))


def reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def about(field: Field) -> str:
    assert field.containing_type
    return comment(field.containing_type.file, field.full_name)


def _name(kind: Descriptor | EnumDescriptor) -> str:
    return kind.full_name.removeprefix(f"{kind.file.package}.")
