"""Tests the stub with two third-party Connect clients: `buf curl` and connect-node."""

import json
import shutil

import pytest
from conftest import BUF_PATH, DESCRIPTORS_PATH, TOOLS_DIRECTORY

# buf treats a name that ends in .pb as a directory.
SCHEMA = f"{DESCRIPTORS_PATH}#format=binpb"
TOKEN = "dummy-token"
API_SERVICE = "exa.api_server_pb.ApiServerService"
HTTP_VERSIONS = pytest.mark.parametrize("http", [[], ["--http2-prior-knowledge"]], ids=["http1", "http2"])


def build_chat_request(text, model="swe-2-max"):
    return {
        "chatModelUid": model,
        "requestType": "CHAT_MESSAGE_REQUEST_TYPE_CASCADE",
        "configuration": {"temperature": 1},
        "chatMessagePrompts": [{"source": "CHAT_MESSAGE_SOURCE_USER", "prompt": text}],
    }


def parse_json_stream(output):
    decoder, remaining_text = json.JSONDecoder(), output.strip()
    while remaining_text:
        message, end_offset = decoder.raw_decode(remaining_text)
        yield message
        remaining_text = remaining_text[end_offset:].lstrip()


@pytest.fixture
def run_buf_curl(run_program, start_server):
    url = start_server("upstreamstub")

    def run_buf_curl(method, request, *flags, token=TOKEN):
        data = json.dumps({"metadata": {"apiKey": token}} | request)
        headers = ["-H", f"authorization: Basic {token}-{token}", "-H", f"x-api-key: {token}"]
        return run_program(
            BUF_PATH, "curl", "--schema", SCHEMA, *headers, *flags, "-d", data, f"{url}/{method}", expected_status=None
        )

    return run_buf_curl


@HTTP_VERSIONS
def test_buf_reads_gzip_stream_in_upstream_frame_order(run_buf_curl, http):
    result = run_buf_curl(f"{API_SERVICE}/GetChatMessage", build_chat_request("hi"), "--verbose", *http)
    assert result.returncode == 0, result.stderr
    assert "Connect-Content-Encoding: gzip" in result.stderr
    frames = list(parse_json_stream(result.stdout))
    assert "".join(frame.get("deltaText", "") for frame in frames).startswith("Hello from upstreamstub!")
    signature, stop, counts, statistics = frames[-4:]
    assert signature["deltaSignature"].startswith("sealed.v1.")
    assert stop["stopReason"] == "STOP_REASON_STOP_PATTERN"
    assert int(counts["usage"]["outputTokens"]) > 0
    assert set(statistics) == {"messageId", "timestamp", "responseDimensionGroups"}


@HTTP_VERSIONS
def test_buf_distinguishes_fault_scenarios(run_buf_curl, http):
    connection_errors = ("INTERNAL_ERROR", "INTERNAL_ERROR") if http else ("EOF", "connection reset")
    for scenario, has_text, expected_error in [
        ("trickle", True, None),
        ("bare-end", True, None),
        ("precontent", False, "promised 100 bytes in enveloped message"),
        ("midcontent", True, "promised 100 bytes in enveloped message"),
        ("cleaneof", False, "protocol error: unexpected EOF"),
        ("cleaneof-content", True, "protocol error: unexpected EOF"),
        ("preframe-error", False, "third-party model provider"),
        ("endstream-error", True, "third-party model provider"),
        ("badframe", False, "4294967295"),
        ("badflags", False, "invalid envelope flags 64"),
        ("html", False, "502"),
        ("close", False, connection_errors[0]),
        ("reset", True, connection_errors[1]),
    ]:
        result = run_buf_curl(
            f"{API_SERVICE}/GetChatMessage", build_chat_request(f"[stub:{scenario}]", "glm-5-2"), *http
        )
        assert ("deltaText" in result.stdout) == has_text, scenario
        assert ("stopReason" in result.stdout) == (scenario == "trickle"), scenario
        assert (result.returncode == 0) if expected_error is None else (expected_error in result.stderr), (
            scenario,
            result.stderr,
        )


def test_buf_calls_every_unary_method(run_buf_curl):
    for method, request, token, key in [
        (f"{API_SERVICE}/GetCliModelConfigs", {}, TOKEN, "clientModelConfigs"),
        (f"{API_SERVICE}/GetCascadeModelConfigs", {}, TOKEN, "clientModelConfigs"),
        (f"{API_SERVICE}/AssignModel", {"modelRouterUid": "adaptive"}, TOKEN, "assignment"),
        (f"{API_SERVICE}/GetWebSearchResults", {"query": "rust"}, TOKEN, "results"),
        (f"{API_SERVICE}/CheckChatCapacity", {}, TOKEN, "hasCapacity"),
        (f"{API_SERVICE}/CheckUserMessageRateLimit", {}, TOKEN, "messagesRemaining"),
        (f"{API_SERVICE}/GetModelStatuses", {}, TOKEN, None),
        ("exa.seat_management_pb.SeatManagementService/GetUserStatus", {}, TOKEN, "planInfo"),
        ("exa.seat_management_pb.SeatManagementService/GetSelfDevinSessionToken", {}, "cog_dummy", "sessionToken"),
        ("exa.auth_pb.AuthService/GetUserJwt", {}, TOKEN, "userJwt"),
    ]:
        result = run_buf_curl(method, request, token=token)
        assert result.returncode == 0, result.stderr
        assert key is None or key in json.loads(result.stdout), method
    rejected_result = run_buf_curl(f"{API_SERVICE}/AssignModel", {"modelRouterUid": "nothing"})
    assert json.loads(rejected_result.stderr)["code"] == "not_found"


# buf curl supports only protobuf.
NODE_CLIENT = """
const [tools, descriptors, baseUrl, httpVersion, request] = process.argv.slice(1);
const requireTool = require("node:module").createRequire(tools + "/");
const { createFileRegistry, fromBinary, fromJsonString } = requireTool("@bufbuild/protobuf");
const { createConnectTransport, compressionGzip } = requireTool("@connectrpc/connect-node");
const { FileDescriptorSetSchema } = requireTool("@bufbuild/protobuf/wkt");
const descriptorSet = fromBinary(FileDescriptorSetSchema, require("node:fs").readFileSync(descriptors));
// The published descriptors lack json_name, which protobuf-es does not derive by itself.
const setJsonNames = (message) => {
  for (const field of message.field) field.jsonName ||= field.name.replace(/_(.)/g, (_, next) => next.toUpperCase());
  message.nestedType.forEach(setJsonNames);
};
descriptorSet.file.flatMap((file) => file.messageType).forEach(setJsonNames);
const service = createFileRegistry(descriptorSet).getService("exa.api_server_pb.ApiServerService");
const options = { baseUrl, httpVersion, useBinaryFormat: false, sendCompression: compressionGzip, compressMinBytes: 0 };
const client = requireTool("@connectrpc/connect").createClient(service, createConnectTransport(options));
const chat = fromJsonString(service.method.getChatMessage.input, request);
const authOptions = { headers: { authorization: `Basic ${chat.metadata.apiKey}-${chat.metadata.apiKey}` } };
(async () => {
  const catalog = await client.getCliModelConfigs({ metadata: chat.metadata }, authOptions);
  const report = { model: catalog.defaultOverrideModelConfig.modelUid, text: "" };
  for await (const frame of client.getChatMessage(chat, authOptions)) report.text += frame.deltaText;
  try {
    for await (const _ of client.getChatMessage(chat));
  } catch (error) {
    report.authError = error.message;
  }
  console.log(JSON.stringify(report));
  process.exit();
})();
"""


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_connect_node_exchanges_gzip_json(run_program, start_server, version):
    request = json.dumps({"metadata": {"apiKey": TOKEN}} | build_chat_request("hi"))
    result = run_program(
        shutil.which("node"),
        "-e",
        NODE_CLIENT,
        TOOLS_DIRECTORY,
        DESCRIPTORS_PATH,
        start_server("upstreamstub"),
        version,
        request,
    )
    client_report = json.loads(result.stdout)
    assert client_report["model"] == "swe-2-max"
    assert client_report["text"].startswith("Hello from upstreamstub!")
    assert client_report["authError"].startswith("[unauthenticated] invalid api key")
