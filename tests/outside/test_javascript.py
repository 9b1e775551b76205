"""Round trip: random schemas, real JavaScript generators, real bundlers, protoextract, and protoc's descriptors."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import BINARY_DIRECTORY, PROTOC_PATH
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from javascript_generators import GENERATORS, run_tool
from random_schema import write_random_schema
from schema_comparison import Schema

# Each generator gets a schema of its own. Set ROUND_TRIP_SEED to try others.
FIRST_SEED = int(os.environ.get("ROUND_TRIP_SEED", "0")) * len(GENERATORS)
FORMS = ["plain", "esbuild", "webpack"]

# The manifest excuses a difference only if the generator is listed here with that loss, so it cannot excuse everything.
CODEC_LOSSES = {"presence", "defaults"}
PERMITTED_LOSSES = {
    "protobuf-es-1": set(),
    "protobuf-es-1-js": set(),
    # Only the fields that use an enum have its name.
    "protobuf-ts": {"presence", "defaults", "unused_declarations"},
    "protobufjs-7-json": set(),
    "protobufjs-8-json": set(),
    "protobufjs-7-static": CODEC_LOSSES | {"services"},
    "protobufjs-8-static": CODEC_LOSSES,
    "protobufjs-7-decoders": CODEC_LOSSES | {"services", "enum_links", "packing"},
    "protobufjs-8-decoders": CODEC_LOSSES | {"enum_links", "packing"},
    "ts-proto": CODEC_LOSSES | {"oneofs"},
    "ts-proto-unions": CODEC_LOSSES,
    "ts-proto-decoders": CODEC_LOSSES | {"packing"},
    "jspb": CODEC_LOSSES,
}
PERMITTED_MINIFICATION_LOSSES = {"jspb": {"enum_links"}} | {
    name: {"type_names"} for name in GENERATORS if name.startswith("ts-proto")
}


def generate_forms(name, seed, directory):
    """Writes protoc's descriptors of a random schema, and a directory of generated code for each form."""
    generator, source = GENERATORS[name], directory / "source"
    files = write_random_schema(seed, source)
    run_tool(PROTOC_PATH, f"-I{source}", "--include_imports", f"-o{directory}/expected.pb", *files)
    generator.generate_code(source, files, directory / "plain")
    generator.bundle_code("esbuild", directory / "plain", directory / "esbuild")
    generator.bundle_code("webpack-concatenated" if seed % 2 else "webpack", directory / "plain", directory / "webpack")
    return directory


@pytest.fixture(scope="module")
def directory_futures(request, tmp_path_factory):
    """Generates code in parallel for the generators whose tests are selected."""
    tests = [item for item in request.session.items if "directory_futures" in item.fixturenames]
    selected_names = {test.callspec.params["name"] for test in tests}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield {
            name: pool.submit(generate_forms, name, seed, tmp_path_factory.mktemp(name))
            for seed, name in enumerate(GENERATORS, FIRST_SEED)
            if name in selected_names
        }


def load_schema(path, losses):
    return Schema(FileDescriptorSet.FromString(path.read_bytes()).file, losses)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", GENERATORS)
def test_reconstructed_schema_differs_only_by_declared_losses(directory_futures, tmp_path, name, form):
    directory = directory_futures[name].result(timeout=600)
    run_tool(BINARY_DIRECTORY / "protoextract", directory / form, tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    file_names = [file["name"] for file in manifest["files"]]
    run_tool(PROTOC_PATH, f"-I{tmp_path}/protos", f"-o{tmp_path}/actual.pb", *file_names)

    reconstructions = [file["reconstruction"] for file in manifest["files"] if file["origin"] == "reconstructed"]
    assert [entry for reconstruction in reconstructions for entry in reconstruction["unresolved"]] == []
    permitted_losses = PERMITTED_LOSSES[name] | (
        set() if form == "plain" else PERMITTED_MINIFICATION_LOSSES.get(name, set())
    )
    losses = permitted_losses & {loss for reconstruction in reconstructions for loss in reconstruction["losses"]}

    expected, actual = load_schema(directory / "expected.pb", losses), load_schema(tmp_path / "actual.pb", losses)
    missing_rows = expected.list_rows((".google.protobuf.",)) - actual.list_rows()
    invented_rows = actual.list_rows((".google.protobuf.",)) - expected.list_rows()
    assert not missing_rows | invented_rows, "\n".join(
        sorted([f"{row} (missing)" for row in missing_rows] + [f"{row} (invented)" for row in invented_rows])
    )


def test_types_resolve_through_scripts_without_markers(run_program, tmp_path):
    declaration = "export const {0} = proto3.makeMessageType('p.{0}', () => [{1}]);"
    scripts = {
        "a.js": declaration.format("A", "{no: 1, name: 'id', kind: 'scalar', T: 5}"),
        "index.js": "export * from './a.js';",
        "types.js": "export {A} from './index.js';",
        "b.js": "import {A} from './types';" + declaration.format("B", "{no: 1, name: 'a', kind: 'message', T: A}"),
    }
    (tmp_path / "input").mkdir()
    for name, text in scripts.items():
        (tmp_path / "input" / name).write_text("import {proto3} from '@bufbuild/protobuf';" + text)
    run_program("protoextract", "input", "output")
    assert "A a = 1;" in (tmp_path / "output/protos/p/reconstructed.proto").read_text()
