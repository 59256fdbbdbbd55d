"""A burst and a team of agents, on a bare llama-server and on a guarded one. See scripts/demo."""

import argparse
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agents import Team, run_agents
from burst import run_burst
from live_engine import running, write_model
from workspace import free_port

OUT = Path("build/demo")


Result = dict[str, Any]


def compare(
    name: str,
    engine: list[str],
    load: Callable[[str], Result],
    describe: Callable[[Result], dict[str, str]],
) -> Result:
    """Prints both sides' figures, and returns the guarded one's."""
    results = []
    for side, command in {
        "bare": engine,
        "guarded": ["build/oomless", "serve", "--", *engine],
    }.items():
        print(f"{side + ':':9}{shlex.join(command)}", flush=True)
        port, log = free_port(), OUT / f"{name}-{side}.log"
        with running([*command, "--port", str(port)], port, log, "/health") as server:
            results.append(load(server.url))
    bare, guarded = map(describe, results)
    print(f"\n{'':28}{'bare':>10}{'guarded':>12}")
    for label, left in bare.items():
        print(f"{label:28}{left:>10}{guarded[label]:>12}")
    return results[1]


def seconds(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f} s"


def agents_column(result: Result) -> dict[str, str]:
    return {
        "Turns completed": f"{result['completed']} of {result['planned']}",
        "Agents at once": str(result["most_at_once"]),
        "First token, median": seconds(result["ttft_p50_s"]),
    }


def burst_column(result: Result) -> dict[str, str]:
    return {
        "Requests completed": f"{result['completed']} of {result['sent']}",
        "  short chats": f"{result['short_completed']} of 54",
        "  long documents": f"{result['long_completed']} of 6",
        "Failed": str(result["failed"]),
        "Turned away": str(result["rejected"] + result["refused"]),
        "Chat, first token, median": seconds(result["short_ttft_p50_s"]),
        "Chat, first token, p95": seconds(result["short_ttft_p95_s"]),
        "Document, whole answer, p95": seconds(result["long_latency_p95_s"]),
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="which loads (default: 1)")
    seed = parser.parse_args().seed

    OUT.mkdir(parents=True, exist_ok=True)
    model = str(write_model("tiny", OUT))
    engine = ["llama-server", "-m", model, "-t", "1", "-c"]

    print("\n54 short chats and two bursts of 3 long documents, over 18 seconds, sent twice.\n")
    burst = compare("burst", [*engine, "8192"], lambda url: run_burst(url, seed), burst_column)
    is_whole = burst["completed"] == burst["sent"]
    for name, pool in {"roomy": "32768", "tight": "4096"}.items():
        print(f"\n4 agents with tools and no output limit, 4 turns each, in a {name} pool.\n")
        team = compare(
            name, [*engine, pool], lambda url: run_agents(url, Team(seed=seed)), agents_column
        )
        is_whole &= team["completed"] == team["planned"]
    print(f"\nTimes cover completed requests only. The logs are in {OUT}.")
    return 0 if is_whole else 1


if __name__ == "__main__":
    sys.exit(main())
