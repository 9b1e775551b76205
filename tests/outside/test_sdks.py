"""The official Python SDKs against the gateway and the stub, with their accumulators and strict validation on."""

import json
from dataclasses import dataclass, field
from functools import partial

import anthropic
import openai
import pydantic
import pytest
from openai.types.responses.responses_server_event import ResponsesServerEvent

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
ADAPTIVE_THINKING = {"type": "adaptive"}
SERVER_EVENT = pydantic.TypeAdapter(ResponsesServerEvent)
STRICT_CLIENT_OPTIONS = {"api_key": "dummy", "max_retries": 0, "timeout": 30, "_strict_response_validation": True}


class City(pydantic.BaseModel):
    name: str
    founded: int


@dataclass
class NormalizedResponse:
    """The response fields that all three APIs share."""

    model: str
    stop: str
    prompt_tokens: int
    cached_tokens: int
    text: str = ""
    thinking: str = ""
    calls: list = field(default_factory=list)
    sources: list = field(default_factory=list)
    parsed: object = None


class ChatClient:
    """A conversation that appends the SDK's response objects to its history, as applications do."""

    def __init__(self, url, is_streaming):
        self.client = openai.OpenAI(base_url=f"{url}/v1", **STRICT_CLIENT_OPTIONS)
        self.is_streaming, self.history = is_streaming, []

    def add_user_message(self, text):
        self.history.append({"role": "user", "content": text})

    def add_tool_result(self, call_id, result):
        self.history.append({"role": "tool", "tool_call_id": call_id, "content": result})

    def request_completion(self, model="swe-2", use_tools=False, use_search=False, output_type=None):
        options = {"model": model, "messages": self.history}
        if use_tools:
            options["tools"] = [
                {"type": "function", "function": {"name": "read", "parameters": SCHEMA, "strict": True}}
            ]
        if use_search:
            options["web_search_options"] = {}
        if output_type:
            options["response_format"] = output_type
        if self.is_streaming:
            with self.client.chat.completions.stream(**options, stream_options={"include_usage": True}) as stream:
                response = stream.get_final_completion()
        else:
            response = self.client.chat.completions.parse(**options)
        message = response.choices[0].message
        self.history.append(message)
        return NormalizedResponse(
            model=response.model,
            stop={"stop": "end", "tool_calls": "calls"}[response.choices[0].finish_reason],
            prompt_tokens=response.usage.prompt_tokens,
            cached_tokens=response.usage.prompt_tokens_details.cached_tokens,
            text=message.content or "",
            thinking=getattr(message, "reasoning_content", ""),
            calls=[(call.id, call.function.parsed_arguments) for call in message.tool_calls or []],
            sources=[annotation.url_citation.url for annotation in message.annotations or []],
            parsed=message.parsed,
        )


class ResponsesClient(ChatClient):
    def add_tool_result(self, call_id, result):
        self.history.append({"type": "function_call_output", "call_id": call_id, "output": result})

    def request_completion(self, model="swe-2", use_tools=False, use_search=False, output_type=None):
        tool_definitions = [{"type": "function", "name": "read", "parameters": SCHEMA}] if use_tools else []
        response = self.create_response(
            output_type, model=model, tools=tool_definitions + ([{"type": "web_search"}] if use_search else [])
        )

        def filter_items(type_name):
            return [item for item in response.output if item.type == type_name]

        assert response.status == "completed"
        return NormalizedResponse(
            model=response.model,
            stop="calls" if filter_items("function_call") else "end",
            prompt_tokens=response.usage.input_tokens,
            cached_tokens=response.usage.input_tokens_details.cached_tokens,
            text=response.output_text,
            thinking="".join(part.text for item in filter_items("reasoning") for part in item.summary),
            calls=[(item.call_id, json.loads(item.arguments)) for item in filter_items("function_call")],
            sources=[source.url for item in filter_items("web_search_call") for source in item.action.sources],
            parsed=output_type and output_type.model_validate_json(response.output_text),
        )

    def create_response(self, output_type, **options):
        options |= {"input": self.history, "text_format": output_type or openai.omit}
        if self.is_streaming:
            with self.client.responses.stream(**options) as stream:
                response = stream.get_final_response()
        else:
            response = self.client.responses.parse(**options)
        self.history += response.output
        return response


class WebSocketClient(ResponsesClient):
    """Sends only the items added since the previous response."""

    def __init__(self, url):
        super().__init__(url, is_streaming=True)
        self.connection = self.client.responses.connect(websocket_connection_options={"proxy": None}).enter()
        self.previous_response_id = None

    def create_response(self, output_type=None, **options):
        if output_type:
            options["text"] = {
                "format": {
                    "type": "json_schema",
                    "name": "x",
                    "schema": output_type.model_json_schema(),
                    "strict": True,
                }
            }
        self.connection.response.create(input=self.history, previous_response_id=self.previous_response_id, **options)
        while True:
            event = SERVER_EVENT.validate_json(self.connection.recv_bytes())
            if event.type in ("error", "response.failed"):
                raise RuntimeError(event)
            if event.type == "response.completed":
                self.history, self.previous_response_id = [], event.response.id
                return event.response


class MessagesClient(ChatClient):
    def __init__(self, url, is_streaming, thinking=ADAPTIVE_THINKING):
        self.client = anthropic.Anthropic(base_url=url, **STRICT_CLIENT_OPTIONS)
        self.is_streaming, self.thinking, self.history = is_streaming, thinking, []

    def add_tool_result(self, call_id, result):
        self.add_user_message([{"type": "tool_result", "tool_use_id": call_id, "content": result}])

    def request_completion(self, model="swe-2", use_tools=False, use_search=False, output_type=None):
        tool_definitions = [{"name": "read", "input_schema": SCHEMA}] if use_tools else []
        tool_definitions += [{"type": "web_search_20250305", "name": "web_search"}] if use_search else []
        options = {"model": model, "max_tokens": 1000, "messages": self.history, "tools": tool_definitions}
        options["thinking"] = self.thinking
        if output_type:
            options["output_format"] = output_type
        if self.is_streaming:
            with self.client.messages.stream(**options) as stream:
                response = stream.get_final_message()
        else:
            response = self.client.messages.parse(**options)
        self.history.append({"role": "assistant", "content": response.content})

        def filter_blocks(type_name):
            return [block for block in response.content if block.type == type_name]

        usage = response.usage
        return NormalizedResponse(
            model=response.model,
            stop={"end_turn": "end", "tool_use": "calls"}[response.stop_reason],
            prompt_tokens=usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens,
            cached_tokens=usage.cache_read_input_tokens,
            text="".join(block.text for block in filter_blocks("text")),
            thinking="".join(block.thinking for block in filter_blocks("thinking")),
            calls=[(block.id, block.input) for block in filter_blocks("tool_use")],
            sources=[
                search_result.url
                for block in filter_blocks("web_search_tool_result")
                for search_result in block.content
            ],
            parsed=response.parsed_output,
        )


CLIENT_FACTORIES = {
    f"{api.__name__}-{'streaming' if is_streaming else 'non-streaming'}": partial(api, is_streaming=is_streaming)
    for api in (MessagesClient, ChatClient, ResponsesClient)
    for is_streaming in (False, True)
}
parametrize_http_clients = pytest.mark.parametrize("create_client", CLIENT_FACTORIES.values(), ids=CLIENT_FACTORIES)
parametrize_all_clients = pytest.mark.parametrize(
    "create_client", [*CLIENT_FACTORIES.values(), WebSocketClient], ids=[*CLIENT_FACTORIES, "websocket"]
)


@parametrize_all_clients
@pytest.mark.parametrize("model", ["swe-2-high", "claude-sonnet-4-6", "gpt-5-4", "glm-5-2"])
def test_tool_loop_with_thinking_hits_prompt_cache(start_gateway, create_client, model):
    """Model families send thinking signatures late, inline or never, and the stub rejects a modified signature."""
    read_calls = [{"name": "read", "args": {"path": path}} for path in ("a.txt", 'é "😀"\n')]
    client = create_client(
        start_gateway(
            {"thinking": ["Two ", "files."], "text": "Reading.", "calls": read_calls},
            {"when": {"last": "second result"}, "thinking": "Enough.", "text": ["Both ", "read."]},
        )
    )
    client.add_user_message("Read the files. " * 1000)
    first_response = client.request_completion(model, use_tools=True)
    assert (first_response.model, first_response.thinking, first_response.text, first_response.stop) == (
        model,
        "Two files.",
        "Reading.",
        "calls",
    )
    assert [arguments for _, arguments in first_response.calls] == [read["args"] for read in read_calls]

    for (call_id, _), result in zip(first_response.calls, ["first result", "second result"], strict=True):
        client.add_tool_result(call_id, result)
    second_response = client.request_completion(model, use_tools=True)
    assert (second_response.thinking, second_response.text, second_response.stop) == ("Enough.", "Both read.", "end")
    assert first_response.prompt_tokens * 0.9 < second_response.cached_tokens < second_response.prompt_tokens


@parametrize_all_clients
def test_redacted_thinking_round_trips(start_gateway, create_client):
    client = create_client(start_gateway({"redacted": "c2VjcmV0", "text": "One."}, {"text": "Two."}))
    for text in ("One.", "Two."):
        client.add_user_message("Count.")
        assert client.request_completion("claude-sonnet-4-6").text == text


@parametrize_all_clients
def test_structured_output_parses(start_gateway, create_client):
    client = create_client(
        start_gateway({"call": {"name": "final_answer", "args": {"name": "Zürich", "founded": -15}}})
    )
    client.add_user_message("Name a city.")
    answer = client.request_completion(output_type=City)
    assert (answer.parsed, answer.stop, answer.calls) == (City(name="Zürich", founded=-15), "end", [])


@parametrize_all_clients
def test_web_search_returns_sources_and_round_trips(start_gateway, create_client):
    client = create_client(
        start_gateway(
            {"call": {"name": "web_search", "args": {"query": "otters"}}},
            {"when": {"last": "Result 1 for otters"}, "text": "See https://example.com/result-1"},
            {"text": "Welcome."},
        )
    )
    client.add_user_message("Look up otters.")
    answer = client.request_completion(use_search=True)
    assert (answer.text, answer.stop, answer.calls) == ("See https://example.com/result-1", "end", [])
    assert answer.sources[0] == "https://example.com/result-1"
    client.add_user_message("Thanks.")
    assert client.request_completion(use_search=True).text == "Welcome."


@parametrize_all_clients
@pytest.mark.parametrize("fault", ["cut", "eof", "bare-end"])
def test_truncated_stream_raises_error(start_gateway, create_client, fault):
    client = create_client(start_gateway({"text": "Half an", "fault": fault, "repeat": "forever"}))
    client.add_user_message("Hi")
    with pytest.raises((anthropic.APIError, openai.APIError, RuntimeError), match="server error|response.completed"):
        client.request_completion()


@parametrize_http_clients
@pytest.mark.parametrize(
    ("upstream", "exception", "expected_message"),
    [
        ("E3", "BadRequestError", "prompt is too long"),
        ("E8", "RateLimitError", "try again in"),
        ("E9", "PermissionDeniedError", "content policy"),
    ],
)
def test_early_failure_raises_matching_sdk_exception(
    start_gateway, create_client, upstream, exception, expected_message
):
    client = create_client(start_gateway({"error": upstream, "repeat": "forever"}))
    client.add_user_message("Hi")
    with pytest.raises(
        (getattr(anthropic, exception), getattr(openai, exception)), match=expected_message
    ) as exception_info:
        client.request_completion()
    assert exception_info.value.request_id == exception_info.value.body["request_id"]
    assert ("retry-after" in exception_info.value.response.headers) == (exception == "RateLimitError")


def test_each_api_reports_output_limit(start_gateway):
    url = start_gateway({"call": {"name": "read", "args": '{"path": "a'}, "stop": "max_tokens", "repeat": "forever"})
    messages = [{"role": "user", "content": "Hi"}]
    tool = {"name": "read", "input_schema": SCHEMA}
    with MessagesClient(url, True).client.messages.stream(
        model="swe-2", max_tokens=9, messages=messages, tools=[tool]
    ) as stream:
        assert stream.get_final_message().stop_reason == "max_tokens"

    client, function = ChatClient(url, True).client, {"name": "read", "parameters": SCHEMA}
    chunks = list(client.chat.completions.create(model="swe-2", messages=messages, functions=[function], stream=True))
    assert chunks[-1].choices[0].finish_reason == "length"
    events = list(
        client.responses.create(model="swe-2", input=messages, tools=[{"type": "function", **function}], stream=True)
    )
    assert events[-1].response.incomplete_details.reason == "max_output_tokens"


def test_custom_and_namespaced_tool_calls_match_declarations(start_gateway):
    calls = [{"name": "patch", "args": {"input": "+a\n"}}, {"name": "files__read", "args": {"path": "a"}}]
    group = {"type": "namespace", "name": "files", "description": "", "tools": [{"type": "function", "name": "read"}]}
    client = ResponsesClient(start_gateway({"calls": calls}), is_streaming=True)
    client.add_user_message("Edit.")
    patch, read = client.create_response(None, model="swe-2", tools=[{"type": "custom", "name": "patch"}, group]).output
    assert (patch.type, patch.input, read.namespace, read.name) == ("custom_tool_call", "+a\n", "files", "read")


def test_prewarmed_websocket_stays_open_after_unknown_response_id(start_gateway):
    client = WebSocketClient(start_gateway({"when": {"system": "Be brief."}, "text": "Brief."}))
    assert client.create_response(model="swe-2", generate=False).output == []
    client.history = [{"role": "developer", "content": "Be brief."}]
    prewarmed_response_id = client.create_response(model="swe-2", generate=False).id

    client.add_user_message("Hi")
    client.previous_response_id = "resp_unknown"
    with pytest.raises(RuntimeError, match="previous_response_not_found"):
        client.request_completion()
    client.previous_response_id = prewarmed_response_id
    assert client.request_completion().text == "Brief."


def test_unsupported_parameters_are_rejected_or_reported(start_gateway):
    create = ChatClient(start_gateway(), False).client.chat.completions.with_raw_response.create
    request = {"model": "swe-2", "messages": [{"role": "user", "content": "Hi"}]}
    assert create(**request, presence_penalty=1).headers["x-devin-2api-dropped"] == "presence_penalty"
    with pytest.raises(openai.BadRequestError) as exception_info:
        create(**request, n=2)
    assert exception_info.value.param == "n"


def test_both_sdks_list_and_retrieve_models(start_gateway):
    url = start_gateway()
    openai_client, anthropic_client = ChatClient(url, False).client, MessagesClient(url, False).client
    ids = [model.id for model in openai_client.models.list()]
    assert "swe-2" in ids
    assert [model.id for model in anthropic_client.models.list(limit=4)] == ids
    assert openai_client.models.retrieve("swe-2").reasoning_efforts == ["medium", "high", "max"]
    assert anthropic_client.models.retrieve("swe-2").max_input_tokens > 0
    with pytest.raises(anthropic.NotFoundError):
        anthropic_client.models.retrieve("unheard-of")


def test_tokens_are_counted(start_gateway):
    count_tokens = MessagesClient(start_gateway(), False).client.messages.count_tokens
    short_count, long_count = (
        count_tokens(model="swe-2", messages=[{"role": "user", "content": "word " * word_count}])
        for word_count in (10, 1000)
    )
    assert 0 < short_count.input_tokens < 100 < long_count.input_tokens < 2000
