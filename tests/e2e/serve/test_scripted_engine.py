"""Replies that the tiny model cannot be made to give: tool calls, and streams that break."""

import json
import threading
import time

import pytest

from harness import CHAT, chat, eventually
from scripted_engine import DONE, event

GENERIC = "--engine generic --kv-tokens 4096"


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


def test_a_generic_engine_may_end_on_its_finish_reason(engine, fronting):
    engine.script = [event({"content": "a"}, "stop"), b""]
    assert fronting(engine.url, GENERIC).post(chat(stream=True)).read() == engine.script[0]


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


def test_an_engine_that_is_healthy_and_makes_no_tokens_is_ejected(engine, fronting):
    gate = threading.Event()
    engine.script = [event({"content": "a"}), gate]
    gateway = fronting(engine.url, "--stall-timeout 500ms")
    _, last = gateway.post(chat(stream=True)).events()
    assert last["error"]["code"] == "upstream_failed"
    assert gateway.status_of("/readyz") == 503
    engine.script = [DONE, b""]
    gate.set()
    eventually(lambda: gateway.status_of("/readyz") == 200)


def test_comments_are_not_taken_for_progress(engine, fronting):
    def script():
        yield event({"content": "a"})
        for _ in range(600):
            time.sleep(0.05)
            yield b": ping\n\n"
        yield from (DONE, b"")

    engine.script = script()
    _, last = fronting(engine.url, "--stall-timeout 500ms").post(chat(stream=True)).events()
    assert last["error"]["code"] == "upstream_failed"


def test_a_route_that_is_not_known_is_held_to_the_output_cap(engine, fronting):
    engine.script = [DONE, b""]
    gateway = fronting(engine.url, GENERIC + " --max-output 10")
    assert gateway.post(chat(max_tokens=11), "/invocations").error() == (400, "invalid_request")
    assert gateway.post(chat(max_tokens=10), "/invocations").status == 200


def test_a_request_id_is_passed_on_only_if_it_is_plain(engine, fronting):
    engine.script = [DONE, b""]
    gateway = fronting(engine.url, GENERIC)
    for given, is_kept in {"trace-1.a": True, 'a" outcome=b': False}.items():
        reply = gateway.post(chat(stream=True), CHAT, {"X-Request-Id": given})
        assert (reply.response.headers["X-Request-Id"] == given) == is_kept
        assert engine.request_id == reply.response.headers["X-Request-Id"]
