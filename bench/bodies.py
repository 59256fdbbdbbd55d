"""llama-server's peak RAM for each kind of costly body, bare and through `serve`, against its plan.

The bare engine gets one huge body. The gateway gets that one, and then the largest of the kind that
it accepts: alone, to show what that takes of the allowance, and then several at once, twice.
"""

import argparse
import contextlib
import os
import re
import shlex
import signal
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from agent_model import write_agent_model
from costly_bodies import KINDS, Kind, largest_accepted, post
from differential import MIB, plan
from live_engine import Engine, running
from tiny_vision import write_projector
from workspace import OOMLESS, free_port

BARE_TIMEOUT_S = 15  # Some bodies take it many minutes, and their memory long before that.


def bare_peak(command: list[str], kind: Kind, log: Path) -> float:
    port = free_port()
    with running([*command, "--port", str(port)], port, log, "/health") as engine:
        with contextlib.suppress(TimeoutError):
            post(port, kind.path, kind.body(kind.huge), BARE_TIMEOUT_S)
        peak = engine.peak_mib()
        os.kill(engine.pid, signal.SIGKILL)
        return peak


def guarded_peaks(
    command: list[str], kind: Kind, log: Path, at_once: int
) -> tuple[int, float, float]:
    """The largest body's size, what it adds to the engine's peak, and the peak after many."""
    port = free_port()
    words = [OOMLESS, "serve", "--flight-record", "off", "--", *command, "--port", str(port)]
    with running(words, port, log, "/health") as gateway:
        pid = int(re.findall(r"the engine is process (\d+)", log.read_text())[0])
        engine = Engine(pid, gateway.url, log)
        if not kind.flags:  # A long prefill makes the compute buffers resident.
            post(port, "/completion", KINDS["token ids"].body(2000), 300)
        post(port, kind.path, kind.body(1))
        before = engine.peak_mib()
        body = kind.body(largest_accepted(port, kind, kind.huge))
        added = engine.peak_mib() - before
        with ThreadPoolExecutor(at_once) as clients:
            list(clients.map(lambda _: post(port, kind.path, body, 300), range(2 * at_once)))
        return len(body), added, engine.peak_mib()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=KINDS, help=f"of: {', '.join(KINDS)}")
    parser.add_argument("--model", help="a GGUF; by default a tiny one that can infill")
    parser.add_argument("--flags", default="-c 2048 --cache-ram 0", help="the engine's")
    parser.add_argument("--at-once", type=int, default=6)
    parser.add_argument("--no-bare", action="store_true")
    options = parser.parse_args()
    print("kind              huge body  bare MiB | largest body  adds MiB  peak MiB | plan MiB")
    is_within = True
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        model = options.model or str(write_agent_model(Path(folder)))
        projector = str(write_projector(Path(folder) / "projector.gguf"))
        for name in options.kinds:
            kind = KINDS[name]
            command = ["llama-server", "-m", model, "-t", "1", *shlex.split(options.flags)]
            command += kind.flags.replace("projector.gguf", projector).split()
            planned = plan("--gpus 0 --host-memory 1TiB", command)["devices"][0]["peak_bytes"] / MIB
            bare = "-" if options.no_bare else f"{bare_peak(command, kind, log):.0f}"
            size, added, peak = guarded_peaks(command, kind, log, options.at_once)
            is_within &= peak <= planned
            print(
                f"{name:16} {len(kind.body(kind.huge)):10} {bare:>9} | {size:12} {added:9.1f} "
                f"{peak:9.0f} | {planned:8.0f}{'' if peak <= planned else '  OVER'}",
                flush=True,
            )
    return 0 if is_within else 1


if __name__ == "__main__":
    sys.exit(main())
