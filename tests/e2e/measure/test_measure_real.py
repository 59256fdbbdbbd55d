"""`measure` on the real llama-server, and what the other verbs do with its envelope."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

import live_ollama
from burst import run_burst
from harness import chat, environment, eventually, measure, oomless, plan
from workspace import OOMLESS, ROOT

SHORT = "--prompt-tokens 200,700 --output-tokens 16 --concurrency 1,2"


def llama(model, flags):
    return ["--", "llama-server", "-m", model, "-t", 1, *flags.split()]


@pytest.mark.slow
def test_the_search_finds_the_pool_and_its_envelope_carries_the_burst(
    tiny, guarded, tmp_path, page
):
    flags = "-c 8192 --cache-ram 32"
    run = measure(tmp_path, "--soak 8s --max-duration 5m", *llama(tiny, flags), timeout=400)
    assert run["complete"]
    assert 0.9 * 8192 <= run["limits"]["kv_tokens"] <= 8192
    for cell in run["cells"]:
        total = cell["concurrency"] * (cell["prompt_tokens"] + cell["output_tokens"])
        assert (cell["status"] == "approved") == (total <= 8192), cell
    assert "a full KV pool" in " ".join(run["beyond"])
    assert run["soak"]["verdict"] == "plateau"
    assert [one["abandoned_work_runs"] for one in run["recovery"]] == [None, False]
    assert [one["kind"] for one in run["scenarios"]] == ["mixed", "soak"]
    assert run["memory"]["peak_host_bytes"] < run["memory"]["request_bytes"]

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "envelope.html").as_uri())
    assert len(requests) == 1
    assert page.locator("svg").first.locator("rect").count() == len(run["cells"])
    assert page.locator("svg path.s0").bounding_box()["width"] > 500
    assert "predicted" in page.inner_text("body")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    server = guarded(flags, f"--envelope {tmp_path}/envelope.json")
    assert server.metric("oomless_kv_pool_tokens") == run["limits"]["kv_tokens"]
    assert run_burst(server.url)["completed"] == 60


def test_serve_and_plan_use_an_envelope_and_say_when_it_is_stale(
    tiny, guarded, bare, fronting, tmp_path
):
    run = measure(tmp_path, SHORT, *llama(tiny, "-c 2048 --api-key s3cr3t"))
    assert run["setup"]["flags"] == {"--ctx-size": "2048", "--threads": "1"}
    assert run["cold_start_s"] > 0 and run["setup"]["quantization"].lower() == "f16"
    assert "prompt cache" in run["memory"]["request_basis"]
    assert not any("s3cr3t" in path.read_text() for path in tmp_path.glob("envelope.*"))
    option = f"--envelope {tmp_path}"

    server = guarded("--ctx-size 2048", option)
    assert server.metric("oomless_envelope_stale") == 0
    assert server.post(chat(600, max_tokens=4)).status == 200
    assert server.post(chat(800, max_tokens=4)).error() == (400, "context_length_exceeded")
    smaller = guarded("-c 512", option)
    assert "stale: --ctx-size was 2048, and is 512" in smaller.log
    assert smaller.metric("oomless_kv_pool_tokens") == 512
    assert "the context was 2,048, and is 4,096" in fronting(bare("-c 4096").url, option).log

    planned = plan(option, tiny, "-t 1 -c 2048")
    assert planned["capacity"] == run["limits"]
    assert planned["devices"][-1]["items"]["runtime"]["basis"] == "measured"
    for options, flags, why in [
        ("", "-t 1 -c 2048 -ctk q8_0", "--cache-type-k was not set"),
        ("--gpu L4", "-t 1 -c 2048", "GPUs was none"),
    ]:
        findings = plan(f"{option} {options}", tiny, flags)["findings"]
        assert why in next(one["message"] for one in findings if one["code"] == "envelope_stale")


@pytest.mark.slow
def test_the_soak_sees_the_prompt_cache_grow(tiny, tmp_path):
    run = measure(
        tmp_path, "--prompt-tokens 2000 --concurrency 2 --soak 8s", *llama(tiny, "-c 8192")
    )
    assert run["soak"]["verdict"] == "growth"
    assert 0.5 < run["soak"]["bytes_per_request"] / 2**20 < 2  # 1,024 tokens of 1 KiB each.
    assert "--cache-ram" in (tmp_path / "envelope.md").read_text()


def test_a_smaller_pool_is_a_regression(tiny, tmp_path):
    result = oomless(
        "measure", "--out", tmp_path, *SHORT.split(), "--vary", "-c=2048,1024", *llama(tiny, "")
    )
    assert result.returncode == 0 and "--ctx-size was 2048, and is 1024" in result.stdout
    large, small = tmp_path / "2048", tmp_path / "1024"
    worse = oomless("compare", large, small)
    assert worse.returncode == 1 and "which was approved" in worse.stdout
    assert oomless("compare", "--tolerance", "10000%", small, large).returncode == 0


def test_a_second_replica_is_started_beside_the_load(tiny, tmp_path):
    run = measure(tmp_path, "--prompt-tokens 200 --overlap", *llama(tiny, "-c 2048"))
    assert run["overlap"]["second_ready_s"] > 0
    both = run["scenarios"][0]["peak_host_bytes"]
    assert both > 1.5 * run["memory"]["idle_host_bytes"]
    assert run["memory"]["peak_host_bytes"] < both


def test_a_crash_is_a_failed_cell_and_the_engine_is_started_again(tiny, tmp_path):
    options = ["--json", "--prompt-tokens", "100", "--output-tokens", "4,7000"]
    words = [OOMLESS, "measure", "--out", tmp_path, *options, *llama(tiny, "-c 8192")]
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, env=environment()) as run:
        eventually((tmp_path / "envelope.json").exists)
        log = tmp_path / "engine.log"
        eventually(lambda: len(re.findall("processing task", log.read_text())) > 7)
        children = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text()
        os.kill(int(children.split()[0]), signal.SIGKILL)
        envelope = json.load(run.stdout)
    assert envelope["cells"][1]["reason"] == "the engine was killed by SIGKILL"
    assert envelope["recovery"][0]["works_after_s"] is not None


@pytest.mark.exhaustive
@pytest.mark.slow
def test_a_smaller_cache_type_saves_memory_and_changes_real_answers(real_model, tmp_path):
    questions = ROOT / "tests/truth/questions.jsonl"
    options = ["--quality", questions, "--vary", "-ctk,-ctv=f16,q4_0", "--requests", 1]
    options += ["--prompt-tokens", 100, "--output-tokens", 4]
    result = oomless(
        "measure", "--json", "--out", tmp_path, *options, *llama(real_model, "-c 8192 -fa on")
    )
    changes = {one["name"]: one for one in json.loads(result.stdout)["comparisons"][0]["changes"]}
    saved = changes["idle_host_bytes"]["before"] - changes["idle_host_bytes"]["after"]
    assert saved == pytest.approx(180 * 2**20 * (1 - 4.5 / 16), rel=0.1)
    assert changes["checks_passed"]["before"] >= 4
    assert changes["answers_unchanged"]["after"] < changes["answers_unchanged"]["before"]
    for path in tmp_path.glob("*/envelope.*"):
        assert "France" not in path.read_text() and "not exact" not in path.read_text()


def test_ollamas_silent_cut_fails_and_nothing_beyond_its_context_is_approved(tiny, tmp_path):
    with live_ollama.serving(tmp_path) as ollama:
        live_ollama.create(ollama, "tiny", tiny)
    variables = live_ollama.environment(tmp_path, OLLAMA_CONTEXT_LENGTH="512")
    command = ["env", *(f"{name}={value}" for name, value in variables.items()), "ollama", "serve"]
    options = "--model tiny --prompt-tokens 480,600 --output-tokens 100 --requests 1"
    run = measure(tmp_path, options, "--", *command)
    assert [cell["status"] for cell in run["cells"]] == ["approved", "failed"]
    assert "cut silently" in run["cells"][1]["reason"]
    assert 480 <= run["limits"]["max_context"] <= 512
