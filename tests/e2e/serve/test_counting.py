"""What a request reserves for its prompt, against what llama-server then says that it took."""

import os
import re
from pathlib import Path

import pytest

from conversations import (
    CHAT,
    MESSAGES,
    ROUTES,
    Turn,
    compact,
    conversation,
    request_for,
)
from harness import COMPLETIONS, chat, eventually, letters

# Random text does not always parse as what a template expects of an answer.
ROOMY = "-c 32768 -np 1 --skip-chat-parsing"
BROKEN_BOUND = "above its bound"

# It has a long default system prompt, expands tools and their arguments, quotes their results, and
# drops the reasoning of earlier turns.
AGENT_TEMPLATE = """
{%- set last = namespace(user=0) %}
{%- for m in messages %}{% if m.role == 'user' %}{% set last.user = loop.index0 %}{% endif %}
{%- endfor %}
{%- if messages[0].role != 'system' %}{{ 'Be brief and be kind. ' * 10 }}{% endif %}
{%- for tool in tools or [] %}{{ tool | tojson(indent=8) }}{% endfor %}
{%- for m in messages %}<|im_start|>A-message-from-the-{{ m.role }}-follows-on-the-next-line
{% if m.reasoning_content and loop.index0 > last.user %}<think>{{ m.reasoning_content }}</think>
{%- endif %}
{%- if m.role == 'tool' %}{{ m.content | tojson }}{% else %}{{ m.content }}{% endif %}
{%- for call in m.tool_calls or [] %}<call name="{{ call.function.name }}">
{%- for name, value in call.function.arguments.items() %}
<an-argument-of-the-call name="{{ name }}">{{ value | tojson(indent=4) }}</an-argument-of-the-call>
{%- endfor %}</call>{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>A-message-from-the-assistant-follows-on-the-next-line
{% endif %}"""


def template_flag(folder, template):
    (folder / "template.jinja").write_text(template)
    return f"--chat-template-file {folder / 'template.jinja'}"


def logged(server, request_id):
    pattern = f"request={request_id} .*"
    line = eventually(lambda: re.search(pattern, server.log))[0]
    return dict(field.split("=") for field in line.split())


def send(server, body, route=CHAT):
    """Returns a request's id, once it has been answered."""
    request_id = letters(12)
    reply = server.post(compact(body).encode(), route, {"X-Request-Id": request_id})
    reply.read()
    return request_id


def slack_of(server, request_id):
    """What a request for one token has reserved in vain."""
    record = logged(server, request_id)
    assert record["status"] == "200", record
    return int(record["reserved_tokens"]) - 1 - int(record["prompt_tokens"])


def slacks(server, bodies, route=CHAT):
    ids = [send(server, body, route) for body in bodies]
    return [slack_of(server, request_id) for request_id in ids]


def agent_turns(route, count, history=2000):
    turns = [Turn("", letters(50), [], letters(100)) for _ in range(count)]
    system, task = letters(history), letters(20)
    return [request_for(route, system, task, turns[:n], has_tools=True) for n in range(count)]


def test_only_an_agents_first_turn_is_counted(guarded):
    server = guarded("-c 32768")
    for route in (CHAT, MESSAGES):
        streams = [body | {"stream": True} for body in agent_turns(route, 8, history=1100)]
        first, *later = slacks(server, streams, route)
        assert first == 0
        # Each turn builds on the size that the engine reported for the last, so none is looser.
        assert 0 < min(later) == max(later) < 400, (route, later)


def test_no_bound_is_below_the_prompt(guarded, tmp_path):
    server = guarded(f"{ROOMY} {template_flag(tmp_path, AGENT_TEMPLATE)}")
    for seed, route in enumerate((CHAT, MESSAGES) * 3):
        found = slacks(server, conversation(route, seed, 5), route)
        assert min(found) >= 0 and max(found) > 0, (seed, found)
    plain = [{"prompt": text, "max_tokens": 1} for text in ("a", " " * 99, "é中😀" * 9, "<s>a" * 9)]
    assert min(slacks(server, plain, COMPLETIONS)) > 0
    assert BROKEN_BOUND not in server.log


def other_templates():
    folder = os.environ.get("OOMLESS_CHAT_TEMPLATES")
    return sorted(Path(folder).glob("*.jinja")) if folder else []


if other_templates():

    @pytest.mark.parametrize("template", other_templates(), ids=lambda path: path.stem)
    def test_no_bound_is_below_the_prompt_with_a_published_template(guarded, template):
        server = guarded(f"{ROOMY} --chat-template-file {template}")
        ids = [
            send(server, body, route)
            for seed, route in enumerate(ROUTES * 2, 2)
            for body in conversation(route, seed + seed // 5, 5)
        ]
        # A template may refuse a conversation, and the engine a cut tool call.
        answered = [one for one in ids if "prompt_tokens" in logged(server, one)]
        found = [
            slack_of(server, one) for one in answered if logged(server, one)["status"] == "200"
        ]
        print(f"{len(found)} answered, {sum(map(bool, found))} by a bound, slack {sorted(found)}")
        assert found and min(found) >= 0 and BROKEN_BOUND not in server.log


@pytest.mark.parametrize(
    "each_message",
    [
        "{{ m.content }}{{ m.content }}",
        "{{ m.content | replace('<', '&lt;') }}",
        "{% if messages | length > 4 or loop.last %}{{ m.content }}{% endif %}",
    ],
    ids=["repeats", "escapes", "brings back"],
)
def test_a_template_that_enlarges_text_is_always_counted(guarded, tmp_path, each_message):
    template = f"{{% for m in messages %}}{each_message}{{% endfor %}}"
    server = guarded(f"{ROOMY} {template_flag(tmp_path, template)}")
    assert slacks(server, agent_turns(CHAT, 3, history=20)) == [0, 0, 0]


def test_a_bound_that_fails_is_the_last(guarded, tmp_path):
    template = "{% for m in messages %}{{ m.content | replace('!', '!' * 500) }}{% endfor %}"
    server = guarded(f"{ROOMY} {template_flag(tmp_path, template)}")
    chats = [{"messages": [{"role": "user", "content": c}], "max_tokens": 1} for c in "a!b"]
    before, _, after = slacks(server, chats)
    assert before > 0 and after == 0 and BROKEN_BOUND in server.log


def test_whatever_changes_the_earlier_part_is_counted_again(guarded):
    server = guarded(ROOMY)
    first, second = agent_turns(CHAT, 2, history=600)
    edited = [{"role": "system", "content": letters(600)}, *second["messages"][1:]]
    reminded = [*second["messages"], {"role": "system", "content": "a"}]
    changed = [
        second | {"tools": second["tools"] * 2},
        second | {"chat_template_kwargs": {"a": 1}},
        second | {"messages": edited},
        second | {"messages": reminded},
    ]
    *counted, bounded = slacks(server, [first, *changed, second | {"temperature": 0.5}])
    assert counted == [0] * 5 and bounded > 0


def test_a_moved_cache_marker_is_the_same_conversation(guarded):
    server = guarded(ROOMY)
    block = {"type": "text", "text": letters(900)}
    marked = [{"role": "user", "content": [block | {"cache_control": {"type": "ephemeral"}}]}]
    later = [
        {"role": "user", "content": [block]},
        {"role": "assistant", "content": "a"},
        {"role": "user", "content": "b"},
    ]
    bodies = [{"messages": messages, "max_tokens": 1} for messages in (marked, later)]
    first, second = slacks(server, bodies, MESSAGES)
    assert first == 0 and 0 < second < 400


@pytest.mark.parametrize("options", ["", "--max-context 900"])
def test_a_bound_neither_refuses_nor_shortens_an_answer(guarded, options):
    window = 900 if options else 1024
    server = guarded("-c 1024 -np 2 -kvu", options)
    for prompt in (30, window - 10):
        body = chat(prompt)
        send(server, body | {"max_tokens": 1})
        usage = server.post(body).json()["usage"]
        assert (usage["prompt_tokens"], usage["total_tokens"]) == (prompt, window)


def test_counting_survives_a_connection_that_the_engine_has_closed(engine, fronting):
    """The scripted engine closes each connection without saying so."""
    engine.routes = engine.routes | {CHAT: {"choices": []}}
    server = fronting(engine.url)
    for _ in range(2):
        assert server.post(chat(max_tokens=1, logprobs=True)).json() == {"choices": []}
