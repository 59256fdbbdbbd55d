"""Keys that are empty, and key files with comments."""

import pytest

from harness import CHAT, chat, oomless
from workspace import OOMLESS, free_port


def statuses(server, keys):
    return {key: server.post(chat(max_tokens=1), CHAT, {"X-Api-Key": key}).status for key in keys}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("api-key: []", "line 1: 'api-key' is an empty list"),
        ("api_key_file: []", "is an empty list"),
        ('api-key: ""', "not empty"),
        ('api-key: [one, " "]', "not empty"),
        ("api-key:", "needs a value"),
        ("api-key-file: /dev/null", "holds no key"),
        ('tls-cert: ""\ntls-key: ""', "is empty"),
    ],
)
def test_an_empty_setting_never_opens_the_gateway(engine, tmp_path, text, cause):
    (tmp_path / "serve.yaml").write_text(f"{text}\nupstream: {engine.url}\nlisten: {free_port()}")
    result = oomless("serve", "--config", tmp_path / "serve.yaml", timeout=20)
    assert result.returncode == 2 and cause in result.stderr


def test_a_comment_is_no_part_of_a_key(engine, fronting, tmp_path):
    (tmp_path / "keys").write_text("sk-alpha  # note\rsk-beta\t# tab\r\nsk#gamma\n")
    (tmp_path / "serve.yaml").write_text(f"api-key: []\napi-key-file: {tmp_path}/keys")
    server = fronting(engine.url, f"--config {tmp_path}/serve.yaml")
    wanted = {"sk-alpha": 200, "sk-beta": 200, "sk#gamma": 200, "sk": 401, "sk-alpha  # note": 401}
    found = {key: server.get("/v1/workload", {"X-Api-Key": key}).status for key in wanted}
    assert found == wanted


def test_a_wrapped_engines_key_file_locks_no_client_out(guarded, tmp_path):
    """llama-server takes the whole line for the key, a BOM and a CR included."""
    (tmp_path / "keys").write_bytes('\ufeffsk-alpha  # Ann, "ops"\r\nsk-beta\r\n'.encode())
    server = guarded(f"-c 512 --api-key-file {tmp_path}/keys")
    wanted = {'sk-alpha  # Ann, "ops"': 200, "sk-alpha": 200, "sk-beta": 200, "": 401}
    assert statuses(server, wanted) == wanted
    assert "sk-alpha" not in server.log


@pytest.mark.parametrize("text", ["api-key: []", 'api-key: ""'])
def test_an_engines_empty_key_is_reported_and_lets_nobody_past_ours(launch, tmp_path, text):
    (program := tmp_path / "vllm").write_text("#!/bin/sh\nexec sleep 600\n")
    program.chmod(0o755)
    (tmp_path / "vllm.yaml").write_text(text)
    for options, wanted in (([], {"": 503, "a": 503}), (["--api-key", "k"], {"": 401, "k": 503})):
        port = free_port()
        words = [OOMLESS, "serve", "--gpu", "H100", "--force", "--listen", port, *options, "--"]
        engine = [program, "serve", "qwen3-8b", "--config", tmp_path / "vllm.yaml"]
        server = launch([*words, *engine], port).wait_until_ready("/livez")
        assert statuses(server, wanted) == wanted
        assert ("API key is empty" in server.log) == (not options)
