"""Engines that are reached over HTTPS, and TLS that an engine's own config file sets."""

import json
import os
import ssl
import subprocess
import sys
import urllib.request

import pytest

from harness import chat, eventually, make_certificate, measure, oomless
from workspace import OOMLESS, free_port


@pytest.fixture(scope="module")
def secure(tiny, tmp_path_factory):
    """A llama-server on HTTPS: its port and its certificate, which is for 127.0.0.1."""
    cert, key = make_certificate(tmp_path_factory.mktemp("tls"))
    port = free_port()
    flags = f"-m {tiny} -t 1 -c 4096 --port {port} --ssl-cert-file {cert} --ssl-key-file {key}"
    engine = subprocess.Popen(["llama-server", *flags.split()], stderr=subprocess.DEVNULL)
    try:
        eventually(lambda: is_healthy(port, cert))
        yield port, cert
    finally:
        engine.kill()
        engine.wait()


def is_healthy(port, cert):
    context = ssl.create_default_context(cafile=cert)
    try:
        with urllib.request.urlopen(f"https://127.0.0.1:{port}/health", context=context):
            return True
    except OSError:
        return False


def test_requests_reach_an_engine_that_a_private_ca_vouches_for(secure, fronting, tmp_path):
    port, cert = secure
    (tmp_path / "ca.pem").write_text(cert.read_text(), "utf-8-sig", newline="\r\n")
    gateway = fronting(f"https://127.0.0.1:{port}", f"--upstream-ca {tmp_path}/ca.pem")
    usage = gateway.post(chat(300, max_tokens=5, padding="x" * 1_000_000)).json()["usage"]
    assert (usage["prompt_tokens"], usage["completion_tokens"]) == (300, 5)
    assert list(gateway.post(chat(max_tokens=50, stream=True)).events())[-1] == "[DONE]"


def test_watch_and_measure_reach_it_too(secure, tmp_path):
    port, cert = secure
    url = f"https://127.0.0.1:{port}"
    seen = oomless("watch", "--json", "--upstream", url, env={"SSL_CERT_FILE": str(cert)})
    figures = {figure["name"]: figure["value"] for figure in json.loads(seen.stdout)["figures"]}
    assert (figures["oomless_engine_up"], figures["oomless_engine_requests_running"]) == (1, 0)
    assert "not trusted" in oomless("watch", "--json", "--upstream", url).stderr
    load = f"--ca-file {cert} --prompt-tokens 40 --output-tokens 8 --requests 2"
    assert measure(tmp_path, load, url)["cells"][0]["completed"] == 2
    assert "not trusted" in oomless("measure", "--out", tmp_path, url).stderr


def test_an_engine_that_cannot_be_verified_is_refused(secure, engine, tmp_path):
    port, cert = secure
    other, key = make_certificate(tmp_path)
    for url, options, cause in (
        (
            f"https://127.0.0.1:{port}",
            [],
            "self-signed certificate; name its CA with --upstream-ca",
        ),
        (f"https://127.0.0.1:{port}", ["--upstream-ca", other], "not trusted"),
        (f"https://localhost:{port}", ["--upstream-ca", cert], "hostname mismatch"),
        (f"https://127.0.0.1:{port}", ["--upstream-ca", key], "holds no certificate"),
        (engine.url, ["--upstream-ca", cert], "starts with https://"),
        (engine.url.replace("http", "https"), [], "does not speak TLS"),
    ):
        result = oomless("serve", "--listen", free_port(), "--upstream", url, *options, timeout=30)
        assert result.returncode != 0 and cause in result.stderr, result.stderr


# Both engines put the words of --config before the command line's, and use TLS if a file is named.
PYTHON_ENGINE = """
import argparse, http.server, json, ssl, sys

parser = argparse.ArgumentParser()
for flag in ("--config", "--host", "--port", "--ssl-certfile", "--ssl-keyfile"):
    parser.add_argument(flag)
with open(parser.parse_known_args()[0].config) as file:
    words = [word for name, value in json.load(file).items() for word in (f"--{name}", value)]
given = parser.parse_known_args(words + sys.argv[1:])[0]

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()

server = http.server.ThreadingHTTPServer((given.host, int(given.port)), Handler)
if given.ssl_certfile or given.ssl_keyfile:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(given.ssl_certfile, given.ssl_keyfile)
    server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""


@pytest.mark.parametrize("command", ["vllm serve qwen3-8b", "sglang serve --model-path qwen3-8b"])
def test_tls_in_an_engines_config_is_taken_over(launch, tmp_path, command):
    name, *words = command.split()
    (program := tmp_path / name).write_text(f"#!{sys.executable}{PYTHON_ENGINE}")
    os.chmod(program, 0o755)
    cert, key = make_certificate(tmp_path)
    port = free_port()
    config = {"ssl-certfile": str(cert), "ssl-keyfile": str(key), "host": "127.0.0.1"}
    (tmp_path / "engine.yaml").write_text(json.dumps(config | {"port": str(port)}))
    options = ["--gpu", "H100", "--force", "--kv-tokens", 4096]
    engine = [program, *words, "--config", tmp_path / "engine.yaml"]
    server = launch([OOMLESS, "serve", *options, "--", *engine], port)
    eventually(lambda: is_healthy(port, cert) or server.process.poll() is not None)
    assert "ready: a pool of 4,096" in server.log
