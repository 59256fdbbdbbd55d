"""Models on the Hub and at URLs. The server here follows the Hub's API, redirects included."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

import pytest

from differential import free_port
from harness import oomless
from hollow_gguf import write_gguf
from live_engine import geometry_of

TOKEN = "hf_secret"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Hub(Handler):
    def do_GET(self):
        files, path = self.server.files, unquote(self.path)
        repository = re.match(r"/(?:api/models/)?([^/]+/[^/]+)", path)[1]
        name = path.partition("/resolve/main/")[2].partition("?")[0]
        if repository not in ("org/open", "org/gated"):
            self.answer(401, X_Error_Code="RepoNotFound")
        elif path.startswith("/api/"):  # One file a page.
            page = int(path.partition("cursor=")[2] or 0)
            name = sorted(files)[page]
            entry = {"type": "file", "path": name, "size": files[name].stat().st_size}
            url = f"{self.server.url}/api/models/{repository}/tree/main?cursor={page + 1}"
            more = {"Link": f'<{url}>; rel="next"'} if page + 1 < len(files) else {}
            self.answer(200, json.dumps([entry]).encode(), **more)
        elif repository == "org/gated" and self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.answer(401, X_Error_Code="GatedRepo")
        elif name not in files:
            self.answer(404, X_Error_Code="EntryNotFound")
        else:
            self.answer(302, Location=f"{self.server.storage.url}/{quote(name)}")


class Storage(Handler):
    def do_GET(self):
        path = self.server.files[unquote(self.path[1:])]
        self.server.tokens.append(self.headers["Authorization"])
        if not self.server.knows_ranges:
            return self.answer(200, path.read_bytes())
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        with path.open("rb") as file:
            file.seek(first)
            body = file.read(last - first + 1)
        self.server.sent += len(body)
        extent = f"bytes {first}-{first + len(body) - 1}/{path.stat().st_size}"
        return self.answer(206, body, Content_Range=extent)


@contextmanager
def serving(handler, **state):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        vars(server).update(state, url=f"http://127.0.0.1:{server.server_port}")
        server.handle_error = lambda *_: None  # A client may hang up once it has enough.
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def hub(hollow, tmp_path):
    files = {"m-Q4_K_M.gguf": hollow("llama-3.1-8b"), "small one/m-Q2_K.gguf": hollow("tiny")}
    with (
        serving(Storage, files=files, tokens=[], sent=0, knows_ranges=True) as storage,
        serving(Hub, files=files, storage=storage) as server,
    ):
        server.env = {"HF_ENDPOINT": server.url, "HF_HOME": str(tmp_path), "no_proxy": "*"}
        yield server


def ask(hub, *words, memory="64GiB", **env):
    options = ["--json", "--gpus", 0, "--host-memory", memory]
    return oomless("plan", *options, *words, env=hub.env | env)


def devices(result):
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout)["devices"]


def test_a_repository_is_planned_from_headers_alone(hub):
    local = devices(ask(hub, hub.files["m-Q4_K_M.gguf"]))
    assert devices(ask(hub, "--", "llama-server", "-hf", "org/open")) == local
    assert hub.storage.sent < 8 * 2**20
    assert devices(ask(hub, "org/open:q4_k_m")) == local
    assert (
        devices(ask(hub, f"{hub.url}/org/open/resolve/main/m-Q4_K_M.gguf?download=true")) == local
    )
    assert devices(ask(hub, "org/open:Q2_K")) != local


def test_a_split_set_and_its_projector_are_found(hub, tmp_path):
    whole = geometry_of("tiny")
    for part in (0, 1):
        metadata = (whole["metadata"] if part == 0 else {}) | {"split.count": 2, "split.no": part}
        name = f"Q8_0/m-Q8_0-0000{part + 1}-of-00002.gguf"
        hub.files[name] = tmp_path / name.partition("/")[2]
        piece = whole | {"metadata": metadata, "tensors": whole["tensors"][part::2]}
        write_gguf(piece, hub.files[name])
    expected = devices(ask(hub, hub.files["small one/m-Q2_K.gguf"]))
    assert devices(ask(hub, "org/open:Q8_0")) == expected
    assert devices(ask(hub, tmp_path / "m-Q8_0-00001-of-00002.gguf")) == expected

    hub.files["mmproj-f16.gguf"] = tmp_path / "mmproj.gguf"
    write_gguf(whole | {"metadata": {"clip.vision.embedding_length": 64}}, tmp_path / "mmproj.gguf")
    assert "projector" in devices(ask(hub, "org/open:Q8_0"))[0]["items"]
    assert (
        devices(ask(hub, "--", "llama-server", "-hf", "org/open:Q8_0", "--no-mmproj")) == expected
    )


def test_a_smaller_quantization_is_suggested(hub):
    result = ask(hub, "--", "llama-server", "-hf", "org/open", "-cram", 0, memory="2GiB")
    assert json.loads(result.stdout)["suggestions"][0]["command"][-1] == "small one/m-Q2_K.gguf"


def test_each_failure_has_its_own_message(hub):
    for model, env, cause in [
        ("org/gated", {}, "is gated"),
        ("org/absent", {}, "no such repository"),
        ("org/open:Q9", {}, "it has Q4_K_M, Q2_K"),
        ("org/open", {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"}, "cannot be reached"),
        ("org/open", {"HF_HUB_OFFLINE": "1"}, "offline mode"),
    ]:
        result = ask(hub, model, **env)
        assert result.returncode == 2 and cause in result.stderr
        assert model.partition(":")[0] in result.stderr


def test_the_token_opens_the_gate_and_goes_nowhere_else(hub, tmp_path):
    assert devices(ask(hub, "org/gated", HF_TOKEN=TOKEN))
    assert devices(ask(hub, f"{hub.storage.url}/m-Q4_K_M.gguf", HF_TOKEN=TOKEN))
    result = ask(hub, "--", "llama-server", "-hf", "org/gated", "-hft", TOKEN, memory="16GiB")
    assert json.loads(result.stdout)["suggestions"] and TOKEN not in result.stdout
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbf" + TOKEN.encode() + b"\r\n")
    assert devices(ask(hub, "org/gated"))
    assert set(hub.storage.tokens) == {None}


def test_the_cache_serves_offline_and_when_the_hub_is_down(hub, tmp_path):
    cached = tmp_path / "hub/models--org--open"
    for folder in ("refs", "snapshots/abc"):
        (cached / folder).mkdir(parents=True)
    (cached / "refs/main").write_text("abc")
    (cached / "snapshots/abc/m-Q4_K_M.gguf").symlink_to(hub.files["m-Q4_K_M.gguf"])
    online = devices(ask(hub, "org/open"))
    assert devices(ask(hub, "org/open", HF_HUB_OFFLINE="1")) == online
    assert devices(ask(hub, "org/open", HF_ENDPOINT=f"http://127.0.0.1:{free_port()}")) == online
    assert hub.storage.sent == 0


def test_a_server_that_knows_no_ranges(hub, tmp_path):
    hub.storage.knows_ranges = False
    hub.files["m.gguf"] = tmp_path / "m.gguf"
    write_gguf(geometry_of("tiny") | {"vocab_size": 50_000}, hub.files["m.gguf"])
    assert devices(ask(hub, f"{hub.storage.url}/m.gguf")) == devices(ask(hub, hub.files["m.gguf"]))
