"""The official client, through the gateway."""

from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from harness import HELLO, chat, eventually


def client_of(server, **options):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", timeout=120, **options)


def test_streamed_and_whole_answers_agree(guarded):
    client = client_of(guarded())
    model = client.models.list().data[0].id
    ask = {"model": model, "max_tokens": 20, "temperature": 0}

    whole = client.chat.completions.create(messages=HELLO, **ask)
    pieces = client.chat.completions.create(messages=HELLO, stream=True, **ask)
    assert "".join(p.choices[0].delta.content or "" for p in pieces) == (
        whole.choices[0].message.content
    )
    assert (whole.choices[0].finish_reason, whole.usage.completion_tokens) == ("length", 20)

    whole = client.completions.create(prompt="hello", **ask)
    pieces = client.completions.create(prompt="hello", stream=True, **ask)
    assert "".join(p.choices[0].text for p in pieces) == whole.choices[0].text


def test_a_cancelled_stream_frees_the_engine(guarded):
    server = guarded("-c 32768")
    with client_of(server).chat.completions.create(model="m", messages=HELLO, stream=True) as s:
        next(s)
        server.wait_for(running=1)
    server.wait_for(running=0)
    server.wait_for_busy_slots(0)
    eventually(lambda: "outcome=cancelled" in server.log)


def test_the_client_retries_after_a_429(guarded):
    server = guarded("-c 32768", "--queue-size 0")
    holder = server.hold_pool()
    ask = {"model": "m", "messages": HELLO, "max_tokens": 5}
    with pytest.raises(openai.RateLimitError) as refusal:
        client_of(server, max_retries=0).chat.completions.create(**ask)
    assert refusal.value.code == "queue_full"
    assert 1 <= int(refusal.value.response.headers["Retry-After"]) <= 60

    with ThreadPoolExecutor() as pool:
        answer = pool.submit(client_of(server, max_retries=8).chat.completions.create, **ask)
        eventually(lambda: server.log.count("outcome=queue_full") >= 2)
        holder.close()
        assert answer.result().usage.completion_tokens == 5


def test_a_prompt_that_cannot_fit_is_a_bad_request(guarded):
    client = client_of(guarded("-c 2048"))
    with pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(model="m", messages=chat(3000)["messages"], max_tokens=7)
    assert refusal.value.code == "context_length_exceeded"
    for figure in ("maximum context length is 2048 tokens", "3000 tokens", "7 tokens"):
        assert figure in refusal.value.message
