"""Generates seeded random `.proto` files for the round trip through JavaScript generators."""

import itertools
import random
from pathlib import Path

MAP_KEY_TYPES = [
    "int32",
    "int64",
    "uint32",
    "uint64",
    "sint32",
    "sint64",
    "fixed32",
    "fixed64",
    "sfixed32",
    "sfixed64",
    "bool",
    "string",
]
SCALAR_TYPES = [*MAP_KEY_TYPES, "float", "double", "bytes"]
WELL_KNOWN_TYPES = {
    "Any": "any",
    "Duration": "duration",
    "Empty": "empty",
    "FieldMask": "field_mask",
    "Int64Value": "wrappers",
    "StringValue": "wrappers",
    "Struct": "struct",
    "Timestamp": "timestamp",
    "Value": "struct",
}
DEFAULTS = {"int32": "-7", "uint64": "12", "sint64": "-3", "bool": "true", "string": '"a b"', "double": "1.5"}
WORDS = [
    "account",
    "batch",
    "cursor",
    "digest",
    "event",
    "filter",
    "grant",
    "header",
    "index",
    "job",
    "key",
    "list",
    "map",
    "note",
]
FIELD_NUMBER_RANGES = [(1, 15), (1, 15), (16, 2047), (20_000, 2**28), (2**28, 2**29 - 1)]


class SchemaGenerator:
    """Field and enum value names are unique in the schema, so they identify a type whose name a minifier removed."""

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.suffixes = ("".join(letters) for letters in itertools.product("bcdfghjklm", "aeiou", "npqrtvwxz"))
        self.scalar_types = itertools.cycle(self.rng.sample(SCALAR_TYPES, len(SCALAR_TYPES)))
        self.messages: dict[str, str] = {}
        self.enums: dict[str, str] = {}
        self.imports: set[str] = set()
        self.path = ""
        self.is_proto3 = False

    def generate_name(self) -> str:
        return f"{self.rng.choice(WORDS)}_{next(self.suffixes)}"

    def generate_type_name(self) -> str:
        return self.generate_name().title().replace("_", "")

    def select_declared_type(self, paths_by_type: dict[str, str]) -> str:
        name = self.rng.choice(list(paths_by_type))
        self.imports.add(paths_by_type[name])
        return name

    def select_message_type(self) -> str:
        if self.rng.random() < 0.7:
            return self.select_declared_type(self.messages)
        paths = {f".google.protobuf.{name}": f"google/protobuf/{stem}.proto" for name, stem in WELL_KNOWN_TYPES.items()}
        return self.select_declared_type(paths)

    def select_field_type(self) -> str:
        kind = self.rng.choices(["scalar", "enum", "message"], [5, 2, 3])[0]
        if kind == "scalar":
            return next(self.scalar_types)
        return self.select_declared_type(self.enums) if kind == "enum" else self.select_message_type()

    def generate_enum(self, scope: str) -> str:
        name = self.generate_type_name()
        self.enums[f"{scope}.{name}"] = self.path
        numbers = [0, *self.rng.sample([1, 2, 3, 7, 1000, -2, 2**31 - 1], self.rng.randint(0, 4))]
        values = " ".join(f"{self.generate_name().upper()} = {number};" for number in numbers)
        return f"enum {name} {{ {values} }}"

    def generate_field(self, number: int) -> str:
        field_type, options = self.select_field_type(), ""
        label = self.rng.choice(
            ["" if self.is_proto3 else "required"] * 2 + ["optional", "repeated", "repeated", "map"]
        )
        is_packable = field_type in self.enums or field_type in set(SCALAR_TYPES) - {"string", "bytes"}
        if label == "map":
            label, field_type = "", f"map<{self.rng.choice(MAP_KEY_TYPES)}, {field_type}>"
        elif label == "repeated" and is_packable:
            options = self.rng.choice(["", " [packed = true]", " [packed = false]"])
        elif label == "optional" and not self.is_proto3 and field_type in DEFAULTS:
            options = f" [default = {DEFAULTS[field_type]}]"
        return f"{label} {field_type} {self.generate_name()} = {number}{options};"

    def generate_message(self, scope: str, field_count: int, depth: int = 0) -> str:
        name = self.generate_type_name()
        full_name = f"{scope}.{name}"
        self.messages[full_name] = self.path
        lines = [self.generate_enum(full_name)] if self.rng.random() < 0.3 else []
        if depth < 2 and self.rng.random() < 0.4:
            lines.append(self.generate_message(full_name, self.rng.randint(0, 3), depth + 1))
        numbers = list({self.rng.randint(*self.rng.choice(FIELD_NUMBER_RANGES)) for _ in range(field_count)})
        while len(numbers) > 4 and self.rng.random() < 0.6:
            members = [
                f"{self.select_field_type()} {self.generate_name()} = {numbers.pop()};"
                for _ in range(self.rng.randint(1, 3))
            ]
            lines.append(f"oneof {self.generate_name()} {{ {' '.join(members)} }}")
        lines += map(self.generate_field, numbers)
        return "\n".join([f"message {name} {{", *lines, "}"])

    def generate_service(self) -> str:
        methods = [
            f"rpc {self.generate_type_name()}({request} {self.select_message_type()})"
            f" returns ({response} {self.select_message_type()});"
            for request, response in itertools.product(["", "stream"], repeat=2)
        ]
        return "\n".join([f"service {self.generate_type_name()} {{", *methods, "}"])

    def generate_file(self, path: str, package: str, syntax: str) -> str:
        self.path, self.is_proto3, self.imports = path, syntax == "proto3", set()
        declarations = [self.generate_enum(f".{package}")]
        # A minifier rewrites a switch with no case or one case, so both sizes always occur.
        declarations += [self.generate_message(f".{package}", field_count) for field_count in (0, 1, 6, 16)]
        if self.is_proto3:
            declarations.append(self.generate_service())
        else:
            self.enums.clear()  # A proto3 file cannot use a proto2 enum.
        imports = [f'import "{name}";' for name in sorted(self.imports - {path})]
        return "\n".join([f'syntax = "{syntax}";', f"package {package};", *imports, *declarations, ""])


def write_random_schema(seed: int, directory: Path) -> list[str]:
    """Writes three files in two packages under `directory`, and returns their import names."""
    generator = SchemaGenerator(seed)
    files = [
        ("acme/base/legacy.proto", "acme.base", "proto2"),
        ("acme/shop/v1/types.proto", "acme.shop.v1", "proto3"),
        ("acme/shop/v1/api.proto", "acme.shop.v1", "proto3"),
    ]
    for path, package, syntax in files:
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(generator.generate_file(path, package, syntax))
    return [path for path, _, _ in files]
