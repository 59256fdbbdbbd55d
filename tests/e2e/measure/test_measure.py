"""`measure` against a server whose faults and counts are known."""

import json
import signal
import subprocess
import sys

import pytest

from harness import environment, eventually, measure, oomless
from paced_server import TEMPLATE_TOKENS, PacedServer
from workspace import OOMLESS, STORED


@pytest.fixture
def paced():
    with PacedServer() as server:
        yield server
        server.shutdown()


def statuses(envelope):
    return [(c["prompt_tokens"], c["concurrency"], c["status"]) for c in envelope["cells"]]


def test_prompts_are_exact_and_share_only_what_is_asked_for(paced, tmp_path):
    for shared in (0, 40):
        paced.prompts.clear()
        options = f"--shared-prefix {shared}" if shared else ""
        run = measure(tmp_path, f"--prompt-tokens 300 --concurrency 4 {options}", paced.url + "/v1")
        long = [words[1:] for _, words in paced.prompts if len(words) > 200]
        assert {len(words) + 1 + TEMPLATE_TOKENS for words in long} == {300}
        assert len({tuple(words[:shared]) for words in long}) == 1
        assert len({tuple(words[shared : shared + 8]) for words in long}) == len(long) == 12
        (cell,) = run["cells"]
        assert (cell["completed"], cell["samples"], cell["peak_host_bytes"]) == (12, 12, None)
    assert (tmp_path / "envelope.previous.json").exists()


@pytest.mark.parametrize(
    ("fault", "reason"), [("truncates_at", "cut silently"), ("breaks_off_at", "cut off")]
)
def test_a_silent_cut_is_a_failure_and_nothing_larger_is_sent(paced, tmp_path, fault, reason):
    setattr(paced, fault, 500)
    run = measure(tmp_path, "--prompt-tokens 200,600,900 --concurrency 1,2", paced.url)
    assert statuses(run)[:3] == [(200, 1, "approved"), (200, 2, "approved"), (600, 1, "failed")]
    assert {cell["status"] for cell in run["cells"][3:]} == {"skipped"}
    assert run["cells"][2]["ttft_p95_s"] is None
    assert reason in run["beyond"][0]
    assert run["limits"]["max_context"] == 264
    assert run["recovery"][0]["works_after_s"] is not None


def test_an_objective_decides_and_other_traffic_is_flagged(paced, tmp_path):
    paced.first_token_s, paced.strangers = 0.05, 9
    run = measure(tmp_path, "--prompt-tokens 100 --slo ttft=10ms", paced.url, status=1)
    assert (statuses(run), run["limits"]) == ([(100, 1, "degraded")], None)
    assert run["cells"][0]["other_traffic"] and "other traffic" in run["warnings"][0]


def test_a_trace_keeps_its_times_whatever_the_server_does_and_its_shared_blocks(paced, tmp_path):
    paced.first_token_s = 1
    rows = [(0, [1, 2]), (200, [1, 3]), (400, [4, 5])]
    lines = [
        {"timestamp": t, "input_length": 900, "output_length": 2, "hash_ids": ids}
        for t, ids in rows
    ]
    (tmp_path / "trace").write_text("".join(json.dumps(line) + "\n" for line in lines))
    (replay,) = measure(tmp_path, f"--trace {tmp_path}/trace --speed 2", paced.url)["scenarios"]
    assert (replay["completed"], replay["concurrency"]) == (3, 3)
    first, second, third = (words for _, words in paced.prompts[-3:])
    assert first[:513] == second[:513] != third[:513] and first[513:] != second[513:]


def test_a_stored_profile_and_a_rate_are_replayed(paced, tmp_path):
    run = measure(tmp_path, "--rate 200", "--trace", STORED / "workload-1.json", paced.url)
    profile = json.loads((STORED / "workload-1.json").read_text())
    assert run["scenarios"][0]["completed"] == profile["requests"]
    assert run["limits"]["max_context"] == profile["prompt_tokens"]["percentiles"][-1] + 8
    run = measure(tmp_path, "--prompt-tokens 50 --rate 200 --requests 30", paced.url)
    assert run["scenarios"][0]["completed"] == 30


def test_ctrl_c_keeps_what_was_measured_and_resume_adds_only_the_rest(paced, tmp_path):
    paced.first_token_s = 0.2
    options = "--prompt-tokens 100,200,300"
    words = [OOMLESS, "measure", "--out", tmp_path, *options.split(), paced.url]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, env=environment()) as process:
        eventually((tmp_path / "envelope.json").exists)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 1
    kept = json.loads((tmp_path / "envelope.json").read_text())
    assert not kept["complete"] and statuses(kept)[0] == (100, 1, "approved")

    assert "another load" in oomless("measure", "--out", tmp_path, "--resume", paced.url).stderr
    run = measure(tmp_path, options + " --resume", paced.url)
    assert run["complete"] and len(run["cells"]) == 3 and run["cells"][0] == kept["cells"][0]


def test_resume_repeats_a_soak_only_for_a_longer_one(paced, tmp_path):
    options = "--prompt-tokens 50 --requests 1"
    short = measure(tmp_path, f"{options} --soak 0.2s", paced.url)["soak"]
    run = measure(tmp_path, f"{options} --soak 2s --resume", paced.url)
    assert run["soak"]["requests"] > short["requests"]
    assert [cell["kind"] for cell in run["scenarios"]].count("soak") == 1
    assert measure(tmp_path, f"{options} --soak 1s --resume", paced.url)["soak"] == run["soak"]


def test_the_time_is_bounded_and_the_rest_is_skipped(paced, tmp_path):
    paced.each_token_s = 0.01
    run = measure(
        tmp_path, "--prompt-tokens 50 --output-tokens 2,100000 --max-duration 2s", paced.url
    )
    assert [cell["status"] for cell in run["cells"]] == ["approved", "skipped"]
    assert not run["complete"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("http://llm.invalid:8000", "add --yes"),
        ("", "either a URL"),
        ("--concurrency 0 localhost:1", "at least 1"),
        ("--slo fast localhost:1", "ttft=TIME"),
        ("--vary -zz=1,2 -- llama-server -m m.gguf", "not a flag of llama-server"),
    ],
)
def test_bad_usage_is_refused_before_anything_is_sent(words, cause, tmp_path):
    result = oomless("measure", *words.split(), cwd=tmp_path, input="")
    assert result.returncode == 2 and cause in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_stored_envelope_opens():
    stored = STORED / "envelope-1.json"
    answer = json.loads(oomless("compare", "--json", stored, stored).stdout)
    assert not answer["regression"] and not answer["setup"]
    assert {"kv_tokens", "peak_host_bytes", "ttft_s"} <= {one["name"] for one in answer["changes"]}


def test_a_servers_text_stays_text_in_the_page_and_in_markdown(paced, tmp_path, page):
    paced.model = '<img src=x onerror="alert(1)">|[a](b)\x1b[2J'
    measure(tmp_path, "--prompt-tokens 100,200", paced.url)
    page.goto((tmp_path / "envelope.html").as_uri())
    assert '<img src=x onerror="alert(1)">' in page.inner_text("h1")
    assert page.locator("img").count() == 0
    assert r"\<img src=x onerror=" in (tmp_path / "envelope.md").read_text()
    assert r"\|\[a\](b)" in (tmp_path / "envelope.md").read_text()


def test_a_load_that_hangs_is_not_approved_and_is_a_regression(paced, tmp_path):
    options = "--prompt-tokens 50 --output-tokens 1,40 --rate 20 --requests 6 --max-duration 2s"
    measure(tmp_path / "before", options, paced.url)
    paced.each_token_s = 60
    run = measure(tmp_path / "after", options, paced.url, status=1)
    assert (run["scenarios"][0]["status"], run["scenarios"][0]["completed"]) == ("skipped", 3)
    assert "still unanswered" in run["warnings"][0]
    assert oomless("compare", tmp_path / "before", tmp_path / "after").returncode == 1


def test_a_trace_approves_its_longest_request_and_no_more(paced, tmp_path):
    paced.each_token_s = 0.002
    table = "Timestamp,Request tokens,Response tokens\n0,1000,50\n0,20,200\n"
    (tmp_path / "trace").write_text(table)
    assert (
        measure(tmp_path, f"--trace {tmp_path}/trace", paced.url)["limits"]["max_context"] == 1050
    )


def test_pages_that_an_engines_processes_share_count_once(paced, tmp_path):
    script = "import os, sys; kept = b'x' * (100 << 20); os.fork(); os.fork(); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-uc", script], **pipes) as engine:
        assert engine.stdout.read(4) == b"\n" * 4
        load = f"--prompt-tokens 20 --requests 1 --pid {engine.pid}"
        new = measure(tmp_path, load, paced.url)
        watched = json.loads(oomless("watch", "--json", "--pid", engine.pid).stdout)["figures"]
    memory = new["memory"]
    assert 100 < memory["peak_host_bytes"] / 2**20 < 130 and memory["peak_rss_bytes"] > 400 << 20
    if {"name": "oomless_host_info", "value": 1, "scope": "process"} in watched:
        held = next(figure["value"] for figure in watched if figure.get("kind") == "anonymous")
        assert 100 < held / 2**20 < 130

    for figure in ("idle", "peak"):
        memory[f"{figure}_host_bytes"] = memory.pop(f"{figure}_rss_bytes")
    (tmp_path / "old.json").write_text(json.dumps(new))
    for pair in (("old.json", "envelope.json"), ("envelope.json", "old.json")):
        changes = json.loads(oomless("compare", "--json", *pair, cwd=tmp_path).stdout)["changes"]
        verdicts = [change["verdict"] for change in changes if "host" in change["name"]]
        assert verdicts == ["same", "same"]
