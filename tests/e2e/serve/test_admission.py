"""The ways in which a correct sum of tokens can still overflow the real engine's pool."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import CHAT, COMPLETIONS, chat, eventually, letters


def all_at_once(server, bodies, path=CHAT):
    replies = [server.post(body, path) for body in bodies]
    return [reply.json() for reply in replies]


def output_tokens(answers):
    return [a["usage"]["completion_tokens"] if "usage" in a else a["error"] for a in answers]


def chat_behind_left_over_cells(server):
    """A chat is given a full slot, and waits there while a document fills the rest of the pool."""
    server.post(chat(4823, max_tokens=1, id_slot=3)).read()
    blocker = server.post(chat(2500, max_tokens=1, id_slot=1))
    pair = [chat(60, max_tokens=8, id_slot=3), chat(4823, max_tokens=8, id_slot=0)]
    answers = output_tokens(all_at_once(server, pair))
    blocker.read()
    return answers


def test_left_over_cells_overflow_the_bare_engine(bare, known_release):
    server = bare("-c 8192 --cache-ram 0")
    assert any(chat_behind_left_over_cells(server) != [8, 8] for _ in range(5))


@pytest.mark.parametrize("flags", ["-c 8192", "-c 8192 --cache-ram 0"])
def test_left_over_cells_are_counted(guarded, flags):
    server = guarded(flags)
    for _ in range(2):
        assert chat_behind_left_over_cells(server) == [8, 8]


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_leaves_in_prefill_harms_no_other(guarded, stream):
    server = guarded("-c 12288")
    bystander = server.post(chat(max_tokens=1500, stream=True))
    events = bystander.events()
    next(events)
    leaver = server.post(chat(9000, max_tokens=1000, stream=stream))
    server.wait_for(running=2)
    follower = server.post(chat(6000, max_tokens=4))
    server.wait_for(running=2, waiting=1)
    leaver.close()
    assert output_tokens([follower.json()]) == [4]
    assert list(events)[-1] == "[DONE]"
    eventually(lambda: "outcome=cancelled" in server.log)


def test_a_whole_answer_stops_when_its_client_leaves(guarded):
    # Beside another stream, the bare engine would run it to its limit.
    server = guarded("-c 32768")
    other = server.post(chat(max_tokens=16000, stream=True))
    next(other.events())
    leaver = server.post(chat(max_tokens=16000))
    server.wait_for(running=2)
    leaver.close()
    server.wait_for(running=1)
    server.wait_for_busy_slots(1)
    eventually(lambda: "outcome=cancelled" in server.log)
    other.close()


@pytest.mark.parametrize(
    "fields",
    [
        {"max_tokens": 5, "n_predict": 900},
        {"max_tokens": 5, "max_completion_tokens": 900},
        {"max_completion_tokens": 5, "n_predict": 900},
    ],
)
def test_fields_that_override_max_tokens_are_charged(guarded, fields):
    server = guarded("-c 2048")
    answers = all_at_once(server, [chat(100, **fields) for _ in range(4)])
    assert output_tokens(answers) == [900] * 4
    eventually(lambda: server.log.count("reserved_tokens=1000") == 4)


@pytest.mark.parametrize("fields", [{}, {"max_tokens": -1}, {"max_tokens": 10**12}])
def test_requests_without_a_real_limit_end_at_the_window(guarded, fields):
    answers = all_at_once(guarded("-c 1024"), [chat(400, **fields) for _ in range(3)])
    assert [a["choices"][0]["finish_reason"] for a in answers] == ["length"] * 3
    assert all(1023 <= a["usage"]["total_tokens"] <= 1024 for a in answers)


def test_several_choices_share_the_pool(guarded):
    server = guarded("-c 2048")
    for n in (2, 4, 3, 4):
        assert len(server.post(chat(1523, n=n, max_tokens=20)).json()["choices"]) == n
    answers = all_at_once(server, [chat(200, n=3, max_tokens=500) for _ in range(2)])
    assert [len(answer["choices"]) for answer in answers] == [3, 3]
    assert len(server.post(chat(200, n=4)).json()["choices"]) == 4
    assert server.post(chat(200, n=4, max_tokens=600)).error() == (400, "context_length_exceeded")
    assert server.post(chat(n=5, max_tokens=1)).error() == (400, "invalid_request")


def test_a_list_of_prompts_that_overflows_the_pool_together(guarded):
    body = {"prompt": [letters(1500) for _ in range(3)], "max_tokens": 4, "ignore_eos": True}
    choices = guarded("-c 2048").post(body, COMPLETIONS).json()["choices"]
    assert [(c["index"], c["finish_reason"]) for c in choices] == [(i, "length") for i in range(3)]


def test_routes_that_are_not_priced_still_take_their_turn(guarded):
    bodies = [{"prompt": letters(1500), "n_predict": 4, "ignore_eos": True} for _ in range(3)]
    answers = all_at_once(guarded("-c 2048"), bodies, "/completion")
    assert [answer.get("tokens_predicted") for answer in answers] == [4] * 3


def test_a_conversation_keeps_its_cached_prompt(guarded):
    server = guarded()
    first, other = chat(1500, max_tokens=2), chat(1500, max_tokens=2)
    cached = [server.post(body).json()["timings"]["cache_n"] for body in (first, other, first)]
    assert cached[2] > 1400


@pytest.mark.parametrize("flags", ["-c 2048", "-c 2048 -np 6 -kvu -cram 0", "-c 2048 -b 64 -nocb"])
def test_mixed_traffic_with_cancellations_never_fails(guarded, flags):
    server = guarded(flags)

    def user(seed):
        draw = random.Random(seed)
        for _ in range(12):
            n = draw.choice([1, 1, 1, 2, 3])
            size = draw.choice([30, 200, 700, 1200, 1800])
            body = chat(size, draw.randrange(6), n=n, max_tokens=draw.randint(1, 60), stream=True)
            reply = server.post(body)
            if draw.random() < 0.8:
                assert reply.status == 200, reply.read()
                assert list(reply.events())[-1] == "[DONE]"
            elif draw.random() < 0.5:
                assert "error" not in next(reply.events())
            reply.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(user, range(6)))
    server.wait_for(running=0)
    assert "Context size has been exceeded" not in server.log
