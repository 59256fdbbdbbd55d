"""What a request reserves for its prompt, against what llama-server then says that it took."""

import base64
import os
import re
from pathlib import Path

import pytest

from conversations import (
    CHAT,
    MESSAGES,
    RESPONSES,
    ROUTES,
    Turn,
    compact,
    conversation,
    request_for,
)
from harness import COMPLETIONS, chat, eventually, letters
from hollow_gguf import write_gguf
from live_engine import geometry_of
from tiny_vision import grey_png, write_projector

# Random text does not always parse as what a template expects of an answer.
ROOMY = "-c 32768 -np 1 --skip-chat-parsing"
BROKEN_BOUND = "above its bound"
REFUSED_PROBE = "send_error"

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
    for route in ROUTES:
        streams = [body | {"stream": True} for body in agent_turns(route, 8, history=1100)]
        first, *later = slacks(server, streams, route)
        assert first == 0
        # Each turn builds on the size that the engine reported for the last, so none is looser.
        assert 0 < min(later) == max(later) < 400, (route, later)


def test_no_bound_is_below_the_prompt(guarded, tmp_path):
    server = guarded(f"{ROOMY} {template_flag(tmp_path, AGENT_TEMPLATE)}")
    for seed, route in enumerate(sorted(ROUTES * 2)):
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
        "{% if tools and m == messages[-1] %}{{ tools | tojson }}{% endif %}{{ m.content }}",
    ],
    ids=["repeats", "escapes", "brings back", "lists tools again"],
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


def test_a_responses_request_is_counted_exactly(guarded, tmp_path):
    server = guarded(f"{ROOMY} {template_flag(tmp_path, AGENT_TEMPLATE)}")
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": '{"a":1}'}
    parts = [{"type": "input_text", "text": text} for text in ("b", "c")]
    said = {"type": "message", "role": "assistant", "content": "d"}
    odd = [
        {"input": "a", "instructions": None},
        {"input": [{"role": "developer", "content": "a"}, {"role": "user", "content": parts}]},
        {"input": [{"role": "user", "content": "a"}, said, said]},
        {
            "input": [
                {"role": "user", "content": "a"},
                *(call, said, call),
                {"type": "function_call_output", "call_id": "c", "output": parts},
            ],
            "tools": [{"type": "function", "name": "f", "strict": False, "parameters": {}}],
        },
    ]
    bodies = [*odd, *(list(conversation(RESPONSES, seed, 4))[-1] for seed in range(4))]
    # A member that is not known rules out a bound.
    counted = [body | {"max_output_tokens": 1, "unknown": n} for n, body in enumerate(bodies)]
    assert slacks(server, counted, RESPONSES) == [0] * len(bodies)
    too_long = server.post({"input": letters(33_000)}, RESPONSES)
    assert too_long.error() == (400, "context_length_exceeded")


def test_a_responses_stream_has_the_engines_own_events(bare, fronting):
    engine = bare()
    body = {"input": letters(3000), "max_output_tokens": 3, "stream": True, "ignore_eos": True}
    theirs, ours = (
        [event["type"] for event in server.post(body, RESPONSES).events()]
        for server in (engine, fronting(engine.url))
    )
    assert ours == theirs and ours[-1] == "response.completed"


def test_a_responses_request_may_outlast_the_engines_default_limit(guarded):
    server = guarded("-c 2048 -n 5", "--no-pause")
    record = logged(server, send(server, {"input": "a", "max_tokens": 300}, RESPONSES))
    assert record["output_tokens"] == "300"
    assert int(record["reserved_tokens"]) >= int(record["prompt_tokens"]) + 300


def test_infill_reserves_little_more_than_its_prompt(guarded, tmp_path):
    geometry = geometry_of("tiny")
    for token, name in enumerate(("pre", "suf", "mid")):
        geometry["metadata"][f"tokenizer.ggml.fim_{name}_token_id"] = token + 1
    write_gguf(geometry, tmp_path / "coder.gguf", 0)
    server = guarded("-c 4096 -b 512", model=tmp_path / "coder.gguf")
    code = {"input_prefix": "<s>" * 20, "input_suffix": ["b", 300], "prompt": "c", "n_predict": 1}
    files = [{"filename": "a.py", "text": letters(200)}, {"text": letters(200)}]
    bodies = [code, code | {"input_extra": files}, code | {"stream": True}]
    assert all(0 <= slack < 50 for slack in slacks(server, bodies, "/infill"))
    # The engine trims what does not fit, so it is not refused.
    assert slacks(server, [code | {"input_prefix": letters(9000)}], "/infill")[0] >= 0


@pytest.fixture
def seeing(guarded, tmp_path):
    projector = write_projector(tmp_path / "projector.gguf")
    return lambda flags, options="": guarded(f"{flags} --mmproj {projector}", options)


def showing(route, *images):
    """A request for one token."""
    urls = [f"data:image/png;base64,{image}" for image in images]
    parts = {
        CHAT: [{"type": "image_url", "image_url": {"url": url}} for url in urls],
        RESPONSES: [{"type": "input_image", "image_url": url} for url in urls],
        MESSAGES: [{"type": "image", "source": {"type": "base64", "data": i}} for i in images],
    }[route]
    history = [{"role": "user", "content": parts}]
    if route == RESPONSES:
        return {"input": history, "max_output_tokens": 1}
    return {"messages": history, "max_tokens": 1}


def test_an_image_reserves_little_more_than_it_takes(seeing):
    server = seeing("-c 8192")
    sizes = [(64, 64), (500, 40), (1, 3000), (700, 700)]
    for route in ROUTES:
        shade = ROUTES.index(route)
        bodies = [showing(route, grey_png(*size, shade)) for size in sizes]
        bodies.append(showing(route, grey_png(64, 64), grey_png(500, 40)))
        assert all(0 <= slack < 70 for slack in slacks(server, bodies, route)), route
    # Each size of image is asked about once, or never where the engine has counting routes.
    assert server.log.count(REFUSED_PROBE) in (0, len(sizes))
    assert BROKEN_BOUND not in server.log


def test_an_image_of_an_earlier_turn_is_part_of_its_size(seeing):
    server = seeing("-c 32768")
    first = showing(CHAT, grey_png(500, 500))
    turn = [{"role": "assistant", "content": "a"}, {"role": "user", "content": "b"}]
    second = first | {"messages": first["messages"] + turn}
    third = first | {"messages": second["messages"] + turn[:1] + first["messages"]}
    assert all(0 <= slack < 200 for slack in slacks(server, [first, second, third]))


def test_requests_with_images_run_side_by_side(seeing):
    server = seeing("-c 32768")
    lasting = {"max_tokens": None, "ignore_eos": True, "stream": True}
    replies = [server.post(showing(CHAT, grey_png(100 * n, 100)) | lasting) for n in (1, 2, 3)]
    assert all("error" not in next(reply.events()) for reply in replies)
    assert server.metric("oomless_requests_running") == 3
    for reply in replies:
        reply.close()


def test_an_image_that_may_change_reserves_the_window(seeing, tmp_path):
    (tmp_path / "a.png").write_bytes(base64.b64decode(grey_png(64, 64)))
    server = seeing(f"-c 4096 --media-path {tmp_path}")
    part = {"type": "image_url", "image_url": {"url": "file://a.png"}}
    body = {"messages": [{"role": "user", "content": [part]}], "max_tokens": 1}
    for _ in range(2):
        record = logged(server, send(server, body))
        assert (record["status"], record["reserved_tokens"]) == ("200", "4096")


@pytest.mark.parametrize("flags", ["--cache-ram 0", "--no-cache-idle-slots", ""])
def test_an_image_finds_room_beside_what_idle_slots_hold(seeing, flags):
    server = seeing(f"-c 2048 {flags}")
    document = {"prompt": list(range(10, 210)) * 10, "n_predict": 1}
    for shade in range(2):
        assert server.post(document, "/completion").status == 200
        reply = server.post(showing(CHAT, grey_png(2000, 2000, shade)))
        assert reply.status == 200
        assert reply.json()["usage"]["prompt_tokens"] > 100
    assert "failed to process image" not in server.log


def test_answers_to_images_are_paused_in_a_tight_pool(seeing):
    server = seeing("-c 1024")
    long = {"max_tokens": 600}
    replies = [server.post(showing(CHAT, grey_png(64 * n, 64)) | long) for n in (1, 2, 3)]
    assert [reply.json()["usage"]["completion_tokens"] for reply in replies] == [600] * 3
    assert eventually(lambda: "pauses=" in server.log, timeout=5)
    assert "Context size has been exceeded" not in server.log
