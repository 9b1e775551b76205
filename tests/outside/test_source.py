"""Compares protoextract's parser of .proto source with protoc."""

import json

import pytest
from conftest import PROTOC_PATH, TOOLS_DIRECTORY
from test_schema import PROTO_DIRECTORY, build_pool, format_canonical_text, list_comments, load_descriptor_set

INCLUDE_DIRECTORY = TOOLS_DIRECTORY / "conda/include"


@pytest.mark.parametrize("root", [PROTO_DIRECTORY, INCLUDE_DIRECTORY], ids=["all_features", "well_known"])
def test_source_compiles_to_same_descriptors_as_protoc(run_program, tmp_path, root):
    names = [path.relative_to(root).as_posix() for path in root.rglob("*.proto")]
    flags = ["--include_imports", "--include_source_info", "--retain_options", "-o", "expected.pb"]
    run_program(PROTOC_PATH, "-I", root, "-I", INCLUDE_DIRECTORY, *flags, *names)
    expected_files = load_descriptor_set(tmp_path / "expected.pb").file
    manifest = json.loads(run_program("protoextract", root, "out", "--json").stdout)
    assert {file["name"]: file["repairs"] for file in manifest["files"] if file["origin"] == "source"} == {
        name: [] for name in names
    }
    actual_files = {file.name: file for file in load_descriptor_set(tmp_path / "out/descriptors.pb").file}
    pool = build_pool(expected_files)
    for file in (file for file in expected_files if file.name in names):
        assert format_canonical_text(actual_files[file.name], pool) == format_canonical_text(file, pool)
        assert list_comments(actual_files[file.name]) == list_comments(file)
