"""Request bodies that cost llama-server far more than their size, each kind at any scale."""

import http.client
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import isqrt
from typing import Any

from tiny_vision import grey_png

Json = dict[str, Any]
CHAT = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "hello"}]
TIMEOUT_S = 60


@dataclass(frozen=True)
class Kind:
    path: str
    huge: int  # A scale that takes the bare engine far past its plan.
    fields: Callable[[int], Json]
    flags: str = ""

    def body(self, scale: int) -> bytes:
        fields = {"max_tokens": 1, "max_output_tokens": 1} | self.fields(scale)
        return json.dumps(fields, separators=(",", ":")).encode()


def text(size: int) -> str:
    return ("many words of plain text " * (size // 25 + 1))[:size]


def said(content: object) -> list[Json]:
    return [{"role": "user", "content": content}]


def chat(**fields: object) -> Json:
    return {"messages": HELLO, **fields}


def turns(count: int) -> list[Json]:
    return [{"role": ("user", "assistant")[i % 2], "content": "a"} for i in range(count | 1)]


def schema(properties: int, **each: object) -> Json:
    listed = {f"p{i}": {"type": "string", **each} for i in range(properties)}
    return {"type": "object", "properties": listed}


def tools(count: int, properties: int = 3) -> list[Json]:
    function = {"description": "A tool", "parameters": schema(properties)}
    return [{"type": "function", "function": {"name": f"t{i}", **function}} for i in range(count)]


def called(values: int) -> list[Json]:
    function = {"name": "f", "arguments": '{"a":[' + "[]," * values + "[]]}"}
    call = {"type": "function", "id": "a", "function": function}
    return [*HELLO, {"role": "assistant", "tool_calls": [call]}, *HELLO]


def black_square(pixels: int) -> str:
    return grey_png(isqrt(pixels), isqrt(pixels))


def image(data: str) -> list[Json]:
    return [{"type": "image_url", "image_url": {"url": "data:image/png;base64," + data}}]


def words(count: int) -> list[str]:
    return [f"w{i}" for i in range(count)]


MB = 1_000_000
SEEING = "--mmproj projector.gguf"
POOLED = "--embeddings --pooling mean"
KINDS = {
    "chat text": Kind(CHAT, 30 * MB, lambda n: {"messages": said(text(n))}),
    "responses text": Kind("/v1/responses", 30 * MB, lambda n: {"input": text(n)}),
    "messages text": Kind("/v1/messages", 10 * MB, lambda n: {"messages": said(text(n))}),
    "count_tokens": Kind(
        "/v1/messages/count_tokens", 10 * MB, lambda n: {"messages": said(text(n))}
    ),
    "completion text": Kind("/v1/completions", 10 * MB, lambda n: {"prompt": text(n)}),
    "token ids": Kind("/completion", 5 * MB, lambda n: {"prompt": [7] * n}),
    "infill": Kind("/infill", 30 * MB, lambda n: {"input_prefix": text(n), "input_suffix": ""}),
    "tokenize": Kind("/tokenize", 10 * MB, lambda n: {"content": " " * n}),
    "with_pieces": Kind("/tokenize", 2 * MB, lambda n: {"content": text(n), "with_pieces": True}),
    "detokenize": Kind("/detokenize", 5 * MB, lambda n: {"tokens": [4] * n}),
    "apply-template": Kind("/apply-template", 30 * MB, lambda n: {"messages": said(text(n))}),
    "tiny messages": Kind(CHAT, 260_001, lambda n: {"messages": turns(n)}),
    "tool arguments": Kind(CHAT, MB, lambda n: {"messages": called(n)}),
    "template values": Kind(CHAT, MB, lambda n: chat(chat_template_kwargs={"a": [{}] * n})),
    "image": Kind(CHAT, 30 * MB, lambda n: {"messages": said(image("A" * n))}),
    "image pixels": Kind(
        CHAT, 200 * MB, lambda n: {"messages": said(image(black_square(n)))}, SEEING
    ),
    "unknown text": Kind(CHAT, 30 * MB, lambda n: chat(unknown=text(n))),
    "unknown values": Kind("/v1/responses", 2 * MB, lambda n: {"input": "a", "unknown": [""] * n}),
    "stop strings": Kind(CHAT, MB, lambda n: chat(stop=words(n))),
    "logit_bias": Kind(CHAT, 5 * MB, lambda n: chat(logit_bias=[[text(n), 0.1]])),
    "tools": Kind(CHAT, 20_000, lambda n: chat(tools=tools(n))),
    "tool properties": Kind(CHAT, 1000, lambda n: chat(tools=tools(1, n))),
    "schema lengths": Kind(CHAT, 500, lambda n: chat(json_schema=schema(n, maxLength=1990))),
    "grammar repeats": Kind(CHAT, 5000, lambda n: chat(grammar=f'root ::= "{"a" * n}"{{1990}}')),
    "penalty window": Kind(CHAT, 50 * MB, lambda n: chat(dry_multiplier=1, dry_penalty_last_n=n)),
    "many prompts": Kind(
        "/completion", 1000, lambda n: {"prompt": ["a"] * n, "stop": words(n * 2)}
    ),
    "embedding text": Kind("/v1/embeddings", 10 * MB, lambda n: {"input": text(n)}, POOLED),
    "embedding inputs": Kind("/v1/embeddings", 20_000, lambda n: {"input": ["a"] * n}, POOLED),
    "unpooled": Kind(
        "/embedding", 40, lambda n: {"input": ["a" * 500] * n}, "--embeddings --pooling none"
    ),
    "rerank": Kind(
        "/v1/rerank", 2 * MB, lambda n: {"query": text(n), "documents": ["a"] * 50}, "--rerank"
    ),
}


def post(port: int, path: str, body: bytes, timeout: float = TIMEOUT_S) -> tuple[int, bytes]:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)
    try:
        connection.request("POST", path, body, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        return reply.status, reply.read()
    finally:
        connection.close()


def is_refused_unsent(status: int, reply: bytes) -> bool:
    return status == 413 or b"to judge by its size" in reply or b"lists more than" in reply


def shrinking(scale: int) -> Iterator[int]:
    while scale > 0:
        yield scale
        scale = int(scale * 0.8)


def largest_accepted(port: int, kind: Kind, start: int) -> int:
    """The scale, to within a fifth, of the largest body that the gateway sends to its engine."""
    return next(
        scale
        for scale in shrinking(start)
        if not is_refused_unsent(*post(port, kind.path, kind.body(scale)))
    )
