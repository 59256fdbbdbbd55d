"""What the gateway costs, beside nginx on the same upstream: CPU, open streams, and overload.

Both have one thread and a core to themselves, and keep their connections open where they can. Both
log each request to a file through a buffer, or neither logs. Name parts to run only those: generic,
llama-server, memory.
"""

import asyncio
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import count
from pathlib import Path

from live_engine import Engine, running, write_model
from process_cost import cpu_seconds, main_thread_seconds
from workspace import OOMLESS, free_port

ROUNDS, SECONDS = 25, 1
MAX_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
STREAMS = min(10_000, (MAX_FILES - 200) // 200 * 100)  # Each takes two descriptors.
CHAT = "/v1/chat/completions"
GENERIC = "--engine generic --kv-tokens 2000000000 --max-context 1000000 --max-sequences 20000"
LLAMA = "--engine llama.cpp"
LLAMA_FLAGS = "-t 1 -c 16384 -np 4 -kvu --cache-ram 0"
LLAMA_ROUNDS, LLAMA_CLIENTS, LLAMA_CHATS = 7, 4, 10  # So many chats for each client in a round.
CHAT_NUMBERS = count()
REPLY = json.dumps(
    {
        "choices": [{"index": 0, "message": {"content": "word " * 50}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 200, "completion_tokens": 50},
    }
)
NGINX = """
daemon off; master_process off; pid {folder}/{port}.pid; error_log stderr;
events {{ worker_connections 32768; }}
http {{
  client_max_body_size 32m; client_body_buffer_size 1m; keepalive_requests 1000000;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  {upstream}
  server {{ listen 127.0.0.1:{port} backlog=4096; {server} }}
}}
"""
ANSWER = f"access_log off; default_type application/json; location / {{ return 200 '{REPLY}'; }}"
PROXY = """access_log {log}; location / {{ proxy_pass http://engine; proxy_http_version 1.1;
  proxy_set_header Connection ""; proxy_buffering off; proxy_read_timeout 10m; }}"""


@contextmanager
def nginx(folder: Path, server: str, upstream: str = "") -> Iterator[Engine]:
    port = free_port()
    path = folder / f"{port}.conf"
    path.write_text(NGINX.format(folder=folder, port=port, server=server, upstream=upstream))
    with running(["nginx", "-c", str(path)], port, folder / f"{port}.log", "/v1/models") as one:
        yield one


@contextmanager
def proxy(
    name: str, folder: Path, engine: str, options: str = GENERIC, log: str = "on"
) -> Iterator[Engine]:
    if name == "nginx":
        address = engine.removeprefix("http://")
        # llama-server closes connections unannounced, which nginx would answer with 502.
        reuse = "keepalive 256; keepalive_requests 1000000;" if options == GENERIC else ""
        pool = f"upstream engine {{ server {address}; {reuse} }}"
        target = f"{folder}/access.log combined buffer=64k flush=1s" if log == "on" else "off"
        with nginx(folder, PROXY.format(log=target), pool) as one:
            yield one
        return
    port = free_port()
    words = f"serve --listen 127.0.0.1:{port} --upstream {engine} --access-log {log} {options}"
    with running([str(OOMLESS), *words.split()], port, folder / "oomless.log", "/readyz") as one:
        yield one


def body_of(size: int, ending: str = "", **fields: bool) -> bytes:
    text = ('A line of plain words, with a "quote" now and then, as prose has.\n' * size)[:size]
    messages = [{"role": "user", "content": text + ending}]
    chat = {"model": "m", "messages": messages, "max_tokens": 50, "stream": False}
    return json.dumps(chat | fields).encode()


def resident_kb(pid: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def load(server: Engine, folder: Path, size: int, connections: int) -> tuple[int, str]:
    (folder / "body").write_bytes(body_of(size))
    script = f'wrk.method = "POST"; wrk.body = io.open("{folder}/body"):read("*a")'
    (folder / "post.lua").write_text(script)
    words = f"wrk -t1 -c{connections} -d{SECONDS} -s {folder}/post.lua {server.url}{CHAT}"
    report = subprocess.check_output(words.split(), text=True)
    return int(re.findall(r"(\d+) requests in", report)[0]), report


def flood(folder: Path, size: int, server: Engine) -> int:
    requests, report = load(server, folder, size, 32)
    if "Non-2xx" in report:
        sys.exit(report)
    return requests


def converse(stream: bool, server: Engine) -> int:
    """Each prompt is new, so the gateway has it counted. Each answer has all of its 50 tokens."""

    def client(_: int) -> None:
        with closing(HTTPConnection(server.url.removeprefix("http://"), timeout=60)) as connection:
            for _ in range(LLAMA_CHATS):
                body = body_of(1000, str(next(CHAT_NUMBERS)), stream=stream, ignore_eos=True)
                connection.request("POST", CHAT, body)
                reply = connection.getresponse()
                if b'"finish_reason":"length"' not in (text := reply.read()):
                    raise RuntimeError(f"{reply.status}: {text[-500:]!r}")

    with ThreadPoolExecutor(LLAMA_CLIENTS) as clients:
        list(clients.map(client, range(LLAMA_CLIENTS)))
    return LLAMA_CLIENTS * LLAMA_CHATS


@contextmanager
def own_core(proxies: list[Engine], engine: Engine) -> Iterator[None]:
    """The proxies, which never work at once, get one core. The engine and the load get the rest."""
    cores = os.sched_getaffinity(0)
    first = {min(cores)}
    for server in proxies:
        os.sched_setaffinity(server.pid, first)
    for thread in Path(f"/proc/{engine.pid}/task").iterdir():
        os.sched_setaffinity(int(thread.name), cores - first or first)
    os.sched_setaffinity(0, cores - first or first)
    yield
    os.sched_setaffinity(0, cores)


def compare_cpu(
    title: str, peer: Engine, ours: Engine, send: Callable[[Engine], int], rounds: int
) -> float:
    """Returns the gateway's seconds a request."""
    costs: dict[Engine, list[float]] = {peer: [], ours: []}
    for server in [peer, ours] * rounds:
        before = main_thread_seconds(server.pid)
        requests = send(server)
        costs[server].append((main_thread_seconds(server.pid) - before) / requests)
    ratios = [a / b for a, b in zip(costs[ours], costs[peer], strict=True)]
    print(
        f"{title}: {statistics.median(ratios):.2f} times "
        f"nginx's {statistics.median(costs[peer]) * 1e6:.1f} us of CPU a request "
        f"({min(ratios):.2f} to {max(ratios):.2f})"
    )
    return statistics.median(costs[ours])


def compare_generic(folder: Path) -> None:
    for log in ("on", "off"):
        with (
            nginx(folder, ANSWER) as engine,
            proxy("nginx", folder, engine.url, log=log) as peer,
            proxy("oomless", folder, engine.url, log=log) as ours,
            own_core([peer, ours], engine),
        ):
            for size in (1000, 200_000):
                title = f"Generic engine, {size // 1000} KB, logs {log}"
                compare_cpu(title, peer, ours, partial(flood, folder, size), ROUNDS)


def compare_llama_server(folder: Path) -> None:
    port = free_port()
    words = f"llama-server -m {write_model('tiny', folder)} {LLAMA_FLAGS} --port {port}"
    with (
        running(words.split(), port, folder / "engine.log", "/health") as engine,
        proxy("nginx", folder, engine.url, LLAMA) as peer,
        proxy("oomless", folder, engine.url, LLAMA) as ours,
        own_core([peer, ours], engine),
    ):
        for form, stream in (("streamed", True), ("whole", False)):
            title = f"llama-server, 1 KB, 50 tokens {form}, logs on"
            before = cpu_seconds(engine.pid)
            cost = compare_cpu(title, peer, ours, partial(converse, stream), LLAMA_ROUNDS)
            requests = 2 * LLAMA_ROUNDS * LLAMA_CLIENTS * LLAMA_CHATS
            share = cost * requests / (cpu_seconds(engine.pid) - before)
            print(f"  That is {share:.1%} of the engine's CPU, on the tiny model")


async def endless_stream(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    event = b'data: {"choices":[{"index":0,"delta":{"content":"a"}}]}\n\n'
    head = (
        b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
    )
    try:
        if (await reader.readuntil(b"\r\n\r\n")).startswith(b"GET"):
            writer.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\n{}")
        else:
            writer.write(b"%s%x\r\n%s\r\n" % (head, len(event), event))
            await reader.read()
    except (OSError, EOFError):
        pass
    writer.close()


async def serve_streams(port: int) -> None:
    server = await asyncio.start_server(endless_stream, "127.0.0.1", port, backlog=4096)
    await server.serve_forever()


async def kb_a_stream(server: Engine) -> float:
    body = body_of(1000, stream=True)
    head = f"POST {CHAT} HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n\r\n".encode()

    async def open_one() -> asyncio.StreamWriter:
        reader, writer = await asyncio.open_connection("127.0.0.1", int(server.url.split(":")[2]))
        writer.write(head + body)
        await reader.readuntil(b"data: ")
        return writer

    before = resident_kb(server.pid)
    writers = []
    for _ in range(STREAMS // 100):
        writers += await asyncio.gather(*(open_one() for _ in range(100)))
    grown = resident_kb(server.pid) - before
    for writer in writers:
        writer.close()
    return grown * 1.024 / STREAMS


def compare_memory(folder: Path) -> None:
    port = free_port()
    words = [sys.executable, __file__, "--serve", str(port)]
    with running(words, port, folder / "streams.log", "/v1/models") as engine:
        for name in ("nginx", "oomless"):
            with proxy(name, folder, engine.url) as server:
                kb = asyncio.run(kb_a_stream(server))
            print(f"{name}: {kb:.1f} KB for each of {STREAMS} streams")
        small_pool = "--engine generic --kv-tokens 65536 --queue-timeout 1s"
        with proxy("oomless", folder, engine.url, small_pool) as server:
            rounds = [
                (load(server, folder, 20_000, 1000)[0], resident_kb(server.pid)) for _ in range(8)
            ]
        sizes = " ".join(f"{kb / 1024:.1f}" for _, kb in rounds)
        print(f"MiB after each round of overload ({sum(n for n, _ in rounds)} refusals): {sizes}")


def main() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (MAX_FILES, MAX_FILES))
    if sys.argv[1:2] == ["--serve"]:
        asyncio.run(serve_streams(int(sys.argv[2])))
    parts = {
        "generic": compare_generic,
        "llama-server": compare_llama_server,
        "memory": compare_memory,
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
