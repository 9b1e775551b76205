"""Tests protoextract on published artifacts and on the output of protoc's generators, verified with protoc."""

import csv
import gzip
import json
import os
import py_compile
import re
import resource
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import BINARY_DIRECTORY, BUF_PATH, PROJECT_ROOT, PROTOC_PATH
from google.protobuf.descriptor_pb2 import FileDescriptorSet

CORPUS_DIRECTORY = PROJECT_ROOT / "tests/corpus"
CORPUS_LIST_PATH = CORPUS_DIRECTORY / "corpus.tsv"
CACHE_DIRECTORY = PROJECT_ROOT / "target/corpus"
PINNED_SCHEMA_DIRECTORY = PROJECT_ROOT / "outputs/devin-proto"
PROTOEXTRACT = BINARY_DIRECTORY / "protoextract"

with open(CORPUS_LIST_PATH, newline="") as corpus_file:
    CORPUS_IDS = [
        row["id"] for row in csv.DictReader(corpus_file, delimiter="\t") if row["registry"] in ("npm", "pypi")
    ]


def run_corpus_script(name, *args, list_path=CORPUS_LIST_PATH):
    command = [sys.executable, CORPUS_DIRECTORY / name, list_path, CACHE_DIRECTORY, *args]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def fetch_artifact(entry, list_path=CORPUS_LIST_PATH):
    run_corpus_script("fetch.py", entry, list_path=list_path)
    (path,) = (CACHE_DIRECTORY / entry).iterdir()
    return path


def read_directory_tree(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def score_futures():
    def score_entry(entry):
        fetch_artifact(entry)
        return run_corpus_script("score.py", PROTOEXTRACT, entry)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield {entry: pool.submit(score_entry, entry) for entry in CORPUS_IDS}


@pytest.mark.parametrize("entry", CORPUS_IDS)
def test_corpus_entry_gets_full_score(score_futures, entry):
    assert "; 0 artifacts failed" in score_futures[entry].result()


@pytest.mark.parametrize("entry", ["devin", "py-old", "buf-linux"])
def test_output_is_independent_of_thread_count(run_program, tmp_path, entry):
    path = fetch_artifact(entry)
    run_program("protoextract", path, "one", RAYON_NUM_THREADS="1")
    run_program("protoextract", path, "many", RAYON_NUM_THREADS="7")
    assert read_directory_tree(tmp_path / "one") == read_directory_tree(tmp_path / "many")
    run_program(BUF_PATH, "build", "one/descriptors.pb#format=binpb")


@pytest.mark.parametrize(
    ("entry", "length", "section"),
    [
        ("protoc-fat", None, "x86_64,__TEXT,__const"),
        ("grpcio-win", None, ".rdata"),
        ("rust-tb", None, ".rodata"),
        ("rust-tb", 10_000_000, "segment [0-9]"),
    ],
)
def test_manifest_names_sections_of_complete_and_truncated_files(run_program, tmp_path, entry, length, section):
    (tmp_path / "input").write_bytes(fetch_artifact(entry).read_bytes()[:length])
    files = json.loads(run_program("protoextract", "input", "out", "--json").stdout)["files"]
    assert files and all(re.fullmatch(section, file["found"]["section"]) for file in files)


def test_pinned_schema_matches_extract_task_output(tmp_path):
    name = json.loads((PINNED_SCHEMA_DIRECTORY / "manifest.json").read_text())["binary"]
    path = fetch_artifact(name, PROJECT_ROOT / "outputs/inputs.tsv")
    task = [
        PROTOC_PATH.with_name("task"),
        "extract",
        f"BINARY={path}",
        f"OUT={tmp_path}",
        f"PROTOEXTRACT={PROTOEXTRACT}",
    ]
    subprocess.run(task, cwd=PROJECT_ROOT, check=True)
    assert read_directory_tree(tmp_path) == read_directory_tree(PINNED_SCHEMA_DIRECTORY)


@pytest.fixture
def generate_source(run_program, tmp_path):
    """Runs one of protoc's generators on a schema of over 64 KB, whose descriptor holds every byte value."""
    default = "".join(f"\\x{byte:02x}" for byte in range(256))
    fields = "".join(f"optional string a_field_with_a_long_name_{number} = {number};" for number in range(2, 60))
    messages = "".join(
        f'message M{index} {{ optional bytes b = 1 [default = "{default}"]; {fields} }}' for index in range(25)
    )
    (tmp_path / "big.proto").write_text(f'syntax = "proto2"; package big; {messages}')

    def generate_source(language):
        (tmp_path / "generated").mkdir()
        run_program(PROTOC_PATH, f"--{language}_out=generated", "-o", "expected.pb", "big.proto")
        return tmp_path / "generated"

    return generate_source


def assert_schema_recovered(run_program, tmp_path, path, encoding):
    def load_single_file(name):
        (file,) = FileDescriptorSet.FromString((tmp_path / name).read_bytes()).file
        for message in file.message_type:
            for field in message.field:
                field.ClearField("json_name")
        return file

    manifest = json.loads(run_program("protoextract", path, "out", "--json").stdout)
    assert (manifest["files"][0]["found"]["encoding"], manifest["skipped"], manifest["variants"]) == (encoding, [], [])
    assert load_single_file("out/descriptors.pb") == load_single_file("expected.pb")


@pytest.mark.parametrize(
    ("language", "encoding"),
    [
        ("python", "literal"),
        ("ruby", "literal"),
        ("java", "literal"),
        ("cpp", "literal"),
        ("csharp", "base64"),
        ("php", "php"),
    ],
)
def test_extractor_recovers_generated_source(run_program, tmp_path, generate_source, language, encoding):
    assert_schema_recovered(run_program, tmp_path, generate_source(language), encoding)


def test_extractor_recovers_python_bytecode(run_program, tmp_path, generate_source):
    bytecode_path = py_compile.compile(generate_source("python") / "big_pb2.py", tmp_path / "big.pyc")
    assert_schema_recovered(run_program, tmp_path, bytecode_path, "raw")


def write_zip_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in range(40):
            archive.writestr(f"{name}.gz", gzip.compress(bytes(1 << 20)) * 50)


BAD_INPUTS = {
    "random": (lambda path: path.write_bytes(os.urandom(8 << 20)), 1, "no protobuf at all"),
    "descriptor prefixes": (
        lambda path: path.write_bytes(b"\n\x07a.proto\x12\x01p" * 10**6),
        1,
        "no protobuf descriptors",
    ),
    "gzip prefixes": (lambda path: path.write_bytes(b"x\x1f\x8b\x08\x08" * 10**6), 2, "candidate descriptors"),
    "gzip bomb": (lambda path: path.write_bytes(gzip.compress(bytes(1 << 20)) * 4000), 2, "bomb|out of memory"),
    "zip bomb": (write_zip_bomb, 2, "bomb"),
}


@pytest.mark.parametrize("input_name", BAD_INPUTS)
def test_invalid_input_fails_within_memory_limit(tmp_path, input_name):
    write_input, expected_status, expected_pattern = BAD_INPUTS[input_name]
    write_input(tmp_path / "input")
    result = subprocess.run(
        [PROTOEXTRACT, "input", "out"],
        cwd=tmp_path,
        env={"RAYON_NUM_THREADS": "2"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (600 << 20, 600 << 20)),
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert result.returncode == expected_status and re.search(expected_pattern, result.stderr), result.stderr
    assert not (tmp_path / "out").exists()
