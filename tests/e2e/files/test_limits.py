"""Input past a limit of docs/limits.md is refused by name, in little time and memory."""

import gzip
import json
import os
import struct
from pathlib import Path

import pytest

from hollow_checkpoint import CONFIG
from input_files import FOUND, KINDS, InputFiles
from workspace import OOMLESS

pytestmark = pytest.mark.optimized

MIB = 2**20

# ASan reserves terabytes of addresses, and is several times slower. The time is the processor's,
# which a busy machine does not stretch.
IS_SANITIZED = b"__asan_init" in Path(OOMLESS).read_bytes()
CAPPED = () if IS_SANITIZED else ("prlimit", f"--as={1024 * MIB}", "--cpu=5", "--core=0")

ENVELOPE = b'{"schema": "oomless.envelope/1", "cells": ['
AZURE = b"TIMESTAMP,ContextTokens,GeneratedTokens\n"


def nested():
    return b'{"a":' + b"[" * 400_000 + b"]" * 400_000 + b"}"


def with_length(header):
    return struct.pack("<Q", len(header)) + header


def laughs():
    lines = (f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12))
    return f"a0: &a0 lol\n{''.join(lines)}".encode()


def one_long_alias():
    return b"command: [&a " + b"x" * 500_000 + b",*a" * 100_000 + b"]"


def packed(byte):
    return gzip.compress(byte * 16 * MIB) * 1000


def gguf(tensors, keys):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys)


def config(**changes):
    return json.dumps(CONFIG | changes).encode()


CASES = [
    ("gguf", "tensors", lambda: gguf(2**60, 0), "limit"),
    ("ollama blob", "keys", lambda: gguf(0, 2**60), "limit"),
    ("shard", "length", lambda: struct.pack("<Q", 2**60) + b"{}", "header claims"),
    ("shard", "nesting", lambda: with_length(nested()), "nested"),
    ("shard", "values", lambda: with_length(b'{"a":[' + b"{}," * 15 * MIB + b"0]}"), "limit"),
    ("index", "nesting", nested, "nested"),
    ("config", "nesting", nested, "nested"),
    ("config", "values", lambda: config()[:-1] + b',"a":[' + b"{}," * 5 * MIB + b"0]}", "limit"),
    ("config", "layers", lambda: config(num_hidden_layers=2**31), "limit"),
    ("quant config", "nesting", nested, "nested"),
    ("ollama manifest", "nesting", nested, "nested"),
    ("vllm config", "nesting", lambda: b"compilation-config: " + nested(), "nest"),
    ("vllm config", "aliases", laughs, "alias"),
    ("serve config", "nesting", nested, "nest"),
    ("serve config", "aliases", laughs, "alias"),
    ("serve config", "a long alias", one_long_alias, "alias"),
    ("manifest", "nesting", lambda: b"- " * MIB, "nest"),
    ("manifest", "a long alias", one_long_alias, "alias"),
    ("pod", "nesting", nested, "nest"),
    ("log", "gzip", lambda: packed(b"\n"), "unpacks"),
    ("azure", "gzip", lambda: packed(b"a"), "limit"),
    ("azure", "gzip of empty rows", lambda: gzip.compress(AZURE) + packed(b"\n"), "no request"),
    ("azure", "columns", lambda: AZURE + b"," * 40 * MIB + b"\n", "limit"),
    ("azure", "tokens", lambda: AZURE + b"0,99999999999999999999,1\n", "up to"),
    ("mooncake", "nesting", nested, "nested"),
    ("profile", "nesting", lambda: b'{"schema":"oomless.workload/1",' + nested()[1:], "nested"),
    ("quality", "nesting", nested, "nested"),
    ("quality", "lines", lambda: b"1\n" * 31 * MIB, "10000 prompts"),
    (
        "quality",
        "checks",
        lambda: b'{"prompt":"a","matches":[' + b'"a",' * 2 * MIB + b'"a"]}',
        "limit",
    ),
    ("envelope", "nesting", nested, "nested"),
    ("envelope", "cells", lambda: ENVELOPE + b"{}," * 500_000 + b"{}]}", "limit"),
    ("envelope", "values", lambda: ENVELOPE + b"[]," * 10 * MIB + b"{}]}", "limit"),
]


@pytest.mark.parametrize(
    ("kind", "content", "cause"),
    [pytest.param(kind, *rest, id=f"{kind}: {what}") for kind, what, *rest in CASES],
)
def test_too_many_or_too_deep(kind, content, cause, tmp_path):
    file = InputFiles(kind, tmp_path)
    file.path.write_bytes(content())
    assert cause in file.refusal(*CAPPED)
    file.path.unlink()


@pytest.mark.parametrize(
    "kind", [kind for kind in KINDS if kind not in ("flight record", "burstgpt", "profile", "pod")]
)
def test_an_endless_line(kind, tmp_path):
    file = InputFiles(kind, tmp_path)
    if kind in FOUND:  # Only regular files are looked for.
        file.path.write_text('{"a": "aaaaaaaa')
        os.truncate(file.path, 8192 * MIB)
    else:
        file.path.unlink()
        file.path.symlink_to("/dev/zero")
    said = file.refusal(*CAPPED)
    assert any(cause in said for cause in ("limit", "not a regular file", "header claims"))


def test_many_shards_with_the_longest_header(tmp_path):
    file = InputFiles("shard", tmp_path)
    file.path.unlink()
    for number in range(8, 0, -1):
        file.path = tmp_path / f"model-{number:05}-of-00008.safetensors"
        file.path.write_bytes(struct.pack("<Q", 100 * MIB) + b"{")
        os.truncate(file.path, 101 * MIB)
    file.refusal(*CAPPED)


def test_a_trace_that_is_read_in_part_says_so(tmp_path):
    file = InputFiles("quality", tmp_path)
    file.path.write_text("TIMESTAMP,ContextTokens,GeneratedTokens\n" + "1,32,2\n" * 200_001)
    result = file.run(command="measure --out out --trace FILE --requests 1 URL")
    assert "only its first 200,000 requests are read" in result.stderr


def test_a_profile_of_countless_requests_is_drawn_from_within_the_limit(tmp_path):
    file = InputFiles("profile", tmp_path)
    file.path.write_text(json.dumps(json.loads(file.path.read_text()) | {"requests": 2**60}))
    result = file.run(*CAPPED, command=f"{file.command} --requests 2")
    assert json.loads(result.stdout)["scenarios"][0]["completed"] == 2
