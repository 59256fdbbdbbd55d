"""vLLM and SGLang, which need a GPU: scripted with the routes and errors of their source."""

import itertools
import json
import sys
import threading
import time

import pytest

from harness import CHAT, COMPLETIONS, chat, eventually
from scripted_engine import DONE, event
from workspace import OOMLESS, free_port


def models(owner):
    return {"object": "list", "data": [{"id": "m", "owned_by": owner, "max_model_len": 8192}]}


VLLM = {
    "/v1/models": models("vllm"),
    "/health": " ",
    "/metrics": (
        "# TYPE vllm:cache_config_info gauge\n"
        'vllm:cache_config_info{block_size="16",engine="0",mamba_block_size="None",'
        'num_gpu_blocks="1000",num_gpu_blocks_override="None"} 1.0\n'
    ),
    "/tokenize": {"count": 7000, "max_model_len": 8192, "tokens": []},
}
SGLANG = {
    "/v1/models": models("sglang"),
    "/server_info": {"max_total_num_tokens": 16000, "max_running_requests": 48, "dp_size": 1},
    "/tokenize": {"count": 7000, "max_model_len": 8192, "tokens": []},
}
BOTH = pytest.mark.parametrize("routes", [VLLM, SGLANG], ids=["vllm", "sglang"])


@pytest.mark.parametrize(
    ("routes", "name", "slots"),
    [(VLLM, "vLLM", 256), (SGLANG, "SGLang", 48)],
    ids=["vllm", "sglang"],
)
def test_the_capacity_is_discovered(engine, fronting, routes, name, slots):
    engine.routes = routes
    gateway = fronting(engine.url)
    found = gateway.get("/v1/capacity").json()["engines"][0]
    assert (found["kv_tokens"], found["max_context"], found["max_sequences"]) == (
        16000,
        8192,
        slots,
    )
    assert found["engine"].lower() == name.lower()
    eventually(lambda: "a pool of 16,000 tokens" in gateway.log)
    assert ("256 are assumed" in gateway.log) == (routes is VLLM)


@pytest.mark.parametrize("field", ["dp_size", "attn_dp_size"])
def test_each_replica_of_sglang_adds_its_pool(engine, fronting, field):
    engine.routes = SGLANG | {"/server_info": SGLANG["/server_info"] | {field: 4}}
    assert fronting(engine.url).get("/v1/capacity").json()["engines"][0]["kv_tokens"] == 64000


@BOTH
@pytest.mark.parametrize(("options", "running"), [("", 4), ("--no-pause", 1)])
def test_uncapped_chats_overlap_unless_pausing_is_off(engine, fronting, routes, options, running):
    gate = threading.Event()
    engine.routes = routes | {"/tokenize": {"count": 40}}
    engine.script = [event({"content": "a"}), gate, DONE, b""]
    gateway = fronting(engine.url, options)
    replies = [gateway.post(chat(stream=True)) for _ in range(4)]
    gateway.wait_for(running=running, waiting=4 - running)
    gate.set()
    assert all(list(reply.events())[-1] == "[DONE]" for reply in replies)


@BOTH
def test_a_long_prompt_is_counted_by_the_engine(engine, fronting, routes):
    gate = threading.Event()
    engine.routes, engine.script = routes, [gate, DONE, b""]
    gateway = fronting(engine.url)
    replies = [gateway.post(chat(30000, max_tokens=100, stream=True)) for _ in range(3)]
    gateway.wait_for(running=2, waiting=1)
    assert gateway.metric("oomless_kv_reserved_tokens") == 14200
    gate.set()
    assert [reply.status for reply in replies] == [200] * 3
    engine.routes = routes | {"/tokenize": {"count": 9000}}
    assert gateway.post(chat(30000)).error() == (400, "context_length_exceeded")


def test_a_flat_error_takes_the_clients_form(engine, fronting):
    message = "The input (9000 tokens) is longer than the model's context length (8192 tokens)."
    flat = {"object": "error", "message": message, "type": "BadRequestError", "code": 400}
    engine.routes = SGLANG | {CHAT: (400, flat)}
    error = fronting(engine.url).post(chat()).json()["error"]
    assert error["code"] == "context_length_exceeded"
    assert "maximum context length is 8192 tokens" in error["message"]


@BOTH
def test_a_completion_keeps_the_engines_default_limit(engine, fronting, routes):
    engine.routes = routes | {COMPLETIONS: {}}
    assert fronting(engine.url).post({"prompt": "a" * 30000}, COMPLETIONS).status == 200
    assert "max_tokens" not in json.loads(dict(engine.seen)[COMPLETIONS])


def test_a_response_in_the_background_is_refused(engine, fronting):
    engine.routes = VLLM
    reply = fronting(engine.url).post({"input": "a", "background": True}, "/v1/responses")
    assert reply.error() == (400, "invalid_request")


@pytest.mark.parametrize(
    ("command", "ready"),
    [
        (
            "vllm serve qwen3-8b --max-num-seqs 3 -dp 2 --max-model-len 2K",
            "a pool of 2,048 tokens, 2,048 in one request, 6 sequences",
        ),
        (
            "sglang serve --model-path qwen3-8b --max-running-requests 5 --context-length 1000 "
            "--max-total-tokens 9000",
            "a pool of 9,000 tokens, 1,000 in one request, 5 sequences",
        ),
    ],
    ids=["vllm", "sglang"],
)
def test_what_a_command_states_holds_without_a_plan(launch, tmp_path, command, ready):
    name, *words = command.split()
    (tmp_path / "v1").mkdir()
    for route in ("health", "v1/models"):
        (tmp_path / route).write_text("{}")
    serve = f'exec {sys.executable} -m http.server -b 127.0.0.1 -d {tmp_path} "${{@: -1}}"'
    (program := tmp_path / name).write_text(f"#!/bin/bash\n{serve}\n")
    program.chmod(0o755)
    port = free_port()
    options = ["--listen", port, "--gpu", "H100", "--gpus", 2]
    server = launch([OOMLESS, "serve", *options, "--", program, *words, "--novel-flag", 1], port)
    assert ready in server.wait_until_ready().log and "--novel-flag" in server.log


class Counting(dict):
    """Routes whose token counter rises with each look, until `is_hung`."""

    is_hung = False
    tokens = itertools.count()

    def get(self, path, default):
        if path == "/health_generate":
            return (503, "") if self.is_hung else ""
        if path == "/metrics" and path in self:
            return (
                self[path] + f"vllm:generation_tokens_total {self.is_hung or next(self.tokens):d}\n"
            )
        return super().get(path, default)


@BOTH
def test_an_engine_that_shows_no_token_is_asked_whether_it_works(engine, fronting, routes):
    gate = threading.Event()
    engine.routes = Counting(routes | {"/tokenize": {"count": 1}})
    engine.script = [gate, DONE, b""]
    gateway = fronting(engine.url, "--stall-timeout 600ms --max-context 100")
    reply = gateway.post({"prompt": "a" * 200, "max_tokens": 90}, COMPLETIONS)
    time.sleep(2.2)
    assert gateway.metric("oomless_engine_ejections_total") == 0
    engine.routes.is_hung = True
    eventually(lambda: gateway.metric("oomless_engine_ejections_total") == 1, timeout=10)
    gate.set()
    reply.close()
