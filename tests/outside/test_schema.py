"""Verifies protoextract's output with protoc and buf, on schemas that use every feature of the language."""

import json
import shutil

import pytest
from conftest import BUF_PATH, PROJECT_ROOT, PROTOC_PATH, TOOLS_DIRECTORY
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

PROTO_DIRECTORY = PROJECT_ROOT / "tools/schema/tests/protos"
PROTO_NAMES = sorted(path.relative_to(PROTO_DIRECTORY).as_posix() for path in PROTO_DIRECTORY.rglob("*.proto"))


def load_descriptor_set(path):
    return descriptor_pb2.FileDescriptorSet.FromString(path.read_bytes())


def build_pool(files):
    pool = descriptor_pool.DescriptorPool()
    for file in files:
        pool.Add(file)
        message_factory.GetMessageClassesForFiles([file.name], pool)
    return pool


def get_message_class(pool, name):
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def format_canonical_text(file, pool):
    """Formats `file` with custom options decoded, and without differences that .proto source cannot express."""
    file = get_message_class(pool, "google.protobuf.FileDescriptorProto").FromString(file.SerializeToString())
    file.ClearField("source_code_info")
    pending_lists = [file.message_type]
    while pending_lists:
        messages = pending_lists.pop()
        messages.sort(key=lambda message: message.name)
        pending_lists += [message.nested_type for message in messages]
    return text_format.MessageToString(file)


def list_comments(file):
    locations = file.source_code_info.location
    texts = [
        (location.leading_comments, location.trailing_comments, *location.leading_detached_comments)
        for location in locations
    ]
    return sorted(text for text in texts if any(text))


@pytest.fixture
def run_protoc(run_program, tmp_path):
    def run_protoc(directory, *args):
        run_program(
            PROTOC_PATH,
            "-I",
            directory,
            "-I",
            TOOLS_DIRECTORY / "conda/include",
            "--include_imports",
            "-o",
            "compiled.pb",
            *args,
        )
        return load_descriptor_set(tmp_path / "compiled.pb")

    return run_protoc


@pytest.fixture
def extract_schema(run_program, tmp_path):
    """Extracts from a descriptor set of `files`, and asserts that both compilers accept all three output forms."""

    def extract_schema(files):
        (tmp_path / "input.pb").write_bytes(descriptor_pb2.FileDescriptorSet(file=files).SerializeToString())
        run_program("protoextract", "input.pb", "out", "--verify")
        output_directory = tmp_path / "out"
        names = [file.name for file in load_descriptor_set(output_directory / "descriptors.pb").file]
        run_program(PROTOC_PATH, "--descriptor_set_in=out/descriptors.pb", "-o", "linked.pb", *names)
        run_program(PROTOC_PATH, "-I", "out/protos", "-o", "sources.pb", *names)
        run_program(PROTOC_PATH, "-I", "out", "-o", "flat.pb", "all-protos.proto")
        # Text format names a group by its type, and protoc and protox follow that. buf accepts only the field's name.
        for path in shutil.copytree(output_directory / "protos", tmp_path / "for-buf").rglob("*.proto"):
            path.write_text(path.read_text().replace(" Extra: {", " extra: {"))
        for source in ["out/descriptors.pb#format=binpb", "for-buf", "out/all-protos.proto"]:
            run_program(BUF_PATH, "build", source)
        return output_directory

    return extract_schema


def test_source_compiles_back_with_options_and_comments(run_protoc, extract_schema):
    flags = ["--retain_options", "--include_source_info", *PROTO_NAMES]
    original_files = run_protoc(PROTO_DIRECTORY, *flags).file
    output_directory = extract_schema(original_files)
    assert {file.name: file for file in load_descriptor_set(output_directory / "descriptors.pb").file} == {
        file.name: file for file in original_files
    }

    recompiled_files, pool = (
        {file.name: file for file in run_protoc(output_directory / "protos", *flags).file},
        build_pool(original_files),
    )
    for file in original_files:
        assert format_canonical_text(recompiled_files[file.name], pool) == format_canonical_text(file, pool)
        if file.name in PROTO_NAMES:
            assert list_comments(recompiled_files[file.name]) == list_comments(file)


def test_stripped_imports_and_options_are_restored(run_protoc, extract_schema):
    files = [file for file in run_protoc(PROTO_DIRECTORY, *PROTO_NAMES).file if file.name in PROTO_NAMES]
    for file in files:
        file.ClearField("dependency")
        file.ClearField("option_dependency")
    output_directory = extract_schema(files)
    repairs = {
        file["name"]: file.get("repairs")
        for file in json.loads((output_directory / "manifest.json").read_text())["files"]
    }
    assert [repair["kind"] for repair in repairs["editions/unstyled.proto"]] == ["option_added"] * 2
    assert "undeclared" not in "".join(path.read_text() for path in (output_directory / "protos").rglob("*.proto"))


@pytest.mark.parametrize("missing_name", ["sink/options.proto", "sink/two.proto", "editions/e2023.proto"])
def test_missing_file_gets_compilable_placeholder(run_protoc, extract_schema, missing_name):
    output_directory = extract_schema(
        [
            file
            for file in run_protoc(PROTO_DIRECTORY, "--retain_options", *PROTO_NAMES).file
            if file.name != missing_name
        ]
    )
    assert "PLACEHOLDER" in (output_directory / "protos" / missing_name).read_text()


def test_editions_message_round_trips_through_flattened_schema(run_protoc, extract_schema, tmp_path):
    original_files = run_protoc(PROTO_DIRECTORY, "--retain_options", *PROTO_NAMES).file
    mappings = json.loads((extract_schema(original_files) / "manifest.json").read_text())["flattened"][
        "symbol_mappings"
    ]
    flat_name = next(mapping["flattened"] for mapping in mappings if mapping["original"] == "editions.old.Node")
    text = """implicit: 1 needed: 2 packed: [3, 4] expanded: [5, 6] Part { size: 7 } closed: CLOSED_ONE
        more_leaves { children { key: 8 value { number: -9 } } } next { needed: 10 } labels { key: "a" value: "b" }
        [editions.old.leaf] { text: "c" } [editions.old.counts]: [11, 12]"""
    original_message = text_format.Parse(text, get_message_class(build_pool(original_files), "editions.old.Node")())
    flat_message = get_message_class(build_pool(load_descriptor_set(tmp_path / "flat.pb").file), flat_name).FromString(
        original_message.SerializeToString()
    )
    flat_message.DiscardUnknownFields()
    assert type(original_message).FromString(flat_message.SerializeToString()) == original_message
    assert flat_message.ByteSize() == original_message.ByteSize()
