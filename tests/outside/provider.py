"""A mock of the Anthropic and OpenAI APIs, and a proxy that records what the gateway sends to the stub."""

import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}


class MockProvider(ThreadingHTTPServer):
    """Responds with `turns` in order: a text, a call `(name, arguments)`, or a function from request body to either."""

    def __init__(self, sandbox, *turns):
        super().__init__(None, ProviderHandler, bind_and_activate=False)
        self.socket.close()
        self.socket = sandbox.create_listener()
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}/v1"
        self.turns, self.headers, self.bodies = list(turns), [], []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class ProviderHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        self.server.bodies.append(body)
        turn = self.server.turns.pop(0) if self.server.turns else "Nothing more."
        turn = turn(body) if callable(turn) else turn
        generate_events = generate_responses_events if self.path.endswith("/responses") else generate_messages_events
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event_type, fields in generate_events(turn, len(self.server.bodies), body["model"]):
            with suppress(ConnectionError):
                self.wfile.write(f"event: {event_type}\ndata: {json.dumps({'type': event_type} | fields)}\n\n".encode())

    def log_message(self, *_):
        pass


def generate_messages_events(turn, turn_number, model):
    if isinstance(turn, str):
        block, delta, stop_reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": turn}, "end_turn"
    else:
        block = {"type": "tool_use", "id": f"toolu_{turn_number}", "name": turn[0], "input": {}}
        delta, stop_reason = {"type": "input_json_delta", "partial_json": json.dumps(turn[1])}, "tool_use"
    message_start = {"id": f"msg_{turn_number}", "type": "message", "role": "assistant", "model": model, "content": []}
    yield "message_start", {"message": message_start | {"usage": USAGE}}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": stop_reason}, "usage": USAGE}
    yield "message_stop", {}


def generate_responses_events(turn, turn_number, _model):
    if isinstance(turn, str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": turn}]}
    elif isinstance(turn[1], str):
        item = {"type": "custom_tool_call", "call_id": f"call_{turn_number}", "name": turn[0], "input": turn[1]}
    else:
        namespace, _, name = turn[0].rpartition(".")
        item = {
            "type": "function_call",
            "call_id": f"call_{turn_number}",
            "name": name,
            "arguments": json.dumps(turn[1]),
        }
        item |= {"namespace": namespace} if namespace else {}
    yield "response.created", {"response": {"id": f"resp_{turn_number}"}}
    yield "response.output_item.done", {"item": item}
    yield "response.completed", {"response": {"id": f"resp_{turn_number}", "usage": USAGE}}


class RecordingProxy:
    """Forwards connections to the server at `url` in `sandbox`, and records every byte sent to it."""

    def __init__(self, sandbox, url):
        self.sandbox, self.port, self.sent_bytes = sandbox, int(url.rpartition(":")[2]), bytearray()
        self.listener = sandbox.create_listener()
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept_connections, daemon=True).start()

    def accept_connections(self):
        while True:
            client, server = self.listener.accept()[0], self.sandbox.create_socket()
            server.connect(("127.0.0.1", self.port))
            for arguments in ((client, server, self.sent_bytes), (server, client, bytearray())):
                threading.Thread(target=forward_bytes, args=arguments, daemon=True).start()


def forward_bytes(source, destination, captured_bytes):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            captured_bytes += data
            destination.sendall(data)
        destination.shutdown(socket.SHUT_WR)
