"""Keys, TLS, the config file, and what the gateway publishes."""

import http.client
import json
import ssl

import pytest

from harness import CHAT, chat, eventually, make_certificate, oomless
from workspace import OOMLESS, free_port


def test_clients_keys_are_not_the_engines(bare, fronting, tmp_path):
    (tmp_path / "keys").write_bytes("\ufeffone\r\n\r\ntwo \r\n".encode())
    options = f"--api-key-file {tmp_path / 'keys'} --upstream-key inner"
    gateway = fronting(bare("-c 512 --api-key inner").url, options)
    for key, status in {"one": 200, "two": 200, "inner": 401, "": 401}.items():
        assert gateway.post(chat(max_tokens=1), CHAT, {"X-Api-Key": key}).status == status
    assert gateway.status_of("/v1/capacity") == gateway.status_of("/v1/workload") == 401


def test_tls_in_front_of_a_plain_engine(guarded, tmp_path):
    cert, key = make_certificate(tmp_path)
    server = guarded("-c 512", f"--tls-cert {cert} --tls-key {key}", ready=False)
    eventually(lambda: "ready: a pool" in server.log)
    context = ssl.create_default_context(cafile=cert)
    connection = http.client.HTTPSConnection("127.0.0.1", server.port, context=context, timeout=60)
    connection.request("POST", CHAT, json.dumps(chat(max_tokens=2, padding="x" * 1_000_000)))
    assert json.load(connection.getresponse())["usage"]["completion_tokens"] == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_file_mirrors_the_flags_and_yields_to_them(launch, tiny, tmp_path, encoding):
    port, path = free_port(), tmp_path / "serve.yaml"
    text = f"""
        max_output: 7
        queue-size: 3
        no-pause: true
        command: [llama-server, -m, {tiny}, -c, 512, --port, {port}]
    """
    path.write_text(text.rstrip(), encoding, newline="\r\n")
    server = launch([OOMLESS, "serve", "--config", path, "--queue-size", 9], port)
    limits = server.wait_until_ready().get("/v1/capacity").json()
    assert (limits["max_output"], limits["queue_size"], limits["kv_tokens"]) == (7, 9, 512)
    assert limits["engines"][0]["reserves_in_full"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "no-pause: true\nqueue_sise: 3",
            "line 2: 'queue_sise' is not an option. Did you mean queue-size",
        ),
        ("queue-size: 1\nqueue_size: 2", "twice"),
        ("queue-timeout: soon", "soon"),
        ("no-pause: perhaps", "true or false"),
        ("command: llama-server -m x", "a list"),
        ("listen: [a, b]", "one value"),
        ("a: [", "line 1"),
        ("", "option: value"),
    ],
)
def test_a_bad_config_file_names_its_place(tmp_path, text, cause):
    (tmp_path / "serve.yaml").write_text(text)
    result = oomless("serve", "--config", tmp_path / "serve.yaml")
    assert result.returncode == 2 and "serve.yaml" in result.stderr and cause in result.stderr


def test_the_traffic_is_exported_without_its_text(guarded):
    server = guarded("-c 2048")
    assert server.get("/v1/workload").json()["prompt_tokens"] is None
    sizes = [(50, 3), (1100, 9), (200, 6)]
    for prompt, output in sizes:
        server.post(chat(prompt, max_tokens=output)).read()
    server.post(chat(5000)).read()
    profile = server.get("/v1/workload").json()
    assert (profile["schema"], profile["requests"]) == ("oomless.workload/1", 3)
    assert profile["prompt_tokens"]["percentiles"][::50] == [50, 200, 1100]
    assert profile["output_tokens"]["mean"] == 6
    trace = list(map(json.loads, server.get("/v1/workload/trace").read().splitlines()))
    assert [(line["input_length"], line["output_length"]) for line in trace] == sizes
    assert [line["hash_ids"] for line in trace] == [[0], [1, 2, 3], [4]]
