"""Runs the real JavaScript and TypeScript code generators."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from conftest import PROTOC_PATH, TOOLS_DIRECTORY

CURRENT_MODULES = TOOLS_DIRECTORY / "node_modules"
LEGACY_MODULES = TOOLS_DIRECTORY / "legacy/node_modules"
# The last protoc with a built-in jspb generator. Later plugins are distributed only as GitHub downloads.
JSPB_BINARIES = TOOLS_DIRECTORY / "jspb/bin"
WELL_KNOWN_DIRECTORY = TOOLS_DIRECTORY / "conda/include"


def run_tool(*command: str | Path) -> None:
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def run_plugins(options_by_plugin: dict[str, str], modules: Path, source: Path, files: list[str], output: Path) -> None:
    arguments = []
    for plugin, options in options_by_plugin.items():
        arguments += [f"--plugin={modules}/.bin/protoc-gen-{plugin}", f"--{plugin}_out={options}:{output}"]
    run_tool(PROTOC_PATH, f"-I{source}", *arguments, *files)


def run_pbjs(options: str, modules: Path, source: Path, files: list[str], output: Path) -> None:
    paths = ["--path", source, "--path", WELL_KNOWN_DIRECTORY, "--out", output / "index.js"]
    run_tool(modules / ".bin/pbjs", *options.split(), *paths, *files)


def run_jspb(_modules: Path, source: Path, files: list[str], output: Path) -> None:
    run_tool(
        JSPB_BINARIES / "protoc",
        f"-I{source}",
        f"--plugin=protoc-gen-grpc={JSPB_BINARIES}/grpc_node_plugin",
        f"--js_out=import_style=commonjs,binary:{output}",
        f"--grpc_out={output}",
        *files,
    )


@dataclass(frozen=True)
class Generator:
    run: Callable[[Path, Path, list[str], Path], None]
    modules: Path = CURRENT_MODULES

    def generate_code(self, source: Path, files: list[str], output: Path) -> None:
        output.mkdir()
        self.run(self.modules, source, files, output)

    def bundle_code(self, bundler: str, source: Path, output: Path) -> None:
        run_tool("node", Path(__file__).with_name("bundle.mjs"), bundler, source, output, self.modules, CURRENT_MODULES)


TS_PROTO_UNION_OPTIONS = (
    "oneof=unions,forceLong=bigint,useMapType=true,outputTypeRegistry=true,useOptionals=all,stringEnums=true"
)
TS_PROTO_DECODER_OPTIONS = (
    "outputEncodeMethods=decode-only,outputJsonMethods=from-only,outputPartialMethods=false,oneof=unions-value,"
    "outputServices=generic-definitions"
)
PBJS_DECODER_OPTIONS = "--target static-module --no-encode --no-verify --no-convert --wrap"
GENERATORS = {
    "protobuf-es-1": Generator(partial(run_plugins, {"es": "target=ts", "connect-es": "target=ts"}), LEGACY_MODULES),
    "protobuf-es-1-js": Generator(partial(run_plugins, {"es": "target=js", "connect-es": "target=js"}), LEGACY_MODULES),
    "protobuf-ts": Generator(partial(run_plugins, {"ts": "generate_dependencies"})),
    "protobufjs-7-json": Generator(partial(run_pbjs, "--target json-module --wrap commonjs"), LEGACY_MODULES),
    "protobufjs-8-json": Generator(partial(run_pbjs, "--target json-module --wrap esm")),
    "protobufjs-7-static": Generator(partial(run_pbjs, "--target static-module"), LEGACY_MODULES),
    "protobufjs-8-static": Generator(partial(run_pbjs, "--target static-module --wrap esm")),
    "protobufjs-7-decoders": Generator(partial(run_pbjs, f"{PBJS_DECODER_OPTIONS} commonjs"), LEGACY_MODULES),
    "protobufjs-8-decoders": Generator(partial(run_pbjs, f"{PBJS_DECODER_OPTIONS} default")),
    "ts-proto": Generator(partial(run_plugins, {"ts_proto": "outputServices=grpc-js"})),
    "ts-proto-unions": Generator(partial(run_plugins, {"ts_proto": TS_PROTO_UNION_OPTIONS})),
    "ts-proto-decoders": Generator(partial(run_plugins, {"ts_proto": TS_PROTO_DECODER_OPTIONS})),
    "jspb": Generator(run_jspb),
}
