"""`diagnose` on text: the cases of incidents.txt, in every form that people have them."""

import gzip
import json
import re
import subprocess
from pathlib import Path

import pytest

from harness import diagnose, oomless, settings_of, verdict_of
from incidents import CASES, write
from log_variants import CHATTER, VARIANTS
from workspace import OOMLESS, STORED


@pytest.mark.parametrize("name", CASES)
def test_a_case_has_its_verdict_its_lines_and_its_fix(name, tmp_path):
    verdict, setting, files = CASES[name]
    answer = diagnose(*write(tmp_path, files))
    assert verdict_of(answer) == verdict
    assert set(setting) <= set(settings_of(answer))
    for quote in answer["evidence"]:
        line = Path(quote["file"]).read_text().splitlines()[quote["line"] - 1]
        assert line.strip()[-30:] in quote["text"] or "***" in quote["text"]
    if answer["resource"] == "unknown":
        assert answer["next_checks"]
    elif answer["resource"] != "none":
        assert answer["evidence"]
        assert all(fix["costs"] for fix in answer["fixes"]) and answer["fixes"]


@pytest.mark.parametrize(
    "name",
    [n if n == "forty-at-once" else pytest.param(n, marks=pytest.mark.slow) for n in CASES],
)
def test_every_pasted_form_gives_the_same(name, tmp_path):
    verdict, setting, files = CASES[name]
    for form, encode in VARIANTS.items():
        answer = diagnose(*write(tmp_path, files, encode))
        assert verdict_of(answer) == verdict, form
        assert set(setting) <= set(settings_of(answer)), form


@pytest.mark.parametrize("name", ["nvidia-smi-shows-a-trainer", "rollout-on-a-shared-gpu"])
def test_files_give_the_same_in_any_order_and_as_one(name, tmp_path):
    verdict, _, files = CASES[name]
    assert verdict_of(diagnose(*reversed(write(tmp_path, files)))) == verdict
    assert verdict_of(diagnose("-", input="".join(files.values()))) == verdict


QUIET_START = """\
0.00.011.483 I srv          main: loading model
0.00.011.789 I srv    load_model: loading model 'llama-3.1-8b.gguf'
0.00.012.518 I common_init_result: fitting params to device memory ...
0.00.303.353 I common_params_fit_impl: projected to use 21917 MiB of host memory vs. 24102 MiB
""".splitlines(keepends=True)


@pytest.mark.parametrize("lines", range(1, len(QUIET_START) + 1))
def test_a_log_that_ends_in_the_load_settles_nothing(lines):
    answer = diagnose("-", input="".join(QUIET_START[:lines]))
    assert verdict_of(answer) == "unknown/startup/unknown"
    assert any("dmesg" in check for check in answer["next_checks"])


@pytest.mark.parametrize(
    ("size", "ending", "cause"),
    [
        (17179869184, "failed to allocate buffer for kv cache", "context_too_large"),
        (4912898048, "error loading model: unable to allocate {} buffer", "weights_too_large"),
    ],
)
@pytest.mark.parametrize(
    ("resource", "buffer", "error"),
    [
        ("host_ram", "CPU", "insufficient memory (attempted to allocate {:.2f} MB)"),
        ("gpu_memory", "CUDA0", "allocating {:.2f} MiB on device 0: cudaMalloc failed"),
    ],
)
def test_a_log_cut_before_it_names_the_buffer_is_less_sure(
    size, ending, cause, resource, buffer, error
):
    errors = [
        error.format(size / 2**20),
        f"alloc_tensor_range: failed to allocate {buffer} buffer of size {size}",
        ending.format(buffer),
    ]
    for lines, confidence in [(1, "low"), (2, "low"), (3, "high")]:
        answer = diagnose("-", input="".join(QUIET_START) + "\n".join(errors[:lines]))
        assert verdict_of(answer) == f"{resource}/startup/{cause}", lines
        assert answer["confidence"] == confidence, lines
        assert confidence == "high" or "too_large" not in json.dumps(answer["ruled_out"])


def test_a_failure_deep_in_a_long_archive_keeps_its_line(tmp_path):
    verdict, _, files = CASES["profiling-runs-the-serving-code"]
    path = tmp_path / "long.log.gz"
    path.write_bytes(gzip.compress((CHATTER * 70000 + files["log"] + CHATTER * 70000).encode(), 1))
    answer = diagnose(path)
    assert (verdict_of(answer), answer["evidence"][0]["line"]) == (verdict, 70004)


def test_the_text_has_every_part_and_no_secret_or_escape():
    log = CASES["forty-at-once"][2]["log"].replace(
        "CUDA out", "api_key=sk-0123456789abcdef prompt: 'my diary' \x1b]0;title\x07\x08CUDA out"
    )
    text = oomless("diagnose", input=log).stdout
    assert text.startswith("GPU memory ran out while serving: 1.50 GiB more was needed")
    for part in (
        "standard input:5",
        "Ruled out",
        "Cost:",
        "A higher container limit",
        "api_key=***",
    ):
        assert part in text
    assert not re.search("0123456789|diary|[\x1b\x07\x08]", text)


def test_the_memory_model_gives_settings_that_plan_accepts():
    log = (
        "  File x.py, line 1, in load_model\ntorch.OutOfMemoryError: CUDA out of memory. Tried to "
    )
    log += "allocate 1.00 GiB. GPU 0 has a total capacity of 22.03 GiB of which 10.00 MiB is free."
    command = ["vllm", "serve", "qwen3-14b", "--api-key", "s3cr3t"]
    answer = diagnose("-", "--", *command, input=log)
    fix = answer["fixes"][0]
    assert fix["basis"] == "model"
    assert "s3cr3t" not in json.dumps(answer)
    assert oomless("plan", "--strict", "--gpu", "L4", "--", *fix["command"]).returncode == 0


def test_vllms_own_log_is_enough_for_the_memory_model():
    log = (
        "INFO [utils.py:253] non-default args: {'model': 'Qwen/Qwen3-8B', 'max_num_seqs': 512}\n"
        "INFO [core.py:97] Initializing a V1 LLM engine (v0.19.0) with config\n"
        "ValueError: No available memory for the cache blocks.\n"
    )
    assert "--gpu NAME" in diagnose("-", input=log)["notes"][0]
    fix = diagnose("--gpu", "rtx 4090", "-", input=log, env={"HF_HOME": "/nonexistent"})["fixes"][0]
    assert fix["basis"] == "model"
    assert fix["command"][:3] == ["vllm", "serve", "Qwen/Qwen3-8B"]


def test_a_stored_flight_record_opens_and_a_later_format_is_named(tmp_path):
    stored = STORED / "flight-1.jsonl"
    answer = diagnose(stored)
    assert verdict_of(answer) == "host_ram/serving/container_limit"
    assert "in flight" in answer["notes"][0]
    result = oomless("diagnose", input=stored.read_text().replace("flight/1", "flight/2"))
    assert result.returncode == 2
    assert "oomless.flight/2" in result.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x89PNG\r\n\x1a\n" + bytes(40), "a picture"),
        (b"\x28\xb5\x2f\xfd" + bytes(40), "zstdcat"),
        (b"\x1f\x8b" + b"not really" * 4, "gzip data is damaged"),
    ],
)
def test_what_is_not_a_log_is_named(content, cause, tmp_path):
    (tmp_path / "file").write_bytes(content)
    result = oomless("diagnose", tmp_path / "file")
    assert result.returncode == 2
    assert f"{tmp_path}/file" in result.stderr and cause in result.stderr


def test_a_missing_file_and_a_folder_are_errors_and_an_empty_file_is_not(tmp_path):
    assert "No such file" in oomless("diagnose", tmp_path / "none").stderr
    assert "a folder" in oomless("diagnose", tmp_path).stderr
    answer = diagnose("-", input="")
    assert (answer["resource"], answer["notes"]) == ("unknown", ["standard input is empty."])


def test_kubectl_finds_it_as_a_plugin():
    path = f"{Path(OOMLESS).parent}:/usr/bin"
    kubectl = subprocess.check_output(["which", "kubectl"], text=True).strip()
    words = [kubectl, "oomless", "diagnose", "--json", "-"]
    output = subprocess.check_output(words, input=b"std::bad_alloc", env={"PATH": path})
    assert json.loads(output)["resource"] == "host_ram"


@pytest.mark.parametrize(
    "earlier",
    [
        "Running: 31 reqs, Waiting: 12 reqs, GPU KV cache usage: 99.6%",
        "jinja2.exceptions.TemplateError: roles must alternate",
        "No available shared memory broadcast block found in 60 seconds.",
    ],
)
def test_what_the_engine_got_over_does_not_explain_a_later_kill(earlier):
    served = 'INFO: 10.0.0.7:1 - "POST /v1/completions HTTP/1.1" 200 OK\n' * 100
    assert diagnose("-", input=f"{earlier}\n{served}Killed\n")["resource"] == "unknown"


@pytest.mark.parametrize(
    "line",
    [
        "Receive: obj=GenerateReqInput(text='my pod is OOMKilled', rid=1)",
        'level=DEBUG msg="chat request" prompt="CUDA out of memory, why?"',
        'srv log_server_r: request: {"messages":[{"role":"user","content":"std::bad_alloc"}]}',
    ],
)
def test_a_prompt_is_no_evidence(line):
    assert diagnose("-", input=f"all slots are idle\n{line}\n")["resource"] == "none"


def test_the_share_is_lowered_from_the_commands_own_and_never_raised():
    log = CASES["forty-at-once"][2]["log"].partition("\n")[2]
    command = ["vllm", "serve", "llama-3.3-70b", "--gpu-memory-utilization", "0.7"]
    settings = settings_of(diagnose("-", "--", *command, input=log))
    assert [one for one in settings if "utilization" in one] == ["--gpu-memory-utilization 0.67"]


@pytest.mark.parametrize(
    ("hint", "can_rise"),
    [
        ("The extensible KV cache already takes all device memory left after the model", False),
        ("The KV cache gets what is left within `gpu_memory_utilization`=0.8; increase it", True),
    ],
)
def test_a_larger_share_is_offered_only_where_there_is_one(hint, can_rise):
    said = oomless(
        "diagnose", "-", input=f"ValueError: No available memory for the cache blocks. {hint}"
    ).stdout
    assert "GPU memory" in said and ("a larger share" in said) == can_rise
