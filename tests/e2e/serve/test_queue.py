"""Waiting, and the bounds on it."""

import re
import time

from harness import CHAT, chat, eventually


def test_nothing_is_sent_before_admission_and_a_queued_client_can_leave(guarded):
    server = guarded("-c 32768")
    holder = server.hold_pool()
    stayer, leaver = (server.post(chat(max_tokens=3, stream=True)) for _ in range(2))
    server.wait_for(running=1, waiting=2)
    assert not stayer.has_started()
    leaver.close()
    server.wait_for(running=1, waiting=1)
    holder.close()
    assert list(stayer.events())[-1] == "[DONE]"


def test_the_queue_is_bounded_in_time(guarded):
    server = guarded("-c 32768", "--queue-timeout 300ms")
    holder = server.hold_pool()
    reply = server.post(chat(max_tokens=3))
    assert reply.error() == (429, "queue_timeout")
    assert 1 <= int(reply.response.headers["Retry-After"]) <= 60
    holder.close()


def test_the_queue_is_bounded_in_bytes(guarded):
    server = guarded("-c 32768", "--queue-bytes 100KiB --max-body 64KiB")
    holder = server.hold_pool()
    body = chat(max_tokens=3, padding="x" * 60_000)
    first = server.post(body)
    server.wait_for(running=1, waiting=1)
    assert server.post(body).error() == (429, "queue_full")
    holder.close()
    assert first.status == 200
    eventually(lambda: server.metric("oomless_body_bytes") == 0)


def test_a_short_request_passes_a_long_one(guarded):
    server = guarded("-c 32768")
    running = server.post(chat(max_tokens=30000, stream=True))
    next(running.events())
    long = server.post(chat(4000, max_tokens=1))
    server.wait_for(running=1, waiting=1)
    assert server.post(chat(max_tokens=3)).status == 200
    assert not long.has_started()
    running.close()
    assert long.status == 200


HELD_MS = 50


def order_of_service(server, headers):
    """Queues one request for each set of headers behind a full pool, and then lets them go."""
    holder = server.hold_pool()
    began, replies = time.monotonic(), []
    for i, given in enumerate(headers):
        replies.append(server.post(chat(max_tokens=20), CHAT, given | {"X-Request-Id": f"n{i}"}))
        server.wait_for(running=1, waiting=i + 1)
    time.sleep(HELD_MS / 1000)
    holder.close()
    assert [reply.status for reply in replies] == [200] * len(headers)
    elapsed_ms = (time.monotonic() - began) * 1000
    for reply in replies:
        assert HELD_MS <= int(reply.response.headers["X-Queue-Wait-Ms"]) <= elapsed_ms
    eventually(lambda: server.log.count("request=n") == len(headers))
    return [int(i) for i in re.findall(r"request=n(\d+)", server.log)]


def test_the_higher_priority_goes_first(guarded):
    server = guarded("-c 32768", "--max-sequences 1 --priority-header Urgency")
    assert order_of_service(server, [{"Urgency": "-1"}, {}, {"Urgency": "5"}, {}]) == [2, 1, 3, 0]
    assert server.post(chat(), CHAT, {"Urgency": "high"}).error() == (400, "invalid_request")


def test_a_tenant_does_not_wait_out_anothers_flood(guarded):
    server = guarded("-c 32768", "--max-sequences 1")
    assert order_of_service(server, [{"X-Tenant-Id": t} for t in "aaaab"]) == [0, 4, 1, 2, 3]


def test_a_deadline_bounds_the_wait(guarded):
    server = guarded("-c 32768")
    holder = server.hold_pool()
    for headers in ({"X-Deadline-Ms": "50"}, {"X-Stainless-Read-Timeout": "0.05"}):
        error = server.post(chat(max_tokens=3), CHAT, headers).json()["error"]
        assert error["code"] == "queue_timeout" and "50ms" in error["message"].replace(" ", "")
    holder.close()
