"""Replies that the tiny model cannot be made to give: tool calls, and streams that break."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import CHAT, chat

# What llama-server answers on the routes that the gateway itself calls.
OWN_CALLS = {
    "/props": {"default_generation_settings": {"n_ctx": 4096}, "total_slots": 4},
    "/v1/models": {"data": []},
    "/apply-template": {"prompt": "p"},
    "/tokenize": {"tokens": [1, 2, 3]},
}
DONE = b"data: [DONE]\n\n"
GENERIC = "--engine generic --kv-tokens 4096"


def event(delta, finish_reason=None, **fields):
    choice = {"finish_reason": finish_reason, "index": 0, "delta": delta}
    chunk = {"choices": [choice], "object": "chat.completion.chunk", **fields}
    return f"data: {json.dumps(chunk)}\n\n".encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, body))
        self.close_connection = True
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        if self.path in OWN_CALLS:
            pieces = [json.dumps(OWN_CALLS[self.path]).encode(), b""]
        else:
            self.send_header("Content-Type", "text/event-stream")
            pieces = self.server.script
        self.end_headers()
        for piece in pieces:
            if isinstance(piece, threading.Event):
                piece.wait(60)
            else:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def engine():
    """Its `script` lists the chunks of each stream; an empty one ends the body properly."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_tool_calls_and_unknown_fields_arrive_intact(engine, fronting):
    call = {"index": 0, "id": "c1", "type": "function", "function": {"name": "f", "arguments": "{"}}
    more = {"index": 0, "function": {"arguments": '"a":1}'}}
    events = [
        event({"role": "assistant", "content": None}),
        event({"reasoning_content": "hm"}),
        event({"tool_calls": [call]}),
        event({"tool_calls": [more]}),
        event({}, "tool_calls", novel={"x": 1}),
        DONE,
    ]
    engine.script = [*events, b""]
    gateway = fronting(engine.url)
    kept = b'"tools":[ {"type":"function"} ],"big":1.50e40,"text":"\\u00e9"'
    request = b'{"messages":[],' + kept
    assert gateway.post(request + b',"stream":true}').read() == b"".join(events)
    assert kept in next(body for path, body in engine.seen if path == CHAT)

    whole = gateway.post(request + b"}").json()
    assert whole["novel"] == {"x": 1} and whole["choices"][0]["finish_reason"] == "tool_calls"
    assert whole["choices"][0]["message"] == {
        "role": "assistant",
        "content": "",
        "reasoning_content": "hm",
        "tool_calls": [
            {"id": "c1", "type": "function", "function": {"name": "f", "arguments": '{"a":1}'}}
        ],
    }


def test_each_event_is_passed_on_before_the_next_exists(engine, fronting):
    gate = threading.Event()
    engine.script = [event({"content": "a"}), gate, DONE, b""]
    events = fronting(engine.url).post(chat(stream=True)).events()
    assert next(events)["choices"][0]["delta"] == {"content": "a"}
    gate.set()
    assert list(events) == ["[DONE]"]


@pytest.mark.parametrize("options", ["", GENERIC])
@pytest.mark.parametrize("ending", [[], [b""], [b'data: {"choi']], ids=["cut", "tidy", "mid-event"])
def test_a_stream_without_its_end_never_looks_whole(engine, fronting, options, ending):
    engine.script = [event({"content": "a"}), *ending]
    gateway = fronting(engine.url, options)
    first, last = gateway.post(chat(stream=True)).events()
    assert "choices" in first and last["error"]["code"] == "upstream_failed"
    gateway.wait_for(running=0)


def test_an_error_before_the_first_token_has_its_status(engine, fronting):
    error = b'data: {"error":{"code":500,"message":"Compute error.","type":"server_error"}}\n\n'
    engine.script = [event({"role": "assistant"}, prompt_progress={"processed": 0}), error, b""]
    gateway = fronting(engine.url)
    for stream in (True, False):
        assert gateway.post(chat(stream=stream)).error() == (500, 500)


def test_a_generic_engine_is_asked_for_nothing_but_its_models(engine, fronting):
    gate = threading.Event()
    engine.script = [gate, DONE, b""]
    gateway = fronting(engine.url, GENERIC)
    body = json.dumps(chat(3000, max_tokens=5, stream=True)).encode()
    replies = [gateway.post(body) for _ in range(2)]
    gateway.wait_for(running=1, waiting=1)
    gate.set()
    assert [reply.read() for reply in replies] == [DONE] * 2
    assert set(engine.seen) == {("/v1/models", b""), (CHAT, body)}
