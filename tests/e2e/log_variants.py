"""The forms in which a log reaches people."""

import gzip
import json
import textwrap

STAMP = "2026-03-02T09:41:12.123456789Z"
CHATTER = "2026-03-02 09:00:00 sidecar: certificate is still valid\n"


def each(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines()).encode()


def docker_line(line):
    entry = {"log": line + "\n", "stream": "stderr", "time": STAMP}
    return json.dumps(entry, separators=(",", ":")).replace(">", "\\u003e")


def cri_parts(line):
    return f"{STAMP} stderr P {line[:50]}\n{STAMP} stderr F {line[50:]}"


def coloured(line):
    return "\x1b[1;31m" + line.replace("memory", "\x1b[0mmemory\x1b[33m") + "\x1b[0m"


def prose(change):
    """Tables and documents are not read once a terminal has folded them."""
    return each(lambda line: line if line.lstrip()[:1] in '|{"[' else change(line))


VARIANTS = {
    "crlf": each(lambda line: line + "\r"),
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "double spaced": each(lambda line: line + "\n"),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without its mark": lambda text: text.encode("utf-16-be"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip twice over": lambda text: gzip.compress(CHATTER.encode()) + gzip.compress(text.encode()),
    "gzip cut short": lambda text: gzip.compress(text.encode())[:-8],
    "gzip of docker's": lambda text: gzip.compress(each(docker_line)(text)),
    "colours": each(coloured),
    "colours in docker's": each(lambda line: docker_line(coloured(line))),
    "timestamps": each(lambda line: f"{STAMP} {line}"),
    "journal": each(lambda line: f"Mar 02 09:41:12 gpu-7 engine[512]: {line}"),
    "journal json": each(lambda line: json.dumps({"_PID": "512", "MESSAGE": line})),
    "collector json": each(lambda line: json.dumps({"severity": "E", "textPayload": line})),
    "numbered": each(lambda line: f"    12\t{line}"),
    "compose": each(lambda line: f"model-1  | {line}"),
    "kubectl prefix": each(lambda line: f"[pod/chat-0/model] {STAMP} {line}"),
    "rank": each(lambda line: f"[rank0]: {line}"),
    "worker": each(lambda line: f"\x1b[36m(RayWorkerWrapper pid=9, ip=10.0.0.2)\x1b[0m {line}"),
    "cri": each(lambda line: f"{STAMP} stderr F {line}"),
    "cri in parts": each(cri_parts),
    "docker": each(docker_line),
    "fence": lambda text: f"It broke again:\n\n```text\n{text}```\nAny idea?\n".encode(),
    "quote": each(lambda line: f"> {line}"),
    "indented": each(lambda line: f"    {line}"),
    "no-break spaces": each(lambda line: line.replace(" ", "\u00a0")),
    "folded": prose(lambda line: "\n".join(line[i : i + 80] for i in range(0, len(line), 80))),
    "wrapped": prose(lambda line: textwrap.fill(line, 72, subsequent_indent="    ")),
    "cut at both ends": lambda text: f"ill valid\n```\n{text}```\n2026-03-02 09:4".encode(),
    "truncated in place": lambda text: bytes(4096) + text.encode(),
}
