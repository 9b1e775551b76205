"""Runs real coding clients in a network namespace with only loopback, so they can reach only the test's servers."""

import json
import select
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

CLIENT_PATHS = {
    "claude": "@anthropic-ai/claude-code-linux-x64/claude",
    "codex": "@openai/codex/bin/codex.js",
    "opencode": "opencode-linux-x64/bin/opencode",
}
DEVIN_TOKEN = "dummy-devin-token"

# Keeps the namespaces alive, and sends the test sockets that are created inside them.
NAMESPACE_HOLDER_SCRIPT = """
import socket, subprocess
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
channel = socket.socket(fileno=0)
while channel.recv(1):
    with socket.socket() as new_socket:
        socket.send_fds(channel, [b"."], [new_socket.fileno()])
"""


def read_server_url(process, timeout=60):
    """Returns the last word of the first line that `process` prints within `timeout` seconds."""
    assert select.select([process.stdout], [], [], timeout)[0], f"{process.args} printed no URL in {timeout} s"
    return process.stdout.readline().split()[-1]


class Sandbox:
    """An empty home directory, a project directory and the clients. The user namespace removes the need for root, and
    the PID namespace terminates every process started in it, including a detached gateway."""

    def __init__(self, directory, binary_directory, modules_directory):
        self.directory = directory
        self.home, self.project_directory, self.state_directory, bin_directory = (
            directory / name for name in ("home", "project", "state", "bin")
        )
        for new_directory in (self.home / ".codex", self.project_directory, bin_directory):
            new_directory.mkdir(parents=True)
        for name, path in CLIENT_PATHS.items():
            (bin_directory / name).symlink_to(modules_directory / path)
        (bin_directory / "node").symlink_to(shutil.which("node"))
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{bin_directory}:{binary_directory}:/usr/bin:/bin:/usr/sbin:/sbin",
            "DEVIN2API_STATE_DIR": str(self.state_directory),
        }
        self.channel, child_channel = socket.socketpair()
        unshare = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
        with child_channel:
            self.namespace_holder = subprocess.Popen(
                [*unshare, sys.executable, "-c", NAMESPACE_HOLDER_SCRIPT], env=self.env, stdin=child_channel
            )
        self.create_socket().close()
        self.servers = []

    def close(self):
        self.channel.close()
        for process in (self.namespace_holder, *self.servers):
            process.communicate(timeout=30)

    def create_socket(self):
        """Returns a socket in the sandbox's network namespace, for use by the test process."""
        self.channel.send(b".")
        _, descriptors, _, _ = socket.recv_fds(self.channel, 1, 1)
        assert descriptors, "this system does not allow unprivileged namespaces"
        return socket.socket(fileno=descriptors[0])

    def create_listener(self):
        listener = self.create_socket()
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        return listener

    def build_nsenter_command(self, *command):
        namespace_directory = f"/proc/{self.namespace_holder.pid}/ns"
        nsenter = [
            "nsenter",
            f"--target={self.namespace_holder.pid}",
            "--user",
            "--net",
            "--mount",
            "--preserve-credentials",
        ]
        return [
            *nsenter,
            f"--pid={namespace_directory}/pid_for_children",
            f"--wdns={self.project_directory}",
            *map(str, command),
        ]

    def run_command(self, *command, expected_status=0, **env):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 180}
        result = subprocess.run(self.build_nsenter_command(*command), env=self.env | env, check=False, **options)
        assert result.returncode == expected_status, result.stdout + result.stderr + self.read_log("upstreamstub")
        return result

    def start_server(self, program, *args):
        """Starts the server `program` on its default port, which is free in the namespace, and returns its URL."""
        command = self.build_nsenter_command(program, *args)
        with (self.directory / f"{program}.log").open("a") as log:
            self.servers.append(subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE, stderr=log, text=True))
        return read_server_url(self.servers[-1])

    def start_stub(self, *turns):
        """Starts a stub that responds with `turns` and fails any other request."""
        script = self.write_file(self.directory / "script.yaml", [*turns, {"error": "E7", "repeat": "forever"}])
        return self.start_server("upstreamstub", "--script", script, "--token", DEVIN_TOKEN)

    def write_config(self, upstream, **extra_config):
        config = {"devin": {"base_url": upstream, "token": DEVIN_TOKEN}} | extra_config
        self.write_file(self.home / ".config/devin-2api/config.yaml", config)

    def write_file(self, path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def read_log(self, program):
        path = self.directory / f"{program}.log"
        return path.read_text() if path.exists() else ""

    def stop_and_read_rows(self):
        """Stops the gateway, which flushes its database, and returns the request rows in order."""
        for instance_file in self.state_directory.glob("running/*.json"):
            self.run_command("sh", "-c", "kill $0; while [ -e /proc/$0/exe ]; do sleep 0.02; done", instance_file.stem)
        with closing(sqlite3.connect(self.state_directory / "devin-2api.db")) as database:
            database.row_factory = sqlite3.Row
            return [dict(row) for row in database.execute("SELECT * FROM requests ORDER BY id")]
