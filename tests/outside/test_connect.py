"""Tests the Connect client, through `probe call`, against the Connect project's Node server."""

import json
import subprocess
from pathlib import Path

import pytest
from conftest import PROTOC_PATH
from isolation import read_server_url

SCHEMA = """
syntax = "proto3";
package demo;
message Request { string text = 1; int32 count = 2; int32 code = 3; }
message Reply { string text = 1; string http = 2; int32 index = 3; }
service Echo {
  rpc Say(Request) returns (Reply);
  rpc Repeat(Request) returns (stream Reply);
  rpc Unwritten(Request) returns (Reply);
}
service Absent { rpc Anything(Request) returns (Reply); }
"""

# Ordered by numeric code, starting at 1.
CODE_NAMES = [
    "canceled",
    "unknown",
    "invalid_argument",
    "deadline_exceeded",
    "not_found",
    "already_exists",
    "permission_denied",
    "resource_exhausted",
    "failed_precondition",
    "aborted",
    "out_of_range",
    "unimplemented",
    "internal",
    "unavailable",
    "data_loss",
    "unauthenticated",
]

GZIP_OPTIONS = ["-H", "accept-encoding: gzip", "-H", "connect-accept-encoding: gzip"]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("connect")
    (directory / "demo.proto").write_text(SCHEMA)
    subprocess.run([PROTOC_PATH, "-odemo.pb", "demo.proto"], cwd=directory, check=True)
    openssl_command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    )
    subprocess.run(openssl_command.split(), cwd=directory, check=True, capture_output=True)
    return directory


@pytest.fixture(scope="module", params=["h1", "h2", "h1-tls", "h2-tls"])
def server(request, directory):
    """The server's URL, and the HTTP version that calls to it must use."""
    version, _, tls = request.param.partition("-")
    script = Path(__file__).with_name("connect_server.mjs")
    command = ["node", script, "demo.pb", version, *(["key.pem", "cert.pem"] if tls else [])]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, text=True) as node:
        yield read_server_url(node), {"h1": "1.1", "h2": "2.0"}[version]
        node.kill()


@pytest.fixture
def call_method(run_program, server, directory, tmp_path):
    url, http = server

    def call_method(method, request, *options, expected_status=0, ca_file=directory / "cert.pem"):
        (tmp_path / "request.json").write_text(json.dumps(request))
        connection_options = ["--base-url", url, *(["--http2"] if http == "2.0" else [])]
        arguments = ["call", "--schema", directory / "demo.pb", *options, method, "@request.json"]
        return run_program(
            "probe",
            *connection_options,
            *arguments,
            expected_status=expected_status,
            **({"SSL_CERT_FILE": str(ca_file)} if ca_file else {}),
        )

    return call_method


@pytest.mark.parametrize("options", [[], GZIP_OPTIONS], ids=["plain", "gzip"])
@pytest.mark.parametrize("text", ["é", "long " * 200_000], ids=["short", "long"])
def test_unary_and_stream_messages_round_trip(call_method, server, text, options):
    _, http = server
    assert json.loads(call_method("Say", {"text": text}, *options).stdout) == {"text": text, "http": http}
    frames = call_method("Repeat", {"text": text, "count": 3}, *options).stdout.splitlines()
    assert [json.loads(frame) for frame in frames] == [
        {"text": text, "http": http, "index": index} for index in (1, 2, 3)
    ]


def test_empty_request_and_empty_stream_succeed(call_method, server):
    assert json.loads(call_method("Say", {}).stdout) == {"http": server[1]}
    assert call_method("Repeat", {}).stdout == ""


def test_error_codes_map_to_names(call_method):
    for number, name in enumerate(CODE_NAMES, 1):
        assert f"{name}: as asked: é" in call_method("Say", {"code": number}, expected_status=2).stderr


@pytest.mark.parametrize("options", [[], GZIP_OPTIONS], ids=["plain", "gzip"])
def test_stream_error_is_reported_after_frames(call_method, options):
    result = call_method("Repeat", {"count": 2, "code": 8}, *options, expected_status=2)
    assert len(result.stdout.splitlines()) == 2
    assert "resource_exhausted: as asked" in result.stderr


def test_missing_method_and_missing_service_errors_differ(call_method):
    assert "unimplemented" in call_method("Unwritten", {}, expected_status=2).stderr
    assert "HTTP page with status 404" in call_method("Anything", {}, expected_status=2).stderr


def test_untrusted_certificate_is_rejected(call_method, server):
    if not server[0].startswith("https"):
        pytest.skip("no TLS")
    assert "certificate" in call_method("Say", {}, expected_status=2, ca_file=None).stderr


def test_compressed_frames_are_recorded_decompressed(call_method, run_program, directory, tmp_path):
    call_method(
        "Repeat", {"text": "again", "count": 2, "code": 14}, "--record", "out", *GZIP_OPTIONS, expected_status=2
    )
    (recording,) = (tmp_path / "out").iterdir()
    (recorded_call,) = json.loads(
        run_program("protocensus", "show", recording, "--schema", directory / "demo.pb").stdout
    )["calls"]
    assert "connect-content-encoding: gzip" in recorded_call["head"]["headers"]
    assert [frame["message"]["text"] for frame in recorded_call["frames"]] == ["again", "again"]
    assert recorded_call["end"]["body"]["error"]["code"] == "unavailable"
    run_program("protocensus", "census", "out", "--schema", directory / "demo.pb", "--deny-drift")
