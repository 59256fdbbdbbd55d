"""Files as people save them: from any editor, and in any spelling."""

import json
import re

import pytest

from harness import chat, make_certificate, oomless
from input_files import KINDS, InputFiles
from workspace import OOMLESS, free_port

SAVED = {
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "empty rows": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
}


def outcome(file):
    """Without times, which differ between runs, and the numbers of lines."""
    result = file.run()
    assert result.returncode in (0, 1), result.stderr
    answer = json.loads(result.stdout)
    if answer["schema"] != "oomless.envelope/1":
        return re.sub(r'"line": ?\d+', "", result.stdout)
    sent = [(one["completed"], one["output_tokens_mean"]) for one in answer["scenarios"]]
    return answer["load"], answer["limits"]["max_context"], answer["quality"], sent


@pytest.mark.parametrize(
    "kind",
    [
        *("index", "quant config", "ollama manifest", "vllm config", "pod", "flight record"),
        *("azure", "mooncake", "profile", "quality", "envelope"),
    ],
)
def test_any_editor_gives_the_same(kind, tmp_path):
    file = InputFiles(kind, tmp_path)
    text, clean = file.path.read_text(), outcome(file)
    for editor, save in SAVED.items():
        file.path.write_bytes(save(text))
        assert outcome(file) == clean, editor


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (
            "vllm config",
            "# Ours\n---\nmax_model_len: '2048'\t# short\ncudagraph-capture-sizes:\n  - 4\n"
            'kv_cache_dtype: "fp8"\n...\n',
        ),
        (
            "vllm config",
            "  max-model-len: 2048\n  cudagraph-capture-sizes: [4]\n  kv-cache-dtype: fp8",
        ),
        (
            "vllm config",
            '{"max-model-len": 2048, "cudagraph-capture-sizes": [4], "kv-cache-dtype": "fp8"}',
        ),
        (
            "burstgpt",
            "sep=;\nWeek 12;;\nTIMESTAMP;REQUEST_TOKENS;Response Tokens\n5,0;1.200;2\n;;\n7;30;3",
        ),
        (
            "azure",
            "timestamp|contexttokens|generatedtokens\r"
            "11/16/2023 6:15:46 PM|1\u00a0200|2\r11/16/2023 6:15:48 PM|30|3\r",
        ),
        ("quality", json.dumps(list(map(json.loads, KINDS["quality"][2].splitlines())), indent=1)),
    ],
    ids=lambda value: value[:12],
)
def test_another_spelling_gives_the_same(kind, text, tmp_path):
    file = InputFiles(kind, tmp_path)
    clean = outcome(file)
    file.path.write_text(text)
    again = outcome(file)
    if kind == "quality":
        clean, again = clean[2]["passed"], again[2]["passed"]
    assert again == clean


def test_the_title_of_a_list_of_keys_is_no_key(engine, fronting, tmp_path):
    (tmp_path / "keys").write_bytes(SAVED["powershell"]("# Keys\n\none\n#two\n"))
    server = fronting(engine.url, f"--api-key-file {tmp_path}/keys")
    for key, status in (("one", 200), ("# Keys", 401), ("#two", 401), ("two", 401)):
        assert server.get("/v1/workload", {"Authorization": f"Bearer {key}"}).status == status


def test_a_list_of_keys_in_vllms_config_is_taken_over(launch, tmp_path):
    (program := tmp_path / "vllm").write_text("#!/bin/sh\nexec sleep 600\n")
    program.chmod(0o755)
    (tmp_path / "vllm.yaml").write_text("api-key:\n  - one\n  - two\n")
    port = free_port()
    words = [OOMLESS, "serve", "--gpu", "H100", "--force", "--listen", f"127.0.0.1:{port}", "--"]
    engine = [program, "serve", "qwen3-8b", "--config", tmp_path / "vllm.yaml"]
    server = launch([*words, *engine], port).wait_until_ready("/livez")
    for key, status in (("one", 503), ("two", 503), ("", 401)):
        assert server.post(chat(), headers={"X-Api-Key": key}).status == status


def test_tls_files_may_come_from_powershell(tmp_path):
    cert, key = make_certificate(tmp_path)
    for path in (cert, key):
        path.write_bytes(SAVED["powershell"](path.read_text()))
    assert "serve needs either" in oomless("serve", "--tls-cert", cert, "--tls-key", key).stderr
