"""What is in deploy/, on the real tools."""

import json
import re
import subprocess
import threading

import pytest

from harness import chat, eventually, oomless
from live_kubernetes import api_server
from live_ollama import write_store
from workspace import OOMLESS, ROOT, free_port

CHART = ROOT / "deploy/helm/oomless"
RULES = ROOT / "deploy/prometheus"


def render(*values):
    words = ["helm", "template", "chat", CHART, *(f"--set={value}" for value in values)]
    return subprocess.run(words, capture_output=True, text=True)


def test_each_alert_fires_stays_quiet_and_has_a_runbook():
    subprocess.run(["promtool", "test", "rules", RULES / "rules_test.yaml"], check=True)
    tests, runbook = (RULES / "rules_test.yaml").read_text(), (ROOT / "docs/alerts.md").read_text()
    for name in re.findall(r"alert: Oomless(\w+)", (RULES / "rules.yaml").read_text()):
        assert f"{name} fires" in tests and f"{name} stays quiet" in tests
        assert f"## Oomless{name}\n" in runbook


def test_the_chart_lints_and_refuses_bad_values():
    subprocess.run(["helm", "lint", "--strict", CHART], check=True)
    for value in ("preset=tgi", "engine.memory=16gb", "replica=2", "route.enabled=true"):
        assert render(value).returncode != 0, value
    options = [f"{name}.enabled=true" for name in ("serviceMonitor", "prometheusRule", "route")]
    text = render(*options, "route.parentRefs[0].name=edge", "engine.gpus=2").stdout
    assert all(word in text for word in ("OomlessOomKill", "HTTPRoute", "--tensor-parallel-size"))
    assert "maxSurge: 0" in text and "maxSurge: 1" in render("spareGpus=true").stdout


def test_each_preset_plans_without_a_fault_and_a_real_cluster_takes_it(hollow, tmp_path):
    model = hollow("qwen3-8b")
    write_store(tmp_path / "store", "qwen3:8b", model)
    env = {"HF_HUB_OFFLINE": "1", "OLLAMA_MODELS": str(tmp_path / "store")}
    with api_server(tmp_path) as cluster:
        cluster.kubectl(
            "label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted"
        )
        for preset in ("vllm", "llama-cpp", "ollama"):
            text = render(
                f"preset={preset}", "autoscaling.enabled=true", "gateway.envelope=x"
            ).stdout
            stand_in = ["--model", model] if preset == "llama-cpp" else []
            words = ["plan", "--json", "-f", "-", "--gpu", "L4", "--cluster-gpus", 1, *stand_in]
            plan = json.loads(oomless(*words, input=text, env=env).stdout)
            assert plan["verdict"] == "fits"
            assert [one for one in plan["findings"] if one["severity"] != "note"] == []
            applied = cluster.run("apply", "--validate=strict", "-f", "-", text=text)
            assert (applied.returncode, applied.stderr) == (0, "")


@pytest.mark.slow
def test_the_charts_own_command_serves_from_a_bundle_and_needs_no_library(launch, tiny, tmp_path):
    subprocess.run([ROOT / "scripts/bundle", tmp_path], check=True)
    text = render(
        "preset=llama-cpp", f"engine.model={tiny}", "engine.command={llama-server}"
    ).stdout
    listed = text[text.index("- /oomless/bin/oomless") : text.index("  env:")]
    port = free_port()
    words = [word.strip('"') for word in re.findall(r"- (.+)", listed)]
    words = [word.replace("/oomless/", f"{tmp_path}/") for word in words]
    server = launch([word.replace("0.0.0.0:8000", f"127.0.0.1:{port}") for word in words], port)
    assert server.wait_until_ready("/readyz").post(chat(max_tokens=4)).status == 200
    assert eventually(lambda: server.metric("oomless_host_working_set_bytes")) > 2**20
    with open(f"/proc/{server.process.pid}/maps") as maps:
        libraries = {line.split()[-1] for line in maps if ".so" in line}
    assert libraries and all(path.startswith(str(tmp_path)) for path in libraries)


HAPROXY = """
defaults
  mode http
  timeout connect 2s
  timeout client 10m
  timeout server 10m
  retries 3
  option http-buffer-request
  option redispatch 1
  retry-on conn-failure 503
listen engines
  bind 127.0.0.1:{}
  option httpchk GET /readyz
  server a 127.0.0.1:{} check inter 300ms fall 1 rise 1
  server b 127.0.0.1:{} check inter 300ms fall 1 rise 1
"""


@pytest.mark.slow
def test_two_replicas_are_replaced_in_turn_under_load_and_nothing_is_lost(launch, tiny, tmp_path):
    def start(port):
        engine = ["llama-server", "-m", tiny, "-t", 1, "-c", 2048, "--port", port]
        return launch([OOMLESS, "serve", "--", *engine], port).wait_until_ready()

    replicas = [start(free_port()) for _ in range(2)]
    port = free_port()
    (tmp_path / "haproxy.cfg").write_text(HAPROXY.format(port, *(one.port for one in replicas)))
    front = launch(["haproxy", "-f", tmp_path / "haproxy.cfg"], port).wait_until_ready()
    outcomes, done = [], threading.Event()

    def client():
        while not done.is_set():
            try:
                reply = front.post(chat(300, stream=True, max_tokens=100))
                outcomes.append((reply.status, list(reply.events())[-1:]) == (200, ["[DONE]"]))
            except Exception:
                outcomes.append(False)

    clients = [threading.Thread(target=client) for _ in range(4)]
    for one in clients:
        one.start()
    try:
        for old in replicas:
            eventually(lambda old=old: old.metric("oomless_requests_running") > 0)
            old.process.terminate()
            assert old.process.wait(60) == 0
            new = start(old.port)
            eventually(lambda new=new: "outcome=ok" in new.log)
    finally:
        done.set()
        for one in clients:
            one.join()
    assert outcomes and all(outcomes)
