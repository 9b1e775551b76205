"""Compares `protocensus diff` with the rules of `buf breaking`, and with Google's runtime where the two disagree."""

import json

import pytest
from conftest import BUF_PATH
from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.message import DecodeError

PROTO2 = 'syntax = "proto2"; package p;\n'
PROTO3 = 'syntax = "proto3"; package p;\n'
EDITION = 'edition = "2023"; package p;\n'
CATEGORIES = {"wire": "WIRE", "json": "WIRE_JSON"}
TYPES = (
    "message A { repeated string a = 1; } message B { repeated int32 b = 1; } enum E { E0 = 0; } enum F { F0 = 0; }\n"
)
FIELD_TYPES = [
    "double",
    "float",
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
    "bytes",
    "A",
    "B",
    "E",
    "F",
]


def build_config(level):
    return json.dumps({"version": "v2", "breaking": {"use": [CATEGORIES[level]]}})


def build_message_pair(old_source, new_source, syntax=PROTO3):
    return [f"{syntax}{TYPES}message M {{ {body} }}" for body in (old_source, new_source)]


def build_enum_pair(old_source, new_source):
    return [f"{PROTO3}enum M {{ M0 = 0; {body} }}" for body in (old_source, new_source)]


def build_rpc_pair(new_source):
    return [f"{PROTO3}{TYPES}service S {{ rpc R{signature} }}" for signature in ("(A) returns (A);", new_source)]


# Maps a case name to the rule that buf reports and the old and new sources.
BREAKING_CHANGES = {
    "default": (
        "FIELD_SAME_DEFAULT",
        build_message_pair("optional int32 f = 1 [default = 2];", "optional int32 f = 1;", PROTO2),
    ),
    "enum default": (
        "FIELD_SAME_DEFAULT",
        build_message_pair(
            *[f"enum G {{ X = 0; Y = 1; }} optional G f = 1 [default = {name}];" for name in "XY"], PROTO2
        ),
    ),
    "into a oneof": ("FIELD_SAME_ONEOF", build_message_pair("int32 f = 1;", "oneof o { int32 f = 1; }")),
    "out of a oneof": ("FIELD_SAME_ONEOF", build_message_pair("oneof o { int32 f = 1; }", "int32 f = 1;")),
    "two fields into a oneof": (
        "FIELD_SAME_ONEOF",
        build_message_pair("A f = 1; A g = 2;", "oneof o { A f = 1; A g = 2; }"),
    ),
    "into an existing oneof": (
        "FIELD_SAME_ONEOF",
        build_message_pair("A f = 1; oneof o { A g = 2; }", "oneof o { A f = 1; A g = 2; }"),
    ),
    "out of a shared oneof": (
        "FIELD_SAME_ONEOF",
        build_message_pair("oneof o { A f = 1; A g = 2; }", "A f = 1; oneof o { A g = 2; }"),
    ),
    "merged oneofs": (
        "FIELD_SAME_ONEOF",
        build_message_pair(
            "oneof o { int32 f = 1; } oneof q { int32 g = 2; }", "oneof r { int32 f = 1; int32 g = 2; }"
        ),
    ),
    "package": ("FILE_SAME_PACKAGE", [PROTO3 + TYPES, PROTO3.replace(" p;", " q;") + TYPES]),
    "required added": ("MESSAGE_SAME_REQUIRED_FIELDS", build_message_pair("", "required int32 f = 1;", PROTO2)),
    "required deleted": (
        "MESSAGE_SAME_REQUIRED_FIELDS",
        build_message_pair("required int32 f = 1;", "reserved 1;", PROTO2),
    ),
    "enum range freed": ("RESERVED_ENUM_NO_DELETE", build_enum_pair("reserved 2 to 5;", "reserved 2 to 4;")),
    "range freed": ("RESERVED_MESSAGE_NO_DELETE", build_message_pair("reserved 2;", "int32 f = 2;")),
    "name freed": ("RESERVED_MESSAGE_NO_DELETE", build_message_pair('reserved "f";', "")),
    "client stream": ("RPC_SAME_CLIENT_STREAMING", build_rpc_pair("(stream A) returns (A);")),
    "server stream": ("RPC_SAME_SERVER_STREAMING", build_rpc_pair("(A) returns (stream A);")),
    "request": ("RPC_SAME_REQUEST_TYPE", build_rpc_pair("(B) returns (A);")),
    "response": ("RPC_SAME_RESPONSE_TYPE", build_rpc_pair("(A) returns (B);")),
    "idempotency": (
        "RPC_SAME_IDEMPOTENCY_LEVEL",
        build_rpc_pair("(A) returns (A) { option idempotency_level = IDEMPOTENT; }"),
    ),
    "value deleted": ("ENUM_VALUE_NO_DELETE_UNLESS_NUMBER_RESERVED", build_enum_pair("M1 = 1;", "")),
    "field deleted": ("FIELD_NO_DELETE_UNLESS_NUMBER_RESERVED", build_message_pair("int32 f = 1;", 'reserved "f";')),
    "renumbered": ("FIELD_NO_DELETE_UNLESS_NUMBER_RESERVED", build_message_pair("int32 f = 1;", "int32 f = 2;")),
    "repeated": ("FIELD_WIRE_COMPATIBLE_CARDINALITY", build_message_pair("int32 f = 1;", "repeated int32 f = 1;")),
    "singular": ("FIELD_WIRE_COMPATIBLE_CARDINALITY", build_message_pair("repeated string f = 1;", "string f = 1;")),
    "required": (
        "FIELD_WIRE_COMPATIBLE_CARDINALITY",
        build_message_pair("optional A f = 1;", "required A f = 1;", PROTO2),
    ),
    "required by feature": (
        "FIELD_WIRE_COMPATIBLE_CARDINALITY",
        build_message_pair("int32 f = 1;", "int32 f = 1 [features.field_presence = LEGACY_REQUIRED];", EDITION),
    ),
    "map value": ("FIELD_WIRE_COMPATIBLE_TYPE", build_message_pair("map<string, A> f = 1;", "map<string, B> f = 1;")),
    "map key": ("FIELD_WIRE_COMPATIBLE_TYPE", build_message_pair("map<string, A> f = 1;", "map<int32, A> f = 1;")),
    "delimited": (
        "FIELD_WIRE_COMPATIBLE_TYPE",
        build_message_pair("A f = 1;", "A f = 1 [features.message_encoding = DELIMITED];", EDITION),
    ),
}

COMPATIBLE_CHANGES = {
    "field renamed": build_message_pair("int32 f = 1;", "int32 g = 1;"),
    "field deleted and reserved": build_message_pair("int32 f = 3;", "reserved 2 to 4;"),
    "ranges joined": build_message_pair("reserved 2 to 6;", "reserved 4 to 7, 2 to 3;"),
    "presence": build_message_pair("int32 f = 1;", "optional int32 f = 1;"),
    "packing": build_message_pair("repeated int32 f = 1;", "repeated int32 f = 1 [packed = false];"),
    "wider map value": build_message_pair("map<string, int32> f = 1;", "map<string, int64> f = 1;"),
    "zero default": build_message_pair("optional double f = 1 [default = 0.0];", "optional double f = 1;", PROTO2),
    "value renamed": build_enum_pair("M1 = 1;", "ONE = 1;"),
    "value deleted and reserved": build_enum_pair("M1 = 1;", "reserved 1;"),
    "enum copied": build_message_pair("E f = 1;", "enum E { E0 = 0; E1 = 1; } E f = 1;"),
    "type deleted": [PROTO3 + TYPES, PROTO3 + "message A { repeated string a = 1; }"],
    "to editions": [PROTO3 + TYPES, EDITION + "option features.field_presence = IMPLICIT;" + TYPES],
}

JSON_OPTION = 'edition = "2026"; package p; import option "google/protobuf/json_enumvalue_options.proto";\n'

# These break only the JSON codec.
JSON_BREAKING_CHANGES = {
    "field renamed": ("FIELD_SAME_NAME", build_message_pair("int32 f_g = 1;", "int32 fG = 1;")),
    "json_name": ("FIELD_SAME_JSON_NAME", build_message_pair("int32 f = 1;", 'int32 f = 1 [json_name = "g"];')),
    "value renamed": ("ENUM_VALUE_SAME_NAME", build_enum_pair("M1 = 1;", "ONE = 1;")),
    "alias deleted": ("ENUM_VALUE_SAME_NAME", build_enum_pair("option allow_alias = true; ZERO = 0;", "")),
    "value json name": (
        "ENUM_VALUE_SAME_JSON_NAME",
        [f"{JSON_OPTION}enum E {{ E_A = 0 {option}; }}" for option in ("", '[(pb.enumvalue.json).string = "a"]')],
    ),
    "field name free": ("FIELD_NO_DELETE_UNLESS_NAME_RESERVED", build_message_pair("int32 f = 1;", "reserved 1;")),
    "value name free": ("ENUM_VALUE_NO_DELETE_UNLESS_NAME_RESERVED", build_enum_pair("M1 = 1;", "reserved 1;")),
    "wider": ("FIELD_WIRE_JSON_COMPATIBLE_TYPE", build_message_pair("int32 f = 1;", "int64 f = 1;")),
    "map to list": (
        "FIELD_WIRE_JSON_COMPATIBLE_CARDINALITY",
        build_message_pair("map<string, A> f = 1;", "message P { string key = 1; A value = 2; } repeated P f = 1;"),
    ),
}
# The json_format feature selects only the compiler's check for conflicting names.
IGNORED_RULES = {"ENUM_SAME_JSON_FORMAT", "MESSAGE_SAME_JSON_FORMAT"}

JSON_COMPATIBLE_CHANGES = {
    "field deleted and reserved": build_message_pair("int32 f = 3;", 'reserved 3; reserved "f";'),
    "alias added": build_enum_pair("", "option allow_alias = true; ZERO = 0;"),
    "default json_name": build_message_pair("int32 f_g = 1;", 'int32 f_g = 1 [json_name = "fG"];'),
    "presence": COMPATIBLE_CHANGES["presence"],
}

EMPTY_IMPORT = PROTO3 + 'import "google/protobuf/empty.proto";'

# buf reports these. Maps a case name to the sources and to messages that must survive a trip through the other side.
RUNTIME_COMPATIBLE_CHANGES = {
    "into a new oneof": (
        build_message_pair("optional int32 f = 1;", "oneof o { int32 f = 1; string g = 2; }"),
        [b"", b"\x08\x00", b"\x08\x07"],
    ),
    "out of its own oneof": (build_message_pair("oneof o { int32 f = 1; }", "optional int32 f = 1;"), [b"\x08\x00"]),
    "repeated string": (build_message_pair("string f = 1;", "repeated string f = 1;"), [b"", b"\x0a\x01a"]),
    "repeated message": (build_message_pair("A f = 1;", "repeated A f = 1;"), [b"\x0a\x03\x0a\x01a"]),
    "from Empty": (
        build_message_pair("google.protobuf.Empty f = 1;", "A f = 1;", EMPTY_IMPORT),
        [b"\x0a\x00", b"\x0a\x03\x0a\x01a"],
    ),
}

REQUIRED_ENUM = "enum G {{ X = 0; {} }} required G f = 1;"
UNVERIFIED_STRING = "string f = 1 [features.utf8_validation = NONE];"

# buf accepts these. Maps a case name to the class, the sources, and a message that only one side parses.
RUNTIME_DIFFERENCES = {
    "required enum gains a value": (
        "breaking",
        build_message_pair(REQUIRED_ENUM.format(""), REQUIRED_ENUM.format("Y = 1;"), PROTO2),
        b"\x08\x01",
    ),
    "required enum loses a value": (
        "breaking",
        build_message_pair(REQUIRED_ENUM.format("Y = 1;"), REQUIRED_ENUM.format("reserved 1;"), PROTO2),
        b"\x08\x01",
    ),
    "utf8 feature": ("parsing", build_message_pair(UNVERIFIED_STRING, "string f = 1;", EDITION), b"\x0a\x01\xff"),
    "utf8 in a map": (
        "parsing",
        [f"{syntax}message M {{ map<string, int32> f = 1; }}" for syntax in (PROTO3, PROTO2)],
        b"\x0a\x03\x0a\x01\xff",
    ),
    "to proto3": (
        "parsing",
        [f"{syntax}message M {{ optional string f = 1; }}" for syntax in (PROTO2, PROTO3)],
        b"\x0a\x01\xff",
    ),
    "enum opened": (
        "parsing",
        [f"{syntax}enum G {{ X = 0; }} message M {{ optional G f = 1; }}" for syntax in (PROTO2, PROTO3)],
        b"\x08\x01",
    ),
}

# buf compares these by name, although the wire format is unchanged.
RENAMES = {
    "message": build_message_pair("message N { A a = 1; } N f = 1;", "message O { A a = 1; } O f = 1;"),
    "oneof": build_message_pair("oneof o { int32 f = 1; }", "oneof q { int32 f = 1; }"),
    "map": build_message_pair("map<string, A> f = 1;", "map<string, A> g = 1;"),
}


@pytest.fixture
def list_changes(run_program):
    """Returns the changes that protocensus reports between the schemas of the last `compare_schemas`."""

    def list_changes(level):
        arguments = ["old.binpb", "new.binpb", "--json", "--level", level]
        result = run_program("protocensus", "diff", *arguments, expected_status=None)
        report = json.loads(result.stdout)
        changes = report["added"] + report["removed"] + report["changed"]
        assert result.returncode == any(change["class"] == "breaking" for change in changes)
        return changes

    return list_changes


@pytest.fixture
def compare_schemas(run_program, list_changes, tmp_path):
    """Returns the breaking changes that buf and protocensus report from `old_source` to `new_source`."""

    def compare_schemas(old_source, new_source, level="wire"):
        for side, source in (("old", old_source), ("new", new_source)):
            (tmp_path / side).mkdir()
            (tmp_path / side / "a.proto").write_text(source)
            run_program(BUF_PATH, "build", side, "--as-file-descriptor-set", "-o", f"{side}.binpb")
        arguments = ["new.binpb", "--against", "old.binpb", "--config", build_config(level), "--error-format", "json"]
        buf_result = run_program(BUF_PATH, "breaking", *arguments, expected_status=None)
        assert buf_result.returncode in (0, 100), buf_result.stderr
        breaking_changes = [change for change in list_changes(level) if change["class"] == "breaking"]
        return [json.loads(line) for line in buf_result.stdout.splitlines()], breaking_changes

    return compare_schemas


def parse_on_both_sides(directory, data):
    """Parses `data` as `p.M` of each schema with Google's runtime. A side that rejects it gives `None`."""
    messages = []
    for side in ("old", "new"):
        files = descriptor_pb2.FileDescriptorSet.FromString((directory / f"{side}.binpb").read_bytes()).file
        try:
            message = message_factory.GetMessages(files)["p.M"].FromString(data)
            messages.append(message if message.IsInitialized() else None)
        except DecodeError:
            messages.append(None)
    return messages


def test_cases_cover_every_buf_rule(run_program):
    def list_rules(level):
        arguments = ["--configured-only", "--config", build_config(level), "--format", "json"]
        rules = run_program(BUF_PATH, "config", "ls-breaking-rules", *arguments)
        return {json.loads(line)["id"] for line in rules.stdout.splitlines()}

    assert list_rules("wire") == {rule for rule, _ in BREAKING_CHANGES.values()}
    assert list_rules("json") - list_rules("wire") - IGNORED_RULES == {
        rule for rule, _ in JSON_BREAKING_CHANGES.values()
    }


@pytest.mark.parametrize("name", JSON_BREAKING_CHANGES)
def test_json_level_reports_changes_that_buf_reports(compare_schemas, list_changes, name):
    rule, files = JSON_BREAKING_CHANGES[name]
    buf_findings, census_findings = compare_schemas(*files, level="json")
    assert rule in [finding["type"] for finding in buf_findings]
    assert census_findings
    assert "breaking" not in [change["class"] for change in list_changes("wire")]


@pytest.mark.parametrize("name", JSON_COMPATIBLE_CHANGES)
def test_json_level_accepts_changes_that_buf_accepts(compare_schemas, name):
    assert compare_schemas(*JSON_COMPATIBLE_CHANGES[name], level="json") == ([], [])


@pytest.mark.parametrize("name", RUNTIME_COMPATIBLE_CHANGES)
def test_diff_accepts_changes_that_runtime_round_trips(compare_schemas, tmp_path, name):
    files, encoded_messages = RUNTIME_COMPATIBLE_CHANGES[name]
    buf_findings, census_findings = compare_schemas(*files)
    assert buf_findings and not census_findings
    for data in encoded_messages:
        for message in parse_on_both_sides(tmp_path, data):
            assert message.SerializeToString() == data
            assert bool(message.ListFields()) == bool(data)


@pytest.mark.parametrize("name", RUNTIME_DIFFERENCES)
def test_diff_reports_changes_that_runtime_parses_differently(compare_schemas, list_changes, tmp_path, name):
    expected_class, files, data = RUNTIME_DIFFERENCES[name]
    buf_findings, _ = compare_schemas(*files)
    assert not buf_findings
    assert [change["class"] for change in list_changes("wire")] == [expected_class]
    old, new = (message is not None and bool(message.ListFields()) for message in parse_on_both_sides(tmp_path, data))
    assert old != new


@pytest.mark.parametrize("name", BREAKING_CHANGES)
def test_diff_reports_changes_that_buf_reports(compare_schemas, name):
    rule, files = BREAKING_CHANGES[name]
    buf_findings, census_findings = compare_schemas(*files)
    assert rule in [finding["type"] for finding in buf_findings]
    assert census_findings


@pytest.mark.parametrize("name", COMPATIBLE_CHANGES)
def test_diff_accepts_changes_that_buf_accepts(compare_schemas, name):
    assert compare_schemas(*COMPATIBLE_CHANGES[name]) == ([], [])


@pytest.mark.parametrize("name", RENAMES)
def test_rename_is_not_breaking(compare_schemas, name):
    buf_findings, census_findings = compare_schemas(*RENAMES[name])
    assert buf_findings and not census_findings


@pytest.mark.parametrize("level", CATEGORIES)
def test_field_type_changes_match_buf_classification(compare_schemas, level):
    changes = [(old_source, new_source) for old_source in FIELD_TYPES for new_source in FIELD_TYPES]
    bodies = [
        "".join(f"{types[side]} f{number} = {number};" for number, types in enumerate(changes, 1)) for side in (0, 1)
    ]
    buf_findings, census_findings = compare_schemas(*build_message_pair(*bodies), level=level)
    assert {int(finding["message"].split('"')[1]) for finding in buf_findings} == {
        change["number"] for change in census_findings
    }
    assert 0 < len(census_findings) < len(changes) - len(FIELD_TYPES)
