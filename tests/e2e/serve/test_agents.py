"""Agents with tools, side by side on one pool, through the official clients."""

import json
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest

from agent_model import CALL_TAG, FLAGS, fetch_template, write_agent_model
from agents import ROUTES, Team, run_agents
from harness import CHAT, chat, letters
from workspace import ROOT

PAUSES = "oomless_pauses_total"
FILE_SIZE = 500
TOOL = {"name": "write", "description": "Writes a file"}
TEXT = {"type": "string", "minLength": FILE_SIZE, "maxLength": FILE_SIZE}
SCHEMA = {"type": "object", "properties": {"text": TEXT}, "required": ["text"]}
STOP = ["</tool_call>"]  # The model would make call after call.
ONE_CALL = {"model": "m", "extra_body": {"temperature": 0, "stop": STOP, "stop_sequences": STOP}}


def at_once(work, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(work, items))


def ask_chat(url, task, streams):
    """Like the two below, it returns the texts, and the name and arguments of each call."""
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0)
    tools = [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}]
    asked = ONE_CALL | {"messages": [{"role": "user", "content": task}], "tools": tools}
    if streams:
        with client.chat.completions.stream(**asked) as stream:
            choice = stream.get_final_completion().choices[0]
    else:
        choice = client.chat.completions.create(**asked).choices[0]
    assert choice.finish_reason == "tool_calls"
    calls = [call.function for call in choice.message.tool_calls]
    text = getattr(choice.message, "reasoning_content", ""), choice.message.content
    return text, [(call.name, json.loads(call.arguments)) for call in calls]


def ask_responses(url, task, streams):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0)
    tools = [{"type": "function", "parameters": SCHEMA} | TOOL]
    response = client.responses.create(input=task, tools=tools, stream=streams, **ONE_CALL)
    if streams:
        *events, last = response
        response = last.response

        def joined(kind):
            return "".join(e.delta for e in events if e.type == f"response.{kind}.delta")

        added = [e.item.type for e in events if e.type == "response.output_item.added"]
        assert added == [item.type for item in response.output]
        assert {e.item_id for e in events if e.type.endswith("text.delta")} == {
            item.id for item in response.output[:-1]
        }
        assert joined("output_text") == response.output_text
        assert joined("function_call_arguments") == response.output[-1].arguments
    calls = [item for item in response.output if item.type == "function_call"]
    texts = [item.content[0].text for item in response.output if item not in calls]
    return texts, [(call.name, json.loads(call.arguments)) for call in calls]


def ask_messages(url, task, streams):
    client = anthropic.Anthropic(base_url=url, api_key="unused", max_retries=0, timeout=120)
    asked = ONE_CALL | {"max_tokens": 32000, "tools": [TOOL | {"input_schema": SCHEMA}]}
    asked |= {"messages": [{"role": "user", "content": task}]}
    if streams:
        with client.messages.stream(**asked) as stream:
            message = stream.get_final_message()
    else:
        message = client.messages.create(**asked)
    assert message.stop_reason == "tool_use"
    texts = [getattr(block, block.type) for block in message.content if block.type != "tool_use"]
    return texts, [(b.name, b.input) for b in message.content if b.type == "tool_use"]


@pytest.mark.parametrize("ask", [ask_chat, ask_responses, ask_messages])
@pytest.mark.parametrize(
    ("template", "budget"),
    [
        ("Qwen-QwQ-32B", 450),
        pytest.param("Qwen-Qwen2.5-7B-Instruct", -1, marks=pytest.mark.exhaustive),
    ],
)
def test_tool_calls_arrive_whole_and_once_through_pauses(
    bare, guarded, tmp_path, template, budget, ask
):
    model = write_agent_model(tmp_path, spoken_tags=(CALL_TAG,))
    path = fetch_template(template, ROOT / ".deps/templates")
    flags = f"{FLAGS} --chat-template-file {path} --reasoning-budget {budget}"
    tasks = [(letters(20, seed), seed < 2) for seed in range(3)]
    engine = bare(f"-c 2304 {flags}", model=model)
    expected = [ask(engine.url, *task) for task in tasks]
    for text, calls in expected:
        assert text[-1] and [(name, len(given["text"])) for name, given in calls] == [
            ("write", FILE_SIZE)
        ]
    server = guarded(f"-c 2304 {flags}", model=model)
    assert at_once(lambda task: ask(server.url, *task), tasks) == expected
    assert server.metric(PAUSES) > 0


UNLIMITED = {"stream": True, "ignore_eos": True}
FUNCTION = {"type": "function", "function": {"name": "f"}}
OVERLAPPING = {
    "tools": (CHAT, chat(stream=True, tools=[FUNCTION])),
    "schema": (CHAT, chat(stream=True, json_schema={"type": "string", "pattern": "^[a-z]+$"})),
    "grammar": (CHAT, chat(stream=True, grammar="root ::= [a-z]+")),
    "seed": (CHAT, chat(stream=True, seed=1)),
    "budget": (CHAT, chat(stream=True, thinking_budget_tokens=20000)),
    "logprobs": (CHAT, chat(stream=True, logprobs=True, top_logprobs=1)),
    "whole": (CHAT, chat(tools=[FUNCTION], seed=1)),
    "responses": ("/v1/responses", {"input": "a"} | UNLIMITED),
    "messages": ("/v1/messages", chat(stream=True, max_tokens=32000, ignore_eos=None)),
    "native": ("/completion", {"prompt": "a", "grammar": "root ::= [a-z]+"} | UNLIMITED),
    "infill": ("/infill", {"input_prefix": "a", "input_suffix": "b"} | UNLIMITED),
}


def test_requests_of_every_kind_overlap_with_no_flag(guarded, tmp_path):
    server = guarded("-c 32768 --top-k 10", model=write_agent_model(tmp_path))
    for kind, (route, body) in OVERLAPPING.items():
        replies = [server.post(body, route) for _ in range(4)]
        server.wait_for(running=4)
        server.wait_for_busy_slots(4)
        assert server.metric("oomless_kv_reserved_tokens") <= 32768, kind
        for reply in replies:
            reply.close()
        server.wait_for(running=0)


@pytest.mark.slow
@pytest.mark.parametrize("is_wrapped", [True, False], ids=["wrapped", "upstream"])
def test_every_turn_completes_in_a_tight_pool(guarded, bare, fronting, is_wrapped):
    server = guarded("-c 4096") if is_wrapped else fronting(bare("-c 4096").url)
    for route in ROUTES:
        result = run_agents(server.url, Team(route, turns=3, system=900))
        assert result["completed"] == result["planned"] and result["most_at_once"] >= 2, route


@pytest.mark.parametrize(("flag", "batches"), [("", True), ("--no-cont-batching", False)])
def test_an_upstream_is_asked_whether_it_batches_continuously(bare, fronting, flag, batches):
    server = fronting(bare(f"-c 4096 {flag}").url)
    assert ("showed no continuous batching" not in server.log) == batches


@pytest.mark.parametrize("cache", ["", "--cache-ram 0"])
@pytest.mark.parametrize("first_turn", [100, 400])
def test_interleaved_chats_keep_the_prompt_cache(bare, guarded, cache, first_turn):
    def computed(server):
        histories, total = [[], [], []], 0
        for turn in range(3):
            for number, history in enumerate(histories):
                size = 60 if turn else first_turn
                history.append({"role": "user", "content": letters(size, f"{turn}/{number}")})
                reply = server.post({"messages": history, "max_tokens": 8}).json()
                history.append({"role": "assistant", "content": "Yes"})
                total += reply["timings"]["prompt_n"]
        return total

    flags = f"-c 8192 {cache}"
    assert computed(guarded(flags)) <= 1.05 * computed(bare(flags))
