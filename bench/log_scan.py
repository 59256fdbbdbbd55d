"""`diagnose` on a log of 1 GB with one failure in its middle, beside grep -E for its signatures."""

import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from process_cost import run_with_peak
from workspace import OOMLESS, ROOT

SIZE = 10**9
ROUNDS = 3
FAILURE = (
    "(EngineCore pid=71) ERROR 03-02 11:00:00 [core.py:946] torch.OutOfMemoryError: CUDA out of "
    "memory. Tried to allocate 1.50 GiB. GPU 0 has a total capacity of 79.19 GiB of which 1.02 GiB "
    "is free.\n"
)
CHECKLIST = "out of memory|OOMKilled|oom-kill|failed to allocate|not enough memory"


def traffic(seed: int) -> str:
    """A megabyte or so of a busy vLLM. Most of its lines have a signature, as real ones do."""
    rng = random.Random(seed)
    lines = []
    for _ in range(2000):
        stamp = f"(APIServer pid=1) INFO 03-02 10:{rng.randrange(60):02}:{rng.randrange(60):02}"
        name = f"chatcmpl-{rng.getrandbits(128):032x}"
        lines += [
            f"{stamp} [logger.py:47] Received request {name}: params: SamplingParams(n=1, "
            f"temperature={rng.random():.2f}, top_p=1.0, max_tokens={rng.randrange(4096)}).",
            f"{stamp} [async_llm.py:344] Added request {name}.",
            f"(APIServer pid=1) INFO:     10.0.{rng.randrange(256)}.7:{rng.randrange(65536)} - "
            '"POST /v1/chat/completions HTTP/1.1" 200 OK',
            f"{stamp} [loggers.py:236] Engine 000: Avg generation throughput: "
            f"{rng.uniform(0, 900):.1f} tokens/s, Running: {rng.randrange(6)} reqs, Waiting: 0 "
            f"reqs, GPU KV cache usage: {rng.uniform(0, 90):.1f}%",
        ]
    return "\n".join(lines) + "\n"


def write_log(path: Path) -> int:
    """Returns the line of the failure."""
    blocks = [traffic(seed) for seed in range(16)]
    count = SIZE // len(blocks[0]) + 1
    with path.open("w") as log:
        for index in range(count):
            log.write(blocks[index % len(blocks)] + (FAILURE if index == count // 2 else ""))
    return (count // 2 + 1) * blocks[0].count("\n") + 1


def as_expression(signature: str) -> str:
    """For one line, and with no figure taken out of it: grep has the lighter task."""

    def fixed(text: str) -> str:
        return re.sub(r"[][().*+?\\]", r"\\\g<0>", text).replace(" ", " ?")

    parts = re.split(r"[{}]", signature)
    for index, part in enumerate(parts):
        if index % 2 == 0:
            parts[index] = fixed(part)
        elif "|" in part:
            parts[index] = f"({fixed(part)})"
        else:
            parts[index] = ".*" if part in ("*", "~", "rest") else "[^ ]+"
    return "".join(parts)


def timed(command: list[str]) -> tuple[float, float, str]:
    """Its seconds, its peak in MiB, and its output."""
    start = time.perf_counter()
    result, peak = run_with_peak(command, env=os.environ | {"LC_ALL": "C"})
    return time.perf_counter() - start, peak, result.stdout


def main() -> int:
    subprocess.run(["cmake", "--build", ROOT / "build", "-t", "signatures"], check=True, stdout=2)
    signatures = subprocess.check_output(ROOT / "build/bench/signatures", text=True).splitlines()
    with tempfile.TemporaryDirectory() as folder:
        log, expressions = Path(folder, "big.log"), Path(folder, "expressions")
        line = write_log(log)
        expressions.write_text("".join(as_expression(one) + "\n" for one in signatures))
        commands = {
            "oomless diagnose": [OOMLESS, "diagnose", "--json", str(log)],
            f"grep -E, the same {len(signatures)}": ["grep", "-cEf", str(expressions), str(log)],
            "grep -Ei, a checklist of 5": ["grep", "-cEi", CHECKLIST, str(log)],
        }
        rounds = [[timed(command) for command in commands.values()] for _ in range(ROUNDS)]
    seconds = [statistics.median(one[index][0] for one in rounds) for index in range(3)]
    for index, name in enumerate(commands):
        print(f"{name}: {seconds[index]:.2f} s, {rounds[0][index][1]:.0f} MiB")
    found = json.loads(rounds[0][0][2])["evidence"][0]["line"]
    print(f"{seconds[0] / seconds[1]:.2f} times grep; the failure is in line {line}, found {found}")
    return 0 if seconds[0] <= 3 * seconds[1] and rounds[0][0][1] < 64 and found == line else 1


if __name__ == "__main__":
    sys.exit(main())
