"""Chats with no output limit: they share the pool, are paused, and go on."""

import http.client
import json
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agent_model import write_agent_model
from harness import CHAT, COMPLETIONS, chat, letters

STREAMED = {"stream": True, "stream_options": {"include_usage": True}}
PAUSES = "oomless_pauses_total"
THINKING_TEMPLATE = """
{%- for m in messages %}<|im_start|>{{ m.role }}
{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}
{{- m.content }}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
<think>{% if enable_thinking is false %}</think>{% endif %}{% endif %}"""


class Heard:
    """One streamed answer, as its client had it."""

    def __init__(self, server, body):
        reply = server.post(body | STREAMED)
        assert reply.status == 200
        timed = [(time.monotonic(), event) for event in reply.events()]
        assert timed.pop()[1] == "[DONE]"
        self.began, self.ended = timed[0][0], timed[-1][0]
        self.events = [event for _, event in timed]
        self.comments = reply.comments
        self.choices = [choice for event in self.events for choice in event["choices"]]
        self.usage = self.events[-1]["usage"]
        self.text = "".join(c["delta"].get("content") or "" for c in self.choices)


def at_once(work, bodies):
    with ThreadPoolExecutor(len(bodies)) as pool:
        return list(pool.map(work, bodies))


@pytest.mark.slow
@pytest.mark.parametrize("is_wrapped", [True, False], ids=["wrapped", "upstream"])
def test_four_uncapped_chats_all_start_and_each_reaches_its_window(
    guarded, bare, fronting, is_wrapped
):
    server = guarded("-c 2048") if is_wrapped else fronting(bare("-c 2048").url)
    answers = at_once(lambda body: Heard(server, body), [chat(100) for _ in range(4)])
    assert max(a.began for a in answers) < min(a.ended for a in answers)
    assert server.metric(PAUSES) > 0 and any(a.comments for a in answers)
    for answer in answers:
        assert [c["finish_reason"] for c in answer.choices if c["finish_reason"]] == ["length"]
        assert sum("role" in c["delta"] for c in answer.choices) == 1
        assert len({event["id"] for event in answer.events}) == 1
        assert answer.usage["prompt_tokens"] == 100
        assert answer.usage["total_tokens"] == 100 + answer.usage["completion_tokens"] == 2048
    server.wait_for(running=0)
    assert server.metric("oomless_kv_reserved_tokens") == 0


def test_a_limit_holds_over_pauses_in_whole_replies(guarded):
    server = guarded("-c 1024 --ignore-eos")
    asked = [(CHAT, chat(100, ignore_eos=None)), (COMPLETIONS, {"prompt": letters(99)})]
    answers = at_once(lambda a: server.post(a[1] | {"max_tokens": 700}, a[0]).json(), asked)
    assert server.metric(PAUSES) > 0
    for answer in answers:
        assert answer["usage"]["completion_tokens"] == 700
        assert answer["choices"][0]["finish_reason"] == "length"


def test_a_thought_is_continued_as_a_thought(guarded, tmp_path):
    (tmp_path / "think.jinja").write_text(THINKING_TEMPLATE)
    server = guarded(f"-c 768 --chat-template-file {tmp_path / 'think.jinja'}")
    answers = at_once(lambda body: Heard(server, body), [chat(60), chat(60)])
    assert server.metric(PAUSES) > 0
    for answer in answers:
        thought = "".join(c["delta"].get("reasoning_content") or "" for c in answer.choices)
        assert len(thought) > 600 and not answer.text


@pytest.mark.parametrize(
    ("options", "prefill"),
    [("--no-pause", []), ("", [{"role": "assistant", "content": "A"}])],
    ids=["no-pause", "prefill"],
)
def test_what_is_not_paused_reserves_in_full(guarded, options, prefill):
    server = guarded("-c 32768", options)
    body = chat(stream=True)
    body["messages"] += prefill
    first, second = (server.post(body) for _ in range(2))
    server.wait_for(running=1, waiting=1)
    assert server.metric("oomless_kv_reserved_tokens") == 32768
    first.close()
    second.close()


def test_a_whole_reply_that_outgrows_its_lease_is_begun_again(guarded):
    server = guarded("-c 2048")
    body = chat(100, grammar='root ::= "[" [a-z]{600} "]"', ignore_eos=False)
    for answer in at_once(lambda b: server.post(b).json(), [body] * 3):
        text = answer["choices"][0]["message"]["content"]
        assert (text[0], len(text), text[-1]) == ("[", 602, "]")
        assert answer["choices"][0]["finish_reason"] == "stop"


@pytest.fixture
def unrepeatable(bare, fronting, tmp_path):
    """A gateway whose engine never writes the same answer twice, as may happen on a GPU."""
    engine = bare("-c 1024 --top-k 20", model=write_agent_model(tmp_path))

    class Reseeding(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if b'"seed"' in body:
                body = json.dumps(json.loads(body) | {"seed": random.getrandbits(31)})
            with closing(http.client.HTTPConnection("127.0.0.1", engine.port)) as connection:
                connection.request(self.command, self.path, body)
                reply = connection.getresponse()
                self.send_response(reply.status)
                self.send_header("Content-Type", reply.getheader("Content-Type"))
                self.end_headers()
                with suppress(OSError):
                    self.wfile.writelines(reply)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Reseeding) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        yield fronting(f"http://127.0.0.1:{proxy.server_port}")
        proxy.shutdown()


def test_a_replay_that_differs_is_resumed_or_else_fails_clearly(unrepeatable):
    seeded = Heard(unrepeatable, chat(max_tokens=700, ignore_eos=None) | {"seed": 1})
    assert len(seeded.text) == seeded.usage["completion_tokens"] == 700

    schema = {"type": "string", "minLength": 700, "maxLength": 700}
    answer = Heard(unrepeatable, chat(ignore_eos=None, json_schema=schema) | {"seed": 1})
    assert len(json.loads(answer.text)) == 700

    grammar = {"grammar": 'root ::= "[" [a-z]{700} "]"', "stream": True}
    *events, last = unrepeatable.post(chat(ignore_eos=None) | grammar).events()
    assert last["error"]["code"] == "answer_interrupted"
    text = "".join(event["choices"][0]["delta"]["content"] or "" for event in events)
    assert re.fullmatch(r"\[[a-z]{400,699}", text)
    unrepeatable.wait_for(running=0)


@pytest.mark.slow
def test_a_real_answer_has_nothing_lost_or_repeated_at_its_seams(bare, guarded, real_model):
    ask = "List the numbers from 1 to 100, separated by commas."  # No two tokens nearly tie.
    messages = [{"role": "system", "content": "Help."}, {"role": "user", "content": ask}]
    body = {"messages": messages, "temperature": 0, "max_tokens": 260}
    whole = Heard(bare("-c 512", model=real_model), body)
    server = guarded("-c 512", model=real_model)
    answers = at_once(lambda b: Heard(server, b), [body] * 2)
    assert server.metric(PAUSES) > 0
    for answer in answers:
        assert answer.text == whole.text
        assert answer.usage["completion_tokens"] == whole.usage["completion_tokens"]
