"""Measures the gateway against nginx and TensorZero in one run, and prints each result with its target.

usage: bench_gateway.py [burst|paced|history|debug|streams|websocket|other|panel|census]...
"""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bench_servers as servers
from bench_servers import BINARY_DIRECTORY, TENSORZERO_MODEL, Server
from websockets.sync.client import connect

API_KINDS = ["chat", "messages", "responses"]
ROUND_COUNT = 3
DELTA_OPTIONS = ["--scenario", "stream", "--deltas", "200", "--delta-bytes", "32"]
EXPECT_ALL_DELTAS = ["--expect-bytes", "6400"]
# The stub would reject these histories as too long for the model.
DISABLE_CONTEXT_LIMIT = ["--off", "R49"]


def run_probe_load(*arguments: str) -> str:
    return subprocess.run(
        [BINARY_DIRECTORY / "probe", "load", *arguments], env={}, text=True, check=True, stdout=subprocess.PIPE
    ).stdout


def run_load(server: Server, api_kind: str, stream_count: int, request_count: int, *options: str) -> dict[str, Any]:
    """Runs `probe load`, which validates every response. Returns its report plus the CPU milliseconds per request."""
    start_cpu_seconds = server.read_cpu_seconds()
    report: dict[str, Any] = json.loads(
        run_probe_load(
            server.url, "--surface", api_kind, "-c", str(stream_count), "-n", str(request_count), "--json", *options
        )
    )
    # Rows and recordings are written asynchronously and count toward the request's cost.
    time.sleep(0.3)
    return report | {"cpu": (server.read_cpu_seconds() - start_cpu_seconds) * 1000 / request_count}


def measure_medians(measurements: dict[str, Callable[[], float]]) -> dict[str, float]:
    """Interleaves `measurements` after one warm-up round, so that a change in machine speed affects all of them."""
    rounds = [{name: measure_once() for name, measure_once in measurements.items()} for _ in range(ROUND_COUNT + 1)]
    return {name: statistics.median(round_results[name] for round_results in rounds[1:]) for name in measurements}


def make_cpu_measurement(
    server: Server, api_kind: str, stream_count: int, request_count: int, *options: str
) -> Callable[[], float]:
    return lambda: run_load(server, api_kind, stream_count, request_count, *options)["cpu"]


def print_row(
    workload: str, measurement_text: str, value: float | None = None, unit: str = "", limit: float | None = None
) -> None:
    value_text = f"{value:.2f} {unit}" if value is not None else ""
    target = "" if limit is None or value is None else f"at most {limit:g}: {'met' if value <= limit else 'MISSED'}"
    print(f"| {workload} | {measurement_text} | {value_text} | {target} |", flush=True)


def compare_with_peers(
    name: str, interval_options: list[str], request_count: int, max_nginx_ratio: float, max_tensorzero_ratio: float
) -> None:
    # TensorZero's Chat mock is a second gateway, so it receives identical deltas.
    with (
        servers.start_stub(*DELTA_OPTIONS, *interval_options) as stub,
        servers.start_nginx(stub) as nginx,
        servers.start_gateway(stub) as gateway,
        servers.start_gateway(stub) as mock,
        servers.start_tensorzero(mock) as peer,
    ):
        costs_ms = measure_medians(
            {
                api_kind: make_cpu_measurement(gateway, api_kind, 8, request_count, *EXPECT_ALL_DELTAS)
                for api_kind in API_KINDS
            }
            | {"nginx": make_cpu_measurement(nginx, "connect", 8, request_count, *EXPECT_ALL_DELTAS)}
            | {
                "peer": make_cpu_measurement(
                    peer, "chat", 8, min(request_count, 200), "--model", TENSORZERO_MODEL, *EXPECT_ALL_DELTAS
                )
            }
        )
    print_row(
        f"{name}, baseline", f"nginx {costs_ms['nginx']:.2f} ms", costs_ms["nginx"] / costs_ms["peer"], "× TensorZero"
    )
    for api_kind in API_KINDS:
        gateway_ms = costs_ms[api_kind]
        print_row(
            f"{name}, {api_kind}", f"{gateway_ms:.2f} ms", gateway_ms / costs_ms["nginx"], "× nginx", max_nginx_ratio
        )
        print_row(
            "",
            f"TensorZero {costs_ms['peer']:.2f} ms",
            gateway_ms / costs_ms["peer"],
            "× TensorZero",
            max_tensorzero_ratio,
        )


def bench_burst() -> None:
    compare_with_peers("Burst", [], 1500, 4, 0.2)


def bench_paced() -> None:
    compare_with_peers("2 ms apart", ["--interval", "2ms"], 24, 1.4, 0.5)


def build_request_body(api_kind: str, *options: str) -> str:
    return run_probe_load("http://127.0.0.1", "--surface", api_kind, "--print-body", *options)


def make_parse_measurement(api_kind: str, *options: str) -> Callable[[], float]:
    body = build_request_body(api_kind, *options)

    def measure_once() -> float:
        with tempfile.NamedTemporaryFile("w") as file:
            print(body, file=file, flush=True)
            return float(subprocess.check_output([BINARY_DIRECTORY / "examples/parse_value", file.name]))

    return measure_once


def bench_history() -> None:
    small_options, large_options = (["--history", size, "--tools", "100"] for size in ("2MB", "20MB"))
    with servers.start_stub(*DISABLE_CONTEXT_LIMIT) as stub, servers.start_gateway(stub) as gateway:
        for api_kind in API_KINDS:
            costs_ms = measure_medians(
                {
                    "parse": make_parse_measurement(api_kind, *small_options),
                    "streamed": make_cpu_measurement(gateway, api_kind, 1, 30, *small_options),
                    "non-streaming": make_cpu_measurement(gateway, api_kind, 1, 30, *small_options, "--no-stream"),
                    "large": make_cpu_measurement(gateway, api_kind, 1, 4, *large_options),
                }
            )
            for response_mode in ("streamed", "non-streaming"):
                measurement_text = f"{costs_ms[response_mode]:.2f} ms, parse {costs_ms['parse']:.2f}"
                print_row(
                    f"2 MB history, {api_kind}, {response_mode}",
                    measurement_text,
                    costs_ms[response_mode] / costs_ms["parse"],
                    "× parse",
                    2,
                )
            print_row(
                f"20 MB history, {api_kind}",
                f"{costs_ms['large']:.1f} ms",
                costs_ms["large"] / costs_ms["streamed"],
                "× 2 MB",
                12,
            )


def make_file_write_measurement(directory: str, size: int, count: int) -> Callable[[], float]:
    """CPU milliseconds to write `size` bytes to a new file, the lower bound for any recorder."""

    def measure_once() -> float:
        content, start_cpu_seconds = bytes(size), time.process_time()
        for _ in range(count):
            with tempfile.NamedTemporaryFile(dir=directory, delete=False) as file:
                file.write(content)
        return (time.process_time() - start_cpu_seconds) * 1000 / count

    return measure_once


def bench_debug() -> None:
    workloads = {
        "burst": (8, 800, EXPECT_ALL_DELTAS, 100_000),
        "2 MB history": (1, 10, ["--history", "2MB", "--tools", "100"], 4_000_000),
    }
    # A gateway that is left running reaches its size limit, and then deletes as much as it writes.
    size_limits = {"directory at its limit": 64, "directory growing": 100_000}
    for (limit_label, limit), workload in itertools.product(size_limits.items(), workloads):
        stream_count, request_count, options, recording_bytes = workloads[workload]
        with (
            servers.start_stub(*DELTA_OPTIONS, *DISABLE_CONTEXT_LIMIT) as stub,
            servers.start_gateway(stub) as plain_gateway,
            servers.start_gateway(stub, debug={"enabled": True, "max_total_mb": limit}) as recording_gateway,
            tempfile.TemporaryDirectory() as directory,
        ):
            for api_kind in API_KINDS:
                gateways = {"off": plain_gateway, "on": recording_gateway}
                measurements = {
                    name: make_cpu_measurement(gateway, api_kind, stream_count, request_count, *options)
                    for name, gateway in gateways.items()
                }
                if limit_label == "directory growing":
                    measurements["only writing such a file"] = make_file_write_measurement(
                        directory, recording_bytes, request_count
                    )
                costs_ms = measure_medians(measurements)
                measurement_text = ", ".join(f"{name} {milliseconds:.2f} ms" for name, milliseconds in costs_ms.items())
                print_row(
                    f"`debug.enabled`, {limit_label}, {workload}, {api_kind}",
                    measurement_text,
                    costs_ms["on"] / costs_ms["off"],
                    "× off",
                    2,
                )


def bench_streams() -> None:
    for api_kind in API_KINDS:
        with servers.start_stub(*DELTA_OPTIONS, "--interval", "20ms") as stub, servers.start_gateway(stub) as gateway:
            time.sleep(0.5)
            idle_mb = gateway.read_memory_mb("VmRSS")
            report = run_load(gateway, api_kind, 1000, 1000, *EXPECT_ALL_DELTAS)
            peak_mb = gateway.read_memory_mb("VmHWM")
            print_row(f"1,000 streams, {api_kind}", f"{report['peak_open']} open at once", peak_mb, "MB resident", 100)
    print_row("Idle", "", idle_mb, "MB resident", 20)
    with servers.start_stub(*DELTA_OPTIONS) as stub, servers.start_gateway(stub) as gateway:
        for api_kind in API_KINDS:

            def make_throughput_measurement(count: int, api_kind: str = api_kind) -> Callable[[], float]:
                return lambda: run_load(gateway, api_kind, count, 10_000, *EXPECT_ALL_DELTAS)["requests_per_second"]

            rates = measure_medians(
                {
                    "low_concurrency": make_throughput_measurement(8),
                    "high_concurrency": make_throughput_measurement(256),
                }
            )
            measurement_text = f"{rates['high_concurrency']:.0f} a second, {rates['low_concurrency']:.0f} at 8"
            print_row(
                f"256 streams, {api_kind}",
                measurement_text,
                rates["low_concurrency"] / rates["high_concurrency"],
                "× time at 8",
                1,
            )


def measure_follow_up_turns(gateway: Server, first_request: dict[str, Any], turn_count: int = 30) -> float:
    """CPU milliseconds for each short turn that continues `first_request` on one WebSocket."""
    with connect(gateway.url.replace("http", "ws", 1) + "/v1/responses", max_size=None, proxy=None) as socket:

        def send_turn(request: dict[str, Any]) -> dict[str, Any]:
            socket.send(json.dumps(request | {"type": "response.create"}))
            while (event := json.loads(socket.recv()))["type"] != "response.completed":
                assert event["type"] not in ("error", "response.failed"), event
            return request | {"previous_response_id": event["response"]["id"], "input": "Go on."}

        request = send_turn(first_request)
        start_cpu_seconds = gateway.read_cpu_seconds()
        for _ in range(turn_count):
            request = send_turn(request)
        return (gateway.read_cpu_seconds() - start_cpu_seconds) * 1000 / turn_count


def bench_websocket() -> None:
    options = ["--history", "2MB", "--tools", "100"]
    first_request = json.loads(build_request_body("responses", *options))
    with servers.start_stub(*DISABLE_CONTEXT_LIMIT) as stub, servers.start_gateway(stub) as gateway:
        costs_ms = measure_medians(
            {
                "websocket": lambda: measure_follow_up_turns(gateway, first_request),
                "http": make_cpu_measurement(gateway, "responses", 1, 30, *options),
            }
        )
    print_row(
        "A WebSocket turn after 2 MB",
        f"{costs_ms['websocket']:.2f} ms",
        costs_ms["websocket"] / costs_ms["http"],
        "× over HTTP",
    )


def bench_other() -> None:
    """Measures workloads without a target, each relative to its closest baseline."""
    base_request = {"model": "swe-2-max", "messages": [{"role": "user", "content": "Hello"}]}
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "iVBORw0K" * 1_000_000}}
    tool_call_script = [{"call": {"name": "write", "args": {"text": "a line of text\n" * 70_000}}, "repeat": 10_000}]
    with tempfile.TemporaryDirectory() as temp_directory:

        def write_json_file(name: str, content: object) -> str:
            Path(temp_directory, name).write_text(json.dumps(content))
            return str(Path(temp_directory, name))

        stop_body_path = write_json_file("stops", base_request | {"stop": ["000x", "\n1", "END", "0\n\n"]})
        image_body_path = write_json_file(
            "picture", base_request | {"messages": [{"role": "user", "content": [image]}]}
        )
        with (
            servers.start_stub(*DELTA_OPTIONS, "--off", "all") as stub,
            servers.start_gateway(stub) as gateway,
            servers.start_gateway(stub, routes=[{"models": "*", "base_url": gateway.url + "/v1"}]) as relay,
            servers.start_nginx(gateway) as nginx,
            servers.start_stub("--script", write_json_file("script", tool_call_script)) as tool_call_stub,
            servers.start_gateway(tool_call_stub) as tool_call_gateway,
            servers.start_nginx(tool_call_stub) as tool_call_nginx,
        ):
            costs_ms = measure_medians(
                {
                    "plain": make_cpu_measurement(gateway, "chat", 8, 1000),
                    "stops": make_cpu_measurement(
                        gateway, "chat", 8, 1000, "--body", stop_body_path, *EXPECT_ALL_DELTAS
                    ),
                    "relay": make_cpu_measurement(relay, "chat", 8, 1000, *EXPECT_ALL_DELTAS),
                    "nginx": make_cpu_measurement(nginx, "chat", 8, 1000, *EXPECT_ALL_DELTAS),
                    "image": make_cpu_measurement(gateway, "chat", 1, 10, "--body", image_body_path),
                    "parse": make_parse_measurement("chat", "--body", image_body_path),
                    "call": make_cpu_measurement(tool_call_nginx, "connect", 1, 10),
                }
                | {api_kind: make_cpu_measurement(tool_call_gateway, api_kind, 1, 10) for api_kind in API_KINDS}
            )
            start_time = time.perf_counter()
            with servers.start_gateway(stub):
                print_row(
                    "Start-up, new state directory", f"{(time.perf_counter() - start_time) * 1000:.0f} ms of wall time"
                )
    print_row(
        "Burst with 4 stop sequences", f"{costs_ms['stops']:.2f} ms", costs_ms["stops"] / costs_ms["plain"], "× without"
    )
    print_row("Burst through a route", f"{costs_ms['relay']:.2f} ms", costs_ms["relay"] / costs_ms["nginx"], "× nginx")
    print_row("An 8 MB image", f"{costs_ms['image']:.1f} ms", costs_ms["image"] / costs_ms["parse"], "× parse")
    for api_kind in API_KINDS:
        workload = f"1 MB of tool arguments in 35,000 frames, {api_kind}"
        print_row(workload, f"{costs_ms[api_kind]:.1f} ms", costs_ms[api_kind] / costs_ms["call"], "× nginx")


def make_wall_time_measurement(workload: Callable[[], object]) -> Callable[[], float]:
    def measure_once() -> float:
        start_time = time.perf_counter()
        workload()
        return (time.perf_counter() - start_time) * 1000

    return measure_once


def bench_panel() -> None:
    queries = {
        "status": "status",
        "charts of 30 days": "activity?window=30d",
        "a page of failed requests": "requests?outcome=failed",
        "a search that finds nothing": "requests?search=nowhere",
    }
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with tempfile.TemporaryDirectory() as state_directory, servers.start_stub() as stub:
        subprocess.run(
            [BINARY_DIRECTORY / "examples/fill", state_directory, "1000000"], check=True, stdout=subprocess.DEVNULL
        )
        with servers.start_gateway(stub, state_directory, dashboard={"password": "a dummy password"}) as gateway:
            opener.addheaders = [("authorization", "Bearer a dummy password")]

            def make_query_measurement(path: str) -> Callable[[], float]:
                return make_wall_time_measurement(lambda: opener.open(f"{gateway.url}/admin/{path}").read())

            for name, cost_ms in measure_medians(
                {name: make_query_measurement(path) for name, path in queries.items()}
            ).items():
                print_row(f"Panel on a million rows, {name}", f"{cost_ms:.0f} ms of wall time")


def bench_census() -> None:
    with tempfile.TemporaryDirectory() as state_directory:
        with (
            servers.start_stub(*DELTA_OPTIONS) as stub,
            servers.start_gateway(stub, state_directory, debug={"enabled": True}) as gateway,
        ):
            run_load(gateway, "chat", 8, 3000)
        logs_directory = Path(state_directory, "logs")

        def make_command_measurement(*arguments: str | Path) -> Callable[[], float]:
            return make_wall_time_measurement(
                lambda: subprocess.run([*arguments, logs_directory], check=True, stdout=subprocess.DEVNULL)
            )

        costs_ms = measure_medians(
            {
                "census": make_command_measurement(BINARY_DIRECTORY / "protocensus", "census"),
                "rg": make_command_measurement("rg", "-caF", "swe-2"),
            }
        )
        mb_per_second = sum(file.stat().st_size for file in logs_directory.iterdir()) / costs_ms["census"] / 1000
    print_row(
        "`protocensus census` of 3,000 recorded bursts",
        f"{mb_per_second:.0f} MB a second",
        costs_ms["census"] / costs_ms["rg"],
        "× rg",
    )


def main(names: list[str]) -> None:
    benchmarks = {
        "burst": bench_burst,
        "paced": bench_paced,
        "history": bench_history,
        "debug": bench_debug,
        "streams": bench_streams,
        "websocket": bench_websocket,
        "other": bench_other,
        "panel": bench_panel,
        "census": bench_census,
    }
    if not set(names) <= set(benchmarks):
        sys.exit(__doc__)
    print("| Work | CPU per request, or as stated | Figure | Target |\n|---|---|---|---|")
    for name in names or benchmarks:
        benchmarks[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
