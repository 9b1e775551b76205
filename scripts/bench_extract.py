#!/usr/bin/env python3
"""Times protoextract, ripgrep and the peers that install from PyPI on the corpus, and prints a Markdown table.

Each figure is the best wall time of several runs, with a warm page cache and an empty output directory.
The peers read neither archives nor directories, so they are skipped for those. Two of them need Python 3.12 or later.
"""

import argparse
import csv
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

PROJECT_ROOT = Path(__file__).resolve().parents[1]
CORPUS_LIST_PATH = PROJECT_ROOT / "tests/corpus/corpus.tsv"
PEER_VENV = PROJECT_ROOT / "target/bench/extract-peers"
ARCHIVE_SUFFIXES = (".tgz", ".whl", ".jar")

# pbtk's command line works without the GUI toolkit that it depends on.
PEER_PACKAGES = {
    "protoscan": ["protoscan==0.2.1", "click", "protobuf"],
    "reproto": ["prototext-reproto==0.3.5"],
    "pbtk": ["--no-deps", "pbtk==1.1.3", "protobuf"],
}

CommandBuilder = Callable[[Path, Path], list[str | Path]]

PEER_COMMANDS: dict[str, CommandBuilder] = {
    "protoscan": lambda artifact, output_directory: [
        PEER_VENV / "bin/python",
        "-m",
        "protoscan.cli",
        artifact,
        "--proto_out",
        output_directory,
    ],
    "reproto": lambda artifact, output_directory: [
        PEER_VENV / "bin/reproto",
        "--use-variant",
        "all",
        "-I",
        artifact,
        "-O",
        output_directory,
        ".",
    ],
    "pbtk": lambda artifact, output_directory: [PEER_VENV / "bin/pbtk-from-binary", artifact, output_directory],
}


def install_peers(python: str) -> dict[str, CommandBuilder]:
    if not PEER_VENV.exists():
        subprocess.run([python, "-m", "venv", PEER_VENV], check=True)
    installed_peers = {}
    for name, packages in PEER_PACKAGES.items():
        if subprocess.run([PEER_VENV / "bin/pip", "install", *packages], capture_output=True, check=False).returncode:
            print(
                f"{name} does not install in {PEER_VENV}; remove that directory and try --python python3.13",
                file=sys.stderr,
            )
        else:
            installed_peers[name] = PEER_COMMANDS[name]
    return installed_peers


def measure_best_time(
    build_command: CommandBuilder, artifact: Path, run_count: int, expected_statuses: tuple[int, ...]
) -> float | None:
    """Returns the best of `run_count` runs in milliseconds, or None on an exit status not in `expected_statuses`."""
    durations = []
    for _ in range(run_count):
        with tempfile.TemporaryDirectory() as temp_directory:
            arguments = build_command(artifact, Path(temp_directory) / "out")
            start_time = time.perf_counter()
            result = subprocess.run(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
            durations.append(time.perf_counter() - start_time)
        if result.returncode not in expected_statuses:
            return None
    return 1000 * min(durations)


def format_cell(milliseconds: float | None) -> str:
    return "fails" if milliseconds is None else f"{milliseconds:,.1f}"


def measure_row(
    entry: str, artifact: Path, protoextract: Path, peers: dict[str, CommandBuilder], run_count: int
) -> list[str]:
    ripgrep_ms = measure_best_time(lambda path, _: ["rg", "-caF", ".proto", path], artifact, run_count, (0, 1))
    protoextract_ms = measure_best_time(
        lambda path, output_directory: [protoextract, path, output_directory], artifact, run_count, (0, 1)
    )
    is_archive = artifact.suffix in ARCHIVE_SUFFIXES
    ratio = f"{protoextract_ms / ripgrep_ms:.1f}" if protoextract_ms and ripgrep_ms and not is_archive else ""
    peer_cells = [
        "" if is_archive else format_cell(measure_best_time(peer, artifact, 2, (0,))) for peer in peers.values()
    ]
    return [
        entry,
        f"{artifact.stat().st_size / 1e6:.1f}",
        format_cell(ripgrep_ms),
        format_cell(protoextract_ms),
        ratio,
        *peer_cells,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("entries", nargs="*", metavar="ID", help="entries of the corpus; all by default")
    parser.add_argument("--protoextract", type=Path, default=PROJECT_ROOT / "target/release/protoextract")
    parser.add_argument("--corpus", type=Path, default=PROJECT_ROOT / "target/corpus", help="the artifact directory")
    parser.add_argument("--python", default=sys.executable, help="the interpreter to install the peers for")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--runs", type=int, default=10)
    args = parser.parse_args()
    if not shutil.which("rg"):
        sys.exit("ripgrep is not installed")
    with open(CORPUS_LIST_PATH, newline="", encoding="utf-8") as list_file:
        entries = args.entries or [entry["id"] for entry in csv.DictReader(list_file, delimiter="\t")]
    fetch_command: list[str | Path] = [
        sys.executable,
        PROJECT_ROOT / "tests/corpus/fetch.py",
        CORPUS_LIST_PATH,
        args.corpus,
        *entries,
    ]
    subprocess.run(fetch_command, stdout=subprocess.DEVNULL, check=True)
    peers = {} if args.no_peers else install_peers(args.python)
    header = ["artifact", "MB", "rg (ms)", "protoextract (ms)", "× rg", *(f"{name} (ms)" for name in peers)]
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for entry in entries:
        (artifact,) = (args.corpus / entry).iterdir()
        print(f"| {' | '.join(measure_row(entry, artifact, args.protoextract, peers, args.runs))} |", flush=True)


if __name__ == "__main__":
    main()
