"""The burst, sent to a bare llama-server and then to a guarded one. Run it with scripts/demo."""

import argparse
import json
import shlex
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
OUT = Path("build/demo")
START_TIMEOUT_S = 60


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_until_healthy(url: str, server: "subprocess.Popen[bytes]", log: Path) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + START_TIMEOUT_S
    while server.poll() is None and time.monotonic() < deadline:
        try:
            opener.open(f"{url}/health", timeout=2).close()
            return
        except OSError:
            time.sleep(0.1)
    sys.exit(f"The server did not start. Its output is in {log}.")


def run_tool(name: str, *arguments: str) -> str:
    command = [sys.executable, f"tests/tools/{name}", *arguments]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def burst(name: str, command: list[str], seed: int) -> dict[str, Any]:
    print(f"{name + ':':9}{shlex.join(command)}", flush=True)
    port, log = str(free_port()), OUT / f"{name}.log"
    with (ROOT / log).open("wb") as output:
        server = subprocess.Popen(
            [*command, "--port", port], cwd=ROOT, stdout=output, stderr=output
        )
    try:
        url = f"http://127.0.0.1:{port}"
        wait_until_healthy(url, server, log)
        return dict(json.loads(run_tool("burst.py", url, "--seed", str(seed))))
    finally:
        server.terminate()
        server.wait()


def column(result: dict[str, Any]) -> dict[str, str]:
    def seconds(key: str) -> str:
        return "-" if result[key] is None else f"{result[key]:.2f} s"

    return {
        "Requests completed": f"{result['completed']} of {result['sent']}",
        "  short chats": f"{result['short_completed']} of 54",
        "  long documents": f"{result['long_completed']} of 6",
        "Failed": str(result["failed"]),
        "Turned away": str(result["rejected"] + result["refused"]),
        "Chat, first token, median": seconds("short_ttft_p50_s"),
        "Chat, first token, p95": seconds("short_ttft_p95_s"),
        "Document, whole answer, p95": seconds("long_latency_p95_s"),
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="which burst (default: 1)")
    seed = parser.parse_args().seed

    (ROOT / OUT).mkdir(parents=True, exist_ok=True)
    model = str(OUT / "tiny.gguf")
    run_tool("hollow_gguf.py", "tests/truth/geometry/tiny.json", model, "--random")
    engine = ["llama-server", "-m", model, "-t", "1", "-c", "8192"]

    print("\n54 short chats and two bursts of 3 long documents, over 18 seconds, sent twice.\n")
    bare = burst("bare", engine, seed)
    guarded = burst("guarded", ["build/oomless", "serve", "--", *engine], seed)
    print(f"\n{'':28}{'bare':>10}{'guarded':>12}")
    for (label, left), right in zip(column(bare).items(), column(guarded).values(), strict=True):
        print(f"{label:28}{left:>10}{right:>12}")
    print(f"\nTimes cover completed requests only. The logs are in {OUT}.")
    return 0 if guarded["completed"] == guarded["sent"] else 1


if __name__ == "__main__":
    sys.exit(main())
