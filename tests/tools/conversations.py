"""Seeded conversations of an agent, turn by turn, as requests to each of the three chat APIs."""

import json
import random
import string
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

CHAT, RESPONSES, MESSAGES = ROUTES = ("/v1/chat/completions", "/v1/responses", "/v1/messages")
ALPHABETS = (string.ascii_letters, "ab \n\t", '"\\<>&', "é中😀", string.printable)
TOOL = {"name": "read_file", "description": "Read a file"}
SCHEMA = {
    "type": "object",
    "properties": {"path": {"type": "string", "description": "Its path"}},
    "required": ["path"],
}


@dataclass(frozen=True)
class Call:
    id: str
    arguments: Json
    result: str


@dataclass(frozen=True)
class Turn:
    """What the assistant has said, and then the results of its calls or else the user's reply."""

    reasoning: str
    answer: str
    calls: list[Call]
    reply: str


def some_text(rng: random.Random) -> str:
    return "x" + "".join(rng.choices(rng.choice(ALPHABETS), k=rng.choice([0, 5, 80])))


def some_value(rng: random.Random, depth: int = 0) -> Any:
    kind = rng.randrange(5 if depth < 3 else 3)
    if kind < 3:
        return (some_text(rng), 1e15, True)[kind]
    values = [some_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return values if kind == 3 else {f"k{i}": value for i, value in enumerate(values)}


def some_turn(rng: random.Random, has_tools: bool) -> Turn:
    calls = [
        Call(
            "".join(rng.choices(string.ascii_letters, k=9)),
            {"path": some_text(rng)} | {f"a{i}": some_value(rng) for i in range(rng.randrange(3))},
            rng.choice([some_text(rng), json.dumps({"r": some_value(rng)})]),
        )
        for _ in range(rng.choice([0, 1, 1, 2]) if has_tools else 0)
    ]
    reply = rng.choice(["Go on", some_text(rng)])
    return Turn(rng.choice(["", some_text(rng)]), some_text(rng), calls, reply)


def chat_messages(turn: Turn) -> list[Json]:
    said: Json = {"role": "assistant", "content": turn.answer}
    if turn.reasoning:
        said["reasoning_content"] = turn.reasoning
    if not turn.calls:
        return [said, {"role": "user", "content": turn.reply}]
    said["tool_calls"] = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": TOOL["name"], "arguments": compact(call.arguments)},
        }
        for call in turn.calls
    ]
    return [
        said,
        *({"role": "tool", "tool_call_id": c.id, "content": c.result} for c in turn.calls),
    ]


def responses_items(turn: Turn) -> list[Json]:
    thought = [{"type": "reasoning_text", "text": turn.reasoning}]
    answer = [{"type": "output_text", "text": turn.answer}]
    items: list[Json] = [{"type": "message", "role": "assistant", "content": answer}]
    if turn.reasoning:
        items.insert(0, {"type": "reasoning", "summary": [], "content": thought})
    for call in turn.calls:
        named = {"call_id": call.id, "name": TOOL["name"], "arguments": compact(call.arguments)}
        items.append({"type": "function_call", **named})
    for number, call in enumerate(turn.calls):
        output = [{"type": "input_text", "text": call.result}] if number else call.result
        items.append({"type": "function_call_output", "call_id": call.id, "output": output})
    return items if turn.calls else [*items, {"role": "user", "content": turn.reply}]


def anthropic_messages(turn: Turn) -> list[Json]:
    said: list[Json] = [{"type": "thinking", "thinking": turn.reasoning}] if turn.reasoning else []
    said.append({"type": "text", "text": turn.answer})
    said += [
        {"type": "tool_use", "id": call.id, "name": TOOL["name"], "input": call.arguments}
        for call in turn.calls
    ]
    results = [
        {"type": "tool_result", "tool_use_id": c.id, "content": c.result} for c in turn.calls
    ]
    return [
        {"role": "assistant", "content": said},
        {"role": "user", "content": results or turn.reply},
    ]


def compact(value: Any) -> str:
    """The shortest JSON, which leaves a bound that is made from its bytes the least to spare."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def request_for(route: str, system: str, task: str, turns: list[Turn], has_tools: bool) -> Json:
    """It asks for one token."""
    convert = {CHAT: chat_messages, RESPONSES: responses_items, MESSAGES: anthropic_messages}[route]
    history = [{"role": "user", "content": task}, *(m for turn in turns for m in convert(turn))]
    body: Json
    tool: Json
    if route == CHAT:
        opening = [{"role": "system", "content": system}] if system else []
        body = {"messages": opening + history, "max_tokens": 1}
        tool = {"type": "function", "function": {**TOOL, "parameters": SCHEMA}}
    elif route == RESPONSES:
        body = {"input": history, "max_output_tokens": 1, "instructions": system}
        tool = {"type": "function", **TOOL, "parameters": SCHEMA}
    else:
        body = {"messages": history, "max_tokens": 1, "system": system}
        tool = {**TOOL, "input_schema": SCHEMA}
    return {name: value for name, value in body.items() if value} | (
        {"tools": [tool]} if has_tools else {}
    )


def conversation(route: str, seed: int, length: int) -> Iterator[Json]:
    """Each request has the history of the one before it, and one more turn."""
    rng = random.Random(seed)
    has_tools = seed % 3 != 0
    system, task = rng.choice(["", some_text(rng)]), some_text(rng)
    turns: list[Turn] = []
    for _ in range(length):
        yield request_for(route, system, task, turns, has_tools)
        turns.append(some_turn(rng, has_tools))
