"""Generated requests get the same replies from llama-server as through the gateway.

The pool is small, so that longer answers outgrow their first lease. docs/clients.md lists the
differences that are left out here.
"""

import json
import math
import random

import pytest

from agent_model import CHARACTERS, FLAGS, write_agent_model
from harness import CHAT, COMPLETIONS

WINDOW = 768
RESPONSES, MESSAGES, NATIVE, INFILL = "/v1/responses", "/v1/messages", "/completion", "/infill"
LIMIT_FIELD = {RESPONSES: "max_output_tokens", NATIVE: "n_predict", INFILL: "n_predict"}
LETTERS = [c for c in CHARACTERS if c.isalnum() or c == "😀"]
SCHEMA = {"type": "array", "items": {"type": "string", "maxLength": 9}, "maxItems": 40}
GRAMMARS = [
    'root ::= "[" [a-z]{330} "]"',
    "root ::= ([一-龥] | [a-f])+",  # Three tokens to a character, so a limit can split one.
]
OF_ONE_RUN = {"created", "created_at", "completed_at", "timings", "id_slot", "time_ms"}
OF_THE_CACHE = {"prompt_tokens_details", "input_tokens_details", "tokens_cached"}
IDS = {"id", "item_id", "call_id"}


def text(draw, most=60):
    return "".join(draw.choices([*LETTERS, " ", "\n", '"'], k=draw.randint(1, most)))


def conversation(draw):
    roles = draw.choice([["user"], ["user", "assistant", "user"], ["user", "assistant"]])
    return [{"role": role, "content": text(draw)} for role in roles]


def prompt_of(draw, route):
    if route == RESPONSES:
        items = [{"type": "message", **message} for message in conversation(draw)]
        return {"input": draw.choice([text(draw), items])}
    if route == INFILL:
        return {"input_prefix": text(draw), "input_suffix": text(draw)}
    if route in (COMPLETIONS, NATIVE):
        return {"prompt": draw.choice([text(draw), text(draw), [300, 301, 302]])}
    return {"messages": conversation(draw)}


def generate(draw):
    route = draw.choice([CHAT, CHAT, COMPLETIONS, RESPONSES, MESSAGES, NATIVE, INFILL])
    body = prompt_of(draw, route) | {"temperature": 0, "stream": draw.random() < 0.5}

    def sometimes(share, **fields):
        if draw.random() < share:
            body.update(fields)

    limit = draw.choice([1, 2, draw.randint(3, 30), draw.randint(3, 30), draw.randint(400, 500)])
    sometimes(0.88, **{LIMIT_FIELD.get(route, "max_tokens"): limit})
    # Most tokens begin one of these, and are held back for a moment.
    stops = [letter + draw.choice(["nswer:", draw.choice(LETTERS)]) for letter in LETTERS[:50]]
    sometimes(0.4, **{"stop_sequences" if route == MESSAGES else "stop": stops})
    if route != MESSAGES:
        sometimes(0.15, temperature=1, seed=draw.randint(0, 1000))
        constraint = draw.choice([{"grammar": draw.choice(GRAMMARS)}, {"json_schema": SCHEMA}])
        sometimes(0.3, **constraint)
    if route in (CHAT, COMPLETIONS):
        sometimes(0.1, n=2, max_tokens=draw.randint(1, 20))
        sometimes(
            0.1, **({"logprobs": True, "top_logprobs": 1} if route == CHAT else {"logprobs": 1})
        )
        if body["stream"]:
            sometimes(0.5, stream_options={"include_usage": True})
    faults = [{"grammar": "root ::= ("}, {"n": 99}, {"tool_choice": "never"}]
    sometimes(0.06, **draw.choice(faults), stream=False)
    return route, body


def comparable(value, ids):
    """Ids become their order of appearance, so they must still match within one reply."""
    if isinstance(value, list):
        return [comparable(item, ids) for item in value]
    if isinstance(value, float):
        return pytest.approx(value, abs=1e-3)
    if not isinstance(value, dict):
        return value
    if "cache_read_input_tokens" in value:
        value["input_tokens"] += value.pop("cache_read_input_tokens")
    return {
        name: ids.setdefault(item, len(ids))
        if name in IDS and isinstance(item, str)
        else comparable(item, ids)
        for name, item in sorted(value.items())
        if name not in OF_ONE_RUN | OF_THE_CACHE | {"generation_settings"}
    }


def choice_of(event):
    choices = [] if event[1] == "[DONE]" else event[1]["choices"]
    return choices[0]["index"] if choices else math.inf


def reply_to(server, route, body):
    reply = server.post(body, route)
    status, kind, content = reply.status, reply.response.getheader("Content-Type"), reply.read()
    if status != 200:
        return status
    if not body["stream"]:
        return kind, comparable(json.loads(content), {})
    events, ids = [], {}
    for frame in filter(None, content.decode().split("\n\n")):
        head, _, data = frame.partition("data: ")
        if data:
            events.append((head, data if data == "[DONE]" else comparable(json.loads(data), ids)))
    # The events of two choices interleave in the order of their slots.
    return kind, sorted(events, key=choice_of) if "n" in body else events


@pytest.mark.parametrize(
    "seed", [1, 2, *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in range(3, 13))]
)
def test_the_gateway_changes_no_answer(bare, guarded, tmp_path, seed):
    model, flags = write_agent_model(tmp_path), f"-c {WINDOW} {FLAGS}"
    engine, gateway = bare(flags, model=model), guarded(flags, model=model)
    draw = random.Random(seed)
    answered = 0
    for _ in range(80):
        route, body = generate(draw)
        expected = reply_to(engine, route, body)
        assert reply_to(gateway, route, body) == expected, f"{route} {body}"
        answered += not isinstance(expected, int)
    assert 60 < answered < 80


@pytest.mark.parametrize("route", [CHAT, COMPLETIONS])
def test_a_whole_reply_keeps_the_start_of_a_stop_string(bare, guarded, route):
    engine, gateway = bare(), guarded()
    body = {"messages": [{"role": "user", "content": "hi"}], "prompt": "hi", "stream": False}
    body |= {"max_tokens": 1, "grammar": 'root ::= "A"+', "temperature": 0, "stop": ["Answer:"]}
    _, reply = reply_to(gateway, route, body)
    choice = reply["choices"][0]
    assert choice.get("text", choice.get("message", {}).get("content")) == "A"
    assert reply == reply_to(engine, route, body)[1]
