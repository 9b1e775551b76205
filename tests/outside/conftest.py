"""Tests against third-party tools. `scripts/install-tools` installs them; `cargo build` builds the project."""

import json
import os
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from isolation import Sandbox, read_server_url

PROJECT_ROOT = Path(__file__).resolve().parents[2]
TOOLS_DIRECTORY = PROJECT_ROOT / "target/tools"
BINARY_DIRECTORY = Path(os.environ.get("DEVIN2API_BINARIES", PROJECT_ROOT / "target/debug"))
DESCRIPTORS_PATH = PROJECT_ROOT / "outputs/devin-proto/descriptors.pb"
BUF_PATH = TOOLS_DIRECTORY / "node_modules/.bin/buf"
PROTOC_PATH = TOOLS_DIRECTORY / "conda/bin/protoc"


@pytest.fixture
def env(tmp_path):
    """An environment with an empty HOME, and without real credentials or proxy settings."""
    home = tmp_path / "home"
    home.mkdir()
    return {"HOME": str(home), "PATH": os.environ["PATH"]}


@pytest.fixture
def run_program(env, tmp_path):
    """Runs `program`, a project binary's name or any path, and asserts that it exits with `expected_status`."""

    def run_program(program, *args, expected_status=0, **extra_env):
        command = [BINARY_DIRECTORY / program, *map(str, args)]
        result = subprocess.run(
            command,
            env=env | extra_env,
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert expected_status is None or result.returncode == expected_status, result.stdout + result.stderr
        return result

    return run_program


@pytest.fixture
def start_server(env, tmp_path):
    """Starts the server `program` on a free port for the duration of the test, and returns its URL."""
    servers = []

    def start_server(program, *args, **extra_env):
        command = [BINARY_DIRECTORY / program, *map(str, args), "--listen", "127.0.0.1:0"]
        server = subprocess.Popen(command, env=env | extra_env, cwd=tmp_path, stdout=subprocess.PIPE, text=True)
        servers.append(server)
        return read_server_url(server)

    yield start_server
    for server in servers:
        server.kill()
        server.wait(timeout=30)


@pytest.fixture
def start_gateway(start_server, tmp_path):
    """Starts the gateway with a stub that responds with `turns`, and returns its URL."""

    def start_gateway(*turns):
        (tmp_path / "script.yaml").write_text(json.dumps(turns or [{"text": "Hello."}], ensure_ascii=False))
        upstream = start_server("upstreamstub", "--script", "script.yaml")
        (tmp_path / "config.yaml").write_text(json.dumps({"devin": {"base_url": upstream, "token": "dummy-token"}}))
        return start_server("devin-2api", "--config", "config.yaml", "--state-dir", "state")

    return start_gateway


@pytest.fixture
def sandbox(tmp_path):
    """A sandbox for real coding clients, with loopback as its only network interface."""
    with closing(Sandbox(tmp_path, BINARY_DIRECTORY, TOOLS_DIRECTORY / "node_modules")) as sandbox:
        yield sandbox
