"""Overload, hang-ups and kills of the real engine: no request may be harmed, and nothing may grow.

Chats, documents and agents share a small pool. Each request is biased to write one letter of its
own, so a token that is lost, repeated or meant for another shows in its text. The gateway's log
must agree with what each client saw.
"""

import argparse
import http.client
import itertools
import json
import os
import random
import re
import signal
import socket
import string
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hollow_gguf import tokenizer_metadata
from live_engine import Engine, geometry_of, running, write_model
from process_cost import children_of, cpu_seconds
from workspace import OOMLESS, free_port

WINDOW = 2048
FLAGS = f"-t 1 -c {WINDOW} --cache-ram 32"
OPTIONS = "--queue-size 16 --queue-timeout 4s"
TEMPLATE_TOKENS = 20
EARLIER_TURN = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
EARLIER_TOKENS = 25
VOCABULARY = tokenizer_metadata(geometry_of("tiny")["vocab_size"])["tokenizer.ggml.tokens"]
TIMEOUT_S = 120
CORES = 0.5
HELD = "kv_reserved_tokens requests_running requests_waiting requests_paused body_bytes"
GROWTH_ALLOWED = {"resident KiB": 1024, "descriptors": 0, "threads": 0, "children": 0}
BUSY = ("queue_full", "queue_timeout")
REFUSALS = {"context_length_exceeded": 400, "upstream_failed": 502, "not_ready": 503}
REFUSALS |= dict.fromkeys(BUSY, 429)


@dataclass(frozen=True)
class Request:
    at_s: float
    prompt: str
    letter: str
    limit: int | None
    stream: bool
    leaves_after_s: float | None = None
    is_agent: bool = False  # It has tools and an earlier turn, and perhaps a seed.
    seed: int | None = None

    @property
    def prompt_tokens(self) -> int:
        return len(self.prompt) + TEMPLATE_TOKENS + (EARLIER_TOKENS if self.is_agent else 0)

    def body(self) -> str:
        fields = {
            "messages": [
                *(EARLIER_TURN if self.is_agent else []),
                {"role": "user", "content": self.prompt},
            ],
            "tools": self.is_agent and [{"type": "function", "function": {"name": "read_file"}}],
            "seed": self.seed,
            "logit_bias": [[VOCABULARY.index(self.letter), 100]],
            "max_tokens": self.limit,
            "stream": self.stream,
            "stream_options": self.stream and {"include_usage": True},
        }
        return json.dumps({name: value for name, value in fields.items() if value})


@dataclass
class Result:
    name: str
    request: Request
    began: float = 0.0
    ended: float = 0.0
    outcome: str = "cut short"  # Or "ok", "cancelled", an error's code, or what else went wrong.
    text: str = ""
    finishes: list[str] = field(default_factory=list)
    usage: tuple[int, int] | None = None

    def hear(self, part: dict[str, Any]) -> None:
        for choice in part["choices"]:
            self.text += choice.get("delta", choice.get("message")).get("content") or ""
            self.finishes += filter(None, [choice["finish_reason"]])
        if usage := part.get("usage"):
            self.usage = usage["prompt_tokens"], usage["completion_tokens"]

    def read(self, response: http.client.HTTPResponse) -> None:
        if response.headers["X-Request-Id"] != self.name:
            self.outcome = "the reply to another request"
        elif response.status != 200:
            code = json.load(response)["error"]["code"]
            has_advice = response.status not in (429, 503) or "Retry-After" in response.headers
            is_documented = REFUSALS.get(code) == response.status and has_advice
            self.outcome = code if is_documented else f"status {response.status}, {code}"
        elif not self.request.stream:
            self.hear(json.load(response))
            self.outcome = "ok"
        else:
            for data in (line[6:].strip() for line in response if line.startswith(b"data: ")):
                if self.outcome != "cut short":
                    self.outcome = "an event after the last"
                elif data == b"[DONE]":
                    self.outcome = "ok"
                elif "error" in (event := json.loads(data)):
                    self.outcome = event["error"]["code"]
                else:
                    self.hear(event)

    def is_accounted_for(self, is_crowded: bool, outage: tuple[float, float] | None) -> bool:
        asked = self.request
        tokens = asked.limit or WINDOW - asked.prompt_tokens
        if not (asked.letter * tokens).startswith(self.text):
            return False
        if self.outcome == "ok":
            whole = (tokens, (asked.prompt_tokens, tokens), ["length"])
            return (len(self.text), self.usage, self.finishes) == whole
        if self.outcome in ("upstream_failed", "not_ready"):
            return outage is not None and self.ended > outage[0] and self.began < outage[1]
        if self.outcome == "context_length_exceeded":
            return asked.prompt_tokens >= WINDOW
        return self.outcome == "cancelled" or (self.outcome in BUSY and is_crowded)


def send(url: str, result: Result) -> None:
    asked, has_left = result.request, threading.Event()
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=TIMEOUT_S)

    def leave(line: socket.socket) -> None:
        has_left.set()
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    time.sleep(asked.at_s)
    result.began = time.monotonic()
    try:
        with closing(connection):
            headers = {"X-Request-Id": result.name}
            connection.request("POST", "/v1/chat/completions", asked.body(), headers)
            if asked.leaves_after_s is not None:
                threading.Timer(asked.leaves_after_s, leave, [connection.sock]).start()
            result.read(connection.getresponse())
    except (OSError, ValueError, http.client.HTTPException) as error:
        result.outcome = "cancelled" if has_left.is_set() else repr(error)
    if has_left.is_set() and result.outcome in ("cut short", "the reply to another request"):
        result.outcome = "cancelled"
    result.ended = time.monotonic()


def requests(draw: random.Random, count: int, span_s: float, kind: str) -> list[Request]:
    prompts, limits = {
        "chat": ((20, 200), (8, 64)),
        "essay": ((20, 200), (300, 700)),
        "unlimited": ((20, 1200), None),
        "agent": ((300, 800), (300, 900)),
        "document": ((900, 1900), (8, 64)),
        "too long": ((WINDOW, 2 * WINDOW), (8, 64)),
    }[kind]
    return [
        Request(
            at_s=draw.uniform(0, span_s),
            prompt="".join(draw.choices(string.ascii_letters, k=draw.randint(*prompts))),
            letter=draw.choice(string.ascii_letters),
            limit=limits and draw.randint(*limits),
            stream=draw.random() < 0.6,
            is_agent=kind == "agent",
            seed=draw.choice([None, None, 7]) if kind == "agent" else None,
        )
        for _ in range(count)
    ]


def quiet(draw: random.Random) -> list[Request]:
    return requests(draw, 12, 3, "chat") + requests(draw, 1, 3, "document")


def overload(draw: random.Random) -> list[Request]:
    counts = {"chat": 40, "essay": 2, "agent": 3, "unlimited": 2, "document": 10, "too long": 1}
    return [one for kind, count in counts.items() for one in requests(draw, count, 2, kind)]


def hang_ups(draw: random.Random) -> list[Request]:
    """Documents that leave within their prefill, and then a crowd of which half leaves."""
    early = [replace(one, leaves_after_s=0.04) for one in requests(draw, 3, 1, "document")]
    counts = {"chat": 12, "essay": 2, "agent": 3, "unlimited": 2, "document": 6}
    crowd = [one for kind, count in counts.items() for one in requests(draw, count, 1, kind)]
    return early + [
        replace(one, at_s=1 + one.at_s, leaves_after_s=draw.choice([None, draw.random()]))
        for one in crowd
    ]


def kill(draw: random.Random) -> list[Request]:
    """The later chats arrive while the engine is down, and as it comes back."""
    return overload(draw) + requests(draw, 20, 5, "chat")


# Over a minute long, after which the delay before a restart is the shortest again.
CYCLE = [kill] + [quiet, overload, hang_ups] * 3


def holds_within(seconds: float, condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


class Soak:
    def __init__(self, gateway: Engine) -> None:
        self.gateway = gateway
        self.results: list[Result] = []
        self.samples: list[dict[str, int]] = []
        self.faults: list[str] = []
        self.kills = 0

    def fail(self, fault: str) -> None:
        self.faults.append(fault)
        print("FAULT:", fault, flush=True)

    def metrics(self) -> dict[str, float]:
        found = re.findall(r"^oomless_(\w+) (.+)$", self.gateway.ask("/metrics").decode(), re.M)
        return {name: float(value) for name, value in found}

    def log(self) -> str:
        return self.gateway.log.read_text(errors="replace")

    def kill_engine(self) -> tuple[float, float]:
        """Returns when it was killed, and when the next was seen to be ready."""
        pid = int(re.findall(r"the engine is process (\d+)", self.log())[-1])
        killed = time.monotonic()
        os.kill(pid, signal.SIGKILL)
        self.kills += 1
        wanted = {"engine_restarts_total": self.kills, "ready": 1}
        if not holds_within(TIMEOUT_S, lambda: wanted.items() <= self.metrics().items()):
            self.fail(f"the engine did not come back from kill {self.kills}")
        return killed, time.monotonic()

    def play(self, phase: Callable[[random.Random], list[Request]], draw: random.Random) -> None:
        numbered = enumerate(phase(draw), len(self.results))
        results = [Result(f"{phase.__name__}-{number}", one) for number, one in numbered]
        outage = None
        with ThreadPoolExecutor(len(results)) as pool:
            sent = pool.map(lambda result: send(self.gateway.url, result), results)
            if phase is kill:
                time.sleep(draw.uniform(0.3, 2.5))
                outage = self.kill_engine()
            list(sent)
        self.results += results
        for one in results:
            if not one.is_accounted_for(phase is not quiet, outage):
                self.fail(
                    f"{one.name}, of {one.request.prompt_tokens} + {one.request.limit} tokens: "
                    f"{one.outcome}, {dict(Counter(one.text))}, {one.usage}, {one.finishes}"
                )

    def sample_at_rest(self) -> None:
        def held() -> dict[str, float]:
            metrics = self.metrics()
            return {name: metrics[name] for name in HELD.split() if metrics[name]}

        if not holds_within(10, lambda: not held()):
            self.fail(f"still held after {len(self.results)} requests: {held()}")
        folder = Path(f"/proc/{self.gateway.pid}")
        descriptors = []
        for _ in range(5):  # A probe, or a file of /proc, is open for a moment.
            time.sleep(0.07)
            descriptors.append(len(os.listdir(folder / "fd")))
        resident = re.findall(r"Rss:\s*(\d+)", (folder / "smaps_rollup").read_text())[0]
        self.samples.append(
            {
                "resident KiB": int(resident),
                "descriptors": min(descriptors),
                "threads": len(os.listdir(folder / "task")),
                "children": len(children_of(self.gateway.pid)),
            }
        )

    def check_log(self) -> None:
        log = self.log()
        lines = re.findall(r"request=(\S+) \S+ \S+ outcome=(\S+)(.*)", log)
        times_logged = Counter(name for name, _, _ in lines)
        logged = {name: outcome for name, outcome, _ in lines}
        for one in self.results:
            # An answer can end just as its client leaves.
            agrees = one.request.leaves_after_s or one.outcome == logged.get(one.name)
            if times_logged[one.name] != 1 or not agrees:
                self.fail(f"{one.name}: {one.outcome}, and in the log {logged.get(one.name)}")
        left = [rest for _, outcome, rest in lines if outcome == "cancelled"]
        admitted = sum("queued_s" in rest for rest in left)
        answered = sum("first_token_s" in rest for rest in left)
        print(
            f"Clients left: {len(left) - admitted} before their turn, "
            f"{admitted - answered} in prefill, {answered} in their answer"
        )
        if "Context size has been exceeded" in log:
            self.fail("the engine's pool overflowed")

    def check_growth(self) -> None:
        """The first quarter warms up: code is paged in and the heap meets its busiest moment."""
        count = len(self.samples)
        quarters = [self.samples[count * i // 4 : count * (i + 1) // 4] for i in range(4)]
        print(f"The most in each quarter, of {count} samples at rest:")
        for name, allowed in GROWTH_ALLOWED.items():
            most = [max(sample[name] for sample in quarter) for quarter in quarters]
            print(f"  {name}: {most}")
            if most[3] > most[1] + allowed:
                self.fail(f"{name} grew from {most[1]} to {most[3]}")

    def run(self, seconds: float, seed: int) -> None:
        began, draw = time.monotonic(), random.Random(seed)
        for number, phase in enumerate(itertools.cycle(CYCLE)):
            if time.monotonic() - began > seconds and number >= len(CYCLE):
                break
            self.play(phase, draw)
            self.sample_at_rest()
            spent = cpu_seconds(os.getpid(), descendants=True)
            time.sleep(max(0, began + spent / CORES - time.monotonic()))
            if phase is kill:
                print(f"{time.monotonic() - began:.0f} s: {self.samples[-1]}", flush=True)
        elapsed, metrics = time.monotonic() - began, self.metrics()
        cores = cpu_seconds(os.getpid(), descendants=True) / elapsed
        print(f"{elapsed / 60:.1f} minutes on {cores:.2f} cores")
        print(f"{len(self.results)} requests:", dict(Counter(one.outcome for one in self.results)))
        print(f"Kills: {self.kills}. Pauses: {metrics['pauses_total']:.0f}")
        if metrics["engine_restarts_total"] != self.kills or metrics["engine_ejections_total"]:
            self.fail("an engine that was not killed was restarted or ejected")
        self.check_log()
        self.check_growth()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="one cycle at least")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--log", type=Path, help="where to keep the gateway's log")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        llama = f"llama-server -m {write_model('tiny', folder)} {FLAGS} --port {port}"
        words = [OOMLESS, *f"serve {OPTIONS} --flight-record {folder}/flight -- {llama}".split()]
        with running(words, port, args.log or folder / "log", "/health") as gateway:
            soak = Soak(gateway)
            soak.run(args.minutes * 60, args.seed)
    print(f"Faults: {len(soak.faults)}")
    return 1 if soak.faults else 0


if __name__ == "__main__":
    sys.exit(main())
