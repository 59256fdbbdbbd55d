"""Clients that are slow, unclear or many: each is bounded, and harms no other."""

import json
import select
import socket
from contextlib import ExitStack

import pytest

from harness import CHAT, chat, eventually

POST = f"POST {CHAT} HTTP/1.1\r\nHost: a\r\n".encode()
BODY = b'{"messages":[{"role":"user","content":"a"}],"max_tokens":1}'
LENGTH = b"Content-Length: %d\r\n" % len(BODY)
CHUNKS = b"%x\r\n%s\r\n0\r\n\r\n" % (len(BODY), BODY)


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=60)


def test_ambiguous_framing_is_refused_and_ends_the_connection(guarded):
    server = guarded()
    for rest in [
        LENGTH + b"Transfer-Encoding: chunked\r\n\r\n" + CHUNKS,
        b"Transfer-Encoding: chunked\r\n" + LENGTH + b"\r\n" + CHUNKS,
        LENGTH + b"Content-Length: 0\r\n\r\n" + BODY,
        b"Transfer-Encoding: gzip\r\n\r\n" + BODY,
        b"Transfer-Encoding: gzip, chunked\r\n\r\n" + CHUNKS,
        b"Transfer-Encoding : chunked\r\n\r\n" + CHUNKS,
        b"Content-Length: +59\r\n\r\n" + BODY,
        b"Content-Length: 99999999999999999999999\r\n\r\n" + BODY,
    ]:
        with connect(server) as client:
            client.sendall(POST + rest + b"GET /livez HTTP/1.1\r\nConnection: close\r\n\r\n")
            answer = client.makefile("rb").read()
        assert answer.startswith(b"HTTP/1.1 400") and answer.count(b"HTTP/1.1 200") == 0, rest


def test_pipelined_bodies_of_any_length_arrive_whole_and_a_cut_one_does_not(engine, fronting):
    engine.routes = engine.routes | {CHAT: {}}
    gateway = fronting(engine.url, "--engine generic --kv-tokens 4096")
    sizes = (16_384, 16_385, 100, 300_000, 1 << 20, (1 << 20) + 1, 20_000)
    bodies = [BODY[:-1] + b" " * (size - len(BODY)) + b"}" for size in sizes]
    wire = b"".join(POST + b"Content-Length: %d\r\n\r\n%s" % (len(one), one) for one in bodies)
    with connect(gateway) as client:
        client.sendall(wire[:-1])
        eventually(lambda: gateway.log.count("status=200") == len(bodies) - 1)
    eventually(lambda: "status=499" in gateway.log)
    assert [body for path, body in engine.seen if path == CHAT] == bodies[:-1]


def test_a_flood_of_idle_connections_shuts_nobody_out(guarded):
    server = guarded("-c 32768", "--max-connections 20")
    running = server.post(chat(max_tokens=2000, stream=True))
    next(running.events())
    with ExitStack() as stack:
        flood = [stack.enter_context(connect(server)) for _ in range(200)]
        assert server.post(chat(max_tokens=1)).status == 200
        assert flood[0].recv(1) == b""
    assert list(running.events())[-1] == "[DONE]"


@pytest.mark.slow
def test_slow_senders_leave_room_for_others_and_are_dropped(guarded):
    server = guarded(options="--queue-bytes 1MiB --max-body 256KiB --busy-status 503")
    with ExitStack() as stack:
        senders = [stack.enter_context(connect(server)) for _ in range(10)]
        for sender in senders:
            sender.sendall(POST + b"Content-Length: 200001\r\n\r\n" + b" " * 200_000)
        eventually(lambda: server.log.count("outcome=queue_full") == 8)
        assert server.post(chat(max_tokens=1, padding=" " * 200_000)).status == 200
        statuses = sorted(sender.recv(100).split()[1] for sender in senders)
    assert statuses == [b"408"] * 2 + [b"503"] * 8
    assert server.metric("oomless_body_bytes") == 0


@pytest.mark.slow
def test_a_quick_start_earns_no_time_to_trickle(guarded):
    with connect(guarded()) as sender:
        sender.sendall(POST + b"Content-Length: 1000100\r\n\r\n" + b" " * 1_000_000)
        for _ in range(30):
            if select.select([sender], [], [], 1)[0]:
                break
            sender.sendall(b" ")
        sender.setblocking(False)
        assert sender.recv(100).startswith(b"HTTP/1.1 408")


def test_a_slow_reader_holds_no_reservation_and_loses_nothing(guarded):
    server = guarded("-c 1024")
    body = json.dumps(chat(stream=True, n_probs=30)).encode()
    with socket.socket() as reader:
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        reader.connect(("127.0.0.1", server.port))
        reader.sendall(POST + b"Connection: close\r\nContent-Length: %d\r\n\r\n" % len(body) + body)
        server.wait_for(running=1)
        assert server.post(chat(max_tokens=1)).status == 200
        assert reader.makefile("rb").read().endswith(b"data: [DONE]\n\n\r\n0\r\n\r\n")
