"""What is refused, and that the rest arrives as the bare engine would have it."""

import json
import socket

import pytest

from harness import CHAT, COMPLETIONS, chat, eventually, letters

MESSAGES = '"messages":[{"role":"user","content":"hi"}]'
BAD_BODIES = [
    "",
    "{",
    "[]",
    b'{"messages":"\xff"}',
    "[" * 1_000_000,
    f'{{{MESSAGES},"x":{"[" * 5000}{"]" * 5000}}}',
    f'{{{MESSAGES},"max_tokens":1,"max_tokens":4000}}',
    f'{{{MESSAGES},"max_tokens":1,"max_\\u0074okens":4000}}',
    f'{{{MESSAGES},"n":1,"n":4}}',
    f'{{{MESSAGES},{MESSAGES},"max_tokens":1}}',
    f'{{{MESSAGES},"max_tokens":"5"}}',
    f'{{{MESSAGES},"n":0}}',
    f"{{{MESSAGES}}} trailing",
]


def test_bad_requests_get_their_4xx_and_harm_no_other(guarded):
    server = guarded("-c 4096", "--max-body 8MiB")
    bystander = server.post(chat(max_tokens=3000, stream=True))
    events = bystander.events()
    next(events)
    for body in BAD_BODIES:
        assert server.post(body).error() == (400, "invalid_request"), body[:80]
    for size in (4096, 100_000, 5_000_000):
        assert server.post(chat(size, max_tokens=1)).error() == (400, "context_length_exceeded")
    tokens = {"prompt": [300] * 400_000}
    assert server.post(tokens, COMPLETIONS).error() == (400, "context_length_exceeded")
    assert server.post("x" * 9_000_000).error() == (413, "request_too_large")
    assert server.post(iter([b"x" * 1_000_000] * 9)).error() == (413, "request_too_large")
    assert server.post({"prompt": [[]], "n": 2}, COMPLETIONS).error() == (400, "invalid_request")
    assert server.post({"messages": [{"content": "SECRET"}]}).error() == (400, "invalid_request")
    assert server.post('{"content":"SECRET', "/tokenize").error() == (400, "invalid_request")
    eventually(lambda: server.log.count(" request=") >= len(BAD_BODIES) + 9)
    assert "SECRET" not in server.log
    assert list(events)[-1] == "[DONE]"


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"\x16\x03\x01 not http\r\n\r\n", b"400"),
        (b"GET / HTTP/1.1\r\nX: " + b"x" * 100_000 + b"\r\n\r\n", b"431"),
        (b"POST /v1/completions HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", b"400"),
        (b"POST /tokenize HTTP/1.1\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n", b"100"),
        (b"GET /livez HTTP/1.0\r\n\r\n", b"200"),
    ],
    ids=["not-http", "long-header", "bad-chunk", "expect", "http-1.0"],
)
def test_http_framing(guarded, sent, status):
    with socket.create_connection(("127.0.0.1", guarded().port), timeout=60) as connection:
        connection.sendall(sent)
        assert connection.recv(100).split()[1] == status


def test_a_prompt_just_under_the_window_is_served(guarded):
    answer = guarded("-c 2048").post(chat(2047, max_tokens=100)).json()
    assert answer["usage"]["prompt_tokens"] == 2047
    assert answer["choices"][0]["finish_reason"] == "length"


def without_noise(value):
    if isinstance(value, list):
        return [without_noise(item) for item in value]
    if not isinstance(value, dict):
        return value
    noisy = ("id", "created", "timings")
    return {k: "..." if k in noisy else without_noise(v) for k, v in value.items()}


def test_answers_are_those_of_the_bare_engine(bare, guarded):
    fixed = {"max_tokens": 12, "temperature": 0, "cache_prompt": False, "ignore_eos": True}
    prefilled = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "Well"}]
    cases = [
        (CHAT, chat(seed=1)),
        (CHAT, chat(seed=1, n=2)),
        (CHAT, chat(seed=1, stop=list("aeiou"))),
        (CHAT, chat(seed=1, grammar='root ::= "abc" [a-z]+', some_new_field={"a": [10**30]})),
        (CHAT, chat(seed=1, stream_options={"include_usage": True})),
        (CHAT, {"messages": prefilled}),
        (COMPLETIONS, {"prompt": "hello"}),
        (COMPLETIONS, {"prompt": [300, 301, 302]}),
    ]
    servers = bare(), guarded()
    for path, body in cases:
        left, right = (without_noise(s.post(body | fixed, path).json()) for s in servers)
        assert right == left and "error" not in left
        if "n" not in body:
            streamed = body | fixed | {"stream": True}
            left, right = (without_noise(list(s.post(streamed, path).events())) for s in servers)
            assert right == left
    listed = [[model["id"] for model in s.get("/v1/models").json()["data"]] for s in servers]
    assert listed[0] == listed[1]


def test_logprobs_and_progress_reach_a_client_that_asks(guarded):
    server = guarded()
    answer = server.post(chat(max_tokens=3, logprobs=True, top_logprobs=2)).json()
    assert len(answer["choices"][0]["logprobs"]["content"]) == 3
    events = server.post(chat(max_tokens=3, stream=True, return_progress=True)).events()
    assert "prompt_progress" in next(events)


def test_max_output_refuses_and_never_trims(guarded):
    server = guarded(options="--max-output 16")
    for field in ("max_tokens", "max_completion_tokens", "n_predict"):
        assert server.post(chat(**{field: 17})).json()["error"]["param"] == field
    for fields in ({}, {"max_tokens": 16}, {"n_predict": -1, "max_tokens": 500}):
        assert server.post(chat(**fields)).json()["usage"]["completion_tokens"] == 16
    assert server.post({"prompt": "a", "max_tokens": 17}, "/v1/%63ompletions").status == 400
    native = {"prompt": "a", "ignore_eos": True}
    assert server.post(native | {"n_predict": 17}, "/completion").status == 400
    assert server.post(native, "/completion").json()["tokens_predicted"] == 16


def test_overrides_are_enforced(guarded):
    server = guarded(options="--kv-tokens 1k --max-context 300 --max-sequences 2")
    assert (server.metric("oomless_kv_pool_tokens"), server.metric("oomless_slots")) == (1000, 2)
    assert "is 300 tokens" in server.post(chat(300)).json()["error"]["message"]
    assert server.post(chat(250)).json()["usage"]["total_tokens"] == 300


def test_the_access_log_can_be_turned_off(guarded):
    server = guarded(options="--access-log off")
    assert server.post(chat(max_tokens=2)).status == 200
    served = f'oomless_requests_total{{outcome="ok",route="{CHAT}"}}'
    eventually(lambda: server.metric(served) == 1)
    server.stop()
    assert "listening on" in server.log and " request=" not in server.log


def test_each_request_has_one_log_line_without_its_text(guarded):
    server = guarded("-c 2048 --api-key key-SECRET")
    key = {"Authorization": "Bearer key-SECRET"}
    secret = {
        "messages": [{"role": "user", "content": "SECRET"}],
        "max_tokens": 2,
        "user": "SECRET",
    }
    server.post(secret, f"{CHAT}?q=SECRET", key).read()
    server.post({"prompt": "SECRET" + letters(3000)}, COMPLETIONS, key).read()
    server.post(json.dumps(secret)[:-1], CHAT, key).read()
    server.post(secret, CHAT, {"Authorization": "Bearer SECRET"}).read()
    server.get("/SECRET").read()
    eventually(lambda: server.log.count(" request=") == 5)
    own_lines = "\n".join(line for line in server.log.splitlines() if " oomless " in line)
    assert "SECRET" not in own_lines + server.get("/metrics").read().decode()
    assert "status=200 outcome=ok" in own_lines and "output_tokens=2" in own_lines
    assert server.metric(f'oomless_requests_total{{outcome="ok",route="{CHAT}"}}') == 1
