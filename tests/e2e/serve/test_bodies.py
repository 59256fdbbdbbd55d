"""What request bodies take of the engine's host RAM."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from costly_bodies import KINDS, largest_accepted, post, text
from guest import KERNEL, run_in_guest
from harness import HELLO, chat, eventually, plan
from live_engine import Engine
from scripted_engine import DONE, event
from tiny_vision import write_projector
from workspace import OOMLESS

FLAGS = "-c 2048 --cache-ram 0"
RESERVED, WAITING = "oomless_body_memory_reserved_bytes", "oomless_body_memory_waiting"


def peak_bytes(pid):
    return Engine(pid, "", None).peak_mib() * 2**20


def padded(size, **fields):
    return chat(**fields) | {"unknown": text(size)}


NEVER_RUN = [
    ("chat text", 2_000_000, 400, "maximum context length is 2048 tokens"),
    ("responses text", 200_000, 400, "maximum context length is 2048 tokens"),
    ("messages text", 200_000, 400, "prompt is too long"),
    ("tiny messages", 5001, 400, "maximum context length is 2048 tokens"),
    ("token ids", 200_000, 400, "maximum context length is 2048 tokens"),
    ("tokenize", 200_000, 413, "mostly for its text"),
    ("count_tokens", 200_000, 413, "mostly for its text"),
    ("tools", 1000, 413, "mostly for its tools, schema or grammar"),
    ("stop strings", 50_000, 413, "mostly for its stop strings"),
    ("penalty window", 1_000_000, 413, "mostly for its sampler settings"),
]


def test_a_body_that_can_never_run_is_refused_with_its_cause_and_not_sent(guarded):
    server = guarded(FLAGS)
    before = peak_bytes(server.engine_pid)
    for name, scale, status, words in NEVER_RUN:
        found, reply = post(server.port, KINDS[name].path, KINDS[name].body(scale))
        error = json.loads(reply)["error"]
        assert found == status and words in error["message"], name
        assert error["code"] == {400: "context_length_exceeded", 413: "request_too_large"}[status]
        assert status == 400 or "--body-memory" in error["message"]
    assert peak_bytes(server.engine_pid) < before + 2**20


@pytest.mark.optimized
def test_the_largest_bodies_of_every_kind_stay_within_the_plan(guarded, tiny):
    server = guarded(FLAGS, env={"VK_ICD_FILENAMES": os.devnull})  # The plan counts no driver.
    before = peak_bytes(server.engine_pid)
    for name, kind in KINDS.items():
        if not kind.flags and name != "tiny messages":  # The engine takes seconds for each.
            body = kind.body(largest_accepted(server.port, kind, kind.huge // 30))
            with ThreadPoolExecutor(4) as clients:
                sent = [clients.submit(post, server.port, kind.path, body) for _ in range(4)]
            assert {reply.result()[0] for reply in sent} <= {200, 400, 500, 501}
    planned = plan("--gpus 0", tiny, FLAGS)["devices"][0]["peak_bytes"]
    assert before + 2**22 < peak_bytes(server.engine_pid) < planned
    assert server.metric(RESERVED) == 0


def test_a_small_file_of_a_huge_image_is_not_decoded(guarded, tmp_path):
    server = guarded(f"{FLAGS} --mmproj {write_projector(tmp_path / 'projector.gguf')}")
    kind = KINDS["image pixels"]
    status, reply = post(server.port, kind.path, kind.body(80_000_000))
    assert status == 413 and b"mostly for its images" in reply
    assert post(server.port, kind.path, kind.body(10_000))[0] == 200


def test_a_large_body_waits_for_its_share_and_a_small_one_does_not(guarded):
    server = guarded("-c 131072 -np 4", "--body-memory 16MiB")
    running = server.post(padded(800_000, stream=True, max_tokens=30_000))
    next(running.events())
    late = server.post(padded(800_000, max_tokens=1), headers={"X-Deadline-Ms": "200"})
    assert late.error() == (429, "queue_timeout")
    waiting = server.post({"content": text(50_000)}, "/tokenize")
    eventually(lambda: server.metric(WAITING) == 1)
    assert server.post(chat(max_tokens=1)).status == 200
    assert not waiting.has_started()
    running.close()
    assert len(waiting.json()["tokens"]) > 10_000
    eventually(lambda: server.metric(RESERVED) == 0)


def test_a_request_in_the_queue_holds_no_share(guarded):
    server = guarded("-c 32768", "--body-memory 16MiB --max-sequences 1")
    running = server.post(chat(stream=True, max_tokens=30_000))
    next(running.events())
    queued = [server.post(padded(400_000, max_tokens=1)) for _ in range(5)]
    server.wait_for(running=1, waiting=5)
    running.close()
    assert [reply.status for reply in queued] == [200] * 5


def test_a_client_that_leaves_is_charged_until_the_engine_is_done(guarded):
    server = guarded(FLAGS, "--body-memory 64MiB")
    os.kill(server.engine_pid, signal.SIGSTOP)
    try:
        left = [
            server.post({"content": text(100_000)}, "/tokenize"),
            server.post(padded(1_000_000)),
        ]
        eventually(lambda: server.metric(RESERVED) > 20 * 2**20)
        for reply in left:
            reply.close()
        eventually(lambda: '"cancelled"' in server.get("/metrics").read().decode())
        assert server.metric(RESERVED) > 20 * 2**20
    finally:
        os.kill(server.engine_pid, signal.SIGCONT)
    eventually(lambda: server.metric(RESERVED) == 0)


def test_assumed_costs_refuse_a_body_only_under_a_given_limit(engine, fronting):
    body = json.dumps({"messages": HELLO, "unknown": "a" * 20_000_000})
    options = "--engine generic --kv-tokens 1000"
    engine.script = [event({"content": "a"}, "stop"), DONE, b""]
    assert fronting(engine.url, options).post(body).status == 200
    limited = fronting(engine.url, f"{options} --body-memory 100MiB")
    assert limited.post(body).error() == (413, "request_too_large")


IN_GUEST = """
ENGINE="llama-server -m tiny.gguf -t 1 -c 2048 --cache-ram 0 --no-warmup --port 8080"
post() {
  wget -S -O /dev/null --header "Content-Type: application/json" --post-file $1.json \
    http://127.0.0.1:8080$2 2>&1 | grep -m1 -o "HTTP/1.1 ..." >>statuses
}
start() { box $1 128M; inside "$@" >$1.log 2>&1 & soon "wget -qO- http://127.0.0.1:8080/health"; }

start bare $ENGINE
post huge /v1/responses
soon "grep 'oom_kill 1' /sys/fs/cgroup/bare/memory.events"
cp /sys/fs/cgroup/bare/memory.events bare.events; : >statuses

start guarded oomless serve -- $ENGINE
post huge /v1/responses; post huge /tokenize; post values /v1/chat/completions
for i in $(seq 16); do post large /v1/chat/completions & sent="$sent $!"; done; wait $sent
cp /sys/fs/cgroup/guarded/memory.events guarded.events

# Near memory.high, and far below memory.max.
echo 1 >/sys/fs/cgroup/guarded/cgroup.kill
box high 512M; echo 100M >/sys/fs/cgroup/high/memory.high
inside high oomless serve --listen 127.0.0.1:8081 -- $ENGINE >high.log 2>&1 &
soon "wget -qO- http://127.0.0.1:8081/health"
held=$(awk '/^anon /{print $2}' /sys/fs/cgroup/high/memory.stat)
inside high sh -c "head -c $((96 * 1048576 - held)) /dev/zero >/dev/shm/filling"
soon "grep 'admitting nothing new' high.log"
for file in statuses *.events *.log; do keep $file; done
"""


@pytest.mark.slow
@pytest.mark.skipif(not KERNEL, reason="there is no kernel for a guest")
def test_under_a_real_limit_a_body_kills_only_the_bare_engine(tiny, tmp_path):
    bodies = {
        "huge": KINDS["responses text"].body(10_000_000),
        "values": KINDS["tiny messages"].body(60_001),
        "large": KINDS["unknown text"].body(1_000_000),
    }
    for name, body in bodies.items():
        (tmp_path / f"{name}.json").write_bytes(body)
    files = [tiny, *tmp_path.glob("*.json")]
    kept = run_in_guest(IN_GUEST, [OOMLESS, "llama-server"], files, tmp_path)
    assert "oom_kill 1\n" in kept["bare.events"].read_text()
    assert "oom_kill 0\n" in kept["guarded.events"].read_text()
    assert kept["statuses"].read_text().split()[1::2] == ["400", "413", "400", *["200"] * 16]
    assert "of 100 MiB of host RAM is in use" in kept["high.log"].read_text()
