"""The routes beside chat, on the real llama-server, with the official clients."""

import os
import signal

import anthropic
import openai
import pytest

from harness import HELLO, letters

ENDLESS = "-c 32768 --ignore-eos"


def clients_of(server):
    options = {"api_key": "unused", "timeout": 120, "max_retries": 0}
    return (
        openai.OpenAI(base_url=f"{server.url}/v1", **options),
        anthropic.Anthropic(base_url=server.url, **options),
    )


def test_messages(guarded):
    _, client = clients_of(guarded("-c 2048 --ignore-eos"))
    ask = {"model": "m", "max_tokens": 20, "messages": HELLO, "extra_body": {"temperature": 0}}
    whole = client.messages.create(**ask)
    assert (whole.stop_reason, whole.usage.output_tokens) == ("max_tokens", 20)
    with client.messages.stream(**ask) as stream:
        assert stream.get_final_text() == whole.content[0].text
    assert client.messages.count_tokens(model="m", messages=HELLO).input_tokens == 25
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
        client.messages.create(**ask | {"messages": [{"role": "user", "content": letters(3000)}]})


def test_responses(guarded):
    client, _ = clients_of(guarded("-c 2048 --ignore-eos"))
    ask = {"model": "m", "max_output_tokens": 20, "input": "hello", "temperature": 0}
    whole = client.responses.create(**ask)
    assert whole.usage.output_tokens == 20
    events = list(client.responses.create(stream=True, **ask))
    assert "".join(e.delta for e in events if e.type.endswith("text.delta")) == whole.output_text
    assert events[-1].type == "response.completed"
    with pytest.raises(openai.BadRequestError) as refusal:
        client.responses.create(**ask | {"input": letters(3000)})
    assert refusal.value.code == "context_length_exceeded"


def test_embeddings(bare, guarded):
    flags = "-c 2048 --embeddings --pooling mean"
    texts = [letters(400, seed) for seed in range(12)]
    left, right = (
        clients_of(server)[0].embeddings.create(model="m", input=texts)
        for server in (bare(flags), guarded(flags))
    )
    assert right.usage == left.usage
    for ours, theirs in zip(right.data, left.data, strict=True):
        assert ours.embedding == pytest.approx(theirs.embedding, abs=1e-3)


def test_each_client_knows_a_full_queue(guarded):
    server = guarded("-c 32768", "--queue-size 0")
    theirs, others = clients_of(server)
    holder = server.hold_pool()
    with pytest.raises(openai.RateLimitError):
        theirs.responses.create(model="m", input="a")
    with pytest.raises(anthropic.RateLimitError) as refusal:
        others.messages.create(model="m", max_tokens=5, messages=HELLO)
    assert refusal.value.body["error"]["type"] == "rate_limit_error"
    holder.close()


def test_no_route_that_generates_goes_round_the_budget(guarded):
    server = guarded("-c 32768", "--queue-size 0 --busy-status 503")
    holder = server.hold_pool()
    body = {"prompt": "a", "input": "a", "messages": HELLO, "max_tokens": 1}
    routes = (
        "/completion /completions /v1/completions /chat/completions /api/chat /infill /responses "
        "/v1/messages /embedding /embeddings /v1/embeddings /rerank /v1/reranking "
        "/v1/audio/transcriptions /v1/%63ompletions /slots/0?action=restore /a-future-route"
    )
    for path in routes.split():
        reply = server.post(body, path)
        assert reply.status == 503 and b"queue_full" in reply.read(), path
    assert server.post({"content": "a"}, "/tokenize").status == 200
    holder.close()


def test_each_client_gets_an_error_when_the_engine_is_killed(guarded):
    server = guarded(ENDLESS)
    theirs, others = clients_of(server)
    streams = {
        openai.APIError: [
            theirs.chat.completions.create(model="m", messages=HELLO, max_tokens=9000, stream=True),
            theirs.responses.create(model="m", input="a", max_output_tokens=9000, stream=True),
        ],
        anthropic.APIStatusError: [
            others.messages.create(model="m", messages=HELLO, max_tokens=9000, stream=True)
        ],
    }
    os.kill(server.engine_pid, signal.SIGKILL)
    for error, some in streams.items():
        for stream in some:
            with pytest.raises(error, match="not complete"):
                list(stream)
