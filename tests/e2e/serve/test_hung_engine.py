"""A hung engine is ejected in bounded time, and a slow one never."""

import ctypes
import os
import signal
import sys
import time
from contextlib import contextmanager

import pytest

from harness import COMPLETIONS, chat, eventually
from scripted_engine import DONE, LLAMA_ROUTES
from workspace import OOMLESS, free_port

# With logprobs the engine is not asked for a stream, so the gateway sees no token until the end.
HIDDEN = {"prompt": "a", "n_probs": 1, "ignore_eos": True}


@contextmanager
def main_thread_frozen(pid):
    """llama-server computes on it, and answers its probes on others."""
    seize, interrupt, detach = 0x4206, 0x4207, 17
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(seize, pid, None, None) != 0:
        pytest.skip("ptrace is not allowed")
    ptrace(interrupt, pid, None, None)
    os.waitpid(pid, 0)
    try:
        yield
    finally:
        ptrace(detach, pid, None, None)


def ejections(gateway):
    return gateway.metric("oomless_engine_ejections_total")


@pytest.mark.parametrize("flags", ["", "--no-slots --metrics"])
def test_a_reply_that_shows_no_token_runs_on_until_the_engine_hangs(guarded, flags):
    server = guarded(f"-c 32768 {flags}", "--stall-timeout 1s")
    reply = server.post(HIDDEN | {"max_tokens": 32000}, COMPLETIONS)
    time.sleep(2.5)
    assert not reply.has_started() and ejections(server) == 0
    with main_thread_frozen(server.engine_pid):
        start = time.monotonic()
        assert reply.error() == (502, "upstream_failed")
        assert time.monotonic() - start < 10 and ejections(server) == 1
    assert server.wait_until_ready().post(chat(max_tokens=1)).status == 200
    assert server.metric("oomless_engine_restarts_total") == 0


# It reports nothing. It computes on a request while the file that it is given exists.
MUTE_ENGINE = """
import http.server, os, sys, time

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def do_POST(self):
        while os.path.exists(os.environ["BUSY"]):
            sum(range(100_000))
            time.sleep(0.02)
        time.sleep(600)

port = int(sys.argv[sys.argv.index("--port") + 1])
http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()
"""


def test_a_wrapped_engine_that_reports_nothing_is_hung_once_it_uses_no_cpu(launch, tmp_path):
    (program := tmp_path / "vllm").write_text(f"#!{sys.executable}{MUTE_ENGINE}")
    program.chmod(0o755)
    (busy := tmp_path / "busy").touch()
    port = free_port()
    options = f"--listen {port} --gpu H100 --force --kv-tokens 8192 --stall-timeout 600ms"
    words = [OOMLESS, "serve", *options.split(), "--", program, "serve", "qwen3-8b"]
    server = launch(words, port, {"BUSY": str(busy)}).wait_until_ready()
    reply = server.post({"prompt": [1], "max_tokens": 4000}, COMPLETIONS)
    time.sleep(2.2)
    assert ejections(server) == 0
    busy.unlink()
    eventually(lambda: ejections(server) == 1, timeout=30)
    assert reply.error() == (502, "upstream_failed")


def test_a_stopped_engine_is_given_four_seconds_and_a_third_of_the_timeout(guarded):
    server = guarded("-c 32768", "--stall-timeout 6s")
    events = server.post(chat(stream=True, seed=1)).events()
    next(events)
    os.kill(server.engine_pid, signal.SIGSTOP)
    try:
        start = time.monotonic()
        eventually(lambda: server.status_of("/readyz") == 503)
        closed = time.monotonic() - start
        assert list(events)[-1]["error"]["code"] == "upstream_failed"
        assert 3 < closed < 5 and 5 < time.monotonic() - start < 7
    finally:
        os.kill(server.engine_pid, signal.SIGCONT)


@pytest.mark.parametrize(
    ("status", "message", "expected"),
    [
        (500, "Compute error.", 500),
        (400, "Invalid slot.", 502),
        (500, "the current context does not support logits computation. skipping", 200),
    ],
)
def test_a_slot_is_not_empty_until_the_engine_says_so(engine, fronting, status, message, expected):
    refusal = (status, {"error": {"code": status, "message": message}})
    engine.routes, engine.script = LLAMA_ROUTES | {"/completion": refusal}, [DONE, b""]
    gateway = fronting(engine.url)
    assert gateway.post(chat(stream=True)).status == expected
    assert ("/v1/chat/completions" in dict(engine.seen)) == (expected == 200)
    engine.routes = LLAMA_ROUTES
    engine.seen.clear()
    assert gateway.post(chat(stream=True)).status == 200
    assert expected == 200 or [path for path, _ in engine.seen].count("/completion") == 4
