"""Compares a reconstructed schema with protoc's descriptors, ignoring only what the given losses permit."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    EnumDescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
    ServiceDescriptorProto,
)

Declaration = DescriptorProto | EnumDescriptorProto | ServiceDescriptorProto
UNPACKABLE_TYPES = {
    FieldDescriptorProto.TYPE_STRING,
    FieldDescriptorProto.TYPE_BYTES,
    FieldDescriptorProto.TYPE_MESSAGE,
    FieldDescriptorProto.TYPE_GROUP,
}
# The attribute of a row that each loss removes.
ATTRIBUTES_BY_LOSS = {
    "defaults": "default",
    "oneofs": "oneof",
    "packing": "is_packed",
    "presence": "presence",
    "services": "streaming",
}


def iter_declarations(scope: str, declarations: Iterable[Declaration]) -> Iterator[tuple[str, Declaration]]:
    for declaration in declarations:
        name = f"{scope}.{declaration.name}"
        yield name, declaration
        if isinstance(declaration, DescriptorProto):
            yield from iter_declarations(name, [*declaration.nested_type, *declaration.enum_type])


class Schema:
    """The declarations of `files` as rows, in which two schemas are equal if they differ only by `losses`."""

    def __init__(self, files: Iterable[FileDescriptorProto], losses: set[str]) -> None:
        self.losses = losses
        self.declarations: dict[str, Declaration] = {}
        self.proto3_names: set[str] = set()
        for file in files:
            scope = f".{file.package}" if file.package else ""
            for name, declaration in iter_declarations(scope, [*file.message_type, *file.enum_type, *file.service]):
                self.declarations[name] = declaration
                if file.syntax == "proto3":
                    self.proto3_names.add(name)

    def identify_type(self, name: str) -> str:
        """Returns the name of a type, or its members if type names are lost."""
        declaration = self.declarations[name]
        if "type_names" not in self.losses or isinstance(declaration, ServiceDescriptorProto):
            return name
        if isinstance(declaration, EnumDescriptorProto):
            return f"enum {sorted(value.name for value in declaration.value)}"
        return f"message {sorted(field.name for field in declaration.field)}"

    def describe_field_type(self, field: FieldDescriptorProto) -> str:
        if field.type == field.TYPE_ENUM and "enum_links" in self.losses:
            return "TYPE_INT32"
        declaration = self.declarations.get(field.type_name)
        if isinstance(declaration, DescriptorProto) and declaration.options.map_entry:
            return f"map<{', '.join(map(self.describe_field_type, declaration.field))}>"
        keyword = FieldDescriptorProto.Type.Name(field.type)
        return f"{keyword} {self.identify_type(field.type_name)}" if declaration else keyword

    def describe_field(self, message: DescriptorProto, field: FieldDescriptorProto, is_proto3: bool) -> dict[str, Any]:
        is_repeated = field.label == field.LABEL_REPEATED
        is_in_oneof = field.HasField("oneof_index") and not field.proto3_optional
        is_packed = field.options.packed if field.options.HasField("packed") else is_proto3
        has_presence = field.HasField("oneof_index") or field.type == field.TYPE_MESSAGE or not is_proto3
        return {
            "name": field.name,
            "json_name": field.json_name,
            "type": self.describe_field_type(field),
            "is_repeated": is_repeated,
            "is_packed": is_repeated and is_packed and field.type not in UNPACKABLE_TYPES,
            "oneof": message.oneof_decl[field.oneof_index].name if is_in_oneof else None,
            "presence": "required" if field.label == field.LABEL_REQUIRED else has_presence and not is_repeated,
            "default": field.default_value,
        }

    def iter_members(self, name: str) -> Iterator[tuple[int | str, dict[str, Any]]]:
        declaration = self.declarations[name]
        if isinstance(declaration, DescriptorProto):
            for field in declaration.field:
                yield field.number, self.describe_field(declaration, field, name in self.proto3_names)
        elif isinstance(declaration, EnumDescriptorProto):
            yield from ((value.name, {"number": value.number}) for value in declaration.value)
        else:
            for method in declaration.method:
                types = [self.identify_type(method.input_type), self.identify_type(method.output_type)]
                yield method.name, {"types": types, "streaming": (method.client_streaming, method.server_streaming)}

    def list_rows(self, excluded_prefixes: tuple[str, ...] = ()) -> set[str]:
        lost_attributes = {ATTRIBUTES_BY_LOSS.get(loss) for loss in self.losses}
        messages = [message for message in self.declarations.values() if isinstance(message, DescriptorProto)]
        used_types = {field.type_name for message in messages for field in message.field}
        rows = set()
        for name, declaration in self.declarations.items():
            is_map_entry = isinstance(declaration, DescriptorProto) and declaration.options.map_entry
            is_unused_enum = isinstance(declaration, EnumDescriptorProto) and name not in used_types
            if is_unused_enum and "unused_declarations" in self.losses:
                continue
            if is_map_entry or name.startswith(excluded_prefixes):
                continue
            rows.add(self.identify_type(name))
            for key, attributes in self.iter_members(name):
                retained = {
                    attribute: value for attribute, value in attributes.items() if attribute not in lost_attributes
                }
                rows.add(f"{self.identify_type(name)} {key}: {retained}")
        return rows
