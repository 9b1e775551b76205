"""Validation of answers, built-in tools and thinking, as the official Python SDKs observe them."""

import urllib.request
from functools import partial

import anthropic
import openai
import pytest
from test_sdks import (
    CLIENT_FACTORIES,
    SCHEMA,
    ChatClient,
    City,
    MessagesClient,
    ResponsesClient,
    WebSocketClient,
    parametrize_all_clients,
)

MESSAGES = [{"role": "user", "content": "Hi"}]
parametrize_streaming = pytest.mark.parametrize("is_streaming", [False, True], ids=["non-streaming", "streaming"])


def request_call_names(url, api, is_streaming, tool_choice):
    """Offers the strict tools `read` and `delete_file`, and returns the names of the calls in the response."""
    names = ["read", "delete_file"]
    functions = [{"name": name, "parameters": SCHEMA, "strict": True} for name in names]
    if api == "messages":
        tools = [{"name": name, "input_schema": SCHEMA, "strict": True} for name in names]
        choice = (
            {"type": "tool", "name": tool_choice}
            if tool_choice in names
            else {"type": tool_choice.replace("required", "any")}
        )
        resource, options = MessagesClient(url, is_streaming).client.messages, {"max_tokens": 1000}
        options |= {"model": "swe-2", "messages": MESSAGES, "tools": tools, "tool_choice": choice}
        response = send_request(resource, "get_final_message", is_streaming, options)
        return [block.name for block in response.content if block.type == "tool_use"]
    client = ChatClient(url, is_streaming).client
    choice = {"type": "function", "name": tool_choice} if tool_choice in names else tool_choice
    if api == "chat":
        tools = [{"type": "function", "function": function} for function in functions]
        options = {"model": "swe-2", "messages": MESSAGES, "tools": tools, "tool_choice": choice}
        response = send_request(client.chat.completions, "get_final_completion", is_streaming, options)
        return [call.function.name for call in response.choices[0].message.tool_calls or []]
    tools = [{"type": "function", **function} for function in functions]
    options = {"model": "swe-2", "input": MESSAGES, "tools": tools, "tool_choice": choice}
    response = send_request(client.responses, "get_final_response", is_streaming, options)
    return [item.name for item in response.output if item.type == "function_call"]


def send_request(resource, accumulator_name, is_streaming, options):
    if not is_streaming:
        return resource.create(**options)
    with resource.stream(**options) as stream:
        return getattr(stream, accumulator_name)()


@parametrize_streaming
@pytest.mark.parametrize("api", ["messages", "chat", "responses"])
def test_invalid_call_is_retried_once_then_raises(start_gateway, api, is_streaming):
    read_turn, prose_turn = {"call": {"name": "read", "args": {"path": "a"}}}, {"text": "Done."}
    delete_turn = {"call": {"name": "delete_file", "args": {"path": "a"}}}
    cases = [
        ("auto", {"call": {"name": "read", "args": {"town": 7}}}, read_turn, ["read"], "required property"),
        ("none", delete_turn, prose_turn, [], "delete_file"),
        ("read", delete_turn, read_turn, ["read"], "delete_file"),
        ("required", prose_turn, read_turn, ["read"], "tool_choice"),
    ]
    url = start_gateway(*(turn for _, invalid, valid, *_ in cases for turn in (invalid, valid, invalid, invalid)))
    for tool_choice, _, _, expected_names, expected_message in cases:
        assert request_call_names(url, api, is_streaming, tool_choice) == expected_names
        with pytest.raises((anthropic.InternalServerError, openai.InternalServerError), match=expected_message):
            request_call_names(url, api, is_streaming, tool_choice)


@parametrize_all_clients
def test_invalid_structured_output_raises_api_error(start_gateway, create_client):
    invalid_call = {"name": "final_answer", "args": {"town": 7}}
    client = create_client(start_gateway({"thinking": "Hm.", "call": invalid_call, "repeat": "forever"}))
    client.add_user_message("Name a city.")
    with pytest.raises((anthropic.APIError, openai.APIError, RuntimeError), match="output format|response.completed"):
        client.request_completion(output_type=City)


def test_both_attempts_are_counted(start_gateway):
    turns = [
        {"call": {"name": "final_answer", "args": arguments}, "usage": {"input": 100, "output": 7}}
        for arguments in ({"town": 7}, {"name": "Bern", "founded": 1191})
    ]
    url = start_gateway(*turns)
    client = ChatClient(url, is_streaming=False)
    client.add_user_message("Name a city.")
    assert client.request_completion(output_type=City).parsed == City(name="Bern", founded=1191)
    with urllib.request.urlopen(f"{url}/metrics", timeout=30) as response:
        samples = [line for line in response.read().decode().splitlines() if line.startswith("devin2api_tokens_total")]
    assert sum(float(sample.split()[-1]) for sample in samples) == 214


SCREENSHOT = {"type": "computer_screenshot", "image_url": "data:image/png;base64,AAAA"}


@parametrize_streaming
@pytest.mark.parametrize(
    ("tool", "arguments", "output", "expected_result"),
    [
        (
            {"type": "apply_patch"},
            {"operation": {"type": "update_file", "path": "a.txt", "diff": "@@\n-a\n+b\n"}},
            {"status": "failed", "output": "No such file"},
            "No such file",
        ),
        (
            {"type": "shell", "environment": {"type": "local"}},
            {"action": {"commands": ["ls"], "timeout_ms": 100}},
            {"output": [{"stdout": "a.txt", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]},
            "a.txt",
        ),
        (
            {"type": "local_shell"},
            {"action": {"type": "exec", "command": ["ls"], "env": {}}},
            {"output": "a.txt"},
            "a.txt",
        ),
        ({"type": "computer"}, {"actions": [{"type": "keypress", "keys": ["A"]}]}, {"output": SCREENSHOT}, "attached"),
        (
            {"type": "computer_use_preview", "environment": "linux", "display_width": 800, "display_height": 600},
            {"action": {"type": "click", "x": 1, "y": 2, "button": "left"}},
            {"output": SCREENSHOT},
            "attached",
        ),
    ],
    ids=["apply_patch", "shell", "local_shell", "computer", "computer_use_preview"],
)
def test_responses_built_in_tool_loop_completes(start_gateway, is_streaming, tool, arguments, output, expected_result):
    url = start_gateway(
        {"when": {"tool": tool["type"]}, "text": "Working.", "call": {"name": tool["type"], "args": arguments}},
        {"when": {"last": expected_result}, "text": "Seen."},
    )
    client = ResponsesClient(url, is_streaming)
    client.add_user_message("Work.")
    call = client.create_response(None, model="gemini-3-1-pro", tools=[tool]).output[1]
    assert call.model_dump(include=set(arguments), exclude_none=True) == arguments
    client.history.append({"type": f"{call.type}_output", "call_id": call.call_id, **output})
    assert client.create_response(None, model="gemini-3-1-pro", tools=[tool]).output_text == "Seen."


@pytest.mark.parametrize(
    ("tool_type", "name", "arguments"),
    [
        ("bash_20250124", "bash", {"command": "ls"}),
        ("text_editor_20250728", "str_replace_based_edit_tool", {"command": "view", "path": "a.txt"}),
        ("memory_20250818", "memory", {"command": "rename", "old_path": "/memories/a", "new_path": "/memories/b"}),
    ],
)
def test_messages_built_in_tool_is_callable(start_gateway, tool_type, name, arguments):
    client = MessagesClient(
        start_gateway({"when": {"tool": name}, "call": {"name": name, "args": arguments}}), False
    ).client
    tool = {"type": tool_type, "name": name, "strict": True}
    [call] = client.messages.create(model="gemini-3-1-pro", max_tokens=1000, messages=MESSAGES, tools=[tool]).content
    assert (call.name, call.input) == (name, arguments)


@parametrize_streaming
def test_first_messages_block_is_text_without_thinking_parameter(start_gateway, is_streaming):
    client = MessagesClient(start_gateway({"thinking": "Hm.", "text": "Hello."}), is_streaming).client
    options = {"model": "swe-2", "max_tokens": 1000, "messages": MESSAGES}
    assert send_request(client.messages, "get_final_message", is_streaming, options).content[0].text == "Hello."


@pytest.mark.parametrize(
    "create_client",
    [*CLIENT_FACTORIES.values(), WebSocketClient, partial(MessagesClient, is_streaming=True, thinking=anthropic.omit)],
    ids=[*CLIENT_FACTORIES, "websocket", "messages-without-thinking"],
)
def test_gemini_tool_loop_keeps_signature(start_gateway, create_client):
    """The stub returns an empty answer if a call is replayed without its signature (R60)."""
    call = {"name": "read", "args": {"path": "a"}}
    turns = [{"signature": True, "call": call}, {"thinking": "Hm.", "call": call, "signature": True}, {"call": call}]
    client = create_client(start_gateway(*turns, {"text": "Done."}))
    client.add_user_message("Read three times.")
    for _ in turns:
        [(call_id, _)] = client.request_completion("gemini-3-1-pro", use_tools=True).calls
        client.add_tool_result(call_id, "content")
    assert client.request_completion("gemini-3-1-pro", use_tools=True).text == "Done."
