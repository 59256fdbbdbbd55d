"""People's text stays text in what we write: on a terminal, in a command, a metric or a header."""

import json
import re
import subprocess

import pytest

from harness import chat, oomless
from hollow_gguf import write_gguf
from input_files import KINDS, InputFiles
from live_engine import geometry_of

HOSTILE = "\x1b[2J\x9b1m\x07\r"
CONTROLS = "[\x00-\x09\x0b-\x1f\x7f-\x9f]"


@pytest.mark.parametrize("kind", [kind for kind in KINDS if not kind.endswith((" key", "cate"))])
def test_a_files_name_and_content_stay_text_in_an_error(kind, tmp_path):
    file = InputFiles(kind, tmp_path / HOSTILE)
    file.path.write_text(json.dumps({HOSTILE: HOSTILE}) + HOSTILE)
    result = file.run(command=file.command.replace(" --json", ""))
    assert result.returncode in (0, 1, 2)
    assert not re.search(CONTROLS, result.stdout + result.stderr)


@pytest.mark.parametrize(
    ("kind", "word"),
    [
        ("config", "llama"),
        ("manifest", "chat"),
        ("manifest", "vllm"),
        ("pod", "name"),
        ("envelope", "tiny.gguf"),
        ("flight record", "host_ram/serving/container_limit"),
    ],
)
def test_a_value_stays_text_in_an_answer(kind, word, tmp_path):
    file = InputFiles(kind, tmp_path)
    value = json.dumps(word + HOSTILE)
    pattern = r'(?<="name": )"(?!NV|CUDA)[^"]*"' if word == "name" else rf'"{word}"|{word}$'
    text, count = re.subn(pattern, lambda _: value, file.path.read_text(), flags=re.M)
    file.path.write_text(text)
    other = " " + str(InputFiles(kind, tmp_path / "clean").path) if kind == "envelope" else ""
    result = file.run(command=file.command.replace(" --json", "").replace(" FILE ", other + " "))
    assert count and result.stdout and not re.search(CONTROLS, result.stdout + result.stderr)


def test_a_suggested_command_passes_any_name_through_a_shell(tmp_path):
    model = tmp_path / 'it\'s $(touch ran) `touch ran`; a\\ "*" !é.gguf'
    geometry = geometry_of("tiny")
    geometry["metadata"]["general.name"] = HOSTILE
    write_gguf(geometry, model)
    engine = ["llama-server", "-m", model, "-c", 8192]
    text = oomless("plan", "--gpus", 0, "--host-memory", "1GiB", "--", *engine).stdout
    command = re.search(r"1\. (llama-server .*)", text)[1]
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {command}"], cwd=tmp_path)
    assert str(model) in words.decode().splitlines() and not (tmp_path / "ran").exists()
    assert not re.search(CONTROLS, text)


def test_a_clients_text_makes_no_metric_and_no_header(engine, fronting):
    server, text = fronting(engine.url), 'x"} 1\\nforged{a="'
    headers = {"X-Tenant-Id": text, "X-Request-Id": text, "Idempotency-Key": text}
    for path in ("/v1/chat/completions", '/v1/forged"}%0d%0aforged:%201'):
        reply = server.post(chat(model="a\r\nforged: 1", n=-1), path, headers)
        assert "forged" not in str(reply.response.headers)
        reply.close()
    assert b"forged" not in server.get("/metrics").read() + server.get("/status").read()


@pytest.mark.parametrize("command", ["plan --gpus 0 -- llama-server -m", "serve --config"])
def test_a_key_in_the_wrong_place_is_not_repeated(command, tmp_path):
    text = "sk-secret" if "llama" in command else "queue-size: 1\napi-key:sk-secret"
    (tmp_path / "file").write_text(text)
    result = oomless(*command.split(), tmp_path / "file")
    assert result.returncode == 2 and "secret" not in result.stderr
