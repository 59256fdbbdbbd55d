"""Waiting, and the bounds on it."""

from harness import chat, eventually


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
