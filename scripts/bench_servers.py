"""The servers that the gateway's benchmark measures, each on loopback in a temporary directory. Linux only."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

BINARY_DIRECTORY = Path(__file__).resolve().parents[1] / "target/release"

NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{ worker_connections 4096; }}
http {{
  access_log off; client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
  uwsgi_temp_path uwsgi; scgi_temp_path scgi;
  upstream stub {{ server {upstream}; keepalive 64; }}
  server {{
    listen 127.0.0.1:{port};
    location / {{
      proxy_pass http://stub; proxy_http_version 1.1; proxy_buffering off;
      proxy_set_header Connection ""; proxy_set_header Host {upstream};
    }}
  }}
}}
"""

TENSORZERO_CONFIG = """
[gateway]
observability.enabled = false
disable_pseudonymous_usage_analytics = true
[models.m]
routing = ["p"]
[models.m.providers.p]
type = "openai"
model_name = "swe-2-max"
api_base = "{upstream}/v1"
api_key_location = "none"
"""
TENSORZERO_MODEL = "tensorzero::model_name::m"
# The wheel exposes the Rust gateway only through a private function, so its version is pinned.
TENSORZERO_MAIN = """
import signal, tensorzero.tensorzero as t
gateway = t._start_http_gateway(
    config_file="config", clickhouse_url=None, postgres_url=None, valkey_url=None, async_setup=False)
print(gateway.base_url + "/chat/completions", flush=True)
signal.pause()
"""


@dataclass
class Server:
    pid: int
    url: str

    def read_cpu_seconds(self) -> float:
        """User and system time of all its threads, from the kernel's clock for that process."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def read_memory_mb(self, field: str) -> float:
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


@contextmanager
def start_server(command: list[str], config: str = "", url: str | None = None) -> Iterator[Server]:
    """Runs `command` in a directory with `config` in a file of that name. Without `url`, it must print its URL."""
    with tempfile.TemporaryDirectory() as home:
        Path(home, "config").write_text(config)
        environment = {"HOME": home, "PATH": "/usr/sbin:/usr/bin:/bin"}
        pipe, devnull = subprocess.PIPE, subprocess.DEVNULL
        with subprocess.Popen(command, cwd=home, env=environment, stdout=pipe, stderr=devnull, text=True) as process:
            try:
                assert process.stdout is not None
                url = url or next(word for line in process.stdout for word in line.split() if word.startswith("http:"))
                yield Server(process.pid, url)
            finally:
                process.kill()


@contextmanager
def start_stub(*options: str) -> Iterator[Server]:
    command = [str(BINARY_DIRECTORY / "upstreamstub"), "--listen", "127.0.0.1:0", *options]
    with start_server(command) as server:
        yield server


@contextmanager
def start_gateway(upstream: Server, state_directory: str = "state", **sections: object) -> Iterator[Server]:
    config = json.dumps({"devin": {"base_url": upstream.url, "token": "dummy"}} | sections)
    command = [
        str(BINARY_DIRECTORY / "devin-2api"),
        "--config",
        "config",
        "--state-dir",
        state_directory,
        "--listen",
        "127.0.0.1:0",
    ]
    with start_server(command, config) as server:
        yield server


@contextmanager
def start_nginx(upstream: Server) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as port_reservation:
        port = port_reservation.getsockname()[1]
    config = NGINX_CONFIG.format(upstream=upstream.url.removeprefix("http://"), port=port)
    with start_server(["nginx", "-p", ".", "-c", "config"], config, f"http://127.0.0.1:{port}") as server:
        for _ in range(100):
            with socket.socket() as probe_socket:
                if probe_socket.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.02)
        yield server


@contextmanager
def start_tensorzero(chat_mock: Server) -> Iterator[Server]:
    with start_server(
        [sys.executable, "-c", TENSORZERO_MAIN], TENSORZERO_CONFIG.format(upstream=chat_mock.url)
    ) as server:
        yield server
